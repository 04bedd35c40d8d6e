"""Quick linear reasoning about loop counters, which spares healthy code the cost of isl."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from itertools import islice

from mlir_analysis.bounds.evaluation import Evaluation, Formulas
from mlir_analysis.bounds.intervals import fits
from mlir_analysis.ir.core import Value
from mlir_analysis.ir.terms import add, linear, subterms, subtract, variables
from mlir_analysis.ir.views import Apply, Term, Variable

_MAX_DEPTH = 16
_MAX_CEILINGS = 8


def summands(term: Term) -> tuple[dict[Term, int], int]:
    """The factor of each part of a sum, and its constant."""
    if isinstance(term, int):
        return {}, term
    if isinstance(term, Apply) and term.kind == "sum":
        return dict(zip(term.args, term.ints, strict=False)), term.ints[-1]
    return {term: 1}, 0


class Estimates:
    def __init__(self, formulas: Formulas, given: Mapping[Variable, Term] | None = None) -> None:
        self.formulas = formulas
        self.given = given or {}
        self.values = Evaluation(formulas, given) if given else formulas.intervals
        self._flat: dict[Variable, Term] = {}

    def flat(self, term: Term, depth: int = 0) -> Term:
        """One sum, with the sums that its variables stand for written out."""
        if isinstance(term, int) or depth > _MAX_DEPTH:
            return term
        if not isinstance(term, Apply):
            if term not in self._flat:
                formula = self.given.get(term, self.formulas[term])
                self._flat[term] = term if formula is None else self.flat(formula, depth + 1)
            return self._flat[term]
        kind, args = term.kind, term.args
        if kind == "sum":
            parts = zip(args, term.ints, strict=False)
            return linear(((self.flat(arg, depth), n) for arg, n in parts), term.ints[-1])
        if kind == "remaining":
            return self.flat(subtract(args[0], args[1]), depth)
        if kind in ("overflow", "within"):
            return self.flat(args[0], depth)
        is_kept = kind == "wrap" and fits(self.values.of(args[0]), term.ints)
        return self.flat(args[0], depth) if is_kept else term

    def counter_range(self, part: Term) -> tuple[Term, Term] | None:
        """For a loop's counter, its first value and a bound on its last."""
        term = self.formulas.definitions[part] if isinstance(part, Value) else None
        if isinstance(term, Apply) and term.kind == "induction":
            return term.args[0], add(term.args[1], -1)
        return None

    def ceilings(self, term: Term) -> Iterator[Term]:
        """Sums with no counter in them. In no iteration does the term exceed any of them."""
        return islice(self._ceilings(self.flat(term), 0), _MAX_CEILINGS)

    def _ceilings(self, term: Term, depth: int) -> Iterator[Term]:
        factors, _ = summands(term)
        options: list[tuple[int, Term, list[Term]]] = []
        for part, factor in factors.items() if depth < _MAX_DEPTH else ():
            if isinstance(part, Apply) and part.kind == ("min" if factor > 0 else "max"):
                # A constant is the least likely to cancel against the rest.
                options = [(0, part, sorted(part.args, key=lambda arg: isinstance(arg, int)))]
                break
            if isinstance(part, Value) and (ends := self.counter_range(part)):
                nesting = sum(1 for _ in part.owner.ancestors()) if part.owner else 0
                options.append((nesting, part, [ends[factor > 0]]))
        if not options:
            yield term
            return
        _, part, bounds = max(options, key=lambda option: option[0])
        for bound in bounds:
            change = [(term, 1), (part, -factors[part]), (self.flat(bound), factors[part])]
            yield from self._ceilings(linear(change), depth + 1)

    def can_stay_down(self, ceiling: Term) -> bool:
        """Whether some inputs seem to keep it at 0 or below through all iterations."""
        factors, total = summands(ceiling)
        for part, factor in factors.items():
            low, high = sorted(factor * end for end in self.values.of(part))
            total += high if self._follows_counter(part) else low
        return total <= 0

    def is_counted(self, variable: Variable) -> bool:
        """Whether it is a loop's counter, or grows evenly with one."""
        term = self.formulas.definitions[variable]
        is_even = not any(part.kind in ("carried", "vary", "any") for part in subterms(term))
        return is_even and any(map(self.counter_range, (variable, *variables(term))))

    def _follows_counter(self, part: Term) -> bool:
        leaves = (v for v in self.formulas.reached(part) if self.formulas[v] is None)
        return any(map(self.is_counted, leaves))
