"""A stack buffer that has a bound which the toolchain can't find."""

from math import prod

from mlir_analysis.bounds.stack import (
    Extent,
    Fault,
    StackModel,
    counted_bytes,
    dynamic_sizes,
    static_elements,
    unhoistable_users,
)
from mlir_analysis.findings import Fix
from mlir_analysis.ir.core import Op, Value
from mlir_analysis.ir.terms import value_of
from mlir_analysis.passes.stack_placement import may_use_stack
from mlir_analysis.rules.framework import Context, Phase, rule, show
from mlir_analysis.rules.support.stack import Stack, copies_on_stack, show_size, show_toolchains
from mlir_analysis.rules.support.stack_fixes import (
    can_be_a_view,
    clamp,
    move_to_heap,
    static_storage,
)
from mlir_analysis.settings import Severity
from mlir_analysis.wording import show_bytes


@rule("hidden-alloca-bound", Severity.WARNING, Phase.OP, on=may_use_stack, also_on=copies_on_stack)
def check(ctx: Context, op: Op) -> None:
    """A stack buffer has an upper bound, but the toolchain can't see it.

    IREE gives every stack buffer a static size, and fails if it finds no bound. IREE 3 reasons
    with linear constraints only: it misses guards, masks, shifts, integer casts, `max`, and
    products of two variables. The IREE of 2022 found only a constant, a min with a constant, or a
    `dim` of one, so that peeling a loop, which simplifies the min away, broke it. The target
    `any` asks for a bound in one of those forms, or an assumed range.

    ```mlir
    func.func @ring(%position: index, %x: f32) {
      %c31 = arith.constant 31 : index
      %used = arith.andi %position, %c31 : index
      %slots = memref.alloca(%used) : memref<?xf32>
      linalg.fill ins(%x : f32) outs(%slots : memref<?xf32>)
      return
    }
    ```

    The fix states the proven bound with an `affine.min`, which never changes the size. Where
    IREE would still refuse the buffer, it makes it a view of a static alloca instead.
    """
    stack = ctx.shared(Stack)
    verdict = stack.verdict(op, Fault.HIDDEN)
    if verdict is None:
        return
    model, blamed = stack.model, list({e.size: e for e in verdict.blamed}.values())
    targets, size = model.blind_targets(blamed), model.bounds.max_bytes(op.result)
    bounds = " and ".join(f"{show_size(e.size)} is at most {e.upper:,}" for e in blamed)
    message = f"alloca without upper bound on {show_toolchains(targets)}: {bounds}"
    if size is not None:
        message += f", so {show(op.result)} takes at most {show_bytes(size)}"
    blind_at = next((e.sight.blind_at for e in blamed if e.sight.upper is None), None)
    guard = next((guard for e in blamed for guard in _guards(model, op, e)), None)
    if "iree-3" in targets and guard is not None:
        message += f", but IREE takes no bound from the `{guard.name}` that ensures it"
    elif "iree-3" in targets and blind_at is not None:
        message += f", but the bound is lost at `{blind_at.name}`"
    else:
        message += ", but that is not stated where the size is computed"
    related = [note for extent in blamed for note in _notes(model, op, extent)]
    fixes = _fixes(ctx, model, op, blamed) if ctx.is_source else []
    first = blamed[0]
    data = {"value": value_of(first.size).name, "bound": first.upper, "max_bytes": size}
    ctx.report(op, message, related, fixes, {**data, "targets": targets}, stack.severity)


def _guards(model: StackModel, op: Op, extent: Extent) -> list[Op]:
    """Those without which the bound would not hold."""
    if model.bounds.range(extent.size).upper == extent.upper:
        return []
    return sorted(model.bounds.guards(extent.size, op), key=lambda g: bool(g.definition.loop))


def _notes(model: StackModel, op: Op, extent: Extent) -> list[tuple[Op | Value, str]]:
    name, value = show_size(extent.size), value_of(extent.size)
    notes: list[tuple[Op | Value, str]] = [(value, f"{name} is at most {extent.upper:,}")]
    notes += ((guard, f"this `{guard.name}` limits it") for guard in _guards(model, op, extent))
    blind_at = extent.sight.blind_at
    if extent.sight.upper is None and blind_at is not None and blind_at is not value.op:
        notes.append((blind_at, "IREE 3 finds no upper bound through this op"))
    return notes


def _fixes(ctx: Context, model: StackModel, op: Op, blamed: list[Extent]) -> list[Fix]:
    limits = {extent.size: max(extent.upper or 0, 0) for extent in blamed}
    elements, room = model.bounds.max_elements(op.result), ctx.shared(Stack).limit
    seen = (limits.get(size, model.seen_upper(op, size)) or 0 for size in dynamic_sizes(op))
    clamped = counted_bytes(op, static_elements(op) * prod(seen))
    if elements is not None and can_be_a_view(op):
        only_a_view_fits = counted_bytes(op, elements) <= room < clamped
        if only_a_view_fits or (unhoistable_users(op) and clamped <= room):
            return [static_storage(ctx, op, elements)]
    edits = clamp(ctx, op, limits)
    stated = " and ".join(f"{show_size(size)} ≤ {limit:,}" for size, limit in limits.items())
    fixes = [Fix(f"State {stated} with `affine.min`", tuple(edits))] if edits else []
    return fixes + (move_to_heap(ctx, op) if clamped > room else [])
