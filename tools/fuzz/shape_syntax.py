"""The text of --shapes and its kin gives a consistent profile or a usage error."""

from onnxlint.errors import UsageError
from onnxlint.model.profile import Profile, format_shapes, parse_shapes

INPUTS = {"x": ("n", 3, "h", "w"), "past.0.key": ("n", 2, "t"), "input:0": (1, 8), "step": (), "any": None}


def samples() -> list[bytes]:
    return [
        b"x:1x3x224x224,step:scalar",
        b"|x:1x3x8x8|x:2x3x16x16|x:4X3X32X32",
        b"'input:0':1x8, past.*.key : 1 x 2 x 0 ,*:7",
        '"any":2\N{MULTIPLICATION SIGN}9999999999999999999|||any:2x1'.encode(),
    ]


def check(data: bytes) -> None:
    """Bars separate the values of --shapes, --min-shapes, --opt-shapes and --max-shapes."""
    specs = data.decode("utf-8", "surrogateescape").split("|", 3)
    try:
        profile = Profile.parse(*specs)
    except UsageError:
        return
    assert profile.min.keys() == profile.opt.keys() == profile.max.keys()
    for name, usual in profile.opt.items():
        assert all(0 <= a <= b <= c for a, b, c in zip(profile.min[name], usual, profile.max[name], strict=True))
    if not any("'" in name or '"' in name for name in profile.opt):  # the syntax has no way to escape a quote
        assert parse_shapes(format_shapes(profile.opt)) == profile.opt, "the shapes that we print can't be typed back"
    fitted, misfits = profile.fitted_to(INPUTS)
    assert misfits.keys() <= profile.opt.keys()
    for name, shape in fitted.max.items():
        pairs = () if (declared := INPUTS[name]) is None else zip(declared, shape, strict=True)
        assert all(isinstance(dim, str) or dim == size for dim, size in pairs)
