"""Judge an unsafe rewrite of a quantized model against the noise that its own quantization has."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence

import numpy as np

from onnxlint.check.edit import NotFixableError
from onnxlint.fix.comparison import Drift
from onnxlint.fix.tolerance import LOSSY_TOLERANCE, movement, relative_error
from onnxlint.fix.trials import Trial
from onnxlint.model.tensors import Array
from onnxlint.native.dither import Dithered
from onnxlint.native.runtime import Runtime, UncheckedError

#: A rewrite may move an output by this many times the noise, and by LOSSY_TOLERANCE more. The measure is of noise
#: that averages out, and a model's own may not, so it is generous.
FACTOR = 4
#: For a rewrite that rounds the activations anew. That is about twice the original's error, and a finer one is at hand.
FACTOR_IF_REQUANTIZED = 1.5
#: The noise is the largest of some draws. An output of few elements varies more from one to the next.
DRAWS, DRAWS_OF_FEW, FEW = 2, 8, 1000


class OwnNoise:
    """expected: the original's outputs in each trial. Its noise is measured in a trial when that is first judged."""

    def __init__(self, runtime: Runtime, expected: Mapping[Trial, Sequence[Array]]) -> None:
        self._runtime = runtime
        self._expected = expected
        self._noises: dict[Trial, list[float]] = {}

    def judge(self, trial: Trial, actual: Sequence[Array], requantized: bool) -> tuple[float, Drift] | None:
        """The largest absolute difference, and the drift of the output that moves most.

        None if the noise can't be measured. Raises `NotFixableError` if an output moves too far.
        """
        if trial not in self._noises:
            try:
                self._noises[trial] = self._measured(trial)
            except UncheckedError:
                return None
        largest, drifts, factor = 0.0, [], FACTOR_IF_REQUANTIZED if requantized else FACTOR
        for value, old, new, noise in zip(
            trial.graph.outputs, self._expected[trial], actual, self._noises[trial], strict=True
        ):
            drift = Drift(relative_error(old, new)[1], noise)
            if old.shape == new.shape and math.isinf(drift.moved):
                raise NotFixableError(f"'{value.name}' would be NaN or infinite")
            if drift.moved > factor * noise + LOSSY_TOLERANCE:
                if old.shape != new.shape:
                    raise NotFixableError(f"'{value.name}' would have the shape {[*new.shape]}, not {[*old.shape]}")
                raise NotFixableError(f"'{value.name}' would move by {drift}")
            largest = max(largest, movement(old, new) if old.dtype.kind == "f" else 0)
            drifts.append(drift)
        return largest, max(drifts, key=lambda drift: drift.moved, default=Drift(0, 0))

    def _measured(self, trial: Trial) -> list[float]:
        expected, runnable = self._expected[trial], Dithered(trial.graph)
        feeds, draws = runnable.feeds(trial.inputs()), []
        with runnable.session(self._runtime) as session:
            for _ in range(DRAWS_OF_FEW if any(array.size < FEW for array in expected) else DRAWS):
                draws.append([relative_error(*pair)[1] for pair in zip(expected, session.run(feeds), strict=True)])
        noises: list[float] = np.max(draws, axis=0).tolist()
        return noises
