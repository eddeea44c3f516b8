"""Graphs that are invalid ONNX, and the near misses that TensorRT takes."""

import pytest


def graph(body, inputs="float[2] x", outputs="float[] y"):
    return f"g ({inputs}) => ({outputs}) {{ {body.replace(';', chr(10))} }}"


def branches(then, otherwise):
    return f"If(flag) <then_branch = t () => (a) {{ a = {then} }}, else_branch = e () => (b) {{ b = {otherwise} }}>"


@pytest.mark.parametrize(
    ("rule", "text"),
    [
        ("undefined-tensor", graph("y = Add(x, z)")),
        ("undefined-tensor", graph("unused = Add(x, z); y = Relu(x)")),
        ("undefined-tensor", graph("a = Relu(x)")),
        ("undefined-tensor", graph("y = Relu(x)", outputs="")),
        ("graph-cycle", graph("a = Add(x, y); y = Relu(a)")),
        ("duplicate-tensor-name", graph("a = Neg(x); a = Abs(x); y = Relu(a)")),
        ("duplicate-tensor-name", graph("z = Neg(x); y = Relu(z)", "float[2] x, float[2] z")),
        ("duplicate-tensor-name", graph("y = Relu(x)", "float[2] x, float[2] x")),
        ("duplicate-tensor-name", "g (float[1] x) => (y) <float[1] w = {1}, float[1] w = {2}> { y = Add(x, w) }"),
        ("malformed-node", graph("y = Pad<pads=[1,1]>(x)")),
        ("malformed-node", graph("y = Concat(x, x)")),
        ("malformed-node", graph('y = Add(x, "")')),
        ("malformed-node", graph("y = Resize(x)")),
        ("input-without-shape", graph("y = MaxPool<kernel_shape=[2,2]>(x)", "float[] x")),
    ],
)
def test_refused(case, rule, text):
    case(text).assert_refused(rule)


@pytest.mark.parametrize(
    "text",
    [
        graph("y = Relu(a); a = Neg(x)"),
        graph("y = Relu(x)", outputs="float[2] y, float[2] y, float[2] x"),
        graph("y = Relu(x)", outputs="float16[3,3] y"),
        graph("y = Unsqueeze<axes=[0]>(x)"),
        graph("y = Relu(x)", "float[] x"),
        graph(f"a = Neg(x); y = {branches('Abs(x)', 'Relu(a)')}", "float[2] x, bool flag"),
        graph(f"flag = Constant<value=bool{{1}}>(); y = {branches('Abs(x)', 'Add(x, nowhere)')}"),
    ],
)
def test_builds(case, text):
    case(text).assert_builds()


@pytest.mark.parametrize(
    ("call", "first", "second", "refused"),
    [
        ("Add(x, z)", "float16", "float", True),
        ("Add(x, z)", "double", "float", False),
        ("Equal(x, z)", "int64", "int32", True),
        ("Concat<axis=0>(x, x, z)", "int64", "float", True),
        ("Where(flag, x, z)", "float16", "float", True),
        ("LayerNormalization(x, z)", "float", "float16", True),
        ("Pow(x, z)", "float16", "float", False),
        ("Pow(x, z)", "float", "int64", False),
        (branches("Abs(x)", "Abs(z)"), "float", "float16", True),
        (branches("Abs(x)", "Abs(z)"), "float", "float", False),
    ],
)
def test_mixed_types(case, call, first, second, refused):
    model = case(graph(f"y = {call}", f"{first}[2,2] x, {second}[2,2] z, bool flag", "y"))
    model.agrees("mixed-types", refused)


@pytest.mark.parametrize(("high", "refused"), [("stored", False), ("given", True)])
def test_clip_converts_only_stored_bounds(case, high, refused):
    text = graph(f"y = Clip(x, stored, {high})", "float16[2] x, float16 given", "float16[2] y")
    case(text, stored=("float32", [], 0)).agrees("mixed-types", refused)


@pytest.mark.parametrize(("to", "refused"), [(10, True), (1, False)])
def test_loop_state_keeps_its_type(case, to, refused):
    body = (
        f"b (int64 i, bool go, float[2] state) => (bool on, next) {{ on = Identity(go); next = Cast<to={to}>(state) }}"
    )
    model = case(graph(f"y = Loop(count, yes, x) <body = {body}>"), count=("int64", [], 2), yes=("bool", [], 1))
    model.agrees("mixed-types", refused)


@pytest.mark.parametrize(("computed", "declared", "refused"), [("int32", "int64", True), ("int64", "int32", False)])
def test_declared_output_type(case, computed, declared, refused):
    case(graph("y = Neg(x)", f"{computed}[2] x", f"{declared}[2] y")).agrees("mixed-types", refused)


@pytest.mark.parametrize(
    ("call", "first", "second", "release", "severity"),
    [
        ("Add(x, z)", "float16", "float", "10.16", "note"),
        ("Add(x, z)", "float16", "float", "11.0", "error"),
        ("Concat<axis=0>(x, z)", "int64", "int32", "8.6", None),
        ("Concat<axis=0>(x, z)", "int64", "int32", "10.3", "error"),
    ],
)
def test_mixed_types_on_classic(case, call, first, second, release, severity):
    model = case(graph(f"y = {call}", f"{first}[2] x, {second}[2] z", "y"))
    assert model.severity("mixed-types", f"sm_86@trt-{release}") == severity


def test_mixed_types_names_both_tensors(case):
    (finding,) = case(graph("[add] y = Add(x, mask)", "float16[2] x, float[2] mask")).findings("mixed-types")
    assert (finding.node, finding.message) == ("add", "its inputs differ in type: x is float16 and mask is float32.")


@pytest.mark.parametrize(
    ("body", "refused"),
    [
        ("y = Add(x, three)", True),
        ("y = MatMul(x, x)", True),
        ("y = Reshape(x, sizes)", True),
        ("y = Softmax<axis=3>(x)", True),
        ("y = PRelu(x, three)", True),
        ("y = LayerNormalization(x, three)", True),
        ("y = Concat<axis=0>(x, empty)", True),
        ("y, i = TopK<axis=0>(x, count)", True),
        ("y, i = TopK<axis=1>(x, count)", False),
        ("a, y = Split<axis=0>(x, sizes)", True),
        ("a, y = Split<axis=1>(x, sizes)", False),
        ("y, a, b, c = Split<axis=1, num_outputs=4>(x)", True),
        ("y, a = Split<axis=1, num_outputs=2>(x)", False),
    ],
)
def test_shape_conflicts(case, body, refused):
    weights = {
        "three": ("float32", [3]),
        "empty": ("float32", [0]),
        "sizes": ("int64", [2], 2),
        "count": ("int64", [1], 3),
    }
    case(graph(body, "float[2,5] x"), **weights).agrees("shape-conflict", refused)


def test_narrower_inputs_are_cast_up(case):
    text = "g (float[2,8] x) => (float[2,8] y) { y = LayerNormalization(x, scale, bias) }"
    repair, after = case(text, scale=("float16", [8]), bias=("float16", [8])).fixed()
    assert [(entry.rule, entry.safety, entry.difference) for entry in repair.applied] == [("mixed-types", "safe", 0)]
    assert after.invalidity() is None
    after.assert_builds()


def test_a_wider_input_is_not_cast_down(case):
    text = "g (float16[2,8] x) => (float16[2,8] y) { y = Add(x, mask) }"
    assert case(text, mask=("float32", [8])).assert_refused("mixed-types").fix is None
