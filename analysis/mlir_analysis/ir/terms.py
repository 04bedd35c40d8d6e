"""The small language over unbounded integers into which ops are translated.

A variable is an integer value, read as signed (`i1` is 0 or 1), or one dimension of a shaped
value. Wrap-around is spelt out, so that the solvers need know nothing of bit widths.

    sum        args scaled by `ints`, plus the last of `ints`
    mul, min, max, and, or, xor, floordiv, mod, truncdiv, truncrem, power (of two)
    le, eq     1 or 0
    select     a condition and two arms
    wrap       the number in the range `ints` that has the same low bits
    overflow   like `wrap`, where the program hardly means to wrap
    within     its argument, promised to lie in `ints[:2]` and be a multiple of `ints[2]`
    any        some number in the range `ints`
    either     one of its arguments
    induction  a loop's variable, from its lower bound, upper bound and step
    remaining  a loop's upper bound less its variable
    carried    a first value, the next one in terms of `PREVIOUS`, and how often that is taken;
               all in the range `ints`
    vary       some value that its argument takes, at another time
    given      its second argument, where its first has the truth in `ints`
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import TypeAlias

from mlir_analysis.ir.affine import Expr
from mlir_analysis.ir.core import Value
from mlir_analysis.ir.interfaces import constant_int
from mlir_analysis.ir.types import IntegerType, Type
from mlir_analysis.ir.views import Apply, Term, Variable

Interval: TypeAlias = tuple[int, int]

INDEX_MAX = 2**63 - 1
INDEX_RANGE = (-INDEX_MAX - 1, INDEX_MAX)
SIZE_RANGE = (0, INDEX_MAX)
# Wider than any result of one op on indices; narrowed again to the type of what it defines.
ANYTHING = (-(2**256), 2**256)


PREVIOUS = Apply("previous")


def value_of(variable: Variable) -> Value:
    return variable if isinstance(variable, Value) else variable.value


def width_of(type_: Type) -> int:
    return max(type_.width, 1) if isinstance(type_, IntegerType) else 64


def type_range(type_: Type) -> Interval:
    if not isinstance(type_, IntegerType):
        return INDEX_RANGE
    if type_.width <= 1 or type_.sign == "u":
        return 0, (1 << type_.width) - 1
    half = 1 << (type_.width - 1)
    return -half, half - 1


def full_range(variable: Variable) -> Interval:
    return type_range(variable.type) if isinstance(variable, Value) else SIZE_RANGE


def linear(scaled: Iterable[tuple[Term, int]], offset: int = 0) -> Term:
    factors: dict[Term, int] = {}
    for term, factor in scaled:
        if isinstance(term, int):
            offset += term * factor
        elif isinstance(term, Apply) and term.kind == "sum":
            offset += term.ints[-1] * factor
            for inner, n in zip(term.args, term.ints, strict=False):
                factors[inner] = factors.get(inner, 0) + n * factor
        else:
            factors[term] = factors.get(term, 0) + factor
    terms = [term for term, factor in factors.items() if factor]
    if not terms:
        return offset
    if len(terms) == 1 and not offset and factors[terms[0]] == 1:
        return terms[0]
    return Apply("sum", terms, [*(factors[term] for term in terms), offset])


def add(a: Term, b: Term) -> Term:
    return linear(((a, 1), (b, 1)))


def subtract(a: Term, b: Term) -> Term:
    return linear(((a, 1), (b, -1)))


def multiply(a: Term, b: Term) -> Term:
    if isinstance(a, int):
        return linear(((b, a),))
    return linear(((a, b),)) if isinstance(b, int) else Apply("mul", (a, b))


def product(terms: Iterable[Term]) -> Term:
    found: Term = 1
    for term in terms:
        found = multiply(found, term)
    return found


def ceiling_divide(a: Term, b: Term) -> Term:
    return subtract(0, Apply("floordiv", (subtract(0, a), b)))


def extreme(kind: str, terms: Sequence[Term]) -> Term:
    return terms[0] if len(terms) == 1 else Apply(kind, terms)


def wrap(term: Term, into: Interval, kind: str = "wrap") -> Term:
    if isinstance(term, int):
        return (term - into[0]) % (into[1] - into[0] + 1) + into[0]
    return Apply(kind, (term,), into)


def index_result(term: Term) -> Term:
    """What index arithmetic leaves of an exact result."""
    return wrap(term, INDEX_RANGE, "overflow") if isinstance(term, Apply) else term


def from_affine(expr: Expr, dims: Sequence[Term], symbols: Sequence[Term], wraps: bool) -> Term:
    """Sums and products wrap alike early or late, so only what is divided is wrapped here."""

    def combine(kind: str, a: Term, b: Term) -> Term:
        if kind in ("+", "*"):
            return add(a, b) if kind == "+" else multiply(a, b)
        if wraps:
            a, b = index_result(a), index_result(b)
        return ceiling_divide(a, b) if kind == "ceildiv" else Apply(kind, (a, b))

    return expr.fold(dims, symbols, lambda number: number, combine)


def operand_term(value: Value | int) -> Term:
    number = constant_int(value)
    return value if number is None else number


def variables(term: Term) -> list[Variable]:
    """In order of appearance, with repeats."""
    found: list[Variable] = []
    pending = [term]
    while pending:
        term = pending.pop()
        if isinstance(term, Apply):
            pending += reversed(term.args)
        elif not isinstance(term, int):
            found.append(term)
    return found


def subterms(term: Term) -> list[Apply]:
    found = [term] if isinstance(term, Apply) else []
    for node in found:
        found += (arg for arg in node.args if isinstance(arg, Apply))
    return found
