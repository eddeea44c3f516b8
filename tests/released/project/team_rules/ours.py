"""A team's rules, as written for 0.1.0. They must keep working as they are."""

from onnxlint.api import Edit, Fix, Hit, Rule, note, trt, warning

ON_ORIN = warning("speed", "documented", trt(sm=87), source="our handbook")


class LargeKernel(Rule):
    """A Conv's kernel is larger than 7."""

    id = "large-kernel"
    ops = ("Conv",)
    claims = (note("speed", "documented"),)
    help = "Stack 3x3 convolutions instead."

    def check(self, node, ctx):
        if "fp16" in ctx.precision and ctx.memory_limit == 2**32 and "Ours" in ctx.plugins:
            yield from ctx.limit(node, "its kernel", lambda at: at[node.input(1)].dim(2), 7, claims=[ON_ORIN])


class SquareByPow(Rule):
    """Pow squares a tensor."""

    id = "square-by-pow"
    ops = ("Pow",)
    claims = (warning("speed", "documented"),)
    fixable = True

    def check(self, node, ctx):
        def multiply():
            edit = Edit(node)
            edit.add("Mul", node.data, node.data, into=node.result)
            return edit

        if node.input(1).scalar() == 2:
            yield Hit(node, "its exponent is 2.", self.claims, "Multiply.", (), [Fix("safe", "Use Mul", multiply)])
