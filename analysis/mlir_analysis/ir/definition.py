"""What is known about a kind of op."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from mlir_analysis.ir.core import Op
    from mlir_analysis.ir.views import Loop, Size, Structured


class Trait:
    """Bit flags, as plain integers because they are tested for every op."""

    PURE = 1 << 0  # No memory effects, and safe to run early unless `speculatable` says no.
    RECURSIVE = 1 << 1  # Has only the effects of the ops in its regions.
    TERMINATOR = 1 << 2
    ISOLATED = 1 << 3  # Its regions can't use values from outside.
    FUNCTION = 1 << 4
    SYMBOL_TABLE = 1 << 5
    CONSTANT = 1 << 6
    COMMUTATIVE = 1 << 7
    ELEMENTWISE = 1 << 8  # Applies to scalars, and to vectors and tensors element by element.
    GRAPH = 1 << 9  # Order doesn't matter in its regions.
    NO_TERMINATOR = 1 << 10
    SINGLE_BLOCK = 1 << 11
    REPEATS = 1 << 12  # Its regions may run more than once.
    ALLOCATES = 1 << 13  # Its results are new buffers.
    CAST = 1 << 14  # Its result is its first operand, seen with another shaped type.
    RESHAPE = 1 << 15
    OPAQUE = 1 << 16  # Not modelled, or not readable: it may do anything.


class Group(NamedTuple):
    """A named run of operands or results."""

    name: str
    constraint: str
    arity: str  # "" for one, "?" for at most one, "*" for any number.


@dataclass(eq=False, kw_only=True)
class OpDef:
    name: str
    summary: str = ""
    operands: tuple[Group, ...] = ()
    results: tuple[Group, ...] = ()
    traits: int = 0
    # The operand groups whose buffers it reads, writes or frees. An op with none of these
    # and none of PURE, RECURSIVE and ALLOCATES has unknown effects.
    reads: tuple[str, ...] = ()
    writes: tuple[str, ...] = ()
    frees: tuple[str, ...] = ()
    view_of: str | None = None  # The operand whose memory its first result shares.
    destinations: str | None = None  # The operand group that its tensor results are tied to.
    extracts_from: str | None = None  # With `offsets`, `sizes` and `strides` operands.
    inserts: tuple[str, str] | None = None  # The inserted operand and its destination.
    terminator: str | None = None  # The op that is implied where a block lacks one.
    speculatable: Callable[[Op], bool] | None = None
    loop: Callable[[Op], Loop] | None = None
    structured: Callable[[Op], Structured] | None = None
    # The size of each dimension of the result with that index, in terms of operands.
    result_sizes: Callable[[Op, int], Sequence[Size | None]] | None = None

    def __post_init__(self) -> None:
        self.group_index = {group.name: i for i, group in enumerate(self.operands)}
        self.variable_groups = [i for i, group in enumerate(self.operands) if group.arity]

    def segments_for(self, count: int) -> tuple[int, ...] | None:
        """The group sizes for this many operands, if only one split is possible."""
        sizes = [0 if group.arity else 1 for group in self.operands]
        spare = count - sum(sizes)
        if spare < 0 or (spare and len(self.variable_groups) != 1):
            return None
        if spare:
            sizes[self.variable_groups[0]] = spare
        return tuple(sizes)
