from collections.abc import Iterator

from onnxlint.api import Context, Hit, Node, Rule, carried_over, error, kinds, rtx


class RecurrentLayout(Rule):
    """An LSTM, GRU or RNN has its batch on the first axis.

    ## Why

    The parser ignores `layout=1` and steps along the first axis anyway, so the layer runs over the batch
    instead of over time. The model builds, and its outputs have other shapes and values. With an initial state,
    the build may fail instead. Classic TensorRT's operator table asks for `layout=0` on LSTM from 10.1.
    """

    id = "recurrent-layout"
    ops = kinds.RECURRENT
    claims = (
        error("result", "measured", rtx()),
        carried_over("result"),
    )
    builder_messages = ("IRecurrenceLayer must have inputs with same shape.",)
    help = (
        "Transpose the input to [sequence, batch, features], use layout=0, and transpose the outputs back. "
        "PyTorch's exporters write batch_first=True that way."
    )

    def check(self, node: Node, ctx: Context) -> Iterator[Hit]:
        if node.attrs.get("layout") and node.op not in ctx.plugins and (node.data.shape or ())[:2] != (1, 1):
            yield Hit(node, "it has layout=1, which the parser ignores: it takes the batch axis for the sequence.")
