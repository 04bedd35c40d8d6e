"""Turns a changed copy of a function into edits of its text, touching only what changed."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping

from mlir_analysis.assembly.printer import Printer
from mlir_analysis.dialects.releases import spellings_of
from mlir_analysis.findings import TextEdit
from mlir_analysis.ide.values import values_by_slot
from mlir_analysis.ir.base import Attribute
from mlir_analysis.ir.core import Block, Op, Value
from mlir_analysis.ir.definition import Trait
from mlir_analysis.reader.spans import op_span, slot_spans
from mlir_analysis.rules.edits import SourceEdits
from mlir_analysis.syntax.masking import comments

_TRAILING_COMMENT = re.compile(r"[ \t]*(//[^\r\n]*)")


class _CommentingPrinter(Printer):
    """Inside a new op, copies of the user's statements bring their comments along."""

    def __init__(
        self, root: Op, aliases: Mapping[Attribute, str], text: str, indent: str, release: int
    ) -> None:
        super().__init__(root, aliases, spellings=spellings_of(release))
        self._source = text
        self._indent = indent

    def statement(self, op: Op) -> str:
        self._parts, self._glued = [], True
        self.op(op)
        return self.text()

    def newline(self, outdent: int = 0) -> None:
        self._parts.append("\n" + self._indent * (self._depth - outdent))
        self._glued = True

    def statements(self, ops: Iterable[Op]) -> None:
        for op in ops:
            source = op.source
            is_copy = op.made_by is None and op.origin is not None and source.length > 0
            for comment in self._comments_before(source) if is_copy else ():
                self.newline()
                self.word(comment)
            self.newline()
            self.op(op)
            if is_copy and (trailing := _TRAILING_COMMENT.match(self._source, op_span(source).end)):
                self.word(trailing[1])

    def _comments_before(self, op: Op) -> list[str]:
        assert op.parent is not None and op.block is not None and op.block.region is not None
        if op.prev is None:
            start = op.parent.start + op.block.region.offset
        else:
            start = op_span(op.prev).end
            start = (
                trailing.end()
                if (trailing := _TRAILING_COMMENT.match(self._source, start))
                else start
            )
        return [comment[0].rstrip() for comment in comments(self._source, start, op.start)]


def edits_for(
    text: str, changed: Op, aliases: Mapping[Attribute, str], indent: str, release: int
) -> list[TextEdit]:
    """`changed` is a copy of a function of the text, in whose body passes have been at work."""
    differ = _Differ(text, _CommentingPrinter(changed, aliases, text, indent, release))
    differ.keep(changed)
    return differ.edits


class _Differ:
    def __init__(self, text: str, printer: _CommentingPrinter) -> None:
        self.edits: list[TextEdit] = []
        self._text = text
        self._printer = printer
        self._source = SourceEdits(text)

    def keep(self, op: Op) -> None:
        """Its statement stays, and only names and the contents of regions may differ."""
        source = op.source
        copies = dict(zip(_defined(source), _defined(op), strict=True))
        self._rename(
            source, copies, dict(zip(source.template.operand_slots, op.operands, strict=False))
        )
        for region, old_region in zip(op.regions, source.regions, strict=True):
            for block, old_block in zip(region.blocks, old_region.blocks, strict=True):
                if old_block.label is not None:
                    self._rename(old_block.label, copies, {})
                self._compare(block, old_block)

    def _rename(self, statement: Op, copies: dict[Value, Value], used: dict[int, Value]) -> None:
        wanted = {}
        for slot, old in values_by_slot(statement).items():
            name = self._printer.name(used.get(slot) or copies[old])
            if name != old.name:
                wanted[slot] = name if slot in used else name.partition("#")[0]
        spans = slot_spans(self._text, statement) if wanted else []
        self.edits += [TextEdit(*spans[slot], name) for slot, name in wanted.items()]

    def _compare(self, block: Block, old_block: Block) -> None:
        following, new = old_block.first, list[Op]()
        for op in block.ops:
            source = op.source
            is_ahead = following and source.block is old_block and source.order >= following.order
            if is_ahead and _is_same_statement(op, source):
                self._replace(following, source, new)
                self.keep(op)
                following, new = source.next, []
            else:
                new.append(op)
        self._replace(following, None, new)

    def _replace(self, first: Op | None, stop: Op | None, new: list[Op]) -> None:
        """Put new ops in the place of the text's ops from `first` up to `stop`."""
        gone = []
        while first is not None and first is not stop:
            stop = stop if first.length else first
            gone += [first] * (first.length > 0 and not first.has(Trait.FUNCTION))
            first = first.next if first.length else None
        statements = [self._printer.statement(op) for op in new]
        if statements and gone:
            self.edits.append(self._source.replace(gone.pop(), statements))
        elif statements:
            assert stop is not None
            self.edits.append(self._source.insert_before(stop, statements))
        self.edits += map(self._source.remove, gone)


def _defined(op: Op) -> list[Value]:
    return op.results + [arg for region in op.regions for b in region.blocks for arg in b.args]


def _is_same_statement(op: Op, source: Op) -> bool:
    def outline(each: Op) -> object:
        blocks = [len(region.blocks) for region in each.regions]
        types = [value.type for value in each.operands + _defined(each)]
        return each.definition, each.segments, each.attrs, blocks, types

    return op.made_by is None and outline(op) == outline(source)
