"""An index of a log's dumps. Making it reads only the headers; a dump is decoded when asked for."""

from __future__ import annotations

import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from copy import copy
from dataclasses import dataclass
from functools import lru_cache
from typing import TYPE_CHECKING

from mlir_analysis.cancellation import checkpoint
from mlir_analysis.syntax.masking import COLOUR_CODE
from mlir_analysis.syntax.sections import DumpHeader, dump_header, plain_spaces

if TYPE_CHECKING:
    from mmap import mmap

_MAX_HEADER = 100_000  # Bytes. A header spells out its pass's options.
_COLOUR = re.compile(COLOUR_CODE)
_MARKER = re.compile(r"(?:// *)?(?:-+// |\*\*\* )?IR Dump (?:Before|After) ")
_QUOTES_A_HEADER = re.compile(r'"|//\s*[A-Z][\w{}-]*:')  # A string, or a FileCheck line.
_TEST_NUMBER = re.compile(r"(?:^|(?<= ))\d+: $")
_LONG_CONSTANT = re.compile(r'dense<"0x[0-9A-Fa-f]{1000,}+">')


@dataclass(frozen=True, eq=False, slots=True)
class Dump:
    index: int
    header: DumpHeader
    line: int  # Of its header, counting from 0.
    start: int  # The offsets of what lies between its header and the next.
    end: int
    prefix: str  # A pattern for what a CI system or a test driver put before each line.
    file: str  # If it comes from a folder of dumps.

    @property
    def title(self) -> str:
        return f"{self.header.when} {self.header.pass_name}" + " (failed)" * self.header.failed


class Log:
    """`data` is UTF-8 with LF or CRLF line ends. For a folder of dumps, `files` gives the offset
    at which each one starts, and its path."""

    def __init__(self, data: bytes | mmap, files: Sequence[tuple[int, str]] = ()) -> None:
        self.data = data
        self._keeps_constants = False
        self.dumps: list[Dump] = []
        headers = list(self._headers())
        ends = [start for start, *_ in headers[1:]] + [len(data)]
        offsets = [offset for offset, _ in files]
        line = counted = 0
        for (start, body, header, before), end in zip(headers, ends, strict=False):
            line, counted = line + self.count_lines(counted, start), start
            prefix = _prefix_pattern(before)
            # What precedes a header is no prefix, but stray output, unless later lines have it.
            if prefix and not re.search(f"(?m)^{prefix}", self.decode(body, min(end, body + 2000))):
                prefix = ""
            file = files[bisect_right(offsets, start) - 1][1] if files else ""
            self.dumps.append(Dump(len(self.dumps), header, line, body, end, prefix, file))

    def _headers(self) -> Iterator[tuple[int, int, DumpHeader, str]]:
        for start, end in self.lines_with(b"Dump"):
            if end - start < _MAX_HEADER:
                line = self.decode(start, end)
                marker = _MARKER.search(line)
                before = line[: marker.start()] if marker else ""
                header = marker and _header(line[marker.start() :])
                if header and not _QUOTES_A_HEADER.search(before):
                    yield start, end, header, before

    def lines_with(self, word: bytes) -> Iterator[tuple[int, int]]:
        """The offsets of each line that holds `word`. Search for no space: it may be a no-break
        one until it is decoded."""
        data, end = self.data, 0
        while (found := data.find(word, end)) >= 0:
            checkpoint()
            start = data.rfind(b"\n", end, found) + 1 or end
            end = data.find(b"\n", found) + 1 or len(data)
            yield start, end

    def count_lines(self, start: int, end: int) -> int:
        step = 1 << 20
        return sum(
            self.data[at : min(at + step, end)].count(b"\n") for at in range(start, end, step)
        )

    def decode(self, start: int, end: int, prefix: str = "") -> str:
        """Whole lines, without colours and prefixes. A line that lacks the prefix is another
        program's, and is left empty."""
        text = self.data[start:end].decode(errors="replace")
        if "\x1b" in text:
            text = _COLOUR.sub("", text)
        text = plain_spaces(text).replace("\r\n", "\n").replace("\ufeff", "")
        if prefix:
            text = re.sub(rf"\n(?:{prefix}|[^\n]*)", "\n", f"\n{text}")[1:]
        return text

    def text(self, dump: Dump) -> str:
        """What follows the header: the IR, and whatever else was printed before the next one."""
        text = self.decode(dump.start, dump.end, dump.prefix)
        if self._keeps_constants:
            return text
        return _LONG_CONSTANT.sub("dense_resource<__elided__>", text)

    def with_constants(self) -> Log:
        """The same dumps, whose text keeps the long constants that only running them needs."""
        whole = copy(self)
        whole._keeps_constants = True
        return whole

    def dump_before(self, offset: int) -> Dump | None:
        index = bisect_right(self.dumps, offset, key=lambda dump: dump.start)
        return self.dumps[index - 1] if index else None

    def place(self, line: int) -> tuple[str, int]:
        """For a line of a folder's dumps, its file and its line there; else no file, and `line`."""
        index = bisect_right(self.dumps, line, key=lambda dump: dump.line)
        dump = self.dumps[index - 1] if index else None
        return (dump.file, line - dump.line) if dump and dump.file else ("", line)


_header = lru_cache(maxsize=1024)(dump_header)


def _prefix_pattern(example: str) -> str:
    """Numbers may differ from line to line, but for that of the test in ctest's `17: `."""
    if not example.strip():
        return ""
    test = _TEST_NUMBER.search(example)
    varying, fixed = (example[: test.start()], test[0]) if test else (example, "")
    pattern = r" *\d+".join(map(re.escape, re.split(r" *\d+", varying))) + re.escape(fixed)
    return pattern.removesuffix(r"\ ") + " ?" * example.endswith(" ")
