from collections.abc import Iterator

from onnxlint.api import Context, Hit, Node, Rule, carried_over, rtx, schema, trt, warning


class AttributeType(Rule):
    """An attribute is stored with the wrong type, and the parser silently reads it as zero or empty.

    ## Why

    The parser reads the field that the operator calls for, without looking at which one is set. `alpha=2` in
    `onnx.helper.make_node` stores an integer, so the float that TensorRT reads is 0.0. Exporters get this
    right; scripts that edit a graph may not. ONNX Runtime refuses such a model.
    """

    id = "attribute-type"
    claims = (warning("result", "measured", rtx()), carried_over("result", trt()))
    help = "Write the value with the right Python type, such as 2.0 for a float, and run onnx.checker.check_model."

    def check_graph(self, ctx: Context) -> Iterator[Hit]:
        for node in dict.fromkeys(defect.node for defect in ctx.graph.defects if defect.kind == "mistyped"):
            if node is not None:
                yield from _mistyped(node)


def _mistyped(node: Node) -> Iterator[Hit]:
    definition = schema(node.op_type, node.opset)
    for attribute in node.proto.attribute:
        if definition is None or attribute.name not in definition.attributes or not attribute.type:
            continue
        stored = attribute.AttributeType.Name(attribute.type)
        wanted = str(definition.attributes[attribute.name].type).rpartition(".")[2]
        if stored != wanted:
            message = f"its `{attribute.name}` is stored as {stored} and not {wanted}"
            yield Hit(node, f"{message}, so it is read as {node.attrs.get(attribute.name)!r}.")
