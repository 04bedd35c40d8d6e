"""Tiles linalg ops on tensors into `scf.for` nests."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from mlir_analysis.cancellation import checkpoint
from mlir_analysis.dialects.emit import Emitter
from mlir_analysis.ir.affine import AffineMap, Const, Dim, Expr, Sym
from mlir_analysis.ir.control import is_masked
from mlir_analysis.ir.core import Op, Value
from mlir_analysis.ir.definition import Trait
from mlir_analysis.ir.interfaces import as_structured, has_no_effects, unmix
from mlir_analysis.ir.types import DYNAMIC, MemRefType, TensorType
from mlir_analysis.ir.views import DimOf, Index, Slice, Structured
from mlir_analysis.passes.framework import Option, Pass, PassContext, naturals
from mlir_analysis.passes.index_forms import emit_size

NAME = "tile"


class _Tile(NamedTuple):
    """The part of one loop that a step covers."""

    offset: Index
    size: Index


def _run(ctx: PassContext, function: Op) -> bool:
    changed = False
    for op in reversed([op for op in function.walk() if op.definition.structured]):
        checkpoint()
        if unknown := next((inner for inner in op.walk() if inner.has(Trait.UNMODELLED)), None):
            ctx.skip(unknown, f"its effects are unknown, so the {op.name} around it isn't tiled")
        else:
            changed |= tile(op, ctx.options["sizes"])
    return changed


def can_tile(op: Op, sizes: Sequence[int]) -> bool:
    view = _tileable(op)
    return view is not None and bool(_tiled_dims(view, sizes))


def tile(op: Op, sizes: Sequence[int]) -> bool:
    """Replace one op by loops over its tiles. A size of 0 leaves that loop whole."""
    view = _tileable(op)
    steps = view and _tiled_dims(view, sizes)
    if not view or not steps:
        return False
    outside = emit = Emitter.before(op, NAME)
    extents = {dim: emit_size(emit, *place) for dim, place in loop_extents(view).items()}
    tiles = {dim: _Tile(0, extent) for dim, extent in extents.items()}
    bounds = {dim: [emit.index(i) for i in (0, extents[dim], step)] for dim, step in steps.items()}
    carried, loops = view.outputs, []
    for dim, step in steps.items():
        lower, upper, stride = bounds[dim]
        loop = emit.for_loop(lower, upper, stride, carried)
        loops.append(loop)
        emit = emit.at(loop.body)
        start, *carried = loop.body.args
        start.name = f"%d{dim}"
        for value in carried:
            value.name = "%tiled"
        tiles[dim] = _Tile(start, _tile_size(emit, extents[dim], start, step))
    results = _emit_tile(emit, op, view, carried, tiles, set(steps))
    for loop in reversed(loops):
        outside.at(loop.body).yield_(results)
        results = loop.results
    for old, new in zip(op.results, results, strict=True):
        new.name = old.name
    helpers = [value.op for value in (*view.inputs, *extents.values()) if isinstance(value, Value)]
    op.replace_with(results)
    for helper in dict.fromkeys(helpers):
        is_spare = helper is not None and (helper.has(Trait.EMPTY) or helper.made_by == NAME)
        if helper and is_spare and not any(result.users for result in helper.results):
            helper.erase()
    return True


def _tileable(op: Op) -> Structured | None:
    """A named op that uses its loop indices has no body in which to add a tile's offset."""
    view = on_tensors(op)
    implied = view.payload().ops if view and not op.regions else []
    return None if any(inner.has(Trait.LOOP_INDEX) for inner in implied) else view


def on_tensors(op: Op) -> Structured | None:
    """The view of a structured op whose steps may be regrouped: plain tensors, and no effects."""
    view = as_structured(op)
    if view is None or not op.results or len(op.results) != len(view.outputs):
        return None
    if op.operands != view.inputs + view.outputs or len(view.maps) != len(op.operands):
        return None
    for value, indexing in zip(op.operands, view.maps, strict=True):
        type_ = value.type
        if isinstance(type_, TensorType):
            fits = type_.ranked and type_.encoding is None and type_.rank == len(indexing.results)
        else:
            fits = not indexing.results and not isinstance(type_, MemRefType) and type_.exact
        if not fits or indexing.num_symbols:
            return None
    if not all(m.is_projected_permutation() for m in view.maps[len(view.inputs) :]):
        return None

    complete = len(loop_extents(view)) == len(view.iterators)
    return view if complete and not is_masked(op) and has_no_effects(op) else None


def loop_extents(view: Structured) -> dict[int, DimOf]:
    """For each loop, an operand dimension that has its length; a static one if there is any."""
    found: dict[int, DimOf] = {}
    for value, indexing in zip(view.inputs + view.outputs, view.maps, strict=True):
        for position, expr in enumerate(indexing.results):
            if isinstance(expr, Dim) and (
                expr.position not in found or value.shaped.shape[position] != DYNAMIC
            ):
                found[expr.position] = DimOf(value, position)
    return found


def _tiled_dims(view: Structured, sizes: Sequence[int]) -> dict[int, int]:
    """The loops that can be tiled as asked, outermost first, each with its step."""
    lengths = {dim: at.value.shaped.shape[at.dim] for dim, at in loop_extents(view).items()}
    steps = {
        dim: size
        for dim, size in enumerate(sizes[: len(view.iterators)])
        if size and (lengths[dim] == DYNAMIC or lengths[dim] > size)
    }
    for expr in (expr for indexing in view.maps for expr in indexing.results):
        terms, offset = expr.terms()
        if offset < 0 or not all(isinstance(t, Dim) and n > 0 for t, n in terms.items()):
            steps = {dim: size for dim, size in steps.items() if dim not in expr.dims()}
    # Each element must meet its terms in the old order. So once a loop that it is reduced over
    # takes several at a step, no later such loop may be tiled.
    outputs = [set(m.dim_positions() or ()) for m in view.maps[len(view.inputs) :]]
    closed: list[set[int]] = []
    for dim in range(len(view.iterators)):
        if any(dim not in kept for kept in closed):
            steps.pop(dim, None)
        if lengths[dim] != 1 and steps.get(dim) != 1:
            closed += [kept for kept in outputs if dim not in kept]
    return steps


def _tile_size(emit: Emitter, extent: Index, start: Value, step: int) -> Index:
    if step == 1 or (isinstance(extent, int) and extent % step == 0):
        return step
    return emit.affine("min", [Sym(1) - Sym(0), Const(step)], [start, extent])


def _emit_tile(
    emit: Emitter,
    op: Op,
    view: Structured,
    carried: list[Value],
    tiles: dict[int, _Tile],
    tiled: set[int],
) -> list[Value]:
    operands = view.inputs + carried
    slices = [
        _operand_slice(emit, value, indexing, tiles, tiled)
        for value, indexing in zip(op.operands, view.maps, strict=True)
    ]
    parts = [_take(emit, v, s) if s else v for v, s in zip(operands, slices, strict=True)]
    small = emit.clone(op)
    small.made_by = NAME
    for index, part in enumerate(parts):
        small.set_operand(index, part)
    for result, part in zip(small.results, parts[len(view.inputs) :], strict=True):
        result.type, result.name = part.type, ""
    for index_op in small.body.ops if small.regions else ():
        if index_op.has(Trait.LOOP_INDEX) and index_op.int_attr("dim") in tiled:
            _shift(index_op, tiles[index_op.int_attr("dim")].offset)
    return [
        emit.insert_slice(result, whole, where) if where else result
        for result, whole, where in zip(
            small.results, carried, slices[len(view.inputs) :], strict=True
        )
    ]


def _operand_slice(
    emit: Emitter, value: Value, indexing: AffineMap, tiles: dict[int, _Tile], tiled: set[int]
) -> Slice | None:
    if not any(expr.dims() & tiled for expr in indexing.results):
        return None
    covered = [
        _cover(emit, DimOf(value, i), expr, tiles, tiled)
        if expr.dims() & tiled
        else _Tile(0, emit_size(emit, value, i))
        for i, expr in enumerate(indexing.results)
    ]
    return Slice([t.offset for t in covered], [t.size for t in covered], [1] * len(covered))


def _cover(
    emit: Emitter, side: DimOf, expr: Expr, tiles: dict[int, _Tile], tiled: set[int]
) -> _Tile:
    """The elements that a rising linear expression touches within one tile."""
    if isinstance(expr, Dim):
        return tiles[expr.position]
    ordered = [tiles[dim] for dim in range(len(tiles))]
    symbols = [Sym(dim) for dim in range(len(tiles))]
    first = expr.substitute(symbols) - expr.terms()[1]
    span = expr.substitute([symbol - 1 for symbol in symbols]) + 1
    offset = emit.affine("apply", [first], [tile.offset for tile in ordered])
    sizes = [tile.size for tile in ordered]
    if all(isinstance(tiles[d].size, int) and tiles[d].size for d in expr.dims() - tiled):
        return _Tile(offset, emit.affine("apply", [span], sizes))
    # A window with no elements reads nothing, so the operand may be of any size.
    extent, size = emit_size(emit, *side), emit.affine("max", [span, Const(0)], sizes)
    offset = emit.affine("min", [Sym(0), Sym(1)], [offset, extent])
    return _Tile(offset, emit.affine("min", [Sym(0), Sym(1) - Sym(2)], [size, extent, offset]))


def _take(emit: Emitter, value: Value, where: Slice) -> Value:
    empty = value.made_with(Trait.EMPTY)
    if empty is None:
        return emit.extract_slice(value, where)
    shape, dynamic = unmix(where.sizes)
    smaller = Emitter(emit.block, emit.anchor, empty, NAME)
    type_ = TensorType(shape, value.type.element)
    return smaller.op("tensor.empty", [type_], dynamicSizes=dynamic).result


def _shift(index_op: Op, offset: Index) -> None:
    local = index_op.result
    uses = local.uses()
    emit = Emitter.after(index_op, NAME)
    shifted = emit.index(emit.affine("apply", [Sym(0) + Sym(1)], [local, offset]))
    for user, position in uses:
        user.set_operand(position, shifted)


PASS = Pass(
    NAME,
    "Split linalg ops on tensors into loops over tiles.",
    _run,
    {"sizes": Option(naturals, None)},
)
