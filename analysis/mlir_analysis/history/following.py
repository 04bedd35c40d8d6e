"""Follows our own findings forwards through the dumps, from where each appears to where it goes."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from itertools import groupby
from typing import NamedTuple

from mlir_analysis.cancellation import checkpoint
from mlir_analysis.findings import Finding
from mlir_analysis.history.blame import Blame
from mlir_analysis.history.log import Dump
from mlir_analysis.history.printed import digest
from mlir_analysis.history.sizes import Sighting, blame_size, sight
from mlir_analysis.history.snapshot import Snapshot, compare_quotes
from mlir_analysis.history.tracking import History
from mlir_analysis.history.versions import Symbol, Version, pass_between
from mlir_analysis.ir.core import Op
from mlir_analysis.ir.definition import Trait
from mlir_analysis.ir.types import ShapedType
from mlir_analysis.settings import Settings

# The rules whose subject is a size. The pass to blame is the one that set it.
SIZE_RULES = ("stack-limit", "shared-memory-limit", "large-vector", "unbounded-alloca")

# What identifies an op across dumps, surest first. Value names play no part.
Likeness = tuple[object, ...]


class _Live(NamedTuple):
    likeness: Likeness
    blame: Blame
    needs_passes: bool  # It can't be seen in a dump where an unknown op stops our passes.


class _Seen(NamedTuple):
    """A finding that its function's previous version lacks."""

    snapshot: Snapshot
    finding: Finding
    likeness: Likeness
    needs_passes: bool
    earlier: Version | None
    suspects: str | None


@dataclass
class _Tracked:
    """A function, as the latest dump that holds it has it."""

    version: Version
    digest: int
    live: list[_Live] = field(default_factory=list)
    obscured_by: str | None = None  # The pass since which our own passes can't judge it.


class Follower:
    def __init__(self, history: History, settings: Settings) -> None:
        self.history, self.settings = history, settings
        self.blames: list[Blame] = []
        self._tracked: dict[Symbol, _Tracked] = {}

    def follow(
        self, versions: Iterable[Version], after_dump: Callable[[Dump], object] = lambda _: None
    ) -> list[Blame]:
        """`after_dump` is called when no variable holds a dump's IR, so that it can be freed."""
        ordered = sorted(dict.fromkeys(versions), key=lambda version: version.dump.index)
        for dump, group in groupby(ordered, key=lambda version: version.dump):
            self._read_dump(dump, list(group))
            after_dump(dump)
        for symbol, tracked in self._tracked.items():
            if symbol.gone is not None:
                for live in tracked.live:
                    live.blame.gone = symbol.gone
                    live.blame.cured_by = pass_between(tracked.version.dump, symbol.gone)
        return self.blames

    def live_in(self, function: Symbol) -> list[Blame]:
        return [live.blame for live in self._tracked[function].live]

    def _read_dump(self, dump: Dump, versions: list[Version]) -> None:
        fresh: list[_Seen] = []
        lost: list[_Live] = []
        for version in versions:
            checkpoint()
            self._advance(version, fresh, lost)
        # What one function loses and another gains has been outlined or inlined.
        for symbol, tracked in self._tracked.items() if fresh else ():
            if symbol.gone is dump:
                lost += tracked.live
        moved = pair_up([live.likeness for live in lost], [seen.likeness for seen in fresh])
        for index, seen in enumerate(fresh):
            if index in moved:
                blame = lost[moved[index]].blame
                blame.gone = blame.cured_by = None
                blame.last, blame.function = dump, seen.snapshot.name
                for tracked in self._tracked.values():
                    tracked.live = [live for live in tracked.live if live.blame is not blame]
            else:
                blame = self._new_blame(seen)
                self.blames.append(blame)
            tracked = self._tracked[seen.snapshot.version.symbol]
            tracked.live.append(_Live(seen.likeness, blame, seen.needs_passes))

    def _advance(self, version: Version, fresh: list[_Seen], lost: list[_Live]) -> None:
        dump, content = version.dump, digest(version.text)
        earlier = self._tracked.get(version.symbol)
        if earlier is not None and earlier.digest == content:
            earlier.version = version
            for live in earlier.live:
                if not (live.needs_passes and earlier.obscured_by):
                    live.blame.last = dump
            return
        snapshot = Snapshot(version, self.settings)
        local = {(finding.code, finding.span) for finding in snapshot.local_findings()}
        findings, is_obscured = snapshot.findings(), snapshot.is_obscured
        previous = earlier.version if earlier else self.history.origin(version.symbol)
        since = previous or self.history.before_birth(version.symbol)
        culprit = pass_between(since.dump, dump) if since else None
        obscured_by = earlier.obscured_by if earlier else None
        suspects = f"one of the passes from {obscured_by} to {culprit}" if obscured_by else culprit
        obscured_by = (obscured_by or culprit or dump.header.pass_name) if is_obscured else None
        now = self._tracked[version.symbol] = _Tracked(version, content, [], obscured_by)
        old = earlier.live if earlier else []
        likenesses = [_likeness(snapshot, snapshot.op_at(f.span.start), f.code) for f in findings]
        pairs = pair_up([live.likeness for live in old], likenesses)
        for index, (finding, likeness) in enumerate(zip(findings, likenesses, strict=True)):
            if index in pairs:
                live = old[pairs[index]]
                live.blame.last, live.blame.function = dump, snapshot.name
                now.live.append(live._replace(likeness=likeness))
            else:
                is_deep = (finding.code, finding.span) not in local
                cause = suspects if is_deep else culprit
                fresh.append(_Seen(snapshot, finding, likeness, is_deep, previous, cause))
        for index in sorted(set(range(len(old))) - set(pairs.values())):
            live = old[index]
            if live.needs_passes and is_obscured:
                now.live.append(live)
            else:
                live.blame.gone = dump
                live.blame.cured_by = suspects if live.needs_passes else culprit
                lost.append(live)

    def _new_blame(self, seen: _Seen) -> Blame:
        snapshot, finding = seen.snapshot, seen.finding
        blame = blame_of(snapshot, finding)
        blame.cause = seen.suspects
        if finding.code in SIZE_RULES and (buffer := subject_of(snapshot, finding)):
            blame_size(blame, buffer, self.history, self.settings, excess_of(blame))
        elif seen.earlier is not None:
            previous, op = Snapshot(seen.earlier, self.settings), snapshot.op_at(finding.span.start)
            likenesses = [_likeness(previous, other, "") for other in previous.ops]
            pairs = pair_up(likenesses, [_likeness(snapshot, op, "")])
            before = previous.quote(previous.ops[pairs[0]]) if pairs else []
            blame.before, blame.after = compare_quotes(before, blame.after)
        return blame


def blame_of(snapshot: Snapshot, finding: Finding) -> Blame:
    """A finding as one dump shows it, with no cause yet."""
    op, dump = snapshot.op_at(finding.span.start), snapshot.version.dump
    buffer = subject_of(snapshot, finding) if finding.code in SIZE_RULES else None
    return Blame(
        finding.code,
        snapshot.document.settings.severity.get(finding.code, finding.severity),
        finding.message,
        snapshot.name,
        dict(finding.data),
        snapshot.source(buffer.op if buffer else op),
        snapshot.log_line(finding.span.start),
        first=dump,
        last=dump,
        after=snapshot.quote(op),
        shares=[buffer.share()] if buffer else [],
    )


def subject_of(snapshot: Snapshot, finding: Finding) -> Sighting | None:
    """The buffer of a size rule's finding. One about a total lists the largest buffer first."""
    spans = finding.span, *(related.span for related in finding.related[:1])
    ops = (snapshot.op_at(span.start) for span in spans)
    op = next((op for op in ops if not op.has(Trait.FUNCTION)), None)
    return largest_value(snapshot, op) if op else None


def largest_value(snapshot: Snapshot, op: Op) -> Sighting | None:
    """What an op allocates; of any other op, the largest of its results and operands."""
    allocates = op.has(Trait.ALLOCATES | Trait.EMPTY)
    values = op.results + ([] if allocates else op.operands)
    found = filter(None, (sight(snapshot, value) for value in values))
    return max(found, key=lambda each: each.bytes or 0, default=None)


def excess_of(blame: Blame) -> float:
    size, limit = blame.data.get("bytes"), blame.data.get("limit")
    return size / limit if isinstance(size, int) and isinstance(limit, int) and limit else 1.0


def _likeness(snapshot: Snapshot, op: Op, code: str) -> Likeness:
    """A `tensor.empty` and the `memref.alloca` that it becomes are alike in their shape."""
    shaped = next(
        (v.type for v in op.results + op.operands if isinstance(v.type, ShapedType)), None
    )
    shape = shaped and (shaped.shape, shaped.element)
    producers = tuple(value.op and value.op.name for value in op.operands)
    depth = sum(parent.has(Trait.REPEATS) for parent in op.ancestors())
    location = snapshot.place(op)
    keys = (
        location and (location, shape),
        (op.name, shape, producers, depth),
        (op.name, shape),
        shape or op.name,
        (op.name, shaped and shaped.element),
    )
    return tuple(key and (code, key) for key in keys)


def pair_up(old: list[Likeness], new: list[Likeness]) -> dict[int, int]:
    """From each new index to its old one. Equally alike ops pair up in text order."""
    pairs: dict[int, int] = {}
    for tier in range(len(new[0]) if new else 0):
        taken, waiting = set(pairs.values()), defaultdict(list)
        for index in reversed(range(len(old))):
            if index not in taken and old[index][tier]:
                waiting[old[index][tier]].append(index)
        for index, likeness in enumerate(new):
            if index not in pairs and waiting.get(likeness[tier]):
                pairs[index] = waiting[likeness[tier]].pop()
    return pairs
