"""Pads the operands of tiled linalg ops to static sizes, where that keeps every bit."""

from __future__ import annotations

import itertools
import math
from typing import NamedTuple

from mlir_analysis.bounds.analysis import Bounds
from mlir_analysis.cancellation import checkpoint
from mlir_analysis.dialects.emit import Emitter
from mlir_analysis.ir.affine import Const, Sym
from mlir_analysis.ir.attributes import DenseArrayAttr
from mlir_analysis.ir.core import Block, Op, Value
from mlir_analysis.ir.definition import Trait
from mlir_analysis.ir.interfaces import unmix
from mlir_analysis.ir.types import INDEX, TensorType
from mlir_analysis.ir.views import Index, Slice, Structured
from mlir_analysis.passes import folding
from mlir_analysis.passes.folding import Number
from mlir_analysis.passes.framework import Pass, PassContext
from mlir_analysis.passes.hoisting import can_leave_guard
from mlir_analysis.passes.index_forms import Forms, emit_size, known_size
from mlir_analysis.passes.tile import loop_extents, on_tensors

NAME = "pad"
MAX_TILE = 4096  # A larger bound is not a tile size.
MAX_TRIALS = 256  # Of combinations of padding values.


class Padding(NamedTuple):
    lengths: dict[int, int]  # The static length of each padded loop.
    values: dict[int, Number]  # By operand; zero will do for the others.


def _run(ctx: PassContext, function: Op) -> bool:
    bounds, plans = Bounds(), []
    for op in function.walk():
        if op.definition.structured and (view := on_tensors(op)):
            checkpoint()
            if padding := _plan(op, view, bounds):
                plans.append((op, padding))
    for op, padding in plans:
        _apply(op, padding)
    return bool(plans)


def _plan(op: Op, view: Structured, bounds: Bounds) -> Padding | None:
    lengths = _tile_lengths(op, view, bounds)
    if not lengths:
        return None
    elements = [v.type.element for v, m in zip(op.operands, view.maps, strict=True) if m.results]
    if not all(folding.is_integer(t) or t in folding.FLOATS for t in elements):
        return None
    payload = view.payload()
    # The payload runs on the padding too.
    if not all(inner.has(Trait.TERMINATOR) or can_leave_guard(inner) for inner in payload.ops):
        return None
    outputs = [set(m.dim_positions() or ()) for m in view.maps[len(view.inputs) :]]
    reduced = {dim for dim in lengths if any(dim not in kept for kept in outputs)}
    values = _neutral_values(view, payload, reduced) if reduced else {}
    if values is None:
        lengths = {dim: length for dim, length in lengths.items() if dim not in reduced}
    return Padding(lengths, values or {}) if lengths else None


def _tile_lengths(op: Op, view: Structured, bounds: Bounds) -> dict[int, int]:
    """The bound of each loop that is a tile's side: dynamic, small, and not in a sum of indices."""
    mixed_in = {
        dim
        for indexing in view.maps
        if not indexing.is_projected_permutation()
        for expr in indexing.results
        for dim in expr.dims()
    }
    lengths = {}
    for dim, (value, position) in loop_extents(view).items():
        size = known_size(value, position)
        if dim in mixed_in or not isinstance(size, Value) or folding.number_of(size) is not None:
            continue
        most = _stated_bound(size)
        if most is None and op.enclosing(Trait.REPEATS):
            most = bounds.range(size, op).upper
        if most is not None and 0 < most <= MAX_TILE:
            lengths[dim] = most
    return lengths


def _stated_bound(size: Value) -> int | None:
    op = size.op
    results = Forms().results(op, depth=0) if op and op.definition.reduces_map == "min" else []
    return min((e.value for e in results if isinstance(e, Const)), default=None)


def _neutral_values(view: Structured, payload: Block, dims: set[int]) -> dict[int, Number] | None:
    """Values for the inputs with which a step in the padding leaves every output as it is."""
    if len(payload.args) < len(view.inputs) + len(view.outputs):
        return None
    uses = [set().union(*(e.dims() for e in m.results)) for m in view.maps]
    if any(dims & used for used in uses[len(view.inputs) :]):
        return None
    padded = [i for i in range(len(view.inputs)) if dims & uses[i]]
    choices = [_candidates(payload, payload.args[i]) for i in padded]
    for numbers in itertools.islice(itertools.product(*choices), MAX_TRIALS):
        values = dict(zip(padded, numbers, strict=True))
        # Past the end of one loop, only the inputs that it indexes are sure to hold padding.
        if all(
            _keeps_outputs(view, payload, {i: n for i, n in values.items() if dim in uses[i]})
            for dim in dims
        ):
            return values
    return None


def _candidates(payload: Block, argument: Value) -> list[Number]:
    type_ = argument.type
    if folding.is_integer(type_):
        highest = folding.unsigned(-1, type_) >> 1
        return list(dict.fromkeys(folding.signed(n, type_) for n in (0, 1, -1, highest, ~highest)))
    flags = {op.attrs["fastmath"].text for op in payload.ops if "fastmath" in op.attrs}
    allows_infinity = not any("ninf" in text or "<fast>" in text for text in flags)
    return [0.0, -0.0, 1.0, *([-math.inf, math.inf] if allows_infinity else [])]


def _keeps_outputs(view: Structured, payload: Block, inputs: dict[int, Number]) -> bool:
    numbers = {payload.args[i]: number for i, number in inputs.items()}
    equal: dict[Value, Value] = {}
    for op in payload.ops[:-1]:
        given = [numbers.get(value, folding.number_of(value)) for value in op.operands]
        known = [number for number in given if number is not None]
        if len(known) == len(given):
            if (number := folding.evaluate(op, known)) is not None:
                numbers[op.result] = number
        elif len(given) == 2 and len(op.results) == 1:
            for side in (0, 1):
                if folding.same_bits(given[side], folding.identity(op, side)):
                    other = op.operands[1 - side]
                    equal[op.result] = equal.get(other, other)
    yielded = [equal.get(value, value) for value in payload.terminator.operands]
    return yielded == payload.args[len(view.inputs) :]


def _apply(op: Op, padding: Padding) -> None:
    view = on_tensors(op)
    assert view is not None
    emit, originals = Emitter.before(op, NAME), list(op.operands)
    inner_parts: list[Slice | None] = []
    for index, (value, indexing) in enumerate(zip(originals, view.maps, strict=True)):
        lengths = [padding.lengths.get(dim) for dim in indexing.dim_positions() or ()]
        if not any(lengths):
            inner_parts.append(None)
            continue
        sizes = [emit_size(emit, value, dim) for dim in range(len(lengths))]
        inner_parts.append(Slice([0] * len(sizes), sizes, [1] * len(sizes)))
        op.set_operand(index, _pad(emit, value, sizes, lengths, padding.values.get(index)))
    emit = Emitter.after(op, NAME)
    for index, result in enumerate(op.results, len(view.inputs)):
        if (part := inner_parts[index]) is None:
            continue
        uses, result.type = result.uses(), op.operands[index].type
        unpadded = emit.extract_slice(result, part)
        # Unless it is about to be inserted, its users expect it in the destination's buffer.
        if any(not user.definition.inserts or position for user, position in uses):
            unpadded = emit.insert_slice(unpadded, originals[index], part)
        for user, position in uses:
            user.set_operand(position, unpadded)
    for value in dict.fromkeys(originals):
        if not value.users and (empty := value.made_with(Trait.EMPTY)):
            empty.erase()


def _pad(
    emit: Emitter, value: Value, sizes: list[Index], lengths: list[int | None], fill: Number | None
) -> Value:
    element = value.type.element
    padded = [length or size for length, size in zip(lengths, sizes, strict=True)]
    if fill is None and (empty := value.made_with(Trait.EMPTY)):
        return Emitter(emit.block, emit.anchor, empty, NAME).empty(padded, element)
    amounts = [
        emit.affine("apply", [Const(length) - Sym(0)], [size]) if length else 0
        for length, size in zip(lengths, sizes, strict=True)
    ]
    static, dynamic = unmix(amounts)
    constant = emit.constant(folding.as_attribute(0 if fill is None else fill, element))
    attrs = {"static_low": DenseArrayAttr([0] * len(sizes)), "static_high": DenseArrayAttr(static)}
    type_ = TensorType(unmix(padded)[0], element)
    pad = emit.op("tensor.pad", [type_], attrs, source=value, high=dynamic)
    body = pad.add_region().add_block(Block([INDEX] * len(sizes)))
    emit.at(body).op("tensor.yield", value=constant)
    return pad.result


PASS = Pass(NAME, "Pad the operands of tiled linalg ops to static sizes.", _run)
