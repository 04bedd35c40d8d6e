"""The `linalg` dialect on buffers. `kernels` chooses the loops."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from mlir_analysis.codegen import heap, numeric
from mlir_analysis.codegen.buffers import (
    Buffer,
    Lowered,
    address,
    checked_address,
    dense_strides,
    load_item,
    store_item,
)
from mlir_analysis.codegen.kernels.nest import Operand, run_nest
from mlir_analysis.codegen.lowering import LANE_RULES, STRUCTURED, Lowering, Results, lowers
from mlir_analysis.codegen.ops.affine import divided, evaluate
from mlir_analysis.codegen.ops.arith import DIVISIONS
from mlir_analysis.codegen.ops.control import stack_scope
from mlir_analysis.codegen.ops.math import exponential
from mlir_analysis.codegen.program import CannotLower
from mlir_analysis.codegen.values import Int, Val, constant, element_of
from mlir_analysis.dialects.linalg.packing import packing_of
from mlir_analysis.ir.affine import AffineMap, Dim
from mlir_analysis.ir.core import Block, Op
from mlir_analysis.ir.interfaces import as_structured, constant_int
from mlir_analysis.ir.types import MemRefType, ShapedType
from mlir_analysis.ir.views import Structured


def _extents(code: Lowering, structured: Structured, buffers: dict[int, Buffer]) -> list[Int]:
    """The size of each loop, with the check that all operands agree on it."""
    found: dict[int, tuple[Int, int]] = {}
    for number, buffer in buffers.items():
        for dim, expr in enumerate(structured.maps[number].results):
            if not isinstance(expr, Dim):
                continue
            size = buffer.sizes[dim]
            extent, source = found.setdefault(expr.position, (size, number))
            message = (
                f"shape mismatch: dimension {dim} of operand {number} has size {{}}, "
                f"but operand {source} needs {{}}"
            )
            code.check(code.compare("eq", size, extent), message, size, extent)
            if isinstance(size, int) and code.module.checks:
                found[expr.position] = extent if isinstance(extent, int) else size, source
    if len(found) < len(structured.iterators):
        raise CannotLower("no operand gives the size of one of its loops")
    return [found[loop][0] for loop in range(len(found))]


def _can_widen(payload: Block) -> bool:
    """Whether it may run on several iterations at once, and on some of them twice."""
    for op in payload.ops[:-1]:
        if op.kind in DIVISIONS and constant_int(op.operands[1]) in (None, 0, -1):
            return False
        is_simple = op.kind in LANE_RULES or op.kind in ("arith.constant", "linalg.index")
        if not is_simple or op.kind == "math.ipowi" or isinstance(op.result.type, ShapedType):
            return False
    return not any(isinstance(argument.type, ShapedType) for argument in payload.args)


@lowers(STRUCTURED)
def _structured(code: Lowering, op: Op) -> Results:
    structured = as_structured(op)
    assert structured is not None
    values, payload = [*structured.inputs, *structured.outputs], structured.payload()
    buffers = {i: code.buffer(v) for i, v in enumerate(values) if isinstance(v.type, MemRefType)}
    if len(buffers) < len(structured.outputs) or any(m.num_symbols for m in structured.maps):
        raise CannotLower("it needs buffers as outputs, and maps without symbols")
    extents = _extents(code, structured, buffers)
    operands = {
        i: Operand(buffer, structured.maps[i], structured.reads(i), f"operand {i}", values[i])
        for i, buffer in buffers.items()
    }

    def body(indices: Sequence[Int], elements: Sequence[Lowered]) -> Sequence[Lowered]:
        loaded, outer = dict(zip(operands, elements, strict=True)), code.iteration
        arguments = [loaded[i] if i in loaded else code.get(v) for i, v in enumerate(values)]
        code.iteration = indices
        with stack_scope(code, op):
            results = code.inline_block(payload, arguments[: len(payload.args)])
        code.iteration = outer
        return results

    if op.kind == "linalg.copy":
        target = buffers[len(values) - 1]
        heap.count_copy(code, code.product([*target.sizes, target.item_bytes]))
    listed, split = list(operands.values()), len(operands) - len(structured.outputs)
    uses_indices = any(o.kind == "linalg.index" for top in payload.ops for o in top.walk())
    if all(operand.is_linear for operand in listed):
        run_nest(
            code, extents, listed[:split], listed[split:], body, _can_widen(payload), uses_indices
        )
        return None
    with code.loops(extents) as indices:
        pointers = [
            checked_address(code, o.buffer, [evaluate(code, e, indices) for e in o.map.results])
            for o in listed
        ]
        elements = [
            load_item(code, p, o.buffer.element) for p, o in zip(pointers, listed, strict=True)
        ]
        for pointer, result in zip(pointers[split:], body(indices, elements), strict=True):
            store_item(code, pointer, result)
    return None


@lowers("linalg.index")
def _index(code: Lowering, op: Op) -> Results:
    return code.iteration[op.int_attr("dim")]


@lowers("linalg.softmax")
def _softmax(code: Lowering, op: Op) -> Results:
    """The four steps of upstream's decomposition."""
    source, target = map(code.buffer, op.operands)
    for dim, (a, b) in enumerate(zip(source.sizes, target.sizes, strict=True)):
        message = (
            f"shape mismatch: dimension {dim} has size {{}} in the input and {{}} in the output"
        )
        code.check(code.compare("eq", a, b), message, a, b)
    kept = [dim for dim in range(source.rank) if dim != op.int_attr("dimension")]
    sizes = tuple(source.sizes[dim] for dim in kept)
    capacity = code.product([*sizes, source.item_bytes])
    block, data = heap.allocate(code, capacity, zeroed=False)
    totals = Buffer(source.element, block, data, capacity, 0, sizes, dense_strides(code, sizes))
    everywhere = AffineMap.identity(source.rank)
    given, result = Operand(source, everywhere), Operand(target, everywhere)
    total = Operand(totals, AffineMap.of_dims(source.rank, kept))

    def sweep(inputs: list[Operand], output: Operand, compute: Callable[..., Val]) -> None:
        run_nest(code, source.sizes, inputs, [output], lambda _, values: [compute(*values)])

    def reduce(kind: str, operand: Operand, start: float) -> None:
        first = constant(start, element_of(source.element))
        each = Operand(totals, AffineMap.identity(len(kept)), is_read=False)
        run_nest(code, sizes, [], [each], lambda *_: [first])
        sweep([operand], total, lambda x, so_far: numeric.combine(code, kind, x, so_far))

    reduce("maxnumf", given, float("-inf"))
    sweep(
        [given, total],
        result,
        lambda x, top, _: exponential(code, numeric.float_binary(code, "fsub", x, top)),
    )
    reduce("add", result, 0.0)
    sweep([total], result, lambda whole, x: numeric.float_binary(code, "fdiv", x, whole))
    heap.free(code, block)
    return None


@lowers("linalg.pack", "linalg.unpack")
def _pack(code: Lowering, op: Op) -> Results:
    packing = packing_of(op)
    plain, packed = code.buffer(packing.plain), code.buffer(packing.packed)
    tiles = {dim: code.index(size) for dim, size in packing.tiles.items()}
    if op.kind == "linalg.unpack":
        with code.loops(plain.sizes) as at:
            outer = [divided(code, "floordiv", at[d], tiles.get(d, 1)) for d in packing.outer_order]
            inner = [divided(code, "mod", at[dim], size) for dim, size in tiles.items()]
            item = load_item(code, checked_address(code, packed, outer + inner), plain.element)
            store_item(code, address(code, plain, at), item)
        return None
    with code.loops(packed.sizes) as point:
        within = dict(zip(tiles, point[plain.rank :], strict=True))
        tile_of = dict(zip(packing.outer_order, point, strict=False))
        at = [
            code.add(code.mul(tile_of[dim], tiles.get(dim, 1)), within.get(dim, 0))
            for dim in range(plain.rank)
        ]
        target = address(code, packed, point)
        inside: Int = True
        if packing.padding is not None:
            store_item(code, target, code.get(packing.padding))
            inside = code.all(code.compare("ult", at[dim], plain.sizes[dim]) for dim in tiles)
        with code.when(inside):
            store_item(
                code, target, load_item(code, checked_address(code, plain, at), plain.element)
            )
    return None
