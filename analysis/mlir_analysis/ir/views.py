"""The shapes in which ops describe themselves to analyses."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

from mlir_analysis.ir.affine import AffineMap, Expr
from mlir_analysis.ir.core import Block, Op, Value

Index: TypeAlias = int | Value


class DimOf(NamedTuple):
    """The run-time size of one dimension of a shaped value."""

    value: Value
    dim: int


class Computed(NamedTuple):
    """An affine expression whose symbols stand for other sizes."""

    expr: Expr
    symbols: tuple[Size, ...]


Size: TypeAlias = int | Value | DimOf | Computed


class Slice(NamedTuple):
    offsets: list[Index]
    sizes: list[Index]
    strides: list[Index]


class Access(NamedTuple):
    """The box of one operand's elements that an op reads or writes."""

    operand: Value
    starts: Sequence[Size]
    counts: Sequence[int]
    clipped: Sequence[int] = ()  # The dimensions in which what lies outside is left out.
    runs_on: bool = False  # Past the end of a row, it goes on with the next.


@dataclass(slots=True)
class Loop:
    """A counted loop, or a parallel nest of them. Each variable runs from the greatest of its
    lower bounds, by its step, to just short of the least of its upper bounds."""

    variables: list[Value]
    lower: list[list[Size]]
    upper: list[list[Size]]
    steps: list[Index]
    inits: list[Value]
    iter_args: list[Value]  # Empty where `inits` seed a reduction instead.
    yielded: list[Value]  # Empty where the terminator combines results, as in `scf.forall`.
    parallel: bool = False
    unsigned: bool = False


@dataclass(slots=True)
class Structured:
    """A perfect loop nest over operands. Inputs come first in `maps`, as among the operands."""

    inputs: list[Value]
    outputs: list[Value]
    maps: Sequence[AffineMap]
    iterators: Sequence[str]  # "parallel" or "reduction"
    # The scalar computation: one argument for each operand, ending in `linalg.yield`.
    # A named op builds a detached block on request. Never change the block.
    payload: Callable[[], Block]
    # Whether the payload uses the operand with this index.
    reads: Callable[[int], bool]


Variable: TypeAlias = Value | DimOf


class Apply:
    """One operation of the language that `terms` describes."""

    __slots__ = ("args", "ints", "kind")

    def __init__(self, kind: str, args: Sequence[Term] = (), ints: Sequence[int] = ()) -> None:
        self.kind = kind
        self.args = args
        self.ints = ints

    def __repr__(self) -> str:
        return f"{self.kind}{list(self.ints) or ''}({', '.join(map(repr, self.args))})"


Term: TypeAlias = int | Value | DimOf | Apply


class Test(NamedTuple):
    """A condition on integers, and whether it holds."""

    condition: Term
    truth: bool


class Edge(NamedTuple):
    """One way in which control passes on, with the values that it takes along."""

    op: Op  # A terminator, or the op whose regions are entered or skipped.
    target: Block | None  # None leaves the op that holds the regions.
    operands: range  # Those of `op` that are passed on.
    receivers: Sequence[Value]  # The block arguments or results that they become.
    test: Test | None = None  # It holds whenever this edge is taken.

    def passes(self) -> Iterator[tuple[int, Value]]:
        """The index of each operand that is passed on, with its receiver."""
        return zip(self.operands, self.receivers, strict=False)


class Reserved(NamedTuple):
    """The memory behind a result whose type is no memref."""

    space: str
    size: int | None  # In bytes; None if its type doesn't tell.


class Assumption(NamedTuple):
    """A promise about an integer, read as unsigned."""

    least: int = 0
    greatest: int | None = None
    divisor: int = 1
