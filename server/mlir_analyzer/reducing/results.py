"""Tells whether a compiler has changed what a program computes."""

from __future__ import annotations

from functools import lru_cache
from pathlib import Path

from mlir_analysis.history.snapshot import for_dumps
from mlir_analysis.settings import Settings
from mlir_analyzer.files import read_file
from mlir_analyzer.processes import Finished
from mlir_analyzer.reducing.failures import Failure, NoFailure, failure_of
from mlir_analyzer.runner.comparison import Comparison, Reference, Ruling

_KEPT_COMPARISONS = 64


class ChangedResults:
    """Judges a run by running its input, and the IR that it gave, on the same inputs."""

    def __init__(self, settings: Settings, asked: Comparison) -> None:
        self._settings, self._asked = for_dumps(settings), asked
        # The command is run again on one file to see that it is steady, which we needn't do.
        self._compare = lru_cache(maxsize=_KEPT_COMPARISONS)(self._compared)

    def __call__(self, done: Finished, path: Path, output: Path | None) -> Failure | NoFailure:
        if isinstance(failure := failure_of(done, path, None), Failure):
            return NoFailure(f"the command fails, so it has no results: {failure.description}")
        printed = output.read_bytes() if output else done.stdout
        if not printed.strip() or b"\0" in printed:
            return NoFailure("the command must print MLIR as text, or write it to its -o")
        return self._compare(read_file(str(path)).text, printed.decode(errors="replace"))

    def _compared(self, text: str, compiled: str) -> Failure | NoFailure:
        before = Reference(text, self._asked.entry, self._settings, self._asked)
        if before.flaw is not None:
            return NoFailure(f"the program proves nothing as it is: {before.flaw.message}")
        ruling, change, cannot_run = before.judge(compiled)
        if change is not None:
            return Failure(change.message, "now traps" if "failure" in change.data else "changed")
        if ruling is Ruling.SAME:
            return NoFailure("the command doesn't change the results")
        why = cannot_run.message if cannot_run else "it has other arguments or results"
        return NoFailure(f"the command's output can't be compared: {why}")
