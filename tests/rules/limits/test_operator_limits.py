import pytest

from tests.rules.inline import inline

CLASSIC = "sm_86@trt-10.3"


@pytest.mark.parametrize(
    ("text", "refused"),
    [
        ("Softmax(%f32[1,8])", False),
        ("ReduceSum<noop_with_empty_axes=1>(%f32)", False),
        ("Conv(%f16[2,2,2,2,2], $f16[2,2,2,2,2])", False),
        ("Conv(%f16[2,2,2,2,2,2], $f16[2,2,2,2,2,2])", True),
        ("MaxPool<kernel_shape=[1,1,1,1]>(%f16[2,2,2,2,2,2])", True),
        ("GlobalMaxPool(%f16[2,2,2,2,2,2])", False),
        ("GlobalMaxPool(%f16[2,2])", True),
        ("GridSample(%f16[2,2,2], %f16[2,2,1])", True),
        ("DepthToSpace<blocksize=1>(%f16[2,2,2])", True),
    ],
)
def test_operator_rank(case, text, refused):
    case(inline(f"y = {text}")).agrees("operator-rank", refused)


@pytest.mark.parametrize(
    "text",
    [
        "Softmax<axis=0>(%f32[n])",
        "LogSoftmax(%f32[8])",
        "ReduceL2(%f32)",
        "ArgMax(%f32[8])",
        "ArgMin<keepdims=0>(%f32[8])",
        "LpPool<kernel_shape=[2], strides=[2], pads=[1,0]>(%f32[1,2,8])",
    ],
)
def test_a_missing_axis_is_added(case, text):
    model = case(inline(f"y = {text}", 18))
    model.assert_refused("operator-rank")
    model.assert_fixed("operator-rank")


def test_an_old_softmax_takes_a_vector(case):
    case(inline("y = Softmax<axis=0>(%f32[8])", 11)).assert_builds()


def test_volumetric_grid_sample_by_release(case):
    model = case(inline("y = GridSample(%f16[1,2,2,2,2], %f16[1,2,2,2,3])"))
    assert [model.severity("operator-rank", f"sm_86@trt-{release}") for release in ("11.1", "11.2")] == ["error", None]
    model.assert_builds()
    model.assert_refused("operator-rank", "sm_89@rtx-1.5", "nbDims == 4")


@pytest.mark.parametrize(("count", "refused"), [(3840, False), (3841, True)])
def test_topk(case, count, refused):
    model = case(inline(f"y, y2 = TopK(%f16[1,8400], $i64[1]{{{count}}})"))
    model.agrees("topk-limit", refused, says="K exceeds")
    assert model.severity("topk-limit", CLASSIC) == ("error" if refused else None)


def test_a_sort_is_checked_at_the_profile(case):
    model = case(inline("k = Shape<start=1>(%x:f16[1,n]); y, y2 = TopK(x, k)"))
    assert model.lint().verdicts == {"sm_89@rtx-1.7": "unknown"}
    model.with_shapes(min_shapes="x:1x1", opt_shapes="x:1x100", max_shapes="x:1x5000").assert_builds()
    (finding,) = model.findings("topk-limit")
    assert (finding.severity, finding.stage) == ("warning", "run")
    assert "x:1x3840" in finding.message
    model.with_shapes(min_shapes="x:1x1", opt_shapes="x:1x4000", max_shapes="x:1x5000").assert_refused("topk-limit")


def test_a_short_axis_bounds_an_unknown_k(case):
    assert case(inline("y, y2 = TopK(%f16[1,100], %i64[1])")).findings("topk-limit") == []


@pytest.mark.parametrize(
    ("attributes", "refused"),
    [("size=15", False), ("size=17", True), ("size=4", True), ("size=3, beta=0.01", False), ("size=3, bias=0.0", True)],
)
def test_lrn(case, attributes, refused):
    case(inline(f"y = LRN<{attributes}>(%f16[1,32,4,4])")).agrees("lrn-parameters", refused, says="kLRN")


@pytest.mark.parametrize(
    ("mode", "target", "refused"),
    [
        ("linear", "$f32[4]{1,2,2,2}", False),
        ("linear", "$f32[4]{1.2,1,1,1}", True),
        ("linear", ", $i64[4]{2,4,4,4}", False),
        ("linear", ", $i64[4]{4,2,2,2}", True),
        ("cubic", "$f32[4]{1,1,2,2}", False),
        ("cubic", "$f32[4]{1,2,2,1}", True),
        ("nearest", "$f32[4]{2,2,2,2}", False),
    ],
)
def test_resize_axes(case, mode, target, refused):
    case(inline(f'y = Resize<mode="{mode}">(%f16[2,2,2,2], , {target})')).agrees("resize-axes", refused)


def test_a_cubic_resize_by_sizes_is_a_warning(case):
    model = case(inline('y = Resize<mode="cubic">(%f16[1,1,1,1], , , $i64[4]{1,2,1,1})'))
    model.assert_builds()
    assert model.severity("resize-axes") == "warning"


@pytest.mark.parametrize(
    ("op", "shape", "refused"),
    [
        ("InstanceNormalization", "n,4,1,1", True),
        ("InstanceNormalization", "1,4,1,2", False),
        ("GroupNormalization<num_groups=4>", "1,4,1,1", True),
        ("GroupNormalization<num_groups=2>", "1,4,1,1", False),
    ],
)
def test_single_element_norm(case, op, shape, refused):
    case(inline(f"y = {op}(%f16[{shape}], $f16[4], $f16[4])")).agrees("single-element-norm", refused, says="inorm")


@pytest.mark.parametrize("equation", ["Ij,jk->Ik", "...J,Jk->...k"])
def test_upper_case_labels_are_renamed(case, equation):
    model = case(inline(f'y = Einsum<equation="{equation}">(%f32[2,3], %f32[3,4])'))
    model.assert_refused("einsum-equation", says="Invalid character")
    model.assert_fixed("einsum-equation")


def test_renaming_keeps_the_implicit_output_order(case):
    (finding,) = case(inline('y = Einsum<equation="aJ,JB">(%f32[2,3], %f32[3,4])')).findings("einsum-equation")
    assert finding.fix.summary.endswith("ac,cb->ba")  # as in NumPy, B sorts before a


@pytest.mark.parametrize(
    ("equation", "operands", "releases"),
    [("...j,jk->...k", 2, "8.6 9.0"), ("ii,ik->k", 2, "10.11 10.12"), ("ij,jk,kl->il", 3, "8.6 9.0")],
)
def test_einsum_forms_that_came_late(case, equation, operands, releases):
    model = case(inline(f'y = Einsum<equation="{equation}">({", ".join(["%f16[4,4]"] * operands)})'))
    model.assert_builds()
    assert [model.severity("einsum-equation", f"sm_86@trt-{release}") for release in releases.split()] == [
        "error",
        None,
    ]


def test_an_ellipsis_is_spelled_out(case):
    model = case(inline('y = Einsum<equation="...ij,...jk">(%f32[2,5,3,4], %f32[2,5,4,2])'))
    model.assert_fixed("einsum-equation", "sm_86@trt-8.6")


@pytest.mark.parametrize("rest", ["", ", , $i64[1]{2}", ", $i64[1]{0}, $i64[1]{2147483648}"])
def test_slice_parameters(case, rest):
    model = case(inline(f"y = Slice(%f32[8,4], $i64[1]{{1}}, $i64[1]{{6}}{rest})", 18))
    model.assert_refused("slice-parameters")
    model.assert_fixed("slice-parameters")


def test_a_slice_of_every_axis_needs_no_axes(case):
    case(inline("y = Slice(%f32[8,4], $i64[2]{1}, $i64[2]{3})")).assert_builds()
