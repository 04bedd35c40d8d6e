"""Builds the loops that pack a pad's tiles, and reads the tiles back where the pad was."""

from __future__ import annotations

from typing import NamedTuple

from mlir_analysis.bounds.analysis import Bounds
from mlir_analysis.dialects.emit import Emitter
from mlir_analysis.ir.affine import Const, Sym
from mlir_analysis.ir.attributes import IntegerAttr
from mlir_analysis.ir.control import surely_runs
from mlir_analysis.ir.core import Block, Op, Value
from mlir_analysis.ir.definition import Trait
from mlir_analysis.ir.dominance import is_defined_outside
from mlir_analysis.ir.interfaces import constant_int, values_used
from mlir_analysis.ir.types import I1, INDEX, TensorType
from mlir_analysis.ir.views import Index, Slice
from mlir_analysis.passes.hoist_pad.analysis import Hoistable
from mlir_analysis.passes.hoisting import can_leave_guard, position

NAME = "hoist-pad"
_SIGNED_LESS = IntegerAttr(2)


class Packing(NamedTuple):
    pad: Op
    loops: list[Op]
    ops: list[Op]  # What is copied into the packing loops, ending with the pad.
    # For each loop that indexes the data, its most steps; None to count them at run time.
    steps: dict[Op, int | None]
    guards: list[Op]  # The other loops, where one that doesn't run must keep the copy from running.


def plan_packing(found: Hoistable, bounds: Bounds) -> Packing | None:
    """None if the packed tensor can't be sized ahead of the loops."""
    pad, loops, chain = found
    outermost, type_ = loops[0], pad.result.type
    if not isinstance(type_, TensorType):
        return None
    if not all(inner.has(Trait.TERMINATOR) or can_leave_guard(inner) for inner in pad.body.ops):
        return None
    chain.add(value for value in values_used(pad) if value is not pad.operands[0])
    unsure = [loop for loop in loops if not surely_runs(loop)]
    chain.add(bound for loop in unsure for bound in loop.operands[:2])
    guards = [loop for loop in unsure if loop not in chain.packing_loops]
    needs_buffer = bool(guards or chain.packing_loops)
    if chain.faults or (needs_buffer and (not type_.is_static or type_.encoding is not None)):
        return None
    if any(loop.operands[0].type is not INDEX or "unsignedCmp" in loop.attrs for loop in loops):
        return None
    steps: dict[Op, int | None] = {}
    for loop in (loop for loop in loops if loop in chain.packing_loops):
        is_countable = all(is_defined_outside(v, outermost) for v in loop.operands[:3])
        steps[loop] = None if is_countable else _most_steps(loop, bounds)
        if not is_countable and steps[loop] is None:
            return None
    slice_op = pad.operands[0].op
    inside = [slice_op] if slice_op and outermost.contains(slice_op) else []
    return Packing(pad, loops, sorted([*chain.ops, *inside, pad], key=position), steps, guards)


def _most_steps(loop: Op, bounds: Bounds) -> int | None:
    lower, upper, step = (bounds.range(value, loop) for value in loop.operands[:3])
    if lower.lower is None or upper.upper is None or step.lower is None or step.lower < 1:
        return None
    steps = -((lower.lower - upper.upper) // step.lower)
    return steps if 0 < steps <= 4096 else None


def pack(packing: Packing) -> None:
    pad, type_ = packing.pad, packing.pad.result.shaped
    emit = Emitter.before(packing.loops[0], NAME, origin=pad)
    packed = None
    if packing.steps or packing.guards:
        counts = [most or _count_steps(emit, loop) for loop, most in packing.steps.items()]
        packed = emit.empty([*counts, *type_.shape], type_.element)
    result = _fill(emit, packing, 0, packed, {})
    if packing.steps:
        emit = Emitter.before(pad, NAME)
        result = emit.extract_slice(result, _place(emit, packing, {}), type_)
    pad.replace_with([result])
    for op in reversed(packing.ops[:-1]):
        if not any(value.users for value in op.results):
            op.erase()


def _fill(
    emit: Emitter, packing: Packing, level: int, packed: Value | None, mapping: dict[Value, Value]
) -> Value:
    """Copy the nest from this level inward, and return the packed tensor with its tiles in."""
    if level == len(packing.loops):
        tile = mapping[packing.pad.result]
        if packed is None:
            return tile
        return emit.insert_slice(tile, packed, _place(emit, packing, mapping))
    loop, holder = packing.loops[level], None
    lower, upper, step = (mapping.get(value, value) for value in loop.operands[:3])
    if loop in packing.steps:
        assert packed is not None
        holder = emit.for_loop(lower, upper, step, [packed])
        mapping[loop.body.args[0]], packed = holder.body.args
    elif loop in packing.guards:
        assert packed is not None
        runs = emit.op("arith.cmpi", [I1], {"predicate": _SIGNED_LESS}, lhs=lower, rhs=upper)
        holder = emit.op("scf.if", [packed.type], condition=runs.result)
        holder.add_region().add_block()
        emit.at(holder.add_region().add_block(Block())).yield_([packed])
    inner = emit.at(holder.body) if holder else emit
    for op in (op for op in packing.ops if op.block is loop.body):
        copy = inner.clone(op, mapping)
        if op is packing.pad:
            copy.made_by = NAME
    result = _fill(inner, packing, level + 1, packed, mapping)
    if holder is None:
        return result
    inner.yield_([result])
    return holder.result


def _place(emit: Emitter, packing: Packing, mapping: dict[Value, Value]) -> Slice:
    shape = packing.pad.result.shaped.shape
    offsets: list[Index] = []
    for loop in packing.steps:
        values = loop.body.args[0], loop.operands[0], loop.operands[2]
        offsets.append(_steps_between(emit, *(mapping.get(value, value) for value in values)))
    sizes: list[Index] = [*[1] * len(offsets), *shape]
    return Slice(offsets + [0] * len(shape), sizes, [1] * len(sizes))


def _count_steps(emit: Emitter, loop: Op) -> Index:
    lower, upper, step = loop.operands[:3]
    if constant_int(lower) == 0 and upper.made_with(Trait.DIM):
        return _steps_between(emit, upper, lower, step)
    return _steps_between(emit, emit.affine("max", [Sym(0), Sym(1)], [lower, upper]), lower, step)


def _steps_between(emit: Emitter, end: Index, start: Value, step: Value) -> Index:
    if (stride := constant_int(step)) is not None and stride > 0:
        return emit.affine("apply", [(Sym(0) - Sym(1)).ceildiv(Const(stride))], [end, start])
    length = emit.index(emit.affine("apply", [Sym(0) - Sym(1)], [end, start]))
    return emit.op("arith.ceildivsi", [INDEX], lhs=length, rhs=step).result
