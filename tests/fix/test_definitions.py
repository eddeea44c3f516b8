"""Operators spelled out as the ONNX standard defines them."""

import numpy as np
import onnx
import pytest
from onnx.reference import ReferenceEvaluator

from onnxlint.api import by_definition
from onnxlint.fix.apply import apply_edits
from onnxlint.native.runnable import Runnable
from tests.fix.releases import HAS_ATTENTION_BUGS
from tests.rules.inline import inline

GROUPED = "%f32[n,4,s,4], %f32[n,2,t,4], %f32[n,2,t,4]"
LENGTHS = {"n": 2, "s": 3, "t": 5, "h": 4, "g": 2, "d": 4}


@pytest.mark.parametrize(
    ("body", "opset"),
    [
        ("y = RMSNormalization<epsilon=0.01>(%f16[n,3,8], $f16[8])", 23),
        ("y = Attention<is_causal=1>(%f32[2,4,6,8], %f32[2,2,6,8], %f32[2,2,6,8])", 23),
        ("y = Attention(%f16[n,4,s,16], %f16[n,2,s,16], %f16[n,2,s,16], %b[n,1,s,s])", 23),
        ("y = RotaryEmbedding<interleaved=1>(%f16[n,2,s,8], %f16[n,s,4], %f16[n,s,4])", 23),
        ("y = GroupNormalization<num_groups=2>(%f32[n,4,s,3], $f32[4], $f32[4])", 21),
        ('y = Gelu<approximate="tanh">(%f32[n,8])', 20),
        ("y = AffineGrid(%f32[2,2,3], $i64[4]{2,3,5,6})", 20),
        ("y = CenterCropPad<axes=[1,2]>(%f32[n,9,3], $i64[2]{4,6})", 18),
    ],
)
def test_the_result_is_equal_and_builds(case, body, opset):
    before = case(inline(body, opset))
    graph = before.graph
    (fix,) = by_definition(graph.nodes[0], graph)
    after = case(apply_edits(graph, [fix.plan()]).proto)
    assert graph.ops.isdisjoint(after.ops)
    assert "CastLike" not in after.ops
    if not (HAS_ATTENTION_BUGS and "Attention" in body):
        np.testing.assert_allclose(after.outputs()[0], before.outputs()[0], atol=2e-3)
    after.assert_builds()


def test_an_operator_with_no_definition_has_no_fix(case):
    graph = case(inline("y = Det(%f32[3,3])")).graph
    assert by_definition(graph.nodes[0], graph) == []


def test_grouped_queries_and_masked_rows_are_right_with_any_onnx(case, runtime):
    graph = case(inline(f"y = Attention({GROUPED}, %b[s,t])", 23)).graph
    runnable = Runnable(apply_edits(graph, [by_definition(graph.nodes[0], graph)[0].plan()]), round_half=False)
    random = np.random.default_rng(0)
    query, key, value = (random.normal(size=(1, heads, 2, 4)).astype(np.float32) for heads in (4, 2, 2))
    with runnable.session(runtime) as session:
        (actual,) = session.run(runnable.feeds([query, key, value, np.array([[True, True], [False, False]])]))
    for head in range(4):
        weights = np.exp(key[0, head // 2] @ query[0, head, 0] / 2)
        np.testing.assert_allclose(actual[0, head], [weights @ value[0, head // 2] / weights.sum(), [0] * 4], atol=1e-5)


def equal_to_reference(case, body, opset, feeds):
    """The expansion against onnx's reference for the operator itself."""
    if opset > onnx.defs.onnx_opset_version() or (HAS_ATTENTION_BUGS and "Attention" in body):
        pytest.skip("the installed onnx has no correct reference for this")
    model = inline(body, opset)
    graph = case(model).graph
    (fix,) = by_definition(graph.nodes[0], graph)
    expanded = apply_edits(graph, [fix.plan()])
    random, given = np.random.default_rng(1), {}
    for value in graph.inputs:
        shape = [dim if isinstance(dim, int) else LENGTHS[dim.name] for dim in value.shape]
        given[value.name] = np.asarray(feeds.get(value.name, random.normal(size=shape)), value.dtype).reshape(shape)
    expected = ReferenceEvaluator(model).run(None, given)
    for wanted, got in zip(expected, ReferenceEvaluator(expanded.proto).run(None, given), strict=True):
        assert got.shape == wanted.shape
        np.testing.assert_allclose(got, wanted, atol=1e-5)


@pytest.mark.parametrize(
    ("body", "opset"),
    [
        (f"y = Attention({GROUPED}, %mask:b[3,5])", 23),
        (f"y = Attention<is_causal=1, softcap=1.5, scale=0.3>({GROUPED}, %bias:f32[3,5])", 23),
        (f"y = Attention({GROUPED}, %f32[3,4])", 24),
        (f'y = Attention<is_causal=1>({GROUPED}, "", "", "", %valid:i64[n])', 24),
        (f"y = Attention<left_window_size=1, right_window_size=0>({GROUPED})", 25),
        ("y = Attention(%f32[n,h,s,d], %f32[n,g,t,d], %f32[n,g,t,d])", 23),
        ("y = Attention<q_num_heads=4, kv_num_heads=2>(%f32[n,s,16], %f32[n,t,8], %f32[n,t,6])", 23),
        (f'y, y2, y3 = Attention<is_causal=1>({GROUPED}, "", %f32[n,2,s,4], %f32[n,2,s,4])', 23),
        *(
            (f'y, "", "", y2 = Attention<qk_matmul_output_mode={mode}, softcap={mode}.0>({GROUPED}, %mask:b[3,5])', 23)
            for mode in range(4)
        ),
        ("y = RotaryEmbedding(%f32[n,2,s,8], %f32[n,s,4], %f32[n,s,4])", 23),
        ("y = RotaryEmbedding<interleaved=1, rotary_embedding_dim=4>(%f32[n,2,s,8], %f32[n,s,2], %f32[n,s,2])", 23),
        ("y = RotaryEmbedding<num_heads=2>(%f32[n,s,16], %f32[9,4], %f32[9,4], %positions:i64[n,s])", 23),
        ("y, y2, y3 = LayerNormalization<axis=1>(%f32[n,s,4], %f32[s,4])", 17),
        ("y = GroupNormalization<num_groups=2>(%f32[n,6,s], %f32[6], %f32[6])", 21),
    ],
)
def test_our_expansions_follow_the_standard(case, body, opset):
    rows = np.array([[1, 0, 1, 1, 0], [0, 0, 0, 0, 0], [1, 1, 1, 1, 1]])
    feeds = {"mask": rows, "bias": np.where(rows, 0.5, -np.inf), "valid": [5, 2], "positions": [[0, 3, 8], [1, 1, 2]]}
    equal_to_reference(case, body, opset, feeds)


@pytest.mark.parametrize(
    "body",
    [
        "y, y2 = LayerNormalization<axis=1>(%x:f32[200,4,16], $f32[4,16]{1})",
        "y = GroupNormalization<num_groups=1>(%x:f32[200,4,16], $f32[4]{1}, $f32[4]{0})",
    ],
)
def test_a_norm_of_a_near_flat_input_stays_accurate(case, runtime, body):
    graph = case(inline(body, 21)).graph
    runnable = Runnable(apply_edits(graph, [by_definition(graph.nodes[0], graph)[0].plan()]), round_half=False)
    random = np.random.default_rng(0)
    x = (random.uniform(1, 255, (200, 1, 1)) + random.normal(0, 0.01, (200, 4, 16))).astype(np.float32)
    with runnable.session(runtime) as session:
        actual = session.run(runnable.feeds([x]))[0]
    centred = x - x.mean((1, 2), np.float64, keepdims=True)
    np.testing.assert_allclose(actual, centred / np.sqrt(centred.var((1, 2), keepdims=True) + 1e-5), atol=0.02)
