"""A read of memory that nothing has written."""

from mlir_analysis.buffers.unwritten import UnwrittenRead, unwritten_reads
from mlir_analysis.ir.core import Op
from mlir_analysis.ir.interfaces import destination_indices
from mlir_analysis.rules.framework import Context, Phase, rule, show
from mlir_analysis.rules.support.lifetime_faults import show_op
from mlir_analysis.rules.support.safety import Notes, buffers_of, in_example, show_element
from mlir_analysis.settings import Severity


@rule("uninitialized-read", Severity.WARNING, Phase.FUNCTION)
def check(ctx: Context, function: Op) -> None:
    """An op reads a new buffer or an empty tensor that nothing has written on any path.

    The commonest case is an op that adds to its output, as a matmul, a convolution or a reduction
    does, with a bare `tensor.empty` or `memref.alloc` as that output.

    ```mlir
    func.func @row_sums(%table: tensor<6x9xf32>) -> tensor<6xf32> {
      %room = tensor.empty() : tensor<6xf32>
      %sums = linalg.reduce { arith.addf } ins(%table : tensor<6x9xf32>)
          outs(%room : tensor<6xf32>) dimensions = [1]
      return %sums : tensor<6xf32>
    }
    ```

    Start from a `linalg.fill` with the operation's neutral value.

    The first iteration of a loop counts, and so does a callee that reads its parameter before it
    writes it. A load of one element is also reported if only other elements are ever written.

    A read is not reported if its value is unused, only moved into another new buffer or tensor, or
    may be discarded by a select, a branch or a bit mask. An unknown op or external function that is
    given the buffer is taken to write it.
    """
    for found in () if ctx.is_incomplete else unwritten_reads(ctx.shared(buffers_of)):
        made = found.made
        assert made.op is not None
        notes: Notes = [(made.op, f"{show_op(made.op)} leaves its contents undefined")]
        data: dict[str, object] = {"value": made.name}
        if found.loop is not None:
            notes.append((found.loop, "this loop's first iteration gets it as it is"))
        if found.gap is not None:
            notes += ((write, "this writes other elements") for write in found.gap.writes)
            data["element"] = list(found.gap.element)
        ctx.report(found.read, _message(found), notes, data=data)


def _message(found: UnwrittenRead) -> str:
    op, made, gap = found.read, found.made, found.gap
    name = show(made)
    if gap is not None:
        example = in_example(gap.counters, gap.inputs)
        return (
            f"{show(op)} reads {show_element(gap.element)} of {name}, which nothing writes{example}"
        )
    if found.operand is not made:
        name += f", through {show(found.operand)},"
    if found.inner is not None:
        return f"{show_op(op)} reads {name} before anything writes it, in {show(found.inner)}"
    is_output = any(op.operands[index] is found.operand for index in destination_indices(op))
    verb = "accumulates into" if is_output else "reads"
    return f"{show_op(op)} {verb} {name} before anything writes it"
