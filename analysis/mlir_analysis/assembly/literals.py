"""Checks and decodes numbers, strings and the literals of dense constants."""

import re
from math import prod

from mlir_analysis.errors import ParseError
from mlir_analysis.ir.attributes import (
    ELEMENT,
    DenseElementsAttr,
    FloatAttr,
    IntegerAttr,
    float_from_bits,
)
from mlir_analysis.ir.types import (
    F64,
    I1,
    I64,
    INDEX,
    ComplexType,
    DialectType,
    FloatType,
    IntegerType,
    ShapedType,
    Type,
    bit_width,
)
from mlir_analysis.syntax.masking import STRING, reveal

# A longer list literal is taken on trust: checking it would cost more than all else in the file.
MAX_CHECKED_LITERAL = 200_000
_MAX_DIGITS = 4000
_ESCAPE = re.compile(rb"\\(?:([0-9a-fA-F]{2})|(.))", re.DOTALL)
_ESCAPED = {b"n": b"\n", b"t": b"\t", b'"': b'"', b"\\": b"\\"}
_LITERAL_TOKEN = re.compile(rf"(?=\S)(?:{ELEMENT.pattern}|{STRING}|[A-Za-z_]\w*|\S)")
_HEX_STRING = re.compile(r'"0x[0-9a-fA-F]*+"')


def read_string(quoted: str) -> str:
    def unescape(match: re.Match[bytes]) -> bytes:
        if not match[1] and match[2] not in _ESCAPED:
            raise ParseError("unknown escape in a string")
        return bytes.fromhex(match[1].decode()) if match[1] else _ESCAPED[match[2]]

    text = reveal(quoted[1:-1])
    if "\\" not in text:
        return text
    raw = _ESCAPE.sub(unescape, text.encode("utf-8", "surrogatepass"))
    return raw.decode("utf-8", "surrogateescape")


def read_integer(spelling: str) -> int:
    spelling = "".join(spelling.split())
    if "." in spelling:
        raise ParseError(f"expected an integer, not {spelling}")
    if len(spelling) > _MAX_DIGITS:
        raise ParseError(f"an integer has more than {_MAX_DIGITS:,} digits")
    return int(spelling, 16 if "x" in spelling else 10)


def number_attribute(spelling: str, type_: Type | None) -> IntegerAttr | FloatAttr:
    is_float = "." in spelling
    type_ = type_ or (F64 if is_float else I64)
    if isinstance(type_, FloatType):
        if is_float:
            return FloatAttr(float("".join(spelling.split())), type_)
        if "x" not in spelling:
            raise ParseError(f"{type_} needs a floating-point literal: write {spelling}.0")
        bits = read_integer(spelling)
        if spelling.startswith("-") or bits >> type_.width:
            raise ParseError(f"{spelling} is not a bit pattern of {type_}")
        return FloatAttr(float_from_bits(bits, type_), type_, bits)
    if not isinstance(type_, IntegerType) and type_ is not INDEX:
        raise ParseError(f"a number can't have type {type_}")
    value, width = read_integer(spelling), bit_width(type_) or 0
    sign = type_.sign if isinstance(type_, IntegerType) else "s"
    if not value and spelling.startswith("-"):
        raise ParseError("an integer can't be -0")
    magnitude = (~value if value < 0 else value).bit_length()
    if value and (magnitude + (value < 0 or sign == "s") > width or (value < 0 and sign == "u")):
        raise ParseError(f"{spelling} is out of range for {type_}")
    return IntegerAttr(value, type_)


def check_element(word: str, element: Type) -> None:
    if word in ("true", "false"):
        if not (isinstance(element, IntegerType) and element.width == 1):
            raise ParseError(f"'{word}' needs type i1, not {element}")
    elif word[0] == '"':
        if bit_width(element) is not None:
            raise ParseError(f"a string can't be an element of type {element}")
    elif not ELEMENT.fullmatch(word):
        raise ParseError(f"expected an element of a literal, found '{word}'")
    elif not isinstance(element, DialectType):
        number_attribute(word, element)


def literal_shape(words: list[str], position: int, element: Type) -> tuple[list[int], int]:
    """The shape of the nested list that starts here, and the position after it."""
    word = words[position]
    if word == "(":
        parts = words[position : position + 5]
        if parts[2::2] != [",", ")"] or not isinstance(element, ComplexType):
            raise ParseError("expected a complex element: (real, imaginary), of a complex type")
        for part in parts[1::2]:
            check_element(part, element.part)
        return [], position + 5
    if word != "[":
        check_element(word or ">", element)
        return [], position + 1
    shapes: list[list[int]] = []
    position += 1
    while words[position] != "]":
        if shapes and words[position] != ",":
            raise ParseError("expected ',' or ']' in a literal")
        shape, position = literal_shape(words, position + bool(shapes), element)
        if shapes and shape != shapes[0]:
            raise ParseError("the rows of a literal differ in shape")
        shapes.append(shape)
    return [len(shapes), *(shapes[0] if shapes else ())], position + 1


def literal_words(literal: str) -> list[str]:
    return [*_LITERAL_TOKEN.findall(literal), ""]


def elements_type(type_: Type) -> ShapedType:
    if not isinstance(type_, ShapedType) or not type_.is_static:
        raise ParseError(f"a literal of elements needs a type of static shape, not {type_}")
    return type_


def _data_sizes(element: Type, count: int) -> set[int]:
    """How many bytes a hex literal may have: one element's, or all of them."""
    parts, scalar = (2, element.part) if isinstance(element, ComplexType) else (1, element)
    each = parts * (((bit_width(scalar) or 0) + 7) // 8)
    widths = {each, 4} if element.text == "tf32" else {each}  # MLIR 19 stores it in 32 bits.
    packed = {(count + 7) // 8} if element is I1 else set()
    return widths | {width * count for width in widths} | packed


def dense_attribute(literal: str, type_: Type) -> DenseElementsAttr:
    shaped, literal = elements_type(type_), literal.strip()
    count, width = prod(shaped.shape), bit_width(shaped.element)
    if literal.startswith('"') and width is not None:
        if not _HEX_STRING.fullmatch(literal) or len(literal) % 2:
            raise ParseError('expected hexadecimal data: "0x" and pairs of digits')
        size = len(literal) // 2 - 2
        if size not in _data_sizes(shaped.element, count):
            raise ParseError(f"{size:,} bytes of data don't fill {shaped}")
    elif not literal:
        if count:
            raise ParseError(f"the literal is empty, but {shaped} has {count:,} elements")
    elif len(literal) <= MAX_CHECKED_LITERAL:
        if literal[0] == "(" and not isinstance(shaped.element, ComplexType):
            literal = _pairs_as_lists(literal, shaped)
        words = literal_words(literal)
        shape, end = literal_shape(words, 0, shaped.element)
        if words[end]:
            raise ParseError(f"expected '>' after the literal, found '{words[end]}'")
        if shape and tuple(shape) != shaped.shape:
            raise ParseError(f"the literal has shape {shape}, but its type is {shaped}")
        literal = literal if '"' in literal else " ".join(literal.split())
    return DenseElementsAttr(reveal(literal), shaped)


def _pairs_as_lists(literal: str, shaped: ShapedType) -> str:
    """MLIR reads nested pairs of plain numbers, `((1, 2), (3, 4))`, as a flat run of elements."""
    pending: list[str] = []
    for word in literal_words(literal)[:-1]:
        pending.append(word if word in "(,)" else "element")
        if pending[-5:] == ["(", "element", ",", "element", ")"]:
            pending[-5:] = ["element"]
    rows = [word for word in literal_words(literal) if word not in "(,)"]
    if pending != ["element"] or len(rows) != prod(shaped.shape):
        return literal
    for size in reversed(shaped.shape):
        rows = [f"[{', '.join(rows[i : i + size])}]" for i in range(0, len(rows), size)]
    return rows[0]


def check_sparse(body: str, type_: Type) -> None:
    shaped, words = elements_type(type_), literal_words(body)
    if not words[0] or len(body) > MAX_CHECKED_LITERAL:
        return
    listed, end = literal_shape(words, 0, I64)
    if words[end] != ",":
        raise ParseError("expected ',' between the indices and the values")
    indices = [read_integer(word) for word in words[:end] if word[-1].isdigit()]
    if not listed:  # One number stands for every coordinate of one position.
        listed, indices = [1, shaped.rank], indices * shaped.rank
    if listed[1:] != [shaped.rank] and (len(listed), shaped.rank) != (1, 1):
        raise ParseError(f"each sparse index of {shaped} needs {shaped.rank} coordinates")
    is_hex = words[end + 1].startswith('"')
    values, end = ([], end + 2) if is_hex else literal_shape(words, end + 1, shaped.element)
    if values not in ([], listed[:1]):
        raise ParseError("a sparse literal needs a flat list with one value for each index")
    if words[end]:
        raise ParseError(f"expected '>' after the values, found '{words[end]}'")
    for position, index in enumerate(indices if shaped.shape else ()):
        if not 0 <= index < shaped.shape[position % shaped.rank]:
            raise ParseError(f"sparse index {index} lies outside {shaped}")
