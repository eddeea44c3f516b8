"""The text of --list-targets."""

import textwrap

from onnxlint.targets import bundles
from onnxlint.targets.architectures import ARCHITECTURES, Architecture
from onnxlint.targets.gpus import GPUS
from onnxlint.targets.parse import DEFAULT_TARGETS, supported_releases
from onnxlint.targets.releases import RELEASES, format_release

_BUNDLES = {
    "jetpack": bundles.JETPACK,
    "deepstream": bundles.DEEPSTREAM,
    "deepstream, on a Jetson": bundles.DEEPSTREAM_ON_JETSON,
    "onnxruntime": bundles.ONNX_RUNTIME,
    "ngc": bundles.NGC,
}
_WIDTH = 120


def release_span(architecture: Architecture, product: str) -> str:
    releases = [format_release(release) for release in supported_releases(architecture, product)]
    return "-".join(dict.fromkeys(releases[:1] + releases[-1:])) or "-"


def list_targets() -> str:
    lines = [
        "A target is ARCH[@PRODUCT[-RELEASE]], such as t4, sm_89@rtx, sm_87@trt-10.3 or orin@jetpack-6.2.",
        "",
        f"{'ARCH':8}{'family':11}{'trt':12}{'rtx':9}other names",
    ]
    for entry in ARCHITECTURES.values():
        if supported_releases(entry, "trt"):
            head = f"sm_{entry.sm:<5}{entry.family:11}{release_span(entry, 'trt'):12}{release_span(entry, 'rtx'):9}"
            lines.append(_row(head, [name for name, sm in GPUS.items() if sm == entry.sm]))
    lines += ["", f"{'PRODUCT':25}each version, and the trt release that it stands for"]
    for name, bundle in _BUNDLES.items():
        covered = sorted(item for item in bundle.versions.items() if item[1].release in RELEASES["trt"])
        lines.append(_row(f"{name:25}", [f"{key}={format_release(shipped.release)}" for key, shipped in covered]))
    lines += [
        "",
        "Every architecture: all",
        "Orin's DLA: orin-dla@jetpack-6.2",
        f"Default: {', '.join(DEFAULT_TARGETS)}",
    ]
    return "\n".join(lines)


def _row(head: str, words: list[str]) -> str:
    return textwrap.fill(" ".join(words), _WIDTH, initial_indent=head, subsequent_indent=" " * len(head))
