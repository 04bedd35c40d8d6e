"""Colour, and output in which users' text can't give orders to a terminal or to a CI runner."""

from __future__ import annotations

import io
import os
import re
import stat
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from typing import BinaryIO, TextIO, cast

_CONTROLS = "\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069"
_UNPRINTABLE = re.compile(f"[{_CONTROLS}\r\n\ud800-\udfff]")
_OBEYED = re.compile(f"[{_CONTROLS}]|\r(?!\n)")
# GitHub's runner obeys a `::` that starts a line, and `##[` anywhere. Azure's and TeamCity's obey
# their own form of the latter.
_LINE_COMMAND = re.compile(r"^([^!-~\n]*+:):", re.MULTILINE)
_INLINE_COMMAND = re.compile(r"(##(?:vso|teamcity)?)\[")
_OPEN_LINE = re.compile(r"[^!-~]*+:?")
_LONGEST_COMMAND = len("##teamcity")
_OUR_ESCAPE = "\ud8ff"  # Stands for the ESC of our own colours. Decoded text never holds it.
_CODES = {"bold": 1, "dim": 2, "red": 31, "green": 32, "yellow": 33, "blue": 34, "cyan": 36}


def printable(text: str) -> str:
    """One line of a user's text, with nothing in it that a terminal would obey."""
    return _UNPRINTABLE.sub("\ufffd", text)


def harmless(text: str, bracket: str = " [") -> str:
    """Lines without control codes and CI commands. `bracket` replaces the one of a `##[`."""
    text = _LINE_COMMAND.sub(r"\1 :", _OBEYED.sub("\ufffd", text))
    return _INLINE_COMMAND.sub(lambda found: found[1] + bracket, text)


class GuardedStream(io.TextIOBase):
    """Makes all that is written to a stream harmless, also across several writes."""

    def __init__(self, stream: TextIO) -> None:
        self.stream, self.bracket = stream, " ["
        self._open = ""  # Enough of the current line to see a command that the next write ends.

    def write(self, text: str) -> int:
        shown = harmless(self._open + text, self.bracket)
        self.stream.write(shown[len(self._open) :].replace(_OUR_ESCAPE, "\x1b"))
        line = shown[shown.rfind("\n") + 1 :]
        self._open = line if _OPEN_LINE.fullmatch(line) else f"x{line[-_LONGEST_COMMAND:]}"
        return len(text)

    def flush(self) -> None:
        self.stream.flush()

    def close(self) -> None:
        """The stream outlives its guard."""

    def isatty(self) -> bool:
        return self.stream.isatty()

    def fileno(self) -> int:
        return self.stream.fileno()

    @property
    def buffer(self) -> BinaryIO:
        """Unguarded, for a protocol."""
        return self.stream.buffer


@contextmanager
def guarded_output() -> Iterator[None]:
    output, errors = (cast(TextIO, GuardedStream(each)) for each in (sys.stdout, sys.stderr))
    with redirect_stdout(output), redirect_stderr(errors):
        yield


def escape_brackets_as(spelling: str) -> None:
    """Where standard output is JSON or IR, break a `##[` with that format's own escape for `[`."""
    if isinstance(sys.stdout, GuardedStream):
        sys.stdout.bracket = spelling


def unguarded(stream: TextIO) -> TextIO:
    """For our own annotations and cursor movements."""
    return stream.stream if isinstance(stream, GuardedStream) else stream


def print_diff(diff: bytes) -> None:
    """A patch is exact in a file. A pipe may lead to a CI log, so there it is made harmless."""
    try:
        is_file = stat.S_ISREG(os.fstat(sys.stdout.fileno()).st_mode)
    except OSError:
        is_file = False
    if _print_bytes(diff, is_exact=is_file):
        complain("control codes are not shown; redirect to a file for a patch that applies", "note")


def print_file(content: bytes) -> None:
    """The output of a filter is the user's file, so it is exact except on a terminal."""
    _print_bytes(content, is_exact=not sys.stdout.isatty())


def _print_bytes(data: bytes, is_exact: bool) -> bool:
    """Return whether the data had to be changed."""
    shown = data
    if not is_exact:
        shown = harmless(data.decode(errors="surrogateescape")).encode(errors="surrogateescape")
    sys.stdout.flush()
    sys.stdout.buffer.write(shown)
    sys.stdout.buffer.flush()
    return shown != data


class Palette:
    def __init__(self, stream: TextIO, choice: str = "auto") -> None:
        wanted = bool(os.environ.get("FORCE_COLOR")) or (
            stream.isatty() and os.environ.get("TERM") != "dumb"
        )
        automatic = wanted and not os.environ.get("NO_COLOR")
        self.enabled = automatic if choice == "auto" else choice == "always"
        self._escape = _OUR_ESCAPE if isinstance(stream, GuardedStream) else "\x1b"

    def __call__(self, text: str, *styles: str) -> str:
        if not self.enabled or not text:
            return text
        codes = ";".join(str(_CODES[style]) for style in styles)
        return f"{self._escape}[{codes}m{text}{self._escape}[0m"


def aligned(rows: Sequence[Sequence[str]], numbers: Sequence[int]) -> list[str]:
    """The lines of a table. The columns at the positions in `numbers` are set to the right."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return [
        "  ".join(
            printable(cell).rjust(width) if i in numbers else printable(cell).ljust(width)
            for i, (cell, width) in enumerate(zip(row, widths, strict=True))
        ).rstrip()
        for row in rows
    ]


def complain(message: str, label: str = "error") -> None:
    paint = Palette(sys.stderr)
    lines = "\n".join(map(printable, message.split("\n")))
    colour = "red" if label == "error" else "cyan"
    print(f"{paint(label + ':', 'bold', colour)} {lines}", file=sys.stderr)


class Errors:
    """Tells of each error at once, so that a command goes on to its other files."""

    occurred = False

    def report(self, message: str) -> None:
        self.occurred = True
        complain(message)


def plural(count: int, noun: str, several: str | None = None) -> str:
    return f"{count:,} {noun if count == 1 else several or noun + 's'}"
