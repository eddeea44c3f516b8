"""ONNX Runtime's fused operators, written with standard ones."""

import numpy as np
import onnxruntime
import pytest

from onnxlint.api import NotFixableError, by_definition
from onnxlint.fix.apply import apply_edits
from onnxlint.model.dtypes import CODES
from tests.fix.releases import skip_on_the_oldest_runtime
from tests.rules.inline import inline
from tests.support import RTX
from tools.fusion.truth import read_kernels

ORIN = "sm_87@trt-10.3"
LENGTHS = {"n": 2, "s": 3, "t": 5, "p": 2, "m": 4}
X = "%f32[n,s,8]"
PROJECTION = f"{X}, $f32[8,24], $f32[24]"
QKV = "%f32[n,s,8], %f32[n,t,8], %f32[n,t,12]"
TABLES = "$f32[9,8], $f32[6,8]"
IMAGE = "%f32[n,2,t,5], $f32[3,2,3,3]"
MASK = [[1, 1, 0, 1, 0], [0, 0, 0, 0, 0]]
FEEDS = {
    "ends": [2, 3],
    "spans": [3, 2, 1, 0],
    "padding": [[1, 1, 0], [1, 0, 0]],
    "keys": MASK,
    "pairs": [[MASK[0], MASK[0][::-1], [1] * 5]] * 2,
    "ids": [[8, 0, 3], [1, 1, 5]],
    "places": [[0, 4, 2], [1, 2, 3]],
    "first": [2],
}


def typed(case, body, opset=17):
    """onnx can't infer the types of these operators' outputs."""
    skip_on_the_oldest_runtime(body, "FusedConv", "SkipSimplified", "MultiHeadAttention", "GroupQueryAttention")
    model = inline(body.replace("ms.", "com.microsoft."), opset)
    for output in model.graph.output:
        is_length = output.name == "y2" and "Embed" in body
        output.type.tensor_type.elem_type = CODES["int32" if is_length else "float16" if "%f16" in body else "float32"]
    return case(model)


def expanded(case, body, opset=17):
    before = typed(case, body, opset)
    graph = before.graph
    (fix,) = by_definition(graph.nodes[-1], graph)
    return before, case(apply_edits(graph, [fix.plan()]).proto)


def run(model, **given):
    random, feeds = np.random.default_rng(1), {}
    for value in model.graph.inputs:
        shape = [dim if isinstance(dim, int) else LENGTHS[dim.name] for dim in value.shape]
        feeds[value.name] = np.asarray((FEEDS | given).get(value.name, random.normal(size=shape)), value.dtype)
    return onnxruntime.InferenceSession(model.path).run(None, feeds)


def assert_equal(before, after, **given):
    assert not any(node.domain for node in after.graph.nodes)
    for wanted, got in zip(run(before, **given), run(after, **given), strict=True):
        assert got.shape == wanted.shape
        np.testing.assert_allclose(got, wanted, atol=1e-4)


@pytest.mark.parametrize("opset", [11, 18])
@pytest.mark.parametrize(
    "body",
    [
        f"y = ms.BiasGelu({X}, $f32[8])",
        f"y = ms.FastGelu({X}, $f32[8])",
        f"y = ms.FastGelu({X})",
        f"y = ms.Gelu({X})",
        f"y = ms.QuickGelu({X})",
        f'y = ms.FusedConv<activation="Relu", pads=[1,1,1,1]>({IMAGE}, $f32[3], %f32[n,3,t,5])',
        f'y = ms.FusedConv<activation="Clip", activation_params=[0.0,0.5]>({IMAGE})',
        f'y = ms.FusedConv<activation="HardSigmoid", activation_params=[0.3,0.4], strides=[2,2]>({IMAGE})',
        'y = ms.FusedGemm<activation="LeakyRelu", activation_alpha=0.2, transB=1>(%f32[n,8], $f32[4,8], $f32[4])',
        "y = ms.FusedMatMul<alpha=0.5, transB=1>(%f32[n,2,s,4], %f32[n,2,t,4])",
        "y = ms.FusedMatMul<transBatchA=1, transA=1>(%f32[4,n,2,s], %f32[n,2,4,t])",
        f'y, "", "", y2 = ms.SkipLayerNormalization<epsilon=0.1>({X}, {X}, $f32[8], $f32[8], $f32[8])',
        f"y = ms.SkipLayerNormalization({X}, %f32[s,8], $f32[8])",
        f'y, "", "", y2 = ms.SkipSimplifiedLayerNormalization<epsilon=0.1>({X}, {X}, $f32[8], $f32[8])',
        f"y = SimplifiedLayerNormalization<axis=-1, epsilon=0.1>({X}, $f32[8])",
        f"""y, y2, y3 = ms.EmbedLayerNormalization(%ids:i32[n,s], %places:i32[n,s], {TABLES}, $f32[5,8], $f32[8],
        $f32[8], %padding:i32[n,s])""",
        f'y, y2 = ms.EmbedLayerNormalization(%ids:i32[n,s], "", {TABLES}, "", $f32[8], $f32[8], "", %places:i32[n,s])',
        f"y = ms.RotaryEmbedding({X}, %places:i64[n,s], $f32[6,2], $f32[6,2])",
        "y = ms.RotaryEmbedding<interleaved=1>(%f32[n,2,s,4], %first:i64[1], $f32[6,2], $f32[6,2])",
        f"y = ms.RotaryEmbedding<num_heads=1, rotary_embedding_dim=4>({X}, %places:i64[n,s], $f32[6,2], $f32[6,2])",
        f"y = ms.Attention<num_heads=2, qkv_hidden_sizes=[6,6,12], scale=0.3>({PROJECTION}, %ends:i32[n])",
        f"y = ms.Attention<num_heads=2>({PROJECTION}, %spans:i32[m])",
        f'y = ms.Attention<num_heads=2, unidirectional=1>({PROJECTION}, %padding:i32[n,s], "", %f32[1,2,s,s])',
        f"""y, y2 = ms.Attention<num_heads=2, unidirectional=1, mask_filter_value=-3.4e38>({PROJECTION},
        %keys:i32[n,t], %f32[2,n,2,p,4])""",
        f"y = ms.MultiHeadAttention<num_heads=2, mask_filter_value=-50.0>({QKV}, $f32[28], %keys:i32[n,t])",
        f'y = ms.MultiHeadAttention<num_heads=2>({QKV}, "", %pairs:i32[n,s,t], %f32[n,1,s,t])',
        f"y = ms.MultiHeadAttention<num_heads=2>({X}, %f32[n,2,t,4], %f32[n,2,t,4], $f32[24])",
        f"""y, y2, y3 = ms.MultiHeadAttention<num_heads=2, unidirectional=1>({X}, {X}, {X}, $f32[24], "", "",
        %f32[n,2,p,4], %f32[n,2,p,4])""",
    ],
)
def test_it_computes_what_onnx_runtime_does(case, body, opset):
    assert_equal(*expanded(case, body, opset))


def grouped(attributes="", packed=False, extra=""):
    parts = '%f32[n,s,128], "", ""' if packed else "%f32[n,s,64], %f32[n,s,32], %f32[n,s,32]"
    return f"""y, y2, y3 = ms.GroupQueryAttention<num_heads=4, kv_num_heads=2{attributes}>({parts},
    %k:f32[n,2,p,16], %v:f32[n,2,p,16], %last:i32[n], %longest:i32{extra})"""


@pytest.mark.parametrize(
    "body",
    [
        grouped(),
        grouped(", local_window_size=2, softcap=1.5, scale=0.4", packed=True),
        grouped(", do_rotary=1", extra=", $f32[9,8], $f32[9,8]"),
        grouped(", do_rotary=1, rotary_interleaved=1", packed=True, extra=", $f32[9,8], $f32[9,8]"),
        grouped(", do_rotary=1", extra=", $f32[9,8], $f32[9,8], %steps:i64[n,s], %f32[n,1,s,t]"),
    ],
)
@pytest.mark.parametrize(
    ("lengths", "last", "longest"),
    [
        pytest.param({"p": 0}, [2, 2], 3, id="prompt"),
        pytest.param({"p": 0}, [2, 1], 3, id="padded prompt"),
        pytest.param({"n": 1}, [4], 5, id="second prompt"),
        pytest.param({"s": 1, "p": 4}, [4, 2], 5, id="rows of two lengths"),
        pytest.param({"s": 1, "p": 7}, [3, 3], 4, id="cache with room"),
    ],
)
def test_grouped_queries_keep_the_cache_as_onnx_runtime_does(case, monkeypatch, body, lengths, last, longest):
    for name, length in (lengths | {"t": longest}).items():
        monkeypatch.setitem(LENGTHS, name, length)
    steps = np.arange(LENGTHS["n"] * LENGTHS["s"]).reshape(LENGTHS["n"], -1) + 1
    assert_equal(*expanded(case, body), last=last, longest=longest, steps=steps)


NHWC = "%x:f32[n,t,3,4]"
TO_NCHW, TO_NHWC = "Transpose<perm=[0,3,1,2]>", "Transpose<perm=[0,2,3,1]>"
FACTORS = "$f32[4]{1,2,3,4}, $f32[4]{0,1,0,2}"


@pytest.mark.parametrize(
    ("body", "plain"),
    [
        ("y = ms.BiasAdd(%x:f32[n,s,8], $f32[8]{2}, x)", "a = Add(%x:f32[n,s,8], $f32[8]{2}); y = Add(a, x)"),
        (
            f"y = ms.BiasSplitGelu({X}, $f32[8]{{2}})",
            f"a = Add({X}, $f32[8]{{2}}); b, c = Split<axis=2, num_outputs=2>(a); g = Gelu(c); y = Mul(b, g)",
        ),
        (
            f"y = ms.GemmFastGelu({X}, %w:f32[8,4], $f32[4]{{2}})",
            f'a = MatMul({X}, %w:f32[8,4]); b = Add(a, $f32[4]{{2}}); y = Gelu<approximate="tanh">(b)',
        ),
        (
            f"y = ms.NhwcConv({NHWC}, %w:f32[2,2,3,4])",
            f"a = {TO_NCHW}({NHWC}); b = {TO_NCHW}(%w:f32[2,2,3,4]); c = Conv(a, b); y = {TO_NHWC}(c)",
        ),
        (
            f"y = ms.SkipGroupNorm<groups=2, activation=1>({NHWC}, {FACTORS}, %k:f32[n,4])",
            f"""a = {TO_NCHW}({NHWC}); u = Unsqueeze(%k:f32[n,4], $i64[2]{{2,3}}); b = Add(a, u)
            c = GroupNormalization<num_groups=2>(b, {FACTORS}); d = Sigmoid(c); e = Mul(c, d); y = {TO_NHWC}(e)""",
        ),
        (
            "y = ms.MultiHeadAttention<num_heads=2>(%f32[n,s,2,3,4])",
            """a = Transpose<perm=[0,1,3,2,4]>(%f32[n,s,2,3,4]); b = Reshape(a, $i64[3]{0,0,24})
            q, k, v = Split<axis=2, num_outputs=3>(b); y = com.microsoft.MultiHeadAttention<num_heads=2>(q, k, v)""",
        ),
    ],
)
def test_a_form_that_only_runs_on_a_gpu_equals_its_parts(case, body, plain):
    assert_equal(typed(case, plain, 21), expanded(case, body)[1])


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        (f"y = ms.Attention<num_heads=2, do_rotary=1>({PROJECTION})", "its do_rotary=1"),
        (grouped(extra=', "", "", "", "", %sink:f32[4]'), "its input 'sink'"),
        (f"y, y2 = ms.SkipLayerNormalization({X}, {X}, $f32[8])", "its output 'y2'"),
    ],
)
def test_an_option_with_no_rewrite_is_named(case, body, reason):
    with pytest.raises(NotFixableError, match=reason):
        expanded(case, body)


ENCODER = """e, lengths = com.microsoft.EmbedLayerNormalization(%ids:i32[n,s], "", $f32[9,32], $f32[64,32], "",
    $f32[32], $f32[32], %mask:i32[n,s])
    a = com.microsoft.Attention<num_heads=2>(e, $f32[32,96], $f32[96], lengths)
    r = com.microsoft.SkipLayerNormalization(a, e, $f32[32], $f32[32]); y = com.microsoft.BiasGelu(r, $f32[32])"""
DECODER = """width = Shape(%mask:i32[n,t]); wide = Gather(width, $i64{1}); longest = Cast<to=6>(wide)
    sums = ReduceSum<keepdims=0>(mask, $i64[1]{1}); last = Sub(sums, $i32{1})
    y, y2, y3 = com.microsoft.GroupQueryAttention<num_heads=4, kv_num_heads=2, do_rotary=1>(%f32[n,s,128], "", "",
    %f32[n,2,p,16], %f32[n,2,p,16], last, longest, $f32[64,8], $f32[64,8])"""


@pytest.mark.parametrize("body", [ENCODER, DECODER], ids=["encoder", "decoder"])
def test_an_optimized_transformer_builds_after_a_safe_fix(case, body):
    repair, after = typed(case, body).fixed(f"{RTX},{ORIN}")
    assert repair.declined == []
    assert {entry.safety for entry in repair.applied} == {"safe"}
    assert [finding.rule for finding in after.lint(ORIN).findings if finding.severity == "error"] == []
    after.assert_builds()


HALF = "%f16[n,s,128]"


@pytest.mark.parametrize(
    "body",
    [
        "y = ms.Attention<num_heads=2>(%f16[n,s,4], $f16[4,384], $f16[384], %i32[n])",
        "y = ms.Attention<num_heads=2, mask_filter_value=-3.4e38>(%f16[n,s,4], $f16[4,384], $f16[384], %i32[n,s])",
        f"y = ms.MultiHeadAttention<num_heads=2, unidirectional=1>({HALF}, {HALF}, {HALF}, $f16[384], %i32[n,s])",
        DECODER.replace("f32", "f16"),
    ],
)
def test_the_builder_fuses_attention_again(case, body):
    _, after = expanded(case, body)
    (softmax,) = after.graph.nodes_of("Softmax")
    products = {node.name for node in after.graph.nodes_of("MatMul")[-2:]}
    result = after.build(verbose_log=True)
    assert result.outcome == "built", result.errors
    kernels = read_kernels(result.log)
    assert any({softmax.name, *products} <= set(kernel) for kernel in kernels), kernels
