from collections.abc import Iterator

from onnxlint.api import Case, Context, Hit, Rule, note, trt, warning

REPORT = "https://github.com/microsoft/onnxruntime/issues/13381"
LATER = note("build", "reported", trt("9.0", "10.16"), source=REPORT, caveat="This was reported on 8.x.")
NO_FLAGS = Case("No `--precision` is given", note("build", "reported", trt(last="8.6"), source=REPORT), LATER)


class QdqWithoutInt8Flag(Rule):
    """A model with INT8 Q/DQ nodes is built without the INT8 flag.

    ## Why

    A weakly typed build takes only the types that its flags allow, even where the model's Q/DQ nodes ask for INT8.
    With no `--precision` the build's flags aren't known, so this is then a note.
    """

    id = "qdq-without-int8-flag"
    claims = (warning("build", "reported", trt(last="8.6"), source=REPORT), LATER)
    cases = (NO_FLAGS,)
    builder_messages = ("Int8 precision has been set for a layer or layer output, but int8 is not configured",)
    help = "Build with --int8 (trt_int8_enable in ONNX Runtime), and pass --precision int8 here."

    def check_graph(self, ctx: Context) -> Iterator[Hit]:
        if "int8" in ctx.precision or ctx.strongly_typed:
            return
        nodes = [node for node in ctx.graph.nodes_of("QuantizeLinear") if node.live and node.result.dtype == "int8"]
        if nodes:
            message = "it quantizes to INT8, which this release allows only with the INT8 flag."
            yield Hit(nodes[0], message, None if ctx.precision else NO_FLAGS)
