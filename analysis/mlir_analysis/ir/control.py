"""How control passes between blocks and regions, whatever the dialect."""

from __future__ import annotations

from collections.abc import Sequence

from mlir_analysis.ir.attributes import SymbolRefAttr
from mlir_analysis.ir.core import Block, Op, Region, Value
from mlir_analysis.ir.definition import Trait
from mlir_analysis.ir.interfaces import as_loop, constant_int
from mlir_analysis.ir.views import Edge, Test


def edges(op: Op) -> list[Edge] | None:
    """The edges out of a branch, or into, between and out of an op's regions. None if unknown.

    A branch has one edge for each successor, in their order.
    """
    definition = op.definition
    if definition.successor_operands:
        targets = enumerate(zip(op.successors, definition.successor_operands(op), strict=False))
        return [
            Edge(op, block, passed, block.args, entered_if(op, i)) for i, (block, passed) in targets
        ]
    if definition.region_edges:
        return definition.region_edges(op)
    if op.has(Trait.CHOICE):
        return _choice_edges(op)
    loop = as_loop(op)
    if loop is None:
        return None
    inits = passed_on(op) if loop.iter_args else range(0)
    found = [Edge(op, op.body, inits, loop.iter_args), Edge(op, None, inits, op.results)]
    if last := op.body.last:
        yielded = passed_on(last) if loop.yielded else range(0)
        found += Edge(last, op.body, yielded, loop.iter_args), Edge(last, None, yielded, op.results)
    return found


def _choice_edges(op: Op) -> list[Edge]:
    found = []
    for position, region in enumerate(running_regions(op)):
        entry = region.blocks[0] if region.blocks else None
        found.append(Edge(op, entry, range(0), (), entered_if(op, position)))
        exits = (block.last for block in region.blocks if block.last and not block.last.successors)
        found += (Edge(last, None, passed_on(last), op.results) for last in exits)
    return found


def running_regions(op: Op) -> Sequence[Region]:
    return op.regions[: op.definition.running_regions]


def entered_if(op: Op, position: int) -> Test | None:
    """What holds whenever the op's region or successor at this position is entered."""
    return op.definition.entered_if(op, position) if op.definition.entered_if else None


def passed_on(op: Op) -> range:
    """The operands that a loop starts with, or that a terminator yields: its last group."""
    groups = op.definition.operands
    return op.group_range(groups[-1].name) if groups else range(0)


def carried_arguments(block: Block) -> Sequence[Value]:
    """The arguments of a loop's block that are not induction variables."""
    loop = as_loop(block.parent) if block.parent else None
    return block.args if loop is None else loop.iter_args


def is_uncounted_loop(op: Op) -> bool:
    return op.has(Trait.CARRIES) and op.definition.loop is None


def shares_tensors(op: Op) -> bool:
    """Whether it is a parallel loop whose iterations each fill a part of its results."""
    return op.has(Trait.CARRIES) and op.has(Trait.PARALLEL)


def is_masked(op: Op) -> bool:
    parent = op.parent
    return parent is not None and parent.has(Trait.MASKS)


def is_call(op: Op) -> bool:
    return op.definition.callee is not None and not op.has(Trait.CONSTANT)


def callee_name(op: Op) -> str | None:
    """The function that a call or a function constant names."""
    callee = op.attrs.get(op.definition.callee or "")
    return callee.path[-1] if isinstance(callee, SymbolRefAttr) else None


def surely_runs(op: Op) -> bool:
    """Whether it is a loop whose constant bounds give it at least one step."""
    loop = as_loop(op)
    if loop is None or loop.unsigned:
        return False
    for lower, upper in zip(loop.lower, loop.upper, strict=True):
        bounds = [constant_int(b) if isinstance(b, int | Value) else None for b in lower + upper]
        known = [bound for bound in bounds if bound is not None]
        if known != bounds or max(known[: len(lower)]) >= min(known[len(lower) :]):
            return False
    return True
