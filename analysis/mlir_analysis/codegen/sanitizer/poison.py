"""When an op's result is poison, which lets a pass replace it with anything."""

from __future__ import annotations

from mlir_analysis.codegen import numeric
from mlir_analysis.codegen.builder import Code
from mlir_analysis.codegen.values import Int, Val
from mlir_analysis.ir.core import Op
from mlir_analysis.ir.types import F64, IntegerType

_WRAPPING = {"arith.addi": "add", "arith.subi": "sub", "arith.muli": "mul", "arith.shli": "shl"}
_SHIFTS = ("arith.shli", "arith.shrsi", "arith.shrui", "index.shl", "index.shrs", "index.shru")


def is_poison(code: Code, op: Op, result: Val, *operands: Val) -> Int:
    """For each lane of an op that acts on lanes alone."""
    causes: list[Int] = []
    if op.kind in _SHIFTS:
        causes.append(code.test("uge", operands[1], min(result.width, 2**result.width - 1)))
    if op.kind in ("arith.fptosi", "arith.fptoui"):
        whole = code.intrinsic("trunc", numeric.convert_float(code, operands[0], F64))
        least = -(2.0 ** (result.width - 1)) if op.kind.endswith("si") else 0.0
        causes += [
            code.test("ult", whole, least),
            code.test("oge", whole, least + 2.0**result.width),
        ]
    flags = str(op.attrs.get("overflowFlags", "")).partition("<")[2]
    for flag, is_signed in (("nsw", True), ("nuw", False)):
        if flag in flags:
            wide = IntegerType(2 * operands[0].width + 2)
            exact, *other = (code.resize(operand, wide, is_signed) for operand in operands)
            if op.kind in _WRAPPING:
                exact = numeric.freeze(code, code.binary(_WRAPPING[op.kind], exact, *other))
            causes.append(code.test("ne", exact, code.resize(result, wide, is_signed)))
    return code.any(causes)
