"""Reads what can be read of a statement whose syntax is unknown or broken."""

import re
from collections.abc import Callable
from typing import TypeVar

from mlir_analysis.assembly.parser import Parser
from mlir_analysis.assembly.region_arguments import unsure_names
from mlir_analysis.errors import ParseError
from mlir_analysis.ir.attributes import StringAttr
from mlir_analysis.ir.definition import OpDef, Trait
from mlir_analysis.ir.template import RegionShape, Template, opaque_definition
from mlir_analysis.ir.types import UNKNOWN, Type
from mlir_analysis.syntax.masking import REGION
from mlir_analysis.syntax.tokens import SUFFIX_NAME

T = TypeVar("T")
_RESULTS = r"%(?:\s*:\s*\d+)?(?:\s*,\s*%(?:\s*:\s*\d+)?)*\s*="
_BARE_NAMES = "call|call_indirect|constant|unrealized_conversion_cast"
NEXT_OP = re.compile(rf'{_RESULTS}\s*(?:"|[A-Za-z_]\w*\.|(?:{_BARE_NAMES})\b)')
# A successor may be followed by a colon too, but then a type comes next, and no statement.
_LABEL = re.compile(
    rf'\^{SUFFIX_NAME}\s*+(?:\(\s*+%\s*+:[^^]*?\)\s*+)?:\s*+(?:[%"]|[A-Za-z_]\w*+\.|return\b|\Z)'
)
_CLAUSES = (
    "args",
    "as",
    "default",
    "else",
    "from",
    "in",
    "into",
    "of",
    "step",
    "to",
    "while",
    "with",
)
_DEPTH = {"(": 1, "[": 1, "{": 1, ")": -1, "]": -1, "}": -1}


def guess(
    parser: Parser, template: Template, name: str, first: int, definition: OpDef | None = None
) -> Template:
    """Fill in an opaque op from the tokens that start at `first`, just after its name."""
    words, starts = parser.words, parser.starts
    stop, depth, types_at = len(words) - 1, 0, None
    for position in range(first, stop):
        word = words[position]
        if (
            position
            and depth <= 0
            and (
                _starts_statement(parser, position)
                or (template.undotted and _starts_bare_op(parser, position))
            )
        ):
            stop, template.split = position, starts[position]
            break
        if depth <= 0 and word in (":", "->", "to"):
            types_at = position + 1
        depth += _DEPTH.get(word, 0)
    text = parser.text[: starts[stop]]
    template.definition = definition or opaque_definition(name, bool(template.result_counts))
    template.guessed = True
    template.operand_slots = tuple(range(len(template.result_counts), text.count("%")))
    template.operand_types = (UNKNOWN,) * len(template.operand_slots)
    template.regions = tuple(RegionShape(i, None) for i in range(text.count(REGION)))
    template.unsure = tuple(unsure_names(parser, template, first, stop)) if first < stop else ()
    template.successors = tuple(w for w in words[first:stop] if w[0] == "^" and len(w) > 1)
    count = sum(template.result_counts)
    types = _try(parser, types_at, _trailing_types) if count and types_at else None
    template.result_types = tuple(types if types and len(types) == count else [UNKNOWN] * count)
    named = next((i for i in range(first, min(first + 3, stop)) if words[i][0] == "@"), None)
    defines = template.regions or template.definition.traits & Trait.FUNCTION or "global" in name
    if named and defines and not count and (symbol := _try(parser, named, Parser.symbol)):
        template.attrs = {"sym_name": StringAttr(symbol)}
    return template


def _starts_statement(parser: Parser, position: int) -> bool:
    word = parser.words[position]
    if word == "%":
        is_listed = position > 1 and parser.words[position - 2 : position] == ["%", ","]
        return not is_listed and NEXT_OP.match(parser.text, parser.starts[position]) is not None
    if parser.words[position - 1] in ("=", ",", "<", ":"):
        return False
    if word[0] == "^":
        return _LABEL.match(parser.text, parser.starts[position]) is not None
    if "." not in word or not word[0].isalpha():
        return word == "return"
    if parser.words[position + 1][:1] in ("%", "^"):
        return True
    # After a keyword, as in `applies arith.addf`, an op's name is an argument.
    parser.position = position - 1
    after_keyword = parser.word.isidentifier() and not parser.at_type()
    return not after_keyword and parser.registry.lookup(word) is not None


def _starts_bare_op(parser: Parser, position: int) -> bool:
    """Where a dialect drops its prefix, a line that opens with a plain word is a new op."""
    word, before = parser.words[position], parser.words[position - 1]
    return (
        word.isidentifier()
        and word not in _CLAUSES
        and before not in ("=", ",", ":", "->", *_CLAUSES)
        and parser.words[position + 1][:1] in ("%", "@", '"', REGION)
        and "\n" in parser.text[parser.starts[position - 1] : parser.starts[position]]
    )


def _trailing_types(parser: Parser) -> list[Type]:
    return parser.result_types() if parser.word == "(" else parser.type_list()


def _try(parser: Parser, position: int, read: Callable[[Parser], T]) -> T | None:
    parser.position = position
    try:
        return read(parser)
    except ParseError:
        return None
