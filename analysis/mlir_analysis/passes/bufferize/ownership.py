"""The buffers that stand for tensors, and who owns them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field

from mlir_analysis.ir.core import Block, Op, Region, Value
from mlir_analysis.ir.types import MemRefType
from mlir_analysis.ir.views import Index, Slice


@dataclass(eq=False, slots=True)
class Frame:
    """A region that is being rewritten."""

    region: Region
    block: Block
    current: Op | None = None  # The op of that block that is or holds the one being rewritten.
    allocations: list[Allocation] = field(default_factory=list)
    passed: dict[tuple[Op, int], Buffer] = field(default_factory=dict)  # By operand of a branch.


@dataclass(eq=False, slots=True)
class Allocation:
    """Heap memory that a region must free, unless it hands it over."""

    value: Value
    frame: Frame
    block: Block
    origin: Op
    condition: Value | None  # If it is ours only on some paths, the `i1` that says so.
    last_users: dict[Block, Op | None] = field(default_factory=dict)
    memref_users: list[Op] = field(default_factory=list)  # Those that `to_buffer` lets use it.
    is_released: bool = False  # Someone else frees it.
    returned_by: set[Op] = field(default_factory=set)  # The terminators that hand it over.

    def mark_used(self) -> None:
        self.last_users[self.frame.block] = self.frame.current

    def note_memref_users(self) -> None:
        for user in self.memref_users:
            for op in (user, *user.ancestors()):
                if op.block is not None and op.block.region is self.frame.region:
                    known = self.last_users.get(op.block)
                    self.last_users[op.block] = known if known and known.order > op.order else op


@dataclass(eq=False, slots=True)
class Site:
    """Buffers with one site hold the same elements in the same order."""

    parent: Site | None = None
    slice: Slice | None = None


@dataclass(eq=False, slots=True)
class Buffer:
    value: Value
    site: Site = field(default_factory=Site)
    roots: frozenset[Allocation] = frozenset()  # The allocations that it may point into.
    owner: Allocation | None = None  # The one that it is the whole of, if that is certain.
    sizes: Sequence[Index] | None = None  # If values for them are at hand.
    ranked: Buffer | None = None  # For an unranked buffer: what it was cast from.

    @property
    def type(self) -> MemRefType:
        assert isinstance(self.value.type, MemRefType)
        return self.value.type

    @property
    def is_whole_allocation(self) -> bool:
        return self.owner is not None and self.owner.condition is None and self.type.layout is None

    def release(self) -> None:
        """Leave it to other code to free."""
        for allocation in self.roots:
            allocation.is_released = True

    def seen_as(self, value: Value, sizes: Sequence[Index] | None = None) -> Buffer:
        """The same elements, through a cast or a reshape."""
        return Buffer(value, self.site, self.roots, self.owner, sizes)
