"""An alloca that takes more stack on every trip of a loop."""

from math import prod
from typing import NamedTuple

from mlir_analysis.bounds.trips import Trips, trips_around
from mlir_analysis.buffers.lifetimes import entry_block
from mlir_analysis.cancellation import checkpoint
from mlir_analysis.findings import Fix
from mlir_analysis.ir.core import Op
from mlir_analysis.ir.definition import Trait
from mlir_analysis.ir.dominance import ancestor_in
from mlir_analysis.passes.stack_placement import bytes_per_trip
from mlir_analysis.rules.framework import Context, Phase, rule, show
from mlir_analysis.rules.support.stack import Stack
from mlir_analysis.rules.support.stack_fixes import can_be_a_view, can_move_to_entry, static_storage
from mlir_analysis.settings import Severity
from mlir_analysis.wording import counted, show_bytes

USUAL_STACK = 8 << 20  # Of a program's main thread, on Linux and macOS.


class Growth(NamedTuple):
    op: Op
    each: int  # Bytes on one trip.
    trips: list[Trips]
    total: int | None  # None if nothing limits the trips.


@rule("stack-growth", Severity.WARNING, Phase.FUNCTION)
def check(ctx: Context, function: Op) -> None:
    """A `memref.alloca` in a loop takes new stack on every trip, and can overflow it.

    Upstream MLIR lowers loops to branches and never gives an alloca back until its function
    returns, or its `memref.alloca_scope` ends. The rule reports an alloca whose size times its
    trips can pass 8 MiB, the usual size of the stack, or `stack-limit` if that is larger. That
    includes a loop whose count comes from an argument or from a tensor's size. If only the sum
    of a function's allocas is too large, it reports the largest. IREE hoists allocas itself.

    ```mlir
    func.func @blur(%rows: memref<40000x64xf32>) {
      affine.for %y = 0 to 40000 {
        %line = memref.alloca() : memref<64xf32>
        %x = affine.load %rows[%y, 0] : memref<40000x64xf32>
        linalg.fill ins(%x : f32) outs(%line : memref<64xf32>)
      }
      return
    }
    ```

    The fix moves the alloca above the loops, or for a dynamic size puts a static one there and a
    view in its place. There is none if the buffer outlives its trip, or in a parallel loop.
    Nothing is reported for trips that we can't count: those of a `while` with no counter, or
    with a bound from a call or an unknown op, or where a test of the loop's variable picks them.
    """
    if not ctx.settings.target.toolchain.may_overflow_stack:
        return
    stack, growths = ctx.shared(Stack), list[Growth]()
    for op in stack.placement.allocations:
        if op.result.users and stack.placement.piles_up(op):
            checkpoint()
            growths += filter(None, [_growth(stack, op)])
    limit = max(USUAL_STACK, ctx.settings.stack_limit or 0)
    faulty = [growth for growth in growths if growth.total is None or growth.total > limit]
    together = sum(growth.total or 0 for growth in growths)
    if not faulty and together > limit:
        largest = max(growths, key=lambda growth: growth.total or 0)
        _report(ctx, stack, largest, limit, f", and {together:,} with the function's other allocas")
    for growth in faulty:
        _report(ctx, stack, growth, limit)


def _growth(stack: Stack, op: Op) -> Growth | None:
    bounds = stack.model.bounds
    around = trips_around(op, bounds)
    trips = [each for each in around if each.is_reached and each.most != 1]
    size = bounds.max_bytes(op.result) if trips else None
    if not size or any(each.most == 0 for each in around):
        return None
    counts, each = [each.most for each in trips], bytes_per_trip(op, size)
    return Growth(op, each, trips, None if None in counts else each * prod(filter(None, counts)))


def _report(ctx: Context, stack: Stack, growth: Growth, limit: int, others: str = "") -> None:
    op, each, trips, total = growth
    message = f"{show(op.result)} takes {'up to ' * bool(op.operands)}{show_bytes(each)} of stack"
    if total is None:
        loop = next(each.loop for each in trips if each.most is None)
        message += f" on every trip, and nothing limits the trips of the {show(loop)}: "
        message += f"{limit // each + 1:,} of them overflow"
    else:
        message += f" on each of up to {total // each:,} trips: {show_bytes(total)}{others}, "
        message += "which overflows"
    message += f" a stack of {show_bytes(limit, short=True)} on upstream MLIR's lowering"
    related = [
        (loop, "its trips have no limit" if most is None else f"up to {counted(most, 'trip')}")
        for loop, most, _ in trips
    ]
    covered = ctx.settings.target.covered
    targets = [str(target) for target in covered if target.toolchain.may_overflow_stack]
    data = {"value": op.result.name, "bytes": total, "limit": limit, "targets": targets}
    fixes = _fixes(ctx, stack, op) if ctx.is_source and each <= limit else []
    ctx.report(op, message, related, fixes, data)


def _fixes(ctx: Context, stack: Stack, op: Op) -> list[Fix]:
    entry = entry_block(op)
    if entry is None or not can_move_to_entry(op):
        return []
    if not op.operands:
        anchor = ancestor_in(entry, op) or entry.terminator
        where = "to the function's entry" if anchor.has(Trait.TERMINATOR) else "above the loops"
        return [Fix(f"Move {show(op.result)} {where}", tuple(ctx.edits.move_before([op], anchor)))]
    elements = stack.model.bounds.max_elements(op.result)
    return [static_storage(ctx, op, elements)] if elements and can_be_a_view(op) else []
