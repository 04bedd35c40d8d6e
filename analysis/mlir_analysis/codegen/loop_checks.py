"""Moves bounds checks out of innermost loops, so that LLVM can vectorise them.

An index that is linear in the loop's variable is in bounds throughout if it is at both ends. When
that fails, a second copy of the loop runs with its checks, and traps where it always would have.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

from mlir_analysis.codegen.index_math import divided
from mlir_analysis.codegen.lowering import Lowering
from mlir_analysis.codegen.values import Int
from mlir_analysis.ir.affine import AffineMap, Binary, Const, Dim, Expr, Sym
from mlir_analysis.ir.core import Op, Value
from mlir_analysis.ir.interfaces import constant_int
from mlir_analysis.ir.types import INDEX, Type, VectorType

_ACCESSES = {
    "memref.load": 0, "affine.load": 0, "vector.load": 0, "affine.vector_load": 0,
    "memref.store": 1, "affine.store": 1, "vector.store": 1, "affine.vector_store": 1,
}  # fmt: skip
_ARITHMETIC: dict[str, Expr] = {
    "arith.addi": Dim(0) + Dim(1),
    "arith.subi": Dim(0) - Dim(1),
    "arith.muli": Dim(0) * Dim(1),
}
# Together these keep an index from wrapping around between the two ends.
_STEEPEST = 1 << 20
_LONGEST = 1 << 40
_DEEPEST = 8


class _Line(NamedTuple):
    first: Int  # In the first iteration.
    slope: int  # For each unit of the loop's variable.


def innermost_loop(
    code: Lowering, op: Op, variable: Value, bounds: Sequence[Int], body: Callable[[Int], None]
) -> None:
    """`bounds` are the start, end and step. The op's other variables must be bound already."""
    start, stop, step = bounds

    def run(proven: set[Op]) -> None:
        code.proven |= proven
        with code.loop(start, stop, step) as index:
            body(index)
        code.proven -= proven

    accesses = [inner for inner in op.body.ops if inner.kind in _ACCESSES]
    is_leaf = not any(inner.regions for inner in op.body.ops[:-1])
    can_hoist = code.module.checks and not code.module.options.sanitize
    if not (can_hoist and accesses and is_leaf and variable.type is INDEX):
        run(set())
        return
    prover = _Prover(code, op, variable, start, stop, step)
    conditions = {a: holds for a in accesses if (holds := prover.in_bounds(a)) is not None}
    if not conditions:
        run(set())
        return

    def run_checked() -> None:
        with code.final_loops():
            run(set())

    is_safe = code.all([prover.is_short, *conditions.values()])
    code.either(is_safe, lambda: run(set(conditions)), run_checked)


class _Prover:
    def __init__(
        self, code: Lowering, op: Op, variable: Value, start: Int, stop: Int, step: Int
    ) -> None:
        self._code, self._op, self._variable = code, op, variable
        self._lines: dict[Value, _Line | None] = {variable: _Line(start, 1)}
        reach = code.sub(code.sub(stop, start), 1)
        # A last step that overflowed would start the loop over.
        limits = (
            code.compare("ult", n, _LONGEST) for n in (reach, step, code.add(start, _LONGEST // 2))
        )
        self.is_short = code.all(limits)
        self._span = code.sub(reach, code.binary("urem", reach, code.greatest(step, 1)))

    def in_bounds(self, access: Op) -> Int | None:
        """None if it can't be told before the loop."""
        code = self._code
        memref, *operands = access.operands[_ACCESSES[access.kind] :]
        vector = (access.results or access.operands)[0].type
        is_vector = "vector" in access.kind
        if not self._is_outside(memref) or (is_vector and not _is_row_of(vector, memref)):
            return None
        map_ = access.attrs.get("map")
        map_ = map_ if isinstance(map_, AffineMap) else AffineMap.identity(len(operands))
        sizes, conditions = code.buffer(memref).sizes, []
        for dim, expr in enumerate(map_.results):
            line = self._apply(expr, map_.num_dims, operands, _DEEPEST)
            if line is None:
                return None
            ends = [line.first, code.add(line.first, code.mul(self._span, line.slope))]
            if is_vector and isinstance(vector, VectorType) and dim == len(sizes) - 1:
                ends += [code.add(end, vector.shape[0] - 1) for end in ends]
                conditions.append(code.compare("eq", code.buffer(memref).strides[dim], 1))
            conditions += [code.compare("ult", end, sizes[dim]) for end in dict.fromkeys(ends)]
        return code.all(conditions)

    def _is_outside(self, value: Value) -> bool:
        if value.op is not None or value.owner_block is not self._op.body:
            return value.block is not self._op.body
        return value.index < self._variable.index  # An outer variable of a parallel nest.

    def _line(self, value: Value, depth: int) -> _Line | None:
        if value not in self._lines:
            self._lines[value] = self._find_line(value, depth)
        return self._lines[value]

    def _find_line(self, value: Value, depth: int) -> _Line | None:
        op, number = value.op, constant_int(value)
        if number is not None or self._is_outside(value):
            return _Line(self._code.index(value) if number is None else number, 0)
        if op is None or not depth:
            return None
        if op.kind == "affine.apply":
            map_ = op.attr("map", AffineMap)
            return self._apply(map_.results[0], map_.num_dims, op.operands, depth - 1)
        expr = _ARITHMETIC.get(op.kind)
        return None if expr is None else self._apply(expr, 2, op.operands, depth - 1)

    def _apply(self, expr: Expr, dims: int, operands: Sequence[Value], depth: int) -> _Line | None:
        if isinstance(expr, Const):
            return _Line(expr.value, 0)
        if isinstance(expr, Dim | Sym):
            return self._line(operands[expr.position + dims * isinstance(expr, Sym)], depth)
        assert isinstance(expr, Binary)
        a, b = (self._apply(side, dims, operands, depth) for side in (expr.lhs, expr.rhs))
        if a is None or b is None:
            return None
        code = self._code
        if expr.kind == "+":
            first, slope = code.add(a.first, b.first), a.slope + b.slope
        elif expr.kind == "*":
            moving, fixed = (a, b) if a.slope else (b, a)
            if fixed.slope or (moving.slope and not isinstance(fixed.first, int)):
                return None
            first = code.mul(a.first, b.first)
            slope = moving.slope * fixed.first if isinstance(fixed.first, int) else 0
        elif not a.slope and not b.slope and isinstance(b.first, int) and b.first > 0:
            first, slope = divided(code, expr.kind, a.first, b.first), 0
        else:
            return None
        return _Line(first, slope) if abs(slope) < _STEEPEST else None


def _is_row_of(vector: Type, memref: Value) -> bool:
    has_rows = memref.shaped.rank > 0 and vector.element is memref.type.element
    return has_rows and isinstance(vector, VectorType) and vector.rank == 1
