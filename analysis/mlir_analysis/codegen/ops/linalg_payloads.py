"""What can be done with the payloads of structured ops: widening them, and fusing them."""

from __future__ import annotations

from mlir_analysis.buffers.aliases import may_alias
from mlir_analysis.codegen.kernels.nest import picked_loops
from mlir_analysis.codegen.lowering import LANE_RULES
from mlir_analysis.codegen.ops.arith import DIVISIONS
from mlir_analysis.ir.affine import AffineMap, Dim
from mlir_analysis.ir.core import Block, Op, Value
from mlir_analysis.ir.definition import Trait
from mlir_analysis.ir.interfaces import as_structured, constant_int, effects
from mlir_analysis.ir.types import MemRefType, ShapedType

_MOST_FUSED = 16
# These touch no element, so they may run before the loops that they follow.
_PASSED_OVER = ("arith.constant", "memref.alloc", "memref.dim", "memref.get_global")


def can_widen(payload: Block) -> bool:
    """Whether it may run on several iterations at once, and on some of them twice."""
    for op in payload.ops[:-1]:
        if op.kind in DIVISIONS and constant_int(op.operands[1]) in (None, 0, -1):
            return False
        is_simple = op.kind in LANE_RULES or op.kind == "arith.constant" or op.has(Trait.LOOP_INDEX)
        if not is_simple or op.kind == "math.ipowi" or isinstance(op.result.type, ShapedType):
            return False
    return not any(isinstance(argument.type, ShapedType) for argument in payload.args)


def _elementwise_accesses(op: Op) -> list[tuple[Value, AffineMap, bool]] | None:
    """Each buffer, its map and whether it is written, if the op makes its outputs in order."""
    structured = as_structured(op)
    if structured is None or not structured.outputs or not can_widen(structured.payload()):
        return None
    pairs = enumerate(zip([*structured.inputs, *structured.outputs], structured.maps, strict=True))
    accesses = [
        (value, map_, index >= len(structured.inputs))
        for index, (value, map_) in pairs
        if isinstance(value.type, MemRefType)
    ]
    in_order = all(
        map_.is_identity() if is_written else picked_loops(map_) is not None
        for _, map_, is_written in accesses
    )
    return accesses if in_order else None


def fusable_run(first: Op) -> list[Op]:
    """This op, and those after it that can share its loops, so that memory is swept once."""
    run, skipped = [first], list[Op]()
    accesses = _elementwise_accesses(first)
    op = first.next
    while accesses and op is not None and len(run) < _MOST_FUSED:
        if op.kind in _PASSED_OVER and len(skipped) < _MOST_FUSED:
            skipped.append(op)
        else:
            more = _elementwise_accesses(op)
            if not more or not _share_loops(accesses, more):
                break
            accesses += more
            run, skipped = [*run, *skipped, op], []
        op = op.next
    return run


def run_into_reduction(first: Op) -> list[Op]:
    """A fill, the reduction that can start from its value in registers, and the ops between."""
    filling = as_structured(first)
    if filling is None or first.kind != "linalg.fill" or not can_widen(filling.payload()):
        return []
    run, [filled] = [first], filling.outputs
    while (op := run[-1].next) is not None and len(run) < _MOST_FUSED:
        run.append(op)
        if op.kind not in _PASSED_OVER:
            break
    summing = as_structured(run[-1])
    if summing is None or summing.outputs != [filled] or "reduction" not in summing.iterators:
        return []
    buffers = [v for v in summing.inputs if isinstance(v.type, MemRefType)]
    is_apart = not isinstance(filling.inputs[0].type, MemRefType) and not any(
        may_alias(buffer, filled) for buffer in buffers
    )
    is_simple = summing.maps[-1].is_projected_permutation() and can_widen(summing.payload())
    return run if is_apart and is_simple else []


def _share_loops(
    earlier: list[tuple[Value, AffineMap, bool]], later: list[tuple[Value, AffineMap, bool]]
) -> bool:
    """One buffer must span the loops of both, and a written element belong to one iteration."""
    spanning = {value for value, map_, _ in earlier if map_.is_identity()}
    if not any(value in spanning and map_.is_identity() for value, map_, _ in later):
        return False
    both = earlier + later
    return all(
        (value is written and map_.is_identity()) or not may_alias(value, written)
        for written in {value for value, _, is_written in both if is_written}
        for value, map_, _ in both
    )


def may_race(op: Op) -> bool:
    """False where each parallel iteration of a structured op surely keeps to its own elements."""
    structured = as_structured(op)
    assert structured is not None
    parallel = {loop for loop, kind in enumerate(structured.iterators) if kind == "parallel"}
    pairs = zip([*structured.inputs, *structured.outputs], structured.maps, strict=True)
    accesses = [(value, map_) for value, map_ in pairs if isinstance(value.type, MemRefType)]
    inside = [effects(inner) for inner in structured.payload().ops[:-1]]
    if any(each.writes or each.unknown for each in inside):
        return True
    loaded = [value for each in inside for value in each.reads]
    return any(
        not parallel <= {expr.position for expr in map_.results if isinstance(expr, Dim)}
        or any(may_alias(output, value) for value in loaded)
        or any(may_alias(output, other[0]) for other in accesses if other != (output, map_))
        for output, map_ in accesses[len(accesses) - len(structured.outputs) :]
    )
