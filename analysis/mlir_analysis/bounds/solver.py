"""Integer optimisation through isl, with a cap on its work. Import it only when it is needed."""

from __future__ import annotations

import heapq
from collections.abc import Sequence
from math import prod
from typing import Any

import islpy

from mlir_analysis.bounds.constraints import Constraints
from mlir_analysis.bounds.terms import Interval
from mlir_analysis.cancellation import checkpoint

# isl counts allocations and pivots, so the same question always gets the same answer.
MAX_OPERATIONS = 400_000
MAX_SPLITS = 160
_isl: Any = islpy


class GaveUp(Exception):
    """The cap was reached."""


class Solver:
    """Answers are None where there is no solution, which means that the code can't run."""

    def __init__(self, constraints: Constraints) -> None:
        text = constraints.text()
        self._positions = {name: i for i, name in enumerate(constraints.unknowns)}
        self._context = _isl.Context()
        self._context.set_max_operations(MAX_OPERATIONS)
        try:
            self._set = _isl.Set.read_from_str(self._context, text)
        except _isl.Error as error:
            raise GaveUp from error
        for result, *factors in constraints.products[:2]:
            if all((self.least(factor) or 0) >= 0 for factor in factors):
                peak = self.greatest_product(factors)
                if peak is not None:
                    self._set = self._limited(self._set, result, None, peak)

    def greatest(self, name: str) -> int | None:
        return self._optimum(self._set, name, True)

    def least(self, name: str) -> int | None:
        return self._optimum(self._set, name, False)

    def greatest_product(self, names: Sequence[str]) -> int | None:
        """Over the solutions with no negative factor, by branch and bound.

        Stopping early leaves the bound of the most promising box, which is still an upper bound.
        """
        whole = self._set
        for name in names:
            whole = self._limited(whole, name, 0, None)
        peaks = self._peaks(whole, names)
        if peaks is None:
            return None
        boxes: list[tuple[int, int, list[Interval], Any]] = []
        best = prod(peaks)
        boxes.append((-best, 0, [(0, peak) for peak in peaks], whole))
        try:
            for split in range(1, MAX_SPLITS):
                negated, _, box, part = heapq.heappop(boxes)
                best = -negated
                if not best or self._reaches_corner(part, names, box):
                    break
                i = max(range(len(box)), key=lambda i: (box[i][1] - box[i][0]) / box[i][1])
                middle = sum(box[i]) // 2
                for order, (low, high) in enumerate([(box[i][0], middle), (middle + 1, box[i][1])]):
                    half = self._limited(part, names[i], low, high)
                    if (peaks := self._peaks(half, names)) is not None:
                        lows = [low if j == i else side[0] for j, side in enumerate(box)]
                        smaller = list(zip(lows, peaks, strict=True))
                        heapq.heappush(boxes, (-prod(peaks), -2 * split - order, smaller, half))
        except GaveUp:
            self._context.reset_operations()
        return best

    def _reaches_corner(self, part: Any, names: Sequence[str], box: list[Interval]) -> bool:
        for name, (_, high) in zip(names, box, strict=True):
            part = self._limited(part, name, high, None)
        try:
            return not part.is_empty()
        except _isl.Error as error:
            raise GaveUp from error

    def _peaks(self, part: Any, names: Sequence[str]) -> list[int] | None:
        peaks = []
        for name in names:
            peak = self._optimum(part, name, True)
            if peak is None:
                return None
            peaks.append(peak)
        return peaks

    def _limited(self, part: Any, name: str, low: int | None, high: int | None) -> Any:
        position, kind = self._positions[name], _isl.dim_type.set
        try:
            if low is not None:
                part = part.lower_bound_val(kind, position, self._number(low))
            if high is not None:
                part = part.upper_bound_val(kind, position, self._number(high))
        except _isl.Error as error:
            raise GaveUp from error
        return part

    def _number(self, value: int) -> Any:
        return _isl.Val.read_from_str(self._context, str(value))

    def _optimum(self, part: Any, name: str, is_greatest: bool) -> int | None:
        checkpoint()
        position = self._positions[name]
        try:
            found = part.dim_max_val(position) if is_greatest else part.dim_min_val(position)
            if found.is_nan():
                return None
            if not found.is_int():
                raise GaveUp
            return int(found.to_str())
        except _isl.Error as error:
            raise GaveUp from error
