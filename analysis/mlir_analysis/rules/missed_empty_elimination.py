"""An empty tensor that stays, or whose elimination saves nothing, although op order allows it."""

from mlir_analysis.cancellation import checkpoint
from mlir_analysis.ir.core import Op
from mlir_analysis.ir.definition import Trait
from mlir_analysis.rules.framework import Context, Phase, rule, show
from mlir_analysis.rules.support.empties import buffer_cost, missed_elimination
from mlir_analysis.rules.support.moves import listed
from mlir_analysis.settings import Severity


@rule("missed-empty-elimination", Severity.INFO, Phase.FUNCTION)
def check(ctx: Context, function: Op) -> None:
    """A `tensor.empty` whose result is inserted elsewhere still costs a buffer.

    Op order allows the elimination here, but something else undoes it. `data.reason` says what:

    - `reshape`: the result is reshaped on its way to the insert, and the pass stops there.
    - `restrict`: the result is materialized in a memref that is not marked `restrict`.
    - `second-use`: one empty serves several results that are inserted. MLIR 22 replaces one use
      for each insert, and MLIR 19 points them all at the first slice.
    - `conditional`: the result is computed before the branch that inserts it, and the other
      paths need the old destination.
    - `later-read`: the old destination is read after the new contents are computed, so they
      can't be computed in place.

    ```mlir
    func.func @flatten(%all: tensor<64xf32>, %at: index, %x: f32) -> tensor<64xf32> {
      %empty = tensor.empty() : tensor<2x4xf32>
      %block = linalg.fill ins(%x : f32) outs(%empty : tensor<2x4xf32>) -> tensor<2x4xf32>
      %flat = tensor.collapse_shape %block [[0, 1]] : tensor<2x4xf32> into tensor<8xf32>
      %new = tensor.insert_slice %flat into %all[%at] [8] [1] : tensor<8xf32> into tensor<64xf32>
      return %new : tensor<64xf32>
    }
    ```

    The fixes take the slice by hand, add `restrict`, give each use an empty of its own, move the
    computation into the branch, or move the read above it. Adding `restrict` is unsafe, since it
    promises that no other tensor is made from the memref. For a reshape, a fill goes straight to
    the slice, and other ops to an expanded slice. That saves the buffer only if the strides are
    static, so it is not offered for a function argument with MLIR's default layout.
    """
    for empty in function.walk(Trait.FUNCTION):
        if not empty.has(Trait.EMPTY):
            continue
        checkpoint()
        if miss := missed_elimination(ctx, empty):
            size, cost = buffer_cost(ctx, empty)
            message = f"{show(empty.result)} still costs {cost} on {listed(miss.targets)}"
            data = {"reason": miss.reason, "targets": list(map(str, miss.targets)), "bytes": size}
            fixes = [miss.fix] if miss.fix else []
            ctx.report(empty, f"{message}: {miss.cause}", miss.related, fixes, data)
