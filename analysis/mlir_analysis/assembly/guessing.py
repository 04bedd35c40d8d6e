"""Reads what can be read of a statement whose syntax is unknown or broken."""

import re
from collections.abc import Callable
from dataclasses import replace
from typing import TypeVar

from mlir_analysis.assembly.parser import Parser
from mlir_analysis.errors import ParseError
from mlir_analysis.ir.attributes import StringAttr
from mlir_analysis.ir.definition import Trait
from mlir_analysis.ir.template import Argument, RegionShape, Slot, Template, opaque_definition
from mlir_analysis.ir.types import UNKNOWN, Type
from mlir_analysis.syntax.masking import REGION

T = TypeVar("T")
_RESULTS = r"%(?:\s*:\s*\d+)?(?:\s*,\s*%(?:\s*:\s*\d+)?)*\s*="
NEXT_OP = re.compile(rf'{_RESULTS}\s*(?:"|[A-Za-z_]\w*\.|(?:call|call_indirect|constant)\b)')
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


def guess(parser: Parser, template: Template, name: str, first: int) -> Template:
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
    template.definition, template.guessed = opaque_definition(name), True
    template.operand_slots = tuple(range(len(template.result_counts), text.count("%")))
    template.operand_types = (UNKNOWN,) * len(template.operand_slots)
    template.regions = tuple(RegionShape(i, None) for i in range(text.count(REGION)))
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
    if "." not in word or not word[0].isalpha():
        return word == "return"
    return parser.words[position + 1][:1] in ("%", "^") or parser.registry.lookup(word) is not None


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


def bind_arguments(
    template: Template, parser: Parser, is_visible: Callable[[Slot], bool]
) -> Template:
    """Decide which names in an opaque op's text are the arguments of the region after them:
    those being assigned to, a function's parameters, and those that nothing else defines."""
    is_function = bool(template.definition.traits & Trait.FUNCTION)
    arguments: list[list[Argument]] = [[] for _ in template.regions]
    used = set(template.operand_slots)
    slot = region = 0
    for position, word in enumerate(parser.words):
        if word == "%" and slot in used and (region < len(arguments) or is_function):
            following = parser.words[position + 1]
            is_assigned = parser.words[position - 1] == "="
            if not is_assigned and (following == "=" or is_function or not is_visible(slot)):
                alone = following == ":" and parser.words[position - 2] != "%"
                type_ = _try(parser, position + 2, Parser.type) if alone else None
                used.discard(slot)
                # In `-> %arg`, a result is tied to a parameter that is already named.
                is_tied = is_function and following != ":" and "->" in parser.words[:position]
                if region < len(arguments) and not is_tied:
                    # A `while` may carry its `%i = %x` through the condition and the body.
                    for each in arguments[region : None if following == "=" else region + 1]:
                        each.append(Argument(slot, type_ or UNKNOWN))
        slot += word.count("%")
        region += word == REGION
    return replace(
        template,
        operand_slots=tuple(sorted(used)),
        operand_types=(UNKNOWN,) * len(used),
        regions=tuple(RegionShape(i, tuple(args) or None) for i, args in enumerate(arguments)),
    )
