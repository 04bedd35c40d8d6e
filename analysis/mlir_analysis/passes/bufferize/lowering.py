"""The state of one function's rewrite, and the steps that the rules for all ops share."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence

from mlir_analysis.cancellation import checkpoint
from mlir_analysis.dialects.emit import Emitter
from mlir_analysis.dialects.memref import layouts
from mlir_analysis.ir.attributes import UNIT, IntegerAttr
from mlir_analysis.ir.base import Attribute
from mlir_analysis.ir.bufferization import is_tensor
from mlir_analysis.ir.core import Block, Op, Region, Value
from mlir_analysis.ir.types import DYNAMIC, INDEX, MemRefType, ShapedType, StridedLayout, Type
from mlir_analysis.ir.views import Computed, DimOf, Index, Size, Slice
from mlir_analysis.passes.bufferize.deallocation import free_buffers
from mlir_analysis.passes.bufferize.ownership import Allocation, Buffer, Frame, Site
from mlir_analysis.passes.framework import BUFFERIZE, PassContext
from mlir_analysis.passes.index_forms import same_slice
from mlir_analysis.passes.one_shot.facts import Facts
from mlir_analysis.passes.one_shot.order import BlockFlow

# Emits an op's buffer form just before it, or changes it into that form.
Rule = Callable[["Lowering", Emitter, Op], None]
ALIGNED: Mapping[str, Attribute] = {"alignment": IntegerAttr(64)}


class Lowering:
    def __init__(self, ctx: PassContext, facts: Facts, rule_for: Callable[[Op], Rule]) -> None:
        self.ctx = ctx
        self.facts = facts
        self.buffers: dict[Value, Buffer] = {}
        self.globals: dict[Attribute, str] = {}
        self._rule_for = rule_for
        self._on_tensors = {op for op, _ in facts.graph.ops}
        self._frames: list[Frame] = []
        self._sites: dict[Value, Site] = {}
        # Replaced ops stay until the end, as the marks after which buffers are freed.
        self._replaced: list[Op] = []

    # Walking

    def region(
        self,
        region: Region,
        enter: Callable[[Block], None] | None = None,
        leave: Callable[[Emitter, Op], None] | None = None,
    ) -> None:
        """`enter` binds the entry's arguments. `leave` rewrites each terminator that exits."""
        if not region.blocks:
            return
        flow = BlockFlow(region) if len(region.blocks) > 1 else None
        frame = Frame(region, region.blocks[0])
        self._frames.append(frame)
        if enter is not None:
            enter(frame.block)
        for frame.block in region.blocks[1:]:
            for argument in filter(is_tensor, list(frame.block.args)):
                self.buffers[argument] = self.own(retyped(argument, buffer_type(argument.type)))
        for frame.block in flow.in_dominance_order() if flow else region.blocks:
            checkpoint()
            for op in frame.block.ops:
                frame.current = op
                if op.successors:
                    self._branch(Emitter.before(op, BUFFERIZE), op)
                elif leave is not None and op.next is None:
                    leave(Emitter.before(op, BUFFERIZE), op)
                elif op in self._on_tensors:
                    self._rule_for(op)(self, Emitter.before(op, BUFFERIZE), op)
                else:
                    self.regions(op)
        if flow or frame.allocations:
            free_buffers(frame, flow, self._pass_on)
        self._frames.pop()

    def regions(self, op: Op) -> None:
        for region in op.regions:
            self.region(region)

    def replace(self, op: Op, *results: Buffer | Value) -> None:
        for old, new in zip(op.results, results, strict=True):
            if isinstance(new, Buffer):
                self.bind(old, new)
            else:
                new.name = new.name or old.name
                old.replace_uses(new)
        self._replaced.append(op)

    def bind(self, tensor: Value, buffer: Buffer) -> None:
        buffer.value.name = buffer.value.name or tensor.name.partition("#")[0]
        self.buffers[tensor] = buffer

    def finish(self) -> None:
        for op in self._replaced:
            op.erase()

    # Finding buffers

    def buffer(self, b: Emitter, tensor: Value) -> Buffer:
        """The buffer that holds a tensor. Asking keeps it alive through the current op."""
        found = self.buffers.get(tensor)
        if found is None:
            return self.from_tensor(b, tensor, read_only=False)
        for allocation in found.roots:
            allocation.mark_used()
        return found

    def operand(self, b: Emitter, op: Op, index: int) -> Buffer:
        """The buffer that the op is to use: a new one if the operand is out of place."""
        found, copy = self.buffer(b, op.operands[index]), self.facts.copy_at(op, index)
        return found if copy is None else self.duplicate(b, found, copy.copies)

    def of_memref(self, memref: Value) -> Buffer:
        return Buffer(memref, self._sites.setdefault(memref, Site()))

    def from_tensor(self, b: Emitter, tensor: Value, read_only: bool) -> Buffer:
        """For a tensor that stays one."""
        type_ = layouts.with_dynamic_layout(buffer_type(tensor.type))
        attrs = {"read_only": UNIT} if read_only else {}
        return Buffer(b.op("bufferization.to_buffer", [type_], attrs, tensor=tensor).result)

    def sizes(self, b: Emitter, buffer: Buffer) -> list[Index]:
        return [self.dim(b, buffer, dim) for dim in range(buffer.type.rank)]

    def dim(self, b: Emitter, buffer: Buffer, dim: int) -> Index:
        static = buffer.type.shape[dim]
        if static != DYNAMIC:
            return static
        return buffer.sizes[dim] if buffer.sizes is not None else b.dim(buffer.value, dim)

    def size(self, b: Emitter, size: Size) -> Index:
        """A size that is given in terms of tensors."""
        if isinstance(size, DimOf):
            return self.dim(b, self.buffer(b, size.value), size.dim)
        if isinstance(size, Computed):
            return b.affine("apply", [size.expr], [self.size(b, s) for s in size.symbols])
        return size

    # Making buffers

    def allocate(
        self, b: Emitter, like: Type, sizes: Sequence[Index], space: Attribute | None = None
    ) -> Buffer:
        """With the shape and element of `like`, and a size for each of its dimensions."""
        type_ = buffer_type(like, space)
        dynamic = [b.index(sizes[dim]) for dim in type_.dynamic_dims]
        made = self.own(b.op("memref.alloc", [type_], ALIGNED, dynamicSizes=dynamic).result)
        made.sizes = sizes
        return made

    def own(
        self, value: Value, condition: Value | None = None, roots: Collection[Allocation] = ()
    ) -> Buffer:
        """Make the current block responsible for freeing a buffer."""
        frame = self._frames[-1]
        origin = value.op or frame.block.parent
        assert origin is not None
        allocation = Allocation(value, frame, frame.block, origin, condition)
        allocation.mark_used()
        frame.allocations.append(allocation)
        return Buffer(value, Site(), frozenset((allocation, *roots)), allocation)

    def duplicate(self, b: Emitter, buffer: Buffer, contents: bool = True) -> Buffer:
        if buffer.ranked is not None:
            return self.cast(b, self.duplicate(b, buffer.ranked, contents), buffer.type)
        if buffer.type.ranked:
            made = self.allocate(b, buffer.type, self.sizes(b, buffer), buffer.type.space)
        else:
            made = self._allocate_unranked(b, buffer)
        if contents:
            self.copy(b, buffer, made)
        return made

    def copy(self, b: Emitter, source: Buffer, target: Buffer) -> None:
        if source.site is not target.site:
            b.op("memref.copy", source=source.value, target=target.value)

    def copy_into(self, b: Emitter, source: Buffer, dest: Buffer, slice_: Slice) -> None:
        if source.site.parent is not dest.site or not same_slice(source.site.slice, slice_):
            self.copy(b, source, self.subview(b, dest, slice_, source.type.shape))

    def subview(self, b: Emitter, whole: Buffer, slice_: Slice, shape: Sequence[int]) -> Buffer:
        type_ = layouts.subview_type(whole.type, slice_, shape)
        view = b.sliced("memref.subview", [type_], slice_, source=whole.value).result
        sizes = slice_.sizes if len(shape) == len(slice_.sizes) else None
        return Buffer(view, Site(whole.site, slice_), whole.roots, None, sizes)

    def cast(self, b: Emitter, buffer: Buffer, type_: MemRefType) -> Buffer:
        if buffer.type is type_:
            return buffer
        source = buffer.ranked or buffer
        if source.type.ranked and not layouts.can_cast(_in_space(source.type, type_.space), type_):
            source = buffer
        value = source.value
        if source.type.space != type_.space:
            moved = _in_space(source.type, type_.space)
            value = b.op("memref.memory_space_cast", [moved], source=value).result
        made = buffer.seen_as(b.cast(value, type_), source.sizes if type_.ranked else None)
        made.ranked = source if source.type.ranked and not type_.ranked else None
        return made

    def conform(self, b: Emitter, buffer: Buffer, type_: MemRefType) -> Buffer:
        """Like `cast`, but it copies where the layout is not known to fit."""
        wanted = _in_space(type_, buffer.type.space)
        if buffer.type is wanted or layouts.always_casts(buffer.type, wanted):
            return self.cast(b, buffer, type_)
        if layouts.always_casts(layouts.with_identity_layout(type_), type_):
            made = self.allocate(b, type_, self.sizes(b, buffer), type_.space)
        else:
            dynamic = [b.index(self.dim(b, buffer, dim)) for dim in type_.dynamic_dims]
            made = self.own(b.op("memref.alloc", [type_], ALIGNED, dynamicSizes=dynamic).result)
        self.copy(b, buffer, made)
        return self.cast(b, made, type_)

    # Handing buffers out of a region

    def is_local(self, allocation: Allocation) -> bool:
        return allocation.frame is self._frames[-1]

    def can_hand_over(self, buffer: Buffer, terminator: Op) -> bool:
        owner = buffer.owner
        return (
            owner is not None
            and self.is_local(owner)
            and not owner.is_released
            and terminator not in owner.returned_by
        )

    def hand_over(self, b: Emitter, buffer: Buffer, terminator: Op) -> Buffer:
        """A whole allocation with these contents, which whoever receives it must free."""
        if not (buffer.is_whole_allocation and self.can_hand_over(buffer, terminator)):
            buffer = self.duplicate(b, buffer)
        assert buffer.owner is not None
        buffer.owner.returned_by.add(terminator)
        return buffer

    def _branch(self, b: Emitter, op: Op) -> None:
        """What each edge hands over is settled once it is known where each buffer dies."""
        for index, value in enumerate(op.operands):
            if is_tensor(value):
                buffer = self._frames[-1].passed[op, index] = self.buffer(b, value)
                op.set_operand(index, buffer.value)

    def _pass_on(self, b: Emitter, buffer: Buffer, argument: Value, give: bool) -> Value:
        assert isinstance(argument.type, MemRefType)
        return self.cast(b, buffer if give else self.duplicate(b, buffer), argument.type).value

    def _allocate_unranked(self, b: Emitter, like: Buffer) -> Buffer:
        rank = b.op("memref.rank", [INDEX], memref=like.value).result
        shape = self.allocate(b, MemRefType([DYNAMIC], INDEX), [rank])
        loop = b.for_loop(0, rank, 1, [b.index(1)])
        inner, (dim, count) = b.at(loop.body), loop.body.args
        size = inner.op("memref.dim", [INDEX], source=like.value, index=dim).result
        inner.op("memref.store", value=size, memref=shape.value, indices=[dim])
        inner.yield_(inner.op("arith.muli", [INDEX], lhs=count, rhs=size).results)
        type_ = like.type
        flat = self.allocate(b, MemRefType([DYNAMIC], type_.element), loop.results, type_.space)
        view = b.op("memref.reshape", [type_], source=flat.value, shape=shape.value).result
        b.op("memref.dealloc", memref=shape.value)
        shape.release()
        return flat.seen_as(view)


def buffer_type(like: Type, space: Attribute | None = None) -> MemRefType:
    """With the identity layout."""
    assert isinstance(like, ShapedType)
    return MemRefType(like.shape if like.ranked else None, like.element, None, space)


def common_type(buffers: Sequence[Buffer]) -> MemRefType:
    """The most that is known of all their layouts."""
    first = buffers[0].type
    if not first.ranked or all(buffer.type is first for buffer in buffers):
        return first
    known = [layouts.strides_of(buffer.type) for buffer in buffers]
    columns = zip(*((k.offset, *k.strides) for k in known if k is not None), strict=True)
    offset, *strides = (column[0] if len(set(column)) == 1 else DYNAMIC for column in columns)
    return MemRefType(first.shape, first.element, StridedLayout(strides, offset), first.space)


def retyped(value: Value, type_: Type) -> Value:
    """Put a value of another type in the place of a result or block argument."""
    made = Value(type_, value.name, value.op, value.owner_block, value.index)
    _siblings(value)[value.index] = made
    return made


def drop(values: Collection[Value]) -> None:
    """Remove results of one op, or arguments of one block."""
    if values:
        siblings, gone = _siblings(next(iter(values))), set(values)
        siblings[:] = [value for value in siblings if value not in gone]
        for index, value in enumerate(siblings):
            value.index = index


def set_last_operands(op: Op, values: Sequence[Value]) -> None:
    """Replace the last operand group, which is where loops and terminators have their tensors."""
    op.set_group(op.definition.operands[-1].name, values)


def _siblings(value: Value) -> list[Value]:
    if value.op is not None:
        return value.op.results
    assert value.owner_block is not None
    return value.owner_block.args


def _in_space(type_: MemRefType, space: Attribute | None) -> MemRefType:
    return MemRefType(type_.shape if type_.ranked else None, type_.element, type_.layout, space)
