"""Integer optimisation through isl, with a cap on its work. Import it only when it is needed."""

from __future__ import annotations

import heapq
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from math import prod
from typing import Any

import islpy

from mlir_analysis.bounds.causes import NOMINAL
from mlir_analysis.bounds.constraints import Constraints
from mlir_analysis.cancellation import checkpoint
from mlir_analysis.ir.terms import Interval

# isl counts allocations and pivots rather than time, so a question always gets the same answer.
READING_OPERATIONS = 60_000
MAX_OPERATIONS = 12_000
# A product gets this many times the work of one optimum, less if wrap-around makes each step dear.
_PRODUCT_ALLOWANCE = 16
_MAX_PRODUCTS = 2
_isl: Any = islpy


class Solver:
    """An answer is None if the cap is reached, nothing limits it, or the code can't run."""

    def __init__(self, constraints: Constraints) -> None:
        text = constraints.text()
        self.gave_up = not constraints.complete
        self._positions = {name: i for i, name in enumerate(constraints.unknowns)}
        self._allowance = _PRODUCT_ALLOWANCE // (4 if constraints.wraps else 1)
        self._context = _isl.Context()
        self._set: Any = None
        with self._capped(READING_OPERATIONS):
            self._set = self._vouched(_isl.Set.read_from_str(self._context, text))
        for result, *factors in constraints.products[:_MAX_PRODUCTS]:
            lows = [self.least(factor) for factor in factors]
            if all(low is not None and low >= 0 for low in lows):
                peak = self.greatest_product(factors)
                with self._capped(MAX_OPERATIONS):
                    self._set = self._limited(self._set, result, None, peak)

    def greatest(self, name: str) -> int | None:
        return self._extreme(name, True)

    def least(self, name: str) -> int | None:
        return self._extreme(name, False)

    def greatest_product(self, names: Sequence[str]) -> int | None:
        """Over the solutions with no negative factor, by branch and bound.

        Stopping early leaves the bound of the most promising box, which is still an upper bound.
        """
        best: int | None = None
        if self._set is None:
            return None
        with self._capped(MAX_OPERATIONS * self._allowance):
            whole = self._set
            for name in names:
                whole = self._limited(whole, name, 0, None)
            if any(self._is_open(whole, name, True) for name in names):
                return None
            boxes: list[tuple[int, int, list[Interval], Any]] = []
            self._push(boxes, 0, whole, names, [0] * len(names))
            splits = 0
            while boxes:
                negated, _, box, part = heapq.heappop(boxes)
                best, splits = -negated, splits + 1
                if not best or self._reaches_corner(part, names, box):
                    break
                i = max(range(len(box)), key=lambda i: (box[i][1] - box[i][0]) / box[i][1])
                middle = sum(box[i]) // 2
                for side, (low, high) in enumerate([(box[i][0], middle), (middle + 1, box[i][1])]):
                    lows = [low if j == i else ends[0] for j, ends in enumerate(box)]
                    half = self._limited(part, names[i], low, high)
                    self._push(boxes, -2 * splits - side, half, names, lows)
        return best

    @contextmanager
    def _capped(self, operations: int) -> Iterator[None]:
        """Reaching the cap leaves the block."""
        self._context.reset_operations()
        self._context.set_max_operations(operations)
        try:
            yield
        except _isl.Error:
            self.gave_up = True

    def _vouched(self, answer: Any) -> Any:
        """One more operation fails if the cap was reached, even if isl hid that in its answer."""
        self._number(0)
        return answer

    def _extreme(self, name: str, is_greatest: bool) -> int | None:
        if self._set is not None:
            with self._capped(MAX_OPERATIONS):
                if not self._is_open(self._set, name, is_greatest):
                    return self._optimum(self._set, name, is_greatest)
        return None

    def _is_open(self, part: Any, name: str, upwards: bool) -> bool:
        """Finding one large solution costs far less than finding the largest."""
        ends = (NOMINAL + 1, None) if upwards else (None, -NOMINAL - 1)
        return not self._vouched(self._limited(part, name, *ends).is_empty())

    def _push(
        self,
        boxes: list[tuple[int, int, list[Interval], Any]],
        order: int,
        part: Any,
        names: Sequence[str],
        lows: list[int],
    ) -> None:
        peaks = []
        for name in names:
            if (peak := self._optimum(part, name, True)) is None:
                return
            peaks.append(peak)
        heapq.heappush(boxes, (-prod(peaks), order, list(zip(lows, peaks, strict=True)), part))

    def _reaches_corner(self, part: Any, names: Sequence[str], box: list[Interval]) -> bool:
        for name, (_, high) in zip(names, box, strict=True):
            part = self._limited(part, name, high, None)
        return not part.is_empty()

    def _limited(self, part: Any, name: str, low: int | None, high: int | None) -> Any:
        position, kind = self._positions[name], _isl.dim_type.set
        if low is not None:
            part = part.lower_bound_val(kind, position, self._number(low))
        if high is not None:
            part = part.upper_bound_val(kind, position, self._number(high))
        return part

    def _number(self, value: int) -> Any:
        return _isl.Val.read_from_str(self._context, str(value))

    def _optimum(self, part: Any, name: str, is_greatest: bool) -> int | None:
        """None if there is no solution."""
        checkpoint()
        position = self._positions[name]
        found = part.dim_max_val(position) if is_greatest else part.dim_min_val(position)
        return int(found.to_str()) if self._vouched(found).is_int() else None
