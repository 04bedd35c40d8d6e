"""One version of a function, parsed."""

from __future__ import annotations

import re
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

from mlir_analysis.bounds.analysis import Bounds
from mlir_analysis.engine.document import Document
from mlir_analysis.findings import Finding
from mlir_analysis.history.printed import (
    Position,
    position_of,
    trailing_location,
    without_locations,
)
from mlir_analysis.history.versions import Version
from mlir_analysis.ir.core import Op
from mlir_analysis.ir.definition import Trait
from mlir_analysis.ir.types import INDEX, ShapedType
from mlir_analysis.reader.spans import op_span
from mlir_analysis.settings import Settings
from mlir_analysis.syntax.masking import VALUE

_HEADER = "// -----// IR Dump After Pass //----- //"  # It tells the reader that this is a dump.
_CALL = re.compile(r"call @([\w$.-]+)")
_MAX_CHAIN = 6
_MAX_QUOTE = 2000
_MAX_NEIGHBOURS = 50


class Quote(NamedTuple):
    line: int  # In the log, counting from 0.
    text: str
    changed: bool


def for_dumps(settings: Settings) -> Settings:
    """Dumps are a pipeline's output already, and their spelling is their compiler's own."""
    return replace(settings, pipeline="", ignore=settings.ignore | {"outdated-syntax"})


class Snapshot:
    """The function stands inside the ops that hold it, which give its target, and beside those
    that it calls. Locations are left out, since statements that differ in nothing else then
    share one parse; `location` finds them again by line."""

    def __init__(self, version: Version, settings: Settings) -> None:
        self.version = version
        text = version.text
        self._lines = text.split("\n")
        holders = [s.before(version.dump.index + 1) for s in version.symbol.ancestors()]
        heads = [v.first_line for v in reversed(holders) if v and not v.part.is_implied]
        heads = [head for head in heads if head.endswith(" {")]
        self._first = 1 + len(heads)
        self.callees = _callees(version, text)
        # A `...` stands for the module's other symbols.
        texts = [text, *(callee.text for callee in self.callees), *["..."] * bool(heads)]
        whole = "\n".join([_HEADER, *heads, *texts, *"}" * len(heads), ""])
        self.document = Document(without_locations(_indented(whole, len(heads))), settings)
        start = self.document.lines.line_start(self._first)
        self.function = self.op_at(start + 2 * bool(heads))
        # An op of an unknown dialect may not be taken for a function, and is then no unit itself.
        self.unit = self.document.unit_of(self.function)

    @cached_property
    def ops(self) -> list[Op]:
        return self.function.walk()

    @cached_property
    def bounds(self) -> Bounds:
        return Bounds()

    @property
    def name(self) -> str:
        return self.version.part.name or ""

    @property
    def has_cycle(self) -> bool:
        """Whether a value depends on itself, which analyses can't cope with."""
        self.local_findings()
        return self.unit.has_cycle

    @property
    def is_obscured(self) -> bool:
        """Whether an error or an unknown op keeps our own passes from judging it."""
        return self.unit.pipeline() is None or bool(self.unit.skips())

    def local_findings(self) -> list[Finding]:
        """Those that need no pass, if this is asked before `findings`."""
        self.unit.look(exact=True)
        return self.unit.findings()

    def findings(self) -> list[Finding]:
        self.document.settle(only=self.unit)
        return [f for f in self.unit.findings() if self.document.settings.enables(f.code)]

    def op_at(self, offset: int) -> Op:
        return self.document.source.statement_at(offset)

    def _line(self, offset: int) -> int:
        return self.document.lines.line_of(offset) - self._first

    def log_line(self, offset: int) -> int:
        return self.version.line + self._line(offset)

    def outer_lines(self, op: Op) -> tuple[str, str]:
        """The op's first and last line, with its location."""
        start, end = op_span(op)
        end = start + len(self.document.text[start:end].rstrip()) if op.regions else start
        first, last = (min(max(self._line(at), 0), len(self._lines) - 1) for at in (start, end))
        return self._lines[first], self._lines[last]

    def location(self, op: Op) -> str | None:
        return trailing_location(self.outer_lines(op)[1])

    def place(self, op: Op) -> Position | str | None:
        """Its location without the call sites, which inlining adds."""
        location = self.location(op)
        return position_of(location) or location

    def source(self, op: Op) -> Position | None:
        """Where the op was written. One that has lost its location takes a near op's."""
        near = [op]
        for each in near:
            if position := position_of(self.location(each)):
                return position
            related = [user for result in each.results for user in result.users]
            related += [v.op for v in each.operands if v.op and not v.op.has(Trait.CONSTANT)]
            near += [other for other in related if other not in near][: _MAX_NEIGHBOURS - len(near)]
        return position_of(self.location(op), or_caller=True)

    def quote(self, op: Op) -> list[Quote]:
        """The first line of the op, and of the ops and loops that its scalar operands come from."""
        chain = [op]
        for user in chain:
            for value in user.operands:
                source = value.owner
                is_wanted = user is op or not isinstance(value.type, ShapedType)
                if source and is_wanted and source not in chain and len(chain) < _MAX_CHAIN:
                    chain += [source] * (not source.has(Trait.FUNCTION | Trait.CONSTANT))
        return self._quotes(chain)

    def quote_size(self, op: Op) -> list[Quote]:
        """The op that makes a buffer, and those that compute its dynamic sizes."""
        sizes = (value.op for value in op.operands if value.op and value.type is INDEX)
        return self._quotes([op, *(size for size in sizes if not size.has(Trait.CONSTANT))])

    def _quotes(self, ops: list[Op]) -> list[Quote]:
        lines, base = self.document.lines, self.version.line - self._first
        numbers = sorted({lines.line_of(op.start) for op in ops})
        return [Quote(base + n, lines.line_text(n).strip()[:_MAX_QUOTE], False) for n in numbers]


def compare_quotes(before: list[Quote], after: list[Quote]) -> tuple[list[Quote], list[Quote]]:
    """Mark the lines that differ in more than value names."""

    def marked(quotes: list[Quote], others: list[Quote]) -> list[Quote]:
        shapes = {VALUE.sub("%", quote.text) for quote in others}
        return [q._replace(changed=VALUE.sub("%", q.text) not in shapes) for q in quotes]

    return marked(before, after), marked(after, before)


def _callees(version: Version, text: str) -> list[Version]:
    """The functions of its module that it calls, directly or not, as they were at that time."""
    names = _CALL.findall(text)
    parent, moment = version.symbol.parent, version.dump.index + 1
    module = parent.before(moment) if parent and names else None
    siblings = {v.part.name: v.symbol for v in module.children} if module else {}
    siblings.pop(version.part.name, None)
    found = []
    for name in names:
        if (symbol := siblings.pop(name, None)) and (callee := symbol.before(moment)):
            found.append(callee)
            names += _CALL.findall(callee.text)
    return found


def _indented(text: str, depth: int) -> str:
    """The reader of logs takes an unindented line for the end of a dump, unless it is an op."""
    lines = text.split("\n")
    inner = lines[1 + depth : len(lines) - 1 - depth]
    lines[1 + depth : len(lines) - 1 - depth] = [f"  {line}" for line in inner] if depth else inner
    return "\n".join(lines)
