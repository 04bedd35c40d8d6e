"""One version of the file that is being reduced."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from functools import cached_property

from mlir_analysis.engine.document import Document
from mlir_analysis.ide.symbols import Mention, Role, mentions_in
from mlir_analysis.ide.values import base_name
from mlir_analysis.ir.core import Op, Value
from mlir_analysis.ir.definition import Trait
from mlir_analysis.ir.template import ALIAS
from mlir_analysis.settings import Settings
from mlir_analysis.syntax.masking import clean


class Program:
    def __init__(self, text: str, settings: Settings) -> None:
        self.text, self.settings = text, settings
        self.document = Document(text, settings)
        self.sections = self.document.source.sections
        # The ops that have text of their own, in text order.
        self.ops = [
            op
            for section in self.sections
            for op in section.root.walk()[1:]
            if op.length and op.name != ALIAS
        ]
        # Each accepted candidate is smaller by this measure, so a reduction ends.
        self.size = len(self.ops), sum(len(op.operands) for op in self.ops), len(text)

    @cached_property
    def cleaned(self) -> str:
        return clean(self.text)

    @cached_property
    def faults(self) -> Counter[str]:
        """How often each validity rule fails."""
        return Counter(finding.code for finding in self.document.errors())

    @cached_property
    def mentions(self) -> dict[Op, list[Mention]]:
        named = (op for op in self.ops if "@" in op.template.text or "sym_name" in op.template.text)
        return {op: list(mentions_in(self.text, op)) for op in named}

    @cached_property
    def _definers(self) -> dict[str, list[Op]]:
        found = defaultdict(list)
        for op, mentions in self.mentions.items():
            # Inside a function, an unknown op that names a symbol is a call or the like.
            for each in mentions:
                if each.role is Role.DEFINITION or (
                    each.role is Role.POSSIBLE_DEFINITION and not op.enclosing(Trait.FUNCTION)
                ):
                    found[each.path[-1]].append(op)
        return found

    def symbols_needed_by(self, user: Op) -> Iterator[Op]:
        """The ops that may define a symbol that this op names."""
        for mention in self.mentions.get(user, ()):
            *outer, name = mention.path
            for op in self._definers.get(name, ()) if mention.role is not Role.DEFINITION else ():
                assert op.parent is not None and user.parent is not None
                if outer:
                    is_meant = any(
                        op.parent is table for table in self._definers.get(outer[-1], ())
                    )
                else:
                    is_meant = op.parent.contains(user) or user.parent.contains(op)
                if is_meant and op is not user:
                    yield op

    @cached_property
    def symbol_users(self) -> dict[Op, list[Op]]:
        found = defaultdict(list)
        for user in self.mentions:
            for op in self.symbols_needed_by(user):
                found[op].append(user)
        return dict(found)

    @cached_property
    def _name_counts(self) -> Counter[tuple[Op | None, str]]:
        defined: list[Value] = []
        for op in self.ops:
            defined += (value for value in op.results if value.name.partition("#")[2] in ("", "0"))
            defined += (arg for region in op.regions for b in region.blocks for arg in b.args)
        return Counter(map(_scoped_name, defined))

    def has_own_name(self, value: Value) -> bool:
        """Whether no other value of its function has the name, so that it can move anywhere."""
        return self._name_counts[_scoped_name(value)] == 1

    def fresh_names(self) -> Iterator[str]:
        taken = (int(number) for number in re.findall(r"%v(\d{1,9})", self.text))
        number = max(taken, default=0)
        while True:
            yield f"%v{(number := number + 1)}"


def _scoped_name(value: Value) -> tuple[Op | None, str]:
    holder = value.block.parent if value.block else None
    if holder is not None and not holder.has(Trait.FUNCTION):
        holder = holder.enclosing(Trait.FUNCTION)
    return holder, base_name(value)


def ends_block(op: Op) -> bool:
    """Whether the op is its block's terminator, or an unknown op that looks like one."""
    if op.has(Trait.TERMINATOR) or op.template.successors:
        return True
    assert op.parent is not None
    may_need_one = not op.parent.has(Trait.NO_TERMINATOR | Trait.SYMBOL_TABLE)
    is_last = op.next is None or not op.next.length
    is_plain = not (op.kind or op.results or op.regions or "@" in op.template.text)
    return may_need_one and is_last and is_plain
