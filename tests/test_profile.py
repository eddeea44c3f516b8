import pytest

from onnxlint.errors import UsageError
from onnxlint.model.profile import Profile, format_shapes, parse_shapes


@pytest.mark.parametrize(
    ("text", "shapes"),
    [
        ("left:1x3x960,right:2", {"left": (1, 3, 960), "right": (2,)}),
        (" 'input:0' : 1 X 3 , ", {"input:0": (1, 3)}),
        ("'a,b':1,' c':2", {"a,b": (1,), " c": (2,)}),
        ("step:scalar", {"step": ()}),
    ],
)
def test_trtexec_syntax(text, shapes):
    assert parse_shapes(text) == parse_shapes(format_shapes(shapes)) == parse_shapes(shapes) == shapes


@pytest.mark.parametrize("text", ["1x3", "x:1x-3", "x:1,3", "x:", "x:1x2,x:1x3"])
def test_wrong_syntax_names_the_flag(text):
    with pytest.raises(UsageError, match="--max-shapes"):
        Profile.parse(max_shapes=text)


def test_a_missing_point_takes_the_nearest():
    profile = Profile.parse(min_shapes="x:1", max_shapes="x:8,y:2")
    assert (profile.min, profile.opt, profile.max) == ({"x": (1,), "y": (2,)}, *[{"x": (8,), "y": (2,)}] * 2)


@pytest.mark.parametrize(("low", "says"), [("x:9", "min <= opt <= max"), ("x:1x1", "differ in rank")])
def test_points_must_be_in_order(low, says):
    with pytest.raises(UsageError, match=says):
        Profile.parse(min_shapes=low, max_shapes="x:8")


def test_fitting_expands_stars_and_explains_misfits():
    inputs = {"past.0": ["n", 4], "past.1": ["n", 4], "image": ["n", 3]}
    fitted, misfits = Profile.parse("past.*:2x4,past.1:5x4,image:1x4,imgae:1x3").fitted_to(inputs)
    assert fitted.opt == {"past.0": (2, 4), "past.1": (5, 4)}
    assert "does not fit" in misfits["image"]
    assert "Did you mean" in misfits["imgae"]
