"""An index outside its buffer or tensor."""

from mlir_analysis.buffers.overruns import Overrun, overruns
from mlir_analysis.ir.core import Op
from mlir_analysis.ir.terms import value_of
from mlir_analysis.rules.framework import Context, Phase, rule, show
from mlir_analysis.rules.support.lifetime_faults import show_op
from mlir_analysis.rules.support.safety import Notes, as_data, buffers_of, in_example
from mlir_analysis.settings import Severity
from mlir_analysis.wording import counted


@rule("out-of-bounds", Severity.WARNING, Phase.FUNCTION)
def check(ctx: Context, function: Op) -> None:
    """An access or a slice reaches an index outside its buffer or tensor.

    It covers loads and stores, slices, vector transfers that promise to be in bounds, views of an
    allocation, and copies and linalg ops whose operands differ in size. A call is reported if what
    it passes makes its callee go out of bounds.

    ```mlir
    func.func @differences(%in: memref<?xf32>, %out: memref<?xf32>) {
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %n = memref.dim %in, %c0 : memref<?xf32>
      scf.for %i = %c0 to %n step %c1 {
        %j = arith.addi %i, %c1 : index
        %next = memref.load %in[%j] : memref<?xf32>
        memref.store %next, %out[%i] : memref<?xf32>
      }
      return
    }
    ```

    Shorten the loop, or clamp the last tile's size with `affine.min`.

    Some iteration must fail on every input for which the op runs at all. An index that fails only
    on some arguments or data is not reported, since callers may never pass those: tiles of 4 over
    a dynamic size are fine if that size is a multiple of 4.

    Masked accesses are not judged, nor is a GPU thread's id as an index. The counter of an
    `scf.while` or of a loop of blocks is judged only against a static size.
    """
    for found in overruns(ctx.shared(buffers_of)):
        claim = found.claim
        op = found.calls[0].op if found.calls else claim.op
        notes: Notes = [(claim.base, f"{show(claim.base)} is defined here")]
        notes += ((value_of(v), f"it fails when this is {n:,}") for v, n in found.counters)
        data = {
            "value": claim.base.name,
            "dimension": claim.dim,
            "index": found.reached,
            "size": found.size,
            "when": as_data([*found.counters, *found.inputs]),
        }
        ctx.report(op, _message(found), notes, data=data)


def _message(found: Overrun) -> str:
    claim = found.claim
    actor = show(claim.op)
    if found.calls:
        actor = f"in {show_op(found.calls[0].op)}, {actor}"
    is_flat = claim.dim is None or claim.base.shaped.rank == 1
    place = show(claim.base) if is_flat else f"dimension {claim.dim} of {show(claim.base)}"
    return (
        f"{actor} reaches index {found.reached:,} of {place}, which has "
        f"{counted(found.size, 'element')}{in_example(found.counters, found.inputs)}"
    )
