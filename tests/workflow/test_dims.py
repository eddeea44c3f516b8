import pytest

from onnxlint.analysis.sizes.named import apply_named
from onnxlint.config.values import named_sizes
from onnxlint.model.graph import Graph
from onnxlint.model.profile import Profile
from tests.rules.inline import inline
from tests.sized_models import DECODER, UNET
from tests.workflow.samples import save

RTX = "sm_89@rtx"


def sized(text, dims):
    save("m.onnx", inline(text, 20))
    return apply_named(Graph.load("m.onnx", Profile(named=named_sizes(dims)))).profile


@pytest.mark.parametrize(
    "dims", ["batch=1:1:4,seq=1:1:512,past=0:127:2048", "batch=1:1:4,seq=1:1:512,total=1:128:2560"]
)
def test_what_follows_is_derived(dims):
    profile = sized(DECODER, dims)
    assert [shapes["mask"] for shapes in (profile.min, profile.opt, profile.max)] == [(1, 1), (1, 128), (4, 2560)]
    assert [shapes["cache"] for shapes in (profile.min, profile.opt, profile.max)] == [(1, 0), (1, 127), (4, 2048)]


def test_a_name_that_is_arithmetic_is_worked_out():
    proto = inline("y = Relu(%a:f16[n]); y2 = Relu(%b:f16[m])", 20)
    proto.graph.input[1].type.tensor_type.shape.dim[0].dim_param = "2*n + 1"
    save("m.onnx", proto)
    assert apply_named(Graph.load("m.onnx", Profile(named={"n": (3, 3, 3)}))).profile.opt == {"a": (3,), "b": (7,)}


@pytest.mark.parametrize(
    "setting",
    ["dims = { batch = 1, height = [8, 30, 64], width = '32' }", "dims = ['batch=1', 'height=8:30:64,width=32']"],
)
def test_the_setting_is_the_flag(data, setting):
    save("m.onnx", inline(UNET, 20))
    flagged = data("-t", RTX, "--dim", "batch=1", "--dim", "height=8:30:64", "--dim", "width=32", status=1)
    save("onnxlint.toml", setting)
    assert data("-t", RTX, status=1) == flagged
    assert "height is 30 in x" in flagged["models"][0]["findings"][0]["message"]


@pytest.mark.parametrize(
    ("dim", "says"),
    [
        ("batch", "write NAME=N or NAME=MIN:OPT:MAX"),
        ("batch=1:4", "can't read 'batch=1:4'"),
        ("batch=-1", "can't read"),
        ("batch=4:2:8", "min <= opt <= max"),
        ("batch=1,batch=2", "given twice"),
        ("hieght=32", "Did you mean 'height'?"),
    ],
)
def test_a_wrong_size_is_named(run, dim, says):
    save("m.onnx", inline(UNET, 20))
    assert says in " ".join(run("-t", RTX, "--dim", dim, status=2).output.split())


def test_a_dimension_that_is_left_out_is_asked_for(run):
    save("m.onnx", inline(UNET, 20))
    assert "add --dim height=SIZE --dim width=SIZE" in " ".join(
        run("-t", RTX, "--dim", "batch=2", status=0).stdout.split()
    )


def test_confirm_builds_at_the_given_sizes(data):
    save("m.onnx", inline(DECODER, 20))
    (build,) = data("-t", RTX, "--confirm", "--dim", "past=0:7:9", status=0)["models"][0]["builds"].values()
    assert build["outcome"] == "built" and "cache:4x7,mask:4x11" in build["details"][0]


def test_json_has_the_accepted_sizes(data):
    save("m.onnx", inline(UNET, 20))
    assert "accepts" not in data("-t", RTX, status=0)["models"][0]
    accepts = data("-t", RTX, "--show-shapes", status=0)["models"][0]["accepts"]
    assert accepts["x"][1:3] == [{"min": 4, "max": 4, "step": 1}, {"min": 4, "max": None, "step": 4}]
