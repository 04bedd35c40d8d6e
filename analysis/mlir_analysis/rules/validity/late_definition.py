"""The fix for a value that is defined below its use."""

from mlir_analysis.findings import Fix
from mlir_analysis.ir.core import Op, Value
from mlir_analysis.passes.hoisting import plan_hoist
from mlir_analysis.rules.framework import Context


def hoisting_fix(ctx: Context, user: Op, value: Value) -> list[Fix]:
    plan = plan_hoist([value], user)
    if plan.obstacle is not None or not plan.ops:
        return []
    title = f"Move the definition of `{value.name}` above its use"
    return [Fix(title, tuple(ctx.edits.move_before(plan.ops, plan.anchor)))]
