"""The four kinds of name: where each is defined and used, and what it may be renamed to."""

from __future__ import annotations

import re
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import NamedTuple

from mlir_analysis.engine.document import Document
from mlir_analysis.errors import UserError
from mlir_analysis.findings import Span, TextEdit
from mlir_analysis.ide import symbols, values
from mlir_analysis.ide.words import Word, is_code, word_at, words_in
from mlir_analysis.ir.attributes import quote, show_name
from mlir_analysis.ir.core import Op, Region, Value
from mlir_analysis.ir.definition import Trait
from mlir_analysis.reader.section import Section
from mlir_analysis.reader.spans import op_span, own_text_spans, slot_spans
from mlir_analysis.syntax.tokens import SUFFIX_NAME

_SUFFIX_NAME = re.compile(SUFFIX_NAME, re.ASCII)


class Occurrence(NamedTuple):
    span: Span
    is_definition: bool


@dataclass
class Name(ABC):
    """A name, as it is spelt at one place."""

    document: Document
    statement: Op
    word: Word

    @property
    def text(self) -> str:
        return self.document.text

    @property
    def section(self) -> Section:
        return self.document.source.section_at(self.word.span.start)

    @property
    def editable(self) -> Span:
        """What a rename replaces here."""
        return self.word.span

    @abstractmethod
    def occurrences(self) -> list[Occurrence]:
        """In text order."""

    @abstractmethod
    def rename(self, wanted: str) -> list[TextEdit]:
        """The new name may lack its sigil. Raises UserError if it can't be used."""

    def definition(self) -> Span | None:
        return next((each.span for each in self.occurrences() if each.is_definition), None)

    def _well_formed(self, wanted: str) -> str:
        sigil = self.word.text[0]
        if not _SUFFIX_NAME.fullmatch(wanted.removeprefix(sigil)):
            raise UserError(
                f"'{wanted}' is not a name: after the {sigil} comes either a number, "
                "or letters, digits and $._- with no digit first"
            )
        return sigil + wanted.removeprefix(sigil)

    def _collision(self, new: str, at: int | None) -> UserError:
        where = "in use here" if at is None else f"defined on line {self._line_number(at)}"
        return UserError(f"{new} is already {where}")

    def _line_number(self, offset: int) -> int:
        return self.document.lines.line_of(offset) + 1


@dataclass
class ValueName(Name):
    value: Value

    @property
    def editable(self) -> Span:
        start = self.word.span.start
        return Span(start, start + len(self.word.text.partition("#")[0]))

    def definition(self) -> Span | None:
        return values.definition_span(self.text, self.value)

    def occurrences(self) -> list[Occurrence]:
        """At `%r#1`, those of that result alone."""
        is_definition = self.definition() == self.word.span
        return self._occurrences(values.result_group(self.value) if is_definition else [self.value])

    def _occurrences(self, group: list[Value]) -> list[Occurrence]:
        uses = [Occurrence(span, False) for v in group for span in values.use_spans(self.text, v)]
        defined = self.definition()
        own = [Occurrence(defined, True), *self._ties(defined)] if defined else []
        return sorted({*uses, *own})

    def _ties(self, defined: Span) -> list[Occurrence]:
        """Mentions that are no operands, such as the `-> %arg` of a function's signature."""
        owner = values.argument_of(self.value)
        if owner is None or not owner.has(Trait.FUNCTION):
            return []
        spans = (span for span in slot_spans(self.text, owner) if span != defined)
        return [Occurrence(s, False) for s in spans if self.text[slice(*s)] == self.value.name]

    def rename(self, wanted: str) -> list[TextEdit]:
        new, old = self._well_formed(wanted), values.base_name(self.value)
        if new == old:
            return []
        for rival in self._rivals(new):
            if values.clashes(self.value, rival):
                span = values.definition_span(self.text, rival)
                raise self._collision(new, span.start if span else None)
        found = self._occurrences(values.result_group(self.value))
        return [TextEdit(span.start, span.start + len(old), new) for span, _ in found]

    def _rivals(self, name: str) -> list[Value]:
        """The values of that name in the regions around this one's, and inside it."""
        block = self.value.block or self.statement.block
        assert block is not None
        around = list(values.regions_around(block.region))
        home = around[0] if self.value.block else around[-1]
        ops = [op for each in home.blocks for top in each.ops for op in _in_same_scope(top)]
        regions = around + [region for op in ops for region in op.regions]
        tables = (table for region in regions for table in (region.names, region.outside) if table)
        return [table[name] for table in tables if name in table]


def _in_same_scope(op: Op) -> list[Op]:
    return [] if not op.regions or op.has(Trait.ISOLATED) else op.walk(skip=Trait.ISOLATED)


@dataclass
class BlockName(Name):
    region: Region

    def occurrences(self) -> list[Occurrence]:
        return self._spelt(self.word.text)

    def _spelt(self, name: str) -> list[Occurrence]:
        return [
            Occurrence(word.span, statement is block.label)
            for block in self.region.blocks
            for statement in filter(None, (block.label, *block.ops))
            if name in statement.template.text
            for stretch in own_text_spans(statement)
            for word in words_in(self.text, *stretch)
            if word.text == name
        ]

    def rename(self, wanted: str) -> list[TextEdit]:
        new = self._well_formed(wanted)
        if new != self.word.text and (taken := self._spelt(new)):
            raise self._collision(new, next((s.start for s, defines in taken if defines), None))
        return [TextEdit(*span, new) for span, _ in self.occurrences()]


@dataclass
class AliasName(Name):
    def definition(self) -> Span | None:
        return self._definition_of(self.word.text)

    def _definition_of(self, name: str) -> Span | None:
        named = (op for op in self.section.alias_ops() if op.template.text.startswith(name))
        spans = (Span(op.start, op.start + len(name)) for op in named)
        return next((s for s in spans if word_at(self.text, s.start) == ("alias", s, name)), None)

    def occurrences(self) -> list[Occurrence]:
        defined = self.definition()
        return [Occurrence(span, span == defined) for span in self._spelt(self.word.text)]

    def _spelt(self, name: str) -> list[Span]:
        text, is_number = self.text, name[1].isdigit()
        matches = re.compile(rf"{re.escape(name)}(?![\w$.<-])").finditer(
            text, *op_span(self.section.root)
        )
        spans = (Span(*match.span()) for match in matches if is_code(text, match.start()))
        # `#1` is also how a use picks a result.
        return [s for s in spans if not is_number or word_at(text, s.end - 1) == ("alias", s, name)]

    def rename(self, wanted: str) -> list[TextEdit]:
        new = self._well_formed(wanted)
        if "." in new:
            raise UserError("an alias can't have a '.' in its name, which would name a dialect")
        if new != self.word.text and self._spelt(new):
            defined = self._definition_of(new)
            raise self._collision(new, defined.start if defined else None)
        return [TextEdit(*span, new) for span in self._spelt(self.word.text)]


@dataclass
class SymbolName(Name):
    mention: symbols.Mention

    @property
    def target(self) -> Op | None:
        return symbols.target_of(self.section, self.statement, self.mention)

    def definition(self) -> Span | None:
        target = self.target
        return symbols.definition_of(self.text, target) if target else None

    def occurrences(self) -> list[Occurrence]:
        return sorted(Occurrence(m.span, m.is_definition) for _, m in self._mentions())

    def _mentions(self) -> list[tuple[Op, symbols.Mention]]:
        section, target = self.section, self.target
        return [
            (op, mention)
            for op, mention in symbols.mentions_of(self.text, section, self.mention.path[-1])
            if symbols.target_of(section, op, mention) is target
            and (target is not None or mention.path == self.mention.path)
        ]

    def rename(self, wanted: str) -> list[TextEdit]:
        new = symbols.name_spelt(wanted if wanted[:1] == "@" else f"@{wanted}")
        if not new or (not wanted.endswith('"') and show_name(new) != new):
            raise UserError(
                f"'{wanted}' is not a symbol's name; one with such characters needs quotes"
            )
        mentions = self._mentions()
        for op, mention in mentions if new != self.mention.path[-1] else ():
            renamed = symbols.Mention(mention.span, (*mention.path[:-1], new), False)
            if rival := symbols.target_of(self.section, op, renamed):
                raise self._collision(f"@{show_name(new)}", rival.start)
        return [
            TextEdit(
                *m.span, f"@{show_name(new)}" if self.text[m.span.start] == "@" else quote(new)
            )
            for _, m in mentions
        ]


def name_at(document: Document, offset: int) -> Name | None:
    word = word_at(document.text, offset)
    if word is None or word.kind not in ("value", "block", "alias", "symbol", "string"):
        return None
    statement = document.source.statement_at(word.span.start + 1)
    if statement.block is None or statement.block.region is None:
        return None
    if word.kind == "value":
        value = _value_named(document.text, statement, word)
        return ValueName(document, statement, word, value) if value else None
    if word.kind == "block":
        return BlockName(document, statement, word, statement.block.region)
    if word.kind == "alias":
        is_alias = "." not in word.text and not document.text.startswith("<", word.span.end)
        return AliasName(document, statement, word) if is_alias else None
    mentions = (m for m in symbols.mentions_in(document.text, statement) if m.span == word.span)
    mention = next(mentions, None)
    return SymbolName(document, statement, word, mention) if mention else None


def _value_named(text: str, statement: Op, word: Word) -> Value | None:
    starts = [span.start for span in slot_spans(text, statement)]
    if word.span.start not in starts:
        return None
    found = values.values_by_slot(statement).get(starts.index(word.span.start))
    if found is None and statement.regions:
        return (statement.regions[0].names or {}).get(word.text)
    return found
