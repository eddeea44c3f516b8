import pytest

from tests.rules.inline import inline

RULE = "pool-batch-limit"
THOR = "sm_110@trt-11.3"
HALVE = "AveragePool<kernel_shape=[1,2], strides=[1,2]>"
#: A cost volume of [b, h, w, w2], flattened to [b*h*w, 1, 1, w2] with sizes that are read at run time.
COST_VOLUME = f"""
    s = Shape(%x:f32[1,h,w,4]); rows = ReduceProd(s); n = Div(rows, $i64[1]{{4}})
    to = Concat<axis=0>(n, $i64[3]{{1,1,4}}); flat = Reshape(x, to); y = {HALVE}(flat)
"""


def pool(batch, op=HALVE, width=4):
    return inline(f"y = {op}(%f32[{batch},1,1,{width}])", 20)


@pytest.mark.parametrize(
    ("target", "severity"),
    [
        (THOR, "error"),
        ("sm_120@trt-10.13", "error"),
        ("sm_120@trt-10.12", "warning"),
        ("sm_89@trt-11.3", "warning"),
        ("sm_120@rtx-1.7", None),
    ],
)
def test_severity_by_target(case, target, severity):
    assert case(pool(65_536)).severity(RULE, target) == severity
    assert case(pool(65_535)).severity(RULE, target) is None


def test_rtx_builds_it(case):
    case(pool(92_160)).assert_builds("sm_120@rtx-1.7")


def test_a_computed_batch_is_checked_at_the_profile(case):
    volume = case(inline(COST_VOLUME, 20))
    (finding,) = volume.with_shapes(min_shapes="x:1x8x8x4", max_shapes="x:1x240x384x4").findings(RULE, THOR)
    assert finding.severity == "error"
    assert "92,160" in finding.message
    assert "largest shapes that pass" in finding.message
    assert volume.with_shapes(shapes="x:1x200x320x4").findings(RULE, THOR) == []


def test_an_unbound_batch_is_undecided(case):
    result = case(inline(COST_VOLUME, 20)).lint(THOR, select=RULE)
    (finding,) = result.findings
    assert (finding.severity, result.verdicts[THOR]) == ("note", "unknown")
    assert "--dim h=SIZE --dim w=SIZE" in finding.help


@pytest.mark.parametrize(
    ("op", "width", "pooled"),
    [(HALVE, 4, False), (HALVE, 5, False), ("AveragePool<kernel_shape=[1,3], pads=[0,1,0,1]>", 4, True)],
)
def test_fix(case, op, width, pooled):
    assert ("AveragePool" in case(pool(65_536, op, width)).assert_fixed(RULE, THOR).ops) == pooled


def test_the_fixed_model_stays_dynamic(case):
    before = case(inline(COST_VOLUME, 20)).with_shapes(shapes="x:1x240x384x4")
    after = before.assert_fixed(RULE, THOR)
    assert after.with_shapes(shapes="x:1x3x5x4").outputs()[0].shape == (15, 1, 1, 2)
