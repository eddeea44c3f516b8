import numpy as np
import onnxruntime
import pytest

from tests.rules.inline import inline
from tests.sized_models import DECODER, POSITIONS, UNET

RULE = "baked-dimension"
GRID = """c = Conv<strides=[8,8]>(%x:f32[n,3,h,w], $f32[2,3,8,8]); r = Reshape(c, $i64[3]{0,2,-1});
    y = Add(r, $f32[1,2,400])"""
HEADS = """a = Reshape(%x:f32[n,6,8], $i64[4]{1,6,2,4}); t = Transpose<perm=[0,2,1,3]>(a);
    h = Reshape(t, $i64[3]{2,6,4}); s = Softmax(h); b = Reshape(s, $i64[3]{1,-1,4});
    y = Concat<axis=1>($f32[1,1,4], b)"""


def test_a_baked_grid(case):
    model = case(inline(GRID, 20))
    (finding,) = model.findings(RULE)
    assert (finding.severity, finding.op, finding.fix) == ("warning", "Add", None)
    assert "h from 160 to 167 and w from 160 to 167" in finding.message
    model.with_shapes(shapes="x:1x3x160x160").assert_builds()
    assert model.findings(RULE) == []
    model.with_shapes(shapes="x:1x3x320x320").assert_refused("profile-conflict")


@pytest.mark.parametrize("text", [UNET, POSITIONS, DECODER, "y = Reshape(%f32[n,6], $i64[2]{-1,6})"])
def test_a_limit_or_a_multiple_is_not_one_size(case, text):
    assert case(inline(text, 20)).findings(RULE) == []


def test_the_fix_gives_each_sample_its_own_result(case):
    model = case(inline(HEADS, 20))
    assert "only with n 1" in model.findings(RULE)[0].message
    assert model.fixed()[1] is None
    _, fixed = model.fixed(unsafe_fixes=True)
    assert fixed.findings(RULE) == [] and fixed.invalidity() is None
    batch = np.random.default_rng(0).normal(size=(3, 6, 8)).astype(np.float32)
    before, after = (onnxruntime.InferenceSession(each.path) for each in (model, fixed))
    alone = [before.run(None, {"x": sample[None]})[0] for sample in batch]
    np.testing.assert_allclose(after.run(None, {"x": batch})[0], np.concatenate(alone), rtol=1e-6)
    assert after.get_outputs()[0].shape[0] != 1
    fixed.assert_builds()
