"""Reads one type or attribute of a format, where it may be written without its dialect's prefix.

Each function returns None, and leaves the cursor, where only the dialect's C++ could read on.
"""

from functools import reduce
from operator import or_

from mlir_analysis.assembly.attribute_reader import parse_type
from mlir_analysis.assembly.lexer import squeeze
from mlir_analysis.assembly.parser import Parser
from mlir_analysis.errors import ParseError
from mlir_analysis.ir import attributes as attrs
from mlir_analysis.ir import types as ty
from mlir_analysis.ir.base import Attribute, DialectAttr
from mlir_analysis.ods.expressions import evaluate
from mlir_analysis.ods.schema import Constraint

_MAX_LISTED_CASES = 12


def read_type(parser: Parser, constraint: Constraint, is_qualified: bool) -> ty.Type | None:
    syntax = constraint.get("syntax")
    if is_qualified or not syntax or parser.word[:1] == "!":
        return parser.type()
    return read_angled_type(parser, constraint["name"]) if syntax == "angle" else None


def read_angled_type(parser: Parser, name: str) -> ty.Type:
    if parser.word != "<":
        parser.expected(f"{name}<...>, or its '<...>' alone")
    return ty.DialectType(name, _angled(parser))


def read_attribute(parser: Parser, constraint: Constraint, is_qualified: bool) -> Attribute | None:
    syntax, name = constraint.get("syntax"), constraint.get("name")
    type_ = evaluate(constraint.get("type"), {}, parser.registry)
    if syntax == "symbol":
        return attrs.StringAttr(parser.symbol())
    if syntax == "keyword" and not name:
        values = (constraint["cases"][case] for case in _keywords(parser, constraint))
        return attrs.IntegerAttr(reduce(or_, values), type_ or ty.I64)
    if is_qualified or parser.word[:1] == "#" or syntax in (None, "unit"):
        if type_ is ty.NONE and parser.word[:1] == '"':
            return attrs.StringAttr(parser.string())
        return parser.attribute(None if type_ is ty.NONE else type_)
    if syntax == "list":
        return _dense_array(parser, parse_type(constraint["element"]))
    first = parser.position
    if syntax == "keyword" and name:
        _keywords(parser, constraint)
        dialect, _, mnemonic = name.partition(".")
        return DialectAttr(dialect, f"{mnemonic} {_text_since(parser, first)}")
    if syntax == "angle" and name:
        if "cases" in constraint:
            parser.expect("<")
            _keywords(parser, constraint)
            parser.expect(">")
            parser.position = first
        return DialectAttr(name, _angled(parser))
    return None


def _text_since(parser: Parser, first: int) -> str:
    return squeeze(parser.text[slice(*parser.stretch(first))])


def _angled(parser: Parser) -> str:
    if parser.word != "<":
        parser.expected("'<'")
    first = parser.position
    parser.skip_brackets()
    return _text_since(parser, first)[1:-1].strip()


def _keywords(parser: Parser, constraint: Constraint) -> list[str]:
    """One case of an enum, or several flags. Any of them may be quoted."""
    cases, is_flags = constraint["cases"], constraint.get("flags")
    chosen: list[str] = []
    while True:
        words = [parser.word.strip('"')]
        if is_flags:
            words = [word.strip() for word in words[0].replace(",", "|").split("|")]
        if not all(word in cases for word in words) or not parser.advance():
            listed = ", ".join(list(cases)[:_MAX_LISTED_CASES])
            parser.expected(f"one of {listed}" + ", ..." * (len(cases) > _MAX_LISTED_CASES))
        chosen += words
        if not (is_flags and parser.word in ("|", ",") and parser.peek().strip('"') in cases):
            return chosen
        parser.advance()


def _dense_array(parser: Parser, element: ty.Type) -> Attribute:
    first = parser.position
    items = parser.enclosed(
        "[", lambda: parser.advance() if parser.word.isalpha() else parser.number()
    )
    if element is ty.I1:
        items = [{"0": "false", "1": "true"}.get(item, item) for item in items]
    try:
        return parser.read(f"array<{element}{': ' * bool(items)}{', '.join(items)}>", first)
    except ParseError as error:
        raise ParseError(error.message, parser.starts[first]) from None
