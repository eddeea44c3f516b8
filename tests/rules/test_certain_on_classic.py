"""What TensorRT-RTX refuses is an error on classic TensorRT too, where its header or a public report agrees."""

import pytest

from tests.rules.inline import branch, inline, loop

RELEASES = ("8.5", "8.6", "9.3", "10.3", "11.4")


def errors(linted, rule):
    findings = linted.findings(rule, [f"sm_89@trt-{release}" for release in RELEASES])
    assert all(finding.evidence != "measured" and finding.reference for finding in findings)
    failing = {name.partition("-")[2] for found in findings if found.severity == "error" for name in found.targets}
    return [release for release in RELEASES if release in failing]


@pytest.mark.parametrize(
    ("rule", "body", "first"),
    [
        ("shape-conflict", "y = Add(%f32[2,3], %f32[2,4])", "8.5"),
        ("shape-conflict", "y = Reshape(%f32[2,3], $i64[1]{5})", "8.5"),
        ("shape-conflict", "y = Concat<axis=0>(%f32[2,3], $f32[0])", None),
        ("mixed-types", "y = Add(%f16[4], %f32[4])", "11.4"),
        ("mixed-types", "y = Add(%i32[4], %i64[4])", "9.3"),
        ("mixed-types", "y = Mul(%f32[4], %i32[4])", "8.5"),
        ("mixed-types", branch("%b", "a = Relu(%x:f32[4])", "c = Cast<to=6>(x)"), "8.5"),
        ("shape-tensor-input", "e = Cast<to=7>(%f32[1]); y = Slice(%f32[8], $i64[1]{0}, e)", "8.5"),
        ("operator-rank", "y = Softmax(%f32[4])", "8.5"),
        ("operator-rank", "y = ArgMax(%f32[4])", "8.5"),
        ("empty-axis", "y = Reshape(%f32[0,4], $i64[2]{0,-1})", "10.3"),
        ("loop-state-shape", loop("%f32[2]", "n = Concat<axis=0>(s, s)"), "8.5"),
        ("int32-bias-dequantize", "b = DequantizeLinear($i32[4]{1}, $f32{0.5}); y = Add(%f32[4], b)", "8.5"),
    ],
)
def test_the_releases_with_an_error(case, rule, body, first):
    linted = case(inline(body, opset=17))
    assert linted.severity(rule, "sm_89@rtx") == "error"
    assert errors(linted, rule) == list(RELEASES[RELEASES.index(first) :] if first else ())


@pytest.mark.parametrize(("opt", "failing"), [(3, list(RELEASES)), (1, [])])
def test_a_baked_batch_is_an_error_only_at_the_opt_shapes(case, opt, failing):
    baked = case(inline("y = Reshape(%x:f32[n,8], $i64[3]{1,2,4})", opset=17))
    linted = baked.with_shapes(min_shapes="x:1x8", opt_shapes=f"x:{opt}x8", max_shapes="x:6x8")
    assert errors(linted, "profile-conflict") == failing
