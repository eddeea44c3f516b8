import pytest

from tests.rules.inline import inline
from tests.support import TURING

RULE = "turing-bf16"


@pytest.mark.parametrize("release", ["1.5", "1.7"])
@pytest.mark.parametrize(
    ("body", "refused"),
    [
        ("y = Add(%bf16[2,4], $bf16[4])", True),
        ("b = Cast<to=16>(%f32[2,4]); y = Cast<to=1>(b)", True),
        ("unused = Cast<to=16>(%x:f32[2,4]); y = Relu(x)", False),
        ("s = Shape(%bf16[2,4]); y = Reshape(%f16[8], s)", False),
    ],
)
def test_agrees_with_the_builder(case, body, refused, release):
    case(inline(body)).agrees(RULE, refused, f"sm_75@rtx-{release}", "HW-specific datatypes: b16")


def test_ampere_builds_it(case):
    case(inline("y = Add(%bf16[2,4], $bf16[4])")).assert_builds("sm_80@rtx-1.7")


def test_fix_converts_the_whole_model(case):
    before = case(inline("p = MatMul(%bf16[4,8], $bf16[8,8]); f = Cast<to=1>(p); y = Cast<to=16>(f)", 20))
    assert before.fixed(TURING)[1] is None
    after = before.assert_fixed(RULE, TURING, tolerance=2e-2, unsafe_fixes=True)
    assert {value.dtype for value in after.graph.values} == {"float16", "float32"}


def test_weights_beyond_fp16_stop_the_fix(case):
    repair, after = case(inline("y = Mul(%bf16[4], $w:bf16[4]{1e5})")).fixed(TURING, unsafe_fixes=True)
    assert after is None
    assert "'w' holds" in repair.declined[0].reason
