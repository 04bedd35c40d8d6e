"""Runs a job in a child process, so that no program can harm its caller.

The child reads a pickled job on its standard input and answers with lines of JSON. It exits as
soon as that input closes, which is how it never outlives us, however we die.
"""

from __future__ import annotations

import contextlib
import importlib.util
import json
import os
import pickle
import selectors
import signal
import subprocess
import sys
import time
from collections.abc import Callable

from mlir_analyzer.runner.job import Failure, FailureKind, Job, Outcome

MAX_KEPT_OUTPUT = 4 << 20  # Characters.
_POLL_SECONDS = 0.05
_KEPT_ERROR_BYTES = 2000
_NO_LLVMLITE = (
    "running code needs llvmlite 0.50, which is not installed. It has no wheel for Intel macOS or "
    "for musl Linux, so there it must be built from source. All else works without it"
)
_CRASH_HINTS = {
    signal.SIGSEGV: "a stack overflow, or a use of freed or unchecked memory",
    signal.SIGBUS: "a stack overflow, or a use of freed or unchecked memory",
    signal.SIGFPE: "an unchecked division",
    signal.SIGKILL: "the system running out of memory",
}


def run_job(
    job: Job,
    cancelled: Callable[[], bool] = lambda: False,
    on_output: Callable[[str], object] | None = None,
) -> Outcome:
    """Blocks until the child has gone. Whatever goes wrong there is the outcome's `failure`.

    Printed text goes to `on_output` as it comes, or else into the outcome, up to a limit.
    """
    if importlib.util.find_spec("llvmlite") is None:
        return Outcome(failure=Failure(FailureKind.REFUSED, _NO_LLVMLITE))
    outcome, kept = Outcome(), _KeptOutput()
    pipe = subprocess.PIPE
    with subprocess.Popen(
        [sys.executable, "-P", "-m", "mlir_analyzer.runner.child"],
        stdin=pipe,
        stdout=pipe,
        stderr=pipe,
        bufsize=0,
        env={**os.environ, "OPENBLAS_NUM_THREADS": "1"},
        start_new_session=True,  # Ctrl-C is for us to handle.
    ) as child:
        try:
            failure = _converse(child, job, outcome, cancelled, on_output or kept.add)
        finally:
            child.kill()
    outcome.failure = failure or outcome.failure
    outcome.output = kept.text()
    return outcome


def _converse(
    child: subprocess.Popen[bytes],
    job: Job,
    outcome: Outcome,
    cancelled: Callable[[], bool],
    on_output: Callable[[str], object],
) -> Failure | None:
    """Fill in the outcome. The result is a failure that the child couldn't report itself."""
    assert child.stdin and child.stdout and child.stderr
    deadline = time.monotonic() + (job.timeout or float("inf"))
    with contextlib.suppress(BrokenPipeError):  # Its exit status will say why.
        unsent = memoryview(pickle.dumps(job))
        while unsent:
            unsent = unsent[child.stdin.write(unsent) :]
    pending, errors = bytearray(), b""
    with selectors.DefaultSelector() as selector:
        selector.register(child.stdout, selectors.EVENT_READ)
        selector.register(child.stderr, selectors.EVENT_READ)
        while selector.get_map():
            if cancelled():
                return Failure(FailureKind.CANCELLED, "the run was cancelled")
            if time.monotonic() > deadline:
                return Failure(FailureKind.TIMEOUT, f"timed out after {job.timeout:g} s")
            for key, _ in selector.select(_POLL_SECONDS):
                data = os.read(key.fd, 1 << 16)
                if not data:
                    selector.unregister(key.fileobj)
                elif key.fileobj is child.stderr:
                    errors = (errors + data)[-_KEPT_ERROR_BYTES:]
                else:
                    pending += data
                    if b"\n" in data and _take_messages(pending, outcome, on_output):
                        return None
    return _crash(child.wait(), errors.decode(errors="replace").strip())


def _take_messages(
    pending: bytearray, outcome: Outcome, on_output: Callable[[str], object]
) -> bool:
    """Consume the complete lines, and say whether the last message was among them."""
    *lines, rest = pending.split(b"\n")
    pending[:] = rest
    for line in lines:
        message = json.loads(line)
        if message is None:
            return True
        if isinstance(message, str):
            on_output(message)
        else:
            outcome.update(message)
    return False


def _crash(status: int, errors: str) -> Failure:
    if status < 0:
        message = f"the program crashed: {signal.strsignal(-status)}"
        if hint := _CRASH_HINTS.get(signal.Signals(-status)):
            message += f"; the usual cause is {hint}"
    else:
        message = f"the process that runs the program exited with status {status}"
    last_words = errors.rpartition("\n")[2]
    return Failure(FailureKind.CRASH, f"{message} ({last_words})" if last_words else message)


class _KeptOutput:
    def __init__(self) -> None:
        self._parts: list[str] = []
        self._length = 0

    def add(self, text: str) -> None:
        if self._length < MAX_KEPT_OUTPUT:
            self._parts.append(text[: MAX_KEPT_OUTPUT - self._length])
        self._length += len(text)

    def text(self) -> str:
        dropped = self._length - MAX_KEPT_OUTPUT
        return "".join(self._parts) + (f"\n[{dropped:,} more characters]\n" if dropped > 0 else "")
