"""An empty tensor that elimination leaves behind because of op order."""

from mlir_analysis.findings import Fix, TextEdit
from mlir_analysis.ir.core import Op, Value
from mlir_analysis.ir.definition import Trait
from mlir_analysis.ir.dominance import is_available
from mlir_analysis.passes.eliminate_empty_tensors.cure import Cure, find_cure
from mlir_analysis.passes.eliminate_empty_tensors.routes import trace
from mlir_analysis.passes.eliminate_empty_tensors.search import (
    Attempt,
    attempt,
    destination,
    judge,
)
from mlir_analysis.rules.framework import Context, Phase, rule, show
from mlir_analysis.rules.support.empties import buffer_cost
from mlir_analysis.rules.support.moves import explain_obstacle, listed, move_title, obstacle_notes
from mlir_analysis.settings import Severity, Target


@rule("no-dominating-insertion-point", Severity.WARNING, Phase.OP, on=Trait.EMPTY)
def check(ctx: Context, empty: Op) -> None:
    """A `tensor.empty` stays because what its slice needs is defined too late.

    Empty-tensor elimination replaces an empty by a slice of the tensor that its result is
    inserted into. That slice must be built before the empty's first use, from the insert's
    destination, offsets, sizes and strides. If one of them is defined later, the pass gives up
    without a word, and bufferization allocates a buffer and copies out of it.

    MLIR 19 moves nothing, not even a constant. MLIR 22 moves pure ops within one block, and
    IREE 3 also moves them out of later regions. None moves a load or a division that may trap.

    ```mlir
    func.func @stripe(%rows: tensor<64xf32>, %n: index, %x: f32) -> tensor<64xf32> {
      %empty = tensor.empty() : tensor<8xf32>
      %part = linalg.fill ins(%x : f32) outs(%empty : tensor<8xf32>) -> tensor<8xf32>
      %start = affine.apply affine_map<(d0) -> (d0 * 8)>(%n)
      %new = tensor.insert_slice %part into %rows[%start] [8] [1]
          : tensor<8xf32> into tensor<64xf32>
      return %new : tensor<64xf32>
    }
    ```

    The fix moves the late definitions, and all that they need, above the first use. A size that
    is `tensor.dim` of the inserted value becomes the size that the empty was given. No read
    moves across a write that may alias it, and no op that may trap leaves its guard or crosses a
    side effect: then there is no fix, and the message says what is in the way.
    """
    found = trace(empty, ctx.symbols)
    inserts = [route for route in found.routes if route.insert.definition.inserts]
    if not inserts or _is_in_order(empty, inserts[0].insert, len(inserts)):
        return
    blocked = {
        target: attempts
        for target in ctx.settings.target.covered
        if (
            attempts := [
                a for a in judge(empty, found, target).blocked if a.route.insert.definition.inserts
            ]
        )
    }
    if blocked:
        _report(ctx, empty, blocked)


def _is_in_order(empty: Op, insert: Op, route_count: int) -> bool:
    """The common case, which no toolchain fails at."""
    return route_count == 1 and all(is_available(v, empty) for v in insert.operands[1:])


def _report(ctx: Context, empty: Op, blocked: dict[Target, list[Attempt]]) -> None:
    tried, cure = _best_cure(empty, [a for attempts in blocked.values() for a in attempts])
    insert, late, obstacle = tried.route.insert, tried.late, cure.plan.obstacle
    size, cost = buffer_cost(ctx, empty)
    message = (
        f"no dominating insertion point: {listed([show(value) for value in late])} "
        f"{'is' if len(late) == 1 else 'are'} defined after {show(empty.result)} is first used, "
        f"so on {listed(list(blocked))} it stays, and costs {cost} and a copy"
    )
    related: list[tuple[Op | Value, str]] = [
        (value, f"the {_role(insert, value)} {show(value)} is defined here, too late")
        for value in late
    ]
    related.append((tried.anchor, "the slice would have to be built before this first use"))
    related.append((insert, "the result is inserted here"))
    data: dict[str, object] = {"targets": [str(target) for target in blocked], "bytes": size}
    if obstacle:
        message += f"; no safe move cures it: {explain_obstacle(obstacle)}"
        if not attempt(tried.route, tried.route.user, Target.MLIR_19).late:
            message += f". Give the {show(tried.route.user)} an empty of its own"
        related += obstacle_notes(obstacle)
        data["obstacle"] = obstacle.reason.value
    fixes = [_fix(ctx, empty, cure)] if ctx.is_source and not obstacle else []
    ctx.report(empty, message, related, fixes, data)


def _best_cure(empty: Op, attempts: list[Attempt]) -> tuple[Attempt, Cure]:
    for tried in attempts[:8]:
        cure = find_cure(empty, tried)
        if not cure.plan.obstacle:
            return tried, cure
    return attempts[0], find_cure(empty, attempts[0])


def _role(insert: Op, value: Value) -> str:
    if value is destination(insert):
        return "destination"
    return next(
        group[:-1] for group in ("offsets", "sizes", "strides") if value in insert.group(group)
    )


def _fix(ctx: Context, empty: Op, cure: Cure) -> Fix:
    plan, edits = cure.plan, list[TextEdit]()
    names = []
    for dim, size in cure.sizes.items():
        assert dim.op is not None
        name = size.name if isinstance(size, Value) else ctx.edits.fresh_name(f"c{size}", empty)
        if isinstance(size, int):
            edits.append(
                ctx.edits.insert_before(empty, [f"{name} = arith.constant {size} : index"])
            )
        edits += [*ctx.edits.replace_uses(dim, name), ctx.edits.remove(dim.op)]
        names.append(f"`{name}` for {show(dim)}")
    titles = [f"Use {listed(names)}"] if names else []
    # Text can't be both moved and changed, so then the move is left to the next fix.
    changed = [user for dim in cure.sizes for user in dim.users]
    if plan.ops and not any(op.contains(user) for op in plan.ops for user in changed):
        edits += ctx.edits.move_before(plan.ops, plan.anchor)
        titles.append(move_title(plan))
    return Fix(". ".join(titles), tuple(edits))
