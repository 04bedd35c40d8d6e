"""Numbers as the bytes that generated code reads, for constants and for the host's arrays."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from mlir_analysis.codegen.values import element_of, scalar_bytes, signed, width_of
from mlir_analysis.ir.types import BF16, I1, FloatType, IntegerType, Type

Array: TypeAlias = NDArray[Any]


def storage_dtype(element: Type) -> np.dtype[Any]:
    """Integers and `bf16` are stored as their unsigned bits."""
    size = scalar_bytes(element)
    if isinstance(element, FloatType) and element is not BF16:
        return np.dtype(f"<f{size}")
    return np.dtype(f"<u{size}" if size <= 8 else f"V{size}")


def encode(numbers: Array | Sequence[int | float], element: Type) -> Array:
    """Floats round to the nearest, and integers wrap."""
    dtype = storage_dtype(element)
    if isinstance(element, FloatType):
        with np.errstate(all="ignore"):
            if element is BF16:
                return _to_bf16(np.asarray(numbers, np.float64))
            return np.asarray(numbers).astype(dtype)
    mask = (1 << width_of(element_of(element))) - 1
    if isinstance(numbers, np.ndarray) and numbers.dtype != object and dtype.kind == "u":
        return np.asarray(numbers.astype(dtype) & dtype.type(mask))
    exact = np.asarray(numbers, object)
    raw = b"".join((int(n) & mask).to_bytes(dtype.itemsize, "little") for n in exact.flat)
    return np.frombuffer(raw, dtype).reshape(exact.shape)


def _to_bf16(doubles: Array) -> Array:
    # Rounding to 8 significant bits as a double leaves the narrowing exact.
    exponent = np.maximum(np.frexp(doubles)[1], -125)
    rounded = np.ldexp(np.rint(np.ldexp(doubles, 8 - exponent)), exponent - 8)
    return np.asarray(np.asarray(rounded, np.float32).view(np.uint32) >> 16, np.uint16)


def decode(stored: Array, element: Type) -> Array:
    """As NumPy's nearest type: `bf16` becomes `float32`, and wide integers Python's."""
    if element is BF16:
        return np.asarray(stored.astype(np.uint32) << 16).view(np.float32)
    if isinstance(element, FloatType):
        return stored
    if element is I1:
        return np.asarray(stored & 1, bool)
    width, size = width_of(element_of(element)), stored.dtype.itemsize
    is_unsigned = isinstance(element, IntegerType) and element.sign == "u"
    if size > 8:
        numbers = [int.from_bytes(item.tobytes(), "little") for item in stored.flat]
        exact = [n if is_unsigned else signed(n, width) for n in numbers]
        return np.array(exact, object).reshape(stored.shape)
    spare = 8 * size - width
    return stored if is_unsigned else np.asarray(stored.astype(f"<i{size}") << spare >> spare)
