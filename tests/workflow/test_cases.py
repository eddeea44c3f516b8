"""What a rule declares is what its page, SARIF and the findings say."""

import re

import pytest

from onnxlint.api import Case, Hit, Rule, error, note, operators, rtx, trt, warning
from onnxlint.check.registry import load_rules
from onnxlint.report.rule_pages import rule_page, worst_severity
from onnxlint.testing import check, model
from tests import declared
from tests.confirm.fakes import trtexec_log
from tests.workflow.samples import save

RELU = "g (float[4] x) => (float[4] y) { y = Relu(x) }"
TEAM_RULE = """
from onnxlint.api import Hit, Rule, warning

class Mine(Rule):
    id = "mine"
    ops = ["Relu"]
    claims = [warning("build", "reported")]
    builder_messages = ["our activation has no kernel for 3 of ... axes"]

    def check(self, node, ctx):
        yield Hit(node, "it is mine.")
"""
ON_RTX = Case("It is a Relu", error("build", "reported", rtx()))


class WithCase(Rule):
    """A summary."""

    id = "with-case"
    ops = ("Relu",)
    claims = (note("speed", "reported", trt()),)
    cases = (ON_RTX,)
    builder_messages = ("no kernel for ...",)

    def check(self, node, ctx):
        yield Hit(node, "it is here.", ON_RTX)


def section(rule_id, title):
    """The rows under the first case whose name matches."""
    return re.search(rf"\*\*[^\n]*{title}[^\n]*\*\*\n\n(.*?)(\n\n|$)", rule_page(load_rules().get(rule_id)), re.S)[1]


def test_a_case_alone_makes_the_rule_run():
    assert [finding.severity for finding in check(WithCase, RELU, "sm_89@rtx")] == ["error"]


def test_the_page_shows_cases_and_builder_messages():
    page = rule_page(WithCase())
    assert page.index("| note | speed |") < page.index("**It is a Relu**") < page.index("| error | build |")
    assert "## Builder message\n\n```text\nno kernel for ...\n```" in page
    assert worst_severity(WithCase()) == "error"


def test_a_teams_rule_may_pass_claims_that_it_did_not_declare():
    class Undeclared(WithCase):
        def check(self, node, ctx):
            yield Hit(node, "it is here.", [warning("run", "reported")])

    assert [finding.stage for finding in check(Undeclared, RELU, "sm_89@rtx")] == ["run"]
    Undeclared.__module__ = "onnxlint_rules.limits.undeclared"
    with pytest.raises(pytest.fail.Exception, match="doesn't declare"):
        check(Undeclared, RELU, "sm_89@rtx")


@pytest.mark.parametrize(
    ("claims", "is_declared"),
    [
        ([error("build", "reported", rtx("1.6"), caveat="At 12 elements.")], True),
        ([error("build", "reported")], False),
        ([error("parse", "reported", rtx())], False),
        ([error("build", "measured", rtx())], False),
    ],
)
def test_a_claim_may_be_narrowed_but_not_changed(claims, is_declared):
    assert (declared.undeclared(WithCase, tuple(claims)) is None) == is_declared


@pytest.mark.parametrize(
    ("attributes", "says"),
    [
        ({"cases": [[error("build", "reported")]]}, "`cases` must be"),
        ({"cases": [Case(error("build", "reported"))]}, "`cases` must be"),
        ({"cases": [Case("Name", error("bild", "reported"))]}, "the stage 'bild'"),
        ({"builder_messages": "one text"}, "`builder_messages` must be"),
        ({"claims": (), "cases": ()}, "it needs `claims`"),
    ],
)
def test_a_wrong_declaration_is_refused(attributes, says):
    with pytest.raises(TypeError, match=says):
        check(type("Wrong", (WithCase,), attributes), RELU, "sm_89")


def test_pages_state_the_severity_of_each_case():
    assert "| TensorRT | warning | build |" in section("dynamic-dimension", "channels of a Conv's input")
    assert "| TensorRT-RTX up to 1.5 | error |" in section("operator-rank", "GridSample of rank 5")


def test_a_page_has_the_rows_of_the_operator_tables():
    first = operators.missing("RMSNormalization")[0]
    assert str(first.on[0]) in section("unsupported-operator", "RMSNormalization")
    assert "| error | parse | measured |" in section("unsupported-attribute", "not_larger")


@pytest.mark.parametrize(
    ("says", "matches"), [("our activation has no kernel for 12 of its axes", True), ("no", False)]
)
def test_a_log_is_matched_with_a_teams_builder_message(run, says, matches):
    save("team/mine.py", TEAM_RULE)
    save("onnxlint.toml", 'rule-folders = ["team"]')
    save("model.onnx", model(RELU))
    save("build.log", trtexec_log(f"[E] Error[2]: [builder.cpp:1] Error Code 2: Internal Error ({says}.)"))
    text = run("model.onnx", "--from-log", "build.log", status=1).stdout
    assert ("warning[mine] at y (the error text matches)" in " ".join(text.split())) == matches
