import pytest

from tests.rules.inline import inline

JETSON = "sm_87@trt-10.3"


@pytest.mark.parametrize(
    ("text", "refused"),
    [
        ("Relu(%f16[2147483647])", False),
        ("Relu(%f16[2147483648])", True),
        ("Reshape(%f16[32767,65536], $i64[1]{-1})", False),
        ("Reshape(%f16[32768,65536], $i64[1]{-1})", True),
        ("Tile(%f16[2], $i64[1]{1073741824})", True),
        ("Expand(%f16[1], $i64[1]{2147483648})", True),
        ("Concat<axis=0>(%f16[1073741824], %f16[1073741824])", False),
    ],
)
def test_dimension_limit(case, text, refused):
    case(inline(f"y = {text}")).agrees("dimension-limit", refused)


def test_an_input_axis_that_wraps_is_a_wrong_result(case):
    model = case(inline("y = Relu(%f16[4294967301])"))
    model.assert_builds()
    (finding,) = model.findings("dimension-limit")
    assert (finding.severity, finding.stage) == ("error", "result")
    assert "becomes 5" in finding.message


@pytest.mark.parametrize(
    ("text", "refused"),
    [
        ("y = Relu(%f16[1048576,1048576])", False),
        ("y = Relu(%f16[1048577,1048576])", True),
        ("a = Add(%f16[1048577,1], %f16[1,1048576]); y = Shape(a)", True),
    ],
)
def test_volume_on_rtx(case, text, refused):
    case(inline(text)).agrees("volume-limit", refused)


@pytest.mark.parametrize(("opt", "refused"), [(16, False), (17, True)])
def test_rtx_checks_the_volume_only_at_the_opt_shapes(case, opt, refused):
    model = case(inline("y = Add(%x:f16[n,1,1], %f16[1,262144,262144])"))
    model.with_shapes(min_shapes="x:1x1x1", opt_shapes=f"x:{opt}x1x1", max_shapes="x:20x1x1")
    model.agrees("volume-limit", refused, says="kOPT")
    assert model.severity("volume-limit") == ("error" if refused else "warning")


def test_classic_volume_is_reported_where_it_first_goes_over(case):
    model = case(inline("wide = Conv(%x:f16[n,1,4096,4096], $f16[16,1,1,1]); y = Relu(wide)"))
    assert model.lint(JETSON).verdicts == {JETSON: "unknown"}
    model.with_shapes(min_shapes="x:1x1x4096x4096", max_shapes="x:8x1x4096x4096")
    (finding,) = model.findings("volume-limit", JETSON)
    assert (finding.node, finding.severity) == ("wide", "error")
    assert "x:7x1x4096x4096" in finding.message
    assert model.severity("volume-limit", "sm_87@trt-10.16") == "note"
    assert model.with_shapes(shapes="x:7x1x4096x4096").findings("volume-limit", JETSON) == []


@pytest.mark.parametrize(("width", "refused"), [(32767, False), (32768, True)])
def test_conv_image(case, width, refused):
    model = case(inline(f"y = Conv(%f16[1,1,65536,{width}], $f16[1,1,1,1])"))
    model.agrees("conv-image-limit", refused, says="myelinTypeInt32")


def warns_of_scratch_memory(model, refused):
    """The limit is that of a builder with no GPU, so its refusal makes only a warning."""
    found = [finding.severity for finding in model.findings("scratch-memory-limit") if finding.stage == "build"]
    result = model.build()
    assert (found, result.outcome) == ((["warning"], "failed") if refused else ([], "built"))
    assert ("OutOfMemory" in result.log) == refused


@pytest.mark.parametrize(
    ("text", "most"),
    [
        ("Conv({}, $f16[16,16,1,1])", 16382),
        ("AveragePool<kernel_shape=[1,2]>({})", 16416),
        ("Resize({}, , $f32[4]{{1,1,1,2}})", 32768),
    ],
)
def test_scratch_memory(case, text, most):
    for batch in (most, most + 1):
        model = case(inline("y = " + text.format(f"%f16[{batch},16,256,256]")))
        warns_of_scratch_memory(model, batch > most)


@pytest.mark.parametrize(
    ("text", "refused"),
    [
        ("MaxPool<kernel_shape=[2,2], strides=[2,2]>(%bf16[13107,16,256,256])", False),
        ("MaxPool<kernel_shape=[2,2], strides=[2,2]>(%bf16[13108,16,256,256])", True),
        ("Resize(%f16[70000,24,256,256], , $f32[4]{1,1,2,2})", False),
        ("Resize(%f16[70000,16,256,257], , $f32[4]{1,1,2,2})", False),
    ],
)
def test_scratch_memory_depends_on_the_kernel(case, text, refused):
    warns_of_scratch_memory(case(inline(f"y = {text}")), refused)


@pytest.mark.parametrize(
    ("size", "text", "rule", "severity"),
    [
        (2**31, "Expand(%f16[1], size)", "dimension-limit", "warning"),
        (2**31, "Slice(%f16[8], $i64[1]{0}, $i64[1]{8}, $i64[1]{0}, size)", "slice-parameters", None),
        (4, 'Resize<mode="linear", axes=[0]>(%f16[2,4,4,4], , , size)', "resize-axes", "warning"),
    ],
)
def test_the_builder_does_not_check_computed_sizes(case, size, text, rule, severity):
    model = case(inline(f"size = Identity($i64[1]{{{size}}}); y = {text}"))
    model.assert_builds()
    assert model.severity(rule) == severity


def test_one_channel_needs_no_copy_in_another_layout(case):
    case(inline("y = Conv(%f16[400000,1,256,256], $f16[1,1,1,1])")).assert_builds()


@pytest.mark.parametrize(("least", "refused"), [(10, False), (11, True)])
def test_scratch_memory_is_planned_only_for_a_narrow_profile(case, least, refused):
    model = case(inline("y = Conv(%x:f16[n,64,4096,4096], $f16[64,64,1,1])"))
    model.with_shapes(min_shapes=f"x:{least}x64x4096x4096", max_shapes="x:100x64x4096x4096")
    warns_of_scratch_memory(model, refused)
    assert model.severity("scratch-memory-limit") == "warning"


@pytest.mark.parametrize(("length", "refused"), [(4095, False), (4096, True)])
def test_name_length(case, length, refused):
    case(inline(f"[{'a' * length}] y = Relu(%f16[2])")).agrees("name-length", refused, says="exceeds the limit")
