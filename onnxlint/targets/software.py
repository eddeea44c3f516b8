"""Read the part of a target after the `@`."""

import re
from typing import NamedTuple

from onnxlint.errors import UsageError, did_you_mean
from onnxlint.targets import bundles
from onnxlint.targets.bundles import Bundle

_PRODUCTS = {"trt": "trt", "tensorrt": "trt", "rtx": "rtx", "tensorrtrtx": "rtx", "trtrtx": "rtx"}
_BUNDLES = {
    **dict.fromkeys(("jetpack", "jp"), bundles.JETPACK),
    **dict.fromkeys(("deepstream", "ds"), bundles.DEEPSTREAM),
    **dict.fromkeys(("onnxruntime", "onnxruntimegpu", "ort"), bundles.ONNX_RUNTIME),
    **dict.fromkeys(("ngc", "triton", "tritonserver", "pytorch"), bundles.NGC),
}
#: A name, a version, and what a container's tag has after it.
_FORM = re.compile(
    r"(?:nvcr\.io/nvidia/)?([a-z_-]*?)[-_:]?v?([0-9]{1,4}(?:\.[0-9]{1,4})*)?(?:\.x)?"
    r"((?<=[0-9])-[a-z][a-z0-9.-]*)?"
)
_NGC_TAG = re.compile(r"2[0-9]\.[01][0-9]")


class Software(NamedTuple):
    """`version` is the bundle's if there is one, and else the product's. It is empty if none was given."""

    product: str
    version: str = ""
    bundle: Bundle | None = None


def parse_software(text: str, *, on_jetson: bool) -> Software:
    """From "trt-10.3", "rtx", "jetpack-6.2", "deepstream-7.1" or "nvcr.io/nvidia/tensorrt:25.06-py3"."""
    match = _FORM.fullmatch("".join(text.split()))
    name, version, flavour = match.groups("") if match else (text, "", "")
    name = re.sub("[-_]", "", name)
    bundle = bundles.NGC if name in ("", "tensorrt") and _NGC_TAG.fullmatch(version) else _BUNDLES.get(name)
    if bundle is bundles.NGC and "igpu" in flavour:
        raise UsageError("an -igpu container's release is not known; name the JetPack, or the release as in @trt-10.3.")
    if bundle is bundles.NGC and "trtllm" in flavour:
        bundle = bundles.NGC_TRTLLM
    elif bundle is bundles.DEEPSTREAM and on_jetson:
        bundle = bundles.DEEPSTREAM_ON_JETSON
    if bundle is not None:
        return Software("trt", version, bundle)
    if name not in _PRODUCTS or flavour:
        hint = "" if name in _PRODUCTS else did_you_mean(name, ("trt", "rtx", "jetpack", "deepstream", "onnxruntime"))
        raise UsageError(
            f"can't read the product in '{text}'; write trt-10.3, rtx-1.7, jetpack-6.2, deepstream-7.1, "
            f"onnxruntime-1.22 or ngc-25.06.{hint}"
        )
    return Software(_PRODUCTS[name], version)
