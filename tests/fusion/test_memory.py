import re

import pytest

from onnxlint.analysis.fusion import activation_memory
from onnxlint.targets import parse_target
from tests.support import RTX

IMAGE = "float16[8,64,256,256]"
TOKENS = "float16[64,8192,64]"


@pytest.mark.parametrize(
    ("declared", "body"),
    [
        (IMAGE, "y = Relu(x)"),
        (IMAGE, "y = Conv(x, filter)"),
        (IMAGE, "a = Conv(x, filter)  b = Conv(a, filter)  c = Conv(b, filter)  d = Add(c, a)  y = Conv(d, filter)"),
        (TOKENS, "a = MatMul(x, w)  b = Relu(a)  y = MatMul(b, w)"),
        (TOKENS, "a = MatMul(x, w)  b = Flatten<axis=2>(a)  c = MatMul(b, w)  d = Relu(c)  y = MatMul(d, w)"),
    ],
)
def test_peak_matches_the_log(case, declared, body):
    model = case(f"g ({declared} x) => (y) {{ {body} }}", filter=("float16", [64, 64, 1, 1]), w=("float16", [64, 64]))
    logged = re.search(r"Total Activation Memory: (\d+)", model.build(verbose_log=True).log)
    assert activation_memory(model.graph, parse_target(RTX)).peak == pytest.approx(int(logged[1]), rel=0.02)


def test_tensors_of_unknown_size_are_listed(case):
    graph = case("g (float[n,8] x) => (y) { a = MatMul(x, w)  y = MatMul(a, w) }", w=("float32", [8, 8])).graph
    memory = activation_memory(graph, parse_target(RTX))
    assert ([value.name for value in memory.unsized], memory.largest) == (["a"], None)
