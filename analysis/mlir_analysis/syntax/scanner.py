"""Cuts cleaned text into a tree of statements, without knowing any op's syntax.

A statement starts on a line that looks like the start of an op. That confines a typo to its own
statement, and lets ops of unknown dialects span lines and hold regions.
"""

from __future__ import annotations

import re
from bisect import bisect_right
from collections.abc import Iterator
from typing import NamedTuple

from mlir_analysis.errors import ParseError
from mlir_analysis.syntax.tokens import NAME, SUFFIX_NAME

MAX_NESTING = 1000
_STRIDE = 200  # Characters.
_MAX_LOOKBACK = 10_000  # Characters searched for an open bracket, which keeps long lists linear.

_RESULT = rf"%{SUFFIX_NAME}(?:\s*+:\s*+\d++)?"
_RESULT_LINE = rf"{_RESULT}(?:[ \t]*+,[ \t]*+{_RESULT})*+"
# Bounded, or each line of a long list of operands would read all the lines below it.
RESULTS = rf"{_RESULT_LINE}(?:\s*+,\s*+{_RESULT_LINE}){{0,64}}+\s*+="
_DOTTED = r"[A-Za-z_][\w$]*+\.[\w$.]*+"
_UNDOTTED = r"(?:return|module|call|call_indirect|func|yield|br|cond_br)(?![\w$.])"
_PARENTHESES = r"\((?:[^(){}]++|\((?:[^()]++|\([^()]*+\))*+\))*+\)"
# After `%i =`, these continue a loop's header and don't name an op.
_ASSIGNED = rf"[ \t]*+%|\s*+(?:[\d(\[\#-]|(?:max|min|affine_map)(?![\w$.])|(?!{RESULTS}\s*+[^%])%)"
# `x = arith.addi %a`, with its `%` missing or mistyped.
_MISTYPED_RESULT = rf"[^\s%\#!{{}}]?\w++(?::\d++)?[ ]=[ ]{_DOTTED}[ ]++(?:[%\d]|ins\()"
_LOCATION = r'(?:["\#]|unknown\b|callsite\b|fused\b)'  # After `"name"(`, it names no op.
_TYPE = r"(?:[(!]|[if]\d)"  # After `^name :`, it shows a successor and not a label.
_START = rf"""(?:
      (?P<results>{RESULTS})(?!{_ASSIGNED})(?:\s*+(?:"|{_DOTTED}|{_UNDOTTED}))?
    | (?:{_DOTTED}|{_UNDOTTED})(?![ \t]*+[=,])
    | "[^"\n]*+"[ \t]*+\((?!\s*+{_LOCATION})
    | \^{SUFFIX_NAME}\s*+(?:{_PARENTHESES}\s*+)?:(?![ ]*+{_TYPE})
    | [\#!]{SUFFIX_NAME}\s*+=
    | {_MISTYPED_RESULT}
    | \.\.\.[ \t\r]*+$
)"""
_FLAGS = re.VERBOSE | re.MULTILINE
STATEMENT_START = re.compile(_START, _FLAGS)
_EVENT = re.compile(rf"[\n{{}}](?:(?<=[{{}}])|[ \t\r]*+(?P<start>){_START})", _FLAGS)
_SURE_START = re.compile(rf'{RESULTS}\s*+"?{_DOTTED}|(?<=\s)(?:{_DOTTED}\s++%|"{_DOTTED}"\()')
_SURE_LINE = re.compile(
    rf'{RESULTS}\s*+(?:"|{_DOTTED})|{_DOTTED}[ ]++%|{_UNDOTTED}(?![ ]++[A-Za-z_])|["^.]'
)
_VARIADIC_MARK = re.compile(r"\.\.\.\s*+[)\]>]")  # It ends a list, and stands for no ops.
_USUAL_REGION = re.compile(rf"(?<!<)\{{\n[ ]*+(?:%{SUFFIX_NAME} = {_DOTTED}|{_DOTTED} %|\^)")
_SPACE = re.compile(r"\s*+")
# Either a dictionary with one flag or a region with one op.
LONE_NAME = re.compile(rf"\{{\s*+({NAME})\s*+\}}")
_BEFORE_DICTIONARY = re.compile(r"(?:\battributes|[=<\[])\s*+\Z")
_IN_ARGUMENT_LIST = re.compile(r"[\w>]\s*+\{[^}]*+\}\s*+[,)]")
_ENTRY = re.compile(rf"(?!{_MISTYPED_RESULT}){NAME}(?:\s*+[=,]|:)")
_DICTIONARY = r"\{(?:[^{}]++|\{[^{}]*+\})*+\}"
_OP_AS_PAYLOAD = re.compile(rf"{_DOTTED}\s*+(?:{_DICTIONARY}\s*+)?\}}\s*+(?:ins|outs)\s*+\(")
_TERMINATOR = re.compile(r"(?:^|[._])(?:return|yield|terminator|reduce|end|continue|break)$")
_NOT_A_REGION = re.compile(rf"""(?:{NAME}|"[^"\n]*+")\s*+[=,}}:]|%{SUFFIX_NAME}(?:\#\d+)?\s*+[,}}]
                               |[-\d\[({{}}\#]|\Z""", re.VERBOSE)  # fmt: skip


class Statement:
    """`end` includes trailing space."""

    __slots__ = ("end", "regions", "start")

    def __init__(self, start: int) -> None:
        self.start = start
        self.end = start
        self.regions: list[RegionText] | None = None


class RegionText:
    """From a `{` through its `}`."""

    __slots__ = ("closed", "end", "start", "statements")

    def __init__(self, start: int) -> None:
        self.start = start
        self.end = start
        self.closed = True
        self.statements: list[Statement] = []


class Scan(NamedTuple):
    statements: list[Statement]
    balanced: bool  # If not, indentation decided where regions end.


def opens_region(text: str, brace: int) -> bool:
    """Whether this `{` starts a region with statements, and not a dictionary or a list."""
    if _USUAL_REGION.match(text, brace):
        return True
    first = _skip_space(text, brace + 1)
    on_next_line = text.find("\n", brace, first) >= 0
    if text[brace - 1 : brace] == "<":
        return False
    if _ENTRY.match(text, first) or _OP_AS_PAYLOAD.match(text, first):
        return False
    if lone := LONE_NAME.match(text, brace):
        looks_like_op = _TERMINATOR.search(lone[1]) or (on_next_line and "." in lone[1])
        return bool(looks_like_op) and not _stands_as_dictionary(text, brace)
    if text.startswith("...", first) or (
        STATEMENT_START.match(text, first) and text[first] not in "#!"
    ):
        return True
    return on_next_line and not _NOT_A_REGION.match(text, first)


def _stands_as_dictionary(text: str, brace: int) -> bool:
    end = brace
    while end and text[end - 1].isspace():
        end -= 1
    return bool(
        _BEFORE_DICTIONARY.search(text, max(0, end - len("attributes")), end)
        or _IN_ARGUMENT_LIST.match(text, max(0, end - 1))
    )


def other_readings(text: str, statement: Statement) -> Iterator[list[RegionText]]:
    """Its regions if some `{ name }` is not what it looked like. Only the op's syntax can tell."""
    regions = statement.regions or []
    for region in regions:
        if LONE_NAME.match(text, region.start):
            yield [other for other in regions if other is not region]
    for start, end in _between_regions(statement):
        for lone in LONE_NAME.finditer(text, start, end):
            region, op = RegionText(lone.start()), Statement(lone.start(1))
            region.statements, region.end, op.end = [op], lone.end(), lone.end() - 1
            if "." in lone[1]:
                yield sorted([*regions, region], key=lambda each: each.start)


def unwrap_lists(text: str, statement: Statement) -> bool:
    """Make part of its own text the braces that hold no statement; return whether it had any."""
    regions = statement.regions or []
    if not any(_is_list(text, region) for region in regions):
        return False
    statement.regions = [
        each
        for region in regions
        for each in ((region.statements[0].regions or ()) if _is_list(text, region) else [region])
    ] or None
    return True


def _is_list(text: str, region: RegionText) -> bool:
    start = region.statements[0].start
    is_alone = len(region.statements) == 1 and region.closed
    return is_alone and not text[start].isalpha() and not STATEMENT_START.match(text, start)


def scan(text: str, depth: int = 0) -> Scan:
    """Scan a run of statements that lies inside `depth` regions."""
    found = _scan(text, depth, by_indentation=False)
    return found if found.balanced else Scan(_scan(text, depth, True).statements, False)


def cut_statement(text: str, statement: Statement, at: int) -> list[Statement]:
    """End a statement where its op's syntax ended, and return the statements that follow."""
    regions = statement.regions or []
    starts = [at]
    # Cutting at every sure start at once keeps a line of many ops linear.
    for start, end in _between_regions(statement):
        for match in _SURE_START.finditer(text, max(start, at + 1), end):
            before = text[starts[-1] : match.start()].rstrip()
            # A string just after an op's name is its argument, and no op in generic form.
            is_argument = match[0][0] == '"' and STATEMENT_START.fullmatch(before)
            if before[-1] not in ",%=<([" and not is_argument:
                starts.append(match.start())
    following = [Statement(start) for start in starts]
    pieces, ends = [statement, *following], [*starts, statement.end]
    for each, end in zip(pieces, ends, strict=True):
        each.end, each.regions = end, None
    for region in regions:
        each = pieces[bisect_right(starts, region.start)]
        each.regions = [*(each.regions or ()), region]
    return following


def _between_regions(statement: Statement) -> Iterator[tuple[int, int]]:
    regions = statement.regions or []
    starts = [statement.start, *(region.end for region in regions)]
    return zip(starts, [*(region.start for region in regions), statement.end], strict=True)


def _skip_space(text: str, position: int) -> int:
    match = _SPACE.match(text, position)
    assert match is not None
    return match.end()


def _indentation(text: str, position: int) -> int:
    line = text[text.rfind("\n", 0, position) + 1 : position + 1].expandtabs(2)
    return len(line) - len(line.lstrip())


def _starts_line(text: str, position: int) -> bool:
    return not text[text.rfind("\n", 0, position) + 1 : position].strip()


def _scan(text: str, depth: int, by_indentation: bool) -> Scan:
    top = RegionText(0)
    region = top
    stack: list[tuple[RegionText, Statement, int]] = []
    has_stray_brace = False
    current = Statement(_skip_space(text, 0))
    if current.start == len(text):
        return Scan([], True)
    top.statements.append(current)
    braces = 0  # Open dictionaries.

    def close_region(end: int, closed: bool) -> None:
        nonlocal region, current, braces
        current.end = end - closed
        region.end, region.closed = end, closed
        region, current, braces = stack.pop()

    def is_outdented(position: int, margin: int) -> bool:
        """Whether this line is left of the open region's contents, by at least `margin`."""
        if not stack:
            return False
        owner = _indentation(text, stack[-1][1].start)
        contents = max(_indentation(text, s.start) for s in region.statements[:2])
        return contents > owner >= _indentation(text, position) + margin

    resume = _statement_head_end(text, current.start)
    for event in _EVENT.finditer(text):
        position = event.start()
        if position < resume:
            continue
        char = text[position]
        if char == "\n":
            if braces and not event["results"]:
                continue
            if text[position - 1] in " ,([<\r\n\t" and _continues_list(text, current, event):
                continue
            position, braces = event.end("start"), 0
            while by_indentation and text[position] != "^" and is_outdented(position, 0):
                close_region(event.start(), closed=False)
            current.end = position
            current = Statement(position)
            region.statements.append(current)
        elif char == "{":
            if not opens_region(text, position) or (braces and not holds_op(text, position)):
                braces += 1
                continue
            if len(stack) + depth >= MAX_NESTING:
                raise ParseError(f"regions nest more than {MAX_NESTING:,} deep", position)
            stack.append((region, current, braces))
            region, braces = RegionText(position), 0
            current.regions = current.regions or []
            current.regions.append(region)
            current = Statement(_skip_space(text, position + 1))
            region.statements.append(current)
            resume = _statement_head_end(text, current.start)
        else:
            if by_indentation and _starts_line(text, position):
                if _indentation(text, position) < _indentation(text, current.start):
                    braces = 0
                while is_outdented(position, 1):
                    close_region(position, closed=False)
                owner = stack[-1][1].start if stack else position
                if not braces and _indentation(text, position) > _indentation(text, owner) + 1:
                    has_stray_brace = True
                    continue
            if braces:
                braces -= 1
            elif stack and not (by_indentation and _is_inline_stray(text, position, region)):
                close_region(position + 1, closed=True)
            else:
                has_stray_brace = True
    balanced = not stack and not has_stray_brace and not braces
    while stack:
        close_region(len(text), closed=False)
    current.end = len(text)
    return Scan(top.statements, balanced)


def _continues_list(text: str, statement: Statement, line: re.Match[str]) -> bool:
    """Whether a line that could start a statement is an item in that statement's brackets."""
    end = line.start()
    while end > statement.start and text[end - 1].isspace():
        # Each comment has become a run of spaces, so take many at a time.
        stop = max(statement.start, end - _STRIDE)
        end = stop + len(text[stop:end].rstrip())
    last = text[end - 1 : end]
    if last not in ("(", "[", "<", ","):
        return False
    if _SURE_LINE.match(text, line.end("start")):
        return _VARIADIC_MARK.match(text, line.end("start")) is not None
    start = max(statement.start, end - _MAX_LOOKBACK)
    opened, closed = (sum(text.count(c, start, end) for c in side) for side in ("([", ")]"))
    return last != "," or opened > closed


def holds_op(text: str, brace: int) -> bool:
    """Whether a `{` inside a dictionary or list surely starts a region."""
    first = _skip_space(text, brace + 1)
    return text[first] != '"' and _SURE_LINE.match(text, first) is not None


def _statement_head_end(text: str, start: int) -> int:
    """Results and the op's name may be on different lines; no statement starts between them."""
    head = STATEMENT_START.match(text, start)
    return head.end() if head else start


def _is_inline_stray(text: str, position: int, region: RegionText) -> bool:
    """A `}` in mid-line is unlikely to close a region that was opened on an earlier line."""
    return not _starts_line(text, position) and text.find("\n", region.start, position) >= 0
