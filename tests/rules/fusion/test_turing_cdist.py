import pytest

from tests.rules.inline import inline
from tests.support import TURING

RULE = "turing-cdist"


def cdist(dtype, last="Sqrt"):
    body = f"p = MatMul(%T[32,8], %T[8,32]); m = Mul(p, $T{{2}}); d = Sub(%T[32,32], m); y = {last}(d)"
    return inline(body.replace("T", dtype))


@pytest.mark.parametrize(
    ("dtype", "target", "severity"),
    [
        ("f16", TURING, "warning"),
        ("f32", "sm_75@rtx-1.6", "error"),
        ("f16", "sm_86@rtx", None),
        ("f16", "sm_75@trt", None),
    ],
)
def test_severity(case, dtype, target, severity):
    assert case(cdist(dtype)).severity(RULE, target) == severity


def test_it_builds_and_the_finding_lists_the_kernel(case):
    distances = case(cdist("f16"))
    distances.assert_builds(TURING)
    (finding,) = distances.findings(RULE, TURING)
    assert (finding.stage, finding.related) == ("run", ("p", "m", "d", "y"))


def test_another_epilogue_is_left_alone(case):
    assert case(cdist("f16", "Relu")).findings(RULE, TURING) == []
