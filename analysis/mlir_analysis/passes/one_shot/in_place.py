"""Decides which operands are in place: bottom up, each unless it would add a conflict."""

from __future__ import annotations

from enum import Enum
from typing import NamedTuple

from mlir_analysis.cancellation import checkpoint
from mlir_analysis.ir.control import is_call
from mlir_analysis.ir.core import Op, Value
from mlir_analysis.ir.definition import Trait
from mlir_analysis.passes.one_shot.alias_sets import AliasSet, Spans, first_conflict
from mlir_analysis.passes.one_shot.conflicts import Conflicts
from mlir_analysis.passes.one_shot.graph import Tensor, TensorGraph, Use


class Cause(Enum):
    LATER_READ = "later-read"
    NOT_WRITABLE = "not-writable"
    PARALLEL = "parallel-write"


class Copy(NamedTuple):
    """An operand that is out of place, so that its op gets a new buffer."""

    op: Op
    operand: int
    cause: Cause
    write: Op  # What would have written the old buffer: this op, or a user of its result.
    read: Op | None  # For LATER_READ: the op that still needs the old contents.
    blamed: Value  # What that op reads, what is not writable, or what the threads share.
    copies: bool  # False if the old contents are not needed, so that it only allocates.

    @property
    def value(self) -> Value:
        return self.op.operands[self.operand]


class InPlaceAnalysis:
    def __init__(self, graph: TensorGraph) -> None:
        self.graph = graph
        self.conflicts = Conflicts(graph)
        self.copies: list[Copy] = []
        writes = any(use.role.writes for _, uses in graph.ops for use in uses)
        self._sets = {tensor: self._new_set(tensor, writes) for tensor in graph.tensors.values()}
        forced = [use for _, uses in graph.ops for use in uses if use.role.must_be_in_place]
        for use in sorted(forced, key=lambda use: use.role.writes):
            self._decide(use)
        for _, uses in reversed(graph.ops):
            checkpoint()
            for use in uses:
                if (use.aliases or use.role.writes) and not use.role.must_be_in_place:
                    self._decide(use)
        self.copies.reverse()

    def set_of(self, tensor: Tensor) -> AliasSet:
        return self._sets[tensor].find()

    def _new_set(self, tensor: Tensor, has_writes: bool) -> AliasSet:
        made = AliasSet()
        if not has_writes:
            return made
        checkpoint()
        model = self.graph.model
        if not model.is_writable(tensor.value):
            made.read_only = tensor
        for use in tensor.uses:
            span = None
            if use.reads or (use.aliases and use.is_view_read):
                made.is_read = True
                span = self.conflicts.exposure(use)
            if span is None and not model.upstream and _keeps_state(use):
                use.pinned, span = True, (use.place.start, use.place.end)
            if span is not None:
                made.reads.items.append((*span, use))
        return made

    def _decide(self, use: Use) -> None:
        sets = [self._sets[use.tensor].find()]
        for alias in use.aliases:
            found = self._sets[alias].find()
            if found not in sets:
                sets.append(found)
        own = shared = None
        if use.role.writes:
            own, extent = Spans(), use.place.scope.unordered or use.place
            own.items.append((extent.start, extent.end, use))
            shared = use if self.conflicts.is_shared_by_threads(use) else None
        copy = self._objection(use, sets, own, shared)
        if copy is not None:
            use.in_place = False
            self.copies.append(copy)
            return
        merged = sets[0]
        for other in sets[1:]:
            merged = merged.join(other)
        if own is not None:
            merged.writes = merged.writes.joined(own)
            merged.shared_write = merged.shared_write or shared

    def _objection(
        self, use: Use, sets: list[AliasSet], own: Spans | None, shared: Use | None
    ) -> Copy | None:
        """No set has a conflict, so only the new write and pairs across sets can add one."""
        writers = [(s, s.writes) for s in sets if s.writes.items]
        if not writers and own is None:
            return None
        write = use if own else writers[0][1].items[0][2]
        is_read = False
        for member in sets:
            if member.read_only is not None:
                return self._copy(use, Cause.NOT_WRITABLE, write, None, member.read_only)
            shared = shared or member.shared_write
            is_read |= member.is_read
        if shared is not None and is_read:
            return self._copy(use, Cause.PARALLEL, shared, None, shared.tensor)
        spoils = self.conflicts.spoils
        for member in sets:
            if member.reads.items:
                pair = first_conflict(own, member.reads, spoils) if own else None
                for other, writes in writers:
                    if pair is None and other is not member:
                        pair = first_conflict(writes, member.reads, spoils)
                if pair is not None:
                    return self._copy(use, Cause.LATER_READ, *pair, pair[1].tensor)
        return None

    def _copy(self, use: Use, cause: Cause, write: Use, read: Use | None, blamed: Tensor) -> Copy:
        needed = (use.reads or use.is_view_read) and bool(self.conflicts.definitions(use.tensor))
        return Copy(
            use.op, use.index, cause, write.op, read.op if read else None, blamed.value, needed
        )


def _keeps_state(use: Use) -> bool:
    """Whether the op reads back what it wrote there, even if the first contents don't matter."""
    return use.role.writes and (use.op.has(Trait.CARRIES) or is_call(use.op))
