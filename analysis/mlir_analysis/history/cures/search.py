"""Tries changes with the real compiler, and keeps those that it accepts."""

from __future__ import annotations

import contextlib
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator

from mlir_analysis.findings import TextEdit
from mlir_analysis.history.blame import Blame, Cure, SourceEdit
from mlir_analysis.history.cures.changes import Change, Ladder, Source
from mlir_analysis.history.cures.dispatch_regions import region_ladders
from mlir_analysis.history.cures.limit_flags import raised_limits
from mlir_analysis.history.cures.size_bounds import bound_ladders
from mlir_analysis.history.cures.tile_sizes import tile_ladders
from mlir_analysis.history.errors import CompilerError
from mlir_analysis.history.explanations import stated_figures

# Compiles a copy with the change, and gives the errors: none if the compiler accepts it.
Attempt = Callable[[Change], list[CompilerError]]

_MAX_MISSES = 4  # Compiles that one ladder may fail.
_MAX_STEPS_BACK = 3
_FUNCTION_NAME = re.compile(r"function '[^']*'")  # Moving an op renumbers the dispatches.


def _rule_fix_ladders(blame: Blame, source: Source) -> Iterator[Ladder]:
    """What `lint --fix` would do, if it sees the same fault on the same line of the source."""
    op = (
        source.op_at(blame.source)
        if blame.code != "compiler-error" and not blame.data.get("limit")
        else None
    )
    if op is not None:
        unit = source.document.unit_of(op)
        source.document.settle(only=unit)
        here = (f for f in unit.findings() if f.code == blame.code and f.span.start == op.start)
        if rungs := [Change(fix.title, fix.edits) for f in here for fix in f.fixes if fix.safe]:
            yield Ladder(rungs)


_KINDS = (_rule_fix_ladders, tile_ladders, bound_ladders, region_ladders)  # Least intrusive first.


class _OutOfCompiles(Exception):
    pass


class CureSearch:
    def __init__(self, source: Source | None, attempt: Attempt, max_compiles: int) -> None:
        """Without a source, only flags are tried."""
        self._source, self._attempt, self._max_compiles = source, attempt, max_compiles
        self._results: dict[object, list[CompilerError]] = {}
        self._reserved = 0
        self.ran_out = False

    @property
    def compiles(self) -> int:
        return len(self._results)

    def add_cures(self, blames: list[Blame]) -> None:
        """A cure makes the whole compile pass, so with several errors it has a part for each."""
        failing = [blame for blame in blames if blame.error is not None]
        flag = raised_limits(failing, self._source)
        last_resort = [flag] if flag and self._passes(flag) else []
        self._reserved = int(len(failing) > 1)  # For the parts together.
        parts = {blame: self._edits_for(blame, failing) for blame in failing}
        self._reserved = 0
        if len(failing) == 1:
            found = parts[failing[0]]
        else:
            joined = self._joined(parts)
            found = [joined] if joined and self._passes(joined) else []
        for blame in failing:
            blame.cures = [self._as_cure(change) for change in found + last_resort]

    def _errors(self, change: Change) -> list[CompilerError]:
        key = change.edits, change.flags
        if key not in self._results:
            if self.compiles >= self._max_compiles - self._reserved:
                self.ran_out = True
                raise _OutOfCompiles
            self._results[key] = self._attempt(change)
        return self._results[key]

    def _passes(self, change: Change) -> bool:
        with contextlib.suppress(_OutOfCompiles):
            return not self._errors(change)
        return False

    def _edits_for(self, blame: Blame, failing: list[Blame]) -> list[Change]:
        """At most one change of each kind that takes this error away and brings no other."""
        if self._source is None or blame.failed is None:
            return []
        others = Counter(
            _gist(other.error) for other in failing if other.error and other is not blame
        )

        def left_by(change: Change) -> list[CompilerError]:
            expected, left = others.copy(), []
            for error in self._errors(change):
                expected[_gist(error)] -= 1
                left += [error] * (expected[_gist(error)] < 0)
            return left

        found: list[Change] = []
        with contextlib.suppress(_OutOfCompiles):
            for kind in _KINDS:
                climbed = (_climb(ladder, blame, left_by) for ladder in kind(blame, self._source))
                found += filter(None, [next(filter(None, climbed), None)])
                if found and len(failing) > 1:
                    break
        return found

    def _joined(self, parts: dict[Blame, list[Change]]) -> Change | None:
        chosen = list(dict.fromkeys(changes[0] for changes in parts.values() if changes))
        rest = [blame for blame, changes in parts.items() if not changes]
        flag = raised_limits(rest, self._source)
        if not chosen or (rest and flag is None):
            return None
        kept: list[Change] = []
        for change in sorted(chosen, key=lambda change: change.scale) + ([flag] if flag else []):
            # Of two changes to one alias, the smaller tiles serve both.
            kept += [change] * (not any(_overlap(change.edits, other.edits) for other in kept))
        title = "; ".join(change.title for change in kept)
        edits = tuple(edit for change in kept for edit in change.edits)
        return Change(title, edits, flag.flags if flag else ())

    def _as_cure(self, change: Change) -> Cure:
        edits = []
        for start, end, text in sorted(change.edits, key=lambda edit: edit[:2]):
            assert self._source is not None
            first, last = (self._source.position(offset) for offset in (start, end))
            edits.append(SourceEdit(self._source.file, *first, *last, text))
        diff = self._source.diff(change.edits) if self._source and edits else ()
        return Cure(change.title, change.flags, tuple(edits), diff)


def _gist(error: CompilerError) -> str:
    return _FUNCTION_NAME.sub("", error.message)


def _overlap(some: Iterable[TextEdit], others: Iterable[TextEdit]) -> bool:
    return any(a.start < b.end and b.start < a.end for a in some for b in others)


def _climb(
    ladder: Ladder, blame: Blame, left_by: Callable[[Change], list[CompilerError]]
) -> Change | None:
    """The first rung that works. The bytes in each new error tell how far to go on."""
    rungs, index, failed = ladder.rungs, ladder.start, -1
    for _ in range(_MAX_MISSES):
        if index >= len(rungs):
            break
        errors = left_by(rungs[index])
        if not errors:
            with contextlib.suppress(_OutOfCompiles):
                for _ in range(_MAX_STEPS_BACK):
                    if index - 1 <= failed or left_by(rungs[index - 1]):
                        break
                    index -= 1
            return rungs[index]
        figures, failed = stated_figures(errors[0]), index
        size, scale = figures.get("bytes"), rungs[index].scale
        has_scales = rungs[0].scale != rungs[-1].scale
        if has_scales and blame.error and "limit" not in blame.data and not size:
            break  # The bound has not reached the buffer.
        if has_scales and size and size == blame.data.get("bytes"):
            break  # These sizes don't bear on it.
        wanted = (
            scale * (min(figures["limit"] / size, 0.9) if size else 0.5) if has_scales else scale
        )
        index = next(
            (n for n in range(index + 1, len(rungs)) if rungs[n].scale <= wanted), len(rungs)
        )
    return None
