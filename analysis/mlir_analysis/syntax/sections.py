"""Splits a file at `// -----` markers and `IR Dump` headers, and trims a log's other output."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from mlir_analysis.syntax.masking import COLOUR_CODE
from mlir_analysis.syntax.parts import RULER, Part, input_parts
from mlir_analysis.syntax.run_lines import mentions_directive
from mlir_analysis.syntax.scanner import STATEMENT_START

_MARKER = re.compile(r"// -----(?!-)|\*\*\* IR Dump ")
_HEADER = re.compile(
    r"IR Dump (?P<when>Before|After) (?P<name>.*?)(?P<failed> Failed)?"
    r"(?:(?: \(|: )(?P<flag>[a-z][\w-]*)(?:\{.*\})?\)?)?(?: \('.*\))?\s*(?://-+ //|\*\*\*|$)"
)
_COLOUR = re.compile(COLOUR_CODE)
_FIRST_INDENT = re.compile(rf"(?:[ \t\r]*+\n)*+(?:{COLOUR_CODE})*+([ \t]*+)")
_MESSAGE = re.compile(r"[^\n]*?\b(?:error|warning|note|remark): ")
_LOCATED_MESSAGE = re.compile(r"[^\s\"%]*:\d+(?::\d+)?: (?:error|warning|note|remark): ")
_CHECK = re.compile(r"\s*// *[A-Z][\w{}-]*:")  # A FileCheck line that expects a header.
_NO_IR = "this is a compiler's messages with no IR; --mlir-print-ir-after-all adds it to a log"
_USE_BLAME = "`mlir-analyzer blame` reads it as it is"
_PREFIXED = f"this log has a prefix, such as a timestamp, before each line; {_USE_BLAME}"
_OP_IN_LINE = re.compile(r"^(?![ \t]*+//)[^\n%]++%[\w.]++ = \"?\w++\.", re.MULTILINE)
_PRETTY_LOCATION = re.compile(r'\n\} (?:\[unknown\]|[^"\n(){}]+:\d+:\d+)\r?\n')
_CONTINUATIONS = ("}", ")", "]", ">", "^", "{-#", "#-}")
_END_OF_OP = r"\}(?![^\n]*\{\r?$)[^\n]*+\n?"
_QUOTED_SOURCE = re.compile(rf"[^\n]*+\n(?:[ \t~]|{COLOUR_CODE})*+\^(?![\w$.-])[^\n]*+\n?")


@dataclass(frozen=True)
class DumpHeader:
    when: str  # "Before" or "After"
    pass_name: str
    flag: str | None  # The pass as a pipeline spells it.
    failed: bool


class SectionText(NamedTuple):
    marker: int  # Where its marker line starts; for the first section, 0.
    start: int  # `start` and `end` enclose its IR.
    end: int
    dump: DumpHeader | None
    in_log: bool
    is_whole: bool = False  # A tool parses it as it stands, so it is no fragment.
    refusal: str | None = None  # Why the text can't be read as IR.


def may_move_sections(lines: str) -> bool:
    """Whether these whole lines can bear on how a file is split."""
    if _PRETTY_LOCATION.search(f"\n{lines}\n"):
        return True
    return (
        bool(RULER.search(lines)) or "IR Dump " in plain_spaces(lines) or mentions_directive(lines)
    )


def plain_spaces(text: str) -> str:
    """A log that was pasted from a web page has no-break spaces. Offsets stay as they are."""
    return text.replace("\xa0", " ")


def dump_header(line: str) -> DumpHeader | None:
    line = plain_spaces(line)
    found = _HEADER.search(_COLOUR.sub("", line).rstrip()) if "IR Dump" in line else None
    if found is None:
        return None
    return DumpHeader(found["when"], found["name"], found["flag"], bool(found["failed"]))


def split_sections(text: str) -> list[SectionText]:
    text = plain_spaces(text)
    if headers := list(_dump_headers(text)):
        if refusal := _why_only_blame_reads(text, headers):
            return [SectionText(0, 0, 0, None, True, refusal=refusal)]
        return _log_sections(text, headers)
    if starts_with_message(text):
        start, end = trim_log(text, 0, len(text))
        if start == end:
            return [SectionText(0, 0, 0, None, True, refusal=_NO_IR)]
        return [SectionText(0, start, end, None, True)]
    sections = []
    for part in input_parts(text):
        cuts = [(part.separator, part.start), *_marker_lines(text, part)]
        ends = [marker for marker, _ in cuts[1:]] + [part.end]
        sections += [
            SectionText(marker, start, end, None, False, part.is_whole)
            for (marker, start), end in zip(cuts, ends, strict=True)
        ]
    return sections


def _line_around(text: str, offset: int) -> tuple[int, int]:
    return text.rfind("\n", 0, offset) + 1, text.find("\n", offset) + 1 or len(text)


def _marker_lines(text: str, part: Part) -> Iterator[tuple[int, int]]:
    """The lines that hold a marker and no other words, which would make them a banner."""
    position = part.start
    while part.marker and (found := text.find(part.marker, position, part.end)) >= 0:
        start, position = _line_around(text, found)
        before = text[start:found].strip(" \t\ufeff")
        after = text[found + len(part.marker) : position].strip()
        # The real tool also cuts where a marker ends another comment.
        starts_line = not before or (part.is_stated and before.startswith("//"))
        if starts_line and (not after or (part.is_stated and after.startswith("//"))):
            yield start, position


def _dump_headers(text: str) -> Iterator[tuple[int, int, DumpHeader | None]]:
    position = 0
    while (found := text.find("IR Dump ", position)) >= 0:
        start, position = _line_around(text, found)
        line = text[start:position]
        if _MARKER.search(line) and not _CHECK.match(line) and (header := dump_header(line)):
            yield start, position, header


def _why_only_blame_reads(
    text: str, headers: list[tuple[int, int, DumpHeader | None]]
) -> str | None:
    """`blame` rewrites a log's lines before it reads them, which would move every finding here."""
    lines = (_COLOUR.sub("", text[start:end]).lstrip("\ufeff") for start, end, _ in headers)
    if not any(line.lstrip().startswith(("//", "***")) for line in lines):
        return _PREFIXED
    if _PRETTY_LOCATION.search(text):
        return f"this log has --mlir-pretty-debuginfo's locations, which are not IR; {_USE_BLAME}"
    return None


def _log_sections(
    text: str, headers: list[tuple[int, int, DumpHeader | None]]
) -> list[SectionText]:
    markers = [(*line, None) for line in _marker_lines(text, Part(0, 0, len(text)))]
    starts = [(0, 0, None), *sorted([*headers, *markers], key=lambda line: line[0])]
    ends = [marker for marker, _, _ in starts[1:]] + [len(text)]
    sections = []
    for (marker, start, dump), end in zip(starts, ends, strict=True):
        first, last = trim_log(text, start, end, _margin(text, start, end))
        if dump and first == last and _OP_IN_LINE.search(text, start, end):
            return [SectionText(0, 0, 0, None, True, refusal=_PREFIXED)]
        sections.append(SectionText(marker, first, last, dump, True))
    return sections


def _margin(text: str, start: int, end: int) -> int:
    """How far the dump after a header is indented as a whole, as in Markdown or a test's report."""
    indent = _FIRST_INDENT.match(text, start, end)
    return len(indent[1]) if indent and start else 0


def _outermost_line(margin: int, beginning: str) -> re.Pattern[str]:
    unseen = rf"(?:{COLOUR_CODE}|\ufeff)*+"
    return re.compile(rf"^{unseen}[ \t]{{0,{margin}}}+{unseen}{beginning}", re.MULTILINE)


def starts_with_message(text: str) -> bool:
    return _LOCATED_MESSAGE.match(_COLOUR.sub("", text[:1000])) is not None


def trim_log(text: str, start: int, end: int, margin: int = 0) -> tuple[int, int]:
    """The first run of IR in a stretch of a log. Dumps indent all but their outermost lines."""
    first: int | None = None
    quoted_until = start
    for line in _outermost_line(margin, r"(?=\S)").finditer(text, start, end):
        position = line.end()
        if text.startswith("//", position) or position < quoted_until:
            continue
        line_end = text.find("\n", position, end) + 1 or end
        is_start = STATEMENT_START.match(text, position, end)
        is_message = _MESSAGE.match(_COLOUR.sub("", text[position : min(line_end, position + 400)]))
        if is_start and not (is_message and ":" in text[position:line_end].partition(" ")[0]):
            first = line.start() if first is None else first
        elif first is not None:
            if not text.startswith(_CONTINUATIONS, position):
                return first, line.start()
        elif is_message:
            quoted_until = _end_of_quote(text, position, line_end, end, margin)
    return (end, end) if first is None else (first, end)


def _end_of_quote(text: str, message: int, line_end: int, end: int, margin: int) -> int:
    """A message may print an op over several lines, and then shows the source above a caret."""
    position = line_end
    if _COLOUR.sub("", text[message:line_end]).rstrip().endswith(("operation:", "{")):
        closing = _outermost_line(margin, _END_OF_OP).search(text, line_end, end)
        position = closing.end() if closing else end
    source = _QUOTED_SOURCE.match(text, position, end)
    return source.end() if source else position
