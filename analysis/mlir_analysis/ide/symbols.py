"""Where symbols are defined and mentioned, and which mentions mean the same symbol.

An op whose syntax we don't know may define the symbol that it names, or use it. So mentions are
grouped by the symbol tables around them, in a way that holds for either reading.
"""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator
from enum import IntEnum
from typing import NamedTuple

from mlir_analysis.assembly.semantics import symbol_text
from mlir_analysis.cancellation import checkpoint
from mlir_analysis.errors import ParseError
from mlir_analysis.findings import Span
from mlir_analysis.ide.partition import Partition
from mlir_analysis.ide.values import is_guessed
from mlir_analysis.ide.words import words_in
from mlir_analysis.ir.core import Op
from mlir_analysis.ir.definition import Trait
from mlir_analysis.ir.interfaces import symbol_name, symbols_used
from mlir_analysis.reader.section import Section
from mlir_analysis.reader.spans import own_text_spans

_GENERIC_NAME = re.compile(r"sym_name\s*=\s*\Z")
# Before a defined name stand the op's name and words such as `private`, or else the word `sym`.
_BEFORE_DEFINITION = re.compile(r"[\w.$\s]*+\Z|.*\bsym\s*\Z", re.DOTALL)


class Role(IntEnum):
    DEFINITION = 0
    POSSIBLE_DEFINITION = 1
    USE = 2


class Mention(NamedTuple):
    op: Op
    span: Span  # With its `@`; in generic form a definition is a plain string.
    path: tuple[str, ...]  # For the `@b` of `@a::@b`, both names.
    role: Role


def mentions_in(text: str, op: Op) -> Iterator[Mention]:
    undefined = symbol_name(op)
    for start, end in own_text_spans(op):
        path: tuple[str, ...] = ()
        previous = start
        for word in words_in(text, start, end):
            gap = text[previous : word.span.start]
            if word.kind == "symbol":
                is_nested = gap.strip() == "::"
                path = (*path, name_spelt(word.text)) if is_nested else (name_spelt(word.text),)
                previous, role = word.span.end, Role.USE
                if not (is_nested or op.template.generic or text.startswith("::", previous)):
                    role = _role(op, text[op.start : word.span.start], path[0] == undefined)
                    undefined = None if path[0] == undefined else undefined
                yield Mention(op, word.span, path, role)
            elif word.kind == "string" and _GENERIC_NAME.search(gap[-40:]):
                name = name_spelt(f"@{word.text}")
                defines = op.template.generic or (name == undefined and not is_guessed(op))
                yield Mention(op, word.span, (name,), Role.DEFINITION if defines else Role.USE)


def _role(op: Op, before: str, is_its_name: bool) -> Role:
    if not is_guessed(op):
        return Role.DEFINITION if is_its_name else Role.USE
    if is_its_name and op.has(Trait.FUNCTION) and op.regions:
        return Role.DEFINITION
    return Role.POSSIBLE_DEFINITION if _BEFORE_DEFINITION.match(before) else Role.USE


def name_spelt(spelt: str) -> str:
    try:
        return symbol_text(spelt)
    except ParseError:
        return spelt[1:]


def definition_of(text: str, op: Op) -> Span | None:
    name = symbol_name(op)
    return next((m.span for m in mentions_in(text, op) if m.path == (name,)), None)


def mentions_of(text: str, section: Section, name: str) -> list[Mention]:
    """The mentions of every symbol with this name, in text order."""
    spelt, found = name if name.isidentifier() else "", []
    for op in section.root.walk()[1:]:
        masked = op.template.text
        if spelt in masked and ("@" in masked or "sym_name" in masked):
            checkpoint()
            found += [m for m in mentions_in(text, op) if m.path[-1] == name]
    return sorted(found, key=lambda mention: mention.span)


def symbols_in_reach(section: Section, user: Op) -> dict[str, Op]:
    found: dict[str, Op] = {}
    for table in (user, *user.ancestors()):
        if table.has(Trait.SYMBOL_TABLE) or not (table.kind or table.has(Trait.FUNCTION)):
            found = section.symbols_in(table) | found
        if table.has(Trait.SYMBOL_TABLE):
            break
    return found


def _is_table(op: Op) -> bool:
    """Whether the op may have symbols of its own.

    A module or unnamed op inside a dialect's op shares that op's symbols: an executable's export
    names the function in its inner module.
    """
    if op.has(Trait.FUNCTION) or not (op.has(Trait.SYMBOL_TABLE) or is_guessed(op)):
        return False
    has_own_name = op.kind != "builtin.module" and "@" in op.template.text
    return has_own_name or all(holder.kind == "builtin.module" for holder in op.ancestors())


def _tables_around(op: Op) -> list[Op]:
    return [holder for holder in op.ancestors() if _is_table(holder)]


class Symbols(NamedTuple):
    """The mentions of one name, sorted into the symbols that they mean."""

    groups: list[list[Mention]]
    unresolved: list[Mention]  # Uses that could mean any of several groups.

    def group_of(self, mention: Mention) -> list[Mention]:
        return next(group for group in self.groups if mention in group)


def group_mentions(text: str, section: Section, mentions: list[Mention]) -> Symbols:
    """Group the mentions as if they all had one name."""
    same = Partition(mentions)
    by_table: dict[Op, list[Mention]] = defaultdict(list)
    for mention in mentions:
        if len(mention.path) == 1:
            by_table[_tables_around(mention.op)[0]].append(mention)
    closed = {t for t, held in by_table.items() if any(m.role is Role.DEFINITION for m in held)}
    for table, held in by_table.items():
        # A name that its table doesn't surely define may be one of the tables around it.
        for outer in (table, *_tables_around(table)):
            same.join(*held, *by_table.get(outer, ())[:1])
            if outer in closed:
                break
    containers = _Containers(text, section)
    for mention in mentions:
        for container in containers.named_by(mention):
            inside = [m for t, held in by_table.items() if container.contains(t) for m in held[:1]]
            same.join(mention, *by_table.get(container, inside))
    defined = [group for group in same.groups() if any(m.role is not Role.USE for m in group)]
    claimed = {mention for group in defined for mention in group}
    strays = [m for m in mentions if m not in claimed and not _is_looked_up(m)]
    if len(defined) == 1 or not defined:
        same.join(*strays, *(group[0] for group in defined))
    return Symbols(same.groups(), strays if len(defined) > 1 else [])


def _is_looked_up(mention: Mention) -> bool:
    """Whether we know that the op looks for this symbol only in the tables around it."""
    op = mention.op
    declared = not is_guessed(op) and not op.has(Trait.FUNCTION | Trait.SYMBOL_TABLE)
    return declared and any(reference.path == mention.path for reference in symbols_used(op))


class _Containers:
    """Finds the ops that the `@a::@b` of `@a::@b::@c` may name."""

    def __init__(self, text: str, section: Section) -> None:
        self._text, self._section = text, section
        self._named: dict[str, list[Op]] = {}

    def named_by(self, mention: Mention) -> list[Op]:
        if len(mention.path) == 1:
            return []
        first, *rest = mention.path[:-1]
        found = self._ops_named(first)
        for table in mention.op.ancestors():
            if near := [op for op in found if op.parent is table]:
                found = near
                break
        for name in rest:
            inner = [
                op for op in self._ops_named(name) if any(f.contains(op.parent) for f in found)
            ]
            found = [op for op in inner if op.parent in found] or inner
        return found

    def _ops_named(self, name: str) -> list[Op]:
        if name not in self._named:
            found = mentions_of(self._text, self._section, name)
            self._named[name] = [m.op for m in found if m.role is not Role.USE and m.op.regions]
        return self._named[name]


def likeliest_definition(group: list[Mention], use: Mention) -> Mention | None:
    """A sure definition in a table around the use, or else the least nested candidate."""
    candidates = [mention for mention in group if mention.role is not Role.USE]
    sure = {m.op.parent: m for m in reversed(candidates) if m.role is Role.DEFINITION}
    around = use.op.ancestors() if len(use.path) == 1 else ()
    return next((sure[table] for table in around if table in sure), None) or min(
        candidates,
        key=lambda m: (len(list(m.op.ancestors())), m.role, not m.op.regions),
        default=None,
    )
