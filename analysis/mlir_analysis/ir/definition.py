"""What is known about a kind of op."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from mlir_analysis.ir.bufferization import Bufferization
    from mlir_analysis.ir.core import Op, Value
    from mlir_analysis.ir.views import (
        Access,
        Assumption,
        Edge,
        Loop,
        Reserved,
        Size,
        Structured,
        Term,
        Test,
    )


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
    IMPORTED = 1 << 17  # Declared from a .td file, so what the declaration omits is unknown.
    UNMODELLED = OPAQUE | IMPORTED

    # Control flow; see `control`.
    CHOICE = 1 << 18  # At most one of its regions runs, once, and yields its results.
    # A loop whose last operand group seeds the arguments that follow its induction variables.
    CARRIES = 1 << 19
    PARALLEL = 1 << 20  # A loop whose iterations may run at the same time.
    WRAPS = 1 << 21  # Its region may hold only the ops that it applies to.
    MASKS = 1 << 22  # The op inside it works on only some lanes.
    RETURN = 1 << 23  # Hands its operands to the caller of its function.
    ASSERT = 1 << 24  # Stops the program unless its first operand is true.
    PINNED = 1 << 25  # Its place matters, so it is neither merged with its equal nor moved.
    KEPT = 1 << 26  # Never dead code, even with no effects and no users.

    # Sizes and indices
    SHAPE_ONLY = 1 << 27  # It looks at its operand's shape, and not at the contents.
    DIM = 1 << 28  # The size of its first operand, in the dimension that its second names.
    LOOP_INDEX = 1 << 29  # The index of loop `dim` of the structured op around it.
    GRID = 1 << 30  # A position in, or a size of, the grid that a kernel is launched on.
    MARKER = 1 << 31  # Its result is its operand.
    SHAPES_ALIKE = 1 << 32  # Its verifier doesn't let a `?` stand against a number.

    # Storage
    EMPTY = 1 << 33  # A tensor that only gives a shape, so any other of that shape will do.
    ON_STACK = 1 << 34  # What it allocates is released when its function or scope ends.
    GLOBAL = 1 << 35  # Its result is memory that exists before the function starts.
    COPIES = 1 << 36  # It overwrites all of its second operand with its first.
    LOADS_BINDING = 1 << 37  # Its tensor is a view of a buffer that the host has bound.
    HOST = 1 << 38  # It belongs to the code around dispatches, which one-shot never bufferizes.
    STACK_SCOPE = 1 << 39  # The stack buffers that its region allocates end with that region.
    ATOMIC = 1 << 40  # Other threads can't come between its read and its write.
    HINT = 1 << 41  # It declares an effect only to be kept, and touches no element.
    REARRANGES = 1 << 42  # Its result holds lanes of its operands, and may leave some out.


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
    # The group with a condition for each freed operand, and the group of buffers that are spared.
    # Result `i` says whether a condition held for spared buffer `i`.
    frees_if: tuple[str, str] | None = None
    accessed: Callable[[Op], Access | None] | None = None  # None where a mask decides, say.
    combines: Callable[[Op], str] | None = None  # An atomic update's operation, or "assign".
    view_of: str | None = None  # The operand whose memory its first result shares.
    # For a view that ignores its source's shape: how many elements of that storage it spans.
    view_span: Callable[[Op], Term | None] | None = None
    destinations: str = ""  # The operand groups that its tensor results are tied to, in order.
    extracts_from: str | None = None  # With `offsets`, `sizes` and `strides` operands.
    inserts: tuple[str, str] | None = None  # The inserted operand and its destination.
    terminator: str | None = None  # The op that is implied where a block lacks one.
    speculatable: Callable[[Op], bool] | None = None
    loop: Callable[[Op], Loop] | None = None
    structured: Callable[[Op], Structured] | None = None
    # The size of each dimension of the result with that index, in terms of operands.
    result_sizes: Callable[[Op, int], Sequence[Size | None]] | None = None
    # For an op on vectors that unrolls to more than its types show: the size of each loop.
    unrolled_shape: Callable[[Op], Sequence[int]] | None = None

    # Control flow. `control.edges` derives the edges of branches, choices and counted loops.
    successor_operands: Callable[[Op], list[range]] | None = None  # For each successor block.
    region_edges: Callable[[Op], list[Edge]] | None = None
    # What holds whenever the region or successor at that position is entered. The op's tests
    # exclude each other, and a position with none is entered only if none holds.
    entered_if: Callable[[Op, int], Test | None] | None = None
    running_regions: int | None = None  # How many regions can run, if the rest only describe it.
    callee: str | None = None  # The attribute that names the function that it calls or stands for.

    # Integers. Bounds and folding know arith's operations, such as "addi", in any dialect.
    operation: str = ""
    reduces_map: str = ""  # "apply", "min" or "max": what it makes of the results of its `map`.
    integer: Callable[[Op, Value], Term | None] | None = None  # The value of one result.
    assumes: Callable[[Value], Assumption] | None = None  # What it promises of one result.
    is_vscale: bool = False  # Its result is the machine's factor for scalable dimensions.

    # Storage
    releases_stack: bool = False  # What its region puts on the stack goes when the region ends.
    # For an op that takes memory but gives no memref. It gets a look-up of aliases' texts.
    reserves: Callable[[Op, Callable[[str], str | None]], Reserved] | None = None

    bufferization: Bufferization | None = None  # Needed only where the defaults don't do.

    def __post_init__(self) -> None:
        self.groups = self.operands + self.results
        self.group_index = {group.name: i for i, group in enumerate(self.operands)}
        self.destination_groups = self.destinations.split()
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
