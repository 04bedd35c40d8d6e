"""Format strings, which drive both parsing and printing. Spaces separate their elements:

$name            an operand group, attribute or region
type($name)      the types of an operand or result group
@attrs           the dictionary of the remaining attributes
@attributes      the same, after the keyword `attributes`
@name($a,$b)     a directive; see `directive`
[| a b |]        present if `a` comes next; printed if its first variable is set
[| a b || c |]   likewise, with `c` otherwise
~x               `x`, printed with no space before it
anything else    that token
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING

from mlir_analysis.assembly.declaration import Declaration
from mlir_analysis.assembly.parser import Parser
from mlir_analysis.ir.attributes import DenseArrayAttr
from mlir_analysis.ir.core import Op, Value
from mlir_analysis.ir.interfaces import mix
from mlir_analysis.ir.registry import lookup

if TYPE_CHECKING:
    from mlir_analysis.assembly.printer import Printer


@dataclass(frozen=True)
class Element:
    parse: Callable[[Parser], object]
    print: Callable[[Printer, Op], object]
    starts: Callable[[Parser], bool] = lambda parser: False
    is_set: Callable[[Op], bool] | None = None


_DIRECTIVES: dict[str, Callable[..., Element]] = {}


def directive(name: str) -> Callable[[Callable[..., Element]], Callable[..., Element]]:
    """Register a function from a directive's arguments, less their `$`, to its element.

    Attributes named among the arguments are left out of `@attrs`.
    """
    return lambda make: _DIRECTIVES.setdefault(name, make)


def result_group(op: Op, name: str) -> list[Value]:
    groups = op.definition.results
    index = next(i for i, group in enumerate(groups) if group.name == name)
    spare = len(op.results) - len(groups)
    start = index + (spare if any(group.arity for group in groups[:index]) else 0)
    return op.results[start : start + 1 + (spare if groups[index].arity else 0)]


def values_of(op: Op, name: str) -> list[Value]:
    return op.group(name) if name in op.definition.group_index else result_group(op, name)


def parse_with(parser: Parser, op_name: str, format_: str) -> None:
    """Read part of an op by a format, from a hand-written `parse`."""
    declaration = lookup(op_name)
    assert isinstance(declaration, Declaration)
    compile_format(declaration, format_).parse(parser)


def print_with(printer: Printer, op: Op, format_: str) -> None:
    assert isinstance(op.definition, Declaration)
    compile_format(op.definition, format_).print(printer, op)


@cache
def compile_format(declaration: Declaration, format_: str) -> Element:
    spelt = format_.replace("(", " ").replace(")", " ").replace(",", " ").replace("~", " ").split()
    shown = frozenset(word[1:] for word in spelt if word[0] == "$")
    return _sequence(_elements(declaration, iter(format_.split()), shown)[0])


def _elements(
    declaration: Declaration, words: Iterator[str], shown: frozenset[str]
) -> tuple[list[Element], str]:
    """With the word that ended them."""
    elements: list[Element] = []
    for word in words:
        if word in ("|]", "||"):
            return elements, word
        if word[0] == "~":
            elements.append(_GLUE)
            word = word[1:]
        if word == "[|":
            present, closer = _elements(declaration, words, shown)
            absent = _elements(declaration, words, shown)[0] if closer == "||" else []
            elements.append(_optional(present, absent))
        else:
            elements.append(_element(declaration, word, shown))
    return elements, ""


def _element(declaration: Declaration, word: str, shown: frozenset[str]) -> Element:
    if word in ("@attrs", "@attributes"):
        keyword = word == "@attributes"

        def parse(p: Parser) -> None:
            if p.words[p.position] not in ("<", "{", "attributes"):
                return
            if p.word == "<" and p.peek() in declaration.attrs:
                p.attrs.update(p.dictionary("<"))  # Releases after 22 set their own apart so.
            p.attr_dict(keyword)

        return Element(parse, lambda out, op: out.attr_dict(op, shown, keyword))
    if word[0] == "@":
        name, _, arguments = word[1:].removesuffix(")").partition("(")
        return _DIRECTIVES[name](*(a.removeprefix("$") for a in arguments.split(",") if a))
    if word.startswith("type($"):
        return _types(declaration, word[6:-1])
    if word[0] != "$":
        return _token(word)
    name = word[1:]
    if name in declaration.group_index:
        return _operands(name, declaration.operands[declaration.group_index[name]].arity)
    if name in declaration.attrs:
        return _attribute(declaration, name)
    return _region(declaration.regions.index(name))


_GLUE = Element(lambda _: None, lambda out, _: out.glue())


def _sequence(elements: list[Element]) -> Element:
    steps = [element.parse for element in elements if element is not _GLUE]

    def parse(parser: Parser) -> None:
        for step in steps:
            step(parser)

    def print_(printer: Printer, op: Op) -> None:
        for element in elements:
            element.print(printer, op)

    return Element(parse, print_)


def _optional(present: list[Element], absent: list[Element]) -> Element:
    first = next(element for element in present if element is not _GLUE)
    is_set = next(element.is_set for element in present if element.is_set)
    yes, no = _sequence(present), _sequence(absent)
    return Element(
        lambda p: (yes if first.starts(p) else no).parse(p),
        lambda out, op: (yes if is_set(op) else no).print(out, op),
        first.starts,
        is_set,
    )


def _token(word: str) -> Element:
    def parse(p: Parser) -> None:
        if p.words[p.position] != word:
            p.expected(f"'{word}'")
        p.position += 1

    return Element(parse, lambda out, _: out.word(word), lambda p: p.word == word)


def _operands(name: str, arity: str) -> Element:
    def parse(p: Parser) -> None:
        if arity == "*":
            p.operands[name] = p.operand_list()
        elif not arity or p.word == "%":
            p.operands[name] = [p.operand()]

    return Element(
        parse,
        lambda out, op: out.values(op.group(name)),
        lambda p: p.word == "%",
        lambda op: bool(op.group(name)),
    )


def _types(declaration: Declaration, name: str) -> Element:
    arity = next(g.arity for g in declaration.groups if g.name == name)

    def parse(p: Parser) -> None:
        if not arity or p.at_type() or p.operands.get(name):
            p.types[name] = p.type_list() if arity == "*" else [p.type()]

    return Element(
        parse,
        lambda out, op: out.types(value.type for value in values_of(op, name)),
        Parser.at_type,
        lambda op: bool(values_of(op, name)),
    )


def _attribute(declaration: Declaration, name: str) -> Element:
    kind = declaration.attrs[name]

    def parse(p: Parser) -> None:
        p.attrs[name] = kind.parse(p)

    def print_(out: Printer, op: Op) -> None:
        value = op.attrs.get(name, kind.default)
        if value is not None:
            out.word(kind.show(value) if kind.show else out.text_of(value))

    return Element(
        parse, print_, kind.starts, lambda op: op.attrs.get(name, kind.default) != kind.default
    )


def _region(index: int) -> Element:
    return Element(
        lambda p: p.region(),
        lambda out, op: out.region(op.regions[index]),
        Parser.at_region,
        lambda op: index < len(op.regions) and bool(op.regions[index].blocks),
    )


@directive("mixed")
def _mixed(group: str, static: str, opener: str = "[") -> Element:
    """`[%i, 4]`. A third argument `paren` gives `(%i, 4)`."""
    opener, closer = ("(", ")") if opener == "paren" else ("[", "]")

    def parse(p: Parser) -> None:
        numbers, p.operands[group] = p.mixed_list(opener)
        p.attrs[static] = DenseArrayAttr(numbers)

    def print_(out: Printer, op: Op) -> None:
        items = mix(op.ints(static), op.group(group))
        shown = (str(item) if isinstance(item, int) else out.name(item) for item in items)
        out.word(f"{opener}{', '.join(shown)}{closer}")

    return Element(parse, print_, lambda p: p.word == opener, lambda op: bool(op.ints(static)))


@directive("results")
def _results(group: str) -> Element:
    """`-> types`, or nothing."""

    def parse(p: Parser) -> None:
        p.types[group] = p.arrow_types()

    return Element(parse, lambda out, op: out.arrow_types([v.type for v in values_of(op, group)]))


@directive("signature")
def _signature(*groups: str) -> Element:
    """`(types) -> types`, for these operand groups and, last, a result group."""
    *inputs, output = groups

    def parse(p: Parser) -> None:
        signature = p.function_type()
        types = list(signature.inputs)
        if len(types) != (count := sum(len(p.operands.get(name, ())) for name in inputs)):
            p.fail(f"the type lists {len(types)} operands, but the op has {count}")
        for name in inputs:
            p.types[name] = [types.pop(0) for _ in p.operands.get(name, ())]
        p.types[output] = list(signature.results)

    def print_(out: Printer, op: Op) -> None:
        operands = [value.type for name in inputs for value in op.group(name)]
        out.function_type(operands, [value.type for value in result_group(op, output)])

    return Element(parse, print_)
