"""No node, whatever its operands and attributes, makes inference raise by mistake or crash the process."""

import random
from functools import cache
from pathlib import Path
from typing import cast

import numpy as np
import onnx
from onnx import AttributeProto, TensorProto, helper, numpy_helper

from onnxlint.model.graph import Graph
from onnxlint.model.infer.common import INFERENCE
from onnxlint.model.loader import ModelFile

TYPES = (*[TensorProto.FLOAT, TensorProto.INT64] * 4, TensorProto.BOOL, TensorProto.UINT8, TensorProto.FLOAT16)
NUMBERS = (-3, -1, 0, 0, 1, 1, 1, 2, 2, 3, 4)
#: Attributes for the operators that have no schema in onnx.
CUSTOM = """N axis bits block_shape block_size channels channels_last crop_height crop_width dense_shape first_perm
hidden_size k keepTopK keep_topk kernel_shape kv_num_heads layer_count max_output_boxes num_heads output_dims
q_num_heads qkv_hidden_sizes reshape_dims scale second_perm size stride strides transA transBatchB
zero_is_placeholder"""
WORDS = ("SAME_UPPER", "ab,bc->ac", "...a,a", "none", "not_larger")
KINDS = (AttributeProto.INT, AttributeProto.INT, AttributeProto.INT, AttributeProto.INTS, AttributeProto.FLOAT)


def samples() -> list[bytes]:
    return [b"seed"]


def check(data: bytes) -> None:
    rng = random.Random(data)
    infer_one(rng.choice(operators()), rng)


@cache
def operators() -> list[str]:
    schemas = onnx.defs.get_all_schemas()
    return sorted({*INFERENCE, *(f"{each.domain}::{each.name}".removeprefix("::") for each in schemas)})


def infer_one(op: str, rng: random.Random) -> None:
    graph = Graph(ModelFile(Path("fuzz.onnx"), _model(op, rng).SerializeToString()))
    for fault in graph.faults.values():
        raise fault


def _model(op: str, rng: random.Random) -> onnx.ModelProto:
    domain, _, name = op.rpartition("::")
    opset = rng.choice((onnx.defs.onnx_opset_version(), rng.randint(1, 23)))
    schema = onnx.defs.get_schema(name, opset, domain) if onnx.defs.has(name, opset, domain) else None
    graph = onnx.GraphProto()
    node = graph.node.add(op_type=name, domain=domain or rng.choice(("", "", "", "trt")))
    least, most = (schema.min_input, min(schema.max_input, 6)) if schema else (1, 9)
    rank = rng.randint(0, 5)
    for position in range(rng.randint(least, max(least, most)) if rng.random() < 0.9 else rng.randint(0, 4)):
        node.input.append(_operand(f"x{position}", rank, graph, rng) if rng.random() < 0.95 else "")
    outputs = schema.min_output if schema and rng.random() < 0.6 else rng.randint(1, 4)
    node.output.extend(f"y{position}" for position in range(outputs))
    if schema:
        formal = sorted(schema.attributes.items())
        kinds = {
            key: int(cast("int", each.type)) for key, each in formal if rng.random() < (0.9 if each.required else 0.4)
        }
    else:
        kinds = {key: rng.choice(KINDS) for key in CUSTOM.split() if rng.random() < 0.8}
    node.attribute.extend(_attribute(key, kind, rng) for key, kind in kinds.items())
    return helper.make_model(graph, opset_imports=[helper.make_opsetid(domain, opset)])


def _operand(name: str, usual_rank: int, graph: onnx.GraphProto, rng: random.Random) -> str:
    rank = usual_rank if rng.random() < 0.5 else rng.choice((0, 1, 1, 1, 2, 3, 4))
    dtype, shape = rng.choice(TYPES), rng.choices((0, 1, 1, 1, 2, 2, 2, 2, 2, 3, 4), k=rank)
    if rng.random() < 0.55:
        values = np.resize(rng.choices(NUMBERS, k=4), shape).astype(helper.tensor_dtype_to_np_dtype(dtype))
        graph.initializer.append(numpy_helper.from_array(values, name))
        return name
    dims = [size if rng.random() < 0.8 else "n" for size in shape]
    graph.input.append(helper.make_tensor_value_info(name, dtype, dims if rng.random() < 0.95 else None))
    if rng.random() < 0.8:
        return name
    graph.node.append(helper.make_node("Shape", [name], [f"{name}_shape"]))
    return f"{name}_shape"


def _attribute(name: str, kind: int, rng: random.Random) -> AttributeProto:
    numbers = rng.choices(NUMBERS, k=rng.randint(1, 4))
    values: dict[int, object] = {
        AttributeProto.INT: numbers[0],
        AttributeProto.INTS: numbers,
        AttributeProto.FLOAT: float(numbers[0]),
        AttributeProto.FLOATS: [float(number) for number in numbers],
        AttributeProto.TENSOR: numpy_helper.from_array(np.array(numbers)),
        AttributeProto.GRAPH: onnx.GraphProto(output=[onnx.ValueInfoProto(name="x0")] * (len(numbers) - 1)),
    }
    return helper.make_attribute(name, values.get(kind, rng.choice(WORDS)))
