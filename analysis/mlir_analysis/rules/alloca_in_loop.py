"""A bounded alloca that IREE can't hoist out of its region."""

from mlir_analysis.bounds.analysis import element_bytes
from mlir_analysis.bounds.stack import Fault, unhoistable_users
from mlir_analysis.ir.core import Op, Value
from mlir_analysis.ir.definition import Trait
from mlir_analysis.ir.terms import value_of
from mlir_analysis.rules.framework import Context, Phase, rule, show
from mlir_analysis.rules.support.stack import Stack, show_size
from mlir_analysis.rules.support.stack_fixes import can_be_a_view, static_storage
from mlir_analysis.settings import Severity
from mlir_analysis.wording import show_bytes


@rule("alloca-in-loop", Severity.WARNING, Phase.OP, on=Trait.ON_STACK)
def check(ctx: Context, op: Op) -> None:
    """A bounded `memref.alloca` sits in a loop or branch that IREE can't hoist it from.

    IREE wants every alloca in the function's entry block. It hoists a static one always, and a
    dynamic one only if each of its users is a linalg op, `memref.subview`, `memref.store` or
    `memref.dealloc`. One `memref.load`, copy, cast, call or vector transfer stops it, with an
    error that does not say why.

    ```mlir
    func.func @firsts(%n: index, %x: f32, %out: memref<?xf32>) {
      %c0 = arith.constant 0 : index
      %c8 = arith.constant 8 : index
      scf.for %at = %c0 to %n step %c8 {
        %width = affine.min affine_map<(d0)[s0] -> (s0 - d0, 8)>(%at)[%n]
        %strip = memref.alloca(%width) : memref<?xf32>
        linalg.fill ins(%x : f32) outs(%strip : memref<?xf32>)
        %head = memref.load %strip[%c0] : memref<?xf32>
        memref.store %head, %out[%at] : memref<?xf32>
      }
      return
    }
    ```

    The fix puts a static alloca at the function's entry, and a view of the same type in the old
    one's place. In a parallel loop, or if the buffer may outlive an iteration, the static alloca
    stays where the old one was.
    """
    stack = ctx.shared(Stack)
    verdict = stack.verdict(op, Fault.NOT_HOISTED)
    if verdict is None:
        return
    model, parent = stack.model, op.parent
    assert parent is not None
    users = sorted(dict.fromkeys(unhoistable_users(op)), key=lambda user: user.source.start)
    proven = model.bounds.max_elements(op.result)
    elements = model.seen_elements(op) or 0 if proven is None else proven
    size = elements * (element_bytes(op.result.type.element) or 0)
    place = "its block" if parent.has(Trait.FUNCTION) else f"the `{parent.name}`"
    amount = f" of up to {show_bytes(size)}" if proven is not None and size else ""
    message = (
        f"IREE can't hoist the alloca {show(op.result)}{amount} out of {place}, and so rejects "
        f"it: its size is dynamic and `{users[0].name}` uses it directly"
    )
    related: list[tuple[Op | Value, str]] = [
        (user, f"IREE won't give `{user.name}` a subview in its place") for user in users[:8]
    ]
    related += (
        (value_of(extent.size), f"{show_size(extent.size)} is at most {extent.upper:,}")
        for extent in verdict.blamed
        if extent.upper is not None
    )
    fixable = ctx.is_source and can_be_a_view(op)
    fixes = [static_storage(ctx, op, elements, proven is not None)] if fixable else []
    data = {"value": op.result.name, "max_bytes": size if amount else None, "targets": ["iree-3"]}
    ctx.report(op, message, related, fixes, data, stack.severity)
