"""The questions that rules, passes and the editor ask about integers and sizes."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from math import prod
from typing import TYPE_CHECKING, Literal, NamedTuple, TypeVar

from mlir_analysis.bounds.cases import peak_by_cases
from mlir_analysis.bounds.causes import NOMINAL, describe, trail
from mlir_analysis.bounds.constraints import Constraints
from mlir_analysis.bounds.definitions import Definitions
from mlir_analysis.bounds.guards import Guard, Guards
from mlir_analysis.bounds.intervals import Intervals, Refined, meet
from mlir_analysis.bounds.relations import Slice
from mlir_analysis.ir.core import Op, Value
from mlir_analysis.ir.interfaces import Truth
from mlir_analysis.ir.terms import ANYTHING, Interval, subtract
from mlir_analysis.ir.types import (
    DYNAMIC,
    INDEX,
    UNKNOWN,
    ComplexType,
    IntegerType,
    ShapedType,
    Type,
    VectorType,
    bit_width,
)
from mlir_analysis.ir.views import DimOf, Size, Term

if TYPE_CHECKING:
    from mlir_analysis.bounds.solver import Solver

T = TypeVar("T")
Relation = Literal["<", "<=", "=="]


class Range(NamedTuple):
    """Both ends are included. None where only the width of `index` sets a limit."""

    lower: int | None
    upper: int | None

    @property
    def constant(self) -> int | None:
        return self.lower if self.lower == self.upper else None


def element_bytes(element: Type) -> int | None:
    """What one element occupies in memory, padded to a power of two as LLVM lays it out."""
    if isinstance(element, ComplexType):
        return 2 * (element_bytes(element.part) or 0) or None
    if isinstance(element, VectorType) and element.rank > 1 and not any(element.scalable):
        row = element_bytes(VectorType(element.shape[-1:], element.element))
        return row and row * prod(element.shape[:-1])
    bits = bit_width(element)
    return 1 << ((bits + 7) // 8 - 1).bit_length() if bits else None


class Bounds:
    """Looks only at what it is asked about, and remembers it: make a new one after changing IR.

    Integers are read as signed, and wrap as the hardware does. With `wraps=False`, sums and
    products of 32 bits or more are taken not to overflow, as MLIR's own analyses take them.
    """

    def __init__(self, wraps: bool = True, definitions: Definitions | None = None) -> None:
        self.definitions = definitions or Definitions()
        self.intervals = Intervals(self.definitions, wraps)
        self.gave_up = 0  # How many answers the caps on isl's work may have weakened.
        self._guards = Guards(self.definitions)
        self._answers: dict[tuple[object, ...], Interval] = {}
        self._slices: dict[Term, Slice] = {}

    def slice_of(self, term: Term) -> Slice:
        if term not in self._slices:
            self._slices[term] = Slice(self.intervals, [term])
        return self._slices[term]

    def range(self, size: Size, at: Op | None = None) -> Range:
        """What it may be. `at` adds the guards around that op, and that its loops run."""
        if not _is_integer(size):
            return Range(None, None)
        term = self.definitions.term(size)
        low, high = self.interval(term, at)
        if low == high:
            return Range(low, high)
        unbounded = high >= 2**62 or (high > NOMINAL and bool(trail(self.intervals, term)))
        return Range(low if low >= -NOMINAL else None, None if unbounded else high)

    def compare(self, a: Size, relation: Relation, b: Size, at: Op | None = None) -> Truth:
        """Whether it always holds, never holds, or neither is proven."""
        if not (_is_integer(a) and _is_integer(b)):
            return Truth.UNKNOWN
        gap = subtract(self.definitions.term(b), self.definitions.term(a))
        verdict = _judge(relation, self.intervals.of(gap))
        return _judge(relation, self.interval(gap, at)) if verdict is Truth.UNKNOWN else verdict

    def max_elements(self, shaped: Value, at: Op | None = None) -> int | None:
        type_ = shaped.type
        if not isinstance(type_, ShapedType) or not type_.ranked:
            return None
        if isinstance(type_, VectorType) and any(type_.scalable):
            return None
        static = prod(n for n in type_.shape if n != DYNAMIC)
        sizes = [DimOf(shaped, dim) for dim in type_.dynamic_dims] if static else []
        dynamic = self.max_product(sizes, at or shaped.op)
        return None if dynamic is None else static * dynamic

    def max_bytes(self, shaped: Value, at: Op | None = None) -> int | None:
        """The most that its elements occupy. `at` defaults to the op that makes it."""
        each = element_bytes(shaped.type.element)
        count = None if each is None else self.max_elements(shaped, at)
        return None if each is None or count is None else each * count

    def max_product(self, sizes: Sequence[Size], at: Op | None = None) -> int | None:
        """For sizes, which can't be negative. They need not all peak together."""
        uppers = [self.range(size, at).upper for size in sizes]
        known = [max(upper, 0) for upper in uppers if upper is not None]
        if len(known) < len(sizes) or 0 in known:
            return 0 if 0 in known else None
        if len(sizes) < 2:
            return prod(known)
        terms = [self.definitions.term(size) for size in sizes]
        reach = Slice(self.intervals, terms)
        guards = reach.relevant(self._guards.at(at))
        if not reach.couples(guards):
            return prod(known)
        peak = self._solve(terms, guards, lambda solver, names: solver.greatest_product(names))
        if peak is None or peak >= prod(known):
            peak = peak_by_cases(self._refined(guards), terms, reach.variables)
        return prod(known) if peak is None else min(peak, prod(known))

    def reason(self, value: Value, at: Op | None = None) -> str:
        """One sentence that says where its range comes from."""
        found = self.range(value, at)
        guarded = at is not None and found != self.range(value)
        term = self.definitions.term(value)
        guards = self.guards(value, at) if guarded else []
        return describe(self.intervals, value, found, self.intervals.of(term), guards)

    def is_too_deep(self, size: Size) -> bool:
        """Whether it depends on more values than we look at for relations between them."""
        return self.slice_of(self.definitions.term(size)).is_cut_short

    def guards(self, size: Size, at: Op | None) -> list[Op]:
        """The branches, loops and assertions around `at` that bear on the size."""
        reach = self.slice_of(self.definitions.term(size))
        return list(dict.fromkeys(guard.op for guard in reach.relevant(self._guards.at(at))))

    def interval(self, term: Term, at: Op | None) -> Interval:
        """As `range`, for a term, and with the ends that the width of `index` sets."""
        found = self.intervals.of(term)
        if found[0] == found[1]:
            return found
        reach = self.slice_of(term)
        guards = reach.relevant(self._guards.at(at))
        if not guards and reach.is_plain:
            return found
        key = (term, *guards)
        if key not in self._answers:
            found = meet(self._refined(guards).of(term), found)
            if found[0] != found[1] and reach.needs_solver(guards):
                found = meet(self._solve([term], guards, _extremes), found)
            self._answers[key] = found
        return self._answers[key]

    def _refined(self, guards: list[Guard]) -> Intervals:
        facts = [(guard.condition, guard.truth) for guard in reversed(guards)]
        return Refined(self.intervals, facts, steps=100) if facts else self.intervals

    def _solve(
        self, terms: list[Term], guards: list[Guard], ask: Callable[[Solver, list[str]], T]
    ) -> T:
        from mlir_analysis.bounds.solver import Solver

        constraints = Constraints(self._refined(guards))
        names = [constraints.name(term) for term in terms]
        for guard in guards:
            constraints.require(guard.condition, guard.truth)
        solver = Solver(constraints)
        answer = ask(solver, names)
        self.gave_up += solver.gave_up
        return answer


def _extremes(solver: Solver, names: list[str]) -> Interval:
    low, high = solver.least(names[0]), solver.greatest(names[0])
    return ANYTHING[0] if low is None else low, ANYTHING[1] if high is None else high


def _is_integer(size: Size) -> bool:
    if not isinstance(size, Value):
        return True
    return size.type is INDEX or size.type is UNKNOWN or isinstance(size.type, IntegerType)


def _judge(relation: Relation, gap: Interval) -> Truth:
    """From the interval of `b - a`."""
    low, high = gap
    if relation == "==":
        return Truth.YES if gap == (0, 0) else Truth.NO if low > 0 or high < 0 else Truth.UNKNOWN
    least = int(relation == "<")
    return Truth.YES if low >= least else Truth.NO if high < least else Truth.UNKNOWN
