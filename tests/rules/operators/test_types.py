"""Element types: those that an operator refuses, that TensorRT lacks, and that it narrows."""

import pytest

SCALE = {"scale": ("float32", [], 0.5)}


@pytest.mark.parametrize(
    ("call", "dtype", "refused"),
    [
        ("MatMul(x, x)", "int64", True),
        ("MatMul(x, x)", "double", False),
        ("ReduceMax(x)", "bool", True),
        ("ReduceMax(x)", "int32", False),
        ("HardSwish(x)", "bfloat16", True),
        ("HardSwish(x)", "float16", False),
        ("Relu(x)", "int32", True),
        ("Relu(x)", "int64", False),
        ("Exp(x)", "int8", True),
        ("Abs(x)", "int8", False),
        ("Clip(x)", "int8", False),
        ('Clip(x, "", "")', "int8", True),
        ("RandomNormalLike(x)", "int64", True),
        ("Cast<to=1>(x)", "bool", False),
    ],
)
def test_operator_types(case, call, dtype, refused):
    case(f"g ({dtype}[2,2] x) => (y) {{ y = {call} }}").agrees("operator-input-type", refused)


def test_a_random_tensor_may_copy_the_shape_of_any_type(case):
    case("g (int64[2,2] x) => (float[2,2] y) { y = RandomNormalLike<dtype=1>(x) }").assert_builds()


def test_lists_the_types_that_work(case):
    (finding,) = case("g (bool[2] m) => (y) { [add] y = Add(m, m) }").findings("operator-input-type")
    assert finding.node == "add"
    assert finding.message == "its input m is bool; there Add takes float32, float16, bfloat16, int64, int32."
    assert "torch.int64" in finding.help


@pytest.mark.parametrize(
    ("call", "dtype", "release", "severity"),
    [
        ("MatMul(x, x)", "int32", "8.6", "error"),
        ("Pow(x, x)", "int32", "10.11", "error"),
        ("Pow(x, x)", "int32", "10.12", None),
        ("Sqrt(x)", "int64", "10.0", "warning"),
        ("Sqrt(x)", "int64", "10.1", "error"),
        # NVIDIA's table lists these, although TensorRT-RTX refuses them. The parser's source decides.
        ("Relu(x)", "int32", "10.3", "error"),
        ("HardSwish(x)", "bfloat16", "10.3", "error"),
        ("Celu(x)", "float16", "10.3", None),
        # Its table omits these, which ordinary exports have.
        ("Clip(x)", "int64", "10.3", None),
        ("Equal(x, x)", "bool", "8.6", None),
        ("ReduceSum(x)", "int32", "8.6", None),
    ],
)
def test_operator_types_on_classic(case, call, dtype, release, severity):
    model = case(f"g ({dtype}[2,2] x) => (y) {{ y = {call} }}")
    assert model.severity("operator-input-type", f"sm_86@trt-{release}") == severity


@pytest.mark.parametrize(
    ("text", "refused"),
    [
        ("(int16[2] x) => (float[2] y) { y = Cast<to=1>(x) }", True),
        ("(float[2] x, uint32[2] unused) => (float[2] y) { y = Relu(x) }", True),
        ("(float[2] x) => (float[2] y) <uint64[1] unused = {1}> { y = Relu(x) }", True),
        ("(float[2] x) => (float[2] y) { unused = Cast<to=19>(x)\n y = Relu(x) }", True),
        ("(float[2] x) => (float[2] y) { unused = Constant<value=int16[1]{1}>()\n y = Relu(x) }", True),
        ("(float[2] x) => (int16[2] y) { y = Relu(x) }", True),
        ("(optional(float[2]) x) => (float[2] y) { y = Identity(x) }", True),
        ("(double[2] x) => (int8[2] y) { y = Cast<to=3>(x) }", False),
    ],
)
def test_types_that_tensorrt_lacks(case, text, refused):
    case(f"g {text}").agrees("unsupported-tensor-type", refused)


def test_a_cast_to_an_output_is_reported_once(case):
    findings = case("g (float[2] x) => (int16[2] y) { [cast] y = Cast<to=5>(x) }").findings("unsupported-tensor-type")
    assert [(finding.node, finding.message) for finding in findings] == [
        ("cast", "it casts to int16, a type that this release lacks.")
    ]


@pytest.mark.parametrize(("release", "severity"), [("8.6", "error"), ("10.0", None)])
def test_bfloat16_came_after_8_6(case, release, severity):
    model = case("g (bfloat16[2] x) => (y) { y = Relu(x) }")
    assert model.severity("unsupported-tensor-type", f"sm_86@trt-{release}") == severity


@pytest.mark.parametrize(
    ("body", "refused"),
    [
        ("q = Cast<to=17>(x)\n y = Cast<to=1>(q)", True),
        ("q = QuantizeLinear(x, scale, zero)\n y = Cast<to=1>(q)", True),
        ("q = QuantizeLinear(x, scale, zero)\n t = Transpose(q)\n y = DequantizeLinear(t, scale, zero)", False),
        ("t = Transpose(w)\n d = DequantizeLinear(t, scale)\n y = Add(x, d)", True),
        ("d = DequantizeLinear(w, scale)\n t = Transpose(d)\n y = Add(x, t)", False),
        ("d = Cast<to=1>(w)\n y = Add(x, d)", True),
        ("unused = Cast<to=1>(w)\n y = Relu(x)", False),
        ("z = Identity(zero8)\n q = QuantizeLinear(x, scale, z)\n y = DequantizeLinear(q, scale, z)", False),
    ],
)
def test_quantized_types(case, body, refused):
    weights = {"zero": ("float8e4m3fn", [], 0), "zero8": ("int8", [], 0), "w": ("int8", [2, 2]), **SCALE}
    model = case(f"g (float[2,2] x) => (float[2,2] y) {{ {body} }}", **weights)
    model.agrees("quantized-type-outside-qdq", refused)


@pytest.mark.parametrize(("release", "refused"), [("1.4", True), ("1.5", False)])
def test_an_int8_input_on_rtx_1_4(case, release, refused):
    model = case("g (int8[2] x) => (float[2] y) { y = Cast<to=1>(x) }")
    model.agrees("quantized-type-outside-qdq", refused, f"sm_89@rtx-{release}", says="cannot be quantized")


@pytest.mark.parametrize(("release", "severity"), [("8.6", "note"), ("10.0", None)])
def test_an_int64_input_is_narrowed_by_8_6(case, release, severity):
    model = case("g (int64[2] x) => (float[2] y) { y = Cast<to=1>(x) }")
    assert model.severity("narrowed-type", f"sm_86@trt-{release}") == severity


def test_a_double_input_builds_as_float32(case):
    model = case("g (double[2] x) => (double[2] y) { y = Relu(x) }")
    assert model.severity("narrowed-type") == "warning"
    assert model.build(list_layers=True).layers[-1].outputs[0]["dtype"] == "FLOAT"


@pytest.mark.parametrize(
    ("before", "inside", "after", "refused"),
    [
        ("QuantizeLinear(x, scale, zero)", "DequantizeLinear(v, scale)", "Relu(r)", True),
        ("Relu(x)", "QuantizeLinear(v, scale, zero)", "DequantizeLinear(r, scale)", True),
        ("Relu(x)", "DequantizeLinear(w, scale)", "Add(r, v)", True),
        ("DequantizeLinear(w, scale)", "Relu(v)", "Relu(r)", False),
    ],
)
def test_fp8_across_the_boundary_of_an_if(case, before, inside, after, refused):
    branches = ", ".join(f"{side}_branch = b () => ({side}) {{ {side} = {inside} }}" for side in ("then", "else"))
    text = f"g (float[4,4] x, bool c) => (float[] y) {{ v = {before}\n r = If(c)<{branches}>\n y = {after} }}"
    model = case(text, 21, scale=("float32", [], 0.5), zero=("float8e4m3fn", [], 0), w=("float8e4m3fn", [4, 4]))
    model.agrees("quantized-type-outside-qdq", refused, says="is not consumed by")


@pytest.mark.parametrize("refused", [True, False])
def test_int8_weights_that_a_branch_reads_second(case, refused):
    then, otherwise = "t () => (a) { a = DequantizeLinear(w, scale) }", "e () => (b) { b = Relu(x) }"
    steps = ["d = DequantizeLinear(w, scale)", f"r = If(c)<then_branch = {then}, else_branch = {otherwise}>"]
    body = "\n".join(steps if refused else steps[::-1])
    text = f"g (float[4,4] x, bool c) => (float[] y) {{ {body}\n y = Add(r, d) }}"
    model = case(text, scale=("float32", [], 0.5), w=("int8", [4, 4]))
    model.agrees("quantized-type-outside-qdq", refused, says="only allowed before DQ")


@pytest.mark.parametrize(("release", "severity"), [("1.4", "warning"), ("1.5", None)])
def test_a_dequantized_model_input(case, release, severity):
    model = case("g (int8[4,4] q) => (float[] y) { y = DequantizeLinear(q, scale) }", scale=("float32", [], 0.5))
    assert model.severity("quantized-type-outside-qdq", f"sm_89@rtx-{release}") == severity
    assert model.build(f"sm_89@rtx-{release}").is_failure == bool(severity)
