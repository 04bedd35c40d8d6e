from mlir_analysis.cancellation import checkpoint
from mlir_analysis.ir.core import Op
from mlir_analysis.ir.definition import Trait
from mlir_analysis.ir.interfaces import underlying_buffer
from mlir_analysis.passes.framework import ELIMINATE
from mlir_analysis.passes.one_shot.facts import Facts
from mlir_analysis.passes.one_shot.in_place import Copy
from mlir_analysis.rules.framework import Context, Phase, rule, show
from mlir_analysis.rules.support.copies import (
    Reordering,
    explain_copy,
    is_for_iree,
    lowering_advice,
    size_in_words,
)
from mlir_analysis.settings import Severity


@rule("tensor-copy", Severity.INFO, Phase.BUFFERIZE)
def check(ctx: Context, function: Op) -> None:
    """An operand bufferizes out of place, so its op gets a new buffer and often a copy.

    One-shot bufferization updates a tensor in its own buffer unless something still needs the
    old contents, the buffer is not writable, or parallel iterations would share it. It then
    allocates, and copies if the op reads the old contents. Nothing in its output says why.

    ```mlir
    func.func @replace(%t: tensor<1024xf32>, %i: index, %x: f32) -> (tensor<1024xf32>, f32) {
      %new = tensor.insert %x into %t[%i] : tensor<1024xf32>
      %old = tensor.extract %t[%i] : tensor<1024xf32>
      return %new, %old : tensor<1024xf32>, f32
    }
    ```

    The fix moves the late reads above the write, where that keeps every result and saves the
    copy. For a constant or a read-only argument, write into a `tensor.empty`.

    The rule also reports ops that MLIR can't bufferize until another pass has lowered them, such
    as `linalg.pack` and `arith.addf` on tensors, because its analysis assumes that they
    overwrite their operands. These have `data.cause` `no-model`; the other causes are
    `later-read`, `not-writable` and `parallel-write`. `data.copies` is false where the new
    buffer needs no copy, and `data.bytes` bounds its size.
    """
    facts = ctx.facts
    is_iree = bool(facts.copies) and is_for_iree(function, ctx.settings.target)
    for copy in sorted(facts.copies, key=lambda copy: not copy.copies):
        checkpoint()
        if _replaces_an_empty(copy) or _rests_on_a_guess(facts, copy, is_iree):
            continue
        if facts.model.covers(copy.op):
            _report(ctx, facts, copy)
        else:
            data = {"cause": "no-model", "copies": False, "bytes": None, "operand": copy.operand}
            message = (
                f"one-shot bufferization has no model of {show(copy.op)} on tensors, so it takes "
                f"{show(copy.value)} for overwritten and out of place; {lowering_advice(copy.op)}"
            )
            ctx.report(copy.op, message, data=data)


def _report(ctx: Context, facts: Facts, copy: Copy) -> None:
    # Of a slice's source, only the slice is copied.
    tensor = copy.op.result if copy.op.definition.extracts_from else copy.value
    size, in_words = size_in_words(ctx, tensor, copy.op)
    reason, notes = explain_copy(facts.model, copy)
    if facts.model.role(copy.op, copy.operand).must_be_in_place and copy.op.has(Trait.COPIES):
        outcome = f"{show(tensor)} can't be written in place, which one-shot bufferization rejects,"
    elif copy.copies:
        outcome = f"{show(tensor)} is copied to a new buffer ({in_words})"
    else:
        outcome = f"a new buffer ({in_words}, no copy) takes the place of {show(tensor)}"
    data = {
        "cause": copy.cause.value,
        "copies": copy.copies,
        "bytes": size,
        "operand": copy.operand,
    }
    ctx.report(
        copy.op, f"{outcome} because {reason}", notes, ctx.shared(Reordering).fixes(copy), data
    )


def _rests_on_a_guess(facts: Facts, copy: Copy, is_iree: bool) -> bool:
    """IREE models or lowers the ops that upstream can't, and so may an imported op's project."""
    model = facts.model
    involved = filter(None, (copy.op, copy.write, copy.read, copy.blamed.op))
    return any(not model.covers(op) if is_iree else model.is_foreign(op) for op in involved)


def _replaces_an_empty(copy: Copy) -> bool:
    """Elimination that saves nothing brings back the empty's buffer, which its own rule reports."""
    op, written = copy.op, copy.op.source
    if op.made_by == ELIMINATE:
        return True
    if copy.copies or op is written or len(op.operands) != len(written.operands):
        return False
    was, now = (underlying_buffer(o.operands[copy.operand]) for o in (written, op))
    empty = was.made_with(Trait.EMPTY)
    return empty is not None and (now.op is None or now.op.source is not empty)
