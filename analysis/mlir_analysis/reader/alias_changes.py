"""Brings the statements that name an alias up to date with its new value, a few at a time."""

from __future__ import annotations

import re
from collections.abc import Collection

from mlir_analysis.assembly.attribute_reader import Aliases
from mlir_analysis.ir.core import Op
from mlir_analysis.ir.definition import Trait
from mlir_analysis.reader.section import Section, alias_texts
from mlir_analysis.reader.spans import op_span, statement_at
from mlir_analysis.reader.splice import Change, read_again
from mlir_analysis.reader.templates import Templates
from mlir_analysis.syntax.masking import clean


def adopt_aliases(section: Section, text: str) -> set[str] | None:
    """Give a section the aliases that its text now has, and return those whose meaning changed.

    None if the section must be read anew.
    """
    ops = section.alias_ops()
    if len(section.region.blocks) > 1 or any(op.template.split is not None for op in ops):
        return None
    old = section.aliases.texts
    new = alias_texts(clean(text[slice(*op_span(op))]) for op in ops)
    changed = {name for name in old.keys() | new.keys() if old.get(name) != new.get(name)}
    fresh = changed
    while fresh:
        mention = _mention_of(fresh)
        fresh = {name for name, value in new.items() if mention.search(value)} - changed
        changed = changed | fresh
    if changed:
        section.templates = Templates(Aliases(new), section.registry)
    return changed


def _mention_of(names: Collection[str]) -> re.Pattern[str]:
    return re.compile(rf"(?:{'|'.join(map(re.escape, names))})(?![\w$.-])")


class StaleUsers:
    """The statements of a section that may still have an alias's old value. An edit voids it."""

    def __init__(self, section: Section, names: set[str]) -> None:
        self.names = names
        self.is_done = False
        self._section = section
        self._mention = _mention_of(names)
        self._position = 0  # In the section. All above it is up to date.

    def renew(self, text: str, budget: int, may_overrun: bool) -> Change | None:
        """Renew about `budget` characters of them. None if the section must be read anew."""
        root, change = self._section.root, Change([], [], [], [])
        origin, end = op_span(root)
        while found := self._mention.search(text, origin + self._position, end):
            if budget <= 0:
                return change
            op, resume = statement_at(root, found.start()), found.end()
            if self._mention.search(op.template.text):  # Else it is in a comment.
                if self._patch(op):
                    change.patched.append(op)
                    budget -= len(op.template.text)
                else:
                    op = op if op.has(Trait.FUNCTION) else op.enclosing(Trait.FUNCTION) or op
                    # A change must not name ops that it goes on to replace.
                    renewed = change.patched[-1:] + [done.holder for done in change.splices[-1:]]
                    if (op.length > budget and not may_overrun) or any(map(op.contains, renewed)):
                        return change
                    budget, resume = budget - op.length, op_span(op).end
                    if (done := read_again(self._section, op, text)) is None:
                        return None
                    change.splices.append(done)
            self._position = resume - origin
        self.is_done = True
        return change

    def _patch(self, op: Op) -> bool:
        """Swap in the statement's new attributes, if nothing else about it has changed."""
        old, new = op.template.copy(), self._section.templates.get(op.template.text)
        if old.broken or old.split is not None or getattr(op.definition, "complete", None):
            return False
        if op.regions and not (op.has(Trait.FUNCTION) or op.enclosing(Trait.FUNCTION)):
            return False  # The functions inside it may depend on it, as on a target.
        name = old.attrs.get("sym_name")
        old.attrs, old.location = new.attrs, new.location
        if old != new or name != new.attrs.get("sym_name"):
            return False
        op.template, op.attrs = new, new.attrs
        return True
