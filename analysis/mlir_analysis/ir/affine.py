"""Affine expressions, maps and integer sets."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import TypeVar

from mlir_analysis.ir.base import Attribute

T = TypeVar("T")


class Expr:
    """The operators fold constants and identities, and otherwise keep the written form."""

    __slots__ = ()

    def __add__(self, other: Expr | int) -> Expr:
        return binary("+", self, other)

    def __radd__(self, other: int) -> Expr:
        return binary("+", self, other)

    def __mul__(self, other: Expr | int) -> Expr:
        return binary("*", self, other)

    def __neg__(self) -> Expr:
        return self * -1

    def __sub__(self, other: Expr | int) -> Expr:
        return self + -other

    def __rsub__(self, other: int) -> Expr:
        return -self + other

    def __mod__(self, other: Expr | int) -> Expr:
        return binary("mod", self, other)

    def __floordiv__(self, other: Expr | int) -> Expr:
        return binary("floordiv", self, other)

    def ceildiv(self, other: Expr | int) -> Expr:
        return binary("ceildiv", self, other)

    def walk(self) -> Iterator[Expr]:
        yield self
        if isinstance(self, Binary):
            yield from self.lhs.walk()
            yield from self.rhs.walk()

    def dims(self) -> set[int]:
        return {e.position for e in self.walk() if isinstance(e, Dim)}

    def symbols(self) -> set[int]:
        return {e.position for e in self.walk() if isinstance(e, Sym)}

    def substitute(self, dims: Sequence[Expr], symbols: Sequence[Expr] = ()) -> Expr:
        if isinstance(self, Dim):
            return dims[self.position]
        if isinstance(self, Sym):
            return symbols[self.position]
        if isinstance(self, Binary):
            lhs, rhs = self.lhs.substitute(dims, symbols), self.rhs.substitute(dims, symbols)
            return binary(self.kind, lhs, rhs)
        return self

    def fold(
        self,
        dims: Sequence[T],
        symbols: Sequence[T],
        constant: Callable[[int], T],
        combine: Callable[[str, T, T], T],
    ) -> T:
        """Evaluate it in another domain. `combine` is given an operator's name and two sides."""
        if isinstance(self, Binary):
            lhs, rhs = (
                side.fold(dims, symbols, constant, combine) for side in (self.lhs, self.rhs)
            )
            return combine(self.kind, lhs, rhs)
        if isinstance(self, Dim | Sym):
            return (dims if isinstance(self, Dim) else symbols)[self.position]
        assert isinstance(self, Const)
        return constant(self.value)

    def simplified(self) -> Expr:
        """An equal expression in a normal form: a sorted sum of scaled terms."""
        return _from_terms(*self.terms())

    def terms(self) -> tuple[dict[Expr, int], int]:
        """Coefficients and a constant. A term is a dim, a symbol or a non-linear expression."""
        if isinstance(self, Const):
            return {}, self.value
        if not isinstance(self, Binary):
            return {self: 1}, 0
        (left, a), (right, b) = self.lhs.terms(), self.rhs.terms()
        if self.kind == "+":
            return _sum(left, right), a + b
        if self.kind == "*" and not (left and right):
            terms, factor = (left, b) if left else (right, a)
            return {term: n * factor for term, n in terms.items() if factor}, a * b
        if self.kind != "*" and not right and b > 0:
            return _divide(self.kind, left, a, b)
        return {Binary(self.kind, _from_terms(left, a), _from_terms(right, b)): 1}, 0

    def show(self, dims: Sequence[str] | None = None, symbols: Sequence[str] | None = None) -> str:
        """The text, with the given names in place of `d0` and `s0`."""
        return _show(self, dims, symbols, 0)

    def __repr__(self) -> str:
        return self.show()


@dataclass(frozen=True, slots=True, repr=False)
class Dim(Expr):
    position: int


@dataclass(frozen=True, slots=True, repr=False)
class Sym(Expr):
    position: int


@dataclass(frozen=True, slots=True, repr=False)
class Const(Expr):
    value: int


@dataclass(frozen=True, slots=True, repr=False)
class Binary(Expr):
    kind: str  # "+", "*", "mod", "floordiv" or "ceildiv"
    lhs: Expr
    rhs: Expr


def binary(kind: str, lhs: Expr | int, rhs: Expr | int) -> Expr:
    lhs = Const(lhs) if isinstance(lhs, int) else lhs
    rhs = Const(rhs) if isinstance(rhs, int) else rhs
    if isinstance(lhs, Const) and kind in "+*":
        lhs, rhs = rhs, lhs
    if not isinstance(rhs, Const):
        return Binary(kind, lhs, rhs)
    n = rhs.value
    if isinstance(lhs, Const) and (kind in "+*" or n > 0):
        return Const(_evaluate(kind, lhs.value, n))
    if (kind, n) in (("+", 0), ("*", 1), ("floordiv", 1), ("ceildiv", 1)):
        return lhs
    if (kind, n) in (("*", 0), ("mod", 1)):
        return Const(0)
    if kind in "+*" and isinstance(lhs, Binary) and lhs.kind == kind and isinstance(lhs.rhs, Const):
        return binary(kind, lhs.lhs, _evaluate(kind, lhs.rhs.value, n))
    return Binary(kind, lhs, rhs)


def _evaluate(kind: str, a: int, b: int) -> int:
    if kind in "+*":
        return a + b if kind == "+" else a * b
    if kind == "mod":
        return a % b
    return a // b if kind == "floordiv" else -(-a // b)


def _sum(left: dict[Expr, int], right: dict[Expr, int]) -> dict[Expr, int]:
    return {t: n for t in {**left, **right} if (n := left.get(t, 0) + right.get(t, 0))}


def _divide(kind: str, terms: dict[Expr, int], offset: int, by: int) -> tuple[dict[Expr, int], int]:
    whole = {} if kind == "mod" else {t: n // by for t, n in terms.items() if n % by == 0}
    rest = {t: n for t, n in terms.items() if n % by}
    if not rest:
        return whole, _evaluate(kind, offset, by)
    carried = 0 if kind == "mod" else offset // by
    return _sum(whole, {Binary(kind, _from_terms(rest, offset % by), Const(by)): 1}), carried


def _from_terms(terms: dict[Expr, int], offset: int) -> Expr:
    def rank(term: Expr) -> tuple[int, int, str]:
        if isinstance(term, Dim | Sym):
            return isinstance(term, Sym), term.position, ""
        return 2, 0, term.show()

    total: Expr = Const(0)
    for term in sorted(terms, key=rank):
        total += term * terms[term]
    return total + offset


def _show(e: Expr, dims: Sequence[str] | None, symbols: Sequence[str] | None, binding: int) -> str:
    if isinstance(e, Dim):
        return f"d{e.position}" if dims is None else dims[e.position]
    if isinstance(e, Sym):
        return f"s{e.position}" if symbols is None else symbols[e.position]
    if isinstance(e, Const):
        return str(e.value)
    assert isinstance(e, Binary)
    if e.kind == "+":
        sign, rhs = ("-", -e.rhs) if _is_negated(e.rhs) else ("+", e.rhs)
        text = f"{_show(e.lhs, dims, symbols, 0)} {sign} {_show(rhs, dims, symbols, 1)}"
        return f"({text})" if binding else text
    if e.kind == "*" and e.rhs == Const(-1):
        text = "-" + _show(e.lhs, dims, symbols, 2)
    else:
        text = f"{_show(e.lhs, dims, symbols, 2)} {e.kind} {_show(e.rhs, dims, symbols, 2)}"
    return f"({text})" if binding > 1 else text


def _is_negated(e: Expr) -> bool:
    factor = e.rhs if isinstance(e, Binary) and e.kind == "*" else e
    return isinstance(factor, Const) and factor.value < 0


def _inputs(dims: int, symbols: int) -> str:
    text = f"({', '.join(f'd{i}' for i in range(dims))})"
    return text + (f"[{', '.join(f's{i}' for i in range(symbols))}]" if symbols else "")


class AffineMap(Attribute):
    __slots__ = ("num_dims", "num_symbols", "results")

    def __init__(self, num_dims: int, num_symbols: int, results: Iterable[Expr]) -> None:
        self.num_dims = num_dims
        self.num_symbols = num_symbols
        self.results = tuple(results)
        shown = ", ".join(e.show() for e in self.results)
        self.text = f"affine_map<{_inputs(num_dims, num_symbols)} -> ({shown})>"

    @staticmethod
    def of_dims(num_dims: int, positions: Iterable[int]) -> AffineMap:
        return AffineMap(num_dims, 0, map(Dim, positions))

    @staticmethod
    def identity(rank: int) -> AffineMap:
        return AffineMap.of_dims(rank, range(rank))

    @property
    def num_inputs(self) -> int:
        return self.num_dims + self.num_symbols

    def dim_positions(self) -> list[int] | None:
        """The dim that each result is, or None if any result is something else."""
        positions = [e.position for e in self.results if isinstance(e, Dim)]
        return positions if len(positions) == len(self.results) else None

    def is_identity(self) -> bool:
        return self.dim_positions() == list(range(self.num_dims))

    def is_projected_permutation(self) -> bool:
        positions = self.dim_positions()
        return positions is not None and len(set(positions)) == len(positions)

    def is_permutation(self) -> bool:
        return len(self.results) == self.num_dims and self.is_projected_permutation()

    def apply(self, inputs: Sequence[Expr]) -> list[Expr]:
        """The results for these dims followed by these symbols."""
        dims, symbols = inputs[: self.num_dims], inputs[self.num_dims :]
        return [e.substitute(dims, symbols) for e in self.results]


class IntegerSet(Attribute):
    __slots__ = ("constraints", "num_dims", "num_symbols")

    def __init__(
        self, num_dims: int, num_symbols: int, constraints: Iterable[tuple[Expr, bool]]
    ) -> None:
        self.num_dims = num_dims
        self.num_symbols = num_symbols
        self.constraints = tuple(constraints)  # (e, True) is e == 0; (e, False) is e >= 0.
        shown = ", ".join(f"{e} {'==' if equal else '>='} 0" for e, equal in self.constraints)
        self.text = f"affine_set<{_inputs(num_dims, num_symbols)} : ({shown})>"

    @property
    def num_inputs(self) -> int:
        return self.num_dims + self.num_symbols
