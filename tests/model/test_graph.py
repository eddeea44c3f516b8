import subprocess
import sys

import networkx as nx
import pytest

from tests.rules.inline import branch, inline, loop

TWICE = '<domain: "local", opset_import: ["" : 20]> Twice (a) => (b) { b = Add(a, a) }'


def named(graph, name):
    return next(value for value in graph.values if value.name == name)


def test_the_networkx_view_crosses_bodies_and_functions(case):
    body = "r = Relu(%f32[2]); d = local.Twice(r); " + loop("%f32[2]", branch("%b", "t = Add(s, d)", "e = Neg(s)", "n"))
    graph = case(inline(body, 20, TWICE)).graph
    path = nx.shortest_path(graph.nx, named(graph, "r").producer, graph.outputs[0].producer)
    assert isinstance(graph.nx, nx.MultiDiGraph)
    assert [node.op for node in path] == ["Relu", "Add", "Add", "If", "Loop"]
    assert path[1].call.op_type == "Twice"
    assert path[2].path == "y > body > n > then_branch > t"


def test_liveness(case):
    body = "dead = Neg(%x:f32[2]); measured = Abs(x); s = Shape(measured); used = Relu(x); y = Reshape(used, s)"
    graph = case(inline(body)).graph
    assert [named(graph, name).live for name in ("dead", "measured", "used")] == [False, False, True]
    assert named(graph, "s").is_shape_tensor


@pytest.mark.parametrize(
    "sizes",
    [
        # As the TorchScript exporter writes it, and as the dynamo exporter does.
        """s = Shape(x); h = Gather(s, $i64{1}); w = Gather(s, $i64{2}); n = Mul(h, w); half = Div(n, $i64{2})
        rows = Unsqueeze(half, $i64[1]{0})""",
        """h = Shape<start=1, end=2>(x); w = Shape<start=2>(x); a = Squeeze(h); b = Squeeze(w); n = Mul(a, b)
        f = Cast<to=1>(n); q = Div(f, $f32{2}); half = Cast<to=7>(q); rows = Reshape(half, $i64[1]{-1})""",
    ],
)
def test_shape_arithmetic_is_evaluated_at_each_point(case, sizes):
    body = f"r = Relu(%x:f32[1,H,W]); {sizes}; to = Concat<axis=0>(rows, $i64[1]{{-1}}); y = Reshape(r, to)"
    graph = case(inline(body, 20)).with_shapes(min_shapes="x:1x2x2", opt_shapes="x:1x4x6", max_shapes="x:1x8x8").graph
    (output,) = graph.outputs
    assert [at[output].shape for at in graph.points] == [(2, 2), (12, 2), (32, 2)]
    assert output.shape[0].inputs == {"x"}


def test_a_stale_declared_shape_loses_to_inference(case):
    proto = inline("a = Relu(%f32[8,3]); y = Neg(a)")
    proto.graph.value_info[0].type.tensor_type.shape.dim[0].dim_value = 1
    assert named(case(proto).graph, "a").shape == (8, 3)


def test_weights_stay_on_disk_until_asked_for(case):
    graph = case(inline("y = MatMul(%f32[1,512], $w:f32[512,512]{0.5})")).graph
    assert graph.proto.ByteSize() < 1000
    assert named(graph, "w").array().sum() == 512 * 512 / 2


def test_the_library_leaves_no_stub_for_other_threads_to_find():
    script = "import sys, onnxlint.api; print(type(sys.modules['onnx']).__name__)"
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, check=True).stdout.strip() == b"module"


def test_the_command_imports_nothing_slow_and_leaves_onnx_usable(case):
    script = """import contextlib, sys, onnxlint.cli
with contextlib.suppress(SystemExit):
    onnxlint.cli.main([sys.argv[1], "--output", sys.argv[1] + ".txt"])
print([name for name in ("onnx.helper", "ml_dtypes", "onnxruntime", "networkx", "sarif_om") if name in sys.modules])
import onnx
onnx.checker.check_model(onnx.load(sys.argv[1]))"""
    path = case(inline("c = Conv(%f16[1,2,8,8], $f16[2,2,3,3]); y = Relu(c)", 20)).path
    assert subprocess.run([sys.executable, "-c", script, path], capture_output=True, check=True).stdout.strip() == b"[]"
