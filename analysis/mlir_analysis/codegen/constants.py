"""Attributes as LLVM constants and as the contents of globals."""

from __future__ import annotations

import re
from math import prod

import numpy as np

from mlir_analysis.codegen.builder import Code
from mlir_analysis.codegen.encoding import encode, storage_dtype
from mlir_analysis.codegen.module_builder import Resources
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
from mlir_analysis.ir.attributes import (
    ELEMENT,
    DenseElementsAttr,
    FloatAttr,
    IntegerAttr,
    read_number,
    type_of,
)
from mlir_analysis.ir.base import Attribute
from mlir_analysis.ir.types import IntegerType, ShapedType, TensorType, Type

_BLOB_HEADER_DIGITS = 8  # A resource's data follows its alignment.
_RESOURCE_KEY = re.compile(r'([\w$.-]+|"[^"\n]*")\s*:\s*"0x')


def resources_in(metadata: str) -> Resources:
    """The hex digits of each resource in the text of `{-# ... #-}` blocks, by name."""
    found, at = {}, 0
    while key := _RESOURCE_KEY.search(metadata, at):
        at = metadata.find('"', key.end()) % (len(metadata) + 1)
        found[key[1].strip('"')] = metadata[key.end() + _BLOB_HEADER_DIGITS : at]
        at += 1
    return found


def contents(attribute: Attribute, resources: Resources) -> bytes:
    """The stored form of every element, or of just one if they are all the same."""
    if isinstance(attribute, FloatAttr) and attribute.bits is not None:
        return attribute.bits.to_bytes(scalar_bytes(attribute.type), "little")
    if isinstance(attribute, FloatAttr | IntegerAttr):
        return encode([attribute.value], attribute.type).tobytes()
    if isinstance(attribute, DenseElementsAttr):
        return _dense(attribute)
    kind, _, body = attribute.text.partition("> : ")[0].partition("<")
    type_ = type_of(attribute)
    if kind not in ("sparse", "dense_resource") or not isinstance(type_, ShapedType):
        raise CannotLower(f"'{kind}' constants are not supported")
    return _sparse(body, type_) if kind == "sparse" else _resource(body, type_, resources)


def _dense(attribute: DenseElementsAttr) -> bytes:
    """A splat is never expanded, since a short literal can stand for gigabytes."""
    element, raw = attribute.type.element, attribute.raw_bytes()
    width = width_of(element_of(element))
    if raw is None:
        numbers = [read_number(word, element) for word in ELEMENT.findall(attribute.literal)]
    elif width == 8 * scalar_bytes(element):
        return raw
    else:
        count = attribute.type.num_elements or 0
        is_splat = len(raw) == (width + 7) // 8 and count > 8
        written = TensorType([1 if is_splat else count], element)
        numbers = DenseElementsAttr(attribute.literal, written).values()
    return encode(numbers, element).tobytes()


def _resource(name: str, type_: ShapedType, resources: Resources) -> bytes:
    try:
        data = bytes.fromhex(resources[name.strip('"')])
    except (KeyError, ValueError):
        raise CannotLower(f"the file has no data for the resource '{name}'") from None
    if len(data) != prod(type_.shape) * scalar_bytes(type_.element):
        raise CannotLower(f"the resource '{name}' has {len(data):,} bytes, which is not a {type_}")
    return data


def _sparse(body: str, type_: ShapedType) -> bytes:
    """`[[row, column], ...], [value, ...]`, where one value may stand for all."""
    dense = np.zeros(type_.shape, storage_dtype(type_.element))
    if parts := re.fullmatch(r"(\[\s*\[.*?\]\s*\]|\[.*?\]|\d+)\s*,\s*(.*)", body, re.DOTALL):
        numbers = [int(word, 0) for word in ELEMENT.findall(parts[1])]
        places = np.reshape(numbers * (1 if "[" in parts[1] else type_.rank), (-1, type_.rank))
        values = DenseElementsAttr(parts[2], TensorType([len(places)], type_.element)).values()
        dense[tuple(places.T)] = encode(values, type_.element)
    return dense.tobytes()


def uniform(code: Code, item: bytes, type_: Type) -> Val:
    """A scalar or vector with these bytes in each lane."""
    element = element_of(type_)
    bits = constant(int.from_bytes(item, "little"), IntegerType(width_of(element)))
    return code.splat(reinterpret(code, bits, element), lanes_of(type_))


def materialize(code: Code, attribute: Attribute, type_: Type) -> Val:
    data = contents(attribute, code.module.resources)
    if len(data) == scalar_bytes(type_):
        return uniform(code, data, type_)
    return code.load_at_home(code.module.data(data), element_of(type_), lanes_of(type_))
