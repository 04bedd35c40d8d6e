"""Finds reads of a new buffer or an empty tensor that no write can come before."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from mlir_analysis.buffers.aliases import Reach, Use, is_allocation, is_buffer, origins, sources
from mlir_analysis.buffers.consumers import moved_to, reads_for_use
from mlir_analysis.buffers.function import FunctionBuffers
from mlir_analysis.buffers.gaps import Gap, gap_in_buffer, gap_in_tensor
from mlir_analysis.buffers.ordering import Ordering, runs_in_every_trip
from mlir_analysis.cancellation import checkpoint
from mlir_analysis.ir.bufferization import is_tensor
from mlir_analysis.ir.control import is_call, surely_runs
from mlir_analysis.ir.core import Op, Value
from mlir_analysis.ir.definition import Trait
from mlir_analysis.ir.interfaces import as_loop, as_structured, constant_int, viewed_buffer
from mlir_analysis.ir.types import MemRefType, ShapedType, TensorType

_MAX_CALL_DEPTH = 3
_MAX_READS = 64  # Of one buffer. Later ones hardly come before all its writes.


class UnwrittenRead(NamedTuple):
    made: Value
    read: Op
    operand: Value
    inner: Op | None = None  # For a call, the op of the callee that reads.
    loop: Op | None = None  # Only its first iteration is known to find the tensor empty.
    gap: Gap | None = None  # Other elements are written, but not this one.


def unwritten_reads(function: FunctionBuffers) -> Iterator[UnwrittenRead]:
    """The first for each allocation."""
    search = _Search(function)
    for op in function.ops:
        if op.definition.traits & (Trait.EMPTY | Trait.ALLOCATES):
            roots = op.results if _is_undefined(op) else []
        elif op.definition.callee:
            roots = [result for result in op.results if search.is_returned_undefined(result)]
        else:
            continue
        for root in roots:
            checkpoint()
            reads = search.reads_of(root, root, depth=0)
            if found := next((each for each in reads if function.may_run(each.read)), None):
                yield found


def _is_undefined(op: Op) -> bool:
    is_new = op.has(Trait.EMPTY | Trait.ALLOCATES) and not op.has(Trait.UNMODELLED)
    if not is_new or len(op.results) != 1:
        return False
    is_copy = any(isinstance(operand.type, ShapedType) for operand in op.operands)
    is_storage = is_allocation(op) or (is_tensor(op.result) and not _is_sparse(op.result))
    return is_storage and not is_copy and 0 not in op.result.shaped.shape


def _is_never_mixed(reach: Reach) -> bool:
    """Whether all that may name the buffer can name no other."""
    handed = (
        value for value, sure in reach.values.items() if not sure and not viewed_buffer(value)
    )
    return all((given := sources(value)) and set(given) <= reach.values.keys() for value in handed)


def _overwrites(op: Op, index: int) -> bool:
    """By far the commonest use of an empty tensor."""
    nest = as_structured(op)
    return nest is not None and not nest.reads(index)


def _is_sparse(value: Value) -> bool:
    """A new sparse tensor is all zeros, and sparse kernels clear an empty output."""
    type_ = value.type
    return isinstance(type_, TensorType) and bool(
        type_.encoding and "sparse" in type_.encoding.text
    )


class _Search:
    def __init__(self, function: FunctionBuffers) -> None:
        self._function = function
        self._aliases = function.aliases
        self._ordering = Ordering(function.aliases)

    def reads_of(self, made: Value, root: Value, depth: int) -> Iterator[UnwrittenRead]:
        search = self._in_buffer if is_buffer(root) else self._in_tensor
        return search(made, root, depth)

    def is_returned_undefined(self, result: Value) -> bool:
        """Whether a callee always allocates it, and does nothing to it but return it."""
        is_storage = is_buffer(result) or (is_tensor(result) and not _is_sparse(result))
        callee = self._aliases.callee(result.op) if result.op and is_storage else None
        blocks = callee.regions[0].blocks if callee else []
        last = blocks[0].last if len(blocks) == 1 else None
        if last is None or not last.has(Trait.RETURN) or result.index >= len(last.operands):
            return False
        first = origins(last.operands[result.index])
        if len(first) != 1 or first[0].op is None or not _is_undefined(first[0].op):
            return False
        if not is_buffer(result):
            return True
        uses = [use for _, _, use in self._aliases.reach(first[0]).uses]
        return sum(use.returns for use in uses) == 1 and not any(
            u.writes or u.escapes for u in uses
        )

    def _in_buffer(
        self, made: Value, root: Value, depth: int, copy: Op | None = None
    ) -> Iterator[UnwrittenRead]:
        """`copy` only moves undefined contents into the buffer, so it is no write."""
        reach = self._aliases.reach(root)
        readers = [(op, i, use) for op, i, use in reach.uses if use.reads]
        if not _is_never_mixed(reach):
            readers = [(op, i, use) for op, i, use in readers if reach.values[op.operands[i]]]
        writers = [op for op, _, use in reach.uses if use.writes or use.escapes]
        writers = [op for op in dict.fromkeys(writers) if not op.has(Trait.HINT) and op is not copy]
        # Other threads run the same function on shared memory, and may write in any order.
        assert isinstance(root.type, MemRefType)
        is_shared = root.type.space is not None and not made.made_with(Trait.ON_STACK)
        late = []
        for op, index, use in sorted(readers, key=lambda each: each[0].source.start)[:_MAX_READS]:
            others = (writer for writer in writers if writer is not op)
            if any(is_shared or self._ordering.may_precede(w, op, root) for w in others):
                late.append((op, index))
            elif sum(operand in reach.values for operand in op.operands) == 1 or not is_call(op):
                yield from self._read(made, op, index, use, depth)
        if late and not depth and not is_shared:
            for op, index, gap in gap_in_buffer(self._function, root, late, writers):
                yield UnwrittenRead(made, op, op.operands[index], gap=gap)

    def _read(
        self, made: Value, op: Op, index: int, use: Use, depth: int
    ) -> Iterator[UnwrittenRead]:
        found = UnwrittenRead(made, op, op.operands[index])
        if not is_call(op):
            if reads_for_use(op, index, self._aliases) and not self._is_idle_copy(made, op, depth):
                yield found
            return
        callee = self._aliases.callee(op)
        if callee is not None and not callee.regions[0].blocks:
            yield from [found] if use.reads else []
        for call in self._function.calls_among([op]) if depth < _MAX_CALL_DEPTH else ():
            for inner in self.reads_of(made, call.callee.body.args[index], depth + 1):
                if _runs_in_every_call(inner.read, call.callee):
                    yield found._replace(inner=inner.inner or inner.read)
                    return

    def _is_idle_copy(self, made: Value, op: Op, depth: int) -> bool:
        """Bufferization copies undefined contents into new buffers, which is harmless by itself."""
        targets = origins(op.operands[1]) if op.has(Trait.COPIES) else []
        if not any(target.made_with(Trait.ALLOCATES) for target in targets):
            return False
        is_followed = (
            depth < _MAX_CALL_DEPTH and len(targets) == 1 and _is_undefined(targets[0].op or op)
        )
        return not (is_followed and any(self._in_buffer(made, targets[0], depth + 1, op)))

    def _in_tensor(self, made: Value, root: Value, depth: int) -> Iterator[UnwrittenRead]:
        # Each value that is wholly undefined, with the loop in whose first iteration it is.
        pending: list[tuple[Value, Op | None]] = [(root, None)]
        seen, is_partly_written = {root}, False
        for value, loop in pending:
            uses = [use for use in value.uses() if not _overwrites(*use)]
            for op, index in sorted(uses, key=lambda use: use[0].source.start):
                if any(map(_is_sparse, op.operands)) or op.has(Trait.UNMODELLED):
                    continue
                if loop is None or runs_in_every_trip(op, loop):
                    found = self._read(made, op, index, Use(), depth)
                    yield from (each._replace(loop=loop) for each in found)
                is_partly_written |= bool(op.definition.accessed or op.definition.inserts)
                is_partly_written |= op.has(Trait.CARRIES)
                for later, carrier in self._successors(op, index):
                    if later not in seen:
                        seen.add(later)
                        pending.append((later, loop or carrier))
        if is_partly_written and not depth:
            for op, index, gap in gap_in_tensor(self._function, root):
                yield UnwrittenRead(made, op, op.operands[index], gap=gap)

    def _successors(self, op: Op, index: int) -> Sequence[tuple[Value, Op | None]]:
        if op.has(Trait.CARRIES):
            entries = (edge for edge in self._aliases.edges_from(op) or () if edge.target)
            return [(to, op) for edge in entries for i, to in edge.passes() if i == index]
        return [(result, None) for result in moved_to(op, index)]


def _runs_in_every_call(op: Op, callee: Op) -> bool:
    """Loops over constant ranges, or over the sizes of buffers, are taken to run."""
    top = op
    for holder in op.ancestors():
        if holder is callee:
            return top.block is callee.body
        loop, top = as_loop(holder), holder
        bounds = [b for part in (loop.lower + loop.upper if loop else ()) for b in part]
        is_over_sizes = loop is not None and all(
            isinstance(b, int | Value) and (constant_int(b) == 0 or _is_dim(b)) for b in bounds
        )
        if not (is_over_sizes or surely_runs(holder) or holder.definition.structured):
            break
    return False


def _is_dim(bound: int | Value) -> bool:
    return isinstance(bound, Value) and bound.made_with(Trait.DIM) is not None
