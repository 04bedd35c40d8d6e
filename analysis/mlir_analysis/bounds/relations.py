"""Decides whether intervals have said all there is, and which guards bear on a question."""

from __future__ import annotations

from collections import deque
from collections.abc import Sequence

from mlir_analysis.bounds.guards import Guard
from mlir_analysis.bounds.intervals import Intervals, fits
from mlir_analysis.ir.terms import variables
from mlir_analysis.ir.views import Apply, Term, Variable

_MAX_VARIABLES = 40
_MAX_FREE_DEPTH = 8
# Intervals lose nothing in these, as long as their arguments are independent.
_MONOTONE = frozenset(
    {"sum", "mul", "min", "max", "either", "induction", "remaining", "any", "floordiv", "truncdiv"}
)
_OPAQUE = ("carried", "vary")


class Slice:
    """The nearest variables that some terms depend on."""

    def __init__(self, intervals: Intervals, terms: Sequence[Term]) -> None:
        self._intervals = intervals
        self._terms = terms
        self.variables: set[Variable] = set()
        self.is_plain = True  # No variable is met twice, and no op hides a relation.
        pending = deque(terms)
        while pending and len(self.variables) < _MAX_VARIABLES:
            term = pending.popleft()
            if isinstance(term, Apply):
                if term.kind not in _OPAQUE:
                    self.is_plain = self.is_plain and self._loses_nothing(term)
                    pending += term.args[1:] if term.kind == "remaining" else term.args
            elif term in self.variables:
                self.is_plain = False
            elif not isinstance(term, int):
                self.variables.add(term)
                pending.append(intervals.definitions[term])
        self.is_cut_short = any(map(variables, pending))

    def _loses_nothing(self, term: Apply) -> bool:
        if term.kind in _MONOTONE:
            return True
        if term.kind == "within":
            return term.ints[2] == 1
        if term.kind in ("wrap", "overflow") and fits(self._intervals.of(term.args[0]), term.ints):
            return True
        return term.kind != "select" and all(map(self._is_free, term.args))

    def _is_free(self, term: Term, depth: int = 0) -> bool:
        """A constant, or something that takes every value of its interval."""
        if isinstance(term, int) or depth > _MAX_FREE_DEPTH:
            return isinstance(term, int)
        if not isinstance(term, Apply):
            return self._is_free(self._intervals.definitions[term], depth + 1)
        is_unit_sum = term.kind == "sum" and all(abs(n) == 1 for n in term.ints[:-1])
        if is_unit_sum or term.kind in ("wrap", "overflow"):
            return all(self._is_free(arg, depth + 1) for arg in term.args)
        return term.kind == "any"

    def relevant(self, guards: list[Guard]) -> list[Guard]:
        """Those that share a variable with the terms, directly or through another guard."""
        reached = set(self.variables)
        waiting = {
            guard: Slice(self._intervals, [guard.condition]).variables
            for guard in guards
            if guard.variable not in reached
        }
        while linked := [guard for guard, used in waiting.items() if not reached.isdisjoint(used)]:
            for guard in linked:
                reached |= waiting.pop(guard)
        return [g for g in guards if g not in waiting and g.variable not in self.variables]

    def needs_solver(self, guards: list[Guard]) -> bool:
        return not self.is_plain or not all(map(self._is_simple, guards))

    def couples(self, guards: list[Guard]) -> bool:
        """Whether one of the terms may limit another."""
        apart = sum(len(Slice(self._intervals, [term]).variables) for term in self._terms)
        return apart > len(self.variables) or not all(map(self._is_simple, guards))

    def _is_simple(self, guard: Guard) -> bool:
        """It compares one of our variables with a constant, which intervals can use in full."""
        test = guard.condition
        if not isinstance(test, Apply | int):
            test = self._intervals.definitions[test]
        if not isinstance(test, Apply) or test.kind != "le":
            return False
        sides = [side for side in test.args if not isinstance(side, int)]
        if len(sides) != 1:
            return False
        side: Term = sides[0]
        while isinstance(side, Apply) and side.kind in ("sum", "wrap") and len(side.args) == 1:
            if side.kind == "sum" and abs(side.ints[0]) != 1:
                return False
            side = side.args[0]
        return side in self.variables
