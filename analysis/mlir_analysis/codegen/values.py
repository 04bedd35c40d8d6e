"""LLVM values, and how MLIR's scalars and vectors map to them.

A vector of any rank is one flat LLVM vector in row-major order. `bf16` is carried as `i16`, since
LLVM would call helpers that few hosts have.
"""

from __future__ import annotations

import struct
from collections.abc import Iterable
from dataclasses import dataclass
from math import prod
from typing import TypeAlias

from mlir_analysis.codegen.program import CannotLower
from mlir_analysis.ir.types import (
    BF16,
    F16,
    F32,
    F64,
    I1,
    I64,
    INDEX,
    FloatType,
    FunctionType,
    IntegerType,
    KeywordType,
    Type,
    VectorType,
)

HUGE_LANES = 512  # A vector of more is kept in memory.
POINTER = KeywordType("ptr")
_SPELLINGS: dict[Type, str] = {
    F16: "half", BF16: "i16", F32: "float", F64: "double", POINTER: "ptr",
}  # fmt: skip


@dataclass(frozen=True, slots=True)
class Val:
    """Prints as a typed operand, `i64 %3`."""

    ref: str
    element: Type  # A signless integer, a float or `POINTER`.
    lanes: int = 0  # 0 for a scalar.
    known: int | None = None  # An integer constant's value, in every lane.
    home: Val | None = None  # Memory that already holds this vector, and won't change.

    @property
    def type(self) -> str:
        return spell(self.element, self.lanes)

    @property
    def width(self) -> int:
        return width_of(self.element)

    @property
    def is_float(self) -> bool:
        return isinstance(self.element, FloatType)

    @property
    def suffix(self) -> str:
        """Its type as the name of an overloaded intrinsic has it."""
        scalar = "p0" if self.element is POINTER else self.element.text.replace("bf", "i")
        return f"v{self.lanes}{scalar}" if self.lanes else scalar

    def __str__(self) -> str:
        return f"{self.type} {self.ref}"


# Index arithmetic and conditions fold while they are Python numbers.
Int: TypeAlias = int | Val
NULL = Val("null", POINTER)


def spell(element: Type, lanes: int = 0) -> str:
    scalar = _SPELLINGS.get(element, element.text)
    return f"<{lanes} x {scalar}>" if lanes else scalar


def element_of(type_: Type) -> Type:
    """The element of the `Val` for a scalar or vector type."""
    element = type_.element if isinstance(type_, VectorType) else type_
    if element is INDEX:
        return I64
    if isinstance(element, IntegerType) and element.width:
        return IntegerType(element.width)
    if isinstance(element, FunctionType):
        return POINTER
    if element not in _SPELLINGS:
        raise CannotLower(f"values of type {element} are not supported")
    return element


def lanes_of(type_: Type) -> int:
    """A scalable dimension has its least size: `vscale` is 1."""
    return prod(type_.shape) if isinstance(type_, VectorType) else 0


def width_of(element: Type) -> int:
    return element.width if isinstance(element, IntegerType | FloatType) else 64


def stored_as(element: Type) -> Type:
    """In memory, an integer is zero-extended to a power of two bytes."""
    if isinstance(element, IntegerType):
        return IntegerType(max(8, 1 << (element.width - 1).bit_length()))
    return element


def scalar_bytes(type_: Type) -> int:
    return width_of(stored_as(element_of(type_))) // 8


def signed(value: int, width: int) -> int:
    half = 1 << (width - 1)
    return (value + half) % (2 * half) - half


def constant(value: float, element: Type = I64, lanes: int = 0) -> Val:
    """The same number in every lane. A float must be exact in its type."""
    if value == 0 and element is POINTER:
        return Val("zeroinitializer", POINTER, lanes) if lanes else NULL
    known = None
    if isinstance(element, IntegerType):
        known = int(value) & 1 if element is I1 else signed(int(value), element.width)
        text = str(known)
    elif element is BF16:
        text = str(struct.unpack("<hh", struct.pack("<f", value))[1])
    else:
        text = f"0x{struct.pack('>d', value).hex().upper()}"
    return Val(f"splat ({spell(element)} {text})" if lanes else text, element, lanes, known)


def constant_like(value: float, like: Val) -> Val:
    return constant(value, like.element, like.lanes)


def integers(values: Iterable[int], element: Type = I64) -> Val:
    """A constant vector."""
    parts = [f"{element} {int(value)}" for value in values]
    return Val(f"<{', '.join(parts)}>", element, len(parts))


def as_val(value: Int, element: Type = I64) -> Val:
    return value if isinstance(value, Val) else constant(value, element)


def folded(value: Val) -> Int:
    return value if value.known is None or value.lanes else value.known
