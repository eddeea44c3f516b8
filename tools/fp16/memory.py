"""The peak memory of --inputs, beside that of a plain run in ONNX Runtime. Linux only.

python -m tools.fp16.memory MODEL SAMPLE.npz
"""

import contextlib
import re
import subprocess
import sys
import time
from pathlib import Path

PLAIN = (
    "import sys, numpy, onnxruntime; onnxruntime.InferenceSession(sys.argv[1]).run(None, dict(numpy.load(sys.argv[2])))"
)


def _resident(pid: str) -> int:
    """In KiB, with its children."""
    with contextlib.suppress(OSError):
        own = re.findall(r"VmRSS:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())
        children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
        return sum(map(int, own)) + sum(map(_resident, children))
    return 0


def _peak(*arguments: str) -> int:
    peak = 0
    with subprocess.Popen([sys.executable, *arguments], stdout=subprocess.DEVNULL) as process:
        while process.poll() is None:
            peak = max(peak, _resident(str(process.pid)))
            time.sleep(0.005)
    return peak >> 10


if __name__ == "__main__":
    model, sample = sys.argv[1:]
    plain, ours = _peak("-c", PLAIN, model, sample), _peak("-m", "onnxlint", model, "--inputs", sample)
    print(f"{Path(model).name}: {plain} MiB plain, {ours} MiB with --inputs, {ours / plain:.2f}x")
