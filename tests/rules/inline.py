"""One-line models, for tables of cases.

The text is the body of an ONNX graph in which inputs and initializers are declared where they are used:

    y = Conv(%f16[n,2,8,8], $f16[4,2,3,3])      % is an input, $ an initializer with seeded values
    y = Reshape(%x:f32[6], $i64[2]{2,3})        x is a name to use again, and the braces hold the values

The outputs are `y`, `y2` and `y3`, as far as they are made.
"""

import re

import numpy as np
import onnx

from onnxlint.model.dtypes import CODES
from tests.support import model

TYPES = {"b": "bool", "bf16": "bfloat16", "fp8": "float8e4m3fn", "e5m2": "float8e5m2", "fp4": "float4e2m1"}
TYPES |= {"e8m0": "float8e8m0"} | {f"f{bits}": f"float{bits}" for bits in (16, 32, 64)}
TYPES |= {f"{sign[0]}{bits}": f"{sign}{bits}" for sign in ("int", "uint") for bits in (4, 8, 16, 32, 64)}
DECLARATION = re.compile(r"([%$])(?:(\w+):)?(\w+)(?:\[([^]]*)\])?(?:\{([^}]*)\})?")


def inline(body, opset=23, functions=""):
    inputs, weights = [], {}

    def hoist(match):
        sign, name, dtype, shape, values = match.groups()
        name = name or f"t{len(inputs) + len(weights)}"
        dims = [int(dim) if dim.isdigit() else dim for dim in re.findall(r"[\w?]+", shape or "")]
        if sign == "%":
            inputs.append(onnx.helper.make_tensor_value_info(name, CODES[TYPES[dtype]], dims))
        else:
            weights[name] = (TYPES[dtype], dims, _values(values, dims))
        return name

    nodes = DECLARATION.sub(hoist, body).replace(";", "\n")
    proto = model(f"g () => () {{ {nodes} }} {functions}", opset, **weights)
    proto.graph.input.extend(inputs)
    made = {name for node in proto.graph.node for name in node.output}
    proto.graph.output.extend(onnx.ValueInfoProto(name=name) for name in ("y", "y2", "y3") if name in made)
    proto = onnx.shape_inference.infer_shapes(proto)
    for output in proto.graph.output:  # the parser wants a type, even where inference gives up
        output.type.tensor_type.elem_type = output.type.tensor_type.elem_type or CODES["float16"]
    return proto


def _values(text, dims):
    if text is None:
        return None
    values = np.array([float(item) if re.search("[.ena]", item) else int(item) for item in re.findall("[^,]+", text)])
    return values[0] if len(values) == 1 else values.reshape(dims)


def branch(condition, then, otherwise, result="y"):
    """An If. Each branch's last statement makes its output."""
    bodies = [f"{name} () => ({_last_made(nodes)}) {{ {nodes} }}" for name, nodes in (("t", then), ("e", otherwise))]
    return f"{result} = If<then_branch = {bodies[0]}, else_branch = {bodies[1]}>({condition})"


def loop(state, nodes, trips="$i64{3}", condition="$b{1}", result="y", suffix="", scan=""):
    """A Loop whose body sees the counter `i` and the state `s`. Its last statement makes the next state."""
    i, go, s = (name + suffix for name in ("i", "go", "s"))
    if not re.search(rf"more{suffix} *=", nodes):
        nodes = f"more{suffix} = Identity({go}); {nodes}"
    outputs = ", ".join(filter(None, (f"more{suffix}", _last_made(nodes), scan)))
    body = f"b (int64 {i}, bool {go}, {s}) => ({outputs}) {{ {nodes} }}"
    return f"{result} = Loop<body = {body}>({trips}, {condition}, {state})"


def _last_made(nodes):
    while (flat := re.sub(r"\{[^{}]*\}", "", nodes)) != nodes:
        nodes = flat
    return flat.rpartition(";")[2].partition("=")[0].strip()
