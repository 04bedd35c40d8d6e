"""A module or function through time, and its text in each dump that holds it."""

from __future__ import annotations

from bisect import bisect_left
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import NamedTuple

from mlir_analysis.history.log import Dump, Log
from mlir_analysis.history.outline import Part
from mlir_analysis.history.printed import (
    Aliases,
    statement_counts,
    trailing_location,
    with_plain_locations,
)

_KEPT_DUMPS = 6


class DumpText(NamedTuple):
    text: str
    aliases: Aliases


def dump_loader(log: Log) -> Callable[[Dump], DumpText]:
    """A function that decodes a dump, and keeps only the last few."""

    @lru_cache(maxsize=_KEPT_DUMPS)
    def load(dump: Dump) -> DumpText:
        text = with_plain_locations(log.text(dump))
        return DumpText(text, Aliases(text))

    return load


@dataclass(eq=False)
class Version:
    """An op as one dump has it. Its text is not kept, so that a log of any size fits in memory."""

    dump: Dump
    part: Part
    load: Callable[[Dump], DumpText]
    children: list[Version] = field(default_factory=list)
    symbol: Symbol = field(init=False, repr=False)

    def cut(self, start: int, end: int) -> str:
        """Whole lines of the op, with aliases inlined, as if it had been dumped alone."""
        text, aliases = self.load(self.dump)
        lines = f"\n{text[start:end]}".replace(f"\n{self.part.indent}", "\n")[1:]
        return aliases.inline(lines.removeprefix("builtin."))

    @property
    def text(self) -> str:
        return self.cut(self.part.start, self.part.end)

    @property
    def first_line(self) -> str:
        end = self.load(self.dump).text.find("\n", self.part.start)
        return self.cut(self.part.start, end)

    @property
    def line(self) -> int:
        """Where it starts in the log, counting from 0."""
        return self.dump.line + 1 + self.load(self.dump).text.count("\n", 0, self.part.start)

    @cached_property
    def location(self) -> str | None:
        text, end = self.load(self.dump).text, self.part.end
        return trailing_location(self.cut(text.rfind("\n", 0, end - 1) + 1, end))

    @property
    def statements(self) -> Counter[str]:
        return statement_counts(self.text)

    @cached_property
    def function_names(self) -> frozenset[str | None]:
        return frozenset(part.name for part in self.part.walk() if part.is_function)

    def walk(self) -> Iterator[Version]:
        yield self
        for child in self.children:
            yield from child.walk()

    def functions(self) -> list[Version]:
        return [version for version in self.walk() if version.part.is_function]


@dataclass(eq=False)
class Symbol:
    """One module or function, whatever it is called and wherever it is moved."""

    versions: list[Version] = field(default_factory=list)
    parent: Symbol | None = None
    gone: Dump | None = None  # The first dump that should hold it, and doesn't.

    @property
    def latest(self) -> Version:
        return self.versions[-1]

    def before(self, index: int) -> Version | None:
        """As the last dump before the one with this index has it."""
        count = bisect_left(self.versions, index, key=lambda version: version.dump.index)
        return self.versions[count - 1] if count else None

    def since(self, index: int) -> Version | None:
        """As the first dump from this index on has it."""
        count = bisect_left(self.versions, index, key=lambda version: version.dump.index)
        return self.versions[count] if count < len(self.versions) else None

    def walk(self) -> Iterator[Symbol]:
        """It, and all that it holds now."""
        yield self
        for child in self.latest.children:
            yield from child.symbol.walk()

    def ancestors(self) -> Iterator[Symbol]:
        symbol = self.parent
        while symbol is not None:
            yield symbol
            symbol = symbol.parent


Pick = Callable[[Symbol], Version | None]


def composed_text(version: Version, pick: Pick) -> str:
    """A module's text, with each op inside it as `pick` has it: a nested pass dumps only its op."""
    pieces, position = [], version.part.start
    for child in version.children:
        indent = child.part.indent.removeprefix(version.part.indent)
        lines = composed_text(pick(child.symbol) or child, pick).splitlines(True)
        pieces.append(
            version.cut(position, child.part.start) if child.part.start > position else ""
        )
        pieces += (indent + line if line.strip() else line for line in lines)
        position = child.part.end
    rest = version.cut(position, version.part.end) if position < version.part.end else ""
    return ("".join(pieces) + rest).rstrip() + "\n"


def composed_functions(version: Version, pick: Pick) -> Iterator[Version]:
    """The functions of `composed_text`."""
    if version.part.is_function:
        yield version
    for child in version.children:
        yield from composed_functions(pick(child.symbol) or child, pick)


def pass_between(earlier: Dump, later: Dump) -> str:
    """The pass that changed an op between two successive dumps of it."""
    if later.header.when == "After":
        return later.header.pass_name
    if earlier.header.when == "Before":
        return earlier.header.pass_name
    return f"a pass between {earlier.header.pass_name} and {later.header.pass_name}"
