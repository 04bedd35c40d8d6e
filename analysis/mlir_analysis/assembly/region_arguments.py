"""Guesses which names in the text of an unknown op define values, and which use them."""

from collections.abc import Callable, Iterator, Sequence

from mlir_analysis.assembly.parser import Parser
from mlir_analysis.errors import ParseError
from mlir_analysis.ir.definition import Trait
from mlir_analysis.ir.template import Argument, Look, RegionShape, Template, UnsureName
from mlir_analysis.ir.types import UNKNOWN, Type
from mlir_analysis.syntax.masking import REGION


def unsure_names(parser: Parser, template: Template, first: int, stop: int) -> Iterator[UnsureName]:
    """Among the tokens from `first` up to `stop`. Every other name there is surely a use."""
    words = parser.words
    is_function = bool(template.definition.traits & Trait.FUNCTION)
    last_body = max(
        (i for i in range(first, stop) if _may_be_body(parser, i)),
        default=0,
    )
    slot, region, after_arrow = parser.text.count("%", 0, parser.starts[first]), 0, False
    openers: list[str] = []  # For each open parenthesis, the word before it.
    for position in range(first, stop):
        word = words[position]
        if word == "%" and slot >= len(template.result_counts) and not _is_initial(words, position):
            look = _look(words, position, openers)
            if is_function and look is not Look.ASSIGNED:
                look = Look.TIED if after_arrow and words[position + 1] != ":" else Look.DEFINED
            if look is not Look.PLAIN or position < last_body or _is_bound(words, position):
                yield UnsureName(slot, look, region, _stated_type(parser, position))
        elif word == "(":
            openers.append(words[position - 1] if position > first else "")
        elif word == ")" and openers:
            openers.pop()
        slot += word.count("%")
        region += word == REGION
        after_arrow |= word == "->"


def _may_be_body(parser: Parser, position: int) -> bool:
    """Braces with nothing in them, or one word set off by space, may be a region too."""
    words, starts = parser.words, parser.starts
    if words[position] != "{":
        return words[position] == REGION
    is_apart = starts[position + 1] > starts[position] + 1  # A dictionary is printed without.
    return words[position + 1] == "}" or (is_apart and words[position + 2 : position + 3] == ["}"])


def _is_initial(words: list[str], position: int) -> bool:
    """Whether it is the `%x` of `%i = %x`."""
    return words[position - 2 : position] == ["%", "="]


def _look(words: list[str], position: int, openers: list[str]) -> Look:
    before, following = words[position - 1], words[position + 1]
    if following == "=":
        return Look.ASSIGNED
    if following != ":":
        return Look.PLAIN
    if before == "as":
        return Look.DEFINED
    # A keyword's parentheses, as in `ins(%a : type)`, hold operands. `x: %a : type` is one too.
    is_listed = before == ":" or (before == "," and words[position - 2] == "%")
    if not openers or openers[-1].isidentifier() or is_listed:
        return Look.PLAIN
    return Look.DEFINED if openers[-1] == "=" else Look.PARAMETER


def _is_bound(words: list[str], position: int) -> bool:
    """Whether it stands by `as` or after an arrow, where a parser may take a name and drop it."""
    return words[position - 1] in ("as", "->") or words[position + 1] == "as"


def _stated_type(parser: Parser, position: int) -> Type:
    if parser.words[position + 1] != ":" or parser.words[position - 2 : position] == ["%", ","]:
        return UNKNOWN
    parser.position = position + 2
    try:
        return parser.type()
    except ParseError:
        return UNKNOWN


def bind_arguments(
    template: Template,
    names: Sequence[str],
    is_visible: Callable[[str], object],
) -> Template:
    """Make each name that defines a value an argument of the region after it."""
    is_function = template.definition.traits & Trait.FUNCTION
    arguments: list[list[Argument]] = [[] for _ in template.regions]
    used = dict.fromkeys(template.operand_slots)
    for slot, look, region, type_ in template.unsure:
        name = names[slot]
        is_argument = (
            look not in (Look.PARAMETER, Look.PLAIN)
            or not is_visible(name)
            or (look is Look.PARAMETER and name in names[:slot])
        )
        if is_argument and (region < len(arguments) or is_function):
            del used[slot]
            last = None if look is Look.ASSIGNED else region + 1
            for each in arguments[region:last] if look is not Look.TIED else ():
                each.append(Argument(slot, type_))
    bound = template.copy()
    bound.names, bound.operand_slots = tuple(names), tuple(used)
    bound.operand_types = (UNKNOWN,) * len(used)
    bound.regions = tuple(RegionShape(i, tuple(args) or None) for i, args in enumerate(arguments))
    return bound
