"""Take the reshapes and transposes out from between quantized weights and their DequantizeLinear."""

from onnxlint.api import Edit, Fix, Node, NotFixableError, Ref, kinds, static, walks


def rearranged_weight_fixes(node: Node) -> list[Fix]:
    """For a node that reshapes or transposes a stored tensor on its way to DequantizeLinear."""
    if node.op not in kinds.SHUFFLES or node.data.tensor is None:
        return []
    _, following = walks.downstream(node.result, kinds.SHUFFLES)
    chain = [node, *following]
    last = chain[-1].result
    if last.leaves_scope or not last.consumers or any(step.scope is not node.scope for step in chain):
        return []
    if len(last.used_by("DequantizeLinear")) < len(last.consumers):
        return []
    if node.data.dtype == "int8":
        return [Fix("safe", "Store the weights already rearranged", lambda: _stored(chain))]
    reader, *others = last.consumers
    if others or reader.scope is not node.scope or any(value.shape != () for value in reader.operands[1:]):
        return []
    return [Fix("safe", "Dequantize the weights before rearranging them", lambda: _dequantized_first(chain, reader))]


def _dequantized_first(chain: list[Node], dequantize: Node) -> Edit:
    edit = Edit(*chain, dequantize)
    value: Ref = edit.copy(dequantize, [chain[0].data, *dequantize.inputs[1:]], axis=None)
    for step in chain:
        value = edit.copy(step, [value, *step.inputs[1:]], dequantize.outputs if step is chain[-1] else None)
    return edit


def _stored(chain: list[Node]) -> Edit:
    edit = Edit(*chain)
    weights = edit.weights(chain[0].data)
    for step in chain:
        if step.op == "Transpose":
            weights = weights.transpose(step.attrs.get("perm"))
        elif (shape := static(step.result.shape)) is not None:
            weights = weights.reshape(shape)
        else:
            raise NotFixableError(f"the shape of '{step.result.name}' isn't fixed")
    edit.constant(weights, "int8", into=chain[-1].result)
    return edit
