"""Nodes that a parser takes and gets wrong. Classic TensorRT can't run here, so its side is what its source says."""

import numpy as np
import pytest

from tests.rules.inline import inline
from tests.support import RTX

OLD, NEW = "sm_87@trt-8.6", "sm_87@trt-10.3"
RELEASES = ("8.5", "8.6", "9.1", "9.3", "10.0", "10.10", "10.16")
CHANNELS = "$i8[4,4], $f32[4]{1.,2.,3.,4.}, $i8[4]{0}"
UP = "(%f32[1,1,4,4], $f32[1,1,3,3])"
IMAGE = '%f32[1,2,8,10], "", "",'

#: The rule, the opset, the last release that misreads it, the node, and a near miss that is read right.
MISREADS = [
    ("reduce-axes-ignored", 18, "9.3", "ReduceMean(%f32[n,3,4], $i64[1]{-1})", "ReduceSum(%f32[n,3,4], $i64[1]{-1})"),
    ("reduce-axes-ignored", 20, "9.3", "ReduceMax(%f32[2,3], $i64[1]{1})", "ReduceMax(%f32[1,3], $i64[1]{1})"),
    (
        "reduce-axes-ignored", 18, "9.3",
        "ReduceL2<keepdims=0>(%f32[1,3], $i64[1]{1})", "ReduceL2<keepdims=0>(%f32[2,3], $i64[2]{1,0})",
    ),
    ("reduce-axes-ignored", 18, "10.10", "ReduceLogSumExp(%f32[2,3], $i64[1]{1})", "ReduceLogSumExp(%f32[2,3])"),
    (
        "reduce-axes-ignored", 18, "10.10",
        "ReduceLogSumExp<keepdims=0>(%f32[2,3], $i64[1]{0})", "ReduceLogSum<keepdims=0>(%f32[2,3], $i64[1]{0})",
    ),
    (
        "reduce-axes-ignored", 13, "9.3",
        "ReduceSum<noop_with_empty_axes=1>(%f32[2,3])", "ReduceSum<noop_with_empty_axes=1>(%f32[2,3], $i64[0])",
    ),
    ("reduce-axes-ignored", 13, "9.3", "ReduceSum(%f32[2,3], $i64[0])", "ReduceSum(%f32[2,3])"),
    ("reduce-axes-ignored", 18, "10.16", "ReduceL1<noop_with_empty_axes=1>(%f32[2,3])", "ReduceL1(%f32[2,3])"),
    ("shape-range-ignored", 15, "9.3", "Shape<start=1, end=2>(%f32[n,m,3])", "Shape<start=-9, end=3>(%f32[n,m,3])"),
    ("shape-range-ignored", 15, "9.3", "Shape<start=3>(%f32[2,3])", "Shape<start=0>(%f32[2,3])"),
    ("integer-constant-misread", 13, "9.1", "Constant<value_int=2>()", "Constant<value_int=0>()"),
    ("integer-constant-misread", 13, "9.1", "Constant<value_ints=[0]>()", "Constant<value_floats=[1.0]>()"),
    ("wrong-default", 14, "10.16", "Trilu(%f32[4,4])", "Trilu<upper=1>(%f32[4,4])"),
    ("wrong-default", 13, "10.10", f"DequantizeLinear({CHANNELS})", f"DequantizeLinear<axis=1>({CHANNELS})"),
    (
        "wrong-default", 16, "10.16",
        "RoiAlign(%f32[1,1,8,8], $f32[1,4]{0.,0.,6.,6.}, $i64[1]{0})",
        "RoiAlign<sampling_ratio=0>(%f32[1,1,8,8], $f32[1,4]{0.,0.,6.,6.}, $i64[1]{0})",
    ),
    ("global-lp-pool-sign", 13, "10.16", "GlobalLpPool<p=1>(%f32[1,2,3,3])", "GlobalLpPool<p=2>(%f32[1,2,3,3])"),
    *(
        ("conv-transpose-padding", 13, "10.16", *(f"ConvTranspose<strides=[2,2], {form}>{UP}" for form in forms))
        for forms in (
            ("output_shape=[8,7]", "output_shape=[7,10]"),
            ('auto_pad="SAME_UPPER", output_shape=[6,7]', 'auto_pad="SAME_UPPER", output_shape=[8,8]'),
            ('auto_pad="VALID", output_padding=[1,0]', "output_padding=[1,0]"),
        )
    ),
    (
        "ignored-attribute", 18, "9.3",
        *(f"LpPool<kernel_shape=[2,2], strides=[2,2], ceil_mode=1>(%f32[1,1,4,{width}])" for width in (5, 6)),
    ),
    (
        "ignored-attribute", 28, "10.16",
        *(f'SpaceToDepth<blocksize=2, mode="CRD">(%f32[1,{channels},4,4])' for channels in (3, 1)),
    ),
    (
        "pool-dilation", 18, "9.3",
        *(f"LpPool<kernel_shape=[2,2], dilations=[1,{step}]>(%f32[1,1,5,5])" for step in (2, 1)),
    ),
    *(
        ("resize-attribute-ignored", 18, "9.3", *(f"Resize<{attrs}>({IMAGE} $i64[4]{{{each}}})" for each in sizes))
        for attrs, sizes in (
            ('mode="linear", antialias=1', ("1,2,3,4", "1,2,16,10")),
            ('mode="cubic", antialias=1', ("1,2,5,13", "1,2,9,13")),
            ('mode="cubic", antialias=1, exclude_outside=1, cubic_coeff_a=-0.5', ("1,2,3,4", "1,2,8,10")),
        )
    ),
    (
        "resize-attribute-ignored", 18, "9.3",
        *(f'Resize<axes={axes}>(%f32[2,3], "", $f32[2]{{2.,3.}})' for axes in ([1, 0], [0, 1])),
    ),
    (
        "resize-attribute-ignored", 18, "9.3",
        *(f'Resize<keep_aspect_ratio_policy="not_larger">(%f32[2,3], "", "", $i64[2]{{4,{n}}})' for n in (9, 6)),
    ),
]  # fmt: skip


def misread_by(model, rule):
    found = model.findings(rule, [f"sm_86@trt-{release}" for release in RELEASES])
    targets = {target for f in found if (f.severity, f.stage) == ("error", "result") for target in f.targets}
    return tuple(release for release in RELEASES if f"sm_86@trt-{release}" in targets)


def layers(model, target=RTX):
    result = model.build(target, parse_only=True, list_layers=True)
    assert result.outcome == "built", result.errors
    return result.layers


@pytest.mark.parametrize(("rule", "opset", "last", "wrong", "right"), MISREADS)
def test_a_misread_is_an_error_up_to_its_last_release_and_is_fixed(case, rule, opset, last, wrong, right):
    model = case(inline(f"y = {wrong}", opset))
    assert misread_by(model, rule) == RELEASES[: RELEASES.index(last) + 1]
    assert model.assert_fixed(rule, OLD).lint(OLD).verdicts == {OLD: "clean"}
    assert misread_by(case(inline(f"y = {right}", opset)), rule) == ()


@pytest.mark.parametrize(("length", "releases"), [(7, RELEASES[:4]), (6, ())])
def test_uneven_split(case, length, releases):
    model = case(inline(f"y, y2, y3 = Split<num_outputs=3, axis=1>(%f32[2,{length}])", 18))
    assert misread_by(model, "uneven-split") == releases


def test_a_dynamic_split_is_undecided_without_shapes_and_is_fixed_for_every_length(case):
    model = case(inline("y, y2, y3 = Split<num_outputs=3>(%x:f32[n])", 18))
    assert model.lint(OLD).verdicts == {OLD: "unknown"}
    fixed = model.with_shapes(shapes="x:7").assert_fixed("uneven-split", OLD)
    assert [len(part) for part in fixed.with_shapes(shapes="x:11").outputs()] == [4, 4, 3]


def test_axes_that_are_ignored_are_not_reported_as_refused(case):
    model = case(inline("y = ReduceMean(%f32[2,3], %i64[1])", 18))
    errors = {(f.rule, f.stage, *f.targets) for f in model.lint([OLD, NEW]).findings if f.severity == "error"}
    assert ("reduce-axes-ignored", "result", OLD) in errors
    assert {target for _, stage, *targets in errors if stage == "parse" for target in targets} == {NEW}


def test_a_wrong_shape_counts_if_only_the_shape_is_read(case):
    model = case(inline("m = ReduceMean(%f32[2,3], $i64[1]{1}); y = Shape(m)", 18))
    assert model.severity("reduce-axes-ignored", OLD) == "error"


def test_log_sum_exp_is_spelled_out_without_overflow_on_a_later_release(case):
    rows = "$f32[2,2]{500., 500., -inf, -inf}"
    model = case(inline(f"x = Add(%f32[1,1], {rows}); y = ReduceLogSumExp<keepdims=0>(x, $i64[1]{{1}})", 18))
    _, fixed = model.fixed(NEW)
    (result,) = fixed.outputs()
    assert fixed.graph.opset == 18
    np.testing.assert_allclose(result, [500.7, -np.inf], atol=1)


@pytest.mark.parametrize(
    ("rule", "node", "near_miss"),
    [
        ("half-read-as-float", "InstanceNormalization(%f16[1,2,4,4], $f16[2], $f16[2])", ("f16", "f32")),
        ("half-read-as-float", "QuantizeLinear(%f16[4], $f16{0.5}, $i8{0})", ("f16", "f32")),
        ("half-read-as-float", "DequantizeLinear(%i8[4], $f16{0.5}, $i8{0})", ("f16", "f32")),
        ("conv-without-kernel-shape", "Conv(%f32[1,2,4,4], $f32[2,2,3,3], %f32[2])", ("%f32[2]", "$f32[2]")),
    ],
)
def test_a_read_of_stray_memory_is_a_warning(case, rule, node, near_miss):
    model = case(inline(f"y = {node}", 19))
    assert (model.severity(rule, OLD), model.severity(rule, "sm_87@trt-10.4")) == ("warning", None)
    model.assert_fixed(rule, OLD, tolerance=2e-3)
    assert case(inline(f"y = {node.replace(*near_miss)}", 19)).severity(rule, OLD) is None


@pytest.mark.parametrize("target", ["sm_89@rtx-1.4", RTX])
class TestInTheLayersOfTensorrtRtx:
    def test_trilu_keeps_the_lower_triangle(self, case, target):
        default, lower = (case(inline(f"y = Trilu{attrs}(%f32[4,4])")) for attrs in ("", "<upper=0>"))

        def comparisons(model):
            return [layer.attributes["op"] for layer in layers(model, target) if layer.type == "ELEMENTWISE"]

        assert comparisons(default) == comparisons(lower) != comparisons(default.assert_fixed("wrong-default", target))

    @pytest.mark.parametrize(
        ("rule", "node"),
        [
            ("global-lp-pool-sign", "GlobalLpPool<p=1>(%f32[1,2,3,3])"),
            ("reduce-axes-ignored", "ReduceL1<noop_with_empty_axes=1>(%f32[2,3])"),
        ],
    )
    def test_the_abs_is_left_out(self, case, target, rule, node):
        model = case(inline(f"y = {node}", 18))
        found = [
            any(layer.attributes.get("op") == "ABS" for layer in layers(each, target))
            for each in (model, model.assert_fixed(rule, target))
        ]
        assert found == [False, True]

    def test_a_conv_transpose_is_shifted(self, case, target):
        model = case(inline(f"y = ConvTranspose<strides=[2,2], output_shape=[8,8]>{UP}"))
        fixed = model.assert_fixed("conv-transpose-padding", target)
        assert [layers(each, target)[0].attributes["pre_padding"] for each in (model, fixed)] == [[0, 0], [1, 1]]

    @pytest.mark.parametrize(
        ("node", "attribute"),
        [
            ("SpaceToDepth<blocksize=2{}>(%f32[1,2,4,4])", 'mode="CRD"'),
            ("MeanVarianceNormalization<axes=[2]{}>(%f32[1,2,4,4])", "epsilon=0.5"),
            ("Attention<is_causal=1{}>(%f16[1,2,8,16], %f16[1,2,8,16], %f16[1,2,8,16])", "left_window_size=2"),
        ],
    )
    def test_a_newer_attribute_changes_nothing(self, case, target, node, attribute):
        plain, given = (case(inline(f"y = {node.format(more)}", 29)) for more in ("", f", {attribute}"))
        assert layers(plain, target) == layers(given, target)
        assert [each.severity("ignored-attribute", target) for each in (plain, given)] == [None, "error"]


@pytest.mark.parametrize(("dtype", "factor", "releases"), [("f16", 0, RELEASES[3:]), ("f32", 0.5, ())])
def test_the_factor_of_a_mean(case, dtype, factor, releases):
    model = case(inline(f"y = Mean(%{dtype}[4], %{dtype}[4])"))
    assert parsed_constants(model) == [factor]
    assert misread_by(model, "half-precision-mean") == releases
    if releases:
        model.assert_fixed("half-precision-mean", tolerance=1e-3)


def parsed_constants(model):
    tensorrt = pytest.importorskip("tensorrt_rtx")
    logger = tensorrt.Logger(tensorrt.Logger.INTERNAL_ERROR)
    builder = tensorrt.Builder(logger)
    network = builder.create_network(1 << int(tensorrt.NetworkDefinitionCreationFlag.STRONGLY_TYPED))
    parser = tensorrt.OnnxParser(network, logger)
    assert parser.parse(model.path.read_bytes())
    constants = [layer for layer in network if layer.type == tensorrt.LayerType.CONSTANT]
    for layer in constants:
        layer.__class__ = tensorrt.IConstantLayer
    return [layer.weights.item() for layer in constants]


@pytest.mark.parametrize(
    "node",
    [
        'ScatterElements<axis=1, reduction="add">(%f32[2,4], $i64[2,3]{1,1,-1,0,2,0}, %f32[2,3])',
        'ScatterElements<reduction="add">(%f32[3], $i32[3]{2,2,0}, %f32[3])',
        'ScatterND<reduction="add">(%f32[2,3,2], $i64[3,2]{1,2,-1,-1,0,1}, %f32[3,2])',
    ],
)
def test_a_scatter_that_adds_becomes_a_sum(case, node):
    model = case(inline(f"y = {node}", 16))
    assert misread_by(model, "scatter-reduction") == RELEASES[:4]
    assert model.assert_fixed("scatter-reduction", OLD).lint(OLD).verdicts == {OLD: "clean"}
    model.assert_fixed("scatter-reduction", RTX)


def test_a_batch_first_layer_is_transposed(case):
    weights = "$f32[1,16,3], $f32[1,16,4]"
    model = case(inline(f'y, y2 = LSTM<hidden_size=4, layout=1>(%f32[2,5,3], {weights}, "", "")', 14))
    assert misread_by(model, "recurrent-layout") == RELEASES
    model.assert_fixed("recurrent-layout", RTX)
