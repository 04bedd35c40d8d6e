"""Compares what two versions of a program give on the same inputs. Any thread may call it."""

from __future__ import annotations

import pickle
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from enum import Enum, auto
from typing import TYPE_CHECKING, NamedTuple

from mlir_analysis.cancellation import checkpoint
from mlir_analysis.settings import Settings
from mlir_analyzer.runner.job import Failure, FailureKind, Job
from mlir_analyzer.runner.launch import run_job
from mlir_analyzer.runner.observation import PRINTED, Observation, Shown, Trial

if TYPE_CHECKING:
    from mlir_analysis.codegen.encoding import Array

# Enough for sums in another order, and far less than a lost term costs.
RELATIVE_TOLERANCES = {"f64": 1e-9, "f32": 1e-4, "f16": 2e-2, "bf16": 1e-1}
_MOST_SHOWN = 16  # Elements of an input.
_PATIENCE = 20  # A program that takes this many times as long as before has stopped ending.


@dataclass(frozen=True)
class Comparison:
    """What the user asks for. All but the tolerances mean what they do in a `Job`."""

    entry: str | None = None
    inputs: tuple[str, ...] = ()
    seed: int = 0
    dynamic_size: int = Job.dynamic_size
    rtol: float | None = None  # None takes that of the element type.
    atol: float | None = None  # None takes `rtol` times the median size of the earlier elements.
    timeout: float | None = Job.timeout


class Change(NamedTuple):
    message: str
    inputs: list[str]  # In the notation of `--input`, cut short if long.
    data: dict[str, object]  # For JSON.
    line: int | None = None  # Of the later program, from 0, if it traps there.


class Ruling(Enum):
    SAME = auto()
    CHANGED = auto()
    OTHER_SIGNATURE = auto()
    CANNOT_RUN = auto()


class Judgement(NamedTuple):
    ruling: Ruling
    change: Change | None = None
    failure: Failure | None = None  # Why it can't be run.


class Reference:
    """The earlier program's results, against which any number of later ones can be judged."""

    def __init__(self, text: str, entry: str | None, settings: Settings, asked: Comparison) -> None:
        self._asked = asked
        self._job = Job(
            text, settings, entry, asked.inputs, seed=asked.seed, dynamic_size=asked.dynamic_size,
            sanitize=True, timeout=asked.timeout,
        )  # fmt: skip
        self._seen = seen = _observe(self._job)
        if not seen.trials and seen.is_compiled and _has_timed_out(seen):
            self._job = replace(self._job, sanitize=False)
            self._seen = _observe(self._job)

    @property
    def is_sanitized(self) -> bool:
        """False if the sanitizer made it too slow."""
        return self._job.sanitize

    @property
    def is_compiled(self) -> bool:
        return self._seen.is_compiled

    @property
    def sound_trials(self) -> int:
        return sum(trial.failure is None for trial in self._seen.trials)

    @property
    def flaw(self) -> Failure | None:
        """Why it proves nothing: it can't be run, or it has a fault on every set of inputs."""
        if self.sound_trials:
            return None
        return next((trial.failure for trial in self._seen.trials), self._seen.failure)

    def judge(self, text: str) -> Judgement:
        job = replace(self._job, text=text, most_trials=len(self._seen.trials))
        judgement = self._against(_observe(job))
        if judgement.change and "out-of-bounds" in judgement.change.message:
            # A pass may take a slice past the end, and then use only the part that exists.
            unchecked = self._against(_observe(replace(job, checks=False, sanitize=True)))
            if unchecked.ruling is Ruling.SAME:
                return unchecked
        return judgement

    def _against(self, later: Observation) -> Judgement:
        for number, old in enumerate(self._seen.trials):
            if number == len(later.trials):
                return self._cut_short(old, later)
            new = later.trials[number]
            if not _fit(old, new):
                return Judgement(Ruling.OTHER_SIGNATURE)
            if old.failure is None and (change := _change(old, new, self._asked)):
                return Judgement(Ruling.CHANGED, change)
        return Judgement(Ruling.SAME)

    def _cut_short(self, old: Trial, later: Observation) -> Judgement:
        if later.is_compiled and _has_timed_out(later) and old.failure is None:
            if later.seconds > _PATIENCE * self._seen.seconds:
                message = f"the program no longer ends within {self._job.timeout:g} s"
                return Judgement(Ruling.CHANGED, Change(message, _spelled(old.inputs), {}))
        elif later.is_compiled and later.failure and later.failure.kind is FailureKind.REFUSED:
            return Judgement(Ruling.OTHER_SIGNATURE)  # The user's inputs no longer fit.
        return Judgement(Ruling.CANNOT_RUN, failure=later.failure)


def _has_timed_out(seen: Observation) -> bool:
    return seen.failure is not None and seen.failure.kind is FailureKind.TIMEOUT


def _observe(job: Job) -> Observation:
    def is_cancelled() -> bool:
        checkpoint()
        return False

    records: list[Trial | None] = []
    with tempfile.NamedTemporaryFile(prefix="mlir-analyzer-") as file:
        started = time.monotonic()
        failure = run_job(replace(job, record_in=file.name), is_cancelled).failure
        with suppress(EOFError, pickle.UnpicklingError):  # The last may be cut short.
            while True:
                records.append(pickle.load(file))
    trials = [record for record in records if record is not None]
    return Observation(trials, failure, bool(records), time.monotonic() - started)


def _fit(old: Trial, new: Trial) -> bool:
    """Whether the two took the same inputs, and have results that can be paired."""

    def given(trial: Trial) -> list[object]:
        return [
            (
                each.numbers.dtype,
                each.numbers.shape,
                each.numbers.tolist() if each.numbers.dtype == object else each.numbers.tobytes(),
            )
            for each in trial.inputs
        ]

    def results(trial: Trial) -> list[object]:
        return [
            (r.numbers.ndim, r.element in RELATIVE_TOLERANCES)
            for r in trial.outputs
            if r.name.startswith("result")
        ]

    return given(old) == given(new) and bool(
        old.failure or new.failure or results(old) == results(new)
    )


def _change(old: Trial, new: Trial, asked: Comparison) -> Change | None:
    inputs = _spelled(old.inputs)
    if new.failure is not None:
        message = f"the program now fails: {new.failure.message}"
        return Change(message, inputs, {"failure": new.failure.message}, new.failure.line)
    for before, after, start in _pairs(old.outputs, new.outputs):
        a, b = before.numbers, after.numbers
        data: dict[str, object] = {"value": before.name}
        if a.shape != b.shape:
            shapes = {"before": list(a.shape), "after": list(b.shape)}
            what = "count" if before.name == PRINTED else "shape"
            message = (
                f"the {what} of {before.name} changes from {shapes['before']} to {shapes['after']}"
            )
            return Change(message, inputs, data | shapes)
        if (index := _first_difference(before, after, asked)) is not None:
            place = [n + start for n in index]
            was, now = (str(array[index])[:200] for array in (a, b))
            where = f"element {place} of {before.name}" if place else before.name
            data |= {"index": place, "before": was, "after": now}
            return Change(f"{where} changes from {was} to {now}", inputs, data)
    return None


def _pairs(old: Sequence[Shown], new: Sequence[Shown]) -> Iterator[tuple[Shown, Shown, int]]:
    """Outputs of one name, and the index at which they start. An argument that is a tensor on one
    side has no counterpart."""
    import numpy as np

    named = {shown.name: shown for shown in new if shown.name != PRINTED}
    yield from ((shown, named[shown.name], 0) for shown in old if shown.name in named)
    earlier, later = ([s for s in side if s.name == PRINTED] for side in (old, new))
    stream = np.concatenate([s.numbers.astype(object) for s in later] or [np.zeros(0, object)])
    start = 0
    for shown in earlier:
        part = stream[start : start + shown.numbers.size]
        if part.size < shown.numbers.size:
            break
        is_float = shown.element in RELATIVE_TOLERANCES
        yield (
            shown,
            shown._replace(numbers=part.astype(shown.numbers.dtype) if is_float else part),
            start,
        )
        start += part.size
    counts = sum(shown.numbers.size for shown in earlier), stream.size
    yield Shown(PRINTED, "", np.zeros(counts[0])), Shown(PRINTED, "", np.zeros(counts[1])), 0


def _first_difference(before: Shown, after: Shown, asked: Comparison) -> tuple[int, ...] | None:
    import numpy as np

    a, b = before.numbers, after.numbers
    differs: Array = np.asarray(a != b)
    if before.element in RELATIVE_TOLERANCES:
        a, b = a.astype(float), b.astype(float)
        usual = max(RELATIVE_TOLERANCES.get(shown.element, 0) for shown in (before, after))
        rtol = usual if asked.rtol is None else asked.rtol
        sizes = np.abs(a[np.isfinite(a) & (a != 0)])
        atol = rtol * (np.median(sizes) if sizes.size else 0) if asked.atol is None else asked.atol
        differs = ~np.isclose(b, a, rtol, atol, equal_nan=True)
    if not differs.any():
        return None
    return tuple(map(int, np.unravel_index(np.argmax(differs), a.shape)))


def _spelled(inputs: Sequence[Shown]) -> list[str]:
    def spell(shown: Shown) -> str:
        numbers = shown.numbers.ravel()
        words = [str(int(n)) if shown.element == "i1" else str(n) for n in numbers[:_MOST_SHOWN]]
        type_ = "x".join([*map(str, shown.numbers.shape), shown.element])
        return f"{type_}={' '.join(words)}{' ...' * (numbers.size > _MOST_SHOWN)}"

    return list(map(spell, inputs))
