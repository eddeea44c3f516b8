"""Every stated size runs in ONNX Runtime, on seeded random chains of the layers that constrain sizes."""

import random
from itertools import pairwise

import pytest

from onnxlint.analysis.sizes import accepted
from tests.rules.inline import inline
from tools.scoreboard.sizes import runtime_failures, stated_points


def layer(seeded, x, y):
    k, s = seeded.randint(1, 5), seeded.randint(1, 3)
    p = seeded.randint(0, k // 2)
    window = f"strides=[{s},{s}], pads=[{p},{p},{p},{p}]"
    up = f"{y}u = Resize({y}d,, $f32[4]{{1,1,2,2}})"
    return seeded.choice(
        [
            f"{y} = Conv<{window}>({x}, $f32[1,1,{k},{k}])",
            f"{y} = ConvTranspose<{window}>({x}, $f32[1,1,{k},{k}])",
            f"{y} = MaxPool<kernel_shape=[{k},{k}], {window}, ceil_mode={seeded.randint(0, 1)}>({x})",
            f"{y}d = AveragePool<kernel_shape=[2,2], strides=[2,2]>({x}); {up}; {y} = Add({y}u, {x})",
            f"{y}d = Conv<strides=[2,2]>({x}, $f32[1,1,1,1]); {up}; {y} = Concat<axis=0>({y}u, {x})",
            f"{y}d = SpaceToDepth<blocksize={s}>({x}); {y} = ReduceMax({y}d, $i64[1]{{1}})",
            f'{y} = Pad<mode="reflect">({x}, $i64[8]{{0,0,{k},0,0,0,0,{s}}})',
            f"{y} = Slice({x}, $i64[1]{{0}}, $i64[1]{{{9 * k}}}, $i64[1]{{3}}, $i64[1]{{{s}}})",
            f"{y} = Resize({x},, $f32[4]{{1,1,0.7,1.5}})",
            f"{y}f = Reshape({x}, $i64[4]{{0,1,-1,{k}}}); {y} = Relu({y}f)",
            f"{y}f = Flatten({x}); {y}t, {y}i = TopK({y}f, $i64[1]{{{20 * k}}}); {y}m = ReduceMax({y}t); "
            f"{y} = Add({x}, {y}m)",
        ]
    )


@pytest.mark.parametrize("first_seed", (0, 20))
def test_stated_sizes_run(case, first_seed):
    worked_out = 0
    for seed in range(first_seed, first_seed + 20):
        seeded, names = random.Random(seed), ["x", "a", "b", "c", "y"]
        layers = [layer(seeded, *pair) for pair in pairwise(names)]
        graph = case(inline("; ".join(["x = Identity(%f32[n,1,h,w])", *layers]), 20)).graph
        sizes = accepted(graph)
        if all(map(sizes.stated, sizes.space.dimensions)):
            worked_out += 1
            assert list(runtime_failures(graph, stated_points(sizes, seeded, 5, {"batch": 2, "image": 24}))) == [], seed
    assert worked_out >= 16
