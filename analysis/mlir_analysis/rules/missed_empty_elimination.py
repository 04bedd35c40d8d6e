"""An empty tensor that stays, or whose elimination saves nothing, although op order allows it."""

from collections.abc import Sequence
from typing import NamedTuple

from mlir_analysis.cancellation import checkpoint
from mlir_analysis.findings import Fix, TextEdit
from mlir_analysis.ir.bufferization import is_tensor
from mlir_analysis.ir.core import Op, Value
from mlir_analysis.ir.definition import Trait
from mlir_analysis.ir.dominance import ancestor_in, is_available, properly_dominates
from mlir_analysis.ir.interfaces import slice_of
from mlir_analysis.ir.views import Index
from mlir_analysis.passes.eliminate_empty_tensors.routes import Route, Routes, trace
from mlir_analysis.passes.eliminate_empty_tensors.search import (
    content_uses,
    destination,
    judge,
    needed_values,
    statement_of,
)
from mlir_analysis.passes.hoisting import plan_hoist
from mlir_analysis.passes.one_shot.model import Model
from mlir_analysis.rules.framework import Context, Phase, rule, show
from mlir_analysis.rules.support.empties import buffer_cost
from mlir_analysis.rules.support.moves import listed, move_title
from mlir_analysis.settings import Severity, Target
from mlir_analysis.toolchains import Toolchain

# A destination with more users than this is not searched for a read, to keep the rule linear.
MAX_DESTINATION_USERS = 64


class Miss(NamedTuple):
    reason: str
    cause: str
    targets: Sequence[Target]
    related: list[tuple[Op | Value, str]]
    fix: Fix | None


@rule("missed-empty-elimination", Severity.INFO, Phase.FUNCTION)
def check(ctx: Context, function: Op) -> None:
    """A `tensor.empty` whose result is inserted elsewhere still costs a buffer.

    Op order allows the elimination here, but something else undoes it. `data.reason` says what:

    - `reshape`: the result is reshaped on its way to the insert, and the pass stops there.
    - `second-use`: one empty serves several results that are inserted. MLIR 22 replaces one use
      for each insert, and MLIR 19 points them all at the first slice.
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

    The fixes take the slice by hand and expand it, give each use an empty of its own, or move
    the read above the computation. An expanded slice saves the buffer only if the destination's
    strides are static, which a function argument's are not under MLIR's default layout.
    """
    for empty in function.walk(Trait.FUNCTION):
        if not empty.has(Trait.EMPTY):
            continue
        checkpoint()
        found = trace(empty)
        miss = _reshape(ctx, empty, found) or _second_use(ctx, empty, found)
        if miss := miss or _later_read(ctx, empty, found):
            size, cost = buffer_cost(ctx, empty)
            message = f"{show(empty.result)} still costs {cost} on {listed(miss.targets)}"
            data = {"reason": miss.reason, "targets": list(map(str, miss.targets)), "bytes": size}
            fixes = [miss.fix] if miss.fix else []
            ctx.report(empty, f"{message}: {miss.cause}", miss.related, fixes, data)


def _reshape(ctx: Context, empty: Op, found: Routes) -> Miss | None:
    route = next((r for r in found.reshaped if r.insert.definition.inserts), None)
    if route is None or route.reshape is None or found.routes:
        return None
    # Where the insert repeats or may not run, no slice could take the empty's place anyway.
    if statement_of(route.insert).block is not route.user.block:
        return None
    # IREE folds a reshape and its inverse away first.
    is_undone = route.insert.operands[0].type is empty.result.type
    targets = [
        t for t in ctx.settings.target.covered if not (is_undone and t.toolchain.folds_first)
    ]
    if not targets:
        return None
    cause = f"elimination doesn't look through the {show(route.reshape)} before the insert"
    related: list[tuple[Op | Value, str]] = [
        (route.reshape, "the search for the empty stops here"),
        (route.insert, "the result is inserted here"),
    ]
    fix = _slice_by_hand(ctx, empty, route) if ctx.is_source else None
    return Miss("reshape", cause, targets, related, fix)


def _slice_by_hand(ctx: Context, empty: Op, route: Route) -> Fix | None:
    """Only a collapse can be undone on any slice: a strided one may not be collapsible."""
    insert, collapse, own = route.insert, route.reshape, empty.result.type
    slice_, flat = slice_of(insert), insert.operands[0].type
    if slice_ is None or collapse is None or collapse.kind != "tensor.collapse_shape":
        return None
    if collapse.result.type is not flat or empty.operands or len(empty.result.users) > 1:
        return None
    if route.choices() or not all(is_available(v, route.user) for v in needed_values(insert)):
        return None

    def bracketed(indices: Sequence[Index]) -> str:
        return f"[{', '.join(i.name if isinstance(i, Value) else str(i) for i in indices)}]"

    dest, name = destination(insert), ctx.edits.fresh_name("slice", empty)
    statements = [
        f"{name} = tensor.extract_slice {dest.name}{' '.join(map(bracketed, slice_))} "
        f": {dest.type} to {flat}",
        f"{empty.result.name} = tensor.expand_shape {name} {collapse.attrs['reassociation']} "
        f"output_shape {bracketed(empty.result.shaped.shape)} : {flat} into {own}",
    ]
    edits = ctx.edits.remove(empty), ctx.edits.insert_before(statement_of(route.user), statements)
    return Fix(f"Compute in a slice of {show(dest)}", edits)


def _second_use(ctx: Context, empty: Op, found: Routes) -> Miss | None:
    if len(found.routes) < 2:
        return None
    # What IREE replaces, having given each use its own empty, is what the others could.
    possible = [a.route for a in judge(empty, found, Target.IREE_3).replaced if not a.late]
    possible = [route for route in possible if route.insert.definition.inserts]
    if len(possible) < 2:
        return None
    inserts = {route.insert for route in possible}

    def misses(toolchain: Toolchain) -> bool:
        if toolchain.replaces_every_use:
            return len(inserts) > 1
        return not toolchain.splits_empties and len(inserts) < len(possible)

    targets = [target for target in ctx.settings.target.covered if misses(target.toolchain)]
    if not targets:
        return None
    cause = f"it has {len(content_uses(empty.result))} uses, which don't each get their own slice"
    related: list[tuple[Op | Value, str]] = [(r.user, "it is used here") for r in possible[:8]]
    fix = _split(ctx, empty, possible) if ctx.is_source else None
    return Miss("second-use", cause, targets, related, fix)


def _split(ctx: Context, empty: Op, routes: list[Route]) -> Fix:
    definition = ctx.edits.source(empty).partition("=")[2].strip()
    edits: list[TextEdit] = []
    keeps_first = len(routes) == len(content_uses(empty.result))
    for number, route in enumerate(routes[1:] if keeps_first else routes, 1):
        name = ctx.edits.fresh_name(f"{empty.result.name}_{number}", empty)
        edits.append(ctx.edits.insert_before(statement_of(route.user), [f"{name} = {definition}"]))
        edits.append(ctx.edits.replace_operand(route.user, route.operand, name))
    return Fix("Give each use an empty of its own", tuple(edits))


def _later_read(ctx: Context, empty: Op, found: Routes) -> Miss | None:
    if len(found.routes) != 1 or not found.routes[0].insert.definition.inserts:
        return None
    route = found.routes[0]
    reader = _read_between(route)
    if reader is None:
        return None
    targets = [t for t in ctx.settings.target.covered if judge(empty, found, t).replaced]
    if not targets:
        return None
    dest = show(destination(route.insert))
    cause = f"it is eliminated, but the old {dest} is read after the {show(route.user)} writes"
    related: list[tuple[Op | Value, str]] = [
        (route.user, f"this would write into {dest}"),
        (reader, f"the old {dest} is read here"),
        (route.insert, "the result is inserted here"),
    ]
    fix = None
    if ctx.is_source and reader.results and reader.block is route.user.block:
        plan = plan_hoist(reader.results, route.user)
        if plan.ops:
            fix = Fix(move_title(plan), tuple(ctx.edits.move_before(plan.ops, plan.anchor)))
    return Miss("later-read", cause, targets, related, fix)


def _read_between(route: Route) -> Op | None:
    """An op that reads the destination after the first write and before the insert."""
    dest, insert = destination(route.insert), statement_of(route.insert)
    if not 1 < len(dest.users) <= MAX_DESTINATION_USERS or route.user.block is not insert.block:
        return None
    assert insert.block is not None
    model = Model()
    if not is_tensor(dest) or not model.role(route.user, route.operand).writes:
        return None
    for user, index in dest.uses():
        peer = ancestor_in(insert.block, user)
        between = peer and properly_dominates(route.user, peer) and properly_dominates(peer, insert)
        if between and model.covers(user) and model.role(user, index).reads:
            return user
    return None
