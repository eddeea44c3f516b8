"""Operands and lists whose rank or size doesn't fit their node, each beside a near miss that builds."""

import pytest

from tests.rules.inline import inline

LSTM = "y = LSTM<hidden_size=4>(%f32[3,2,5], {})"
OPERANDS = [
    ("y = Conv(%f32[1,2,5,5], $f32[3,2,3,3], $f32[{}])", "4", "3"),
    ("y = Conv<kernel_shape=[3,3]>(%f32[1,2,5,5], $f32[3,2,{}])", "3,2", "3,3"),
    ("y = BatchNormalization(%f32[2,3,4], $f32[3], $f32[3], $f32[{}], $f32[3]{{1}})", "2", "3"),
    ("y = InstanceNormalization(%f32[2,3,4,4], $f32[{}], $f32[1])", "3", "1"),
    ("y = Conv<group=2>(%f32[1,2,3,3], $f32[{},1,2,2])", "3", "4"),
    ("y = ImageScaler<bias=[{}]>(%f32[1,2,4,4])", "1.0", "1.0, 2.0"),
    ("y = TensorScatter(%f32[2,1,4,5], %f32[2,1,1,5], %i64[{}])", "1", "2"),
    ("y = Gemm(%f32[3,7], $f32[7,4], $f32[{}])", "2,4", "1,4"),
    ("y = GatherElements<axis=1>(%f32[2,4], %i64[{}])", "3,2", "2,9"),
    ("y = GatherND(%f32[2,2], %i64[{}])", "4,3", "4,2"),
    ("y = ScatterND(%f32[4,3], %i64[2,1], %f32[{}])", "2,4", "2,3"),
    ("y = ScatterElements(%f32[3,3], %i64[2,3], %f32[{}])", "2,2", "2,3"),
    ("y = GridSample(%f32[1,1,3,2], %f32[{}])", "2,2,4,2", "1,2,4,2"),
    ("y = PRelu(%f32[{}], $f32[3,1,1])", "2,1,4,4", "2,3,4,4"),
    ("y = SpaceToDepth<blocksize=2>(%f32[1,2,{}])", "4,5", "4,6"),
    ("y = RotaryEmbedding(%f32[2,4,3,8], %c:f32[2,3,{}], c)", "3", "4"),
]
PARAMETERS = [
    ("y = Slice(%f32[6,4], $i64[{0}]{{1}}, $i64[{0}]{{3}}, $i64[]{{0}})", "", "1"),
    ("y = Slice(%f32[6,4], $i64[2]{{1}}, $i64[{}]{{3}})", "1", "2"),
    ("y = Pad(%f32[3,2], $i64[3]{{{}}})", "1", "0"),
    ("y = Tile(%f32[3,2], $i64[{}]{{2}})", "3", "2"),
    ("y = Resize(%f32[1,1,2,2], , $f32[{}]{{1}})", "2", "4"),
    ("y = ConstantOfShape($i64[{}]{{1}})", "1,2", "2"),
    ("y = MaxPool<kernel_shape=[{}]>(%f32[1,1,4,4])", "2", "2,2"),
    ("y = CumSum(%f32[2,3], $i64[{}]{{0}})", "2", "1"),
    ("y = Flatten<axis={}>(%f32[2,3])", "3", "2"),
]
RECURRENT = [
    (LSTM.format("$f32[1,16,{}], $f32[1,16,4]"), "6", "5"),
    (LSTM.format("$f32[1,16,5], $f32[1,16,4], $f32[{}]"), "1,16", "32"),
    (LSTM.format("$f32[1,16,5], $f32[1,16,4], , , %h:f32[{}], h"), "1,1,4", "1,2,4"),
    ("y = GRU<hidden_size=4>(%f32[3,2,5], $f32[1,12,{}], $f32[1,12,4])", "4", "6"),
]
EQUATIONS = [
    ('y = Einsum<equation="{}">(%f32[2,3], %f32[3,4])', wrong, near)
    for wrong, near in (("ij,jk->i,k", "ij,jk"), ("ijl,jk->ik", "...ij,jk->ik"), ("ij,jk->ii", "ij,jk->i"))
]
RESIZE = 'y = Resize<coordinate_transformation_mode="tf_half_pixel_for_nn">(%f32[1,1,2,2], , {})'
ATTRIBUTES = [
    ('y = Resize<mode="{}">(%f32[1,1,2,2], , $f32[4]{{1,1,2,2}})', "quadratic", "cubic"),
    (RESIZE, ", $i64[4]{1,1,4,4}", "$f32[4]{1,1,2,2}"),
]
RULES = {
    "operand-shape": OPERANDS,
    "parameter-shape": PARAMETERS,
    "recurrent-shape": RECURRENT,
    "einsum-equation": EQUATIONS,
    "unsupported-attribute": ATTRIBUTES,
    "single-element-norm": [("y = InstanceNormalization(%f32[2,{0},1], $s:f32[{0}], s)", "2", "1")],
    "shape-conflict": [("y = Transpose<perm=[{}]>(%f32[2,3])", "0,0", "-1,0")],
}


@pytest.mark.parametrize(("rule", "text", "wrong", "near"), [(rule, *row) for rule in RULES for row in RULES[rule]])
def test_a_misfit_is_refused_and_its_near_miss_builds(case, rule, text, wrong, near):
    case(inline(text.format(wrong))).assert_refused(rule)
    case(inline(text.format(near))).assert_builds()


@pytest.mark.parametrize(
    "text",
    [
        "y = Transpose<perm=[0,2,1]>(%f32[1,2,3,4])",
        "y = Expand(%f32[3,1], $i64[2]{2,1})",
        "y = Conv<kernel_shape=[3,3,3]>(%f32[1,1,5,5], $f32[1,1,3,3])",
        "y = Conv(%f32[1,2,5,5], $f32[3,2,3])",
    ],
)
def test_conflicts_that_the_builder_takes_are_no_errors(case, text):
    proto = inline(text)
    proto.graph.output[0].type.tensor_type.elem_type = 1
    case(proto).assert_builds()


@pytest.mark.parametrize(("state", "refused"), [("1,2", False), ("2", True)])
def test_the_first_scan_is_followed_into_its_body(case, state, refused):
    body = "body = b (float[] s, float[] x) => (float[] n, float[] o) { n = Add(s, x) o = Identity(n) }"
    proto = inline(f"y, y2 = Scan<num_scan_inputs=1, {body}>(, %f32[{state}], %f32[1,3,2])", 8)
    for output in proto.graph.output:
        output.type.tensor_type.elem_type = 1
    case(proto).agrees("loop-state-shape", refused)
