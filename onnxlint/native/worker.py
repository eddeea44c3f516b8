"""The child process that calls native code on a model: ONNX Runtime, and onnx's checker and inliner.

It reads pickled requests from its parent on standard input, and ends when that closes.
"""

import os
import pickle
from typing import Any


def run(model: bytes, feeds: dict[str, Any]) -> tuple[list[Any], str]:
    """The model's outputs, and what computed them."""
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.log_severity_level = 4
    try:
        session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
    except Exception as error:  # it has no kernel, or is older than the opset
        try:
            return _run_reference(model, feeds), "onnx.reference"
        except Exception:
            raise error from None
    return session.run(None, feeds), "ONNX Runtime"


def _run_reference(model: bytes, feeds: dict[str, Any]) -> list[Any]:
    from onnx.reference import ReferenceEvaluator

    return list(ReferenceEvaluator(model).run(None, feeds))


def check(model: bytes) -> list[str | None]:
    """The checker's complaint without, and then with, strict inference of types and shapes."""
    import onnx

    complaints: list[str | None] = []
    for full in (False, True):
        try:
            onnx.checker.check_model(model, full_check=full)
            complaints.append(None)
        except Exception as error:
            complaints.append(str(error))
    return complaints


def inline(model: bytes, functions: list[tuple[str, str]]) -> bytes:
    import onnx
    import onnx.inliner

    inlined: bytes = onnx.inliner.inline_selected_functions(onnx.load_from_string(model), functions).SerializeToString()
    return inlined


def main() -> None:
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # native code prints
    requests = os.fdopen(0, "rb")
    while requests.peek(1):
        name, arguments = pickle.load(requests)
        try:
            reply = True, globals()[name](*arguments)
        except Exception as error:
            reply = False, str(error) or type(error).__name__
        pickle.dump(reply, replies, pickle.HIGHEST_PROTOCOL)
        replies.flush()


if __name__ == "__main__":
    main()
