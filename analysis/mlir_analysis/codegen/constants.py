"""Attributes as LLVM constants and as the contents of globals."""

from __future__ import annotations

from math import prod

from mlir_analysis.codegen.builder import Code
from mlir_analysis.codegen.encoding import encode
from mlir_analysis.codegen.numeric import reinterpret
from mlir_analysis.codegen.program import CannotLower
from mlir_analysis.codegen.values import (
    Val,
    constant,
    element_of,
    lanes_of,
    scalar_bytes,
    width_of,
)
from mlir_analysis.ir.attributes import DenseElementsAttr, FloatAttr, IntegerAttr
from mlir_analysis.ir.base import Attribute
from mlir_analysis.ir.types import FloatType, IntegerType, Type


def contents(attribute: Attribute) -> bytes:
    """The stored form of every element, or of just one if they are all the same."""
    if isinstance(attribute, FloatAttr) and attribute.bits is not None:
        return attribute.bits.to_bytes(scalar_bytes(attribute.type), "little")
    if isinstance(attribute, FloatAttr | IntegerAttr):
        return encode([attribute.value], attribute.type).tobytes()
    if not isinstance(attribute, DenseElementsAttr):
        kind = attribute.text.partition("<")[0]
        raise CannotLower(f"'{kind}' constants are not supported; write it as 'dense'")
    element = attribute.type.element
    raw, splat = attribute.raw_bytes(), attribute.splat()
    if raw is not None and width_of(element_of(element)) == 8 * scalar_bytes(element):
        return raw
    return encode(attribute.values() if splat is None else [splat], element).tobytes()


def uniform(code: Code, item: bytes, type_: Type) -> Val:
    """A scalar or vector with these bytes in each lane."""
    element = element_of(type_)
    bits = constant(int.from_bytes(item, "little"), IntegerType(width_of(element)), lanes_of(type_))
    return reinterpret(code, bits, element) if isinstance(element, FloatType) else bits


def materialize(code: Code, attribute: Attribute, type_: Type) -> Val:
    data = contents(attribute)
    if len(data) == scalar_bytes(type_):
        return uniform(code, data, type_)
    assert isinstance(attribute, DenseElementsAttr)
    lanes = prod(attribute.type.shape)
    return code.load_at_home(code.module.data(data), element_of(type_), lanes)
