"""Follows each finding through a pass-dump log, one dump in memory at a time."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from mlir_analysis.cancellation import checkpoint
from mlir_analysis.engine.document import Document
from mlir_analysis.engine.unit import Unit
from mlir_analysis.findings import Finding
from mlir_analysis.ir.core import Op
from mlir_analysis.ir.definition import Trait
from mlir_analysis.ir.interfaces import symbol_name
from mlir_analysis.ir.types import ShapedType
from mlir_analysis.reader.spans import op_span
from mlir_analysis.settings import Settings
from mlir_analysis.syntax.masking import VALUE
from mlir_analysis.syntax.sections import DumpHeader, dump_header

_LONG_CONSTANT = re.compile(r'dense<"0x[0-9A-Fa-f]{1000,}+">')
_ALIAS = re.compile(r"[#!][\w$.-]+")
_MAX_CHAIN = 6


class Dump(NamedTuple):
    index_in_log: int
    line: int  # Of its header, counting from 0.
    header: DumpHeader


class Quote(NamedTuple):
    line: int  # In the log, counting from 0.
    text: str
    changed: bool


@dataclass
class History:
    """One finding, from the dump where it first shows to the one where it is gone."""

    function: str
    finding: Finding  # As first seen; its offsets are those of that dump alone.
    line: int  # Where it is first seen.
    first: Dump
    cause: str | None  # The pass that brought it in; None if no earlier dump lacks it.
    last: Dump
    before: list[Quote]  # The op and what it is computed from, in the dump before and in `first`.
    after: list[Quote]
    gone: Dump | None = None
    cure: str | None = None
    needs_passes: bool = False  # It can't be seen in a dump where an unknown op stops them.


@dataclass
class Report:
    dumps: list[Dump] = field(default_factory=list)
    histories: list[History] = field(default_factory=list)


# What identifies an op across dumps, surest first. Value names play no part.
Likeness = tuple[object, ...]


@dataclass
class _Tracked:
    """A function, as the latest dump that holds it has it."""

    dump: Dump
    text: str
    digest: int
    live: list[tuple[Likeness, History]]
    obscured_by: str | None = None  # The pass since which our own passes can't judge it.


def split_dumps(lines: Iterable[str]) -> Iterator[tuple[Dump, str]]:
    """Each dump's text starts with its header."""
    dump, held = None, list[str]()
    for number, line in enumerate(lines):
        header = dump_header(line) if len(line) < 100_000 else None
        if header is not None:
            if dump is not None:
                yield dump, "".join(held)
            dump, held = Dump(dump.index_in_log + 1 if dump else 0, number, header), []
        if dump is not None:
            held.append(
                _LONG_CONSTANT.sub("dense_resource<__elided__>", line) if len(line) > 1000 else line
            )
    if dump is not None:
        yield dump, "".join(held)


def blame(
    lines: Iterable[str], settings: Settings, after_dump: Callable[[], object] = lambda: None
) -> Report:
    """`lines` keep their line ends."""
    # The dumps are a pipeline's output already, and their spelling is their compiler's own.
    settings = replace(settings, pipeline="", ignore=settings.ignore | {"outdated-syntax"})
    report, tracked = Report(), dict[str, _Tracked]()
    contents: dict[int, dict[str, int]] = {}  # The functions of each distinct dump.
    for dump, text in split_dumps(lines):
        checkpoint()
        report.dumps.append(dump)
        digest = hash(text[text.find("\n") :].rstrip())
        known = contents.get(digest)
        if known is not None and all(tracked[name].digest == d for name, d in known.items()):
            for name in known:
                _carry_over(tracked[name], dump, text)
            continue
        # No variable holds the dump's IR, so that `after_dump` can free it.
        contents[digest] = {
            name: _advance(report, tracked, name, unit, dump)
            for name, unit in _named_units(Document(text, settings))
        }
        after_dump()
    return report


def _named_units(document: Document) -> Iterator[tuple[str, Unit]]:
    seen: dict[str, int] = defaultdict(int)
    for unit in document.functions():
        if unit.function.has(Trait.FUNCTION):
            name = symbol_name(unit.function) or ""
            seen[name] += 1
            yield name if seen[name] == 1 else f"{name} ({seen[name]})", unit


def _carry_over(function: _Tracked, dump: Dump, text: str) -> None:
    function.dump, function.text = dump, text
    for _, history in function.live:
        if not (history.needs_passes and function.obscured_by):
            history.last = dump


def _advance(
    report: Report, tracked: dict[str, _Tracked], name: str, unit: Unit, dump: Dump
) -> int:
    document, earlier = unit.document, tracked.get(name)
    source = document.text[slice(*op_span(unit.function))]
    aliases = unit.section.aliases.texts
    digest = hash((source, *(aliases.get(alias) for alias in _ALIAS.findall(source))))
    if earlier is not None and earlier.digest == digest:
        _carry_over(earlier, dump, document.text)
        return digest
    unit.look(exact=True)
    local = {(finding.code, finding.span) for finding in unit.findings()}
    document.settle(only=unit)
    is_obscured = unit.pipeline() is None or bool(unit.skips())
    findings = [f for f in unit.findings() if document.settings.enables(f.code)]
    ops = [document.source.statement_at(finding.span.start) for finding in findings]
    likenesses = [_likeness(op, finding.code) for op, finding in zip(ops, findings, strict=True)]
    live = earlier.live if earlier else []
    pairs = _pair_up([likeness for likeness, _ in live], likenesses)
    culprit = _pass_between(earlier.dump, dump) if earlier else None
    obscured_by = earlier.obscured_by if earlier else None
    suspects = f"one of the passes from {obscured_by} to {culprit}" if obscured_by else culprit
    previous = (
        _reopen(earlier, name, document.settings) if earlier and len(pairs) < len(ops) else None
    )
    now = []
    for index, (finding, op) in enumerate(zip(findings, ops, strict=True)):
        if index in pairs:
            history = live[pairs[index]][1]
            history.last = dump
        else:
            line = dump.line + document.lines.line_of(finding.span.start)
            before, after = _changes(previous, earlier.dump if earlier else dump, op, unit, dump)
            is_deep = (finding.code, finding.span) not in local
            cause = suspects if is_deep else culprit
            history = History(
                name, finding, line, dump, cause, dump, before, after, needs_passes=is_deep
            )
            report.histories.append(history)
        now.append((likenesses[index], history))
    for index in sorted(set(range(len(live))) - set(pairs.values())):
        history = live[index][1]
        if history.needs_passes and is_obscured:
            now.append(live[index])
        else:
            history.gone, history.cure = dump, suspects if history.needs_passes else culprit
    obscured_by = (obscured_by or culprit or dump.header.pass_name) if is_obscured else None
    tracked[name] = _Tracked(dump, document.text, digest, now, obscured_by)
    return digest


def _pass_between(earlier: Dump, later: Dump) -> str:
    if later.header.when == "After":
        return later.header.pass_name
    if earlier.header.when == "Before":
        return earlier.header.pass_name
    return f"a pass between {earlier.header.pass_name} and {later.header.pass_name}"


def _likeness(op: Op, code: str) -> Likeness:
    """A `tensor.empty` and the `memref.alloca` that it becomes are alike in their shape."""
    shaped = next(
        (v.type for v in op.results + op.operands if isinstance(v.type, ShapedType)), None
    )
    shape = shaped and (shaped.shape, shaped.element)
    producers = tuple(value.op and value.op.name for value in op.operands)
    depth = sum(parent.has(Trait.REPEATS) for parent in op.ancestors())
    location = op.template.location
    keys = (
        location and (location, shape),
        (op.name, shape, producers, depth),
        (op.name, shape),
        shape or op.name,
        (op.name, shaped and shaped.element),
    )
    return tuple(key and (code, key) for key in keys)


def _pair_up(old: list[Likeness], new: list[Likeness]) -> dict[int, int]:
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


def _reopen(function: _Tracked, name: str, settings: Settings) -> Unit | None:
    return dict(_named_units(Document(function.text, settings))).get(name)


def _changes(
    previous: Unit | None, old_dump: Dump, op: Op, unit: Unit, dump: Dump
) -> tuple[list[Quote], list[Quote]]:
    after = _chain(unit, op, dump)
    before: list[Quote] = []
    if previous is not None:
        ops = previous.function.walk()
        pairs = _pair_up([_likeness(other, "") for other in ops], [_likeness(op, "")])
        before = _chain(previous, ops[pairs[0]], old_dump) if pairs else []

    def marked(quotes: list[Quote], others: list[Quote]) -> list[Quote]:
        shapes = {VALUE.sub("%", quote.text) for quote in others}
        return [q._replace(changed=VALUE.sub("%", q.text) not in shapes) for q in quotes]

    return marked(before, after), marked(after, before) if previous else after


def _chain(unit: Unit, op: Op, dump: Dump) -> list[Quote]:
    """The first line of the op, and of the ops and loops that its scalar operands come from."""
    chain = [op]
    for user in chain:
        for value in user.operands:
            source = value.owner
            is_wanted = user is op or not isinstance(value.type, ShapedType)
            if source and is_wanted and source not in chain and len(chain) < _MAX_CHAIN:
                chain += [source] * (not source.has(Trait.FUNCTION | Trait.CONSTANT))
    lines = unit.document.lines
    numbers = sorted({lines.line_of(each.start) for each in chain})
    return [Quote(dump.line + n, lines.line_text(n).strip()[:200], False) for n in numbers]
