"""Architectures, products and releases, as data with sources."""

from onnxlint.targets.gpus import Gpu, gpu_architecture
from onnxlint.targets.parse import DEFAULT_TARGETS, parse_target, select_targets, smallest_gpu
from onnxlint.targets.target import Target, TargetSet, rtx, trt

__all__ = [
    "DEFAULT_TARGETS",
    "Gpu",
    "Target",
    "TargetSet",
    "gpu_architecture",
    "parse_target",
    "rtx",
    "select_targets",
    "smallest_gpu",
    "trt",
]
