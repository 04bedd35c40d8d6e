"""The results of our commands. They go to the client with their fields' names in camel case."""

from __future__ import annotations

import attrs
from lsprotocol import types

from mlir_analysis.engine.memory import Totals


@attrs.frozen
class Function:
    name: str
    type: str
    range: types.Range


@attrs.frozen
class Functions:
    version: int
    functions: list[Function]


@attrs.frozen
class Figures:
    allocations: int
    copies: int
    stack_bytes: int | None  # None if there is no bound.


def figures_of(totals: Totals) -> tuple[int, int, int | None]:
    return totals.allocations, totals.copies, totals.stack_bytes


@attrs.frozen
class Stop:
    range: types.Range
    message: str


@attrs.frozen
class StepFinding:
    range: types.Range
    code: str
    severity: str
    message: str


@attrs.frozen
class Step(Figures):
    name: str
    changed: bool
    failed: bool
    culprit: str | None
    range: types.Range | None
    stops: list[Stop]
    findings: list[StepFinding]
    op: str | None = None  # For a real pass: what it ran on, and the figures of that before it.
    before: Figures | None = None


@attrs.frozen
class Compiled:
    succeeded: bool
    verdict: str
    notes: list[str]


@attrs.frozen
class Pipeline:
    kind: str
    version: int
    target: str
    function: str | None
    input: Figures | None
    steps: list[Step]
    compiled: Compiled | None = None


@attrs.frozen
class Sides:
    version: int
    name: str
    before: str
    after: str


@attrs.frozen
class Plot:
    version: int
    svg: str


@attrs.frozen
class RunStats:
    compile_seconds: float
    run_seconds: float
    allocations: int
    allocated_bytes: int
    peak_bytes: int
    copies: int
    copied_bytes: int


@attrs.frozen
class RunFailure:
    kind: str
    message: str
    line: int | None


@attrs.frozen
class KeptResult:
    name: str
    path: str
    is_abridged: bool


@attrs.frozen
class Run:
    function: str | None
    text: str
    output: str
    results: list[str]
    kept: list[KeptResult]
    notes: list[str]
    stats: RunStats | None
    stats_after_fixes: RunStats | None
    failure: RunFailure | None
