"""A stack buffer whose size nothing limits."""

from mlir_analysis.bounds.analysis import element_bytes
from mlir_analysis.bounds.stack import (
    Extent,
    Fault,
    StackModel,
    dynamic_sizes,
    static_elements,
)
from mlir_analysis.findings import Fix
from mlir_analysis.ir.core import Op
from mlir_analysis.ir.definition import Trait
from mlir_analysis.ir.terms import value_of
from mlir_analysis.passes.stack_placement import may_use_stack
from mlir_analysis.rules.framework import Context, Phase, rule, show
from mlir_analysis.rules.support.stack import Stack, copies_on_stack, show_size, why_unbounded
from mlir_analysis.rules.support.stack_fixes import clamp, move_to_heap
from mlir_analysis.settings import Severity
from mlir_analysis.wording import show_bytes


@rule("unbounded-alloca", Severity.WARNING, Phase.OP, on=may_use_stack, also_on=copies_on_stack)
def check(ctx: Context, op: Op) -> None:
    """A stack buffer has a size with no upper bound.

    IREE rejects such a buffer, often as "need to be hoisted to the entry block", and far from
    its cause. Upstream MLIR accepts it, and the program overflows its stack on a large input.

    A stack buffer is a `memref.alloca`. On `any` and `iree-3` it is also a `tensor.empty` or
    `bufferization.alloc_tensor` that survives elimination, in a loop or in a dispatch function,
    and in a dispatch every other new buffer: those of pads, generates and copies.
    The related locations lead from the size back to the value that nothing limits, or to the op
    at fault, such as an unsigned division of a value that may be negative. Nothing is
    reported if the size depends on an op that is not modelled.

    ```mlir
    func.func @scratch(%count: index, %x: f32) {
      %line = memref.alloca(%count) : memref<?xf32>
      linalg.fill ins(%x : f32) outs(%line : memref<?xf32>)
      return
    }
    ```

    Both fixes are unsafe. One moves the buffer to the heap, which some targets lack. The other
    clamps the size to what fits the stack limit, which is right only if it is never larger:
    write your own limit in its place.
    """
    stack = ctx.shared(Stack)
    verdict = stack.verdict(op, Fault.UNBOUNDED)
    if verdict is None:
        return
    model, size = stack.model, verdict.blamed[0].size
    culprit = (model.chain(size) or [size])[-1]
    cause, related = why_unbounded(model, op, size)
    each = static_elements(op) * (element_bytes(op.result.type.element) or 1)
    message = (
        f"alloca without upper bound: {cause}; "
        f"{show(op.result)} takes {show_bytes(each)} of stack for each unit of that size, "
        f"{_consequence(model, op)}"
    )
    related += (
        (value_of(other.size), f"{show_size(other.size)} has no upper bound either")
        for other in verdict.blamed[1:]
    )
    fixes = _fixes(ctx, model, op, verdict.blamed) if ctx.is_source else []
    data = {"value": value_of(culprit).name, "max_bytes": None, "targets": _targets(model, op)}
    ctx.report(op, message, related, fixes, data, stack.severity)


def _targets(model: StackModel, op: Op) -> list[str]:
    is_alloca = op.has(Trait.ON_STACK)
    return [
        str(target)
        for target in model.target.covered
        if (model.checks_stack if target.toolchain.checks_stack else is_alloca)
    ]


def _consequence(model: StackModel, op: Op) -> str:
    if not model.checks_stack:
        return "so it can overflow the stack"
    if not op.has(Trait.ON_STACK):
        return "and IREE, which puts it on the stack, rejects it"
    if model.target.toolchain.may_overflow_stack:
        return "so IREE rejects it and MLIR can overflow the stack"
    return "so IREE rejects it"


def _fixes(ctx: Context, model: StackModel, op: Op, blamed: list[Extent]) -> list[Fix]:
    fixes = move_to_heap(ctx, op)
    open_sizes, elements, open_count = [e.size for e in blamed], static_elements(op), 0
    for size in dynamic_sizes(op):
        open_count += size in open_sizes
        elements *= 1 if size in open_sizes else max(model.extent(op, size).upper or 1, 1)
    limit, room = 1, ctx.shared(Stack).limit
    unit = max(elements, 1) * (element_bytes(op.result.type.element) or 1)
    while unit * (2 * limit) ** open_count <= room:
        limit *= 2
    if edits := clamp(ctx, op, dict.fromkeys(open_sizes, limit)):
        names = " and ".join(dict.fromkeys(map(show_size, open_sizes)))
        fixes.append(Fix(f"Clamp {names} to at most {limit:,}", tuple(edits), safe=False))
    return fixes
