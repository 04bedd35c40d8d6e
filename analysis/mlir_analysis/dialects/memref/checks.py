"""Checks that ops of several memref families share."""

from dataclasses import replace

from mlir_analysis.assembly import kinds
from mlir_analysis.assembly.declaration import require
from mlir_analysis.dialects.memref.layouts import has_identity_layout, is_understood, strides_of
from mlir_analysis.ir.attributes import IntegerAttr
from mlir_analysis.ir.core import Value
from mlir_analysis.ir.types import MemRefType

# MLIR 22 wants a power of two, but 19 doesn't.
ALIGNMENT = replace(
    kinds.optional(kinds.I64),
    description="an i64 that is not negative",
    holds=lambda a: kinds.I64.holds(a) and isinstance(a, IntegerAttr) and a.value >= 0,
)


def memref_type(value: Value) -> MemRefType:
    assert isinstance(value.type, MemRefType)
    return value.type


def require_same_space(a: MemRefType, b: MemRefType) -> None:
    message = f"{a} and {b} must be in the same memory space"
    require(a.space == b.space or not is_understood(a, b), message, "type-mismatch")


def require_identity_layout(*types: MemRefType) -> None:
    for type_ in types:
        is_plain = has_identity_layout(type_) or not is_understood(type_)
        require(is_plain, f"{type_} must have the identity layout", "type-mismatch")


def require_strided(*types: MemRefType) -> None:
    for type_ in types:
        is_strided = strides_of(type_) is not None or not is_understood(type_)
        require(is_strided, f"{type_} must have a strided layout", "type-mismatch")
