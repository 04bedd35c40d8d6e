"""Bounds a product by halving the range of a loop variable, for relations that aren't linear."""

from __future__ import annotations

import heapq
from collections.abc import Iterable, Sequence
from math import prod

from mlir_analysis.bounds.intervals import Intervals, Refined
from mlir_analysis.ir.views import Apply, Term, Variable

_MAX_SPLITS = 200
_MAX_VARIABLES = 2


def peak_by_cases(
    intervals: Intervals, factors: Sequence[Term], inputs: Iterable[Variable]
) -> int | None:
    """The factors can't be negative. None if no loop variable, or too many, bear on them."""
    definitions = {variable: intervals.definitions[variable] for variable in inputs}
    counters = [v for v, t in definitions.items() if isinstance(t, Apply) and t.kind == "induction"]
    if len(counters) > _MAX_VARIABLES:
        return None
    return min((_peak(intervals, factors, counter) for counter in counters), default=None)


def _peak(intervals: Intervals, factors: Sequence[Term], counter: Variable) -> int:
    """Stopping early leaves the bound of the most promising part, which is still a bound."""

    def part(low: int, high: int) -> tuple[int, int, int, int]:
        facts = [(Apply("le", (low, counter)), True), (Apply("le", (counter, high)), True)]
        within = Refined(intervals, facts, steps=100)
        return -prod(max(within.of(factor)[1], 0) for factor in factors), high - low, low, high

    parts = [part(*intervals.of(counter))]
    for _ in range(_MAX_SPLITS):
        _, width, low, high = parts[0]
        if not width:
            break
        heapq.heapreplace(parts, part(low, (low + high) // 2))
        heapq.heappush(parts, part((low + high) // 2 + 1, high))
    return -parts[0][0]
