"""Semantic tokens."""

from __future__ import annotations

from lsprotocol import types

from mlir_analyzer.lsp.features import Features
from mlir_analyzer.lsp.scheduler import Pace
from mlir_analyzer.lsp.server import Server
from mlir_analyzer.lsp.token_cache import LEGEND

features = Features()


@features.request(types.TEXT_DOCUMENT_SEMANTIC_TOKENS_FULL, Pace.SLOW, LEGEND)
@features.request(types.TEXT_DOCUMENT_SEMANTIC_TOKENS_FULL_DELTA, Pace.SLOW, LEGEND)
def all_tokens(
    server: Server, params: types.SemanticTokensParams | types.SemanticTokensDeltaParams
) -> types.SemanticTokens | types.SemanticTokensDelta:
    document = server.document(params.text_document.uri)
    return document.tokens.since(document.text, getattr(params, "previous_result_id", None))


@features.request(types.TEXT_DOCUMENT_SEMANTIC_TOKENS_RANGE, options=LEGEND)
def tokens_in_range(
    server: Server, params: types.SemanticTokensRangeParams
) -> types.SemanticTokens:
    document = server.document(params.text_document.uri)
    first, last = params.range.start.line, params.range.end.line + bool(params.range.end.character)
    start, end = map(document.positions.lines.line_start, (first, last))
    return document.tokens.in_lines(document.text[start:end], first)
