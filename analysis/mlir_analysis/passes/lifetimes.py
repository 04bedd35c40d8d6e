"""How long a new buffer is in use, for moving it to other storage."""

from __future__ import annotations

from typing import NamedTuple

from mlir_analysis.ir.core import Block, Op, Value
from mlir_analysis.ir.definition import Trait
from mlir_analysis.ir.dominance import ancestor_in
from mlir_analysis.ir.interfaces import as_loop, effects
from mlir_analysis.ir.types import MemRefType, TensorType

_FORWARDING_REGIONS = ("scf.for", "scf.if", "affine.for", "affine.if", "scf.index_switch")
_SEQUENTIAL_REGIONS = (
    *_FORWARDING_REGIONS, "scf.while", "scf.execute_region", "memref.alloca_scope",
)  # fmt: skip


class Lifetime(NamedTuple):
    allocation: Op
    last: Op  # In the allocation's block: its last user, or the op that holds that.
    frees: list[Op]

    def covers(self, op: Op) -> bool:
        assert self.allocation.block is not None
        peer = ancestor_in(self.allocation.block, op)
        return peer is not None and self.allocation.order <= peer.order <= self.last.order

    def overlaps(self, other: Lifetime) -> bool:
        return self.covers(other.allocation) or other.covers(self.allocation)


def lifetime(allocation: Op) -> Lifetime | None:
    """None if the buffer may outlive its block, or reach code that we can't follow."""
    block, last = allocation.block, allocation
    assert block is not None
    frees = []
    # Each alias, with whether it is sure to be this buffer rather than another.
    aliases, pending = {allocation.result: True}, [allocation.result]
    while pending:
        value = pending.pop()
        for user, index in value.uses():
            peer = ancestor_in(block, user)
            if peer is None:
                return None
            last = peer if peer.order > last.order else last
            if user.kind == "memref.dealloc" and aliases[value]:
                frees.append(user)
                continue
            passed_on = _aliases_made(user, index, block)
            if passed_on is None:
                return None
            is_view = bool(user.definition.view_of) or user.has(Trait.CAST)
            for alias in passed_on:
                if alias not in aliases:
                    aliases[alias] = aliases[value] and is_view
                    pending.append(alias)
    return Lifetime(allocation, last, frees)


def _aliases_made(user: Op, index: int, home: Block) -> list[Value] | None:
    if user.has(Trait.TERMINATOR):
        holder = user.parent
        if user.block is home or holder is None or holder.kind not in _FORWARDING_REGIONS:
            return None
        loop = as_loop(holder)
        return holder.results[index : index + 1] + (loop.iter_args[index:][:1] if loop else [])
    if user.kind in ("scf.for", "affine.for") and (loop := as_loop(user)):
        position = index - (len(user.operands) - len(loop.inits))
        return [loop.iter_args[position], user.results[position]] if position >= 0 else None
    buffer = user.operands[index].type
    is_stored = user.kind in ("memref.store", "affine.store") and index == 0
    if is_stored or user.definition.frees or user.kind == "memref.extract_aligned_pointer_as_index":
        return None
    if user.definition.structured and isinstance(buffer, MemRefType):
        return []
    if effects(user).unknown or user.kind == "builtin.unrealized_conversion_cast":
        return None
    if any(isinstance(result.type, TensorType) for result in user.results):
        return None
    made = [result for result in user.results if isinstance(result.type, MemRefType)]
    return [] if user.has(Trait.ALLOCATES) else made


def entry_block(op: Op) -> Block | None:
    """The entry of its function, if only one instance of the op can be running at a time."""
    for parent in op.ancestors():
        if parent.has(Trait.FUNCTION):
            return parent.body
        if parent.kind not in _SEQUENTIAL_REGIONS:
            break
    return None
