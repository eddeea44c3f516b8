"""Find the finite constants beyond the range of FP16 that attention masks are made from."""

import numpy as np

from onnxlint.analysis import kinds
from onnxlint.model.dtypes import FLOAT16_MAX
from onnxlint.model.elements import Value
from onnxlint.model.liveness import contents_read
from onnxlint.model.tensors import Tensor

#: A huge input gives a huge output.
CARRIERS = kinds.MOVES | kinds.CASTS | {"Add", "Mul", "Neg", "Pad", "ScatterND", "Sub", "Trilu", "Where"}
WIDER_THAN_HALF = ("bfloat16", "float32", "float64")
#: Larger tensors are weights, and are not read.
MOST_ELEMENTS = 1 << 16


def stored_data(value: Value) -> Tensor | None:
    """The data of an initializer or Constant, or the fill value of a ConstantOfShape."""
    fill = node.attrs.get("value") if (node := value.made_by("ConstantOfShape")) else None
    return fill if isinstance(fill, Tensor) else value.tensor


def overflow(value: Value) -> float | None:
    """The most extreme finite element of a stored constant, if FP16 can't hold it."""
    data = stored_data(value)
    array = data.array() if data and data.dtype in WIDER_THAN_HALF and data.size <= MOST_ELEMENTS else None
    if array is None:
        return None
    beyond = array[np.isfinite(array) & (np.abs(array) > FLOAT16_MAX)]
    return float(beyond[np.abs(beyond).argmax()]) if beyond.size else None


class MaskFinder:
    """Looks upstream from values, visiting each only once over all calls."""

    def __init__(self) -> None:
        self._sources: dict[Value, Value | None] = {}

    def source(self, start: Value) -> Value | None:
        """An overflowing constant whose magnitude can reach `start`."""
        sources, pending = self._sources, [(start, False)]
        while pending:
            value, inputs_done = pending.pop()
            node = value.producer
            read = contents_read(node) if node and node.op in CARRIERS else []
            inputs = [operand for operand in read if operand.dtype in WIDER_THAN_HALF]
            if inputs_done:
                sources[value] = next(filter(None, map(sources.get, inputs)), None)
            elif value not in sources:
                sources[value] = value if overflow(value) else None
                if inputs:
                    pending += [(value, True), *((operand, False) for operand in inputs)]
        return sources[start]
