"""The byte replacements that SARIF carries."""

import onnx
import pytest

from onnxlint.check.checker import Checker
from onnxlint.check.registry import load_rules
from onnxlint.config.options import Options
from onnxlint.fix.patches import byte_patches
from onnxlint.targets import parse_target
from tests.rules.inline import branch, inline
from tests.support import RTX, TURING

POOL = "MaxPool<kernel_shape=[250,400]>"


def patches(subject, target, runtime):
    graph, options = subject.graph, Options(targets=(target,))
    (finding,) = Checker(list(load_rules().rules.values()), [parse_target(target)]).check(graph, options).findings
    return byte_patches(graph, finding, options, runtime)


@pytest.mark.parametrize(
    "body",
    [
        f"y = {POOL}(%f32[1,1,250,400])",
        f"a = Mul(%f32[1,1,250,400], $f32[250,400]); b = {POOL}(a); y = Relu(b)",
        branch("%b", f"a = {POOL}(%x:f32[1,1,250,400])", "c = GlobalAveragePool(x)"),
    ],
)
def test_the_patched_bytes_are_the_fixed_model(case, runtime, body):
    before = case(inline(body, 20))
    content = bytearray(before.path.read_bytes())
    replacements = patches(before, RTX, runtime)
    for offset, length, inserted in reversed(replacements):
        content[offset : offset + length] = inserted
    after = case(onnx.load_from_string(bytes(content)))
    after.assert_builds()
    assert after.outputs()[0].tolist() == before.outputs()[0].tolist()
    assert sum(len(replacement.content) for replacement in replacements) < 2000


@pytest.mark.parametrize("weights", ["$f32[256,256]", "%f32[256,256]"], ids=["large", "unsafe"])
def test_other_fixes_have_no_patch(case, runtime, weights):
    assert patches(case(inline(f"y = MatMul(%f32[4,256], {weights})", 20)), TURING, runtime) is None
