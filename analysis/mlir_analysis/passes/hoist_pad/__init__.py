"""Pads every tile once, ahead of the loops that use it, into one packed tensor."""

from mlir_analysis.bounds.analysis import Bounds
from mlir_analysis.cancellation import checkpoint
from mlir_analysis.ir.core import Op
from mlir_analysis.ir.definition import Trait
from mlir_analysis.passes.framework import Option, Pass, PassContext, positive
from mlir_analysis.passes.hoist_pad.analysis import Refusal, analyze_pad, is_pad
from mlir_analysis.passes.hoist_pad.packing import NAME, pack, plan_packing


def can_hoist_pad(op: Op, loops: int = 1) -> bool:
    found = analyze_pad(op, loops) if is_pad(op.definition) else None
    return (
        found is not None and not isinstance(found, Refusal) and bool(plan_packing(found, Bounds()))
    )


def hoist_pad(pad: Op, loops: int = 1) -> bool:
    """Hoist one pad out of at most this many loops, or change nothing."""
    found = analyze_pad(pad, loops)
    packing = None if isinstance(found, Refusal) else plan_packing(found, Bounds())
    if packing:
        pack(packing)
    return packing is not None


def _run(ctx: PassContext, function: Op) -> bool:
    changed = False
    for pad in [op for op in function.walk() if is_pad(op.definition)]:
        checkpoint()
        found = analyze_pad(pad, ctx.options["loops"])
        if isinstance(found, Refusal):
            inside = found.blamed[0].walk() if found.reason is None else []
            if unknown := next((op for op in inside if op.has(Trait.OPAQUE)), None):
                ctx.skip(unknown, "what it does is unknown, so the pad isn't hoisted")
        elif packing := plan_packing(found, Bounds()):
            pack(packing)
            changed = True
    return changed


PASS = Pass(
    NAME,
    "Pad all tiles ahead of their loops, into a packed tensor.",
    _run,
    {"loops": Option(positive, 1)},
)
