from tests.rules.inline import inline

RULE = "maxpool-indices"


def pool(outputs):
    return inline(f"{outputs} = MaxPool<kernel_shape=[2,2]>(%f32[1,2,4,4])", 20)


def test_unused_indices_are_refused_and_dropped(case):
    unused = case(pool("y, unused"))
    unused.assert_refused(RULE, says="outputs for MaxPool nodes")
    unused.assert_fixed(RULE, tolerance=0)


def test_used_indices_have_no_fix(case):
    assert case(pool("y, y2")).assert_refused(RULE).fix is None
