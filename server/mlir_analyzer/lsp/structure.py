"""Outline, workspace symbols, folding, selection ranges and semantic tokens."""

from __future__ import annotations

from collections.abc import Iterator

from lsprotocol import types
from lsprotocol.types import SymbolKind

from mlir_analysis.cancellation import checkpoint
from mlir_analysis.ide.completion import matches
from mlir_analysis.ide.highlighting import Role, tokens_of
from mlir_analysis.ide.outline import Entry, Kind, folds, outline, selections
from mlir_analyzer.lsp.connection import Encoded, Json
from mlir_analyzer.lsp.documents import OpenDocument
from mlir_analyzer.lsp.positions import width
from mlir_analyzer.lsp.registry import Pace, request
from mlir_analyzer.lsp.session import Session

_SYMBOL_KINDS = {
    Kind.SECTION: SymbolKind.Namespace,
    Kind.MODULE: SymbolKind.Module,
    Kind.FUNCTION: SymbolKind.Function,
    Kind.GLOBAL: SymbolKind.Variable,
    Kind.ATTRIBUTE_ALIAS: SymbolKind.Constant,
    Kind.TYPE_ALIAS: SymbolKind.Class,
}
_MAX_WORKSPACE_SYMBOLS = 1000
_MAX_SELECTIONS = 100  # JSON readers limit nesting.
_TOKEN_TYPES = {role: index for index, role in enumerate(Role)}
_TOKENS = {
    "legend": {"tokenTypes": list(Role), "tokenModifiers": ["declaration"]},
    "full": True,
    "range": True,
}


def _flatten(entries: list[Entry], container: str = "") -> Iterator[tuple[Entry, str]]:
    for entry in entries:
        yield entry, container
        yield from _flatten(entry.children, entry.name)


def _informations(document: OpenDocument, found: list[tuple[Entry, str]]) -> list[Json]:
    ranges = document.positions.ranges(entry.span for entry, _ in found)
    return [
        {
            "name": entry.name,
            "kind": _SYMBOL_KINDS[entry.kind],
            "location": {"uri": document.uri, "range": range_},
            "containerName": container,
        }
        for (entry, container), range_ in zip(found, ranges, strict=True)
    ]


@request(types.TEXT_DOCUMENT_DOCUMENT_SYMBOL, Pace.SLOW, documentSymbolProvider=True)
def document_symbols(session: Session, params: types.DocumentSymbolParams) -> list[Json]:
    document = session.document(params.text_document.uri)
    entries = outline(document.analysis)
    if not session.supports("textDocument.documentSymbol.hierarchicalDocumentSymbolSupport"):
        return _informations(document, list(_flatten(entries)))
    spans = [span for entry, _ in _flatten(entries) for span in (entry.span, entry.name_span)]
    ranges = dict(zip(spans, document.positions.ranges(spans), strict=True))

    def symbol(entry: Entry) -> Json:
        return {
            "name": entry.name,
            "detail": entry.detail,
            "kind": _SYMBOL_KINDS[entry.kind],
            "range": ranges[entry.span],
            "selectionRange": ranges[entry.name_span],
            "children": [symbol(child) for child in entry.children],
        }

    return [symbol(entry) for entry in entries]


@request(types.WORKSPACE_SYMBOL, Pace.PERSISTENT, workspaceSymbolProvider=True)
def workspace_symbols(session: Session, params: types.WorkspaceSymbolParams) -> list[Json]:
    found = []
    for document in session.documents.values():
        entries = _flatten(outline(document.analysis))
        wanted = (each for each in entries if matches(params.query, each[0].name))
        nearest = sorted(wanted, key=lambda each: params.query not in each[0].name)
        found += _informations(document, nearest[:_MAX_WORKSPACE_SYMBOLS])
    return found


@request(types.TEXT_DOCUMENT_FOLDING_RANGE, Pace.SLOW, foldingRangeProvider=True)
def folding_ranges(session: Session, params: types.FoldingRangeParams) -> list[Json]:
    document = session.document(params.text_document.uri)
    found = folds(document.analysis)
    places = document.positions.places(offset for fold in found for offset in fold.span)
    by_line: dict[int, Json] = {}
    for (start, end), kind, keeps_last_line in found:
        first, last = places[start][0], places[end][0] - keeps_last_line
        if last > first and first not in by_line:
            by_line[first] = {"startLine": first, "endLine": last} | (
                {"kind": kind} if kind else {}
            )
    return [by_line[line] for line in sorted(by_line)]


@request(types.TEXT_DOCUMENT_SELECTION_RANGE, selectionRangeProvider=True)
def selection_ranges(session: Session, params: types.SelectionRangeParams) -> list[Json]:
    document, found = session.document(params.text_document.uri), []
    for position in params.positions:
        spans = selections(document.analysis, document.positions.offset_of(position))
        chain: Json = {}
        for span in reversed(spans[:_MAX_SELECTIONS]):
            chain = {"range": document.positions.range(span)} | ({"parent": chain} if chain else {})
        found.append(chain)
    return found


@request(types.TEXT_DOCUMENT_SEMANTIC_TOKENS_FULL, Pace.SLOW, semanticTokensProvider=_TOKENS)
def all_tokens(session: Session, params: types.SemanticTokensParams) -> Encoded:
    document = session.document(params.text_document.uri)
    lines = document.text.split("\n")
    found = _encode_tokens(document, lines, 0, document.token_cache)
    if len(document.token_cache) > 1.1 * len(lines):
        document.token_cache = {line: document.token_cache[line] for line in lines}
    return found


@request(types.TEXT_DOCUMENT_SEMANTIC_TOKENS_RANGE)
def tokens_in_range(session: Session, params: types.SemanticTokensRangeParams) -> Encoded:
    document = session.document(params.text_document.uri)
    first, last = params.range.start.line, params.range.end.line + bool(params.range.end.character)
    start, end = map(document.positions.lines.line_start, (first, last))
    return _encode_tokens(document, document.text[start:end].split("\n"), first, {})


def _encode_tokens(
    document: OpenDocument, lines: list[str], skipped: int, cache: dict[str, str]
) -> Encoded:
    """Tokens are relative to the one before, so a line's are the same wherever it moves."""
    parts = []
    for number, line in enumerate(lines):
        if not number % 256:
            checkpoint()
        tokens = cache.get(line)
        if tokens is None:
            tokens = cache[line] = _encode_line(line, document.encoding)
        if tokens:
            parts.append(f"{skipped},{tokens}")
            skipped = 0
        skipped += 1
    return Encoded(f'{{"data":[{",".join(parts)}]}}')


def _encode_line(line: str, encoding: str) -> str:
    """Without the first token's line number."""
    parts, previous, is_ascii = [], 0, line.isascii()
    for start, end, role, defines in tokens_of(line):
        gap = start - previous if is_ascii else width(line[previous:start], encoding)
        length = end - start if is_ascii else width(line[start:end], encoding)
        parts.append(f"{gap},{length},{_TOKEN_TYPES[role]},{defines:d}")
        previous = start
    return ",0,".join(parts)
