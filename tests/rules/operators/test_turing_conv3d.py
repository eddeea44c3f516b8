import pytest

from tests.rules.inline import inline
from tests.support import TURING

RULE = "turing-conv3d"
FORWARD = "y = Conv(%f32[1,2,4,4,4], $f32[4,2,3,3,3])"
UPCAST = "x = Cast<to=1>(%f16[1,2,4,4,4]); w = Cast<to=1>({}); u = Conv(x, w); y = Cast<to=10>(u)"
TRANSPOSED = "y = ConvTranspose(%f32[1,2,4,4,4], $f32[2,4,2,2,2])"


@pytest.mark.parametrize(
    ("body", "refused"),
    [
        (FORWARD, True),
        (TRANSPOSED, True),
        ("y = Conv(%f32[1,2,1,4,4], $f32[4,2,1,1,1])", True),
        (FORWARD.replace("f32", "f16"), False),
        ("y = Conv(%f32[1,2,4,4], $f32[4,2,3,3])", False),
        ("x = Cast<to=1>(%f16[1,2,4,4,4]); u = ConvTranspose(x, $f32[2,4,2,2,2]); y = Cast<to=10>(u)", False),
        (UPCAST.format("$f16[4,2,3,3,3]"), True),
        (UPCAST.format("%f16[4,2,3,3,3]"), False),
        ("x = CastLike(%h:f16[1,2,4,4,4], $w:f32[4,2,3,3,3]); u = Conv(x, w); y = CastLike(u, h)", False),
    ],
)
def test_agrees_with_the_builder(case, body, refused):
    case(inline(body)).agrees(RULE, refused, TURING, "FP32 3D")


def test_before_1_7_only_the_forward_conv_fails_and_only_when_run(case):
    earlier = "sm_75@rtx-1.6"
    case(inline(FORWARD)).assert_builds(earlier)
    assert [finding.stage for finding in case(inline(FORWARD)).findings(RULE, earlier)] == ["run"]
    assert case(inline(TRANSPOSED)).findings(RULE, earlier) == []


@pytest.mark.parametrize(
    ("body", "opset"),
    [
        (FORWARD, 11),
        ("y = Conv<strides=[2,1,2], pads=[1,0,1,2,1,0]>(%f32[2,2,6,5,5], $f32[4,2,3,2,3], $f32[4])", 20),
        ("y = Conv<dilations=[2,1,1], group=2>(%f32[n,4,d,h,w], $f32[6,2,2,3,3])", 17),
        ("y = Conv(%f32[1,2,4,4,4], %f32[4,2,2,3,3])", 17),
    ],
)
def test_safe_fix(case, body, opset):
    before = case(inline(body, opset))
    if "n,4,d" in body:
        before.with_shapes(min_shapes="t0:1x4x3x3x3", max_shapes="t0:2x4x7x6x5")
    assert {node.data.rank for node in before.assert_fixed(RULE, TURING).graph.nodes_of("Conv")} == {4}


def test_unsafe_fix(case):
    after = case(inline(TRANSPOSED, 20)).assert_fixed(RULE, TURING, tolerance=1e-2, unsafe_fixes=True)
    assert after.ops == ["Cast", "ConvTranspose", "Cast"]
