"""Evaluates terms where the values of some variables are known."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

from mlir_analysis.bounds.definitions import Definitions
from mlir_analysis.bounds.intervals import Intervals, hull, meet
from mlir_analysis.ir.core import Value
from mlir_analysis.ir.terms import Interval, subterms, value_of, variables
from mlir_analysis.ir.types import I1
from mlir_analysis.ir.views import Apply, Term, Variable

_MAX_DEPTH = 32
_MAX_REACHED = 200
_OF_OTHER_TIMES = frozenset({"induction", "carried", "vary"})


def is_flag(variable: Variable) -> bool:
    return isinstance(variable, Value) and variable.type is I1


class Formulas:
    """The definitions that compute a variable from the present values of others."""

    def __init__(self, intervals: Intervals) -> None:
        self.intervals = intervals
        self.definitions: Definitions = intervals.definitions
        self._terms: dict[Variable, Term | None] = {}

    def __getitem__(self, variable: Variable) -> Term | None:
        """None for what a branch or a loop hands on, and for what we can't see through."""
        if variable not in self._terms:
            op, term = value_of(variable).op, None
            if op is not None and not op.regions:
                term = self.definitions[variable]
                is_opaque = isinstance(term, Apply) and term.kind == "any"
                if is_opaque or any(part.kind in _OF_OTHER_TIMES for part in subterms(term)):
                    term = None
            self._terms[variable] = term
        return self._terms[variable]

    def reached(self, term: Term) -> Iterator[Variable]:
        """The nearest variables that the term is computed from, each before its own operands."""
        found = list(dict.fromkeys(variables(term)))
        seen = set(found)
        for variable in found:
            yield variable
            formula = self[variable] if len(found) < _MAX_REACHED else None
            if formula is not None:
                found += (v for v in dict.fromkeys(variables(formula)) if v not in seen)
                seen.update(found)


class Evaluation(Intervals):
    """A variable that is neither known nor computed from known ones has its usual interval."""

    def __init__(self, formulas: Formulas, known: Mapping[Variable, Term]) -> None:
        super().__init__(formulas.definitions, formulas.intervals.wraps)
        self._formulas = formulas
        self._given = known
        self._depth = 0

    def number(self, term: Term) -> int | None:
        low, high = self.of(term)
        return low if low == high else None

    def variable(self, variable: Variable) -> Interval:
        if variable in self._given:
            low, high = given = self.of(self._given[variable])
            return (
                given if low == high else meet(self._formulas.intervals.variable(variable), given)
            )
        if variable not in self._known:
            found = self._known[variable] = self._formulas.intervals.variable(variable)
            formula = self._formulas[variable]
            if found[0] != found[1] and formula is not None and self._depth < _MAX_DEPTH:
                self._depth += 1
                self._known[variable] = meet(self.of(formula), found)
                self._depth -= 1
        return self._known[variable]

    def of(self, term: Term) -> Interval:
        # `Intervals` would narrow the arms through definitions that speak of other times.
        if isinstance(term, Apply) and term.kind == "select":
            chosen = self.number(term.args[0])
            arms = term.args[1:] if chosen is None else [term.args[1 if chosen else 2]]
            return hull(map(self.of, arms))
        return super().of(term)
