"""Locations and aliases in the text that MLIR prints. Every rewrite here keeps the line numbers."""

from __future__ import annotations

import re
from collections import Counter
from typing import NamedTuple

from mlir_analysis.syntax.masking import STRING, VALUE

_MAX_LOCATION_DEPTH = 40
_MAX_INLINED_ALIAS = 20_000  # Characters. Aliases that use each other can double at each step.


def _parenthesized(depth: int) -> str:
    nested = f"|{_parenthesized(depth - 1)}" if depth else ""
    return rf'\((?:[^()"\n]++|{STRING}{nested})*+\)'


_LOCATION = re.compile(rf" loc{_parenthesized(_MAX_LOCATION_DEPTH)}")
_FILE_POSITION = re.compile(rf"({STRING}):(\d+)(?::(\d+))?")
_ESCAPED_BYTE = re.compile(rb"\\([0-9A-Fa-f]{2}|.)")
_SPLIT_PART = re.compile(r"within split at (.*):(\d+) offset ")
_ALIAS_DEFINITION = re.compile(r"\n([#!][\w$.-]+) = ([^\n]*)")
_ALIAS_USE = re.compile(r"[#!][A-Za-z_][\w$.-]*+(?!<)")
_QUALIFIER = re.compile(r"[#!]\w++\.[\w.]++(?=<)")
_PRETTY_CLOSER = re.compile(r'\n *\} (?:\[unknown\]|#loc\d*\n|[^"\n(){}]+:\d+:\d+\b|"\w*"\n)')
_PRETTY_FILE = re.compile(r'\n(?: *\}|#loc\d* =) ([^"\n(){}\[\]]+?):\d+:\d+')
_PRETTY_CALLERS = re.compile(r"(?:\n at [^\n]*)+")


class Position(NamedTuple):
    """A place in a source file. Lines and columns count from 1."""

    file: str
    line: int
    column: int

    def __str__(self) -> str:
        return f"{self.file}:{self.line}:{self.column}"


def position_in(file: str, line: int, column: int) -> Position | None:
    """Older tools name each part of a split file as a file of its own."""
    if line == 0:
        return None
    if part := _SPLIT_PART.fullmatch(file):
        file, line = part[1], line + int(part[2]) - 1
    return Position(file, line, max(column, 1))


def without_locations(text: str) -> str:
    return _LOCATION.sub("", text) if " loc(" in text else text


def digest(text: str) -> int:
    """Equal for two printings of the same IR. An inlined alias spells out its attribute's name,
    where the printer may leave that out."""
    return hash(tuple(_QUALIFIER.sub("", without_locations(text)).split()))


def trailing_location(line: str) -> str | None:
    """The `loc(...)` that ends a line, unless it names no place."""
    *_, last = None, *_LOCATION.finditer(line)
    if last is None or line[last.end() :].strip() or '"' not in last[0]:
        return None
    return last[0]


def locations_in(text: str) -> set[str]:
    return {found for found in _LOCATION.findall(text) if '"' in found}


def position_of(location: str | None, or_caller: bool = False) -> Position | None:
    """Where the op itself was written. If that is unknown, `or_caller` takes its call site."""
    for found in _FILE_POSITION.finditer(location or ""):
        if not or_caller and " at " in re.sub(STRING, "", found.string[: found.start()]):
            return None
        file = _ESCAPED_BYTE.sub(
            lambda m: bytes.fromhex(m[1].decode()) if len(m[1]) == 2 else m[1],
            found[1][1:-1].encode(),
        )
        name = file.decode(errors="replace")
        if position := position_in(name, int(found[2]), int(found[3] or 1)):
            return position
    return None


def statement_counts(text: str) -> Counter[str]:
    """The lines of some IR, less what passes change in passing: indentation, names, locations."""
    lines = VALUE.sub("%", without_locations(text)).split("\n")
    return Counter(stripped for line in lines if len(stripped := line.strip()) > 1)


def similarity(a: Counter[str], b: Counter[str]) -> float:
    """From 0, for no statement in common, to 1."""
    return 2 * (a & b).total() / (a.total() + b.total() or 1)


class Aliases:
    """A dump of a whole module uses aliases, and one of a nested op doesn't. Inlining them makes
    the two comparable, and a function's text complete by itself."""

    def __init__(self, dump: str) -> None:
        self._written = dict(_ALIAS_DEFINITION.findall(f"\n{dump}"))
        self._inlined: dict[str, str] = {}

    def inline(self, text: str, depth: int = 0) -> str:
        if not self._written or depth > _MAX_LOCATION_DEPTH:
            return text
        return _ALIAS_USE.sub(lambda use: self._value(use[0], depth), text)

    def _value(self, name: str, depth: int) -> str:
        if name not in self._inlined:
            self._inlined[name] = name  # It stays so if it is unknown, cyclic or too long.
            written = self._written.get(name, name).strip()
            if written.startswith("loc("):
                written = written[4:-1]
            if (
                written != name
                and len(value := self.inline(written, depth + 1)) < _MAX_INLINED_ALIAS
            ):
                self._inlined[name] = value
        return self._inlined[name]


def with_plain_locations(dump: str) -> str:
    """Put the bare locations of `--mlir-pretty-debuginfo`, which no parser takes, in `loc(...)`."""
    if " loc(" in dump or not _PRETTY_CLOSER.search(dump):
        return dump
    dump = _PRETTY_CALLERS.sub(lambda m: m[0].replace("\n", "") + "\n" * m[0].count("\n"), dump)
    # Only the names that stand alone on a line can be told from the op if they hold spaces.
    names = [re.escape(name) for name in sorted(set(_PRETTY_FILE.findall(dump))) if " " in name]
    file = "|".join([*names, r'[^\s\[\](),"]+?'])
    place = rf"({file}):(\d+:\d+)(?: to \d*:\d+)?"
    atom = rf"(?:\[unknown\]|#loc\d*|{place}|{STRING})"
    location = rf"(?:<[^>\n]*>)?\[*{atom}(?:(?:\(|[\])]*(?:, | at ))\[*{atom})*[\])]*?"

    def plain(found: re.Match[str]) -> str:
        text = found[0][1:]
        surplus = max(0, text.count(")") - text.count("("))  # These close an argument list.
        text = re.sub(place, r'"\1":\2', text[: len(text) - surplus])
        missing = max(0, text.count("(") - text.count(")"))
        return f" loc({text}{')' * missing}){')' * surplus}"

    at_end = re.compile(rf" {location}$")
    of_argument = re.compile(rf"(?<=[\w>}}]) {location}(?=, %|\)(?::| ->| attributes| \{{))")
    return "\n".join(
        (of_argument if line.endswith(("{", ":")) else at_end).sub(plain, line)
        for line in dump.split("\n")
    )
