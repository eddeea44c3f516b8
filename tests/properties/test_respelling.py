"""Inserting a no-op or respelling a Cast loses no finding, unless the builder's answer changes too."""

import onnx
import pytest

from onnxlint.check.registry import load_rules
from onnxlint.testing import check
from tests.properties.respelling import respellings
from tests.rules.fusion.test_attention_nan_guard import attention
from tests.rules.fusion.test_weight_only_qkv import projection
from tests.rules.inline import inline, loop
from tests.rules.quantization.test_qdq import layer, pair
from tests.rules.reported.hazards import HAZARDS
from tests.support import RTX, TURING

STEPS = "y = GRU<hidden_size=4>(b, $f32[1,12,4], $f32[1,12,4])"
UPCAST = f"a = Cast<to=1>(%f16[2,3,4]); b = Transpose<perm=[1,0,2]>(a); {STEPS}"
DEQUANTIZED = pair("%f32[n,3,4]", "a", scale="$f32{0.5}")
NARROWED = f"{pair('%f32[4,8]', 'a', scale='$f32{0.5}')} b = Cast<to=10>(a)"
#: For each rule that follows a path through the graph, a model that the builder refuses.
REFUSED = {
    "attention-nan-guard": attention,
    "attention-shared-query-key": "q = Relu(%f16[2,4,16,32]); y = Attention(q, q, %f16[2,4,16,32])",
    "loop-state-shape": loop("%f32[n]", "t = Concat<axis=0>(s, %f32[1])"),
    "mixed-quantized-operands": lambda case: case(layer("MatMul", "i8", "fp8", between="Neg(a)")),
    "mixed-scale-types": f"{NARROWED}; {pair('%f16[4,8]', 'c')} y = Concat<axis=1>(b, c)",
    "quantized-recurrent-input": f"{DEQUANTIZED} b = Transpose<perm=[1,0,2]>(a); {STEPS}",
    "recurrent-upcast-input": UPCAST,
    "requantize-same-scale": f"{pair('%f16[4,8]', 'a')} b = Transpose(a); {pair('b', 'y', 'fp8')}",
    "shape-computation": "s = Shape(%x:f32[n]); f = Cast<to=1>(s); t = Tanh(f); k = Cast<to=7>(t); y = Tile(x, k)",
    "turing-fp32-gemm": "a = Cast<to=1>(%f16[4,8]); y = MatMul(a, $f32[8,4])",
    "uint8-tensor": "t = Transpose(%u8[4,3]); y = Cast<to=1>(t)",
    "weight-only-qkv": projection,
}
NORM = """p = Pow(%x:f16[2,8], $f16{2}); m = ReduceMean(p, $i64[1]{-1}); e = Add(m, $f16{0.01}); r = Sqrt(e);
    y = Div(x, r)"""


def losses(model, rule, target, **options):
    """The respellings of a `Case` in which the rule finds nothing."""
    rule_class = type(load_rules().rules[rule])
    assert check(rule_class, model.path, target, **options)
    variants = list(respellings(onnx.load(model.path), model.graph))
    assert variants or not any(node.operands for node in model.graph.nodes)
    return [(what, proto) for what, proto in variants if not check(rule_class, proto, target, **options)]


@pytest.mark.parametrize("rule", REFUSED)
def test_a_refusal_is_lost_only_if_it_builds(case, rule):
    source, target = REFUSED[rule], TURING if rule.startswith("turing") else RTX
    model = source(case) if callable(source) else case(inline(source))
    assert model.build(target).is_failure
    for what, proto in losses(model, rule, target):
        assert case(proto).build(target).outcome == "built", what


@pytest.mark.parametrize("hazard", HAZARDS, ids=lambda hazard: hazard.rule)
def test_a_reported_hazard_is_never_lost(case, hazard):
    """No builder here could say that a no-op cures it."""
    assert [what for what, _ in losses(case(hazard.model()), hazard.rule, hazard.target, precision="int8")] == []


def test_an_overflow_is_never_lost(case):
    assert [what for what, _ in losses(case(inline(NORM)), "fp16-decomposed-norm", RTX)] == []


@pytest.mark.parametrize("cast", ["a = CastLike(%f16[2,3,4], $f32{0})", "c = Cast<to=1>(%f16[2,3,4]); a = Dropout(c)"])
def test_an_upcast_is_refused_however_it_is_spelled(case, cast):
    case(inline(f"{cast}; {UPCAST.partition(';')[2]}")).assert_refused("recurrent-upcast-input")


@pytest.mark.parametrize(("before", "after"), [("Identity", "Transpose"), ("Transpose", "Cast<to=1>")])
def test_on_turing_a_noop_keeps_the_casts_from_folding(case, before, after):
    text = "a = Cast<to=1>(%f16[4,4]); b = {}(a); p = MatMul(b, $f32[4,4]); q = {}(p); y = Cast<to=10>(q)"
    case(inline(text.format(before, after))).assert_refused("turing-fp32-gemm", TURING)
