"""The `linalg` ops that are not one perfect loop nest."""

from __future__ import annotations

from collections.abc import Callable

from mlir_analysis.codegen import numeric
from mlir_analysis.codegen.buffers import (
    Buffer,
    address,
    checked_address,
    load_item,
    require_same_sizes,
    store_item,
)
from mlir_analysis.codegen.index_math import divided
from mlir_analysis.codegen.kernels.nest import Operand, run_nest
from mlir_analysis.codegen.lowering import Lowering, Results, lowers
from mlir_analysis.codegen.ops.allocation import temporary
from mlir_analysis.codegen.ops.math import apply_function
from mlir_analysis.codegen.values import Int, Val, constant, element_of
from mlir_analysis.dialects.linalg.packing import packing_of
from mlir_analysis.ir.affine import AffineMap
from mlir_analysis.ir.core import Op


@lowers("linalg.softmax")
def _softmax(code: Lowering, op: Op) -> Results:
    """The four steps of upstream's decomposition."""
    source, target = map(code.buffer, op.operands)
    require_same_sizes(code, source, target)
    kept = [dim for dim in range(source.rank) if dim != op.int_attr("dimension")]
    with temporary(code, source.element, [source.sizes[dim] for dim in kept]) as totals:
        _normalize(code, source, target, Operand(totals, AffineMap.of_dims(source.rank, kept)))
    return None


def _normalize(code: Lowering, source: Buffer, target: Buffer, total: Operand) -> None:
    everywhere = AffineMap.identity(source.rank)
    given, result = Operand(source, everywhere), Operand(target, everywhere)

    def sweep(
        inputs: list[Operand],
        output: Operand,
        compute: Callable[..., Val],
        start: Val | None = None,
    ) -> None:
        run_nest(
            code, source.sizes, inputs, [output], lambda _, values: [compute(*values)], start=start
        )

    def reduce(kind: str, operand: Operand, start: float) -> None:
        first = constant(start, element_of(source.element))
        sweep([operand], total, lambda x, so_far: numeric.combine(code, kind, x, so_far), first)

    reduce("maxnumf", given, float("-inf"))
    sweep(
        [given, total],
        result,
        lambda x, top, _: apply_function(code, "exp", numeric.float_binary(code, "fsub", x, top)),
    )
    reduce("add", result, 0.0)
    sweep([total], result, lambda whole, x: numeric.float_binary(code, "fdiv", x, whole))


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
