"""Makes the safe moves that let empty-tensor elimination build its slices."""

from mlir_analysis.cancellation import checkpoint
from mlir_analysis.dialects.emit import Emitter
from mlir_analysis.ir.core import Op
from mlir_analysis.ir.definition import Trait
from mlir_analysis.passes.eliminate_empty_tensors.cure import find_cure
from mlir_analysis.passes.eliminate_empty_tensors.routes import trace
from mlir_analysis.passes.eliminate_empty_tensors.search import (
    Attempt,
    attempt,
    can_extract,
    judge,
)
from mlir_analysis.passes.framework import Pass, PassContext


def _run(ctx: PassContext, function: Op) -> bool:
    changed, target = False, ctx.settings.target
    for empty in [op for op in function.walk() if op.has(Trait.EMPTY)]:
        checkpoint()
        found = trace(empty, ctx.symbols if target.toolchain.follows_calls else None)
        for each in target.covered:
            if each.toolchain.replaces_every_use:
                # One insert takes every use, so the first that can be cured is enough.
                changed |= any(_cure(ctx, empty, a) for a in judge(empty, found, each).blocked)
        if not target.toolchain.replaces_every_use:
            for route in found.routes:
                tried = attempt(route, route.user, target)
                if tried.late and can_extract(route.insert, target):
                    changed |= _cure(ctx, empty, tried)
    return changed


def _cure(ctx: PassContext, empty: Op, tried: Attempt) -> bool:
    plan, sizes = find_cure(empty, tried)
    if plan.obstacle:
        culprit = plan.obstacle.other or plan.obstacle.value.op
        if culprit is not None and culprit.has(Trait.UNMODELLED):
            ctx.skip(culprit, "its effects are unknown, so the index math stays where it is")
        return False
    for dim, size in sizes.items():
        assert dim.op is not None
        dim.replace_uses(Emitter.before(empty, ctx.name, origin=dim.op).index(size))
    plan.apply()
    for dim in sizes:
        assert dim.op is not None
        dim.op.erase()
    return True


PASS = Pass("hoist-index-math", "Move up what a slice needs, so that its empty can go.", _run)
