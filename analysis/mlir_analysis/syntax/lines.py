"""Offsets to lines and back, cheap to keep current through edits."""

from bisect import bisect_left, bisect_right

_STRIDE = 2048  # Characters between anchors.


class LineIndex:
    """Lines end at `\\n`, count from 0, and columns count characters.

    Only an anchor every few thousand characters is stored, so an edit moves few numbers.
    """

    def __init__(self, text: str) -> None:
        self.text = text
        self._offsets, self._lines = [0], [0]
        self._add_anchors(1, len(text))

    def _add_anchors(self, index: int, end: int) -> None:
        offset, line = self._offsets[index - 1], self._lines[index - 1]
        offsets, lines = [], []
        while 0 < (following := self.text.find("\n", offset + _STRIDE, end) + 1) < end:
            line += self.text.count("\n", offset, following)
            offset = following
            offsets.append(offset)
            lines.append(line)
        self._offsets[index:index] = offsets
        self._lines[index:index] = lines

    def update(self, text: str, start: int, old_end: int, new_end: int) -> None:
        """Follow an edit that replaced `start:old_end` and gave this text."""
        added = text.count("\n", start, new_end) - self.text.count("\n", start, old_end)
        first, last = bisect_right(self._offsets, start), bisect_right(self._offsets, old_end)
        self.text, delta = text, new_end - old_end
        self._offsets[first:] = [offset + delta for offset in self._offsets[last:]]
        self._lines[first:] = [line + added for line in self._lines[last:]]
        self._add_anchors(first, self._offsets[first] if first < len(self._offsets) else len(text))

    def line_of(self, offset: int) -> int:
        anchor = bisect_right(self._offsets, offset) - 1
        return self._lines[anchor] + self.text.count("\n", self._offsets[anchor], offset)

    def position(self, offset: int) -> tuple[int, int]:
        return self.line_of(offset), offset - self.text.rfind("\n", 0, offset) - 1

    def line_start(self, line: int) -> int:
        """Past the last line, the end of the text."""
        anchor = max(0, bisect_left(self._lines, line + 1) - 1)
        offset = self._offsets[anchor]
        for _ in range(line - self._lines[anchor]):
            offset = self.text.find("\n", offset) + 1
            if offset == 0:
                return len(self.text)
        return offset

    def line_text(self, line: int) -> str:
        """Without its line end."""
        start = self.line_start(line)
        end = self.text.find("\n", start)
        return self.text[start : None if end < 0 else end].removesuffix("\r")
