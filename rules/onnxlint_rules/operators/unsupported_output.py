from collections.abc import Iterator

from onnxlint.api import Case, Claim, Context, Hit, Rule, altered, by_definition, operators, parsing


class UnsupportedOutput(Rule):
    """A node has an optional output that TensorRT doesn't produce.

    ## Why

    LayerNormalization and BatchNormalization can also return their statistics, for training. The parser
    refuses a node that names those outputs, even if nothing reads them. PyTorch's `native_layer_norm`
    leaves them in an export that wasn't optimized.

    ## Fix

    Safe. Outputs that nothing reads are deleted. A LayerNormalization whose statistics are read is spelled out.
    """

    id = "unsupported-output"
    builder_messages = ("This version of TensorRT doesn't support mode than 1 outputs for LayerNormalization nodes!",)
    fixable = True

    def table_cases(self) -> list[Case]:
        return operators.refusal_cases("output", _refusals)

    def check_graph(self, ctx: Context) -> Iterator[Hit]:
        for node, feature, _ in parsing.with_features(ctx.graph, ctx.plugins, "output"):
            if node.attrs.get("training_mode"):
                continue  # training-mode reports it
            extra = {position: value for position, value in enumerate(node.outputs) if position and value}
            if extra and (claims := _refusals(node.op, feature, str(min(extra)))):
                names = ", ".join(value.name for value in extra.values())
                if any(value.consumers or value.leaves_scope for value in extra.values()):
                    advice = "Compute the statistics yourself, with x.mean(...) and x.var(...)."
                    fixes = by_definition(node, ctx.graph)
                else:
                    advice = "Nothing reads them. Export with optimize=True, or delete them from the node."
                    fixes = [altered(node, "Delete its unused outputs", outputs=node.outputs[:1])]
                message = f"the parser takes only its first output, and it also has {names}."
                yield Hit(node, message, claims, advice, fixes=fixes)


def _refusals(op: str, feature: str, position: str) -> tuple[Claim, ...]:
    """maxpool-indices reports its own output."""
    return () if op == "MaxPool" else operators.refusals(op, feature, position)
