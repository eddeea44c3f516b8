import onnx
import pytest

from tests.support import RTX

RULE = "missing-weights"


@pytest.fixture
def split(case):
    made = case("g (float[2,64] x) => (y) { y = MatMul(x, w) }", w=("float32", [64, 64]))
    onnx.save(onnx.load(made.path), made.path, save_as_external_data=True, location="weights.bin")
    return made


def test_weights_that_are_there(split):
    assert split.findings(RULE) == []
    split.assert_builds()


def test_missing_weights_leave_the_verdict_unknown(split):
    (split.path.parent / "weights.bin").unlink()
    result = split.lint()
    assert result.verdicts == {RTX: "unknown"}
    assert [(finding.rule, "weights.bin" in finding.message) for finding in result.findings] == [(RULE, True)]
    assert "Failed to import initializer" in "\n".join(split.build().errors)


def test_a_pointer_in_their_place_is_named(split):
    (split.path.parent / "weights.bin").write_text("version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 9\n")
    (finding,) = split.findings(RULE)
    assert "LFS" in finding.message
