"""The predicted kernels, each case checked against the builder's log."""

import pytest

from onnxlint.analysis.fusion import predict
from onnxlint.targets import parse_target
from tests.support import RTX
from tools.fusion.score import pairs_of
from tools.fusion.truth import read_kernels

IMAGE = "float16[2,32,16,16] x, float16[2,32,16,16] r"
TOKENS = "float16[2,64,32] x, float16[2,64,32] r"
HEADS = "{0}[2,4,16,{1}] q, {0}[2,4,{1},16] k, {0}[2,4,16,{1}] v"
SOUND = "float16[2,32,64] x, float16[2,32,64] r"
ATTENTION = "s = MatMul(q, k)  p = Softmax(s)  y = MatMul(p, v)"
WEIGHTS = {
    "filter": ("float16", [32, 32, 1, 1]),
    "other": ("float16", [32, 32, 1, 1], 0.5),
    "taps": ("float16", [32, 32, 1]),
    "w": ("float16", [32, 32]),
    "w2": ("float16", [32, 32], 0.5),
    "bias": ("float16", [32]),
    "scale": ("float16", [], 0.1),
    "scales": ("float16", [32], [0.1, 0.2] * 16),
    "zeros": ("int8", [32], 0),
    "zero": ("int8", [], 0),
    "channel": ("int64", [1], 1),
}


def quantize(*names):
    """Q/DQ on each value: `x` becomes `xq`, then `xd`."""
    return "  ".join(
        f"{x}q = QuantizeLinear({x}, scale, zero)  {x}d = DequantizeLinear({x}q, scale, zero)" for x in names
    )


QUANTIZED_ATTENTION = f"{quantize('q', 'k', 'v')}  s = MatMul(qd, kd)  p = Softmax(s)  {quantize('p')}"


def named(case, inputs, body):
    """A case whose nodes are named after their outputs. Nodes are separated by two spaces."""
    nodes = " ".join(f"[{node.split()[0]}] {node}" for node in body.split("  "))
    return case(f"g ({inputs}) => (y) {{ {nodes} }}", **WEIGHTS)


def spelled(groups):
    return " | ".join(" ".join(node.label for node in group.nodes) for group in groups)


@pytest.mark.parametrize(
    ("inputs", "body", "kernels"),
    [
        (IMAGE, "c = Conv(x, filter)  a = Add(c, r)  y = Relu(a)", "c a y"),
        (IMAGE, "c = Conv(x, filter)  s = Sigmoid(c)  m = Mul(c, s)  y = Conv(m, filter)", "c s m | y"),
        (IMAGE, "c = Conv(x, filter)  s = Sigmoid(c)  m = Mul(s, r)  y = Conv(m, filter)", "c s | m | y"),
        (IMAGE, "c = Conv(x, filter)  a = Relu(c)  d = Conv(c, filter)  y = Add(a, d)", "c | a | d y"),
        (IMAGE, "c = Conv(x, filter)  p = MaxPool<kernel_shape=[2,2]>(c)  y = Relu(p)", "c | p | y"),
        (IMAGE, "g = Conv(x, filter)  c = Conv(g, filter)  m = Mul(c, g)  y = Conv(m, filter)", "g | c m | y"),
        (IMAGE, "c = Conv(x, filter)  s = Sigmoid(c)  m = Mul(c, s)  y = ReduceMax(m, channel)", "c | s m y"),
        (SOUND, "c = Conv(x, taps)  a = Relu(c)  s = Add(a, r)  y = Conv(s, taps)", "c a | s | y"),
        (TOKENS, "m = MatMul(x, w)  s = Sigmoid(m)  a = Mul(s, r)  y = MatMul(a, w2)", "m | s a | y"),
        (IMAGE, "e = Exp(x)  m = ReduceMax(e, channel)  y = Abs(m)", "e m | y"),
        (TOKENS, "m = MatMul(x, w)  a = Add(m, bias)  g = Gelu(a)  y = MatMul(g, w2)", "m a g | y"),
        (TOKENS, "m = MatMul(x, w)  a = Add(m, r)  y = LayerNormalization(a, bias, bias)", "m | a y"),
        (TOKENS, "m = MatMul(x, w)  n = MatMul(x, w2)  s = Sigmoid(m)  y = Mul(s, n)", "m n | s y"),
        (TOKENS, "e = Exp(x)  m = MatMul(e, w)  c = CumSum(m, channel)  y = Add(e, c)", "e | m | c | y"),
        (HEADS.format("float16", 32), ATTENTION, "s p y"),
        (HEADS.format("float16", 8), ATTENTION, "s | p | y"),
        (HEADS.format("float", 32), ATTENTION, "s | p | y"),
        (
            IMAGE,
            f"{quantize('x', 'filter')}  c = Conv(xd, filterd)  a = Relu(c)  {quantize('a')}  "
            f"{quantize('other')}  y = Conv(ad, otherd)",
            "xq | xd filterq filterd c a | aq | ad otherq otherd y",
        ),
        (
            IMAGE,
            f"{quantize('x')}  fq = QuantizeLinear<axis=0>(filter, scales, zeros)  "
            "fd = DequantizeLinear<axis=0>(fq, scales, zeros)  c = Conv(xd, fd, bias)  a = Relu(c)  "
            f"{quantize('a', 'other')}  y = Conv(ad, otherd)",
            "xq | xd fq fd c a aq | ad otherq otherd y",
        ),
        (
            HEADS.format("float16", 32),
            f"{QUANTIZED_ATTENTION}  o = MatMul(pd, vd)  {quantize('o')}  y = Relu(od)",
            "qq | kq | vq | qd kd vd s p pq pd o oq | od y",
        ),
        (
            HEADS.format("float16", 32),
            f"{QUANTIZED_ATTENTION}  y = MatMul(pd, vd)",
            "qq | kq | vq | qd kd s | p pq | vd pd y",
        ),
    ],
)
def test_rtx_kernels_match_the_log(case, inputs, body, kernels):
    model = named(case, inputs, body)
    graph = model.graph
    fusion = predict(graph, parse_target(RTX))
    assert spelled(fusion.groups) == kernels
    pairs = list(pairs_of(graph, fusion, read_kernels(model.build(verbose_log=True).log)))
    assert pairs
    assert [pair for pair in pairs if pair.logged != pair.predicted] == []


@pytest.mark.parametrize(
    ("inputs", "body", "kernels"),
    [
        (IMAGE, "c = Conv(x, filter)  a = Relu(c)  y = MaxPool<kernel_shape=[2,2]>(a)", "c a y"),
        (IMAGE, "s = Softmax(x)  y = Log(s)", "s y"),
        (IMAGE, "t = Transpose(x)  y = ReduceMax(t, channel)", "t y"),
        (IMAGE, "t = Transpose(x)  y = ReduceMax<keepdims=0>(t, channel)", "t | y"),
        (IMAGE, "a = Abs(x)  s = ReduceSum(a, channel)  y = Exp(s)", "a s | y"),
        (IMAGE, "e = Exp(x)  m = Mul(e, r)  t = Transpose(m)  y = Flatten(t)", "e m | t y"),
        (
            IMAGE,
            f"{quantize('x', 'filter')}  c = Conv(xd, filterd)  y = QuantizeLinear(c, scale, zero)",
            "xq | xd filterq filterd c y",
        ),
    ],
)
def test_classic_follows_the_documented_fusions(case, inputs, body, kernels):
    assert spelled(predict(named(case, inputs, body).graph, parse_target("sm_89@trt-10.3")).groups) == kernels


def test_regions_span_kernels_and_stop_at_convolutions(case):
    body = "c = Conv(x, filter)  s = Softmax(c)  m = MatMul(s, r)  t = Tanh(m)  d = Conv(t, filter)  y = Relu(d)"
    graph = named(case, IMAGE, body).graph
    classic = predict(graph, parse_target("sm_89@trt-10.3"))
    assert spelled(classic.regions) == "s m t"
    assert [classic.region_of(node) is not None for node in graph.nodes] == [False, True, True, True, False, False]
    assert not predict(graph, parse_target(RTX)).regions


def test_dead_code_shape_arithmetic_and_lone_views_run_no_kernel(case):
    body = "dead = Exp(x)  m = MatMul(x, w)  size = Shape(r)  same = Mul(size, channel)  "
    body += "v = Reshape(m, same)  y = CumSum(v, channel)"
    graph = named(case, TOKENS.replace("[2,", "[n,"), body).graph
    fusion = predict(graph, parse_target(RTX))
    assert [(spelled([group]), group.kind) for group in fusion.groups] == [("m", "gemm"), ("y", "single")]
    assert fusion.group_of(graph.nodes[0]) is None


def test_a_kernel_does_not_reach_into_a_branch(case):
    graph = case(
        """g (float[4] x, bool c) => (float[4] y) {
            e = Exp(x)
            y = If(c) <then_branch = a () => (float[4] t) { u = Abs(e)  t = Neg(u) },
                       else_branch = b () => (float[4] f) { f = Relu(e) }>
        }"""
    ).graph
    assert set(spelled(predict(graph, parse_target(RTX)).groups).split(" | ")) == {"e", "u t", "f", "y"}


def test_rank_three_attention_fuses_from_rtx_1_7(case):
    graph = named(case, HEADS.format("float16", 32).replace("2,4", "8"), ATTENTION).graph
    kernels = [spelled(predict(graph, parse_target(f"sm_89@rtx-{release}")).groups) for release in ("1.6", "1.7")]
    assert kernels == ["s | p | y", "s p y"]


def test_targets_that_fuse_alike_share_one_prediction(case):
    graph = named(case, HEADS.format("float16", 32), ATTENTION).graph
    assert predict(graph, parse_target("sm_75@rtx-1.4")) is predict(graph, parse_target("sm_120@rtx-1.7"))


@pytest.mark.parametrize("target", [RTX, "sm_89@trt-10.3"])
def test_malformed_nodes_still_get_a_kernel(case, target):
    graph = case(
        """g (float[4] x) => (float[4] y) {
            c = Conv(x)  m = MatMul(c)  s = Softmax(m)  n = MatMul(s, missing)  p = Pad(n)  y = ReduceSum(p, x)
        }"""
    ).graph
    fusion = predict(graph, parse_target(target))
    assert all(fusion.group_of(node) for node in graph.nodes)
