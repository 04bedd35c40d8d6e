"""Minimal text edits for fixes. They keep names, comments, indentation and line ends."""

import re
from collections.abc import Iterable, Sequence

from mlir_analysis.findings import Span, TextEdit, apply_edits
from mlir_analysis.ir.core import Op, Value
from mlir_analysis.ir.definition import Trait
from mlir_analysis.reader.spans import op_span, operand_spans, value_span

_SEARCHES_BEFORE_LISTING = 20
_STRING_OR_COMMENT = re.compile(r'"(?:[^"\\\n]|\\.)*"|//[^\r\n]*')
_LOCATION = re.compile(r"(?<![\w$.%#!@-])loc\s*\(")
_LINE_REST = re.compile(r"[ \t]*(?://[^\n]*)?\r?(?:\n|\Z)")


class SourceEdits:
    """Every op and value given here must be one of the user's text."""

    def __init__(self, text: str) -> None:
        self.text = text
        self._given: dict[Op, set[str]] = {}
        self._spelt: dict[Op, set[str]] = {}
        self._searches = 0

    def source(self, op: Op) -> str:
        start, end = op_span(op)
        return self.text[start:end]

    def fresh_name(self, hint: str, near: Op) -> str:
        """A name such as `%hint` that the function lacks and no other fix was given."""
        scope = near.enclosing(Trait.ISOLATED) or near
        given = self._given.setdefault(scope, set())
        stem = hint.lstrip("%").replace("#", "_")
        name = base = f"%v{stem}" if stem[:1].isdigit() else f"%{stem}"
        count = 0
        while name in given or self._is_spelt(name, scope):
            count += 1
            name = f"{base}_{count}"
        given.add(name)
        return name

    def _is_spelt(self, name: str, scope: Op) -> bool:
        """Searching the text is quicker than listing its names, until there are many searches."""
        self._searches += 1
        if self._searches <= _SEARCHES_BEFORE_LISTING:
            return self.text.find(name, *op_span(scope)) >= 0 and name in self._names_in(scope)
        return name in self._names_in(scope)

    def _names_in(self, scope: Op) -> set[str]:
        if scope not in self._spelt:
            self._spelt[scope] = set(re.findall(r"%[\w$.-]+", self.source(scope)))
        return self._spelt[scope]

    def insert_before(self, op: Op, statements: Iterable[str]) -> TextEdit:
        """Above the comments that introduce `op`. It may be an implied terminator."""
        start = op.start
        indent = self._indent(start)
        if not self._starts_line(start):
            return TextEdit(start, start, "".join(f"{s} " for s in statements))
        if not op.length:
            indent += "\t" if "\t" in indent else "  "
        start = self._comments_above(start)
        return TextEdit(start, start, self._lines(statements, indent, start))

    def insert_after(self, op: Op, statements: Iterable[str]) -> TextEdit:
        start, end = op_span(op)
        rest = _LINE_REST.match(self.text, end)
        if rest is None or not rest[0].endswith("\n"):
            return TextEdit(end, end, "".join(f" {s}" for s in statements))
        return TextEdit(rest.end(), rest.end(), self._lines(statements, self._indent(start), end))

    def replace(self, op: Op, statements: Sequence[str]) -> TextEdit:
        """Comments from within the op go above its replacement."""
        start, end = op_span(op)
        lines = [*self._comments_within(op), *statements]
        return TextEdit(start, end, self._lines(lines, self._indent(start), end).strip())

    def location(self, op: Op) -> str:
        """Its `loc(...)` with a space before it, or nothing."""
        bare = _STRING_OR_COMMENT.sub(lambda m: "_" * len(m[0]), source := self.source(op))
        found = None if op.regions else _LOCATION.search(bare)
        return f" {source[found.start() :]}" if found else ""

    def _comments_within(self, op: Op) -> list[str]:
        found = [] if op.regions else _STRING_OR_COMMENT.findall(self.source(op))
        return [text for text in found if text.startswith("//")]

    def remove(self, op: Op) -> TextEdit:
        """Its comments stay."""
        start, end = op_span(op)
        rest, indent = _LINE_REST.match(self.text, end), self._indent(start)
        kept = self._lines(self._comments_within(op), indent, end)
        if rest and self._starts_line(start) and "//" not in rest[0]:
            return TextEdit(self._line_start(start), rest.end(), kept)
        if rest and "//" in rest[0] and self._starts_line(start):
            end = self.text.index("//", end)
        return TextEdit(start, end, kept and kept.lstrip() + indent)

    def replace_operand(self, op: Op, index: int, name: str) -> TextEdit:
        return TextEdit(*operand_spans(self.text, op)[index], name)

    def replace_uses(self, value: Value, name: str) -> list[TextEdit]:
        return [self.replace_operand(op, index, name) for op, index in value.uses()]

    def move_before(
        self, ops: Iterable[Op], anchor: Op, changes: Iterable[TextEdit] = ()
    ) -> list[TextEdit]:
        """Move ops, in their text order and with their comments, to just above `anchor`.

        A result is renamed only if its name would clash in the new place. `changes` are made too.
        """
        moving = sorted(ops, key=lambda op: op.start)
        renames = [edit for op in moving for edit in self._avoid_clashes(op, anchor)]
        renames += changes
        edits, statements = [], []
        for op in moving:
            start, end = self._extent(op)
            inside = [e for e in renames if start <= e.start < end]
            renames = [e for e in renames if not start <= e.start < end]
            shifted = (TextEdit(e.start - start, e.end - start, e.text) for e in inside)
            lines = apply_edits(self.text[start:end], shifted).rstrip().split("\n")
            indent = self._indent(op.start)
            statements.append("\n".join(s.removeprefix(indent).rstrip("\r") for s in lines))
            edits.append(TextEdit(start, end, ""))
        if not self._starts_line(anchor.start):
            # A moved comment must not swallow the rest of a shared line.
            statements = [s + self._line_end(anchor.start) * ("//" in s) for s in statements]
        return [self.insert_before(anchor, statements), *edits, *renames]

    def _avoid_clashes(self, op: Op, anchor: Op) -> list[TextEdit]:
        assert anchor.block is not None and anchor.block.region is not None
        holder, start = anchor.block.region.op, anchor.start
        assert holder is not None
        end = op.start if op.block is anchor.block else op_span(holder).end
        edits = []
        for name in dict.fromkeys(value.name.partition("#")[0] for value in op.results):
            values = [v for v in op.results if v.name.partition("#")[0] == name]
            spelt = re.compile(re.escape(name) + r"(?![\w$.-])")
            defined = value_span(self.text, values[0])
            if not name or defined is None:
                continue
            uses = [operand_spans(self.text, user)[i] for v in values for user, i in v.uses()]
            own = {span.start for span in (defined, *uses)}
            if any(m.start() not in own for m in spelt.finditer(self.text, start, end)):
                fresh = self.fresh_name(name, anchor)
                edits += [TextEdit(at, at + len(name), fresh) for at in sorted(own)]
        return edits

    def _extent(self, op: Op) -> Span:
        """With its comments and whole lines, if it has them to itself."""
        start, end = op_span(op)
        rest = _LINE_REST.match(self.text, end)
        if rest is None or not self._starts_line(start):
            return Span(start, end)
        return Span(self._comments_above(start), rest.end())

    def _comments_above(self, offset: int) -> int:
        start = self._line_start(offset)
        while (
            start and self.text[(above := self._line_start(start - 1)) : start].lstrip()[:2] == "//"
        ):
            start = above
        return start

    def _lines(self, statements: Iterable[str], indent: str, near: int) -> str:
        lines = (line for statement in statements for line in statement.split("\n"))
        return "".join(f"{indent * bool(line)}{line}{self._line_end(near)}" for line in lines)

    def _line_end(self, near: int) -> str:
        newline = self.text.find("\n", near)
        newline = self.text.rfind("\n") if newline < 0 else newline
        return "\r\n" if newline > 0 and self.text[newline - 1] == "\r" else "\n"

    def _line_start(self, offset: int) -> int:
        return self.text.rfind("\n", 0, offset) + 1

    def _starts_line(self, offset: int) -> bool:
        return not self.text[self._line_start(offset) : offset].strip()

    def _indent(self, offset: int) -> str:
        before = self.text[self._line_start(offset) : offset]
        return before[: len(before) - len(before.lstrip(" \t"))]
