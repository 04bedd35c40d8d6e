"""Format directives that IREE's ops share, and tolerance for the forms of its other releases."""

import re
from typing import Unpack

from mlir_analysis.assembly.declaration import Declaration, Fields, define, require
from mlir_analysis.assembly.format import Element, directive, parse_with, values_of
from mlir_analysis.assembly.parser import Parser
from mlir_analysis.assembly.printer import Printer
from mlir_analysis.errors import ParseError, Unmodelled
from mlir_analysis.ir.attributes import ArrayAttr, DenseArrayAttr, as_ints
from mlir_analysis.ir.core import Op, Value
from mlir_analysis.ir.definition import Trait
from mlir_analysis.ir.interfaces import mix
from mlir_analysis.wording import counted


def drifting(name: str, format_: str) -> Fields:
    """The fields for an op whose syntax has changed between IREE's releases.

    Text that doesn't fit the format may be another release's, so it is opaque and no error.
    """

    def parse(p: Parser) -> None:
        try:
            parse_with(p, name, format_)
        except ParseError:
            raise Unmodelled from None

    return Fields(format=format_, parse=parse)


def define_host_op(
    name: str, summary: str, operands: str = "", results: str = "", **fields: Unpack[Fields]
) -> None:
    """An op of the code around dispatches, whose format may drift."""
    fields["traits"] = fields.get("traits", 0) | Trait.HOST
    define(name, summary, operands, results, **fields | drifting(name, fields["format"]))


@directive("properties")
def _properties(*names: str) -> Element:
    """These attributes in `<...>`, then the others. Up to IREE 3.13 all shared one dictionary.

    The op is printed as its own text had them, since no release takes both forms.
    """
    in_brackets = re.compile(rf"\s<\s*(?:{'|'.join(names)})\b")

    def parse(p: Parser) -> None:
        if p.word == "<":
            p.attrs.update(p.dictionary("<"))
        p.attr_dict()

    def print_(out: Printer, op: Op) -> None:
        assert isinstance(op.definition, Declaration)
        shown = op.definition.attrs.keys() - set(names)
        if op.template.generic or in_brackets.search(op.template.text):
            entries = (out.dictionary({n: op.attrs[n]})[1:-1] for n in names if n in op.attrs)
            # A number here takes no type.
            if listed := ", ".join(entry.removesuffix(" : i64") for entry in entries):
                out.word(f"<{listed}>")
            shown.update(names)
        out.attr_dict(op, shown)

    return Element(parse, print_)


@directive("listed")
def _listed(keyword: str, *groups: str) -> Element:
    """`keyword(%a, %b : t, u)`. A group marked `?` or `*` takes what the others leave over."""
    names = [group.rstrip("?*") for group in groups]
    fixed = sum(group[-1] not in "?*" for group in groups)

    def parse(p: Parser) -> None:
        p.expect(keyword, "(")
        slots, types = p.typed_operands()
        p.expect(")")
        given = f"`{keyword}` has {counted(len(slots), 'value')}"
        require(len(slots) == len(types), f"{given}, but {counted(len(types), 'type')}")
        spare = len(slots) - fixed
        require(spare >= 0, f"{given}, but needs {fixed}")
        for group, name in zip(groups, names, strict=True):
            size = {"*": spare, "?": min(spare, 1)}.get(group[-1], 1)
            spare -= size if group != name else 0
            p.operands[name], slots = slots[:size], slots[size:]
            p.types[name], types = types[:size], types[size:]
        if slots:
            raise Unmodelled

    def values(op: Op) -> list[Value]:
        return [value for name in names for value in op.group(name)]

    def print_(out: Printer, op: Op) -> None:
        out.word(f"{keyword}(")
        out.typed_values(values(op))
        out.word(")")

    return Element(parse, print_, lambda p: p.word == keyword, lambda op: bool(values(op)))


@directive("nested_mixed")
def _nested_mixed(group: str, static: str) -> Element:
    """`[[2], [%n, 32]]`"""

    def parse(p: Parser) -> None:
        rows = p.enclosed("[", p.mixed_list)
        p.attrs[static] = ArrayAttr(DenseArrayAttr(numbers) for numbers, _ in rows)
        p.operands[group] = [slot for _, slots in rows for slot in slots]

    def print_(out: Printer, op: Op) -> None:
        values = iter(op.group(group))
        rows = (mix(as_ints(row) or (), values) for row in op.attr(static, ArrayAttr).items)
        shown = (
            ", ".join(str(n) if isinstance(n, int) else out.name(n) for n in row) for row in rows
        )
        out.word(f"[{', '.join(f'[{row}]' for row in shown)}]")

    return Element(parse, print_)


@directive("encoded")
def _encoded(encoding: str, group: str) -> Element:
    """The type that the host sees, then `as` and the program's own if that differs."""

    def parse(p: Parser) -> None:
        outside = p.attrs[encoding] = p.type()
        p.types[group] = [p.type() if p.accept("as") else outside]

    def print_(out: Printer, op: Op) -> None:
        outside, (value,) = op.attrs[encoding], values_of(op, group)
        out.word(out.text_of(outside))
        if value.type is not outside:
            out.word(f"as {out.text_of(value.type)}")

    return Element(parse, print_)
