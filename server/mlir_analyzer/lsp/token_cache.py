"""A document's semantic tokens, kept line by line so that an edit costs what it changed."""

from __future__ import annotations

from itertools import chain, takewhile

from lsprotocol import types

from mlir_analysis.cancellation import checkpoint
from mlir_analysis.ide.highlighting import Role, tokens_of
from mlir_analyzer.lsp.positions import width

LEGEND = types.SemanticTokensLegend([role.value for role in Role], ["declaration"])
_TOKEN_TYPES = {role: index for index, role in enumerate(Role)}

# One line's tokens in LSP's encoding. Its first number counts the lines since the row before.
Row = tuple[int, ...]


class TokenCache:
    def __init__(self, encoding: str) -> None:
        self._encoding = encoding
        self._by_line: dict[str, Row] = {}  # Each as if it followed the line before.
        self._sent: list[Row] = []
        self._results = 0

    def in_lines(self, text: str, first_line: int) -> types.SemanticTokens:
        return types.SemanticTokens(_numbers(self._rows(text.split("\n"), first_line)))

    def since(
        self, text: str, result_id: str | None
    ) -> types.SemanticTokens | types.SemanticTokensDelta:
        """The tokens of the whole text: as an edit to the last result, if that is the one named."""
        lines = text.split("\n")
        old, new = self._sent, self._rows(lines, 0)
        if len(self._by_line) > 1.1 * len(lines):
            self._by_line = {line: self._by_line[line] for line in lines}
        is_known = result_id == str(self._results)
        self._sent, self._results = new, self._results + 1
        if not is_known:
            return types.SemanticTokens(_numbers(new), str(self._results))
        head = _shared_rows(old, new)
        tail = _shared_rows(old[head:][::-1], new[head:][::-1])
        start, deleted = sum(map(len, old[:head])), sum(map(len, old[head : len(old) - tail]))
        edit = types.SemanticTokensEdit(start, deleted, _numbers(new[head : len(new) - tail]))
        return types.SemanticTokensDelta([edit] if deleted or edit.data else [], str(self._results))

    def _rows(self, lines: list[str], skipped: int) -> list[Row]:
        rows = []
        for number, line in enumerate(lines):
            if not number % 256:
                checkpoint()
            row = self._by_line.get(line)
            if row is None:
                row = self._by_line[line] = self._encode(line)
            if row:
                rows.append(row if skipped == 1 else (skipped, *row[1:]))
                skipped = 0
            skipped += 1
        return rows

    def _encode(self, line: str) -> Row:
        numbers: list[int] = []
        previous, is_ascii = 0, line.isascii()
        for start, end, role, defines in tokens_of(line):
            gap = start - previous if is_ascii else width(line[previous:start], self._encoding)
            length = end - start if is_ascii else width(line[start:end], self._encoding)
            numbers += 0 if numbers else 1, gap, length, _TOKEN_TYPES[role], int(defines)
            previous = start
        return tuple(numbers)


def _numbers(rows: list[Row]) -> list[int]:
    return list(chain.from_iterable(rows))


def _shared_rows(old: list[Row], new: list[Row]) -> int:
    """How many rows at the start are the same in both."""
    return sum(takewhile(bool, map(tuple.__eq__, old, new)))
