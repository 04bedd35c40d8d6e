"""Makes the replacements that the search finds, except those that could change a result."""

from __future__ import annotations

from mlir_analysis.buffers.aliases import may_alias
from mlir_analysis.cancellation import checkpoint
from mlir_analysis.dialects.emit import Emitter
from mlir_analysis.ir.attributes import UNIT
from mlir_analysis.ir.bufferization import bufferization_of
from mlir_analysis.ir.core import Op, Value
from mlir_analysis.ir.definition import Trait
from mlir_analysis.ir.dominance import is_available
from mlir_analysis.ir.interfaces import (
    constant_int,
    effects,
    has_no_effects,
    kept_dims,
    mix,
    same_index,
    slice_of,
    underlying_buffer,
)
from mlir_analysis.ir.types import DYNAMIC, MemRefType, TensorType
from mlir_analysis.passes.eliminate_empty_tensors.routes import Route, stores_output, trace
from mlir_analysis.passes.eliminate_empty_tensors.search import (
    Attempt,
    attempt,
    can_extract,
    common_anchor,
    destination,
    needed_values,
    statement_of,
)
from mlir_analysis.passes.framework import PassContext
from mlir_analysis.passes.hoisting import ops_between, plan_hoist


def eliminate(ctx: PassContext, function: Op) -> bool:
    ops, target = function.walk(), ctx.settings.target
    arriving: dict[Op, list[tuple[Op, Route]]] = {}
    for op in ops:
        if op.has(Trait.EMPTY):
            checkpoint()
            for route in trace(op, ctx.symbols if target.toolchain.follows_calls else None).routes:
                arriving.setdefault(route.insert, []).append((op, route))
    # Bufferization can't tell that two loads of a binding share memory.
    inputs = {underlying_buffer(op.operands[0]) for op in ops if op.has(Trait.LOADS_BINDING)}
    changed = False
    anchors: dict[Op, Op] = {}  # On MLIR 19, what comes before every use of each empty.
    for insert in [op for op in ops if op in arriving]:
        checkpoint()
        if stores_output(insert) and underlying_buffer(destination(insert)) in inputs:
            continue
        tried_empties = set()
        for empty, route in arriving[insert]:
            if route.user.operands[route.operand] is not empty.result or empty in tried_empties:
                continue
            if not can_extract(insert, target):
                break
            if not target.toolchain.splits_empties:
                tried_empties.add(empty)
            anchor = route.user
            if target.toolchain.replaces_every_use:
                if empty not in anchors:
                    anchors[empty] = common_anchor(empty, empty.result.users)
                anchor = anchors[empty]
            if _replace(ctx, empty, attempt(route, anchor, target)):
                changed = True
                # The slice is a new use of the destination, which may be an empty too.
                anchors.pop(destination(insert).op or empty, None)
    return changed


def _replace(ctx: PassContext, empty: Op, tried: Attempt) -> bool:
    route, every_use = tried.route, ctx.settings.target.toolchain.replaces_every_use
    insert = route.insert
    if tried.moves is None or not _has_same_shape(empty, route):
        return False
    point = _safe_point(empty, tried) or _sink(empty, route, every_use)
    if point is None:
        return False
    emit = Emitter.before(point, ctx.name, origin=empty)
    replacement = emit.cast(_extract(emit, insert), empty.result.type)
    if every_use:
        empty.result.replace_uses(replacement)
    else:
        route.user.set_operand(route.operand, replacement)
    if not empty.result.users:
        replacement.name = replacement.name or empty.result.name
        empty.erase()
    return True


def _safe_point(empty: Op, tried: Attempt) -> Op | None:
    """Make the toolchain's moves and say where the slice goes, unless that is unsafe."""
    insert = statement_of(tried.route.insert)
    latest = common_anchor(empty, [tried.anchor, insert])
    # Where the insert may not run, its slice may not exist.
    if latest.block is not insert.block and not _always_fits(empty, tried.route.insert):
        return None
    needed = needed_values(tried.route.insert)
    if is_used_early(destination(tried.route.insert), latest, insert):
        return None
    if tried.moves:
        plan = plan_hoist(needed, tried.anchor)
        if plan.obstacle:
            return None
        plan.apply()
        return tried.anchor
    if not all(is_available(value, latest) for value in needed):
        return tried.anchor
    runs_with_insert = empty.block is latest.block or latest.contains(empty)
    if runs_with_insert and all(is_available(value, empty) for value in needed):
        return empty
    return latest


def is_used_early(dest: Value, start: Op, insert: Op) -> bool:
    """Whether a write straight into a destination in memory could be seen too soon, or lost."""
    if isinstance(dest.type, TensorType) or not insert.definition.writes:
        return False
    if start.block is not insert.block:
        return True
    for op in ops_between(start, insert):
        theirs = effects(op)
        if theirs.unknown or any(may_alias(dest, b) for b in theirs.reads + theirs.writes):
            return True
    return False


def _sink(empty: Op, route: Route, every_use: bool) -> Op | None:
    """Bring the producers down to the insert, if nothing else needs them and no loop is entered."""
    insert, links = statement_of(route.insert), route.links()
    producers = [link.value.op for link in links if link.value.op]
    if len(producers) < len(links) or producers[:1] != [route.user]:
        return None
    if every_use and len(empty.result.users) > 1:
        return None
    for op in producers:
        alone = len(op.results) == 1 and len(op.result.users) == 1
        if not alone or op.block is not route.user.block or not has_no_effects(op):
            return None
    holder: Op | None = insert
    while holder is not None and holder.block is not route.user.block:
        holder = holder.parent
        if holder is None or not holder.has(Trait.CHOICE) or holder.has(Trait.WRAPS):
            return None
    if not isinstance(destination(route.insert).type, TensorType):
        return None
    for op in producers:
        op.move_before(insert)
    return route.user


def _always_fits(empty: Op, insert: Op) -> bool:
    dest, slice_ = destination(insert).type, slice_of(insert)
    if not isinstance(dest, TensorType) or not dest.is_static or empty.operands:
        return False
    if slice_ is None:
        return dest is empty.result.type
    for extent, *indices in zip(dest.shape, *slice_, strict=True):
        offset, size, stride = map(constant_int, indices)
        if offset is None or size is None or stride is None or min(offset, size, stride) < 0:
            return False
        if offset + (size - 1) * stride >= extent:
            return False
    return insert.operands[0].type is empty.result.type


def _has_same_shape(empty: Op, route: Route) -> bool:
    own, inserted = empty.result.type, route.insert.operands[0].type
    if not isinstance(own, TensorType) or not isinstance(inserted, TensorType):
        return False
    if own.with_shape(inserted.shape) is not inserted or own.rank != inserted.rank:
        return False
    pairs = list(zip(own.shape, inserted.shape, strict=True))
    if any(DYNAMIC not in pair and pair[0] != pair[1] for pair in pairs):
        return False
    if not route.choices() or (own.is_static and inserted.is_static):
        return True
    # When the other branch is taken, the slice has that branch's sizes and not the empty's.
    slice_ = slice_of(route.insert)
    kept = slice_ and kept_dims(slice_.sizes, inserted.shape)
    if slice_ and kept is not None:
        sizes = zip(mix(own.shape, empty.operands), kept, strict=True)
        if all(same_index(size, slice_.sizes[dim]) for size, dim in sizes):
            return True
    branch = route.user.parent
    only_if_chosen = branch is not None and not branch.contains(route.insert)
    return (
        only_if_chosen
        and len(empty.result.users) == 1
        and [v.op for v in route.choices()] == [branch]
    )


def _extract(emit: Emitter, insert: Op) -> Value:
    dest, type_ = destination(insert), insert.operands[0].type
    if load_back := bufferization_of(insert).load_back:
        return load_back(emit, insert)
    if slice_ := slice_of(insert):
        return emit.sliced("tensor.extract_slice", [type_], slice_, source=dest).result
    if not isinstance(dest.type, MemRefType):
        return dest
    # Only one op may hold the promise that nothing else sees the buffer as a tensor.
    insert.set_attr("restrict", None)
    seen_as = TensorType(dest.type.shape, dest.type.element)
    flags = {"restrict": UNIT, "writable": UNIT}
    return emit.op("bufferization.to_tensor", [seen_as], flags, buffer=dest).result
