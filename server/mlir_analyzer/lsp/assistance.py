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
from mlir_analysis.ide.verdicts import unless_broken
from mlir_analysis.ir.interfaces import symbol_name
from mlir_analyzer.lsp.command_names import SHOW_PIPELINE, command, function_commands
from mlir_analyzer.lsp.connection import Json
from mlir_analyzer.lsp.documents import OpenDocument
from mlir_analyzer.lsp.registry import NeedsPipeline, Pace, request
from mlir_analyzer.lsp.session import Session, dig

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


@request(types.TEXT_DOCUMENT_HOVER, hoverProvider=True)
def hover_at(session: Session, params: types.HoverParams) -> Json | None:
    def facts_of(unit: Unit) -> Any:
        known = unit.known_facts()
        if known is not None or unit.function.length > _QUICK_FUNCTION:
            return known
        if session.is_mid_work:
            raise NeedsPipeline
        return hover.bufferization_facts(unit)

    document, offset = session.at(params)
    found = hover.hover(document.analysis, offset, facts_of)
    if found is None:
        return None
    contents = {"kind": types.MarkupKind.Markdown, "value": found.markdown}
    return {"contents": contents, "range": document.positions.range(found.span)}


@request(types.TEXT_DOCUMENT_COMPLETION, completionProvider={"triggerCharacters": list("%@#!^.")})
def complete(session: Session, params: types.CompletionParams) -> Json:
    document, offset = session.at(params)
    found = completion.complete(document.analysis, offset)
    replaced = document.positions.range(found.replaced)
    has_snippets = session.supports("textDocument.completion.completionItem.snippetSupport")
    items = []
    for rank, item in enumerate(found.items):
        snippet = item.snippet if has_snippets else None
        items.append(
            {
                "label": item.label,
                "kind": _ITEM_KINDS[item.kind],
                "detail": item.detail,
                "sortText": f"{rank:04}",
                "textEdit": {"range": replaced, "newText": snippet or item.label},
            }
            | ({"insertTextFormat": types.InsertTextFormat.Snippet} if snippet else {})
        )
    return {"isIncomplete": not found.is_complete, "items": items}


@request(types.TEXT_DOCUMENT_INLAY_HINT, Pace.SLOW, inlayHintProvider=True)
def inlay_hints(session: Session, params: types.InlayHintParams) -> list[Json]:
    document, kinds = session.document(params.text_document.uri), session.options.hints
    span = document.positions.span_of(params.range)
    hints = hints_in(document.analysis, span, kinds) if kinds else []
    ranges = document.positions.ranges((hint.offset, hint.offset) for hint in hints)
    return [
        {"position": at["start"], "label": hint.label, "tooltip": hint.tooltip, "paddingLeft": True}
        for hint, at in zip(hints, ranges, strict=True)
    ]


@request(types.TEXT_DOCUMENT_CODE_LENS, Pace.SLOW, codeLensProvider={"resolveProvider": True})
def code_lenses(session: Session, params: types.CodeLensParams) -> list[Json]:
    """In a large document, figures are worked out only for the lenses that are shown."""
    document = session.document(params.text_document.uri)
    units = functions_with_bodies(document.analysis) if session.options.code_lens else []
    ranges = document.positions.ranges(Span(u.function.start, u.function.start) for u in units)
    lenses: list[Json] = []
    for unit, range_ in zip(units, ranges, strict=True):
        checkpoint()
        line = range_["start"]["line"]
        commands = function_commands(session, document, unit, line)
        lenses += [{"range": range_, "command": each} for each in commands]
        if document.is_small:
            lenses.append({"range": range_, "command": _figures(document, unit, line)})
        else:
            data = {"uri": document.uri, "function": symbol_name(unit.function)}
            lenses.append({"range": range_, "data": data})
    return lenses


@request(types.CODE_LENS_RESOLVE, Pace.PERSISTENT)
def resolve_code_lens(session: Session, lens: types.CodeLens) -> Json:
    document, line = session.document(dig(lens.data, "uri")), lens.range.start.line
    name = dig(lens.data, "function")
    unit = find_function(document.analysis, name if isinstance(name, str) else None, line)
    if unit is None:
        raise JsonRpcContentModified("the function has gone")
    at = {"line": line, "character": lens.range.start.character}
    return {"range": {"start": at, "end": at}, "command": _figures(document, unit, line)}


def _figures(document: OpenDocument, unit: Unit, line: int) -> Json:
    title = "Not analysed: it has errors"
    with unless_broken(unit):
        if report := memory_of(unit):
            title = show_totals(report.totals) + " (not bufferized)" * bool(report.incomplete)
    name = symbol_name(unit.function)
    return command(title, SHOW_PIPELINE, uri=document.uri, function=name, line=line)


@request(types.TEXT_DOCUMENT_FORMATTING, Pace.SLOW, documentFormattingProvider=True)
def format_document(session: Session, params: types.DocumentFormattingParams) -> list[Json]:
    document, options = session.document(params.text_document.uri), params.options
    indent = " " * min(options.tab_size or 2, _MAX_INDENT) if options.insert_spaces else "\t"
    return document.text_edits(edits_between(document.text, format_text(document.text, indent)))
