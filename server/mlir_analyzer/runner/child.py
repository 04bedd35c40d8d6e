"""The process that compiles and runs one job. `launch` describes the protocol."""

from __future__ import annotations

import contextlib
import ctypes
import gc
import json
import os
import pickle
import resource
import sys
import threading
from dataclasses import asdict

from mlir_analysis.codegen.program import STACK_BYTES
from mlir_analysis.errors import describe_fault
from mlir_analyzer.runner.job import Failure, FailureKind, Job, Outcome

_OWN_BYTES = 3 << 30  # Address space for Python, NumPy and LLVM, beside the program's.
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3
_RECURSION_LIMIT = 50_000  # Lowering recurses through regions, which nest up to 1,000 deep.


class _Channel:
    """Printed text is sent at once, since the program may crash on its next instruction."""

    def __init__(self) -> None:
        self._stream = os.fdopen(os.dup(sys.stdout.fileno()), "w")
        os.dup2(sys.stderr.fileno(), sys.stdout.fileno())

    def send(self, message: object) -> None:
        try:
            self._stream.write(json.dumps(message) + "\n")
            self._stream.flush()
        except OSError:
            os._exit(1)

    def report(self, outcome: Outcome) -> None:
        self.send(asdict(outcome))


def _limit_resources(job: Job) -> None:
    """The program's allocator enforces the limit exactly; this is for all else, such as LLVM."""
    # Arguments are held twice, and results once more, outside the allocator's count.
    # The sanitizer keeps up to 28 bytes for an element.
    space = (32 if job.sanitize else 4) * job.memory_limit + STACK_BYTES + _OWN_BYTES
    for limit, value in ((resource.RLIMIT_AS, space), (resource.RLIMIT_CORE, 0)):
        with contextlib.suppress(ValueError, OSError, OverflowError):  # It is lower already.
            resource.setrlimit(limit, (value, resource.getrlimit(limit)[1]))


def _keep_freed_memory() -> None:
    """glibc hands large blocks back to the system, so each layer of a model would fault anew."""
    if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):
        mallopt(_M_MMAP_THRESHOLD, 32 << 20)
        mallopt(_M_TRIM_THRESHOLD, 256 << 20)


def _work(job: Job, channel: _Channel) -> None:
    try:
        from mlir_analyzer.runner.session import execute  # Slow, so after the watch has begun.

        channel.report(execute(job, channel.send, channel.report))
    except MemoryError:
        channel.send({"failure": asdict(Failure(FailureKind.CRASH, "out of memory"))})
    except Exception as fault:
        channel.send({"failure": asdict(Failure(FailureKind.REFUSED, describe_fault(fault)))})
    finally:
        channel.send(None)
        os._exit(0)


def main() -> None:
    channel = _Channel()
    job = pickle.load(sys.stdin.buffer)
    gc.disable()  # The IR lives to the end, so searching it for cycles only costs time.
    _limit_resources(job)
    _keep_freed_memory()
    sys.setrecursionlimit(_RECURSION_LIMIT)
    threading.stack_size(STACK_BYTES)
    threading.Thread(target=_work, args=(job, channel), daemon=True).start()
    # Generated code runs without the interpreter's lock, so this sees the parent go.
    sys.stdin.buffer.read()
    os._exit(1)


if __name__ == "__main__":
    main()
