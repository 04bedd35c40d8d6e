"""What each word of a line is. A line needs no context, so a broken file colours as well as any."""

from __future__ import annotations

import re
from collections.abc import Iterator
from enum import StrEnum
from typing import NamedTuple

from mlir_analysis.ide.words import WORD

MAX_LINE = 20_000  # Editors colour no further either.


class Role(StrEnum):
    """Each value is the nearest of the token types that editors know."""

    VALUE = "variable"
    PARAMETER = "parameter"
    OP = "keyword"
    KEYWORD = "modifier"
    SYMBOL = "function"
    TYPE = "type"
    ATTRIBUTE = "macro"
    KEY = "property"
    BLOCK = "label"
    NUMBER = "number"
    STRING = "string"
    COMMENT = "comment"


class Token(NamedTuple):
    start: int
    end: int
    role: Role
    is_definition: bool


_PLAIN = {"number": Role.NUMBER, "comment": Role.COMMENT, "symbol": Role.SYMBOL}
_SCALAR = r"index|none|[su]?i\d+|[bt]?f\d+(?:E\w+)?"
_CONTAINER = "tensor|memref|vector|complex|tuple"
_TYPE = re.compile(rf"(?:{_SCALAR}|{_CONTAINER})\Z")
_SHAPE = re.compile(r"<(?:(?:[\d?*]+|\[\d+\])x)+")
_RESULTS = re.compile(r"\s*(?:%[\w$.-]+(?::\d+)?\s*[,=]\s*)*")
_HEADER = re.compile(r"\s*(?:\^|[\w.]*func\b)")
_UNDOTTED_OPS = frozenset(["return", "module", "call", "call_indirect", "func", "yield"])
_ATTRIBUTES = frozenset(
    [
        "affine_map",
        "affine_set",
        "array",
        "dense",
        "dense_resource",
        "false",
        "loc",
        "sparse",
        "strided",
        "true",
        "unit",
    ]
)
_AFFINE_VARIABLE = re.compile(r"[ds]\d+\Z")


def tokens_of(line: str) -> Iterator[Token]:
    results = _RESULTS.match(line)
    name_start = results.end() if results and "=" in results[0] else len(line) - len(line.lstrip())
    is_header = _HEADER.match(line) is not None
    position, limit = 0, min(len(line), MAX_LINE)
    while match := WORD.search(line, position, limit):
        start, position = match.span()
        kind, word, defines = match.lastgroup, match[0], False
        follower = line[position : position + 1]
        if follower == " ":
            follower = line[position + 1 : position + 2]
        if kind == "value":
            is_parameter = is_header and follower == ":"
            role = Role.PARAMETER if is_parameter else Role.VALUE
            defines = is_parameter or start < name_start or follower == "="
        elif kind == "name":
            role = _role_of_name(word, follower, start == name_start)
            # The dimensions belong to the type, and the element type is a word of its own.
            if role is Role.TYPE and (shape := _SHAPE.match(line, position, limit)):
                yield Token(start, position, role, False)
                start, position, role = position + 1, shape.end(), Role.NUMBER
        elif kind == "alias":
            role = Role.TYPE if word[0] == "!" else Role.ATTRIBUTE
            defines = start == name_start and follower == "="
        elif kind == "string":
            role = Role.OP if start == name_start and follower == "(" else Role.STRING
        elif kind == "block":
            role, defines = Role.BLOCK, start == name_start
        elif kind in _PLAIN:
            role, defines = _PLAIN[kind], kind == "symbol" and is_header
        else:
            continue
        yield Token(start, position, role, defines)


def _role_of_name(word: str, follower: str, starts_statement: bool) -> Role:
    if follower == "=":
        return Role.KEY
    if "." in word or (starts_statement and word in _UNDOTTED_OPS):
        return Role.OP
    if _TYPE.match(word):
        return Role.TYPE
    if word in _ATTRIBUTES:
        return Role.ATTRIBUTE
    return Role.PARAMETER if _AFFINE_VARIABLE.match(word) else Role.KEYWORD
