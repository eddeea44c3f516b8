import pytest

from tests.rules.inline import inline

RULE = "scatter-reduction"
INPUTS = {"ScatterND": "%f32[4,3], $i64[2,1]{0,2}, %f32[2,3]", "ScatterElements": "%f32[4,3], $i64[2,3], %f32[2,3]"}


def scatter(op, reduction):
    return inline(f'y = {op}<reduction="{reduction}">({INPUTS[op]})', 18)


@pytest.mark.parametrize("op", INPUTS)
@pytest.mark.parametrize("reduction", ["none", "add", "max"])
def test_agrees_with_the_builder(case, op, reduction):
    case(scatter(op, reduction)).agrees(RULE, reduction != "none")


@pytest.mark.parametrize(
    ("op", "release", "stages"),
    [
        ("ScatterND", "8.6", ["result"]),
        ("ScatterND", "10.3", ["parse"]),
        ("ScatterElements", "8.6", ["result"]),
        ("ScatterElements", "10.3", []),
    ],
)
def test_classic_tensorrt(case, op, release, stages):
    assert [f.stage for f in case(scatter(op, "add")).findings(RULE, f"sm_87@trt-{release}")] == stages


def test_reduction_none_is_dropped_for_the_releases_that_refuse_it(case):
    harmless = case(scatter("ScatterND", "none"))
    assert harmless.findings(RULE, "sm_86@trt-10.9") == []
    assert harmless.assert_fixed(RULE, "sm_87@trt-10.3", tolerance=0).graph.nodes[0].attrs == {}
