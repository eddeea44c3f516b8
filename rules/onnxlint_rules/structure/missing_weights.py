from collections.abc import Iterator

from onnxlint.api import Context, Hit, Rule, carried_over, rtx, trt, warning

MOST_NAMED = 5


class MissingWeights(Rule):
    """The model's external weights can't be read, so the checks that need them were not made.

    ## Why

    A model can keep its tensors in other files. If one of those is missing, truncated, a Git LFS pointer or
    outside the model's folder, onnxlint still checks the graph, its types and its shapes. It can't check what
    depends on the values: quantization scales, constants that overflow FP16, and any shape that is stored there.
    So the verdict is `unknown` at best, and `--confirm` and `--fix` leave the model alone.

    This is a note and not an error, because the files may well be there on the machine that builds the engine.
    Without them the parser refuses the model.
    """

    id = "missing-weights"
    claims = (warning("parse", "measured", rtx()), carried_over("parse", trt()))
    builder_messages = ("Failed to import initializer",)
    help = "Keep the weight files in the model's folder. In CI, check out with Git LFS turned on."

    def check_graph(self, ctx: Context) -> Iterator[Hit]:
        problems = [str(problem) for problem in ctx.graph.external_problems]
        if problems:
            others = len(problems) - MOST_NAMED
            causes = "; ".join(problems[:MOST_NAMED]) + (f"; and {others:,} more like these" if others > 0 else "")
            yield Hit(None, f"not checked: whatever depends on the values of weights. The {causes}.", undecided=True)
