"""What a program shows on each set of inputs, as the child records it for a comparison."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

from mlir_analyzer.runner.job import Failure

if TYPE_CHECKING:
    from mlir_analysis.codegen.encoding import Array

PRINTED = "the printed numbers"


class Shown(NamedTuple):
    """An argument, a result, a memref argument after the call, or something printed."""

    name: str
    element: str
    numbers: Array


class Trial(NamedTuple):
    inputs: list[Shown]
    outputs: list[Shown]
    failure: Failure | None


class Observation(NamedTuple):
    trials: list[Trial]
    failure: Failure | None  # Why there are no trials, or no more.
    is_compiled: bool
    seconds: float
