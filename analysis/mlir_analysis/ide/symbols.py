"""Where symbols are defined and mentioned."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

from mlir_analysis.assembly.semantics import symbol_text
from mlir_analysis.cancellation import checkpoint
from mlir_analysis.errors import ParseError
from mlir_analysis.findings import Span
from mlir_analysis.ide.words import words_in
from mlir_analysis.ir.attributes import SymbolRefAttr
from mlir_analysis.ir.core import Op
from mlir_analysis.ir.definition import Trait
from mlir_analysis.ir.interfaces import symbol_name
from mlir_analysis.reader.section import Section
from mlir_analysis.reader.spans import own_text_spans

_GENERIC_NAME = re.compile(r"sym_name\s*=\s*\Z")


class Mention(NamedTuple):
    span: Span  # With its `@`; in generic form a definition is a plain string.
    path: tuple[str, ...]  # For the `@b` of `@a::@b`, both names.
    is_definition: bool


def mentions_in(text: str, op: Op) -> Iterator[Mention]:
    undefined = symbol_name(op)
    for start, end in own_text_spans(op):
        path: tuple[str, ...] = ()
        previous = start
        for word in words_in(text, start, end):
            gap = text[previous : word.span.start]
            if word.kind == "symbol":
                path = (
                    (*path, name_spelt(word.text))
                    if gap.strip() == "::"
                    else (name_spelt(word.text),)
                )
                previous = word.span.end
                defines = path == (undefined,) and not op.template.generic
                undefined = None if defines else undefined
                yield Mention(word.span, path, defines)
            elif word.kind == "string" and undefined and _GENERIC_NAME.search(gap[-40:]):
                yield Mention(word.span, (undefined,), True)
                undefined = None


def name_spelt(spelt: str) -> str:
    try:
        return symbol_text(spelt)
    except ParseError:
        return spelt[1:]


def definition_of(text: str, op: Op) -> Span | None:
    return next((m.span for m in mentions_in(text, op) if m.is_definition), None)


def target_of(section: Section, user: Op, mention: Mention) -> Op | None:
    return user if mention.is_definition else section.resolve(SymbolRefAttr(*mention.path), user)


def mentions_of(text: str, section: Section, name: str) -> Iterator[tuple[Op, Mention]]:
    """Of any symbol with this name."""
    spelt = name if name.isidentifier() else ""
    for op in section.root.walk()[1:]:
        masked = op.template.text
        if spelt in masked and ("@" in masked or "sym_name" in masked):
            checkpoint()
            yield from ((op, m) for m in mentions_in(text, op) if m.path[-1] == name)


def symbols_in_reach(section: Section, user: Op) -> dict[str, Op]:
    found: dict[str, Op] = {}
    for table in (user, *user.ancestors()):
        if table.has(Trait.SYMBOL_TABLE) or not (table.kind or table.has(Trait.FUNCTION)):
            found = section.symbols_in(table) | found
        if table.has(Trait.SYMBOL_TABLE):
            break
    return found
