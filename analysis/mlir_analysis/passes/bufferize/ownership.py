"""The buffers that stand for tensors, who owns them, and where they are freed."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field

from mlir_analysis.dialects.emit import Emitter
from mlir_analysis.ir.core import Block, Op, Value
from mlir_analysis.ir.definition import Trait
from mlir_analysis.ir.types import MemRefType
from mlir_analysis.ir.views import Index, Slice
from mlir_analysis.passes.bufferize.order import BlockFlow
from mlir_analysis.passes.framework import BUFFERIZE


@dataclass(eq=False, slots=True)
class Frame:
    """A block that is being rewritten, or whose region is."""

    block: Block
    current: Op | None = None  # The op of this block that is or holds the one being rewritten.
    is_open: bool = True
    allocations: list[Allocation] = field(default_factory=list)


@dataclass(eq=False, slots=True)
class Allocation:
    """Heap memory that a block must free, unless it hands it over."""

    value: Value
    frame: Frame
    origin: Op
    last_user: Op | None
    condition: Value | None = None  # If it is ours only on some paths, the `i1` that says so.
    outlives_block: bool = False
    is_released: bool = False  # Someone else frees it.
    returned_by: set[Op] = field(default_factory=set)  # The terminators that hand it over.

    def mark_used(self) -> None:
        if not self.frame.is_open:
            self.outlives_block = True
        elif self.last_user is None or self.last_user is not self.frame.block.last:
            self.last_user = self.frame.current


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

    def seen_as(self, value: Value, sizes: Sequence[Index] | None = None) -> Buffer:
        """The same elements, through a cast or a reshape."""
        return Buffer(value, self.site, self.roots, self.owner, sizes)


def free_allocations(frames: list[Frame], flow: BlockFlow | None) -> None:
    """For the blocks of one region, once all of them are rewritten."""
    lasts = (frame.block.last for frame in frames)
    exits = [op for op in lasts if op is not None and not op.successors]
    for frame in frames:
        for allocation in reversed(frame.allocations):
            if allocation.is_released:
                continue
            maker = allocation.value.op
            if maker is not None and maker.kind == "memref.alloc" and not allocation.value.users:
                maker.erase()
            elif allocation.outlives_block and flow is not None:
                for op in exits:
                    reached = op.block is not None and flow.dominates(frame.block, op.block)
                    if reached and op not in allocation.returned_by and flow.can_run(op.block):
                        _free(allocation, Emitter.before(op, BUFFERIZE, allocation.origin))
            elif not allocation.returned_by:
                _free(allocation, _after_last_use(allocation))


def _after_last_use(allocation: Allocation) -> Emitter:
    user, block = allocation.last_user, allocation.frame.block
    before = block.first if user is None else user if user.has(Trait.TERMINATOR) else user.next
    return Emitter(block, before, allocation.origin, BUFFERIZE)


def _free(allocation: Allocation, b: Emitter) -> None:
    if allocation.condition is not None:
        guard = b.op("scf.if", condition=allocation.condition)
        b = b.at(guard.add_region().add_block())
        guard.add_region()
        b = b.at(b.block, b.yield_())
    b.op("memref.dealloc", memref=allocation.value)
