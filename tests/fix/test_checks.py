"""Rewrites that are wrong in each possible way must be turned down."""

import onnx
import pytest

from onnxlint.api import Edit, Fix, Hit, Rule, error
from onnxlint.check.checker import Checker
from onnxlint.check.registry import load_rules
from onnxlint.config.options import Options
from onnxlint.fix import whole
from onnxlint.fix.fixer import repair
from onnxlint.native import runtime
from onnxlint.targets import parse_target
from tests.rules.inline import inline
from tests.support import TURING


def attempt(subject, rewrite, safety="safe", unsafe_fixes=False):
    """Run --fix with a rule that replaces each Neg by `rewrite(edit, node)`."""

    def plan(node):
        edit = Edit(node)
        rewrite(edit, node)
        return edit

    class NoNeg(Rule):
        id = "no-neg"
        ops = ("Neg",)
        claims = (error("build", "reported"),)

        def check(self, node, ctx):
            yield Hit(node, "it negates.", fixes=[Fix(safety, "Rewrite it", lambda: plan(node))])

    checker = Checker([NoNeg(), load_rules().get("turing-fp32-gemm")], [parse_target(TURING)])
    options, graph = Options(fix=True, unsafe_fixes=unsafe_fixes), subject.graph
    with runtime.Runtime() as native:  # the `case` fixture shares one
        return repair(
            graph, checker.check(graph, options), options, lambda other: checker.check(other, options), native
        )


def times(factor):
    return lambda edit, node: edit.add("Mul", node.data, edit.constant(factor, "float32"), into=node.result)


def as_product(edit, node):
    edit.add("MatMul", node.data, edit.add("Identity", edit.constant([[-1, 0], [0, -1]], "float32")), into=node.result)


@pytest.fixture
def negation(case):
    return case(inline("y = Neg(%f32[3,2])", 20))


def test_an_exact_rewrite_is_applied_with_its_difference(negation):
    outcome = attempt(negation, times(-1))
    (applied,) = outcome.applied
    assert (applied.difference, applied.checked_with, applied.safety) == (0, "ONNX Runtime", "safe")
    assert [node.op_type for node in onnx.load(outcome.written).graph.node] == ["Mul"]


@pytest.mark.parametrize(
    ("rewrite", "reason"),
    [
        (times(-1.01), "would differ by"),
        (lambda edit, node: edit.add("Transpose", node.data, into=node.result), "would have the shape [2, 3]"),
        (lambda edit, node: edit.add("Mul", node.data, into=node.result), "doesn't run"),
        (lambda edit, node: edit.copy(node, outputs=node.outputs), "would remain"),
        (as_product, "would cause the error turing-fp32-gemm"),
        (lambda edit, node: 1 / 0, "ZeroDivisionError"),
    ],
)
def test_a_faulty_rewrite_is_declined(negation, rewrite, reason):
    outcome = attempt(negation, rewrite)
    assert (outcome.applied, outcome.written) == ([], None)
    assert reason in outcome.declined[0].reason
    assert list(negation.path.parent.iterdir()) == [negation.path]


def test_an_unsafe_rewrite_has_a_wider_tolerance_but_still_one(negation):
    assert attempt(negation, times(-1.001), "unsafe", unsafe_fixes=True).applied
    assert not attempt(negation, times(-1.5), "unsafe", unsafe_fixes=True).applied


def test_one_faulty_rewrite_does_not_hold_back_the_others(case):
    def mixed(edit, node):
        (as_product if node.label == "b" else times(-1))(edit, node)

    outcome = attempt(case(inline("a = Neg(%f32[3,2]); b = Neg(a); y = Neg(b)", 20)), mixed)
    assert (outcome.applied[0].nodes, outcome.declined[0].nodes) == (("a", "y"), ("b",))


def test_a_rewrite_that_cannot_be_checked_is_not_applied_as_safe(case):
    opaque = case(inline("a = com.microsoft.Unheard(%f32[3,2]); y = Neg(a)", 20))
    assert "could not be checked" in attempt(opaque, times(-1)).declined[0].reason
    (applied,) = attempt(opaque, times(-1), unsafe_fixes=True).applied
    assert (applied.safety, applied.difference) == ("unsafe", None)


def test_of_a_huge_model_only_the_region_is_compared(case, monkeypatch):
    monkeypatch.setattr(whole, "MOST_WEIGHT_BYTES", 8)
    outcome = attempt(case(inline("a = Add(%f32[3,2], $f32[3,2]); y = Neg(a)", 20)), times(-1))
    assert outcome.applied[0].difference == 0
    assert "not compared" in outcome.whole_model
