import pytest

from onnxlint.api import kinds, qdq, walks
from tests.rules.inline import inline


@pytest.fixture
def values(case):
    """The graph of an inline model, and its values by name."""

    def make(text):
        graph = case(inline(text)).graph
        return graph, {value.name: value for value in graph.values}

    return make


def ops(nodes):
    return [node.op for node in nodes]


@pytest.mark.parametrize(
    ("step", "is_noop"),
    [
        ("Dropout(x)", True),
        ("CastLike(x, x)", True),
        ("Cast<to=10>(x)", False),
        ("Reshape(x, $i64[2]{-1,4})", True),
        ("Reshape(x, $i64[2]{4,-1})", False),
        ("Transpose<perm=[0,1]>(x)", True),
        ("Transpose(x)", False),
    ],
)
def test_walks_pass_noops_unless_told_not_to(values, step, is_noop):
    _, v = values(f"x = Relu(%f32[n,4]); s = {step}; y = Neg(s)")
    assert (walks.origin(v["s"]) is v["x"]) == is_noop
    assert (walks.downstream(v["x"])[0].op == "Neg") == is_noop
    assert ops(walks.users(v["x"], ["Neg"])) == ["Neg"] * is_noop
    assert walks.upstream(v["s"], noops=False) == (v["s"], [])


def test_only_live_readers_of_the_contents_count(values):
    _, v = values("a = Relu(%x:f32[4]); dead = Abs(a); y = Mul(a, a); y2 = Shape(a); y3 = CastLike(%f16[4], a)")
    assert ops(walks.readers(v["a"])) == ["Mul"]
    assert walks.sole_reader(v["a"]) is v["y"].producer
    assert walks.sole_reader(v["y"]) is None


def test_walks_end_in_a_cycle(case):
    graph = case("g (float[2] x) => (float[2] y) { a = Identity(b)  b = Identity(a)  y = Add(x, b) }").graph
    start = graph.nodes_of("Add")[0].inputs[1]
    assert walks.maker(start, ["Relu"]) is None
    assert ops(walks.users(start, ["Add"])) == ["Add"]


def test_paths_follow_each_branch(values):
    _, v = values("a = Transpose(%x:f32[2,4]); y = Sigmoid(a); b = Exp(x); y2 = Sigmoid(b); y3 = Tanh(x)")
    found = walks.paths(v["x"], kinds.SHUFFLES, ["Sigmoid", "Tanh"])
    assert list(map(ops, found)) == [["Tanh"], ["Transpose", "Sigmoid"]]


@pytest.mark.parametrize(
    ("scale", "step", "axis", "foldable"),
    [
        ("$f16{0.5}", "Reshape(d, $i64[2]{8,4})", None, True),
        ("$f16{0.5}", "Cast<to=1>(d)", None, False),
        ("$f32{0.5}", "CastLike(d, $f16{0})", None, True),
        ("$f16[8]{0.5}", "Transpose(d)", 0, True),
        ("$f16[8]{0.5}", "Reshape(d, $i64[2]{8,4})", 1, False),
    ],
)
def test_dequantized(values, scale, step, axis, foldable):
    _, v = values(f"d = DequantizeLinear($i8[4,8], {scale}); y = {step}; y2 = Relu(d)")
    found = qdq.dequantized(v["y"])
    assert (found.source, found.dtype, found.axis, found.is_foldable) == (v["d"].producer, "int8", axis, foldable)
    assert qdq.dequantized(v["y"], ()) is None
    assert qdq.dequantized(v["y2"]) is None
