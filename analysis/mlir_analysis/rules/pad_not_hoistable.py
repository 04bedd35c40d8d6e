"""A pad that hoisting has to leave in its loop."""

from mlir_analysis.findings import Fix
from mlir_analysis.ir.core import Op, Value
from mlir_analysis.ir.dominance import enclosing_loops
from mlir_analysis.passes.framework import parse_pipeline
from mlir_analysis.passes.hoist_pad.analysis import Reason, Refusal, analyze_pad, is_pad
from mlir_analysis.passes.hoisting import plan_hoist
from mlir_analysis.rules.framework import Context, Phase, rule, show
from mlir_analysis.rules.support.moves import move_title
from mlir_analysis.settings import Severity

_CAUSES = {
    Reason.MEMORY_EFFECT: "its index {value} comes from {op}, which has memory effects",
    Reason.REGION: "its index {value} comes from {op}, which has a region",
    Reason.NON_INDEX_OPERAND: "its index {value} comes from {op}, which has a non-index operand",
    Reason.LOOP_CARRIED_INDEX: "its index {value} is carried from one step to the next",
    Reason.NON_CONSTANT_VALUE: "its padding value {value} is not a constant",
    Reason.NOT_A_SLICE: "what it pads, {value}, is not a `tensor.extract_slice`",
    Reason.SOURCE_IN_LOOP: "it pads a slice of {value}, which is defined in the loop",
    Reason.EMPTY_BACKWARD_SLICE: "it uses nothing from the loop, so there is nothing to pack",
    Reason.NO_LOOP: "it stands directly in {op}, not in `scf.for`",
}
_CURED_BY_MOVING = (
    Reason.MEMORY_EFFECT, Reason.REGION, Reason.NON_INDEX_OPERAND, Reason.EMPTY_BACKWARD_SLICE,
)  # fmt: skip


@rule("pad-not-hoistable", Severity.INFO, Phase.OP, on=is_pad)
def check(ctx: Context, pad: Op) -> None:
    """A `tensor.pad` in a loop can't be hoisted out of it.

    Hoisting pads each tile once, ahead of the loop, into a packed tensor. When it refuses, MLIR
    says only "failed to apply". `data.reason` says why:

    | Reason | The pad stays because |
    |---|---|
    | `memory-effect` | its index math reads or writes memory, or calls a function |
    | `region` | its index math has an op with a region |
    | `non-index-operand` | its index math has an op with an operand of another type |
    | `loop-carried-index` | its index math uses an iter_arg |
    | `non-constant-value` | the padding value is not a constant |
    | `not-a-slice` | the padded tensor is not a `tensor.extract_slice` |
    | `source-in-loop` | the sliced tensor is defined in the loop |
    | `empty-backward-slice` | it uses nothing from the loop, and needs no packing |
    | `no-loop` | its parent is not an `scf.for` |

    The rule tries as many loops as the pipeline's `hoist-pad` does, or else one.

    ```mlir
    func.func @windows(%data: tensor<32xf32>, %skip: i32, %out: tensor<4xf32>) -> tensor<4xf32> {
      %c0 = arith.constant 0 : index
      %c3 = arith.constant 3 : index
      %c24 = arith.constant 24 : index
      %zero = arith.constant 0.0 : f32
      %sum = scf.for %i = %c0 to %c24 step %c3 iter_args(%acc = %out) -> tensor<4xf32> {
        %first = arith.index_cast %skip : i32 to index
        %start = arith.addi %first, %i : index
        %three = tensor.extract_slice %data[%start] [3] [1] : tensor<32xf32> to tensor<3xf32>
        %four = tensor.pad %three low[0] high[1] {
        ^bb0(%j: index):
          tensor.yield %zero : f32
        } : tensor<3xf32> to tensor<4xf32>
        %next = linalg.add ins(%acc, %four : tensor<4xf32>, tensor<4xf32>)
            outs(%acc : tensor<4xf32>) -> tensor<4xf32>
        scf.yield %next : tensor<4xf32>
      }
      return %sum : tensor<4xf32>
    }
    ```

    Where the ops to blame are the same at every step and safe to run earlier, the fix moves them
    above the loop. A pad that uses nothing from the loop is moved itself.
    """
    if pad.made_by == "hoist-pad" or not enclosing_loops(pad):
        return
    found = analyze_pad(pad, _depth(ctx))
    if not isinstance(found, Refusal) or found.reason is None:
        return
    blamed = found.blamed[0]
    cause = _CAUSES[found.reason].format(value=found.value and show(found.value), op=show(blamed))
    related: list[tuple[Op | Value, str]] = []
    if found.value is not None and found.value.op is not blamed:
        related.append((found.value, f"{show(found.value)} is defined here"))
    related += [(op, "this op keeps the pad in the loop") for op in found.blamed if op is not pad]
    if found.loop is not None and found.loop not in found.blamed:
        related.append((found.loop, "the pad would be hoisted above this loop"))
    fixes = _fixes(ctx, found) if ctx.is_source else []
    message = f"this pad can't be hoisted: {cause}"
    ctx.report(pad, message, related, fixes, {"reason": found.reason.value})


def _depth(ctx: Context) -> int:
    steps = parse_pipeline(ctx.settings.pipeline)
    return next((int(dict(s.options)["loops"]) for s in steps if s.name == "hoist-pad"), 1)


def _fixes(ctx: Context, found: Refusal) -> list[Fix]:
    loop = found.loop
    if loop is None or found.reason not in _CURED_BY_MOVING:
        return []
    # A loop that is blamed for its iter_arg holds the anchor, so the planner refuses.
    plan = plan_hoist([value for op in found.blamed for value in op.results], loop)
    if not plan.ops:
        return []
    return [Fix(move_title(plan), tuple(ctx.edits.move_before(plan.ops, plan.anchor)))]
