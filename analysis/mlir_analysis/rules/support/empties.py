"""Why an empty tensor still costs a buffer although op order is no obstacle, and the cures."""

from collections.abc import Sequence
from itertools import takewhile
from typing import NamedTuple

from mlir_analysis.bounds.analysis import Bounds
from mlir_analysis.findings import Fix, TextEdit
from mlir_analysis.ir.affine import AffineMap
from mlir_analysis.ir.bufferization import is_tensor
from mlir_analysis.ir.core import Op, Value
from mlir_analysis.ir.definition import Trait
from mlir_analysis.ir.dominance import ancestor_in, is_available, properly_dominates
from mlir_analysis.ir.interfaces import as_structured, slice_of
from mlir_analysis.ir.views import Index
from mlir_analysis.passes.eliminate_empty_tensors.rewrite import is_used_early
from mlir_analysis.passes.eliminate_empty_tensors.routes import Route, Routes, trace
from mlir_analysis.passes.eliminate_empty_tensors.search import (
    can_extract,
    content_uses,
    destination,
    judge,
    needed_values,
    statement_of,
)
from mlir_analysis.passes.hoisting import plan_hoist, position
from mlir_analysis.passes.one_shot.calls import Callees
from mlir_analysis.passes.one_shot.facts import Facts, Home, Storage
from mlir_analysis.passes.one_shot.model import Model, argument_attr
from mlir_analysis.rules.framework import Context, show
from mlir_analysis.rules.support.moves import move_title
from mlir_analysis.rules.support.restrict import add_restrict
from mlir_analysis.rules.support.temporaries import can_move_down, content_users, is_blank
from mlir_analysis.settings import Target
from mlir_analysis.toolchains import Toolchain

# A destination with more users than this is not searched for a read, to keep the rule linear.
MAX_DESTINATION_USERS = 64


class Miss(NamedTuple):
    reason: str
    cause: str
    targets: Sequence[Target]
    related: list[tuple[Op | Value, str]]
    fix: Fix | None


def _bounds(ctx: Context) -> Bounds:
    return Bounds()


def buffer_cost(ctx: Context, empty: Op) -> tuple[int | None, str]:
    """The most bytes that the empty takes, and words for that buffer."""
    size = ctx.shared(_bounds).max_bytes(empty.result)
    if size is None:
        return None, "a buffer of run-time size"
    return size, f"a buffer of {'up to ' if empty.operands else ''}{size:,} bytes"


def missed_elimination(ctx: Context, empty: Op) -> Miss | None:
    found = trace(empty)
    if not found.routes and not found.reshaped:
        return None
    misses = (
        find(ctx, empty, found)
        for find in (_reshape, _no_promise, _second_use, _conditional, _later_read)
    )
    return next(filter(None, misses), None)


def slice_statement(name: str, insert: Op) -> str:
    """The statement that takes from an insert's destination the part that it overwrites."""
    dest, window = destination(insert), " ".join(map(_bracketed, slice_of(insert) or ()))
    types = f"{dest.type} to {insert.operands[0].type}"
    return f"{name} = tensor.extract_slice {dest.name}{window} : {types}"


def _bracketed(indices: Sequence[Index]) -> str:
    return f"[{', '.join(i.name if isinstance(i, Value) else str(i) for i in indices)}]"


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
    fix = None
    if ctx.is_source:
        fix = _fill_the_slice(ctx, empty, route) or _slice_by_hand(ctx, empty, route)
    return Miss("reshape", cause, targets, related, fix)


def _fill_the_slice(ctx: Context, empty: Op, route: Route) -> Fix | None:
    """A tensor with one value throughout needs no reshape."""
    fill, reshape, insert = route.user, route.reshape, route.insert
    nest = as_structured(fill)
    if nest is None or reshape is None or not slice_of(insert) or len(fill.operands) != 2:
        return None
    value, payload = fill.operands[0], nest.payload()
    is_fill = (
        value.type is empty.result.type.element and payload.terminator.operands == payload.args[:1]
    )
    if not is_fill or [op.result.users for op in (empty, fill, reshape)] != [
        [fill],
        [reshape],
        [insert],
    ]:
        return None
    name, flat = ctx.edits.fresh_name("slice", empty), reshape.result
    statements = [
        slice_statement(name, insert),
        f"{flat.name} = linalg.fill ins({value.name} : {value.type}) "
        f"outs({name} : {flat.type}) -> {flat.type}",
    ]
    edits = (
        *map(ctx.edits.remove, (empty, fill, reshape)),
        ctx.edits.insert_before(statement_of(insert), statements),
    )
    return Fix(f"Fill a slice of {show(destination(insert))} instead", edits)


def _slice_by_hand(ctx: Context, empty: Op, route: Route) -> Fix | None:
    """Only a collapse can be undone on any slice: a strided one may not be collapsible."""
    insert, collapse, own = route.insert, route.reshape, empty.result.type
    slice_, flat = slice_of(insert), insert.operands[0].type
    if slice_ is None or collapse is None or "reassociation" not in collapse.attrs:
        return None
    if collapse.result.shaped.rank > empty.result.shaped.rank:
        return None
    if collapse.result.type is not flat or empty.operands or len(empty.result.users) > 1:
        return None
    if route.choices() or not all(is_available(v, route.user) for v in needed_values(insert)):
        return None
    if not _has_static_strides(ctx, destination(insert)):
        return None
    dest, name = destination(insert), ctx.edits.fresh_name("slice", empty)
    statements = [
        slice_statement(name, insert),
        f"{empty.result.name} = tensor.expand_shape {name} {collapse.attrs['reassociation']} "
        f"output_shape {_bracketed(empty.result.shaped.shape)} : {flat} into {own}",
    ]
    edits = ctx.edits.remove(empty), ctx.edits.insert_before(statement_of(route.user), statements)
    return Fix(f"Compute in a slice of {show(dest)}", edits)


def _has_static_strides(ctx: Context, tensor: Value) -> bool:
    """Otherwise collapsing a part of it takes a copy, since that part may not be contiguous."""
    options = ctx.settings.bufferization
    if options and options.function_boundary_type_conversion == "identity-layout-map":
        return True

    def is_static(home: Home) -> bool:
        if home.storage is not Storage.ARGUMENT:
            return home.storage in (Storage.ALLOCATION, Storage.COPY)
        layout = argument_attr(ctx.function, home.root.index, "bufferization.buffer_layout")
        return isinstance(layout, AffineMap) and layout.is_identity()

    homes = ctx.shared(_facts).homes(tensor)
    return bool(homes) and all(home.root.shaped.is_static and is_static(home) for home in homes)


def _facts(ctx: Context) -> Facts:
    return Facts(ctx.function, Callees(ctx.symbols.symbol, lambda name: None))


def _no_promise(ctx: Context, empty: Op, found: Routes) -> Miss | None:
    route = found.routes[0] if len(found.routes) == 1 else None
    if route is None or not route.insert.definition.inserts:
        return None
    insert, dest = route.insert, destination(route.insert)
    if can_extract(insert, ctx.settings.target) or is_used_early(dest, route.user, insert):
        return None
    fixes = add_restrict(ctx, insert)
    if not fixes:
        return None
    cause = f"elimination computes in {show(dest)} only if it is marked `restrict`"
    related: list[tuple[Op | Value, str]] = [(insert, "the result is copied to it here")]
    return Miss("restrict", cause, ctx.settings.target.covered, related, fixes[0])


def _second_use(ctx: Context, empty: Op, found: Routes) -> Miss | None:
    if len(found.routes) < 2:
        return None
    # What IREE replaces, having given each use its own empty, is what the others could.
    possible = [tried.route for tried in judge(empty, found, Target.IREE_3).replaced]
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
    fix = split_empty(ctx, empty) if ctx.is_source else None
    return Miss("second-use", cause, targets, related, fix)


def split_empty(ctx: Context, empty: Op) -> Fix:
    definition = ctx.edits.source(empty).partition("=")[2].strip()
    edits: list[TextEdit] = []
    uses = sorted(content_uses(empty.result), key=lambda use: (use[0].start, use[1]))
    for number, (user, operand) in enumerate(uses[1:], 1):
        name = ctx.edits.fresh_name(f"{empty.result.name}_{number}", empty)
        edits.append(ctx.edits.insert_before(statement_of(user), [f"{name} = {definition}"]))
        edits.append(ctx.edits.replace_operand(user, operand, name))
    return Fix("Give each use an empty of its own", tuple(edits))


def _conditional(ctx: Context, empty: Op, found: Routes) -> Miss | None:
    route = found.routes[0] if len(found.routes) == 1 else None
    if route is None or not route.insert.definition.inserts or route.user.block is None:
        return None
    insert, dest = statement_of(route.insert), destination(route.insert)
    branch = ancestor_in(route.user.block, insert)
    if (
        branch is None
        or branch is insert
        or branch is route.user
        or not is_tensor(dest)
        or is_blank(dest)
    ):
        return None
    later = (u for u in content_users(dest) if not properly_dominates(u, route.user))
    other = min((u for u in later if u is not route.insert), key=position, default=None)
    targets = [t for t in ctx.settings.target.covered if judge(empty, found, t).replaced]
    if other is None or not targets:
        return None
    cause = (
        f"it is eliminated, but the old {show(dest)} is needed if the {show(branch)} doesn't insert"
    )
    related: list[tuple[Op | Value, str]] = [
        (route.insert, "the result is inserted only here"),
        (other, f"the old {show(dest)} is used here"),
    ]
    writers = [link.value.op for link in route.links() if link.value.op]
    holders = takewhile(lambda op: op is not branch.parent, insert.ancestors())
    is_movable = all(op.has(Trait.CHOICE) for op in holders) and writers[:1] == [route.user]
    fix = None
    if ctx.is_source and is_movable and all(op.block is branch.block for op in writers):
        title = f"Compute {show(route.insert.operands[0])} only where it is inserted"
        can_move = can_move_down(writers, insert)
        fix = Fix(title, tuple(ctx.edits.move_before(writers, insert))) if can_move else None
    return Miss("conditional", cause, targets, related, fix)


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
