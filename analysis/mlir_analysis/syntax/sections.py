"""Splits a file at `// -----` markers and `IR Dump` headers, and trims a log's other output."""

import re
from dataclasses import dataclass

from mlir_analysis.syntax.masking import COLOUR_CODE
from mlir_analysis.syntax.scanner import STATEMENT_START

_MARKER = re.compile(r"// -----(?!-)|\*\*\* IR Dump ")
_HEADER = re.compile(
    r"IR Dump (?P<when>Before|After) (?P<name>.*?)(?P<failed> Failed)?"
    r"(?:(?: \(|: )(?P<flag>[a-z][\w-]*)(?:\{.*\})?\)?)?(?: \('.*\))?\s*(?://-+ //|\*\*\*|$)"
)
_COLOUR = re.compile(COLOUR_CODE)
_UNINDENTED_LINE = re.compile(rf"^(?:{COLOUR_CODE}|\ufeff)*+(?=\S)", re.MULTILINE)
_MESSAGE = re.compile(r"[^\n]*?\b(?:error|warning|note|remark): ")


@dataclass(frozen=True)
class DumpHeader:
    when: str  # "Before" or "After"
    pass_name: str
    flag: str | None  # The pass as a pipeline spells it.
    failed: bool


@dataclass(frozen=True)
class SectionText:
    marker: int  # Where its marker line starts; for the first section, 0.
    start: int  # `start` and `end` enclose its IR.
    end: int
    dump: DumpHeader | None
    in_log: bool


def has_marker(text: str) -> bool:
    return _MARKER.search(text) is not None


def dump_header(line: str) -> DumpHeader | None:
    found = _HEADER.search(_COLOUR.sub("", line).rstrip()) if "IR Dump" in line else None
    if found is None:
        return None
    return DumpHeader(found["when"], found["name"], found["flag"], bool(found["failed"]))


def split_sections(text: str) -> list[SectionText]:
    starts: list[tuple[int, int, DumpHeader | None]] = [(0, 0, None)]
    for match in _MARKER.finditer(text):
        line_start = text.rfind("\n", 0, match.start()) + 1
        line_end = text.find("\n", match.end()) + 1 or len(text)
        header = dump_header(text[line_start:line_end])
        alone = not text[line_start : match.start()].strip(" \t\ufeff")
        if line_start >= starts[-1][1] and (header or (alone and match[0][0] == "/")):
            starts.append((line_start, line_end, header))
    in_log = any(header for _, _, header in starts)
    ends = [marker for marker, _, _ in starts[1:]] + [len(text)]
    return [
        SectionText(marker, *(trim_log(text, start, end) if in_log else (start, end)), dump, in_log)
        for (marker, start, dump), end in zip(starts, ends, strict=True)
    ]


def trim_log(text: str, start: int, end: int) -> tuple[int, int]:
    """The first run of IR in a stretch of a log. Dumps indent all but their outermost lines."""
    first: int | None = None
    quoted_until = start
    for line in _UNINDENTED_LINE.finditer(text, start, end):
        position = line.end()
        if text.startswith("//", position) or position < quoted_until:
            continue
        line_end = text.find("\n", position, end) + 1 or end
        is_start = STATEMENT_START.match(text, position, end)
        is_message = _MESSAGE.match(_COLOUR.sub("", text[position : min(line_end, position + 400)]))
        if is_start and not (is_message and ":" in text[position:line_end].partition(" ")[0]):
            first = line.start() if first is None else first
        elif first is not None:
            if not text.startswith(("}", "^", "{-#", "#-}"), position):
                return first, line.start()
        elif is_message:
            # A message quotes the source on its next line.
            quoted_until = text.find("\n", line_end, end) + 1
    return (end, end) if first is None else (first, end)
