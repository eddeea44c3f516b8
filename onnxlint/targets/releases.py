"""Products and their releases. docs/targets.md lists the sources."""

from typing import NamedTuple, TypeAlias

Release: TypeAlias = tuple[int, int]

PRODUCT_NAMES = {"trt": "TensorRT", "rtx": "TensorRT-RTX"}

#: The releases that our facts cover, oldest first. 11.5 is out, but its operator table is not known.
RELEASES: dict[str, tuple[Release, ...]] = {
    "trt": (
        (8, 5),
        (8, 6),
        *((9, minor) for minor in range(4)),
        *((10, minor) for minor in range(17)),
        *((11, minor) for minor in range(5)),
    ),
    "rtx": ((1, 4), (1, 5), (1, 6), (1, 7)),
}


class JetPack(NamedTuple):
    release: Release
    source: str


_DLA_SW = "https://github.com/NVIDIA/Deep-Learning-Accelerator-SW/blob/ea61780/operators/README.md"
_TORCH = "https://docs.pytorch.org/TensorRT/v2.6.1/_sources/getting_started/jetpack.rst.txt"

#: The TensorRT release that each JetPack ships.
JETPACKS = {
    "4.6": JetPack((8, 2), "https://developer.nvidia.com/jetpack-sdk-461"),
    "5.0": JetPack((8, 4), "https://developer.nvidia.com/embedded/jetpack-sdk-502"),
    "5.1": JetPack((8, 5), "https://developer.nvidia.com/embedded/jetpack-sdk-512"),
    "6.0": JetPack((8, 6), _DLA_SW),
    "6.1": JetPack((10, 3), _TORCH),
    "6.2": JetPack((10, 3), _TORCH),
    "7.1": JetPack(
        (10, 13),
        "https://nvidia.github.io/TensorRT-Edge-LLM/latest/user_guide/getting_started/limitations.html",
    ),
    "7.2": JetPack((10, 16), "second-hand, from notes that cite NVIDIA's JetPack 7.2 archive page"),
}


def has_dla(release: Release) -> bool:
    """On Orin. https://docs.nvidia.com/deeplearning/tensorrt/11.5.0/inference-library/work-with-dla.html"""
    return release <= (10, 7) or release == (11, 4)


def parse_release(text: str) -> Release:
    """(10, 3) from "10.3" or "10.3.0.26"."""
    major, minor, *_ = text.split(".")
    return int(major), int(minor)


def format_release(release: Release) -> str:
    return f"{release[0]}.{release[1]}"
