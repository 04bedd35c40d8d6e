"""A buffer that is used after its end."""

from mlir_analysis.buffers.states import FaultKind
from mlir_analysis.ir.core import Op
from mlir_analysis.ir.definition import Trait
from mlir_analysis.rules.framework import Context, Phase, rule
from mlir_analysis.rules.support.lifetime_faults import history, named_at, proven, show_op
from mlir_analysis.rules.support.safety import as_data, when
from mlir_analysis.settings import Severity


@rule("use-after-free", Severity.WARNING, Phase.FUNCTION)
def check(ctx: Context, function: Op) -> None:
    """A buffer is read, written or returned after it has been freed.

    The buffer is followed through views, casts, selects, branches, loops and calls to functions of
    the same module. `memref.realloc` frees its operand. Stack memory ends with its
    `memref.alloca_scope`, or when the function that allocated it returns.

    ```mlir
    func.func @corner(%x: f32) -> f32 {
      %c0 = arith.constant 0 : index
      %grid = memref.alloc() : memref<4x4xf32>
      %flat = memref.collapse_shape %grid [[0, 1]] : memref<4x4xf32> into memref<16xf32>
      linalg.fill ins(%x : f32) outs(%grid : memref<4x4xf32>)
      memref.dealloc %grid : memref<4x4xf32>
      %first = memref.load %flat[%c0] : memref<16xf32>
      return %first : f32
    }
    ```

    Move the free below the last use of the buffer and of all its views. Only the first use after
    each free is reported. Asking for a freed buffer's size is no use, and neither is passing it to
    an unknown op or an external function, other than MLIR's `printMemref` functions.

    The fault must be proven: some op can't run without it, or the function can't on the arguments
    that the message names. Tests that may be correlated never add up to a warning.
    """
    for family, proof in proven(ctx, FaultKind.USE_AFTER_FREE):
        op, instance = proof.fault.op, proof.fault.instance
        assert instance is not None and instance.ended_by is not None
        verb = "returns" if op.has(Trait.RETURN) else "uses"
        ending = (
            "it is freed"
            if _is_freed(instance.ended_by, instance.birth.op)
            else "its stack memory has ended"
        )
        message = (
            f"{show_op(op)} {verb} {named_at(op, family, instance)} after {ending}"
            f"{when(proof.given.items(), ', when')}"
        )
        data = {"value": instance.birth.name, "when": as_data(proof.given.items())}
        ctx.report(op, message, history(instance, op), data=data)


def _is_freed(end: Op, maker: Op | None) -> bool:
    return end is not maker and not end.has(Trait.STACK_SCOPE)
