"""Two releases of one architecture."""

import onnxlint

OLD, NEW = "sm_89@trt-8.6", "sm_89@trt-11.0"
BOTH_WAYS = "g (float[4] x, float16[4] h) => (float[4] y) { a = Gelu(x) y = Add(a, h) }"


def test_what_breaks_and_what_is_mended(case):
    report = onnxlint.lint(case(BOTH_WAYS).path, [NEW, OLD], ignore="opset-version")
    (upgrade,) = report.models[0].upgrades
    assert upgrade == (
        OLD,
        NEW,
        [("mixed-types", None, "error", ["y"]), ("unsupported-operator", "error", None, ["a"])],
    )
    assert "New: mixed-types (error at 1 node). Gone: unsupported-operator" in str(report)


def test_no_difference_is_said_too(case):
    path = case("g (float[4] x) => (y) { y = Relu(x) }").path
    assert "no error or warning differs" in str(onnxlint.lint(path, "sm_89@trt-10.3,sm_89@trt-10.16"))


def test_other_architectures_and_products_are_not_compared(case):
    assert case(BOTH_WAYS).lint([OLD, "sm_86@trt-11.0", "sm_89@rtx"]).upgrades == []
