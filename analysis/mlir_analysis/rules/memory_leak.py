"""A heap buffer that is never freed."""

from __future__ import annotations

from typing import TYPE_CHECKING

from mlir_analysis.buffers.states import FaultKind
from mlir_analysis.ir.core import Op, Value
from mlir_analysis.ir.definition import Trait
from mlir_analysis.rules.framework import Context, Phase, rule, show
from mlir_analysis.rules.support.lifetime_faults import proven
from mlir_analysis.rules.support.safety import Notes, as_data, when
from mlir_analysis.settings import Severity

if TYPE_CHECKING:
    from mlir_analysis.buffers.proofs import Proof
    from mlir_analysis.buffers.skeleton import Exit

_MAX_BRANCHES = 8


@rule("memory-leak", Severity.WARNING, Phase.FUNCTION)
def check(ctx: Context, function: Op) -> None:
    """A heap buffer is neither freed nor handed on, in a function that frees buffers or in a loop.

    IR that has not been through a deallocation pass frees nothing, so a function with no free at
    all is reported only for what it allocates in a loop. A buffer that a callee allocates and
    returns is the caller's to free.

    ```mlir
    func.func @staged(%skip: i1, %out: memref<64xf32>, %x: f32) {
      %stage = memref.alloc() : memref<64xf32>
      cf.cond_br %skip, ^early, ^work
    ^early:
      return
    ^work:
      linalg.fill ins(%x : f32) outs(%stage : memref<64xf32>)
      memref.copy %stage, %out : memref<64xf32> to memref<64xf32>
      memref.dealloc %stage : memref<64xf32>
      return
    }
    ```

    Free it on the path that the notes show, or run `-buffer-deallocation-pipeline` on IR that has
    no frees yet.

    Nothing is reported of a buffer that is returned, stored, made a tensor, or given to an unknown
    op or an external function. Nor of one in another memory space, or one that leaks only if a
    loop runs no iteration. Fragments, pass-dump logs and tests whose RUN lines call a deallocation
    pass are passed over.
    """
    for family, proof in proven(ctx, FaultKind.LEAK):
        op, instance = proof.fault.op, proof.fault.instance
        assert instance is not None
        frees = sorted(family.frees(), key=lambda free: free.source.start)
        fate = "is not freed on every path" if frees else "is never freed"
        if frees and proof.given:
            fate = f"is not freed{when(proof.given.items())}"
        elif not frees and op.enclosing(Trait.REPEATS):
            fate += ", and each iteration allocates another"
        notes = _path(proof) + [(free, "it doesn't reach this free") for free in frees]
        data = {"value": instance.birth.name, "when": as_data(proof.given.items())}
        ctx.report(op, f"{show(instance.birth)} {fate}", notes, data=data)


def _path(proof: Proof) -> Notes:
    """The branches that are taken after the allocation, and where its last name goes."""
    runs = [i for i, (step, _) in enumerate(proof.route) if step.op is proof.fault.op]
    after = proof.route[runs[0] if runs else 0 :]
    taken = [(step, passage.way) for step, passage in after if len(step.exits) > 1]
    notes: Notes = [(step.op, _choice(step.op, way)) for step, way in taken[-_MAX_BRANCHES:]]
    step, passage = proof.route[-1]
    block = passage.target.step.op.block
    last = step.op if step.op.has(Trait.RETURN) or block is None else block.terminator
    # A terminator that is only implied has no text, so the op around it stands in.
    end = last if last.source.length else last.parent or last
    notes.append((end, "nothing has freed it when this ends"))
    return notes


def _choice(branch: Op, way: Exit) -> str:
    test, target = way.edge and way.edge.test, way.edge and way.edge.target
    if test and isinstance(test.condition, Value):
        return f"here {show(test.condition)} is {str(test.truth).lower()}"
    if target and target.name and branch.successors:
        return f"this goes to `{target.name}`"
    if branch.has(Trait.CHOICE):
        return "one of these regions is entered" if target else "this is skipped"
    return "the loop runs an iteration" if target else "the loop ends"
