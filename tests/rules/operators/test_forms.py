"""Attributes, outputs, constant inputs and special forms of operators that TensorRT has."""

import pytest

SCALES = {"scales": ("float32", [4], [1, 1, 2, 2])}
ONE = {"one": ("int64", [1], 1)}
IMAGE = "g (float[1,2,4,4] x) => (float[] y)"


@pytest.mark.parametrize(
    ("call", "refused"),
    [
        ('Resize<mode="linear", antialias=1>(x, "", scales)', True),
        ('Resize<mode="cubic">(x, "", scales)', False),
        ('Resize<coordinate_transformation_mode="half_pixel_symmetric">(x, "", scales)', True),
        ('Resize<coordinate_transformation_mode="tf_half_pixel_for_nn">(x, "", scales)', False),
        ('Resize<coordinate_transformation_mode="tf_half_pixel_for_nn", nearest_mode="floor">(x, "", scales)', True),
        ("Mod(x, x)", True),
        ("Mod<fmod=1>(x, x)", False),
        ("LpNormalization<p=5>(x)", True),
        ("LpNormalization<p=1>(x)", False),
        ("RandomUniformLike<dtype=11>(x)", True),
        ('Constant<value_string="text">()', True),
    ],
)
def test_attributes(case, call, refused):
    case(f"{IMAGE} {{ y = {call} }}", **SCALES).agrees("unsupported-attribute", refused)


def test_integer_mod_builds(case):
    case("g (int64[2] x) => (int64[2] y) { y = Mod(x, x) }").assert_builds()


@pytest.mark.parametrize(("backward", "refused"), [("Relu", True), ("Tanh", False)])
def test_recurrent_activations(case, backward, refused):
    attributes = f'hidden_size=4, direction="bidirectional", activations=["Tanh", "{backward}"]'
    model = case(f"g (float[1,1,4] x) => (float[] y) {{ y = RNN<{attributes}>(x, w, w) }}", w=("float32", [2, 4, 4]))
    model.agrees("unsupported-attribute", refused)


@pytest.mark.parametrize(("release", "severity"), [("8.6", "error"), ("10.0", None)])
def test_wrap_padding_came_with_10_0(case, release, severity):
    model = case(f'{IMAGE} {{ y = Pad<mode="wrap">(x, pads) }}', pads=("int64", [8], 1))
    assert model.severity("unsupported-attribute", f"sm_86@trt-{release}") == severity


@pytest.mark.parametrize("training", [0, 1])
def test_training_mode(case, training):
    dropout = case(f'{IMAGE} {{ y = Dropout(x, "", flag) }}', flag=("bool", [], training))
    dropout.agrees("training-mode", training, says="training mode")
    text = f"{IMAGE} {{ y = BatchNormalization<training_mode={training}>(x, w, w, w, w) }}"
    case(text, w=("float32", [2], 1)).agrees("training-mode", training, says="training_mode")


@pytest.mark.parametrize(("outputs", "refused"), [("y, mean", True), ('y, "", ""', False)])
def test_statistics_outputs(case, outputs, refused):
    model = case(f"{IMAGE} {{ {outputs} = LayerNormalization(x, w) }}", w=("float32", [4]))
    model.agrees("unsupported-output", refused, says="outputs for LayerNormalization")


@pytest.mark.parametrize(
    ("op", "source", "release", "refused"),
    [
        ("ReduceSum", "Constant<value_ints=[1]>()", "1.7", False),
        ("ReduceSum", "Reshape(one, one)", "1.7", True),
        ("ReduceSum", "Cast<to=7>(one)", "1.6", False),
        ("ReduceSum", "Cast<to=7>(one)", "1.5", True),
        ("Unsqueeze", "Reshape(one, one)", "1.7", False),
        ("Unsqueeze", "Shape<start=1>(other)", "1.7", False),
        ("Unsqueeze", "Shape<end=1>(other)", "1.7", True),
        ("Unsqueeze", "Identity(given)", "1.7", True),
    ],
)
def test_constant_axes(case, op, source, release, refused):
    inputs = "float[2,2] x, float[N,1] other, int64[1] given"
    model = case(f"g ({inputs}) => (float[] y) {{ axes = {source}\n y = {op}(x, axes) }}", **ONE)
    model.agrees("non-constant-input", refused, f"sm_89@rtx-{release}")


@pytest.mark.parametrize(
    ("op", "source", "release", "severity"),
    [
        ("Unsqueeze", "Reshape(one, one)", "10.6", "error"),
        ("Unsqueeze", "Reshape(one, one)", "10.7", None),
        ("Unsqueeze", "Identity(one)", "10.3", "error"),
        ("Unsqueeze", "Constant<value_ints=[1]>()", "8.6", None),
        ("ReduceMean", "Reshape(one, one)", "11.2", "error"),
    ],
)
def test_constant_axes_on_classic(case, op, source, release, severity):
    model = case(f"{IMAGE} {{ axes = {source}\n y = {op}(x, axes) }}", **ONE)
    assert model.severity("non-constant-input", f"sm_86@trt-{release}") == severity


def test_foldable_axes_get_the_advice_to_fold(case):
    model = case(f"{IMAGE} {{ axes = Reshape(one, one)\n [mean] y = ReduceMean(x, axes) }}", **ONE)
    (finding,) = model.findings("non-constant-input")
    assert finding.node == "mean"
    assert "comes from a Reshape" in finding.message
    assert "--fold-constants" in finding.help


@pytest.mark.parametrize(("scales", "refused"), [("copy", True), ("two", False)])
def test_resize_with_axes(case, scales, refused):
    text = f'{IMAGE} {{ copy = Identity(two)\n y = Resize<axes=[2,3]>(x, "", {scales}) }}'
    case(text, two=("float32", [2], 2)).agrees("non-constant-input", refused)


@pytest.mark.parametrize(("batch", "refused"), [("4,2,3", True), ("1,2,3", False), ("2,3", False), ("N,2,3", False)])
def test_vector_times_batch(case, batch, refused):
    model = case(f"g (float[2] v, float[{batch}] m) => (float[] y) {{ y = MatMul(v, m) }}")
    model.with_shapes(shapes="m:1x2x3" if "N" in batch else None).agrees("matmul-vector-batch", refused)


@pytest.mark.parametrize(
    ("length", "body", "refused"),
    [
        ("4", "y = TensorScatter(cache, update, at)", False),
        ("N", "y = TensorScatter(cache, update, at)", True),
        ("4", "copy = Relu(cache)\n y = TensorScatter(copy, update, at)", True),
        ("4", "new = TensorScatter(cache, update, at)\n y = Relu(new)", True),
        ("4", "y = TensorScatter(cache, fixed, at)", True),
    ],
)
def test_tensor_scatter(case, length, body, refused):
    inputs = f"float[1,2,{length},4] cache, float[1,2,1,4] update, int64[1] at"
    model = case(f"g ({inputs}) => (float[] y) {{ {body} }}", 24, fixed=("float32", [1, 2, 1, 4]))
    model.agrees("tensor-scatter-cache", refused)


@pytest.mark.parametrize(
    ("batch", "positions", "refused"), [("2", "2", False), ("2", "1", True), ("N", "1", True), ("N", "M", False)]
)
def test_rotary_positions(case, batch, positions, refused):
    inputs = f"float[{batch},2,3,8] x, int64[{positions},3] at"
    model = case(f"g ({inputs}) => (float[] y) {{ y = RotaryEmbedding(x, t, t, at) }}", 23, t=("float32", [8, 4]))
    model.agrees("rotary-embedding-shape", refused, says="batch size")


@pytest.mark.parametrize("parts", [1, 2])
def test_complex_stft(case, parts):
    text = f"g (float[1,32,{parts}] x) => (float[] y) {{ y = STFT<onesided=0>(x, step, window) }}"
    model = case(text, step=("int64", [], 4), window=("float32", [8]))
    model.agrees("stft-complex-input", parts == 2, says="real-valued")


@pytest.mark.parametrize(("shape", "refused"), [("4", True), ("2,4", False), ("3,2,4", True)])
def test_gemm_rank(case, shape, refused):
    model = case(f"g (float[{shape}] x) => (float[] y) {{ y = Gemm(x, w) }}", w=("float32", [4, 4]))
    model.agrees("gemm-rank", refused, says="GEMM must have 2D inputs")
    assert not model.findings("shape-conflict")


@pytest.mark.parametrize(
    ("equation", "first", "second", "smallest", "refused"),
    [
        ("i,i", "N", "4", "1", True),
        ("i,i", "N", "4", "4", False),
        ("...i,...i->...", "4,N", "4,4", "4x1", True),
        ("ij,jk->ik", "1,N", "4,4", "1x1", True),
        ("ij,j->i", "4,N", "4", "4x1", False),
        ("ij,ij->i", "N,4", "4,4", "1x4", False),
    ],
)
def test_einsum_over_a_dynamic_axis(case, equation, first, second, smallest, refused):
    model = case(
        f'g (float[{first}] a, float[{second}] b) => (float[] y) {{ y = Einsum<equation="{equation}">(a, b) }}'
    )
    largest = first.replace("N", "4").replace(",", "x")
    model.with_shapes(min_shapes=f"a:{smallest}", opt_shapes=f"a:{largest}", max_shapes=f"a:{largest}")
    model.agrees("einsum-dynamic-vector", refused, says="is_const")


@pytest.mark.parametrize(
    ("condition", "result", "refused"),
    [
        ("given", "Relu(state)", True),
        ("never", "Relu(state)", True),
        ("stored", "Relu(state)", False),
        ("given", "Add(steps, state)", False),
    ],
)
def test_recurrent_state_in_a_branch(case, condition, result, refused):
    then = f"t () => (float[] a) {{ steps, state = GRU<hidden_size=4>(x, w, w)\n r = {result}\n a = Flatten(r) }}"
    choice = f"If({condition})<then_branch = {then}, else_branch = e () => (float[] b) {{ b = Flatten(x) }}>"
    text = f"g (float[1,2,4] x, bool given) => (float[] y) {{ never = Not(stored)\n y = {choice} }}"
    case(text, w=("float32", [1, 12, 4]), stored=("bool", [], 1)).agrees("recurrent-state-in-if", refused, says="cope")


def test_a_plain_rnn_with_no_sequence_output_builds_in_a_branch(case):
    then = 't () => (float[] a) { "", a = RNN<hidden_size=4>(x, w, w) }'
    choice = f"If(given)<then_branch = {then}, else_branch = e () => (float[] b) {{ b = Relu(x) }}>"
    case(f"g (float[1,2,4] x, bool given) => (float[] y) {{ y = {choice} }}", w=("float32", [1, 4, 4])).assert_builds()


@pytest.mark.parametrize(("release", "refused"), [("1.4", False), ("1.5", True)])
def test_a_constant_cache_update(case, release, refused):
    text = "g (float[1,2,4,4] cache, int64[1] at) => (float[] y) { y = TensorScatter(cache, update, at) }"
    case(text, 24, update=("float32", [1, 2, 1, 4])).agrees("tensor-scatter-cache", refused, f"sm_89@rtx-{release}")
