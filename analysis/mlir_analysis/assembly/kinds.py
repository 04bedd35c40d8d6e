"""Kinds of attribute: how a declared attribute is checked, and spelt in an op's custom form."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace

from mlir_analysis.assembly.parser import Parser
from mlir_analysis.ir import attributes as attrs
from mlir_analysis.ir import types as ty
from mlir_analysis.ir.affine import AffineMap, IntegerSet
from mlir_analysis.ir.base import Attribute, DialectAttr


@dataclass(frozen=True)
class Kind:
    description: str
    holds: Callable[[Attribute], bool]
    parse: Callable[[Parser], Attribute] = Parser.attribute
    show: Callable[[Attribute], str] | None = None  # None prints it in full, or as its alias.
    # Whether one comes next; needed where it opens an optional part of a format.
    starts: Callable[[Parser], bool] = lambda parser: False
    required: bool = True
    default: Attribute | None = None  # Not printed, and not stored when the text omits it.


def optional(kind: Kind, default: Attribute | None = None) -> Kind:
    return replace(kind, required=False, default=default)


def of_class(description: str, kind: type[Attribute], *openers: str) -> Kind:
    return Kind(
        description, lambda a: isinstance(a, kind), starts=lambda p: p.word.startswith(openers)
    )


def integer(type_: ty.Type) -> Kind:
    """Written without its type."""
    return Kind(
        f"an integer of type {type_}",
        lambda a: isinstance(a, attrs.IntegerAttr) and a.type is type_,
        lambda p: p.attribute(type_),
        lambda a: a.text.partition(" ")[0],
        lambda p: p.word == "-" or p.word[:1].isdigit(),
    )


def _integers(description: str, make: Callable[[list[int]], Attribute], kind: type) -> Kind:
    return Kind(
        description,
        lambda a: isinstance(a, kind) and attrs.as_ints(a) is not None,
        lambda p: make(p.integers()),
        lambda a: str(list(attrs.as_ints(a) or ())),
        lambda p: p.word == "[",
    )


def int_enum(*cases: str, type_: ty.Type = ty.I64) -> Kind:
    """A keyword that is stored as its position, like the predicate of `arith.cmpi`."""

    def parse(parser: Parser) -> Attribute:
        if parser.word.strip('"') not in cases:
            parser.expected(f"one of {', '.join(cases)}")
        return attrs.IntegerAttr(cases.index(parser.advance().strip('"')), type_)

    def position(attribute: Attribute) -> int:
        return attribute.value if isinstance(attribute, attrs.IntegerAttr) else -1

    return Kind(
        f"the number of one of {', '.join(cases)}",
        lambda a: 0 <= position(a) < len(cases),
        parse,
        lambda a: cases[position(a)],
        lambda p: p.word.strip('"') in cases,
    )


def dialect_enum(name: str, *cases: str, flags: bool = False) -> Kind:
    """`<case>`, stored as `name<case>`; with `flags`, any number of cases."""

    def chosen(attribute: Attribute) -> list[str]:
        if not isinstance(attribute, DialectAttr) or attribute.name != name:
            return [""]
        return [case.strip() for case in (attribute.body or "").split(",")]

    def parse(parser: Parser) -> Attribute:
        if parser.word.startswith("#"):
            return parser.attribute()
        return DialectAttr(name, ",".join(parser.enclosed("<", lambda: parser.keyword(*cases))))

    return Kind(
        f"{name}<...> with {'any' if flags else 'one'} of {', '.join(cases)}",
        lambda a: set(chosen(a)) <= set(cases) and (flags or len(chosen(a)) == 1),
        parse,
        lambda a: f"<{','.join(chosen(a))}>",
        lambda p: p.word == "<" or p.word.startswith(name),
    )


ANY = Kind("an attribute", lambda _: True)
# In a format, a flag is the anchor of an optional keyword: `[| nofold $nofold |]`.
FLAG = Kind("a flag", lambda a: a == attrs.UNIT, lambda _: attrs.UNIT, lambda _: "", required=False)
BOOL = Kind("true or false", lambda a: isinstance(a, attrs.IntegerAttr) and a.type is ty.I1)
I32, I64, INDEX = integer(ty.I32), integer(ty.I64), integer(ty.INDEX)
STRING = Kind(
    "a string",
    lambda a: isinstance(a, attrs.StringAttr),
    lambda p: attrs.StringAttr(p.string()),
    starts=lambda p: p.word[:1] == '"',
)
# The name that an op defines: `@name` in custom form, a string in generic form.
SYMBOL_NAME = replace(
    STRING,
    parse=lambda p: attrs.StringAttr(p.symbol()),
    show=lambda a: f"@{attrs.show_name(a.value if isinstance(a, attrs.StringAttr) else '')}",
    starts=lambda p: p.word[:1] == "@",
)
SYMBOL = of_class("a symbol", attrs.SymbolRefAttr, "@")
TYPE = Kind("a type", lambda a: isinstance(a, ty.Type), Parser.type, starts=Parser.at_type)
MAP = of_class("an affine map", AffineMap, "affine_map", "#")
SET = of_class("an integer set", IntegerSet, "affine_set", "#")
ARRAY = of_class("an array", attrs.ArrayAttr, "[", "#")
DICTIONARY = of_class("a dictionary", attrs.DictAttr, "{", "#")
# Both are `[1, 2]` in custom form.
DENSE_I64S = _integers("array<i64: ...>", attrs.DenseArrayAttr, attrs.DenseArrayAttr)
ARRAY_OF_I64 = _integers("an array of integers", attrs.ArrayAttr.of_ints, attrs.ArrayAttr)
