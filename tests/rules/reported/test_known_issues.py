"""Hazards from reports and release notes: where each starts and stops, and what takes it away."""

import pytest

from tests.rules.inline import branch, inline

NMS = "y = NonMaxSuppression(%f32[1,8,4], %f32[1,1,8], $i64[1]{4})"
GROUPED = "y = Conv<group=4>(%f16[1,16,4,4], $f16[4,4,3,3], $f16[4])"
INT8 = "q = QuantizeLinear(%f32[8,8], $s:f32{0.1}, $z:i8{0}); d = DequantizeLinear(q, s, z)"
HEAD = f"{INT8}; w = DequantizeLinear($i8[8,8], s, z); h = MatMul(d, w); y = MatMul(h, $f32[8,2])"
FP8 = """q = QuantizeLinear(%f32[1,16,9,9], $s:f32{0.1}, $z:fp8{0}); d = DequantizeLinear(q, s, z);
    w = DequantizeLinear($fp8[16,16,7,7], s, z); y = Conv(d, w)"""
WEIGHTS = "w = DequantizeLinear($i8[16,16], $f16{0.1}); y = MatMul(%f16[8,16], w)"
KEYS = "s = MatMul(%f16[1,2,4,16], %f16[1,2,16,65536]); p = Softmax(s); y = MatMul(p, %f16[1,2,65536,16])"
ATTENTION = "y = Attention(%f16[1,2,4,16], %k:f16[1,2,65536,16], k)"
GELU = "y = CustomGeluPluginDynamic<type_id=0>(%f32[4,8,1,1])"
NORM = "a = BatchNormalization(%x:f32[1,2,4], $w:f32[2]{1}, w, w, w)"

#: The rule, a model, its severity on some targets, and replacements in the model that take the hazard away.
HAZARDS = [
    (
        "slow-data-dependent-shape",
        NMS,
        {"89@trt-9.3": None, "89@trt-10.0": "warning", "89@trt-10.7": "warning", "89@trt-10.8": "note"},
        [],
    ),
    ("slow-data-dependent-shape", "y = NonZero(%b[4])", {"89@trt-10.3": "warning"}, [("%b[4]", "$b[4]{1}")]),
    (
        "turing-grouped-conv-bias",
        GROUPED,
        {"75@trt-10.5": "warning", "75@trt-8.6": None, "86@trt-10.5": None},
        [
            (", $f16[4])", ")"),
            ("f16", "f32"),
            ("16,4,4], $f16[4,4", "4,4,4], $f16[4,1"),
            ("4>(%f16[1,16", "2>(%f16[1,8"),
        ],
    ),
    (
        "fp16-grouped-conv",
        GROUPED,
        {"89@trt-11.2": "note", "89@trt-10.16": None},
        [("f16", "f32"), ("4>(%f16[1,16", "1>(%f16[1,4")],
    ),
    (
        "unquantized-fp32-layers",
        HEAD,
        {"120@trt-11.2": "note", "120@trt-10.13": "note"},
        [("f32", "f16"), ("h, $f32[8,2]", "d, w"), ("MatMul(d, w)", "Relu(d)")],
    ),
    ("qdq-without-int8-flag", HEAD, {"86@trt-8.6": "note", "86@trt-11.0": None}, [("i8", "fp8")]),
    ("fp8-conv-fallback", FP8, {"90@trt-10.16": "note", "100@trt-10.16": None}, [("7,7", "4,8"), ("fp8", "i8")]),
    ("fp8-conv-fallback", FP8.replace("7,7", "3,3"), {"89@trt-10.2": "warning", "89@trt-10.3": None}, []),
    (
        "turing-int8-weights",
        WEIGHTS,
        {"75@rtx": "warning", "86@rtx": None},
        [("y = MatMul(%f16[8,16]", "d = DequantizeLinear(%i8[8,16], $f16{0.1}); y = MatMul(d"), ("$i8", "$i4")],
    ),
    (
        "fp16-attention-keys",
        KEYS,
        {"89@trt-10.16": "warning"},
        [("65536", "65504"), ("f16", "bf16"), ("f16", "f32"), ("p = Softmax(s)", "t = Sub(s, s); p = Softmax(t)")],
    ),
    ("fp16-attention-keys", ATTENTION, {"89@trt-11.1": "warning"}, [("65536", "4096")]),
    (
        "moe-architecture",
        "y = TRT_MoE(%f16[1,4,8])",
        {"89@trt-11.1": "error", "89@trt-11.2": "warning", "121@trt-11.1": "warning", "110@trt-11.1": None},
        [],
    ),
    (
        "gelu-plugin-without-bias",
        GELU,
        {"86@trt-8.6": "warning", "86@trt-8.5": None, "86@trt-10.13": None},
        [("type_id=0", "type_id=0, bias=[0.0]")],
    ),
    (
        "batch-norm-in-subgraph",
        branch("%b", NORM, "c = Relu(x)"),
        {"86@trt-8.6": "note", "86@trt-10.0": None},
        [(branch("%b", NORM, "c = Relu(x)"), f"{NORM}; y = Relu(a)")],
    ),
    (
        "einsum-equation",
        'y = Einsum<equation="...ij,...jk->...ik">(%f32[5,2,1], %f32[5,3,4])',
        {"86@trt-10.11": "warning", "86@trt-10.12": None, "86@rtx": None},
        [("2,1]", "2,3]"), ("3,4]", "1,4]")],
    ),
    (
        "blank-input",
        "y = EfficientNMS_TRT(%f32[1,8,4], , %f32[1,8,4])",
        {"86@trt-9.3": "error", "86@trt-10.0": None},
        [(", ,", ",")],
    ),
    (
        "topk-axis",
        "y = ArgMin<axis=0>(%f32[2,2,2,2,2])",
        {"86@trt-8.5": "warning", "86@rtx": None},
        [("axis=0", "axis=-4"), ("2,2,2,2,2", "2,2,2,2")],
    ),
]


@pytest.mark.parametrize(("rule", "body", "severities", "misses"), HAZARDS, ids=[row[0] for row in HAZARDS])
def test_is_found_where_it_is_known_and_near_misses_are_not(case, rule, body, severities, misses):
    hazard = case(inline(body))
    assert {target: hazard.severity(rule, target) for target in severities} == severities
    for old, new in misses:
        assert old in body
        assert case(inline(body.replace(old, new))).findings(rule, next(iter(severities))) == [], (old, new)


@pytest.mark.parametrize(
    ("rule", "body", "target", "precision", "severity"),
    [
        ("turing-grouped-conv-bias", GROUPED.replace("f16", "f32"), "75@trt-10.5", "fp16", "warning"),
        ("turing-grouped-conv-bias", GROUPED.replace("f16", "f32"), "75@trt-11.0", "fp16", None),
        ("fp16-attention-keys", KEYS.replace("f16", "f32"), "89@trt-10.3", "fp16", "warning"),
        ("fp16-attention-keys", KEYS.replace("f16", "f32"), "89@trt-11.0", "fp16", None),
        ("unquantized-fp32-layers", HEAD, "89@trt-10.13", "int8,fp16", None),
        ("unquantized-fp32-layers", HEAD, "89@trt-11.2", "int8,fp16", "note"),
        ("qdq-without-int8-flag", HEAD, "86@trt-8.6", "fp16", "warning"),
        ("qdq-without-int8-flag", HEAD, "86@trt-8.6", "int8", None),
    ],
)
def test_builder_flags_count_only_where_they_have_an_effect(case, rule, body, target, precision, severity):
    assert case(inline(body)).severity(rule, target, precision=precision) == severity


def test_keys_are_counted_at_the_largest_shapes(case):
    dynamic = case(inline(ATTENTION.replace("65536", "n")))
    assert dynamic.findings("fp16-attention-keys", "89@trt") == []
    large = dynamic.with_shapes(shapes="k:1x2x8x16", max_shapes="k:1x2x70000x16")
    assert large.severity("fp16-attention-keys", "89@trt") == "warning"


@pytest.mark.parametrize(
    ("name", "plugins", "shadowed"),
    [("Proposal", (), ["10.7"]), ("Region_TRT", (), ["10.7", "11.0"]), ("Proposal", "Proposal", []), ("Mine", (), [])],
)
def test_a_plugin_replaces_a_function_while_it_is_shipped(case, name, plugins, shadowed):
    function = f'<domain: "local", opset_import: ["" : 23]> {name} (a) => (b) {{ b = Relu(a) }}'
    proto = inline(f"y = local.{name}(%f32[4])", functions=function)
    releases = ("10.6", "10.7", "11.0")
    linted = case(proto)
    found = [r for r in releases if linted.findings("plugin-shadows-function", f"89@trt-{r}", plugins=plugins)]
    assert found == shadowed


@pytest.mark.parametrize(("body", "target"), [(WEIGHTS, "sm_75@rtx"), ("y = ArgMin(%f32[2,2,2,2,2])", "sm_89@rtx")])
def test_tensorrt_rtx_builds_what_the_rule_says_that_it_builds(case, body, target):
    case(inline(body)).assert_builds(target)


def test_a_loop_that_slices_at_offsets_from_data_is_a_warning_on_classic(case):
    bags = case(
        """g (float[12] x, int64[4] offsets) => (float[3] y) <int64 n = {3}, bool go = {1}, int64[2] two = {0, 1}> {
            y = Loop(n, go) <body = b (int64 i, bool c) => (bool more, float total) {
                at = Add(i, two)  bounds = Gather(offsets, at)  first, last = Split<num_outputs=2>(bounds)
                bag = Slice(x, first, last)  total = ReduceSum<keepdims=0>(bag)  more = Identity(c) }> }"""
    )
    severities = [bags.severity("data-dependent-shape-in-subgraph", f"89@trt-{release}") for release in ("8.6", "10.5")]
    assert severities == ["note", "warning"]
