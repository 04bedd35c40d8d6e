"""The errors that a compiler printed among its dumps."""

from __future__ import annotations

import re
from dataclasses import dataclass

from mlir_analysis.history.log import Dump, Log
from mlir_analysis.history.printed import Position, position_in

_MAX_ERRORS = 1000
_MAX_DETAILS = 1 << 18  # Bytes of notes that are read after an error.
_MAX_MESSAGE_LINES = 8
_WORDS = (b"error:", b"ERROR:", b"Assertion", b"UNREACHABLE", b"dump:")
_USUAL_PREFIX = re.compile(r"(?m)^(?:\d{4}-\d\d-\d\dT\S+ )?(?:\d+: )?")
_PLACE = r"(?P<file>[^\s\"%/][^\"\n]*?|/[^/\"\n][^\"\n]*?):(?P<line>\d+)(?::(?P<column>\d+))?"
_ERROR = re.compile(rf"(?:{_PLACE}: |loc\(.*?\): )?error: (?:<unknown>[:0]*: )?(?P<message>.*)")
_CRASH = re.compile(
    r"LLVM ERROR: .*|\S+: .*Assertion `.*failed\.|UNREACHABLE executed.*|Stack dump:"
)
_NEXT_MESSAGE = re.compile(r"\n(?:\S[^\n]*?: )?(?:error|warning|remark): ")
_NOTE = re.compile(r"(?:\S.*?: )?note: ")
_CARET = re.compile(r"[ \t~]*\^[ ~]*$")
_FILECHECK = re.compile(r"[A-Z][\w-]*: (?:expected string|excluded string|is not on the line)")
# IREE's outer passes add these to the error that made an inner one fail.
_CONSEQUENCE = re.compile(
    r"failed to (?:run \w+ of source executable|(?:serialize|translate|configure) executable)"
)


@dataclass(frozen=True, eq=False)
class CompilerError:
    message: str
    position: Position | None = None
    details: str = ""  # Its notes, and the ops that they print.
    line: int = 0  # In the log, counting from 0.
    follows: Dump | None = None
    is_crash: bool = False

    @property
    def is_consequence(self) -> bool:
        return _CONSEQUENCE.match(self.message) is not None


def read_errors(log: Log) -> list[CompilerError]:
    errors: list[CompilerError] = []
    line = counted = 0
    for start, end in sorted({place for word in _WORDS for place in log.lines_with(word)}):
        follows = log.dump_before(start)
        stop = follows.end if follows else log.dumps[0].start if log.dumps else len(log.data)
        nearest = follows or next(iter(log.dumps), None)
        text = log.decode(start, min(stop, end + _MAX_DETAILS), nearest.prefix if nearest else "")
        first, _, rest = (text if nearest else _USUAL_PREFIX.sub("", text)).partition("\n")
        line, counted = line + log.count_lines(counted, start), start
        if _CARET.match(rest.partition("\n")[0]):
            continue  # A line of source that another message quotes.
        if (found := _ERROR.match(first)) and not _FILECHECK.match(found["message"]):
            details = _NEXT_MESSAGE.split(f"\n{rest}", maxsplit=1)[0][1:]
            numbers = int(found["line"] or 0), int(found["column"] or 1)
            position = position_in(found["file"] or "", *numbers)
            message = " ".join([found["message"], *_more_lines(details)]).strip()
            errors.append(CompilerError(message, position, details, line, follows))
        elif _CRASH.match(first) and not (errors and errors[-1].is_crash):
            message = "the compiler crashed" if first == "Stack dump:" else first
            errors.append(CompilerError(message, None, "", line, follows, is_crash=True))
        if len(errors) >= _MAX_ERRORS:
            break
    return errors


def _more_lines(details: str) -> list[str]:
    """A message may go on until the line of source that stands above a caret."""
    lines = details.split("\n", _MAX_MESSAGE_LINES)[:_MAX_MESSAGE_LINES]
    for index, line in enumerate(lines):
        if _NOTE.match(line):
            break
        if _CARET.match(line):
            return [more.strip() for more in lines[: max(index - 1, 0)] if more.strip()]
    return []
