import onnx
import pytest

import onnxlint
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


@pytest.mark.parametrize("gives_length", [True, False])
def test_truncated_weights_are_an_error(split, gives_length):
    if not gives_length:
        model = onnx.load(split.path, load_external_data=False)
        del model.graph.initializer[0].external_data[1:]
        split.path.write_bytes(model.SerializeToString())
        assert split.findings(RULE) == []
    weights = split.path.parent / "weights.bin"
    weights.write_bytes(weights.read_bytes()[:-4])
    (finding,) = onnxlint.lint(split.path, RTX).findings
    assert (finding.rule, finding.severity, finding.stage) == (RULE, "error", "parse")
    assert (split.build().outcome, split.build().stage) == ("failed", "parse")
