import itertools
import os
from contextlib import ExitStack, nullcontext

import numpy as np
import onnx
import pytest

from onnxlint.confirm.session import BuilderSession
from onnxlint.native.runtime import Runtime
from onnxlint.targets.releases import parse_release

pytest.register_assert_rewrite("tests.support")
from tests import declared  # noqa: E402
from tests.support import Case, model  # noqa: E402


@pytest.fixture(autouse=True)
def only_declared_claims(monkeypatch):
    declared.watch(monkeypatch)


@pytest.fixture(scope="session")
def builders():
    """`builders((1, 7))` is the TensorRT-RTX builder of that release.

    Releases other than the installed one come from the interpreters in ONNXLINT_TEST_RTX_PYTHONS, which
    `make test` sets up. A test that needs a release that isn't there is skipped.
    """
    pythons = [None, *filter(None, os.environ.get("ONNXLINT_TEST_RTX_PYTHONS", "").split(os.pathsep))]
    with ExitStack() as stack:
        sessions = [stack.enter_context(BuilderSession(python)) for python in pythons]

        def find(release):
            for session in sessions:
                if parse_release(session.info().version) == release:
                    return session
            pytest.skip(f"needs TensorRT-RTX {release[0]}.{release[1]}")

        yield find


@pytest.fixture(scope="session")
def runtime():
    with Runtime() as shared:
        yield shared


@pytest.fixture
def case(tmp_path, builders, runtime, monkeypatch):
    """Make a `Case` from ONNX text or a ModelProto. Runs share one checking process, which is slow to start."""
    monkeypatch.setattr("onnxlint.native.runtime.Runtime", lambda: nullcontext(runtime))
    numbers = itertools.count()

    def make(source, opset=20, **weights):
        path = tmp_path / f"model{next(numbers)}.onnx"
        onnx.save(model(source, opset, **weights) if isinstance(source, str) else source, path)
        return Case(path, builders)

    return make


@pytest.fixture
def samples(tmp_path):
    """Save one sample for --inputs, and return its path: `samples(x=array)`."""
    numbers = itertools.count()

    def save(**arrays):
        np.savez(path := tmp_path / f"sample{next(numbers)}.npz", **arrays)
        return path

    return save
