"""What each rule of the grammar builds. lark calls these as it reduces, so no tree is made."""

import re
from collections.abc import Sequence
from typing import Any

from mlir_analysis.assembly import literals
from mlir_analysis.assembly.lexer import squeeze
from mlir_analysis.errors import ParseError
from mlir_analysis.ir import attributes as attrs
from mlir_analysis.ir import types as ty
from mlir_analysis.ir.affine import AffineMap, Const, Expr, IntegerSet, binary
from mlir_analysis.ir.base import Attribute, DialectAttr

_INTEGER_TYPE = re.compile(r"([su]?)i(\d{1,9})")
_DIM = re.compile(r"[?*]|\[?\s*\d+")
_KEYWORDS: dict[str, Attribute] = {
    "index": ty.INDEX, "none": ty.NONE, "true": attrs.TRUE, "false": attrs.FALSE,
    "unit": attrs.UNIT, "token": ty.KeywordType("token"),
}  # fmt: skip
_SCALARS = ty.IntegerType | ty.FloatType | ty.DialectType
Parts = list[Any]


def keyword_attribute(word: str) -> Attribute | None:
    if word in ty.FLOAT_WIDTHS:
        return ty.FloatType(word)
    if (match := _INTEGER_TYPE.fullmatch(word)) and int(match[2]) < 1 << 24:
        return ty.IntegerType(int(match[2]), match[1])
    return _KEYWORDS.get(word)


def as_type(attribute: Attribute) -> ty.Type:
    if not isinstance(attribute, ty.Type):
        raise ParseError(f"expected a type, found '{attribute}'")
    return attribute


def symbol_text(word: str) -> str:
    if word[1].isdigit():
        raise ParseError("a symbol's name starts with a letter or '_', or is quoted")
    return literals.read_string(word[1:]) if word[1] == '"' else word[1:]


def combine(kind: str, lhs: Expr, rhs: Expr) -> Expr:
    if isinstance(rhs, Const):
        return binary(kind, lhs, rhs)
    if rhs.dims() and (kind != "*" or lhs.dims()):
        lhs, rhs = lhs.simplified(), rhs.simplified()  # The dims may cancel out.
    if rhs.dims() and (kind != "*" or lhs.dims()):
        side = "one side" if kind == "*" else "the right side"
        raise ParseError(f"not affine: {side} of '{kind}' must be a constant or a symbol")
    return binary(kind, lhs, rhs)


def int64(spelling: str) -> int:
    value = literals.read_integer(spelling)
    if not -(2**63) <= value < 2**63:
        raise ParseError(f"{spelling} does not fit in 64 bits")
    return value


def _shape(dims: str, keyword: str) -> tuple[list[int] | None, list[bool]]:
    words = _DIM.findall(dims)
    if words == ["*"] and keyword != "vector":
        return None, []
    scalable = [word[0] == "[" for word in words]
    if "*" in words or (any(scalable) and keyword != "vector"):
        raise ParseError(f"'{dims.strip()}' is not a shape of a {keyword}")
    return [ty.DYNAMIC if w == "?" else int64(w.lstrip("[")) for w in words], scalable


def _element(attribute: Attribute, keyword: str, *also: type[ty.Type]) -> ty.Type:
    element = as_type(attribute)
    if element is not ty.INDEX and not isinstance(element, (_SCALARS, *also)):
        raise ParseError(f"a {keyword} can't hold elements of type {element}")
    return element


def _size(token: Any) -> int:
    if token.value == "?":
        return ty.DYNAMIC
    if int64(token.value) == ty.DYNAMIC:
        raise ParseError(f"{token.value} is out of range for a stride or offset")
    return int64(token.value)


def _location(text: str) -> attrs.LocationAttr:
    return attrs.LocationAttr(f"loc({text})")


def _inner(location: Attribute) -> str:
    return location.text[4:-1] if location.text.startswith("loc(") else location.text


def _optional_type(part: Attribute | None) -> ty.Type | None:
    return None if part is None else as_type(part)


class Semantics:
    def number(self, parts: Parts) -> Attribute:
        return literals.number_attribute(parts[0].value, _optional_type(parts[1]))

    def string(self, parts: Parts) -> Attribute:
        return attrs.StringAttr(literals.read_string(parts[0].value), _optional_type(parts[1]))

    def dialect_attribute(self, parts: Parts) -> Attribute:
        bare: DialectAttr = parts[0].value
        return DialectAttr(bare.name, bare.body, f" : {parts[1]}") if parts[1] else bare

    def resolved(self, parts: Parts) -> Any:
        return parts[0].value

    def symbol(self, parts: Parts) -> Attribute:
        return attrs.SymbolRefAttr(*(symbol_text(token.value) for token in parts))

    def array(self, parts: Parts) -> Attribute:
        return attrs.ArrayAttr(parts)

    def entry(self, parts: Parts) -> tuple[str, Attribute]:
        key: str = parts[0].value
        if key == '""':
            raise ParseError("an attribute's name can't be empty", parts[0].start_pos)
        return literals.read_string(key) if key[0] == '"' else key, parts[1] or attrs.UNIT

    def dictionary(self, parts: Parts) -> Attribute:
        if len(dict(parts)) < len(parts):
            raise ParseError("a dictionary has the same key twice")
        return attrs.DictAttr(dict(parts))

    def dense(self, parts: Parts) -> Attribute:
        if isinstance(parts[1], ty.DialectType):  # A project may have shaped types of its own.
            return attrs.VerbatimAttr(f"dense<{squeeze(parts[0].value)}> : {parts[1]}", parts[1])
        return literals.dense_attribute(parts[0].value, as_type(parts[1]))

    def dense_resource(self, parts: Parts) -> Attribute:
        if not isinstance(parts[1], ty.ShapedType):
            raise ParseError(f"dense_resource needs a shaped type, not {parts[1]}")
        text = f"dense_resource<{squeeze(parts[0].value)}> : {parts[1]}"
        return attrs.VerbatimAttr(text, parts[1])

    def sparse(self, parts: Parts) -> Attribute:
        literals.check_sparse(parts[0].value, as_type(parts[1]))
        return attrs.VerbatimAttr(f"sparse<{squeeze(parts[0].value)}> : {parts[1]}", parts[1])

    def dense_array(self, parts: Parts) -> Attribute:
        element, words = parts[0], [token.value for token in parts[1:]]
        if not isinstance(element, ty.IntegerType | ty.FloatType):
            raise ParseError(f"an array holds integers or floats, not {element}")
        if element.width % 8 and element is not ty.I1:
            raise ParseError(f"an array's elements fill whole bytes, and {element} does not")
        for word in words:
            if element is ty.I1 and word not in ("true", "false"):
                raise ParseError(f"an array of i1 holds true and false, not {word}")
            literals.check_element(word, element)
        if isinstance(element, ty.FloatType):
            return attrs.VerbatimAttr(f"array<{element}{': ' * bool(words)}{', '.join(words)}>")
        return attrs.DenseArrayAttr((int(attrs.read_number(w, element)) for w in words), element)

    def strides(self, parts: Parts) -> list[int]:
        return [_size(token) for token in parts]

    def strided(self, parts: Parts) -> Attribute:
        strides, keyword, offset = parts
        if keyword is not None and keyword.value != "offset":
            raise ParseError(f"expected 'offset', found '{keyword.value}'")
        return ty.StridedLayout(strides, 0 if offset is None else _size(offset))

    def distinct(self, parts: Parts) -> Attribute:
        if not 0 <= literals.read_integer(parts[0].value) < 2**64:
            raise ParseError("the id of a distinct attribute is an unsigned 64-bit integer")
        return attrs.VerbatimAttr(f"distinct[{parts[0].value}]<{parts[1] or ''}>")

    def keyword(self, parts: Parts) -> Attribute:
        found = keyword_attribute(parts[0].value)
        if found is None:
            raise ParseError(f"'{parts[0].value}' is not a type or attribute", parts[0].start_pos)
        return found

    def types(self, parts: Parts) -> list[ty.Type]:
        return [as_type(part) for part in parts]

    def function_type(self, parts: Parts) -> ty.Type:
        results = parts[1] if isinstance(parts[1], list) else [as_type(parts[1])]
        return ty.FunctionType(parts[0], results)

    def tensor(self, parts: Parts) -> ty.Type:
        shape, _ = _shape(parts[0].value, "tensor")
        if shape is None and parts[2] is not None:
            raise ParseError("an unranked tensor can't have an encoding")
        element = _element(parts[1], "tensor", ty.ComplexType, ty.VectorType)
        return ty.TensorType(shape, element, parts[2])

    def memref(self, parts: Parts) -> ty.Type:
        shape, _ = _shape(parts[0].value, "memref")
        element = _element(parts[1], "memref", ty.ComplexType, ty.VectorType, ty.MemRefType)
        return ty.MemRefType(shape, element, *layout_and_space(shape, parts[2:]))

    def vector(self, parts: Parts) -> ty.Type:
        shape, scalable = _shape(parts[0].value, "vector")
        if shape is None or any(size <= 0 for size in shape):
            raise ParseError("the sizes of a vector are positive constants")
        return ty.VectorType(shape, _element(parts[1], "vector"), scalable)

    def complex(self, parts: Parts) -> ty.Type:
        if not isinstance(parts[0], ty.IntegerType | ty.FloatType):
            raise ParseError(f"a complex number can't have parts of type {parts[0]}")
        return ty.ComplexType(parts[0])

    def names(self, parts: Parts) -> int:
        return len(parts)

    def inputs(self, parts: Parts) -> Sequence[int]:
        return parts[0], parts[1] or 0

    def affine_map(self, parts: Parts) -> Attribute:
        return AffineMap(parts[0][0], parts[0][1], parts[1:])

    def affine_set(self, parts: Parts) -> Attribute:
        return IntegerSet(parts[0][0], parts[0][1], parts[1:])

    def constraint(self, parts: Parts) -> tuple[Expr, bool]:
        lhs, relation, rhs = parts
        return rhs - lhs if relation.value == "<=" else lhs - rhs, relation.value == "=="

    def add(self, parts: Parts) -> Any:
        return parts[0] + parts[1]

    def subtract(self, parts: Parts) -> Any:
        return parts[0] - parts[1]

    def multiply(self, parts: Parts) -> Expr:
        return combine(parts[1].value, parts[0], parts[2])

    def negate(self, parts: Parts) -> Any:
        return -parts[0]

    variable = resolved

    def constant(self, parts: Parts) -> Expr:
        return Const(int64(parts[0].value))

    def tuple_type(self, parts: Parts) -> ty.Type:
        return ty.TupleType(self.types(parts))

    def location_attribute(self, parts: Parts) -> Any:
        return parts[0]

    def unknown_location(self, parts: Parts) -> Attribute:
        if parts[0].value != "unknown":
            raise ParseError(f"expected a location, found '{parts[0].value}'")
        return _location("unknown")

    def resolved_location(self, parts: Parts) -> Attribute:
        if not isinstance(parts[0].value, attrs.LocationAttr | DialectAttr):
            raise ParseError(f"expected a location, found '{parts[0].value}'")
        return _location(_inner(parts[0].value))

    dialect_location = resolved_location

    def named_location(self, parts: Parts) -> Attribute:
        return _location(squeeze(parts[0].value) + (f"({_inner(parts[1])})" if parts[1] else ""))

    def file_location(self, parts: Parts) -> Attribute:
        file, line, column, last_line, last_column = (t and squeeze(t.value) for t in parts)
        for token in filter(None, parts[1:]):
            if not 0 <= literals.read_integer(token.value) < 2**32:
                raise ParseError(f"{token.value} can't be a line or column", token.start_pos)
        if last_column and not column:
            raise ParseError("a range needs the column at which it starts")
        text = f"{file}:{line}" + (f":{column}" if column else "")
        return _location(text + (f" to {last_line or ''}:{last_column}" if last_column else ""))

    def call_location(self, parts: Parts) -> Attribute:
        return _location(f"callsite({_inner(parts[0])} at {_inner(parts[1])})")

    def fused_location(self, parts: Parts) -> Attribute:
        note = f"<{parts[0]}>" if parts[0] else ""
        return _location(f"fused{note}[{', '.join(map(_inner, parts[1:]))}]")


def layout_and_space(
    shape: list[int] | None, extras: Sequence[Attribute]
) -> tuple[Attribute | None, Attribute | None]:
    layout: Attribute | None = None
    space: Attribute | None = None
    for extra in extras:
        if isinstance(extra, AffineMap | ty.StridedLayout):
            rank = extra.num_dims if isinstance(extra, AffineMap) else len(extra.strides)
            if space is not None:
                raise ParseError("a memref's memory space comes after its layout")
            if shape is None or rank != len(shape):
                has = "no rank" if shape is None else f"rank {len(shape)}"
                raise ParseError(f"the layout has rank {rank}, but the memref has {has}")
            layout = extra
        elif space is None:
            if isinstance(extra, ty.Type):
                raise ParseError(f"{extra} can't be a memory space")
            space = extra
        elif layout is None and isinstance(space, DialectAttr):
            layout, space = space, extra
        else:
            raise ParseError("a memref has only one memory space")
    return layout, space
