"""Hazards that TensorRT-RTX's parser shows with no GPU: in the layers that it makes, or in its log."""

import onnx
import pytest

from tests.support import RTX, model


def parsed(case, target=RTX):
    result = case.build(target, parse_only=True, list_layers=True)
    assert result.outcome == "built", result.errors
    return result


def grid_sample(mode):
    return f'g (float[1,2,8,8] x, float[1,4,4,2] grid) => (y) {{ [warp] y = GridSample<mode="{mode}">(x, grid) }}'


def interpolation(case, target):
    (layer,) = (layer for layer in parsed(case, target).layers if layer.type == "GRID_SAMPLE")
    return layer.attributes["interpolation_mode"]


@pytest.mark.parametrize("release", ["1.4", "1.5", "1.6", "1.7"])
@pytest.mark.parametrize(("mode", "opset"), [("linear", 20), ("cubic", 20), ("nearest", 20), ("bilinear", 19)])
def test_grid_sample_mode_is_an_error_just_where_the_parser_changes_it(case, release, mode, opset):
    sampler, target = case(grid_sample(mode), opset), f"sm_89@rtx-{release}"
    changed = interpolation(sampler, target) != mode.removeprefix("bi").upper()
    assert changed == (release < "1.6" and mode in ("linear", "cubic"))
    assert sampler.severity("grid-sample-mode", target) == ("error" if changed else None)


def test_the_fixed_grid_sample_is_parsed_as_linear(case):
    target = "sm_89@rtx-1.5"
    assert interpolation(case(grid_sample("linear")).assert_fixed("grid-sample-mode", target), target) == "LINEAR"


@pytest.mark.parametrize(("release", "severity"), [("8.6", "error"), ("10.13", "error"), ("11.3", "warning")])
def test_grid_sample_mode_on_classic_tensorrt(case, release, severity):
    (finding,) = case(grid_sample("cubic")).findings("grid-sample-mode", f"sm_86@trt-{release}")
    assert (finding.node, finding.severity, finding.stage) == ("warp", severity, "result")


@pytest.mark.parametrize(("alpha", "read_as"), [(2, 0.0), (2.0, 2.0)])
def test_an_integer_in_place_of_a_float_attribute_is_read_as_zero(case, alpha, read_as):
    proto = model("g (float[4] x) => (y) { y = LeakyRelu(x) }")
    proto.graph.node[0].attribute.append(onnx.helper.make_attribute("alpha", alpha))
    relu = case(proto)
    assert parsed(relu).layers[0].attributes["alpha"] == read_as
    expected = [] if read_as == alpha else ["its `alpha` is stored as INT and not FLOAT, so it is read as 0.0."]
    assert [finding.message for finding in relu.findings("attribute-type")] == expected


@pytest.mark.parametrize("seed", ["<seed=3.0>", ""])
def test_a_seed_is_reported_when_the_parser_says_that_it_ignores_it(case, seed):
    noise = case(f"g (float[4] x) => (y) {{ y = RandomNormalLike{seed}(x) }}")
    assert ('ignores the "seed"' in parsed(noise).log) == bool(seed)
    assert noise.severity("random-seed-ignored") == ("warning" if seed else None)


@pytest.mark.parametrize(("number", "clamped"), [(1e39, True), (1e38, False)])
def test_a_double_is_reported_when_the_parser_says_that_it_clamps_it(case, number, clamped):
    text = "g (float[4] x) => (y) { d = Cast<to=11>(x)  p = Mul(d, k)  y = Cast<to=1>(p) }"
    scaled = case(text, k=("float64", [1], number))
    assert ("outside the range of FLOAT" in parsed(scaled).log) == clamped
    assert scaled.severity("double-narrowing") == ("warning" if clamped else "note")


@pytest.mark.parametrize("groups", [1, 2])
def test_one_group_is_parsed_as_an_instance_normalization(case, groups):
    def normalization(node):
        made = case(f"g (float[2,4,3,3] x) => (float[2,4,3,3] y) {{ y = {node}(x, k, k) }}", 21, k=("float32", [4]))
        (layer,) = (layer for layer in parsed(made).layers if layer.type == "NORMALIZATION")
        return made, (layer.attributes["axes"], layer.attributes["num_groups"])

    grouped, settings = normalization(f"GroupNormalization<num_groups={groups}>")
    assert (settings == normalization("InstanceNormalization")[1]) == (groups == 1)
    assert grouped.severity("group-norm-one-group") == ("warning" if groups == 1 else None)
