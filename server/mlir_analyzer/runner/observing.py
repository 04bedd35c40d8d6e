"""Runs one program on several sets of inputs, and records all that it shows. For the child."""

from __future__ import annotations

import itertools
import pickle
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import IO

import numpy as np

from mlir_analysis.codegen.encoding import Array, decode
from mlir_analysis.codegen.native import object_code
from mlir_analysis.codegen.program import Options, Trapped
from mlir_analysis.engine.document import Document
from mlir_analysis.ir.types import MemRefType, Type
from mlir_analyzer.runner.building import Build, build
from mlir_analyzer.runner.inputs import make_arguments, scalar_of
from mlir_analyzer.runner.jit import Executable
from mlir_analyzer.runner.job import Failure, Job
from mlir_analyzer.runner.observation import PRINTED, Shown, Trial
from mlir_analyzer.runner.runtime import Runtime

# Each trial's size for a `?`, as a step from the job's, and whether its integers may be negative.
_TRIALS = ((0, False), (-3, True), (5, False), (-7, True), (9, True), (-4, False))
_MOST_PRINTED = 1 << 22  # Numbers, or characters.
_CLOCK_STEP = 1_000_000  # Nanoseconds.


def record_trials(
    job: Job, document: Document, file: IO[bytes], failure: Callable[[Exception], Failure]
) -> None:
    """Writes None once the program is compiled, then each `Trial` as it ends."""

    def write(record: Trial | None) -> None:
        pickle.dump(record, file)
        file.flush()

    options = Options(job.checks, job.memory_limit, job.sanitize, follows_poison=job.sanitize)
    built = build(document, job.entry, options)
    image = object_code(built.program)
    write(None)
    for arguments in _inputs(job, built):
        types = built.written.inputs
        given = [
            _shown(f"argument {n}", *pair)
            for n, pair in enumerate(zip(types, arguments, strict=True))
        ]
        try:
            write(Trial(given, _run(built, image, arguments), None))
        except Trapped as trap:
            write(Trial(given, [], failure(trap)))


def _inputs(job: Job, built: Build) -> Iterator[list[Array]]:
    is_random = len(job.inputs) < len(built.written.inputs) or any(
        spec.endswith("=random") for spec in job.inputs
    )
    for number, (step, is_signed) in enumerate(_TRIALS[: job.most_trials if is_random else 1]):
        size = job.dynamic_size if job.inputs else max(1, job.dynamic_size + step)
        varied = replace(job, seed=job.seed + number, dynamic_size=size, signed_integers=is_signed)
        yield make_arguments(varied, built.written.inputs, f"@{built.name}{built.written}")[0]


def _shown(name: str, type_: Type, stored: Array) -> Shown:
    element = scalar_of(type_)
    return Shown(name, element.text, np.array(decode(stored, element)))


class _Recorder(Runtime):
    """Printed numbers form one sequence, since a pass may print a vector lane by lane."""

    def __init__(self) -> None:
        super().__init__(lambda _: None, replayed_clock=itertools.count(_CLOCK_STEP, _CLOCK_STEP))
        self.numbers: list[Shown] = []
        self.words = ""
        self._count = 0

    def on_text(self, text: str) -> None:
        if len(self.words) < _MOST_PRINTED:
            self.words += "".join(c for c in text if c not in "(), \n")

    def on_numbers(self, stored: Array, element: Type) -> None:
        if self._count < _MOST_PRINTED:
            self._count += stored.size
            self.numbers.append(_shown(PRINTED, element, stored.ravel()))


def _run(built: Build, image: bytes, arguments: list[Array]) -> list[Shown]:
    """It is linked anew, so that its globals start afresh."""
    executable, recorder = Executable(built.program, built.lowered.inputs, image), _Recorder()
    placed = executable.place(arguments)
    executable.call(placed, recorder)
    results = enumerate(zip(built.written.results, recorder.results, strict=True))
    shown = [_shown(f"result {n}", *pair) for n, pair in results]
    for number, type_ in enumerate(built.written.inputs):
        if isinstance(type_, MemRefType):
            shown.append(_shown(f"argument {number} afterwards", type_, placed.arrays[number]))
    return [*shown, *recorder.numbers, Shown("the printed text", "text", np.array(recorder.words))]
