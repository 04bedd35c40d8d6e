"""Frees each buffer where it dies: after its last use in a block, or on an edge between blocks.

A block owns the buffers of its arguments. A branch hands over a buffer that dies on that edge,
and a copy of any other.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable

from mlir_analysis.dialects.emit import Emitter
from mlir_analysis.ir.core import Block, Op, Value
from mlir_analysis.ir.definition import Trait
from mlir_analysis.passes.bufferize.ownership import Allocation, Buffer, Frame
from mlir_analysis.passes.framework import BUFFERIZE
from mlir_analysis.passes.one_shot.order import BlockFlow

# Gives a block argument its value: from the buffer itself if the flag is set, else from a copy.
PassOn = Callable[[Emitter, Buffer, Value, bool], Value]


def free_buffers(frame: Frame, flow: BlockFlow | None, pass_on: PassOn) -> None:
    """For one region, once all its blocks are rewritten."""
    live_in: dict[Block, dict[Allocation, None]] = defaultdict(dict)
    defined: dict[Block, list[Allocation]] = defaultdict(list)
    for allocation in reversed(frame.allocations):
        maker = allocation.value.op
        if allocation.is_released:
            continue
        if maker is not None and maker.has(Trait.ALLOCATES) and not allocation.value.users:
            maker.erase()
            continue
        allocation.note_memref_users()
        defined[allocation.block].append(allocation)
        for block in flow.live_in(allocation.block, allocation.last_users) if flow else ():
            live_in[block][allocation] = None
    for block in list(frame.region.blocks):
        last = block.last
        successors = last.successors if last else ()
        leaving = []
        for allocation in (*defined[block], *live_in[block]):
            user = allocation.last_users.get(block)
            if successors and (user is last or any(allocation in live_in[s] for s in successors)):
                leaving.append(allocation)
            elif last not in allocation.returned_by:
                before = block.first if user is None else user.next
                before = user if user is not None and user.has(Trait.TERMINATOR) else before
                _free(allocation, Emitter(block, before, allocation.origin, BUFFERIZE))
        for number, successor in enumerate(successors):
            dying = [allocation for allocation in leaving if allocation not in live_in[successor]]
            _cross_edge(block.terminator, number, dying, frame.passed, pass_on)


def _cross_edge(
    branch: Op,
    number: int,
    dying: list[Allocation],
    passed: dict[tuple[Op, int], Buffer],
    pass_on: PassOn,
) -> None:
    target = branch.successors[number]
    first = len(branch.operands) - sum(len(block.args) for block in branch.successors[number:])
    buffers = {
        a: passed[branch, first + a.index]
        for a in target.args
        if (branch, first + a.index) in passed
    }
    if not buffers and not dying:
        return
    if len(branch.successors) > 1 or first > 0:
        types = [buffers[a].type if a in buffers else a.type for a in target.args]
        assert target.region is not None
        edge = target.region.add_block(Block(types))
        branch.successors = (*branch.successors[:number], edge, *branch.successors[number + 1 :])
        branch, first = (
            Emitter(edge, None, branch, BUFFERIZE).op("cf.br", destOperands=edge.args),
            0,
        )
        branch.successors = (target,)
    b = Emitter.before(branch, BUFFERIZE)
    for argument, buffer in buffers.items():
        owner = buffer.owner
        can_give = owner in dying and buffer.is_whole_allocation
        if can_give and owner is not None:
            dying.remove(owner)
        branch.set_operand(first + argument.index, pass_on(b, buffer, argument, can_give))
    for allocation in dying:
        _free(allocation, Emitter.before(branch, BUFFERIZE, allocation.origin))


def _free(allocation: Allocation, b: Emitter) -> None:
    if allocation.condition is not None:
        guard = b.op("scf.if", condition=allocation.condition)
        b = b.at(guard.add_region().add_block())
        guard.add_region()
        b = b.at(b.block, b.yield_())
    b.op("memref.dealloc", memref=allocation.value)
