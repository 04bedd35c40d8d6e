"""The whole program as it stands at each dump of a log, ready to be run."""

from __future__ import annotations

import re
from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property

from mlir_analysis.history.line_changes import changed_lines
from mlir_analysis.history.log import Dump
from mlir_analysis.history.printed import (
    Position,
    digest,
    position_of,
    trailing_location,
    without_locations,
)
from mlir_analysis.history.snapshot import Quote
from mlir_analysis.history.tracking import History
from mlir_analysis.history.versions import (
    Symbol,
    Version,
    composed_functions,
    composed_text,
    pass_between,
)
from mlir_analysis.syntax.masking import STRING, metadata

_RUNNABLE = ("func.func", "util.func")
_SYMBOL = re.compile(rf"@([\w$.-]+|{STRING})")
_CALL = re.compile(r"call @([\w$.-]+)\(.*\) : (\(.*)")
_PRIVATE = re.compile(r'\.func (?:private|nested) |sym_visibility = "(?:private|nested)"')
_MOST_QUOTED = 8
_MAX_QUOTE = 2000


@dataclass(eq=False)
class Program:
    """An outermost op, with the latest version of each op inside it, just after one dump."""

    history: History
    root: Symbol
    dump: Dump

    def _pick(self, symbol: Symbol) -> Version | None:
        """An op that has not been dumped yet is taken to be as it will first be seen."""
        return symbol.before(self.dump.index + 1) or symbol.since(self.dump.index)

    def tops(self) -> list[Version]:
        """A function that no dump shows inside a module is given the others that it calls."""
        tops = [top] if (top := self._pick(self.root)) else []
        if tops and tops[0].part.is_function:
            alone = (self._pick(f) for f in self.history.functions() if f.parent is None)
            others = {v.part.name: v for v in alone if v and v.part.name != tops[0].part.name}
            for version in tops:
                tops += filter(None, (others.pop(name, None) for name in _mentions(version)))
        return tops

    @cached_property
    def functions(self) -> dict[str, Version]:
        """Those of a kind that can be an entry."""
        found = (f for top in self.tops() for f in composed_functions(top, self._pick))
        return {f.part.name: f for f in found if f.part.name and f.part.kind in _RUNNABLE}

    def entries(self) -> list[str]:
        """The functions that nothing calls: the public ones, if there are any."""
        if self.root.latest.part.is_function:
            return list(self.functions)[:1]
        called = {n for name, f in self.functions.items() for n in _mentions(f) if n != name}
        uncalled = [name for name in self.functions if name not in called]
        public = [name for name in uncalled if not _PRIVATE.search(self.functions[name].first_line)]
        return public or uncalled

    def reach(self, entry: str) -> list[Version]:
        """The entry, and then the functions that it names, directly or not."""
        others = dict(self.functions)
        found = [others.pop(entry)] if entry in others else []
        for function in found:
            found += filter(None, (others.pop(name, None) for name in _mentions(function)))
        return found

    def text(self) -> str:
        text = without_locations("".join(composed_text(top, self._pick) for top in self.tops()))
        if self.root.latest.part.is_function:  # Its dumps lack the declarations of what it calls.
            calls = {n: t for n, t in _CALL.findall(text) if n not in self.functions}
            text += "".join(f"func.func private @{name}{type_}\n" for name, type_ in calls.items())
        blobs = (block for top in self.tops()[:1] for block in metadata(top.load(top.dump).text))
        return text + "\n".join(blobs)

    @cached_property
    def _outside_functions(self) -> int:
        rest = " ".join(self.text().split())
        for function in self.functions.values():
            rest = rest.replace(" ".join(without_locations(function.text).split()), "")
        return digest(rest)

    def key(self, entry: str) -> int:
        """Equal for programs that differ only in functions that the entry doesn't reach."""
        return hash((self._outside_functions, *(digest(f.text) for f in self.reach(entry))))


def _mentions(function: Version) -> list[str]:
    return [name.strip('"') for name in _SYMBOL.findall(function.text)]


def programs_of(history: History) -> list[list[Program]]:
    """For each outermost op, the programs in order. A pass that failed may have left one broken."""
    history.functions()
    dumps: dict[Symbol, list[Dump]] = defaultdict(list)
    for dump in history.log.dumps:
        if (top := history.top(dump)) and not dump.header.failed:
            *_, root = top.symbol, *top.symbol.ancestors()
            dumps[root].append(dump)
    # A function that is only dumped alone is part of its callers' programs, and none itself.
    parts = {root: Program(history, root, own[0]).tops() for root, own in dumps.items()}
    callees = {version.symbol for tops in parts.values() for version in tops[1:]}
    found = []
    for root in (root for root in dumps if root not in callees):
        merged = sorted(
            (d for v in parts[root] for d in dumps.get(v.symbol, ())), key=lambda d: d.index
        )
        found.append([Program(history, root, dump) for dump in merged])
    return found


@dataclass
class Edit:
    """How the first function that differs between two programs was changed."""

    cause: str
    function: Version
    before: list[Quote]
    after: list[Quote]
    source: Position | None


def edit_between(old: Program, new: Program, entry: str) -> Edit:
    earlier = old.functions
    changed = (
        f
        for f in new.reach(entry)
        if (was := earlier.get(f.part.name or "")) is None or digest(was.text) != digest(f.text)
    )
    function = next(changed, None)
    if function is None:  # It is a global that differs.
        return Edit(pass_between(old.dump, new.dump), new.functions[entry], [], [], None)
    previous = earlier.get(function.part.name or "") or earlier[entry]
    sides = [version.text.split("\n") for version in (previous, function)]
    removed, added = changed_lines(*([*map(without_locations, side)] for side in sides))
    lines = [sides[1][n] for n in added] + [sides[0][n] for n in removed]
    lines.sort(key=lambda line: "arith.constant" in line)
    source = next(filter(None, (position_of(trailing_location(line)) for line in lines)), None)
    before, after = (
        [
            Quote(version.line + n, without_locations(side[n]).strip()[:_MAX_QUOTE], True)
            for n in sorted(numbers[:_MOST_QUOTED])
        ]
        for version, side, numbers in zip(
            (previous, function), sides, (removed, added), strict=True
        )
    )
    return Edit(pass_between(previous.dump, new.dump), function, before, after, source)
