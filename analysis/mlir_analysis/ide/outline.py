"""The shape of a document: its outline, what folds, and what a selection grows to."""

from __future__ import annotations

import re
from collections.abc import Iterator
from enum import Enum, auto
from typing import NamedTuple

from mlir_analysis.cancellation import checkpoint
from mlir_analysis.engine.document import Document
from mlir_analysis.findings import Span
from mlir_analysis.ide.markdown import shorten
from mlir_analysis.ide.symbols import definition_of
from mlir_analysis.ide.words import word_at
from mlir_analysis.ir.attributes import show_name
from mlir_analysis.ir.core import Op
from mlir_analysis.ir.definition import Trait
from mlir_analysis.ir.interfaces import symbol_name
from mlir_analysis.ir.template import ALIAS
from mlir_analysis.reader.section import Section
from mlir_analysis.reader.spans import head_span, op_span, own_text_spans
from mlir_analysis.syntax.masking import clean, reveal

_MAX_DETAIL = 120
_MAX_OUTLINE_DEPTH = 50
_MAX_BRACKETED = 20_000
_COMMENT_LINES = re.compile(r"^(?:[ \t]*+//(?! -----)[^\n]*+\n){2,}", re.MULTILINE)
_BRACKET = re.compile(r"->|[<>]=|[(\[{<>}\])]")


class Kind(Enum):
    SECTION = auto()
    MODULE = auto()
    FUNCTION = auto()
    GLOBAL = auto()
    ATTRIBUTE_ALIAS = auto()
    TYPE_ALIAS = auto()


class Entry(NamedTuple):
    name: str
    kind: Kind
    detail: str
    span: Span
    name_span: Span
    children: list[Entry]


def dump_title(section: Section) -> str:
    assert section.dump is not None
    return f"{section.dump.when} {section.dump.pass_name}" + " (failed)" * section.dump.failed


def marker_span(document: Document, section: Section) -> Span:
    start = section.root.offset + section.marker_offset
    return Span(start, start + len(document.lines.line_text(document.lines.line_of(start))))


def outline(document: Document) -> list[Entry]:
    found = []
    for section in document.source.sections:
        entries = list(_entries(document.text, section.root, 0))
        if section.dump is not None:
            marker = marker_span(document, section)
            end = max(
                marker.end, op_span(section.root).end - 1, *(e.span.end for e in entries[-1:])
            )
            entries = [
                Entry(
                    dump_title(section), Kind.SECTION, "", Span(marker.start, end), marker, entries
                )
            ]
        found += entries
    return found


def _entries(text: str, parent: Op, depth: int) -> Iterator[Entry]:
    checkpoint()
    for op in (op for region in parent.regions for block in region.blocks for op in block.ops):
        name = symbol_name(op)
        is_searched = op.regions and not op.has(Trait.FUNCTION) and depth < _MAX_OUTLINE_DEPTH
        children = list(_entries(text, op, depth + 1)) if is_searched else []
        if op.name == ALIAS:
            alias, _, value = op.template.text[: 2 * _MAX_DETAIL].partition("=")
            kind = Kind.TYPE_ALIAS if alias[0] == "!" else Kind.ATTRIBUTE_ALIAS
            # A file with debug information has a location alias for every op.
            if not value.lstrip().startswith("loc("):
                yield Entry(
                    alias.strip(), kind, _detail(value), op_span(op), head_span(text, op), []
                )
        elif name is not None or op.kind == "builtin.module":
            kind = (
                Kind.FUNCTION
                if op.has(Trait.FUNCTION)
                else Kind.MODULE
                if op.regions
                else Kind.GLOBAL
            )
            type_ = op.attrs.get("function_type") or op.attrs.get("type")
            detail = _detail(type_.text if type_ else op.name)
            where = definition_of(text, op) or head_span(text, op)
            title = "module" if name is None else f"@{show_name(name)}"
            yield Entry(title, kind, detail, op_span(op), where, children)
        else:
            yield from children


def _detail(text: str) -> str:
    return shorten(" ".join(reveal(text).split()), _MAX_DETAIL)


class Fold(NamedTuple):
    span: Span
    kind: str | None = None  # "comment", or "region" for a section.
    keeps_last_line: bool = False  # It holds the closing brace.


def folds(document: Document) -> list[Fold]:
    text, sections = document.text, document.source.sections
    found = [Fold(Span(m.start(), m.end() - 1), "comment") for m in _COMMENT_LINES.finditer(text)]
    for section in sections:
        start, end = op_span(section.root)
        if section is not sections[0]:
            found.append(Fold(Span(start + section.marker_offset, max(end - 1, 0)), "region"))
        _add_folds(section.root, start, found)
    return found


def _add_folds(parent: Op, origin: int, found: list[Fold]) -> None:
    checkpoint()
    for region in parent.regions:
        if region.length and parent.block is not None:
            start = origin + region.offset
            found.append(Fold(Span(start, start + region.length - 1), keeps_last_line=True))
        for block in region.blocks:
            op = block.first
            if len(region.blocks) > 1 and block.label is not None and block.last is not None:
                end = origin + block.last.offset + block.last.length
                found.append(Fold(Span(origin + block.label.offset, end)))
            while op is not None:
                if op.regions:
                    _add_folds(op, origin + op.offset, found)
                elif "\n" in op.template.text:
                    found.append(Fold(Span(origin + op.offset, origin + op.offset + op.length)))
                op = op.next


def selections(document: Document, offset: int) -> list[Span]:
    """From the word outwards; each holds the one before."""
    text, statement = document.text, document.source.statement_at(offset)
    word = word_at(text, offset)
    spans = [word.span] if word else []
    if statement.block is not None:
        spans += _brackets_around(text, statement, offset)
    for op in (statement, *statement.ancestors()):
        start = op.start
        spans += [
            Span(start + r.offset, start + r.offset + r.length) for r in op.regions if r.length
        ]
        spans.append(op_span(op))
    found = [Span(offset, offset)]
    for span in [*spans, Span(0, len(text))]:
        if span != found[-1] and span.start <= found[-1].start and span.end >= found[-1].end:
            found.append(span)
    return found[1:] or found


def _brackets_around(text: str, op: Op, offset: int) -> Iterator[Span]:
    for start, end in own_text_spans(op):
        if start <= offset <= end < start + _MAX_BRACKETED:
            opened = []
            for match in _BRACKET.finditer(clean(text[start:end])):
                if match[0] in "([{<":
                    opened.append(start + match.start())
                elif len(match[0]) == 1 and opened:
                    first, last = opened.pop(), start + match.end()
                    yield from (
                        (Span(first + 1, last - 1), Span(first, last))
                        if first <= offset < last
                        else ()
                    )
