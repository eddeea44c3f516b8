"""Neither inference nor any rule crashes on a model with wrong attributes, wiring, types or sizes."""

import random
from pathlib import Path

import onnx

from onnxlint.check.checker import Checker
from onnxlint.check.registry import load_rules
from onnxlint.config.options import Options
from onnxlint.errors import ModelError
from onnxlint.model.graph import Graph
from onnxlint.model.loader import ModelFile
from onnxlint.model.profile import Profile
from onnxlint.targets import select_targets
from tools.fuzz.recipes import random_model

TARGETS = "t4@rtx-1.5,sm_89@rtx,sm_86@trt-8.6,orin-dla@jetpack-6.2,sm_120@trt,thor"
RUNNER = Checker(load_rules().chosen(None, ()), select_targets(TARGETS).targets)
OPTIONS = Options(precision=("fp16", "int8"), memory_limit=2**20)
OPERATORS = sorted({schema.name for schema in onnx.defs.get_all_schemas() if not schema.domain})
NUMBERS = (0, 1, -1, 2, 7, -9, 2**31, 2**62, -(2**63))
VARIANTS = 10


def samples() -> list[bytes]:
    return [b"seed"]


def check(data: bytes) -> None:
    rng = random.Random(data)
    sample = random_model(rng)
    for _ in range(VARIANTS):
        model = onnx.ModelProto()
        model.CopyFrom(sample.model)
        for _ in range(rng.randint(1, 6)):
            damage(model, rng)
        lint(model, Profile.parse(sample.shapes if rng.random() < 0.5 else None))


def lint(model: onnx.ModelProto, profile: Profile) -> None:
    try:
        graph = Graph(ModelFile(Path("fuzz.onnx"), model.SerializeToString()), profile)
    except ModelError:
        return
    problems = RUNNER.check(graph, OPTIONS).problems
    assert not problems, problems


def damage(model: onnx.ModelProto, rng: random.Random) -> None:
    graph = model.graph
    node = rng.choice([node for node in graph.node if node.op_type != "Constant"] or graph.node)
    stored = [*graph.initializer, *(item.t for each in graph.node for item in each.attribute if item.HasField("t"))]
    match rng.randrange(8):
        case 0:
            node.op_type = rng.choice(OPERATORS)
        case 1:
            names = rng.choice((node.input, node.output))
            start = rng.randint(0, len(names))
            others = ["", "missing", *(name for each in graph.node for name in each.output)]
            names[start : start + rng.randint(0, 3)] = rng.choices(others, k=rng.randint(0, 2))
        case 2:
            model.opset_import[0].version = rng.choice((0, 1, 6, 9, 10, 13, 18, 23, 99))
        case 3:
            declared = rng.choice(graph.input).type.tensor_type
            declared.elem_type = rng.choice((declared.elem_type, rng.randrange(30)))
            del declared.shape.dim[rng.randrange(5) :]
            declared.shape.dim.add(dim_value=rng.choice(NUMBERS))
            if rng.random() < 0.2:
                declared.ClearField("shape")
        case 4 if stored:
            _damage_tensor(rng.choice(stored), rng)
        case _:
            _damage_attribute(node, rng)


def _damage_tensor(tensor: onnx.TensorProto, rng: random.Random) -> None:
    match rng.randrange(3):
        case 0:
            tensor.data_type = rng.randrange(30)
        case 1:
            tensor.dims[:] = rng.choices(NUMBERS, k=rng.randint(0, 3))
        case _:
            numbers = rng.choices(NUMBERS, k=len(tensor.raw_data) // 8)
            tensor.raw_data = b"".join(number.to_bytes(8, "little", signed=True) for number in numbers)


def _damage_attribute(node: onnx.NodeProto, rng: random.Random) -> None:
    """Remove one of the operator's attributes, or give it an odd value of any type."""
    name = rng.choice(sorted(onnx.defs.get_schema(node.op_type).attributes) or ["axis"])
    attributes = [attribute for attribute in node.attribute if attribute.name != name]
    value = rng.choice((None, rng.choice(NUMBERS), rng.choices(NUMBERS, k=rng.randint(0, 6)), 0.5, [0.5], "", "linear"))
    if value is not None:
        kind = onnx.AttributeProto.INTS if value == [] else None
        attributes.append(onnx.helper.make_attribute(name, value, attr_type=kind))
    del node.attribute[:]
    node.attribute.extend(attributes)
