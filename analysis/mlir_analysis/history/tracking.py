"""Decides which module or function each dump shows.

A dump of a nested op doesn't say where the op is, and names aren't unique: each of IREE's
executables holds an unnamed module, and a split file may define `@f` in every part. So ops are told
apart by what they contain, by their location, and last by how alike their text is.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import lru_cache

from mlir_analysis.cancellation import checkpoint
from mlir_analysis.history.log import Dump, Log
from mlir_analysis.history.outline import Part, Unreadable, outline
from mlir_analysis.history.printed import locations_in, similarity, without_locations
from mlir_analysis.history.versions import Symbol, Version, dump_loader

_ALIKE = 0.5  # The similarity from which two texts may be versions of one op.
_OUTLINED_SHARE = 0.3  # How much of a new function an older one must hold to be its origin.
_MAX_COMPARED = 64  # Of the candidates that only their text can tell apart.

Key = tuple[bool, str | None]


def _key(part: Part) -> Key:
    return part.is_function, part.name


class History:
    """Dumps are outlined in order, and only as far as a question needs."""

    def __init__(self, log: Log) -> None:
        self.log = log
        self.unread: dict[Dump, str] = {}  # With the reason.
        self._load = dump_loader(log)
        self._tops: list[Version | None] = []
        self._symbols: list[Symbol] = []
        self._alive: dict[Key, dict[Symbol, None]] = defaultdict(dict)
        self._statements = lru_cache(maxsize=2 * _MAX_COMPARED)(lambda v: v.statements)

    def top(self, dump: Dump) -> Version | None:
        """The op that a dump shows; None if it can't be read."""
        for following in self.log.dumps[len(self._tops) : dump.index + 1]:
            checkpoint()
            self._tops.append(self._read(following))
        return self._tops[dump.index]

    def functions(self) -> list[Symbol]:
        """All that the log ever holds."""
        if self.log.dumps:
            self.top(self.log.dumps[-1])
        return [symbol for symbol in self._symbols if symbol.latest.part.is_function]

    def before_birth(self, symbol: Symbol) -> Version | None:
        """If a pass made this op: the module that the pass was given."""
        dump = symbol.versions[0].dump
        top = self.top(dump)
        return top.symbol.before(dump.index) if top else None

    def origin(self, function: Symbol) -> Version | None:
        """The function that this one was outlined or cloned from, as it was just before."""
        born, module = function.versions[0], self.before_birth(function)
        if module is None:
            return None
        older = [v.symbol.before(born.dump.index) or v for v in module.functions()]
        if locations := locations_in(born.text):
            shares = [len(locations & locations_in(v.text)) / len(locations) for v in older]
        else:
            own = born.statements
            shares = [(own & self._statements(v)).total() / own.total() for v in older]
        best = max(shares, default=0)
        return older[shares.index(best)] if best >= _OUTLINED_SHARE else None

    def lineage(self, version: Version) -> list[Version]:
        """A function's versions up to this one, oldest first, with those of its origins."""
        own = [v for v in version.symbol.versions if v.dump.index <= version.dump.index]
        origin = self.origin(version.symbol)
        return (self.lineage(origin) if origin else []) + own

    def _read(self, dump: Dump) -> Version | None:
        def version_of(part: Part) -> Version:
            return Version(dump, part, self._load, [version_of(child) for child in part.children])

        try:
            top = version_of(outline(self._load(dump).text))
        except Unreadable as reason:
            self.unread[dump] = str(reason)
            return None
        symbol = self._identify(top)
        old = dict.fromkeys(symbol.walk() if symbol else ())
        self._attach(top, symbol, old)
        self._place_newcomers(top, old)
        for lost in old:
            lost.gone = lost.gone or dump
            self._alive[_key(lost.latest.part)].pop(lost, None)
        return top

    def _identify(self, top: Version) -> Symbol | None:
        folder = top.dump.file.rpartition("/")[0]
        candidates = [
            symbol
            for symbol in self._alive[_key(top.part)]
            if symbol.latest.part.kind == top.part.kind and _may_be_in(symbol, folder)
        ]
        previous = self._tops[-1] if self._tops else None
        if not candidates and previous and _awaits(previous.symbol, top.dump):
            return previous.symbol  # The pass has renamed it.
        best = self._likeliest(top, candidates)
        if best is None or _awaits(best, top.dump):
            return best
        return None if self._is_another(top, best) else best

    def _likeliest(self, new: Version, candidates: list[Symbol]) -> Symbol | None:
        def overlap(old: Version) -> float:
            both = new.function_names & old.function_names
            return len(both) / (len(new.function_names | old.function_names) or 1)

        def places(version: Version) -> set[str | None]:
            return {function.location for function in version.functions()} - {None}

        tests: tuple[Callable[[Symbol], float], ...] = (
            lambda s: _awaits(s, new.dump),
            lambda s: overlap(s.latest),
            lambda s: len(places(s.latest) & places(new)),
            lambda s: similarity(self._statements(s.latest), self._statements(new)),
            # Twins take their turns: the one that this pass has just had is not the next.
            lambda s: s.latest.dump.header != new.dump.header,
            lambda s: s.latest.dump.index,
        )
        for number, test in enumerate(tests):
            if len(candidates) > 1:
                candidates = candidates[-_MAX_COMPARED:] if number > 2 else candidates
                scores = [test(symbol) for symbol in candidates]
                best = max(scores)
                candidates = [
                    s for s, score in zip(candidates, scores, strict=True) if score == best
                ]
        return candidates[0] if candidates else None

    def _is_another(self, new: Version, symbol: Symbol) -> bool:
        """Whether this is a second op of its name, as the next part of a split file may have."""
        old = symbol.latest
        nested = (part for child in new.part.children for part in child.walk())
        own = {_key(part) for part in old.part.children}
        if own.isdisjoint(map(_key, new.part.children)) and any(
            part.kind == old.part.kind and not own.isdisjoint(map(_key, part.children))
            for part in nested
        ):
            return True  # It holds the one that we know.
        places = [{f.location for f in version.functions()} - {None} for version in (old, new)]
        if all(places):
            return places[0].isdisjoint(places[1])
        if new.part.is_function:
            differs = _signature(old) != _signature(new)
        else:
            differs = old.function_names.isdisjoint(new.function_names)
        starts_again = not symbol.parent and symbol.versions[0].dump.header == new.dump.header
        if not (differs or starts_again):
            return False
        alike = similarity(self._statements(old), self._statements(new))
        return alike < _ALIKE or (differs and starts_again and old.dump.header == new.dump.header)

    def _attach(self, version: Version, symbol: Symbol | None, old: dict[Symbol, None]) -> None:
        """Make this a symbol's latest version, and likewise each child that has kept its name."""
        siblings: dict[Key, list[Symbol]] = defaultdict(list)
        if symbol is None:
            symbol = Symbol()
            self._symbols.append(symbol)
        else:
            self._alive[_key(symbol.latest.part)].pop(symbol, None)
            for child in symbol.latest.children:
                if child.symbol in old:
                    siblings[_key(child.part)].append(child.symbol)
        old.pop(symbol, None)
        version.symbol = symbol
        symbol.versions.append(version)
        self._alive[_key(version.part)][symbol] = None
        for child in version.children:
            namesakes = siblings[_key(child.part)]
            if same := self._likeliest_sibling(child, namesakes):
                namesakes.remove(same)
                self._attach(child, same, old)

    def _likeliest_sibling(self, new: Version, namesakes: list[Symbol]) -> Symbol | None:
        """Unnamed siblings that nothing tells apart pair up in text order."""
        if len(namesakes) < 2:
            return next(iter(namesakes), None)
        text = self._statements(new)
        compared = namesakes[:_MAX_COMPARED]
        return max(
            compared,
            key=lambda s: (
                new.location is not None and s.latest.location == new.location,
                len(s.latest.function_names & new.function_names),
                similarity(self._statements(s.latest), text),
            ),
        )

    def _place_newcomers(self, parent: Version, old: dict[Symbol, None]) -> None:
        """Find the ops that were moved or renamed, or that had only been dumped alone."""
        for child in parent.children:
            if not hasattr(child, "symbol"):
                symbol = self._moved(child, parent, old) or self._renamed(child, parent, old)
                if symbol is not None:
                    old.update(dict.fromkeys(symbol.walk() if symbol.parent is None else ()))
                self._attach(child, symbol, old)
            child.symbol.parent = parent.symbol
            self._place_newcomers(child, old)

    def _moved(self, new: Version, parent: Version, old: dict[Symbol, None]) -> Symbol | None:
        holders = {parent.symbol, *parent.symbol.ancestors()}
        candidates = [
            symbol
            for symbol in self._alive[_key(new.part)]
            if symbol.latest.dump is not new.dump
            and symbol not in holders
            and (symbol in old or symbol.parent is None)
            and not symbol.latest.function_names.isdisjoint(new.function_names)
        ]
        best = self._likeliest(new, candidates)
        return None if best and best not in old and self._is_another(new, best) else best

    def _renamed(self, new: Version, parent: Version, old: Iterable[Symbol]) -> Symbol | None:
        if not new.part.is_function:
            return None
        kept = {child.part.name for child in parent.children}
        lost = [
            symbol
            for symbol in old
            if symbol.parent is parent.symbol
            and symbol.latest.part.is_function
            and symbol.latest.part.name not in kept
        ]
        for symbol in lost:
            if new.location is not None and symbol.latest.location == new.location:
                return symbol
        scores = [
            similarity(self._statements(symbol.latest), self._statements(new))
            for symbol in lost[:_MAX_COMPARED]
        ]
        return lost[scores.index(max(scores))] if max(scores, default=0) >= _ALIKE else None


def _signature(function: Version) -> str:
    return without_locations(function.first_line).partition(" attributes ")[0].rstrip("{ ")


def _awaits(symbol: Symbol, dump: Dump) -> bool:
    """Whether the op was last dumped before the pass that this dump comes after."""
    last = symbol.latest.dump.header
    return (last.when, dump.header.when) == ("Before", "After") and (
        last.pass_name == dump.header.pass_name
    )


def _may_be_in(symbol: Symbol, folder: str) -> bool:
    """In a folder of dumps, an op's own dumps lie below those of the op that holds it."""
    known = symbol.latest.dump.file.rpartition("/")[0]
    if not folder or not known:
        return True
    holders = [s.latest.part.name for s in symbol.ancestors() if s.latest.part.name]
    return f"{folder}/".startswith(f"{known}/") and all(f"_{name}/" in folder for name in holders)
