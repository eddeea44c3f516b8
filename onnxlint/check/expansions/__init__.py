"""Operators spelled out in simpler ones, where onnx's own function bodies won't do.

Those change between releases of onnx and have had bugs, and a check that runs the same body can't see them.
"""

from collections.abc import Callable

from onnxlint.check.edit import Edit
from onnxlint.check.expansions import activations, attention, norms, rotary
from onnxlint.model.elements import Node

#: Each adds to the edit what makes the node's outputs. The types and ranks of the node's inputs are known.
EXPANSIONS: dict[str, Callable[[Edit, Node], None]] = {
    "Attention": attention.attention,
    "Gelu": activations.gelu,
    "GroupNormalization": norms.group_norm,
    "LayerNormalization": norms.layer_norm,
    "Mish": activations.mish,
    "RMSNormalization": norms.rms_norm,
    "RotaryEmbedding": rotary.rotary_embedding,
    "Swish": activations.swish,
}
