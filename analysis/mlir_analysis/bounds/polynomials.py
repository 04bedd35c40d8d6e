"""Sizes as formulas in a function's arguments, for people to read."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from math import prod
from typing import NamedTuple

from mlir_analysis.bounds.estimates import Estimates
from mlir_analysis.ir.core import Value
from mlir_analysis.ir.terms import value_of
from mlir_analysis.ir.views import Apply, DimOf, Term, Variable

# What each unknown counts as, where formulas have to be drawn or ranked.
SAMPLE_SIZE = 1024
_MAX_DEPTH = 40
_MAX_TEXT = 400
_MAX_OPTIONS = 6
# A size that is allocated has not wrapped around.
_SAME = ("overflow", "wrap", "within")


class Factor(NamedTuple):
    """A number that we know only by name. It is taken not to be negative."""

    text: str
    sample: int = SAMPLE_SIZE
    serial: int = 0  # Tells apart unknowns that have the same text.


@dataclass(frozen=True)
class Polynomial:
    terms: tuple[tuple[tuple[Factor, ...], int], ...]  # Products, each with its coefficient.

    @staticmethod
    def of(value: int | Factor) -> Polynomial:
        return _collected([((), value) if isinstance(value, int) else ((value,), 1)])

    def __add__(self, other: Polynomial) -> Polynomial:
        return _collected(self.terms + other.terms)

    def __sub__(self, other: Polynomial) -> Polynomial:
        return self + other * Polynomial.of(-1)

    def __mul__(self, other: Polynomial) -> Polynomial:
        pairs = ((a, b) for a in self.terms for b in other.terms)
        return _collected((tuple(sorted(a[0] + b[0])), a[1] * b[1]) for a, b in pairs)

    @property
    def sample(self) -> int:
        return sum(n * prod(factor.sample for factor in factors) for factors, n in self.terms)

    @property
    def is_constant(self) -> bool:
        return not any(factors for factors, _ in self.terms)

    def covers(self, other: Polynomial) -> bool:
        """Whether it is plainly never less than the other."""
        return all(n > 0 for _, n in (self - other).terms)

    def __str__(self) -> str:
        text = ""
        for factors, n in self.terms:
            parts = [str(abs(n))] * (abs(n) != 1 or not factors) + [f.text for f in factors]
            text += (" - " if n < 0 else " + ") + " * ".join(parts)
        return text.removeprefix(" + ").strip() or "0"


def _collected(terms: Iterable[tuple[tuple[Factor, ...], int]]) -> Polynomial:
    total: Counter[tuple[Factor, ...]] = Counter()
    for factors, n in terms:
        total[factors] += n
    kept = (term for term in total.items() if term[1])
    return Polynomial(tuple(sorted(kept, key=lambda term: (-len(term[0]), term[0]))))


def applied(name: str, compute: Callable[..., int], *args: Polynomial) -> Polynomial:
    sample = compute(*(arg.sample for arg in args))
    if all(arg.is_constant for arg in args):
        return Polynomial.of(sample)
    return Polynomial.of(Factor(f"{name}({', '.join(map(str, args))})", sample))


def greatest(options: Sequence[Polynomial]) -> Polynomial:
    """A `max` of those that may be the greatest. Past a few, one formula covers the rest."""
    found: list[Polynomial] = []
    for option in sorted(dict.fromkeys(options), key=lambda each: -each.sample):
        if any(other.covers(option) for other in found):
            continue
        if len(found) == _MAX_OPTIONS:
            last = found.pop()
            option = last + _collected(term for term in (option - last).terms if term[1] > 0)
        found.append(option)
    return found[0] if len(found) == 1 else applied("max", max, *found)


def spelt(variable: Variable) -> str:
    value = value_of(variable)
    name = value.name or (f"<{value.op.name}>" if value.op else "?")
    return f"dim({name}, {variable.dim})" if isinstance(variable, DimOf) else name


class NoFormula(Exception):
    """The term depends on more than the function's arguments."""


class Polynomials:
    """For one function. `arguments` has what a caller passes; the rest keep their own names."""

    def __init__(
        self,
        estimates: Estimates,
        parameters: Sequence[Value],
        arguments: Mapping[Variable, Polynomial],
    ) -> None:
        self._estimates = estimates
        self._parameters = set(parameters)
        self._known: dict[Variable, Polynomial] = dict(arguments)
        self._serials: dict[object, int] = {}
        self._depth = 0

    def ceiling(self, term: Term, name: str) -> Polynomial:
        """The term, or a bound on it through all iterations, or else an unknown of this name."""
        for bound in term, *self._estimates.ceilings(term):
            try:
                return self.exact(bound)
            except NoFormula:
                continue
        return self.unknown(name, term)

    def learn(self, variable: Variable, size: Polynomial) -> None:
        """For what the function itself doesn't show, as the size of a call's result."""
        if len(str(size)) <= _MAX_TEXT:
            self._known[variable] = size

    def unknown(self, name: str, meaning: object) -> Polynomial:
        serial = self._serials.setdefault(meaning, len(self._serials) + 1)
        return Polynomial.of(Factor(name, serial=serial))

    def exact(self, term: Term) -> Polynomial:
        """Where a branch or a select decides, the greater of the two."""
        low, high = self._estimates.values.of(term)
        if low == high:
            return Polynomial.of(low)
        if isinstance(term, Apply):
            return self._applied(term)
        assert not isinstance(term, int)
        if term not in self._known:
            self._known[term] = self._variable(term)
        return self._known[term]

    def _variable(self, variable: Variable) -> Polynomial:
        value = value_of(variable)
        if value in self._parameters:
            return Polynomial.of(Factor(spelt(variable)))
        if self._depth > _MAX_DEPTH:
            raise NoFormula
        self._depth += 1
        try:
            found = self.exact(self._estimates.formulas.definitions[variable])
        finally:
            self._depth -= 1
        if len(str(found)) > _MAX_TEXT:
            raise NoFormula
        return found

    def _applied(self, term: Apply) -> Polynomial:
        kind = term.kind
        if kind in ("select", "either", "max"):
            return greatest([self.exact(arm) for arm in term.args[kind == "select" :]])
        if kind not in ("sum", "mul", "min", "floordiv", "truncdiv", "mod", "truncrem", *_SAME):
            raise NoFormula
        args = [self.exact(arg) for arg in term.args]
        if kind == "sum":
            parts = (arg * Polynomial.of(n) for arg, n in zip(args, term.ints, strict=False))
            return sum(parts, Polynomial.of(term.ints[-1]))
        if kind in _SAME:
            return args[0]
        if kind == "min":
            return applied("min", min, *args)
        a, b = args
        if kind == "mul":
            return a * b
        if b.sample <= 0:
            raise NoFormula
        if kind in ("mod", "truncrem"):
            return applied("mod", int.__mod__, a, b)
        if kind == "floordiv" and a.sample < 0:
            zero = Polynomial.of(0)
            return zero - applied("ceildiv", lambda x, y: -(-x // y), zero - a, b)
        return applied("floordiv", int.__floordiv__, a, b)
