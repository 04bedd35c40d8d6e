"""Common subexpression elimination."""

from collections.abc import Hashable

from mlir_analysis.cancellation import checkpoint
from mlir_analysis.ir.core import Block, Op
from mlir_analysis.ir.definition import Trait
from mlir_analysis.ir.interfaces import has_no_effects
from mlir_analysis.ir.types import FloatType
from mlir_analysis.passes.framework import Pass, PassContext


def _run(ctx: PassContext, function: Op) -> bool:
    return _visit_regions(function, {})


def _visit_regions(op: Op, known: dict[Hashable, Op]) -> bool:
    checkpoint()
    changed = False
    # Under a mask, an op gives another result than the same op outside.
    if op.has(Trait.ISOLATED | Trait.UNMODELLED | Trait.MASKS):
        known = {}
    for region in op.regions:
        size = len(known)
        entry_size = None
        for block in region.blocks:
            changed |= _visit_block(block, known)
            # Only the entry block is sure to dominate the others.
            entry_size = len(known) if entry_size is None else entry_size
            _forget(known, entry_size)
        _forget(known, size)
    return changed


def _forget(known: dict[Hashable, Op], keep: int) -> None:
    while len(known) > keep:
        known.popitem()


def _visit_block(block: Block, known: dict[Hashable, Op]) -> bool:
    changed = False
    for op in block.ops:
        if op.regions:
            changed |= _visit_regions(op, known)
        elif op.results and not op.has(Trait.PINNED) and has_no_effects(op):
            first = known.setdefault(_key(op), op)
            if first is not op:
                op.replace_with(first.results)
                changed = True
    return changed


def _key(op: Op) -> Hashable:
    # With two NaNs, the order of float operands picks the payload.
    commutes = op.has(Trait.COMMUTATIVE) and not isinstance(op.result.type.element, FloatType)
    operands = tuple(sorted(op.operands, key=id) if commutes else op.operands)
    types = tuple(result.type for result in op.results)
    return op.kind, operands, op.segments, types, frozenset(op.attrs.items())


PASS = Pass("cse", "Reuse the result of an equal op that has no effects.", _run)
