"""Ops that exist only on tensors, or only as a whole, expanded into loop nests on buffers."""

from __future__ import annotations

import math
from collections.abc import Sequence

from mlir_analysis.dialects.emit import Emitter
from mlir_analysis.dialects.iterators import PARALLEL, REDUCTION
from mlir_analysis.dialects.linalg.packing import packing_of
from mlir_analysis.ir.affine import AffineMap, Sym
from mlir_analysis.ir.attributes import FloatAttr, IntegerAttr
from mlir_analysis.ir.bufferization import is_tensor
from mlir_analysis.ir.core import Op, Value
from mlir_analysis.ir.definition import Trait
from mlir_analysis.ir.types import I1, INDEX, MemRefType
from mlir_analysis.ir.views import Index
from mlir_analysis.passes.bufferize.loop_nests import (
    counted_loops,
    fill,
    generic,
    load,
    pointwise,
    store,
)
from mlir_analysis.passes.bufferize.lowering import Lowering, Rule

_UNSIGNED_LESS = {"predicate": IntegerAttr(6)}


def elementwise(state: Lowering, b: Emitter, op: Op) -> None:
    inputs = {v: state.operand(b, op, i) for i, v in enumerate(op.operands) if is_tensor(v)}
    sizes = state.sizes(b, next(iter(inputs.values())))
    outputs = [state.allocate(b, result.type, sizes) for result in op.results]
    nest, payload = pointwise(b, [i.value for i in inputs.values()], [o.value for o in outputs])
    elements = dict(zip(inputs, nest.body.args, strict=False))
    operands = [elements.get(value, value) for value in op.operands]
    types = [result.type.element for result in op.results]
    if not op.has(Trait.ELEMENTWISE):
        scalar = payload.op(f"arith.{op.definition.operation}", types, **{"in": operands[0]})
    else:
        scalar = nest.body.insert(Op(op.definition, operands, types, op.attrs, op.segments))
        scalar.origin, scalar.made_by = b.origin, b.made_by
    payload.op("linalg.yield", values=scalar.results)
    state.replace(op, *outputs)


def _softmax(state: Lowering, b: Emitter, op: Op) -> None:
    """The maximum is taken off first, so that no exponential overflows."""
    source, target = state.operand(b, op, 0), state.operand(b, op, 1)
    rank, axis, element = source.type.rank, op.int_attr("dimension"), source.type.element
    kept = [dim for dim in range(rank) if dim != axis]
    row_type = MemRefType([source.type.shape[dim] for dim in kept], element)
    rows = state.allocate(b, row_type, [state.dim(b, source, dim) for dim in kept]).value
    each, by_row = AffineMap.identity(rank), AffineMap.of_dims(rank, kept)
    parallel = [PARALLEL] * rank

    def combine(payload: Emitter, name: str, lhs: Value, rhs: Value) -> Value:
        return payload.op(name, [element], lhs=lhs, rhs=rhs).result

    def reduce(values: Value, start: float, name: str) -> None:
        fill(b, b.constant(FloatAttr(start, element)), rows)
        loops = [REDUCTION if dim == axis else PARALLEL for dim in range(rank)]
        nest, payload = generic(b, [values], [rows], [each, by_row], loops)
        payload.op("linalg.yield", values=[combine(payload, name, *nest.body.args)])

    reduce(source.value, -math.inf, "arith.maxnumf")
    nest, payload = generic(b, [source.value, rows], [target.value], [each, by_row, each], parallel)
    shifted = combine(payload, "arith.subf", *nest.body.args[:2])
    payload.op("linalg.yield", values=payload.op("math.exp", [element], operand=shifted).results)
    reduce(target.value, 0.0, "arith.addf")
    nest, payload = generic(b, [rows], [target.value], [by_row, each], parallel)
    payload.op("linalg.yield", values=[combine(payload, "arith.divf", *nest.body.args[::-1])])
    state.replace(op, target)


def _pack(state: Lowering, b: Emitter, op: Op) -> None:
    packing, plain, packed = packing_of(op), state.operand(b, op, 0), state.operand(b, op, 1)
    limits = [b.index(size) for size in state.sizes(b, plain)] if packing.padding else []
    inner, at = counted_loops(b, state.sizes(b, packed))
    indices: dict[int, Index] = dict(zip(packing.outer_order, at, strict=False))
    inside = None
    for (dim, tile), within in zip(packing.tiles.items(), at[plain.type.rank :], strict=True):
        position = inner.affine("apply", [Sym(0) * Sym(1) + Sym(2)], [indices[dim], tile, within])
        indices[dim] = position = inner.index(position)
        if limits:
            fits = inner.op(
                "arith.cmpi", [I1], _UNSIGNED_LESS, lhs=position, rhs=limits[dim]
            ).result
            inside = inner.op("arith.andi", [I1], lhs=inside, rhs=fits).result if inside else fits
    ordered = [indices[dim] for dim in range(plain.type.rank)]
    if inside is None or packing.padding is None:
        element = load(inner, plain.value, ordered)
    else:
        choice = inner.op("scf.if", [plain.type.element], condition=inside)
        then, otherwise = (inner.at(choice.add_region().add_block()) for _ in range(2))
        then.yield_([load(then, plain.value, ordered)])
        otherwise.yield_([packing.padding])
        element = choice.result
    store(inner, element, packed.value, at)
    state.replace(op, packed)


def _unpack(state: Lowering, b: Emitter, op: Op) -> None:
    packing, packed, plain = packing_of(op), state.operand(b, op, 0), state.operand(b, op, 1)
    inner, at = counted_loops(b, state.sizes(b, plain))
    outer: list[Index] = list(at)
    within = []
    for dim, tile in packing.tiles.items():
        outer[dim] = inner.affine("apply", [Sym(0) // Sym(1)], [at[dim], tile])
        within.append(inner.affine("apply", [Sym(0) % Sym(1)], [at[dim], tile]))
    indices = [outer[dim] for dim in packing.outer_order] + within
    store(inner, load(inner, packed.value, indices), plain.value, at)
    state.replace(op, plain)


def _listed_position(
    b: Emitter, positions: Value, dims: Sequence[int], rank: int, at: Sequence[Value]
) -> list[Value]:
    """Where in the whole tensor an element of the gathered or scattered slices belongs."""
    batch = positions.shaped.rank - 1
    rest = iter(at[batch:])
    keeps_ones = len(at) - batch == rank
    indices = []
    for dim in range(rank):
        index = next(rest) if keeps_ones or dim not in dims else None
        if index is None or dim in dims:
            index = load(b, positions, [*at[:batch], dims.index(dim)])
            if index.type is not INDEX:
                index = b.op("arith.index_cast", [INDEX], **{"in": index}).result
        indices.append(index)
    return indices


def _gather(state: Lowering, b: Emitter, op: Op) -> None:
    source, positions = state.operand(b, op, 0), state.operand(b, op, 1).value
    assert op.definition.result_sizes is not None
    sizes = [state.size(b, size or 0) for size in op.definition.result_sizes(op, 0)]
    made = state.allocate(b, op.result.type, sizes)
    inner, at = counted_loops(b, sizes)
    indices = _listed_position(inner, positions, op.ints("gather_dims"), source.type.rank, at)
    store(inner, load(inner, source.value, indices), made.value, at)
    state.replace(op, made)


def _scatter(state: Lowering, b: Emitter, op: Op) -> None:
    source, dest, positions = (state.operand(b, op, index) for index in range(3))
    inner, at = counted_loops(b, state.sizes(b, source))
    indices = _listed_position(inner, positions.value, op.ints("scatter_dims"), dest.type.rank, at)
    store(inner, load(inner, source.value, at), dest.value, indices)
    state.replace(op, dest)


RULES: dict[str, Rule] = {
    "linalg.pack": _pack,
    "linalg.softmax": _softmax,
    "linalg.unpack": _unpack,
    "tensor.gather": _gather,
    "tensor.scatter": _scatter,
}
