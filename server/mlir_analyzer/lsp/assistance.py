"""Hover, completion, inlay hints, code lenses and formatting."""

from __future__ import annotations

from typing import Any

from lsprotocol import types
from lsprotocol.types import CompletionItemKind as ItemKind
from pygls.exceptions import JsonRpcContentModified

from mlir_analysis.cancellation import checkpoint
from mlir_analysis.engine.unit import Unit
from mlir_analysis.findings import Span
from mlir_analysis.ide import completion, hover
from mlir_analysis.ide.fixes import edits_between
from mlir_analysis.ide.formatting import format_text
from mlir_analysis.ide.functions import find_function, functions_with_bodies, memory_of, show_totals
from mlir_analysis.ide.hints import hints_in
from mlir_analysis.ide.markdown import as_plain_text
from mlir_analysis.ide.verdicts import unless_broken
from mlir_analysis.ir.interfaces import symbol_name
from mlir_analyzer.lsp.arguments import Fields
from mlir_analyzer.lsp.command_names import SHOW_MEMORY, command, function_commands
from mlir_analyzer.lsp.compiling.offers import compile_commands
from mlir_analyzer.lsp.documents import OpenDocument
from mlir_analyzer.lsp.features import Features
from mlir_analyzer.lsp.scheduler import NeedsPipeline, Pace
from mlir_analyzer.lsp.server import Server

features = Features()
_QUICK_FUNCTION = 40_000  # Characters for which a hover can wait for the pipeline.
_MAX_INDENT = 16
_ITEM_KINDS = {
    completion.Kind.OP: ItemKind.Keyword,
    completion.Kind.VALUE: ItemKind.Variable,
    completion.Kind.SYMBOL: ItemKind.Function,
    completion.Kind.ALIAS: ItemKind.Constant,
    completion.Kind.BLOCK: ItemKind.Reference,
    completion.Kind.TYPE: ItemKind.Struct,
}


@features.request(types.TEXT_DOCUMENT_HOVER)
def hover_at(server: Server, params: types.HoverParams) -> types.Hover | None:
    def facts_of(unit: Unit) -> Any:
        known = unit.known_facts()
        if known is not None or unit.function.length > _QUICK_FUNCTION:
            return known
        if server.scheduler.is_mid_work:
            raise NeedsPipeline
        return hover.bufferization_facts(unit)

    document, offset = server.at(params)
    found = hover.hover(document.analysis, offset, facts_of)
    if found is None:
        return None
    if types.MarkupKind.Markdown in (server.supports("text_document.hover.content_format") or ()):
        contents = types.MarkupContent(types.MarkupKind.Markdown, found.markdown)
    else:
        contents = types.MarkupContent(types.MarkupKind.PlainText, as_plain_text(found.markdown))
    return types.Hover(contents, document.positions.range(found.span))


@features.request(
    types.TEXT_DOCUMENT_COMPLETION,
    options=types.CompletionOptions(trigger_characters=list("%@#!^.")),
)
def complete(server: Server, params: types.CompletionParams) -> types.CompletionList:
    document, offset = server.at(params)
    found = completion.complete(document.analysis, offset)
    replaced = document.positions.range(found.replaced)
    has_snippets = server.supports("text_document.completion.completion_item.snippet_support")
    # A client that lists no kinds knows only those of the first version of LSP.
    has_all_kinds = server.supports("text_document.completion.completion_item_kind.value_set")
    items = []
    for rank, item in enumerate(found.items):
        snippet, kind = item.snippet if has_snippets else None, _ITEM_KINDS[item.kind]
        items.append(
            types.CompletionItem(
                item.label,
                kind=kind if has_all_kinds or kind <= ItemKind.Reference else ItemKind.Value,
                detail=item.detail,
                sort_text=f"{rank:04}",
                text_edit=types.TextEdit(replaced, snippet or item.label),
                insert_text_format=types.InsertTextFormat.Snippet if snippet else None,
            )
        )
    return types.CompletionList(is_incomplete=not found.is_complete, items=items)


@features.request(types.TEXT_DOCUMENT_INLAY_HINT, Pace.SLOW)
def inlay_hints(server: Server, params: types.InlayHintParams) -> list[types.InlayHint]:
    document = server.document(params.text_document.uri)
    span, kinds = document.positions.span_of(params.range), document.setup.hints
    hints = hints_in(document.analysis, span, kinds) if kinds else []
    ranges = document.positions.ranges((hint.offset, hint.offset) for hint in hints)
    return [
        types.InlayHint(at.start, hint.label, tooltip=hint.tooltip, padding_left=True)
        for hint, at in zip(hints, ranges, strict=True)
    ]


@features.request(types.TEXT_DOCUMENT_CODE_LENS, Pace.SLOW)
def code_lenses(server: Server, params: types.CodeLensParams) -> list[types.CodeLens]:
    """In a large document, figures are worked out only for the lenses that are shown."""
    document = server.document(params.text_document.uri)
    units = functions_with_bodies(document.analysis) if document.setup.code_lens else []
    ranges = document.positions.ranges(Span(u.function.start, u.function.start) for u in units)
    lenses = []
    for line, each in compile_commands(server, document) if document.setup.code_lens else ():
        at = types.Position(line, 0)
        lenses.append(types.CodeLens(types.Range(at, at), each))
    for unit, range_ in zip(units, ranges, strict=True):
        checkpoint()
        line = range_.start.line
        commands = function_commands(server, document, unit, line)
        lenses += [types.CodeLens(range_, each) for each in commands]
        if document.is_small:
            lenses.append(types.CodeLens(range_, _figures(document, unit, line)))
        else:
            data = {"uri": document.uri, "function": symbol_name(unit.function)}
            lenses.append(types.CodeLens(range_, data=data))
    return lenses


@features.request(types.CODE_LENS_RESOLVE, Pace.PERSISTENT)
def resolve_code_lens(server: Server, lens: types.CodeLens) -> types.CodeLens:
    data, line = Fields(lens.data), lens.range.start.line
    document = server.document(data.get("uri", None, str))
    unit = find_function(document.analysis, data.get("function", None, str), line)
    if unit is None:
        raise JsonRpcContentModified("the function has gone")
    return types.CodeLens(lens.range, _figures(document, unit, line))


def _figures(document: OpenDocument, unit: Unit, line: int) -> types.Command:
    title = "Not analysed: it has errors"
    with unless_broken(unit):
        if report := memory_of(unit):
            title = show_totals(report.totals) + (" (not bufferized)" if report.incomplete else "")
    name = symbol_name(unit.function)
    return command(title, SHOW_MEMORY, uri=document.uri, function=name, line=line)


@features.request(types.TEXT_DOCUMENT_FORMATTING, Pace.SLOW)
def format_document(server: Server, params: types.DocumentFormattingParams) -> list[types.TextEdit]:
    document, options = server.document(params.text_document.uri), params.options
    indent = " " * min(options.tab_size or 2, _MAX_INDENT) if options.insert_spaces else "\t"
    return document.text_edits(edits_between(document.text, format_text(document.text, indent)))
