"""The four kinds of name: where each is defined and used, and what it may be renamed to."""

from __future__ import annotations

import re
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from mlir_analysis.engine.document import Document
from mlir_analysis.errors import UserError
from mlir_analysis.findings import Span, TextEdit
from mlir_analysis.ide import outside_mentions as outside
from mlir_analysis.ide import symbols, values
from mlir_analysis.ide.markdown import shorten
from mlir_analysis.ide.value_mentions import ValueMention, value_mentions
from mlir_analysis.ide.words import Word, is_code, word_at, words_in
from mlir_analysis.ir.attributes import quote, show_name
from mlir_analysis.ir.core import Op, Region, Value
from mlir_analysis.ir.definition import Trait
from mlir_analysis.ir.registry import lookup
from mlir_analysis.ir.template import LABEL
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

    def _stop_at(self, doubts: Iterable[outside.Doubt]) -> None:
        for span, kind in doubts:
            raise UserError(
                f"can't rename {self.text[slice(*self.editable)]}: line "
                f"{self._line_number(span.start)} has {shorten(self.text[slice(*span)], 60)} in "
                f"{kind}, which may or may not mean it"
            )

    def _line_number(self, offset: int) -> int:
        return self.document.lines.line_of(offset) + 1


@dataclass
class ValueName(Name):
    value: Value | None  # None for a name that stands for no value, as in a declaration.

    @property
    def editable(self) -> Span:
        start = self.word.span.start
        return Span(start, start + len(self.word.text.partition("#")[0]))

    def definition(self) -> Span | None:
        found = values.definition_span(self.text, self.value) if self.value else None
        if found is None:
            found = next((m.span for m in self._mentions(cautious=False) if m.is_header), None)
            is_undefined = found == self.word.span and self.value is not None
            return None if is_undefined else found
        return found

    def occurrences(self) -> list[Occurrence]:
        """At `%r#1`, those of that result alone."""
        defined, mentions = self.definition(), self._mentions(cautious=False)
        if self.value and self.value.op and defined != self.word.span:
            others = set(self.value.op.results) - {self.value}
            mentions = [m for m in mentions if m.value not in others or m.span == defined]
        return [Occurrence(mention.span, mention.span == defined) for mention in mentions]

    def _mentions(self, cautious: bool) -> list[ValueMention]:
        return value_mentions(self.text, self.statement, self.word.span, cautious)

    def rename(self, wanted: str) -> list[TextEdit]:
        new, old = self._well_formed(wanted), self.text[slice(*self.editable)]
        if new == old:
            return []
        mentions = self._mentions(cautious=True)
        for value in dict.fromkeys(mention.value for mention in mentions if mention.value):
            for rival in self._rivals(value, new):
                if values.clashes(value, rival):
                    span = values.definition_span(self.text, rival)
                    raise self._collision(new, span.start if span else None)
        headers = dict.fromkeys(mention.statement for mention in mentions if mention.is_header)
        for op in headers:
            for span in slot_spans(self.text, op):
                if self.text[slice(*span)].partition("#")[0] == new:
                    raise self._collision(new, None)
        # An op of another dialect may keep the names that it defines, as those of ports or wires.
        definers = dict.fromkeys((m.value and m.value.owner) or m.statement for m in mentions)
        keepers = [op for op in definers if lookup(op.name) is None]
        for op in keepers:
            if any(m.statement is op and not (m.value and m.value.op) for m in mentions):
                self._stop_at(outside.port_mentions(self.text, self.section, op, old))
        self._stop_at(outside.value_in_tests(self.text, self.section, old, bool(keepers)))
        return [TextEdit(m.span.start, m.span.start + len(old), new) for m in mentions]

    def _rivals(self, value: Value, name: str) -> list[Value]:
        """The values of that name in the regions around the value's own, and inside it."""
        block = value.block or self.statement.block
        assert block is not None
        around = list(values.regions_around(block.region))
        home = around[0] if value.block else around[-1]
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
        found = (
            Occurrence(word.span, _is_label(statement))
            for statement in _statements_reaching(self.region, name)
            if name in statement.template.text
            for stretch in own_text_spans(statement)
            for word in words_in(self.text, *stretch)
            if word.text == name
        )
        return sorted(found)

    def rename(self, wanted: str) -> list[TextEdit]:
        new = self._well_formed(wanted)
        if new != self.word.text and (taken := self._spelt(new)):
            raise self._collision(new, next((s.start for s, defines in taken if defines), None))
        return [TextEdit(*span, new) for span, _ in self.occurrences()]


def _is_label(statement: Op) -> bool:
    return statement.name == LABEL and not statement.template.broken


def _may_be_a_list(region: Region, name: str) -> bool:
    """Whether the braces of an unknown op may hold a list of targets instead of this block."""
    defines = any(b.name == name and b.label and _is_label(b.label) for b in region.blocks)
    op = region.op
    return not defines and op is not None and op.template.guessed and not op.has(Trait.FUNCTION)


def _statements_reaching(region: Region, name: str) -> Iterator[Op]:
    """The statements in which a block's name means a block of this region."""
    for block in region.blocks:
        for statement in filter(None, (block.label, *block.ops)):
            yield statement
            for inner in statement.regions:
                if _may_be_a_list(inner, name):
                    yield from _statements_reaching(inner, name)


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

    @cached_property
    def _namesakes(self) -> symbols.Symbols:
        found = symbols.mentions_of(self.text, self.section, self.mention.path[-1])
        return symbols.group_mentions(self.text, self.section, found)

    @property
    def _group(self) -> list[symbols.Mention]:
        return self._namesakes.group_of(self.mention)

    @property
    def _defining(self) -> symbols.Mention | None:
        return symbols.likeliest_definition(self._group, self.mention)

    @property
    def target(self) -> Op | None:
        return found.op if (found := self._defining) else None

    def definition(self) -> Span | None:
        return found.span if (found := self._defining) else None

    def occurrences(self) -> list[Occurrence]:
        defined = self.definition()
        return [
            Occurrence(m.span, m.span == defined or m.role is symbols.Role.DEFINITION)
            for m in self._group
        ]

    def rename(self, wanted: str) -> list[TextEdit]:
        old, new = (
            self.mention.path[-1],
            symbols.name_spelt(wanted if wanted[:1] == "@" else f"@{wanted}"),
        )
        if not new or (not wanted.endswith('"') and show_name(new) != new):
            raise UserError(
                f"'{wanted}' is not a symbol's name; one with such characters needs quotes"
            )
        if new == old:
            return []
        target = self.target
        is_function = target is not None and (target.regions or target.has(Trait.FUNCTION))
        if is_function and old.startswith(("__", "llvm.")):
            raise UserError(f"can't rename @{old}: tools look up such a function by its name")
        self._check_free(new)
        text, section, spans = self.text, self.section, [m.span for m in self._group]
        unresolved = self._namesakes.unresolved
        self._stop_at(outside.Doubt(m.span, "an op that we can't resolve") for m in unresolved)
        known = {mention.span for group in self._namesakes.groups for mention in group}
        self._stop_at(outside.symbol_in_strings(text, section, old, known))
        is_only_one = len(self._namesakes.groups) == 1
        in_tests = list(outside.symbol_in_tests(self.document.source, section, old, is_only_one))
        self._stop_at(each for each in in_tests if isinstance(each, outside.Doubt))
        return [
            TextEdit(*span, f"@{show_name(new)}" if text[span.start] == "@" else quote(new))
            for span in sorted([*spans, *(each for each in in_tests if isinstance(each, Span))])
        ]

    def _check_free(self, new: str) -> None:
        """Raise if a mention of the new name would come to mean the same as ours."""
        rivals = symbols.mentions_of(self.text, self.section, new)
        if rivals:
            both = symbols.group_mentions(self.text, self.section, [*self._group, *rivals])
            if taken := [m for m in both.group_of(self.mention) if m.path[-1] == new]:
                rival = symbols.likeliest_definition(taken, self.mention)
                raise self._collision(f"@{show_name(new)}", rival.span.start if rival else None)


def name_at(document: Document, offset: int) -> Name | None:
    word = word_at(document.text, offset)
    if word is None or word.kind not in ("value", "block", "alias", "symbol", "string"):
        return None
    statement = document.source.statement_at(word.span.start + 1)
    if statement.block is None or statement.block.region is None:
        return None
    if word.kind == "value":
        return _value_name(document, statement, word)
    if word.kind == "block":
        region = statement.block.region
        while _may_be_a_list(region, word.text):
            assert region.op and region.op.block and region.op.block.region
            region = region.op.block.region
        return BlockName(document, statement, word, region)
    if word.kind == "alias":
        is_alias = "." not in word.text and not document.text.startswith("<", word.span.end)
        return AliasName(document, statement, word) if is_alias else None
    mentions = (m for m in symbols.mentions_in(document.text, statement) if m.span == word.span)
    mention = next(mentions, None)
    return SymbolName(document, statement, word, mention) if mention else None


def _value_name(document: Document, statement: Op, word: Word) -> ValueName | None:
    starts = [span.start for span in slot_spans(document.text, statement)]
    if word.span.start not in starts:
        return None
    slot = starts.index(word.span.start)
    value = values.values_by_slot(statement).get(slot)
    if value is None and slot in statement.template.quoted_slots:
        return None
    if value is None and statement.regions:
        value = (statement.regions[0].names or {}).get(word.text)
    return ValueName(document, statement, word, value)
