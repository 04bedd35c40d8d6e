"""The builtin attributes, apart from affine maps and types, which are attributes themselves."""

from __future__ import annotations

import math
import re
import struct
from collections.abc import Iterable, Mapping
from functools import partial

from mlir_analysis.ir.base import Attribute
from mlir_analysis.ir.types import (
    I1,
    I64,
    ComplexType,
    FloatType,
    ShapedType,
    Type,
    bit_width,
)

BARE_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_$.]*")
ELEMENT = re.compile(r"-?\s*0x[0-9a-fA-F]+|-?\s*\d+(?:\.\d*(?:[eE][-+]?\d+)?)?|true|false")
_PACKING = {"f16": "<e", "f32": "<f", "f64": "<d"}


_NEEDS_ESCAPE = re.compile(r'[\x00-\x1f\x7f"\\\udc80-\udcff]')


def _escape(match: re.Match[str]) -> str:
    raw = match[0].encode("utf-8", "surrogateescape")
    return "\\\\" if raw == b"\\" else "".join(f"\\{byte:02X}" for byte in raw)


def quote(value: str) -> str:
    return f'"{_NEEDS_ESCAPE.sub(_escape, value)}"'


def show_name(name: str) -> str:
    return name if BARE_NAME.fullmatch(name) else quote(name)


def float_from_bits(bits: int, type_: Type) -> float:
    """NaN for the formats that we can't decode."""
    name = type_.text
    if name == "bf16":
        name, bits = "f32", bits << 16
    if name not in _PACKING:
        return math.nan
    raw = bits.to_bytes(struct.calcsize(_PACKING[name]), "little")
    return float(struct.unpack(_PACKING[name], raw)[0])


def show_float(value: float, type_: Type) -> str:
    if math.isfinite(value):
        mantissa, e, exponent = repr(value).partition("e")
        return f"{mantissa}{'' if '.' in mantissa else '.0'}{e}{exponent}"
    raw = struct.pack(_PACKING.get(type_.text, "<f"), value)
    return "0x" + raw[::-1].hex().upper()[: 4 if type_.text == "bf16" else None]


def show_number(value: int | float, type_: Type) -> str:
    if isinstance(type_, FloatType):
        return show_float(float(value), type_)
    return ("true" if value else "false") if type_ is I1 else str(value)


def read_number(spelling: str, type_: Type) -> int | float:
    spelling = spelling.replace(" ", "")
    if spelling in ("true", "false"):
        return int(spelling == "true")
    if "x" in spelling:
        bits = int(spelling, 16)
        return float_from_bits(bits, type_) if isinstance(type_, FloatType) else bits
    return float(spelling) if isinstance(type_, FloatType) else int(spelling)


class IntegerAttr(Attribute):
    """The value is as written: `255 : i8` holds 255. Booleans have type `i1`."""

    __slots__ = ("type", "value")

    def __init__(self, value: int, type_: Type = I64) -> None:
        self.value, self.type = value, type_
        self.text = show_number(value, I1) if type_ is I1 else f"{value} : {type_.text}"


class FloatAttr(Attribute):
    """The value is the written double, not yet rounded to the type."""

    __slots__ = ("bits", "type", "value")

    def __init__(self, value: float, type_: Type, bits: int | None = None) -> None:
        self.value, self.type, self.bits = value, type_, bits
        digits = ((bit_width(type_) or 0) + 3) // 4
        shown = show_float(value, type_) if bits is None else f"0x{bits:0{digits}X}"
        self.text = f"{shown} : {type_}"


class StringAttr(Attribute):
    __slots__ = ("value",)

    def __init__(self, value: str, type_: Type | None = None) -> None:
        self.value = value
        self.text = quote(value) + (f" : {type_}" if type_ else "")


class SymbolRefAttr(Attribute):
    __slots__ = ("path",)

    def __init__(self, *path: str) -> None:
        self.path = path
        self.text = "::".join(f"@{show_name(name)}" for name in path)


class ArrayAttr(Attribute):
    __slots__ = ("items",)

    def __init__(self, items: Iterable[Attribute]) -> None:
        self.items = tuple(items)
        shown = (i.text.removesuffix(" : i64") if isinstance(i, IntegerAttr) else i.text
                 for i in self.items)  # fmt: skip
        self.text = f"[{', '.join(shown)}]"

    @staticmethod
    def of_ints(values: Iterable[int]) -> ArrayAttr:
        return ArrayAttr(map(IntegerAttr, values))


class DictAttr(Attribute):
    __slots__ = ("entries",)

    def __init__(self, entries: Mapping[str, Attribute]) -> None:
        self.entries = dict(sorted(entries.items()))
        shown = (show_name(k) + ("" if v is UNIT else f" = {v}") for k, v in self.entries.items())
        self.text = f"{{{', '.join(shown)}}}"


class DenseArrayAttr(Attribute):
    """`array<i64: 1, 2>`. An array of floats is a `VerbatimAttr`."""

    __slots__ = ("element", "values")

    def __init__(self, values: Iterable[int], element: Type = I64) -> None:
        self.values, self.element = tuple(values), element
        show = str if element is I64 else partial(show_number, type_=element)
        shown = ", ".join(map(show, self.values))
        self.text = f"array<{element.text}{': ' if shown else ''}{shown}>"


class DenseElementsAttr(Attribute):
    """`dense<literal> : type`. The literal is decoded only on request."""

    __slots__ = ("literal", "type")

    def __init__(self, literal: str, type_: ShapedType) -> None:
        self.literal, self.type = literal, type_
        self.text = f"dense<{literal}> : {type_}"

    @staticmethod
    def of(values: Iterable[int | float], type_: ShapedType) -> DenseElementsAttr:
        """From elements in row-major order; a single one is a splat."""
        parts = [show_number(v, type_.element) for v in values]
        if len(parts) > 1:
            for size in reversed(type_.shape):
                parts = [f"[{', '.join(parts[i : i + size])}]" for i in range(0, len(parts), size)]
        return DenseElementsAttr("".join(parts), type_)

    def raw_bytes(self) -> bytes | None:
        """The little-endian data of a hex literal."""
        return bytes.fromhex(self.literal[3:-1]) if self.literal.startswith('"0x') else None

    def splat(self) -> int | float | None:
        """The value of a literal that is one number."""
        if len(self.literal) < 64 and ELEMENT.fullmatch(self.literal):
            return read_number(self.literal, self.type.element)
        return None

    def values(self) -> list[int | float]:
        """Every element in row-major order; a complex one is two numbers."""
        element, count = self.type.element, self.type.num_elements or 0
        if isinstance(element, ComplexType):
            element, count = element.part, count * 2
        raw = self.raw_bytes()
        if raw is None:
            values = [read_number(word, element) for word in ELEMENT.findall(self.literal)]
        else:
            values = _unpack(raw, element, count)
        return values * (count // len(values)) if values else []


def _unpack(raw: bytes, element: Type, count: int) -> list[int | float]:
    if element is I1 and len(raw) < count:
        return [raw[i // 8 % len(raw)] >> i % 8 & 1 for i in range(count)]
    size = ((bit_width(element) or 8) + 7) // 8
    is_float = isinstance(element, FloatType)
    words = [
        int.from_bytes(raw[i : i + size], "little", signed=not is_float)
        for i in range(0, len(raw), size)
    ]
    return [float_from_bits(word, element) if is_float else word for word in words]


class VerbatimAttr(Attribute):
    """A builtin attribute that is checked but not interpreted, such as `sparse` or `distinct`."""

    __slots__ = ("type",)

    def __init__(self, text: str, type_: Type | None = None) -> None:
        self.text, self.type = text, type_


class LocationAttr(VerbatimAttr):
    __slots__ = ()


UNIT = VerbatimAttr("unit")
TRUE, FALSE = IntegerAttr(1, I1), IntegerAttr(0, I1)


def type_of(attribute: Attribute) -> Type | None:
    typed = IntegerAttr, FloatAttr, DenseElementsAttr, VerbatimAttr
    return attribute.type if isinstance(attribute, typed) else None


def as_ints(attribute: Attribute) -> tuple[int, ...] | None:
    """The integers of `array<i64: ...>`, `[1, 2]` or `dense<...>`."""
    if isinstance(attribute, DenseArrayAttr):
        return attribute.values
    if isinstance(attribute, DenseElementsAttr):
        return tuple(map(int, attribute.values()))
    if isinstance(attribute, ArrayAttr):
        values = tuple(i.value for i in attribute.items if isinstance(i, IntegerAttr))
        return values if len(values) == len(attribute.items) else None
    return None
