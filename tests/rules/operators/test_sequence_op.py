import pytest

from tests.rules.inline import inline

RULE = "sequence-op"


@pytest.mark.parametrize(
    "body",
    [
        "s = SequenceConstruct(%f32[n,3], %f32[2,3]); y = ConcatFromSequence<axis=0>(s)",
        """e = SequenceEmpty(); a = SequenceInsert(e, %f32[2,3]); s = SequenceInsert(a, %f32[2,3], $i64{0})
        y = ConcatFromSequence<axis=-1, new_axis=1>(s)""",
        "s = SplitToSequence<axis=1>(%f32[n,5], $i64{2}); y = SequenceAt(s, $i64{-1}); y2 = SequenceAt(s, $i64{0})",
        "s = SplitToSequence<keepdims=0>(%f32[3,4]); t = SequenceErase(s, $i64{0}); y = SequenceAt(t, $i64{0})",
    ],
)
def test_refused_and_fixed(case, body):
    before = case(inline(body, 17))
    before.assert_refused(RULE, says="In function checkS")
    before.assert_fixed(RULE, tolerance=0)


def test_a_position_from_the_data_has_no_fix(case):
    findings = case(inline("s = SplitToSequence(%f32[3,4]); y = SequenceAt(s, %i64)", 17)).findings(RULE)
    assert [finding.fix for finding in findings] == [None, None]
