"""Offsets to and from LSP positions, in the units that the client counts columns in."""

from __future__ import annotations

from collections.abc import Iterable

from lsprotocol import types

from mlir_analysis.cancellation import checkpoint
from mlir_analysis.findings import Span
from mlir_analysis.syntax.lines import LineIndex

_CODECS: dict[str, tuple[str, int]] = {  # Python's codec, and the bytes in one unit.
    types.PositionEncodingKind.Utf8: ("utf-8", 1),
    types.PositionEncodingKind.Utf16: ("utf-16-le", 2),
    types.PositionEncodingKind.Utf32: ("utf-32-le", 4),
}


def width(text: str, encoding: str) -> int:
    if text.isascii():
        return len(text)
    codec, unit = _CODECS[encoding]
    return len(text.encode(codec, "surrogatepass")) // unit


def _characters(text: str, units: int, encoding: str) -> int:
    """How many whole characters fit in that many units."""
    if text.isascii():
        return min(units, len(text))
    codec, unit = _CODECS[encoding]
    return len(text.encode(codec, "replace")[: units * unit].decode(codec, "ignore"))


class Positions:
    def __init__(self, lines: LineIndex, encoding: str) -> None:
        self.lines = lines
        self.encoding = encoding

    def offset(self, line: int, column: int) -> int:
        """A position past the end of its line, or of the text, stands for that end."""
        start, text = self.lines.line_start(line), self.lines.text
        # A character is at least one unit, so a huge line is read no further than the column.
        head, newline, _ = text[start : start + column + 1].partition("\n")
        return start + _characters(
            head.removesuffix("\r") if newline else head, column, self.encoding
        )

    def offset_of(self, position: types.Position) -> int:
        return self.offset(position.line, position.character)

    def span_of(self, range_: types.Range) -> Span:
        return Span(*sorted((self.offset_of(range_.start), self.offset_of(range_.end))))

    def place(self, offset: int) -> tuple[int, int]:
        text = self.lines.text
        offset = max(0, min(offset, len(text)))
        line, column = self.lines.position(offset)
        if not text.isascii():
            column = width(text[offset - column : offset], self.encoding)
        return line, column

    def position(self, offset: int) -> types.Position:
        return types.Position(*self.place(offset))

    def range(self, span: tuple[int, int]) -> types.Range:
        return types.Range(self.position(span[0]), self.position(span[1]))

    def places(self, offsets: Iterable[int]) -> dict[int, tuple[int, int]]:
        """The line and column of each offset, found in one sweep of the text."""
        text, found = self.lines.text, {}
        ordered = sorted(set(offsets))
        previous = ordered[0] if ordered else 0
        line, column = self.place(previous)
        for number, offset in enumerate(ordered, 1):
            if not number % 1024:
                checkpoint()
            if (newline := text.rfind("\n", previous, offset)) >= 0:
                line += text.count("\n", previous, offset)
                previous, column = newline + 1, 0
            column += width(text[previous:offset], self.encoding)
            found[offset], previous = (line, column), offset
        return found

    def ranges(self, spans: Iterable[tuple[int, int]]) -> list[types.Range]:
        spans = list(spans)
        places = self.places(offset for span in spans for offset in span)
        at = {offset: types.Position(*place) for offset, place in places.items()}
        return [types.Range(at[start], at[end]) for start, end in spans]
