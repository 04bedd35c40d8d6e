"""A log's passes one by one. Listing them reads no IR; a step is analysed when it is asked."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from enum import Enum, auto
from functools import cached_property

from mlir_analysis.cancellation import checkpoint
from mlir_analysis.engine.memory import Totals, add_totals, totals
from mlir_analysis.history.blame import Blame
from mlir_analysis.history.log import Dump
from mlir_analysis.history.printed import digest, without_locations
from mlir_analysis.history.snapshot import Snapshot
from mlir_analysis.history.tracking import History
from mlir_analysis.history.verdict import settings_for
from mlir_analysis.history.versions import (
    Pick,
    Symbol,
    Version,
    composed_functions,
    composed_text,
)
from mlir_analysis.settings import Settings

_MAY_ALLOCATE_OR_COPY = re.compile(r"\.(?:alloc|realloc|local_alloc|empty|clone|copy)")
_NOTHING = Totals(0, 0, 0, 0, 0)


class Reading(Enum):
    """What a dump says of the change that its pass made."""

    SINCE_LAST = auto()  # It shows the result.
    UNTIL_NEXT = auto()  # It shows what the pass was given, and later dumps show the result.
    UNCHANGED = auto()


class Steps:
    """Makes the steps of one log, and remembers the figures of each distinct function."""

    def __init__(self, history: History, settings: Settings, blames: Iterable[Blame] = ()) -> None:
        self.history, self._settings = history, settings_for(history.log, settings)
        self._blames = list(blames)
        self._by_version: dict[Version, Totals | None] = {}
        self._by_text: dict[int, Totals | None] = {}

    def of_dumps(self) -> list[Step]:
        """One for each dump, which is compared with what the log had of its op until then."""
        return [Step(self, dump, Reading.SINCE_LAST) for dump in self.history.log.dumps]

    def of_passes(self, function: str | None = None) -> list[Step]:
        """One for each run of a pass, in the order in which they ended.

        A pass that runs others comes after them, with only the change that it made itself.
        """
        dumps = self.history.log.dumps
        started: dict[str, list[Dump]] = defaultdict(list)
        paired = set()
        for dump in dumps:
            if dump.header.when == "Before":
                started[dump.header.pass_name].append(dump)
            elif started[dump.header.pass_name]:
                paired.add(started[dump.header.pass_name].pop())
        # Beside such pairs, a dump with none after it is that of a pass that changed nothing.
        lone = Reading.UNCHANGED if paired else Reading.UNTIL_NEXT
        steps = [
            Step(self, dump, lone if dump.header.when == "Before" else Reading.SINCE_LAST)
            for dump in dumps
            if dump not in paired
        ]
        for blame in self._blames:
            if step := _step_of(blame, steps):
                step.blames.append(blame)
        return steps if function is None else self._narrowed(steps, function)

    def _narrowed(self, steps: list[Step], name: str) -> list[Step]:
        held: dict[Dump, list[Symbol]] = defaultdict(list)
        for function in self.history.functions():
            if any(version.part.name == name for version in function.versions):
                for version in function.versions:
                    held[version.dump].append(function)
        return [
            Step(self, step.dump, step.reading, [b for b in step.blames if b.function == name], f)
            for step in steps
            for f in held[step.dump]
        ]

    def totals(self, version: Version, pick: Pick) -> Totals | None:
        parts = [self._function_totals(function) for function in composed_functions(version, pick)]
        known = [part for part in parts if part is not None]
        return add_totals(known) if len(known) == len(parts) else None

    def _function_totals(self, function: Version) -> Totals | None:
        if function not in self._by_version:
            checkpoint()
            text = function.text
            key = digest(text) if _MAY_ALLOCATE_OR_COPY.search(text) else 0
            if key not in self._by_text:
                self._by_text[key] = self._measure(function) if key else _NOTHING
            self._by_version[function] = self._by_text[key]
        return self._by_version[function]

    def _measure(self, function: Version) -> Totals | None:
        snapshot = Snapshot(function, self._settings)
        return None if snapshot.has_cycle else totals(snapshot.function, self._settings.target)


def _step_of(blame: Blame, steps: list[Step]) -> Step | None:
    """The run of the pass to blame; for a finding that the input has, the first step."""
    if blame.first is None:
        return next((step for step in steps if step.dump is blame.last), None)
    until = [step for step in steps if step.dump.index <= blame.first.index]
    if blame.cause is None or not until:
        return next(iter(steps), None)
    return next((step for step in reversed(until) if step.name == blame.cause), until[-1])


@dataclass(eq=False)
class Step:
    """One pass on one op. Its texts have no locations and no aliases, so that they diff cleanly."""

    steps: Steps
    dump: Dump
    reading: Reading
    blames: list[Blame] = field(default_factory=list)  # The findings that it brought in.
    function: Symbol | None = None  # If it is narrowed to one function of its dump.

    @property
    def name(self) -> str:
        return self.dump.header.pass_name

    @property
    def failed(self) -> bool:
        return self.dump.header.failed

    @cached_property
    def _symbol(self) -> Symbol | None:
        top = self.steps.history.top(self.dump)
        return self.function or (top.symbol if top else None)

    @property
    def scope(self) -> str:
        """The op that the pass ran on, such as `func.func @main`."""
        version = self._symbol.before(self.dump.index + 1) if self._symbol else None
        if version is None:
            return ""
        return version.part.kind + (f" @{version.part.name}" if version.part.name else "")

    def _pick_before(self, symbol: Symbol) -> Version | None:
        return symbol.before(self.dump.index + (self.reading is not Reading.SINCE_LAST))

    def _pick_after(self, symbol: Symbol) -> Version | None:
        following = self.dump.index + 1
        if self.reading is not Reading.UNTIL_NEXT:
            return symbol.before(following)
        self.steps.history.top(self.steps.history.log.dumps[-1])
        return symbol.since(following) or symbol.before(following)

    def _text(self, pick: Pick) -> str | None:
        version = pick(self._symbol) if self._symbol else None
        return without_locations(composed_text(version, pick)) if version else None

    def _totals(self, pick: Pick) -> Totals | None:
        version = pick(self._symbol) if self._symbol else None
        return self.steps.totals(version, pick) if version else None

    def before(self) -> str | None:
        """None if no earlier dump shows the op."""
        return self._text(self._pick_before)

    def after(self) -> str:
        """A dump that can't be read is given as it is."""
        return self._text(self._pick_after) or self.steps.history.log.text(self.dump)

    @cached_property
    def changed(self) -> bool:
        before = None if self.reading is Reading.UNCHANGED else self.before()
        return before is not None and digest(before) != digest(self.after())

    def totals_before(self) -> Totals | None:
        return self._totals(self._pick_before)

    def totals(self) -> Totals | None:
        """After the pass. None if the IR can't be read."""
        return self._totals(self._pick_after)
