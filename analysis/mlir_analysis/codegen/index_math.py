"""Affine expressions at run time."""

from __future__ import annotations

from collections.abc import Sequence

from mlir_analysis.codegen import numeric
from mlir_analysis.codegen.builder import Code
from mlir_analysis.codegen.values import Int
from mlir_analysis.ir.affine import Expr


def evaluate(code: Code, expr: Expr, dims: Sequence[Int], symbols: Sequence[Int] = ()) -> Int:
    def combine(kind: str, a: Int, b: Int) -> Int:
        if kind in "+*":
            return code.add(a, b) if kind == "+" else code.mul(a, b)
        return divided(code, kind, a, b)

    return expr.fold(dims, symbols, lambda number: number, combine)


def divided(code: Code, kind: str, a: Int, b: Int) -> Int:
    """`mod`, `floordiv` or `ceildiv`."""
    if isinstance(a, int) and isinstance(b, int) and b > 0:
        return a % b if kind == "mod" else a // b if kind == "floordiv" else -(-a // b)
    if kind == "mod":
        return numeric.modulo(code, *code.pair(a, b))
    return numeric.divide_rounding(code, *code.pair(a, b), up=kind == "ceildiv")
