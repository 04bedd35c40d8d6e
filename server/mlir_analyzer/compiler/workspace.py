"""The scratch folder, time limit and progress that all the compiles of one job share."""

from __future__ import annotations

import contextlib
import itertools
import os
import shutil
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import IO, NamedTuple

from mlir_analysis.errors import UserError
from mlir_analyzer import processes
from mlir_analyzer.compiler.invocation import Invocation

Progress = Callable[[str], object]
_LEAST_FREE_BYTES = 128 << 20


class Compile(NamedTuple):
    finished: processes.Finished
    stdout: Path
    stderr: Path

    @property
    def succeeded(self) -> bool:
        return self.finished.succeeded

    def first_words(self) -> str:
        """The start of what it printed on standard error."""
        with open(self.stderr, errors="replace") as stream:
            return " ".join(stream.read(400).strip().split("\n")[:2])


class Workspace:
    def __init__(self, folder: Path, timeout: float | None, progress: Progress) -> None:
        self._folder, self._timeout, self.progress = folder, timeout, progress
        self._numbers = itertools.count()
        self.meanwhile: list[Callable[[], object]] = []  # Work to do while the next compiler runs.

    def new_folder(self) -> Path:
        folder = self._folder / str(next(self._numbers))
        folder.mkdir()
        return folder

    def compile(self, command: Invocation, doing: str, patience: float | None = None) -> Compile:
        """Running out of `patience`, in seconds, is a failure. Running out of time is an error."""
        folder, started = self.new_folder(), time.monotonic()
        shown = -1

        def poll() -> None:
            nonlocal shown
            while self.meanwhile:
                self.meanwhile.pop()()
            if (seconds := int(time.monotonic() - started)) > shown:
                shown = seconds
                self.progress(f"{doing} ({seconds} s)" if seconds else doing)
                if seconds and shutil.disk_usage(folder).free < _LEAST_FREE_BYTES:
                    raise UserError(f"{self._folder.parent} is full; set TMPDIR to a larger disk")

        def sink(name: str) -> IO[bytes]:
            return open(folder / name, "wb")

        with sink("stdout") as stdout, sink("stderr") as stderr:
            finished = processes.run(
                command.words,
                cwd=command.cwd,
                env=command.env,
                stdin=command.stdin,
                stdout=stdout,
                stderr=stderr,
                time_limit=min(filter(None, (self._timeout, patience)), default=None),
                poll=poll,
            )
        if finished.timed_out and patience is None:
            raise UserError(
                f"{command.program} was stopped at the time limit of {self._timeout:g} s"
            )
        return Compile(finished, folder / "stdout", folder / "stderr")

    def compile_aside(self, command: Invocation, doing: str, *flags: str) -> Compile:
        """Compile with further flags, and write none of the user's files."""
        output = self.new_folder() / os.path.basename(command.output or "output")
        return self.compile(command.writing_to(output).with_flags(*flags), doing)


@contextlib.contextmanager
def workspace(timeout: float | None, progress: Progress) -> Iterator[Workspace]:
    """The folder is removed however the job ends, SIGTERM included."""
    with processes.stop_on_signals(), tempfile.TemporaryDirectory(prefix="mlir-analyzer-") as name:
        yield Workspace(Path(name), timeout, progress)
