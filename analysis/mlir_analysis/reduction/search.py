"""Tries each step on ever smaller groups of its items, until no step shrinks the program."""

from __future__ import annotations

import hashlib
from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from typing import Any, NamedTuple

from mlir_analysis.cancellation import checkpoint
from mlir_analysis.reduction.cutting import Cut, Repair, mended
from mlir_analysis.reduction.program import Program
from mlir_analysis.reduction.steps import Step, steps
from mlir_analysis.reduction.trimming import tidied
from mlir_analysis.settings import Settings


class Verdict(NamedTuple):
    holds: bool  # The text fails as the original does.
    place: tuple[int, int] | None = None  # The line and column of its error, from 0.


class _Candidate(NamedTuple):
    program: Program
    start: int  # The first of the items that it lacks.
    repair: Repair | None


class Reduction:
    """`judge` is given up to `width` texts at a time. The result doesn't depend on `width`."""

    def __init__(
        self,
        text: str,
        settings: Settings,
        original: Verdict,
        judge: Callable[[Sequence[str]], Sequence[Verdict]],
        width: int = 1,
        on_smaller: Callable[[str], None] = lambda _: None,
    ) -> None:
        self.best = Program(text, settings)
        self.step_name = ""
        self._verdict, self._judge, self._width = original, judge, width
        self._on_smaller = on_smaller
        self._rejected: set[bytes] = set()
        self._repair: Repair | None = None  # The last that worked where it made a difference.

    def run(self) -> str:
        before = None
        while self.best is not before:
            before = self.best
            for step in steps(self._current):
                self.step_name = step.name
                self._exhaust(step)
        if (text := tidied(self.best.text)) != self.best.text:
            self._accept_first(iter([_Candidate(Program(text, self.best.settings), 0, None)]))
        return self.best.text

    def _current(self) -> tuple[Program, int | None]:
        if self._verdict.place is None:
            return self.best, None
        line, column = self._verdict.place
        return self.best, min(
            self.best.document.lines.line_start(line) + column, len(self.best.text)
        )

    def _exhaust(self, step: Step[Any]) -> None:
        """Go from the end, so that a value's users are gone by the time that it is tried."""
        items = step.items(self.best)
        size = len(items) if step.in_groups else 1
        while items:
            end = len(items)
            while accepted := self._accept_first(self._candidates(step, items[:end], size)):
                items = step.items(self.best)
                end = accepted.start
            if size == 1:
                return
            size = (min(size, len(items)) + 1) // 2

    def _candidates(self, step: Step[Any], items: Sequence[Any], size: int) -> Iterator[_Candidate]:
        best, offered = self.best, set()
        for end in range(len(items), 0, -max(1, size)):
            start = max(0, end - size)
            for text, repair in self._texts(step.without(best, items[start:end]), size):
                checkpoint()
                if (digest := _digest(text)) not in self._rejected and digest not in offered:
                    offered.add(digest)
                    program = Program(text, best.settings)
                    # IR that we can see to be broken is not worth a call of the compiler.
                    if program.size < best.size and not program.faults - best.faults:
                        yield _Candidate(program, start, repair)

    def _texts(self, change: str | Cut | None, size: int) -> list[tuple[str, Repair | None]]:
        """Once a repair has worked, the others are tried only for single items."""
        if not isinstance(change, Cut):
            return [] if change is None else [(change, None)]
        repairs = sorted(Repair, key=lambda repair: repair is not self._repair)
        texts = {repair: text for repair in repairs if (text := mended(self.best, change, repair))}
        is_choice = len(set(texts.values())) > 1
        found = [(text, repair if is_choice else None) for repair, text in texts.items()]
        return found[:1] if self._repair and size > 1 else found

    def _accept_first(self, candidates: Iterator[_Candidate]) -> _Candidate | None:
        while batch := list(islice(candidates, self._width)):
            verdicts = self._judge([each.program.text for each in batch])
            for candidate, verdict in zip(batch, verdicts, strict=True):
                if verdict.holds:
                    self.best, self._verdict = candidate.program, verdict
                    self._repair = candidate.repair or self._repair
                    self._on_smaller(self.best.text)
                    return candidate
                self._rejected.add(_digest(candidate.program.text))
        return None


def _digest(text: str) -> bytes:
    return hashlib.blake2b(text.encode(errors="surrogateescape"), digest_size=16).digest()
