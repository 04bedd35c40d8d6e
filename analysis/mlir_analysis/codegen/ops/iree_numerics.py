"""The `iree_linalg_ext` ops that compute: attention, quantization and Fourier transforms."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import replace

import numpy as np

from mlir_analysis.codegen import numeric
from mlir_analysis.codegen.buffers import Buffer, Lowered, checked_address, dense_buffer, position
from mlir_analysis.codegen.kernels.nest import Operand, run_nest
from mlir_analysis.codegen.lowering import Lowering, Results, lowers
from mlir_analysis.codegen.ops.allocation import temporary
from mlir_analysis.codegen.ops.iree_ordering import apply_region
from mlir_analysis.codegen.ops.linalg import loop_extents
from mlir_analysis.codegen.ops.linalg_payloads import can_widen
from mlir_analysis.codegen.ops.math import apply_function
from mlir_analysis.codegen.program import CannotLower
from mlir_analysis.codegen.values import Int, Val, as_val, constant, element_of, width_of
from mlir_analysis.ir.affine import AffineMap
from mlir_analysis.ir.attributes import FALSE, ArrayAttr, DictAttr
from mlir_analysis.ir.core import Op
from mlir_analysis.ir.types import F32, F64, I1, IntegerType, MemRefType, Type


def _operands(code: Lowering, op: Op) -> tuple[list[Operand], list[Int]]:
    """Each operand with its map, a scalar as a buffer of rank 0, and the loops' sizes."""
    maps = [m for m in op.attr("indexing_maps", ArrayAttr).items if isinstance(m, AffineMap)]
    if len(maps) != len(op.operands):
        raise CannotLower("it needs one indexing map for each operand")
    operands = []
    for number, (value, map_) in enumerate(zip(op.operands, maps, strict=True)):
        if isinstance(value.type, MemRefType):
            buffer = code.buffer(value)
        else:
            buffer = dense_buffer(code.spill(code.val(value)), value.type, ())
        operands.append(Operand(buffer, map_, name=f"operand {number}"))
        if len(map_.results) != buffer.rank or not operands[-1].is_linear:
            raise CannotLower(f"the map of operand {number} is not linear, or not of its rank")
    return operands, loop_extents(code, maps, dict(enumerate(o.buffer for o in operands)))


def _float(code: Lowering, number: float, element: Type) -> Val:
    return numeric.convert_float(code, constant(number, F64), element)


@lowers("iree_linalg_ext.quantize_affine", "iree_linalg_ext.dequantize_affine")
def _quantization(code: Lowering, op: Op) -> Results:
    """As IREE does, it computes in the type of the scale."""
    (*inputs, output), extents = _operands(code, op)
    element, is_signed_point = element_of(output.buffer.element), "zp_unsigned" not in op.attrs

    def quantize(x: Val, scale: Val, *zero_point: Val) -> Val:
        ratio = numeric.float_binary(
            code, "fdiv", numeric.convert_float(code, x, scale.element), scale
        )
        level = numeric.float_intrinsic(code, "roundeven", ratio)
        for point in zero_point:
            offset = numeric.integer_to_float(code, point, scale.element, is_signed_point)
            level = numeric.combine(code, "add", level, offset)
        level = numeric.convert_float(
            code, level, F64 if width_of(element) > 24 or level.element is F64 else F32
        )
        for kind, name in (("maxnum", "quant_min"), ("minnum", "quant_max")):
            level = code.intrinsic(
                kind, *code.pair(level, _float(code, op.int_attr(name), level.element))
            )
        return code.cast("fptoui" if "storage_unsigned" in op.attrs else "fptosi", level, element)

    def dequantize(x: Val, scale: Val, *zero_point: Val) -> Val:
        wide = IntegerType(max(32, 2 * x.width))
        level = code.resize(x, wide, "input_unsigned" not in op.attrs)
        for point in zero_point:
            level = code.binary("sub", level, code.resize(point, wide, is_signed_point))
        number = numeric.integer_to_float(code, level, scale.element, is_signed=True)
        return numeric.convert_float(code, numeric.combine(code, "mul", number, scale), element)

    compute: Callable[..., Val] = dequantize if "dequantize" in op.kind else quantize
    written = [replace(output, is_read=False)]
    run_nest(code, extents, inputs, written, lambda _, values: [compute(*values[:-1])])
    return None


class _Attention:
    """One batch at a time, so that only its scores are held. It computes in `f32`, as IREE does."""

    def __init__(self, code: Lowering, op: Op) -> None:
        self._code, self._op = code, op
        self._operands, self._extents = _operands(code, op)
        self._dims = [set(o.map.dim_positions() or ()) for o in self._operands]
        if not all(operand.map.is_projected_permutation() for operand in self._operands):
            raise CannotLower("its maps must each pick distinct loops")
        self._batch: dict[int, Int] = {}
        config = op.attrs.get("decomposition_config")
        self._is_base_two = not (
            isinstance(config, DictAttr) and config.entries.get("use_exp2") == FALSE
        )

    def run(self) -> None:
        code, op = self._code, self._op
        of_query, of_key = self._dims[:2]
        of_output = self._dims[op.group_range("output").start]
        batch = sorted(of_query & of_key & of_output)
        rows, keys = sorted(of_query & of_output - of_key), sorted(of_key - of_query)
        columns = sorted(of_output - of_query)
        with ExitStack() as stack:

            def scratch(dims: list[int]) -> Operand:
                buffer = stack.enter_context(temporary(code, F32, [self._extents[d] for d in dims]))
                return Operand(buffer, AffineMap.of_dims(len(self._extents), dims))

            temporaries = [scratch(dims) for dims in (rows + keys, rows + columns, rows, rows)]
            indices = stack.enter_context(code.loops(self._extents[dim] for dim in batch))
            self._batch = dict(zip(batch, indices, strict=True))
            self._attend(*temporaries)

    def _group(self, name: str) -> list[Operand]:
        """The operands' parts for the current batch."""
        parts = []
        for operand in (self._operands[index] for index in self._op.group_range(name)):
            buffer, dims = operand.buffer, operand.map.dim_positions() or []
            offset = position(self._code, buffer, [self._batch.get(dim, 0) for dim in dims])
            parts.append(replace(operand, buffer=replace(buffer, offset=offset)))
        return parts

    def _sweep(
        self,
        inputs: Sequence[Operand],
        output: Operand,
        compute: Callable[..., Val],
        start: float | None = None,
        has_region: bool = False,
    ) -> None:
        """Over the loops that these operands have. `compute` takes and gives `f32`s."""
        code, op = self._code, self._op
        used = {d for o in (*inputs, output) for d in o.map.dim_positions() or ()} - set(
            self._batch
        )
        extents = [extent if dim in used else 1 for dim, extent in enumerate(self._extents)]

        def body(indices: Sequence[Int], values: Sequence[Lowered]) -> list[Val]:
            code.iteration = [self._batch.get(dim, index) for dim, index in enumerate(indices)]
            scalars = (value for value in values if isinstance(value, Val))
            result = compute(
                *(numeric.convert_float(code, v, F32) if v.is_float else v for v in scalars)
            )
            return [numeric.convert_float(code, result, element_of(output.buffer.element))]

        widens, first = (
            not has_region or can_widen(op.body),
            None if start is None else _float(code, start, F32),
        )
        run_nest(code, extents, inputs, [output], body, widens, has_region, first)

    def _attend(self, scores: Operand, sums: Operand, top: Operand, total: Operand) -> None:
        code, op, sweep = self._code, self._op, self._sweep
        [query], [key], [value], [output] = map(self._group, ("query", "key", "value", "output"))
        base = _float(code, math.log2(math.e) if self._is_base_two else 1.0, F32)
        scale = code.binary(
            "fmul", numeric.convert_float(code, code.val(op.operand("scale")), F32), base
        )

        def multiply_add(a: Val, b: Val, so_far: Val) -> Val:
            return code.binary("fadd", code.binary("fmul", a, b), so_far)

        def power(x: Val, greatest: Val) -> Val:
            return apply_function(
                code, "exp2" if self._is_base_two else "exp", code.binary("fsub", x, greatest)
            )

        def adjusted(*values: Val) -> Val:
            *masks, score = values
            score = numeric.convert_float(
                code, code.binary("fmul", score, scale), element_of(op.body.args[0].type)
            )
            score = numeric.convert_float(code, apply_region(code, op, score), F32)
            for mask in masks:
                is_on = None if mask.is_float else code.resize(mask, I1)
                bias = (
                    code.select(is_on, constant(0, F32), -math.inf)
                    if is_on
                    else code.binary("fmul", mask, base)
                )
                score = code.binary("fadd", score, bias)
            return score

        def greater(a: Val, b: Val) -> Val:
            return code.intrinsic("maximum", *code.pair(a, b))

        sweep([query, key], scores, multiply_add, 0.0)
        sweep(self._group("mask"), scores, adjusted, has_region=True)
        sweep([scores], top, greater, float(np.finfo(np.float32).min))
        is_online = op.kind.endswith("online_attention")
        if is_online:
            sweep(self._group("max"), top, greater)
        sweep([top], scores, lambda greatest, x: power(x, greatest))
        sweep([scores], total, lambda x, so_far: code.binary("fadd", x, so_far), 0.0)
        sweep([scores, value], sums, multiply_add, 0.0)
        if not is_online:
            sweep(
                [sums, total],
                replace(output, is_read=False),
                lambda x, whole, _: code.binary("fdiv", x, whole),
            )
            return
        [old_top], [old_total] = self._group("max"), self._group("sum")
        for new, old in ((sums, output), (total, old_total)):
            sweep([old_top, top, new], old, lambda a, b, x, y: multiply_add(power(a, b), y, x))
        sweep([top], old_top, lambda x, _: x)


@lowers("iree_linalg_ext.attention", "iree_linalg_ext.online_attention")
def _attention(code: Lowering, op: Op) -> Results:
    _Attention(code, op).run()
    return None


@lowers("iree_linalg_ext.fft")
def _fft_stage(code: Lowering, op: Op) -> Results:
    """The butterflies between the halves of each run of `2^stage` elements."""
    parts = [code.buffer(op.operand(name)) for name in ("real", "imag")]
    tables = [code.buffer(v) for v in (*op.group("real_coeff"), *op.group("imag_coeff"))]
    element, stage = element_of(parts[0].element), code.val(op.operand("stage"))
    code.check(code.test("ult", code.sub(stage, 1), 62), "there is no stage {}", stage)
    whole = code.binary("shl", 1, stage)
    half = code.binary("lshr", whole, 1)

    def load(buffer: Buffer, indices: Sequence[Int]) -> Val:
        return code.load(checked_address(code, buffer, indices), element)

    def arithmetic(opcode: str, a: Val, b: Val) -> Val:
        return numeric.float_binary(code, opcode, a, b)

    *outer_sizes, length = parts[0].sizes
    with (
        code.loops(outer_sizes) as outer,
        code.loop(0, length, whole) as start,
        code.loop(0, half) as step,
    ):
        if tables:
            cosine, sine = (load(table, [step]) for table in tables)
        else:
            turns = code.binary(
                "fdiv", *(code.cast("sitofp", as_val(n), F64) for n in (step, whole))
            )
            angle = code.binary("fmul", turns, -math.tau)
            cosine, sine = (
                numeric.convert_float(code, apply_function(code, f, angle), element)
                for f in ("cos", "sin")
            )
        low = [*outer, code.add(start, step)]
        high = [*outer, code.add(low[-1], half)]
        u, v = (load(part, high) for part in parts)
        turned = (
            arithmetic("fsub", arithmetic("fmul", cosine, u), arithmetic("fmul", sine, v)),
            arithmetic("fadd", arithmetic("fmul", cosine, v), arithmetic("fmul", sine, u)),
        )
        for part, term in zip(parts, turned, strict=True):
            kept = load(part, low)
            code.store(checked_address(code, part, low), arithmetic("fadd", kept, term))
            code.store(checked_address(code, part, high), arithmetic("fsub", kept, term))
    return None
