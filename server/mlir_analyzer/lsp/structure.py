"""Outline, workspace symbols, folding and selection ranges."""

from __future__ import annotations

import asyncio
from itertools import islice

from lsprotocol import types

from mlir_analysis.ide.completion import matches
from mlir_analysis.ide.outline import Entry, folds, outline, selections
from mlir_analyzer.lsp.configuring import folder_uris
from mlir_analyzer.lsp.features import Features
from mlir_analyzer.lsp.scheduler import Pace
from mlir_analyzer.lsp.server import Server
from mlir_analyzer.lsp.symbol_index import SYMBOL_KINDS, flat_symbols, flatten
from mlir_analyzer.lsp.uris import path_of

features = Features()
_MAX_OPEN_SYMBOLS = 1000  # From each open document.
_MAX_CLOSED_SYMBOLS = 500  # From all other files together.
_MAX_SELECTIONS = 100  # JSON readers limit nesting.


@features.request(types.TEXT_DOCUMENT_DOCUMENT_SYMBOL, Pace.SLOW)
def document_symbols(
    server: Server, params: types.DocumentSymbolParams
) -> list[types.DocumentSymbol] | list[types.SymbolInformation]:
    document = server.document(params.text_document.uri)
    entries = outline(document.analysis)
    if not server.supports("text_document.document_symbol.hierarchical_document_symbol_support"):
        return flat_symbols(document.uri, document.positions, flatten(entries))
    spans = [span for entry, _ in flatten(entries) for span in (entry.span, entry.name_span)]
    ranges = dict(zip(spans, document.positions.ranges(spans), strict=True))

    def symbol(entry: Entry) -> types.DocumentSymbol:
        return types.DocumentSymbol(
            entry.name,
            SYMBOL_KINDS[entry.kind],
            range=ranges[entry.span],
            selection_range=ranges[entry.name_span],
            detail=entry.detail,
            children=[symbol(child) for child in entry.children],
        )

    return [symbol(entry) for entry in entries]


@features.request(types.WORKSPACE_SYMBOL)
async def workspace_symbols(
    server: Server, params: types.WorkspaceSymbolParams
) -> list[types.SymbolInformation]:
    folders = list(filter(None, map(path_of, folder_uris(server))))
    paths = await asyncio.to_thread(server.symbols.list_files, folders)
    query = params.query

    def search() -> list[types.SymbolInformation]:
        found = []
        for document in (each for each in server.documents.values() if not each.is_large_log):
            wanted = (e for e in flatten(outline(document.analysis)) if matches(query, e[0].name))
            nearest = sorted(wanted, key=lambda each: query not in each[0].name)
            found += flat_symbols(document.uri, document.positions, nearest[:_MAX_OPEN_SYMBOLS])
        opened = set(map(path_of, server.documents))
        closed = server.symbols.search(
            query,
            [path for path in paths if path not in opened],
            lambda uri: server.options.setup_for(uri).settings,
            server.encoding,
        )
        found += islice(closed, _MAX_CLOSED_SYMBOLS)
        return sorted(found, key=lambda symbol: query not in symbol.name)

    return await server.analyse(search)


@features.request(types.TEXT_DOCUMENT_FOLDING_RANGE, Pace.SLOW)
def folding_ranges(server: Server, params: types.FoldingRangeParams) -> list[types.FoldingRange]:
    document = server.document(params.text_document.uri)
    found = folds(document.analysis)
    places = document.positions.places(offset for fold in found for offset in fold.span)
    by_line: dict[int, types.FoldingRange] = {}
    for (start, end), kind, keeps_last_line in found:
        first, last = places[start][0], places[end][0] - keeps_last_line
        if last > first and first not in by_line:
            by_line[first] = types.FoldingRange(first, last, kind=kind)
    return [by_line[line] for line in sorted(by_line)]


@features.request(types.TEXT_DOCUMENT_SELECTION_RANGE)
def selection_ranges(
    server: Server, params: types.SelectionRangeParams
) -> list[types.SelectionRange | None]:
    document, found = server.document(params.text_document.uri), []
    for position in params.positions:
        spans = selections(document.analysis, document.positions.offset_of(position))
        chain = None
        for span in reversed(spans[:_MAX_SELECTIONS]):
            chain = types.SelectionRange(document.positions.range(span), parent=chain)
        found.append(chain)
    return found
