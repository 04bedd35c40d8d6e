"""Carries out a job in this process. It can crash or hang, so only the child and tests call it."""

from __future__ import annotations

import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import NamedTuple

import numpy as np

from mlir_analysis.codegen.encoding import Array, decode
from mlir_analysis.codegen.native import optimize
from mlir_analysis.codegen.program import CannotLower, Options, State, Trapped
from mlir_analysis.engine.document import Document
from mlir_analysis.engine.fixing import fix_document
from mlir_analysis.errors import UserError
from mlir_analysis.ir.registry import lookup
from mlir_analysis.ir.types import MemRefType, Type
from mlir_analysis.wording import counted
from mlir_analyzer.runner.building import Build, build
from mlir_analyzer.runner.inputs import make_arguments, scalar_of
from mlir_analyzer.runner.jit import Executable
from mlir_analyzer.runner.job import Failure, FailureKind, Job, Outcome, Remark, Stats
from mlir_analyzer.runner.observing import record_trials
from mlir_analyzer.runner.printing import show_array
from mlir_analyzer.runner.runtime import Runtime, comparable_bytes

_MOST_NOTES = 1000
_MOST_KEPT_BYTES = 256 << 20


class _Produced(NamedTuple):
    """A result, or a memref argument as the call left it."""

    name: str
    type: Type
    stored: Array

    def bits(self) -> bytes:
        return comparable_bytes(self.stored, scalar_of(self.type))

    def show(self) -> str:
        return f"{self.name}: {self.type}\n{show_array(self.stored, scalar_of(self.type))}"


class _Run(NamedTuple):
    results: list[_Produced]
    buffers: dict[int, _Produced]  # By argument.
    stats: Stats
    leak: Trapped | None


def execute(
    job: Job,
    write: Callable[[str], object],
    on_progress: Callable[[Outcome], object] = lambda _: None,
) -> Outcome:
    """`on_progress` gets what is known just before generated code runs, in case it never ends."""
    outcome, started = Outcome(), time.perf_counter()
    document = Document(job.text, job.settings)
    try:
        if job.record_in is None:
            _Session(job, outcome, write, on_progress).run(document, started)
        else:
            with open(job.record_in, "wb") as file:
                record_trials(
                    job, document, file, partial(_failure, FailureKind.TRAP, document=document)
                )
    except (Trapped, UserError) as error:
        kind = FailureKind.TRAP if isinstance(error, Trapped) else FailureKind.REFUSED
        outcome.failure = _failure(kind, error, document)
    return outcome


def _failure(kind: FailureKind, error: Exception, document: Document) -> Failure:
    offset = error.offset if isinstance(error, Trapped | CannotLower) else None
    line, column = (None, None) if offset is None else document.lines.position(offset)
    related = error.related if isinstance(error, Trapped) else ()
    remarks = tuple(Remark(*document.lines.position(at), text) for at, text in related)
    unknown = None
    if isinstance(error, CannotLower) and offset is not None and "not valid" not in str(error):
        name = document.source.statement_at(offset).name
        unknown = name if "." in name and lookup(name) is None else None
    return Failure(kind, str(error), line, column, remarks, unknown)


class _Session:
    def __init__(
        self,
        job: Job,
        outcome: Outcome,
        write: Callable[[str], object],
        on_progress: Callable[[Outcome], object],
    ) -> None:
        self._job, self._outcome = job, outcome
        self._write, self._on_progress = write, on_progress
        self._options = Options(job.checks, job.memory_limit, job.sanitize)

    def run(self, document: Document, started: float) -> None:
        job, outcome = self._job, self._outcome
        built = build(document, job.entry, self._options)
        outcome.entry = built.name
        if job.emit_llvm:
            self._write(str(optimize(built.program)))
            return
        building = time.perf_counter() - started
        entry = f"@{built.name}{built.written}"
        if job.outputs and len(job.outputs) != len(built.written.results):
            raise UserError(f"wrong number of outputs: got {len(job.outputs)} for {entry}")
        for spec in job.outputs:
            if spec not in ("", "-") and not (spec.startswith("@") and spec[1:]):
                raise UserError(f"the output '{spec}' is not like @r.npy, - or an empty string")
        arguments, outcome.notes = make_arguments(job, built.written.inputs, entry)
        if built.ignored_errors:
            errors = counted(built.ignored_errors, "error")
            self._note(f"ignored {errors} in code that @{built.name} can't reach")
        self._on_progress(outcome)
        runtime = Runtime(self._write, self._note)
        run = self._call(built, arguments, runtime, building)
        outcome.stats = run.stats
        self._deliver(run, arguments)
        if run.leak is not None:
            outcome.failure = _failure(FailureKind.LEAK, run.leak, document)
        if job.check_fixes:
            self._on_progress(outcome)
            if difference := self._difference_after_fixes(document, arguments, runtime, run):
                outcome.failure = Failure(
                    FailureKind.FIXES_DIFFER, f"after the fixes, {difference}"
                )

    def _note(self, text: str) -> None:
        if len(self._outcome.notes) < _MOST_NOTES:
            self._outcome.notes.append(text)

    def _call(
        self, built: Build, arguments: Sequence[Array], runtime: Runtime, building: float
    ) -> _Run:
        started = time.perf_counter()
        executable = Executable(built.program, built.lowered.inputs)
        compiling = building + time.perf_counter() - started
        placed = executable.place(arguments)
        call = executable.call(placed, runtime)
        counted = (
            State.ALLOCATIONS, State.ALLOCATED_BYTES, State.PEAK_BYTES,
            State.COPIES, State.COPIED_BYTES,
        )  # fmt: skip
        results = zip(built.written.results, runtime.results, strict=True)
        return _Run(
            [_Produced(f"result {n}", type_, stored) for n, (type_, stored) in enumerate(results)],
            {
                n: _Produced(f"argument {n} afterwards", type_, placed.arrays[n])
                for n, type_ in enumerate(built.written.inputs)
                if isinstance(type_, MemRefType)
            },
            Stats(compiling, call.seconds, *(call.counters[word] for word in counted)),
            call.leak,
        )

    def _deliver(self, run: _Run, arguments: Sequence[Array]) -> None:
        for result, spec in zip(
            run.results, self._job.outputs or "-" * len(run.results), strict=True
        ):
            if spec == "-":
                self._show(result)
            elif spec:
                _save(result, spec[1:])
        for number, buffer in run.buffers.items():
            if buffer.stored.tobytes() != arguments[number].tobytes():
                self._show(buffer)

    def _show(self, result: _Produced) -> None:
        self._outcome.results.append(result.show())
        if self._job.keep_in is not None and result.stored.nbytes <= _MOST_KEPT_BYTES:
            path = f"{self._job.keep_in}/{result.name.replace(' ', '-')}.npy"
            with suppress(UserError):  # NumPy has no such type, or the disk is full.
                _save(result, path)
                is_abridged = result.stored.size > np.get_printoptions()["threshold"]
                self._outcome.kept.append((result.name, path, is_abridged))

    def _difference_after_fixes(
        self, document: Document, arguments: Sequence[Array], runtime: Runtime, before: _Run
    ) -> str | None:
        fixed = fix_document(document)
        if fixed.refusal:
            raise UserError(fixed.refusal)
        if not fixed.applied:
            return None
        self._note(
            "fixed: " + ", ".join(f"{n} {rule}" for rule, n in sorted(fixed.applied.items()))
        )
        second = Runtime(lambda _: None, replayed_clock=runtime.clock_readings)
        started = time.perf_counter()
        try:
            text = Document(fixed.text, self._job.settings)
            built = build(text, self._outcome.entry, self._options)
            after = self._call(built, arguments, second, time.perf_counter() - started)
        except (Trapped, UserError) as error:
            return f"the program fails: {error}"
        self._outcome.stats_after_fixes = after.stats
        old, new = ([*run.results, *run.buffers.values()] for run in (before, after))
        for a, b in zip(old, new, strict=True):
            if a.bits() != b.bits():
                return f"{a.name} differs"
        return (
            "the printed values differ"
            if runtime.printed.digest() != second.printed.digest()
            else None
        )


def _save(result: _Produced, path: str) -> None:
    """A name that doesn't end in `.npy` gets the raw bytes, as with `iree-run-module`."""
    numbers = decode(result.stored, scalar_of(result.type))
    if path.endswith(".npy") and numbers.dtype == object:
        raise UserError(f"can't write {path}: NumPy has no type for {scalar_of(result.type)}")
    try:
        with open(path, "wb") as stream:
            if path.endswith(".npy"):
                np.save(stream, numbers)
            else:
                stream.write(result.stored.tobytes())
    except OSError as error:
        raise UserError(f"can't write {path}: {error.strerror}") from None
