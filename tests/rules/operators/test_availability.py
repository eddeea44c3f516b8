"""Operators, plugins, opsets and local functions that a release lacks."""

import pytest

RMS_NORM = "g (float[2,8] x) => (float[2,8] y) { [norm] y = RMSNormalization(x, w) }"
ATTENTION_INPUTS = "float16[1,16,64] q, float16[1,16,64] k, float16[1,16,64] v"
MULTI_HEAD = f"g ({ATTENTION_INPUTS}) => (float16[] y) {{ y = com.microsoft.MultiHeadAttention<num_heads=2>(q, k, v) }}"
FUNCTION = '<domain: "local", opset_import: ["" : 20]> Bounded (a, low) => (b) { b = Clip(a, low) }'


def unary(op):
    return f"g (float[2,2] x) => (float[] y) {{ [subject] y = {op}(x) }}"


@pytest.mark.parametrize(("op", "refused"), [("Det", True), ("Unique", True), ("Gelu", False), ("Mish", False)])
def test_standard_operators(case, op, refused):
    case(unary(op)).agrees("unsupported-operator", refused)


def test_an_operator_is_refused_even_if_nothing_needs_it(case):
    case("g (float[2,2] x) => (float[] y) { unused = Det(x)\n y = Relu(x) }").assert_refused("unsupported-operator")


@pytest.mark.parametrize(("release", "refused"), [("1.4", True), ("1.5", False)])
def test_swish_came_with_rtx_1_5(case, release, refused):
    case(unary("Swish"), 24).agrees("unsupported-operator", refused, f"sm_89@rtx-{release}")


@pytest.mark.parametrize(("release", "severity"), [("8.6", "error"), ("10.14", "error"), ("10.15", None)])
def test_rms_normalization_on_classic(case, release, severity):
    model = case(RMS_NORM, 23, w=("float32", [8]))
    assert model.severity("unsupported-operator", f"sm_86@trt-{release}") == severity


def test_says_where_the_operator_exists_and_what_to_write(case):
    (finding,) = case(RMS_NORM, 23, w=("float32", [8])).findings("unsupported-operator", "orin@jetpack-6.2")
    assert (finding.node, finding.stage, finding.evidence) == ("norm", "parse", "documented")
    assert "TensorRT from 10.15" in finding.message
    assert "torch.rsqrt" in finding.help


@pytest.mark.parametrize(
    ("op", "refused"),
    [("com.microsoft.FastGelu", True), ("Mine", True), ("EfficientNMS_TRT", True), ("com.microsoft.Gelu", False)],
)
def test_custom_operators(case, op, refused):
    model = case(unary(op))
    model.agrees("missing-plugin", refused, says="Plugin not found")
    assert not model.findings("unsupported-operator")


def test_an_operator_whose_importer_needs_a_plugin(case):
    call = "com.microsoft.MatMulNBits<K=64, N=8, bits=4, block_size=32>(x, w, scales)"
    weights = {"w": ("uint8", [8, 2, 16]), "scales": ("float16", [16], 0.1)}
    model = case(f"g (float16[1,4,64] x) => (float16[] y) {{ y = {call} }}", **weights)
    assert "Q/DQ format" in model.assert_refused("missing-plugin", says="failed to load MatMulNBits plugin").help


@pytest.mark.parametrize(("release", "refused"), [("1.5", True), ("1.6", False), ("1.7", False)])
def test_multi_head_attention_came_with_rtx_1_6(case, release, refused):
    case(MULTI_HEAD).agrees("missing-plugin", refused, f"sm_89@rtx-{release}")


@pytest.mark.parametrize(("release", "severity"), [("8.6", "error"), ("10.15", "error"), ("11.2", "warning")])
def test_multi_head_attention_on_classic(case, release, severity):
    assert case(MULTI_HEAD).severity("missing-plugin", f"sm_86@trt-{release}") == severity


@pytest.mark.parametrize(
    ("op", "release", "severity"),
    [
        ("EfficientNMS_TRT", "11.1", None),
        ("BatchedNMS_TRT", "10.16", None),
        ("BatchedNMS_TRT", "11.0", "error"),
        ('ROIAlign_TRT<plugin_version="2">', "10.0", "error"),
        ('ROIAlign_TRT<plugin_version="2">', "10.1", None),
        ("TRT_FP8QuantizeLinear", "10.3", None),
    ],
)
def test_shipped_plugins(case, op, release, severity):
    assert case(unary(op)).severity("missing-plugin", f"sm_89@trt-{release}") == severity


@pytest.mark.parametrize("op", ["local.Mine", "Det"])
def test_the_users_own_plugin(case, op):
    model, plugins = case(unary(op)), op.rpartition(".")[2]
    assert model.lint("sm_89@trt-10.3", plugins=plugins).findings == []
    assert [finding.severity for finding in model.lint(plugins=plugins).findings] == ["warning"]


@pytest.mark.parametrize(
    ("call", "release", "refused"),
    [
        ("MultiHeadAttention<num_heads=2>(q, k, v, bias)", "1.7", True),
        ("MultiHeadAttention<num_heads=2>(q)", "1.7", True),
        ("MultiHeadAttention<num_heads=2>(q, q, v)", "1.7", True),
        ("MultiHeadAttention<num_heads=2>(q, q, v)", "1.6", False),
        ("Attention<num_heads=2>(q, weight, bias)", "1.7", True),
        ("RotaryEmbedding(q, places, table, table)", "1.7", True),
        ("RotaryEmbedding<num_heads=2>(q, places, table, table)", "1.4", True),
        ("RotaryEmbedding<num_heads=2>(q, places, table, table)", "1.5", False),
    ],
)
def test_contrib_forms(case, call, release, refused):
    text = f"g ({ATTENTION_INPUTS}, int64[1,16] places) => (float16[] y) {{ y = com.microsoft.{call} }}"
    model = case(text, bias=("float16", [192]), weight=("float16", [64, 192]), table=("float16", [16, 16]))
    model.agrees("contrib-operator-form", refused, f"sm_89@rtx-{release}")


@pytest.mark.parametrize(
    ("opset", "call", "refused"),
    [(6, "Add(x, x)", True), (6, "MatMul(x, x)", False), (7, "Add(x, x)", False), (6, "Relu(x)", False)],
)
def test_old_opsets(case, opset, call, refused):
    model = case(f"g (float[2] x) => (float[2] y) {{ y = {call} }}", opset)
    model.agrees("opset-version", refused, says="Pre-opset 7")


@pytest.mark.parametrize(
    ("opset", "target", "severity"),
    [
        (17, "trt-8.6", None),
        (18, "trt-8.6", "note"),
        (20, "trt-10.3", None),
        (30, "trt-10.3", "warning"),
        (26, "rtx-1.7", None),
    ],
)
def test_a_new_opset_is_at_most_a_warning(case, opset, target, severity):
    assert case(unary("Relu"), opset).severity("opset-version", f"sm_86@{target}") == severity


@pytest.mark.parametrize(("arguments", "refused"), [("x", True), ("x, low", False)])
def test_local_functions(case, arguments, refused):
    text = f"g (float[2] x) => (float[2] y) {{ y = local.Bounded({arguments}) }}\n{FUNCTION}"
    model = case(text, low=("float32", []))
    model.agrees("local-function", refused)
    assert model.severity("local-function", "sm_86@trt-8.6") == "error"
