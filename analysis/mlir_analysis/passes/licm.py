"""Loop-invariant code motion."""

from mlir_analysis.cancellation import checkpoint
from mlir_analysis.ir.control import surely_runs
from mlir_analysis.ir.core import Op
from mlir_analysis.ir.definition import Trait
from mlir_analysis.ir.interfaces import is_speculatable, values_used
from mlir_analysis.passes.framework import Pass, PassContext
from mlir_analysis.passes.hoisting import can_leave_guard


def _run(ctx: PassContext, function: Op) -> bool:
    loops = [op for op in function.walk() if op.definition.loop or op.has(Trait.CARRIES)]
    changed = False
    for loop in reversed(loops):  # Inner loops first, so that an op can leave a whole nest.
        checkpoint()
        changed |= _hoist_from(loop)
    return changed


def _hoist_from(loop: Op) -> bool:
    changed = False
    is_harmless = is_speculatable if surely_runs(loop) else can_leave_guard
    for block in (block for region in loop.regions for block in region.blocks):
        for op in block.ops:
            if not op.results or op.has(Trait.TERMINATOR | Trait.PINNED):
                continue
            if any(value.block is block for value in op.operands):
                continue
            if all(value.block is not block for value in values_used(op)) and is_harmless(op):
                op.move_before(loop)
                changed = True
    return changed


PASS = Pass("licm", "Move ops that are the same at every step out of their loop.", _run)
