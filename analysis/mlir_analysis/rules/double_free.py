"""A buffer that is freed twice."""

from mlir_analysis.buffers.states import FaultKind
from mlir_analysis.ir.core import Op
from mlir_analysis.rules.framework import Context, Phase, rule
from mlir_analysis.rules.support.lifetime_faults import history, named_at, proven, show_op
from mlir_analysis.rules.support.safety import as_data, when
from mlir_analysis.settings import Severity


@rule("double-free", Severity.WARNING, Phase.FUNCTION)
def check(ctx: Context, function: Op) -> None:
    """A buffer is freed a second time.

    The two frees often name it differently: through a cast, a select, a loop's result, or a callee
    that frees its parameter. `memref.realloc` frees its operand, and `bufferization.dealloc` those
    whose condition holds and that it doesn't retain.

    ```mlir
    func.func @pick(%first: i1) {
      %left = memref.alloc() : memref<8xi8>
      %right = memref.alloc() : memref<8xi8>
      %chosen = arith.select %first, %left, %right : memref<8xi8>
      memref.dealloc %chosen : memref<8xi8>
      memref.dealloc %left : memref<8xi8>
      return
    }
    ```

    Give each buffer one owner that frees it. Where the owner depends on the path, let
    `bufferization.dealloc` take all the names: it frees each buffer once.

    The fault must be proven: some op can't run without it, or the function can't on the arguments
    that the message names. Tests that may be correlated never add up to a warning.
    """
    for family, proof in proven(ctx, FaultKind.DOUBLE_FREE):
        op, instance = proof.fault.op, proof.fault.instance
        assert instance is not None
        message = (
            f"{show_op(op)} frees {named_at(op, family, instance)} a second time"
            f"{when(proof.given.items(), ', when')}"
        )
        data = {"value": instance.birth.name, "when": as_data(proof.given.items())}
        ctx.report(op, message, history(instance, op), data=data)
