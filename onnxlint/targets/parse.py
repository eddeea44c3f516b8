"""Read `ARCH[@PRODUCT[-RELEASE]]`."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from onnxlint.errors import UsageError, did_you_mean
from onnxlint.targets.architectures import ARCHITECTURES, GPUS, JETSONS, WITH_DLA, Architecture
from onnxlint.targets.releases import (
    JETPACKS,
    PRODUCT_NAMES,
    RELEASES,
    Release,
    format_release,
    has_dla,
    parse_release,
)
from onnxlint.targets.target import Target

DEFAULT_TARGETS = ("sm_75", "sm_86", "sm_87", "sm_89", "sm_120")
_PRODUCTS = {"trt": "trt", "tensorrt": "trt", "rtx": "rtx", "tensorrtrtx": "rtx", "trtrtx": "rtx"}
_PRODUCTS |= {"jetpack": "jetpack", "jp": "jetpack"}
_SEE_LIST = "Run `onnxlint --list-targets` for the choices."


class Selection(NamedTuple):
    """The targets to check, and what the report should say about how they were chosen."""

    targets: list[Target]
    notices: list[str]


def select_targets(specs: str | Iterable[str], installed: Mapping[str, Sequence[str]] | None = None) -> Selection:
    """Resolve what the user typed. `installed` gives each product's builders, for a target with no release."""
    words = [word.strip() for spec in ([specs] if isinstance(specs, str) else specs) for word in spec.split(",")]
    if words and not any(words):
        raise UsageError(f"the target is empty. {_SEE_LIST}")
    notices = []
    if not words:
        notices.append(
            f"No target was given, so these were checked: {', '.join(DEFAULT_TARGETS)}. Name yours with --target."
        )
    resolved = {word: _resolve(word, installed or {}) for word in filter(None, words or DEFAULT_TARGETS)}
    both = [found[0].sm for found in resolved.values() if len({target.product for target in found}) > 1]
    if both:
        notices.append(
            f"TensorRT and TensorRT-RTX were both checked. To pick one, write sm_{both[0]}@trt or sm_{both[0]}@rtx."
        )
    targets = list(dict.fromkeys(target for found in resolved.values() for target in found))
    for product, release in sorted({(t.product, t.release) for t in targets if t.release > RELEASES[t.product][-1]}):
        notices.append(
            f"{PRODUCT_NAMES[product]} {format_release(release)} is newer than onnxlint's data; "
            f"what is known of {format_release(RELEASES[product][-1])} is carried forward."
        )
    return Selection(targets, notices)


def parse_target(spec: str) -> Target:
    """The one target that `spec` names."""
    targets = _resolve(spec, {})
    if len(targets) > 1:
        raise UsageError(f"target '{spec}' needs a product: add @trt or @rtx")
    return targets[0]


def _resolve(spec: str, installed: Mapping[str, Sequence[str]]) -> list[Target]:
    hardware, at, software = spec.lower().partition("@")
    hardware, dla = re.subn(r"[-+_: ]*dla\s*$", "", hardware)
    try:
        architecture = _architecture(hardware)
        if dla and architecture.sm not in WITH_DLA:
            raise UsageError(f"sm_{architecture.sm} has no DLA that onnxlint covers; only Orin (orin-dla) does.")
        products, version = _software(software, architecture) if at else (list(RELEASES), "")
        targets = [
            Target(architecture.sm, product, release, bool(dla))
            for product in products
            if at or product == "trt" or architecture.rtx_since
            for release in _releases(architecture, product, version, installed.get(product, ()))
        ]
        if dla and not has_dla(targets[0].release):
            release = format_release(targets[0].release)
            raise UsageError(f"TensorRT {release} has no DLA support on Orin; 8.5 to 10.7 and 11.4 do.")
    except UsageError as error:
        raise UsageError(f"target '{spec}': {error}") from None
    return targets


def gpu_architecture(name: str) -> int | None:
    """The architecture of a GPU called "t4", "RTX 4090" or "NVIDIA GeForce RTX 3080 Ti"."""
    word = re.sub(r"[\s_-]", "", name.lower())
    word = re.sub(r"^(nvidia|geforce|tesla|jetson|agx|rtx(?=a\d))+", "", word)
    plain = re.sub(r"(ti|super|laptop|gpu|generation|blackwell|pcie|sxm\d?|(16|32|40|64|80)gb)+$", "", word)
    return GPUS.get(word) or GPUS.get(plain) or (75 if plain.startswith("quadrortx") else None)


def _architecture(word: str) -> Architecture:
    word = word.strip()
    number = re.fullmatch(r"(?:sm[-_ ]?)?([0-9]{1,3})(?:\.([0-9]))?", word)
    sm = int(number[1] + (number[2] or "")) if number else gpu_architecture(word)
    if sm in ARCHITECTURES:
        return ARCHITECTURES[sm]
    family = [f"sm_{entry.sm}" for entry in ARCHITECTURES.values() if entry.family.lower() == word]
    if family:
        raise UsageError(f"{word.title()} has several architectures; pick one of {', '.join(family)}.")
    if re.match(r"(jetpack|trt|tensorrt|rtx)(-?[0-9]+\.|$)", word):
        example = "orin" if word.startswith("jetpack") else "sm_89"
        raise UsageError(f"name the architecture first, as in {example}@{word}.")
    names = [*(f"sm_{known}" for known in ARCHITECTURES), *GPUS]
    raise UsageError(f"unknown architecture or GPU '{word}'.{did_you_mean(word, names)} {_SEE_LIST}")


def _software(text: str, architecture: Architecture) -> tuple[list[str], str]:
    match = re.fullmatch(r"([a-z_-]*?)[-_]?v?([0-9]{1,4}(?:\.[0-9]{1,4})*)?(?:\.x)?", "".join(text.split()))
    name = re.sub("[-_]", "", match[1]) if match else text
    if not match or name not in _PRODUCTS:
        hint = did_you_mean(name, ("trt", "rtx", "jetpack"))
        raise UsageError(f"can't read the product in '{text}'; write trt-10.3, rtx-1.7 or jetpack-6.2.{hint}")
    product, version = _PRODUCTS[name], match[2] or ""
    if product != "jetpack":
        return [product], version
    if architecture.sm not in JETSONS:
        raise UsageError(f"JetPack runs on Jetson modules only, and sm_{architecture.sm} is not one; use @trt.")
    wanted = version.split(".")[:2] if version else []
    known = [entry for key, entry in JETPACKS.items() if key.split(".")[: len(wanted)] == wanted]
    if not known:
        raise UsageError(
            f"the TensorRT release of JetPack {version} is not known (known: {', '.join(JETPACKS)}); "
            "name the release itself, as in @trt-10.13."
        )
    release = format_release(known[-1].release)
    if known[-1].release < RELEASES["trt"][0]:
        raise UsageError(f"JetPack {version} ships TensorRT {release}, and onnxlint covers 8.5 and later.")
    return ["trt"], release


def supported_releases(architecture: Architecture, product: str) -> list[Release]:
    """The covered releases of a product that support an architecture."""
    return [release for release in RELEASES[product] if _obstacle(architecture, product, release) is None]


def _obstacle(architecture: Architecture, product: str, release: Release) -> str | None:
    name = f"sm_{architecture.sm} ({architecture.family})"
    first = architecture.rtx_since if product == "rtx" else architecture.first
    if first is None:
        return f"TensorRT-RTX does not support {name}; use sm_{architecture.sm}@trt."
    if release < first:
        return f"the first {PRODUCT_NAMES[product]} release known to support {name} is {format_release(first)}."
    if product == "trt" and architecture.last is not None and release > architecture.last:
        too_old = ", and onnxlint covers 8.5 and later" if architecture.last < RELEASES["trt"][0] else ""
        return f"the last TensorRT release for {name} is {format_release(architecture.last)}{too_old}."
    return None


def _releases(architecture: Architecture, product: str, version: str, installed: Sequence[str]) -> list[Release]:
    covered = RELEASES[product]
    present = [r for r in map(parse_release, installed) if r >= covered[0] and not _obstacle(architecture, product, r)]
    if present and not version:
        return list(dict.fromkeys(present))
    if "." in version:
        release = parse_release(version)
        later_11x = product == "trt" and release[0] == covered[-1][0]
        candidates = [release] if release in covered or later_11x else []
    else:
        candidates = [release for release in covered if not version or release[0] == int(version)]
    if not candidates:
        span = "8.5, 8.6, 9.0 to 9.3, 10.0 to 10.16, and 11.x" if product == "trt" else "1.4 to 1.7"
        raise UsageError(f"onnxlint covers {PRODUCT_NAMES[product]} {span}, not {version}.")
    usable = [release for release in candidates if not _obstacle(architecture, product, release)]
    if not usable:
        raise UsageError(_obstacle(architecture, product, candidates[-1]))
    return usable[-1:]
