"""Call native code in a child process, so that a model that crashes or hangs it costs only that one check."""

from __future__ import annotations

import atexit
import contextlib
import os
import pickle
import subprocess
import sys
import threading
from pathlib import Path
from typing import Any

TIMEOUT_SECONDS = 300


class UncheckedError(Exception):
    """The outputs could not be compared, so nothing is known about the rewrite. The message says why."""


class Native:
    """The child starts with the first call, and again after it has died."""

    def __init__(self) -> None:
        self._child: subprocess.Popen[bytes] | None = None
        self._lock = threading.Lock()

    def call(self, name: str, *arguments: object) -> Any:
        """Call a function of `worker`. Any failure is an `UncheckedError`."""
        with self._lock:
            child = self._child = self._child or _start()
            assert child.stdin is not None and child.stdout is not None
            watchdog = threading.Timer(TIMEOUT_SECONDS, child.kill)
            watchdog.start()
            try:
                pickle.dump((name, arguments), child.stdin, pickle.HIGHEST_PROTOCOL)
                child.stdin.flush()
                succeeded, result = pickle.load(child.stdout)
            except BaseException as error:
                self.close()
                if isinstance(error, OSError | EOFError | pickle.UnpicklingError):
                    raise UncheckedError(f"the checking process crashed or took over {TIMEOUT_SECONDS} s") from None
                raise
            finally:
                watchdog.cancel()
        if not succeeded:
            raise UncheckedError(" ".join(result.split())[:300])
        return result

    def close(self) -> None:
        child, self._child = self._child, None
        if child is not None:
            child.kill()
            with contextlib.suppress(OSError):
                child.communicate()


def _start() -> subprocess.Popen[bytes]:
    return subprocess.Popen(
        [sys.executable, "-P", str(Path(__file__).with_name("worker.py"))],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        env=os.environ | {"ORT_DISABLE_TELEMETRY": "1"},
    )


NATIVE = Native()
atexit.register(NATIVE.close)
