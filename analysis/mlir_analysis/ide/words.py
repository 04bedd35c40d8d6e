"""The words of the text, as the editor's features see them. This needs no parse."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

from mlir_analysis.findings import Span
from mlir_analysis.syntax.masking import COLOUR_CODE, STRING
from mlir_analysis.syntax.tokens import NAME, NUMBER, SUFFIX_NAME

SYMBOL = rf"@(?:{NAME}|{STRING}|\d+)"
WORD = re.compile(
    rf"""(?P<value>%{SUFFIX_NAME}(?:\#\d+)?)
       | (?P<name>{NAME})
       | (?P<number>{NUMBER})
       | (?P<comment>//[^\r\n]*+)
       | (?P<string>{STRING})
       | (?P<alias>[\#!]{SUFFIX_NAME})
       | (?P<block>\^{SUFFIX_NAME})
       | (?P<symbol>{SYMBOL})
       | (?P<colour>{COLOUR_CODE})""",
    re.VERBOSE | re.ASCII,
)
_REACH = 20_000  # How far along a huge line to look.


class Word(NamedTuple):
    kind: str  # A group of `WORD`.
    span: Span
    text: str


def words_in(text: str, start: int, end: int) -> Iterator[Word]:
    """The stretch must start outside any string or comment."""
    for match in WORD.finditer(text, start, end):
        yield Word(match.lastgroup or "", Span(*match.span()), match[0])


def line_around(text: str, offset: int) -> Span:
    """Or part of it, if it is huge."""
    low, high = max(0, offset - _REACH), min(len(text), offset + _REACH)
    end = text.find("\n", offset, high)
    return Span(text.rfind("\n", low, offset) + 1 or low, high if end < 0 else end)


def word_at(text: str, offset: int) -> Word | None:
    """The word under the cursor, or else the one that ends there."""
    found = None
    for word in words_in(text, *line_around(text, offset)):
        if word.span.start > offset:
            break
        found = word if word.span.end >= offset else None
    return found


def is_code(text: str, offset: int) -> bool:
    """Whether a place is outside strings and comments."""
    start, end = line_around(text, offset)
    if text.find('"', start, offset) < 0:
        return text.find("//", start, offset) < 0
    for word in words_in(text, start, end):
        if word.span.start >= offset:
            break
        if word.kind == "comment" or (word.text[-1] == '"' and offset < word.span.end):
            return False
    return True
