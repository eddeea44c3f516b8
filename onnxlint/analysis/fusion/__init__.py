"""Predict which nodes a builder will fuse, and the memory that the kernels need."""

from onnxlint.analysis.fusion.attention import attention_kernels
from onnxlint.analysis.fusion.groups import Fusion, Group
from onnxlint.analysis.fusion.kernels import predict
from onnxlint.analysis.fusion.memory import Memory, activation_memory

__all__ = ["Fusion", "Group", "Memory", "activation_memory", "attention_kernels", "predict"]
