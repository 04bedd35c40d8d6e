"""What the validity checks of one function share."""

from __future__ import annotations

import re
from collections.abc import Iterable
from difflib import get_close_matches
from functools import cached_property

from mlir_analysis.findings import Fix, Span, TextEdit
from mlir_analysis.ir.core import Block, Op, Region, Value
from mlir_analysis.ir.definition import Trait
from mlir_analysis.ir.dominance import DominatorTree, dominator_tree, is_available
from mlir_analysis.ir.template import ELIDED
from mlir_analysis.reader.guesses import is_definition, is_guessed_use
from mlir_analysis.reader.section import Section
from mlir_analysis.reader.spans import op_span, real_span
from mlir_analysis.rules.framework import Context

_WORD = re.compile(r"[\w$.#!@^-]*")
_CHUNK = re.compile(r"\S{1,100}")
# Comparing with every name of a huge function would take longer than a keystroke may.
_MAX_COMPARED_NAMES = 300
_MAX_FIX_SEARCHES = 50


def _is_ellipsis(op: Op) -> bool:
    return op.name == ELIDED or (op.template.broken and "..." in op.template.text)


def _has_ellipsis(ctx: Context) -> bool:
    return any(map(_is_ellipsis, ctx.function.walk(skip=Trait.FUNCTION)))


class Review:
    def __init__(self, ctx: Context, section: Section, edited: list[Op]) -> None:
        """`edited` is empty unless only those ops are looked at."""
        self._edited = edited
        self.ctx = ctx
        self.section = section
        self.has_gaps = False  # Something is unreadable or missing, reported or not.
        self.has_cycle = False  # A value is computed from itself, so no analysis would end.
        self.fix_searches_left = _MAX_FIX_SEARCHES
        self._seen: set[object] = set()
        self._trees: dict[Region, DominatorTree] = {}
        self._unreadable: dict[Region, bool] = {}

    def tree_around(self, block: Block) -> DominatorTree:
        assert block.region is not None
        if block.region not in self._trees:
            self._trees[block.region] = dominator_tree(block.region)
        return self._trees[block.region]

    def is_available(self, value: Value, op: Op) -> bool:
        home = value.block
        if home is not None and home.region is not None and len(home.region.blocks) > 1:
            for block in (each.block for each in (op, *op.ancestors())):
                if block is not None and block is not home and block.region is home.region:
                    return self.tree_around(home).dominates(home, block)
        return is_available(value, op)

    def has_unreadable(self, region: Region) -> bool:
        if region not in self._unreadable:
            ops = (op for block in region.blocks for op in block.ops)
            self._unreadable[region] = any(op.template.broken or op.name == ELIDED for op in ops)
        return self._unreadable[region]

    def may_seek_fix(self) -> bool:
        """Each search reads the whole function, so only the first errors get one."""
        is_allowed = self.fix_searches_left > 0
        self.fix_searches_left -= is_allowed
        return is_allowed

    @cached_property
    def garbled_names(self) -> set[str]:
        """What broken statements may have meant to define, with a mistyped or missing `%`."""
        text, names = self.ctx.text, set[str]()
        for op in self.ctx.function.walk(skip=Trait.FUNCTION):
            for problem in op.template.problems if op.template.broken else ():
                for offset in {0, problem.offset or 0}:
                    start = real_span(text, op, offset, offset).start
                    while start > op.start and text[start - 1] not in " \t\n(":
                        start -= 1
                    chunk = _CHUNK.match(text, start)
                    word = re.sub(r"\b:+\d+$|\W", "", chunk[0]) if chunk else ""
                    names |= {word, word[1:], word[:-1]}
        return names

    @cached_property
    def has_ellipsis(self) -> bool:
        return any(map(_is_ellipsis, self._edited)) or self.ctx.lasting(_has_ellipsis)

    @property
    def is_pasted(self) -> bool:
        """The section's top level is evidently cut out of some function."""
        return self.has_ellipsis or (self._uses_outside and not self.section.is_whole)

    @cached_property
    def _uses_outside(self) -> bool:
        values = (self.section.region.outside or {}).values()
        uses = (use for value in values for use in value.uses())
        return any(not is_guessed_use(op, index) and self._is_loose(op) for op, index in uses)

    def in_fragment(self, op: Op) -> bool:
        """Whether the op may use what the text doesn't define."""
        return (not self.section.is_whole and self._is_loose(op)) or self.has_ellipsis

    def _is_loose(self, op: Op) -> bool:
        """Whether it stands in no function, module or other whole definition."""
        return not any(
            holder.has(Trait.FUNCTION | Trait.SYMBOL_TABLE | Trait.ISOLATED)
            or (holder is not op and is_definition(holder))
            for holder in (op, *op.ancestors())
            if holder is not self.section.root
        )

    def is_first(self, *fault: object) -> bool:
        """One typo is reported once, however many ops it troubles."""
        is_new = fault not in self._seen
        self._seen.add(fault)
        return is_new

    def word_at(self, op: Op, masked_offset: int) -> Span:
        text, end = self.ctx.text, op_span(op).end
        start = min(real_span(text, op, masked_offset, masked_offset).start, end - 1)
        word = _WORD.match(text, start + 1, end)
        return Span(start, word.end() if word else start + 1)

    def invalid(self, op: Op, message: str, code: str = "invalid-op") -> None:
        self.ctx.report(op, f"`{op.name}`: {message}", code=code)

    def misspelt(
        self,
        op: Op,
        message: str,
        name: str,
        known: Iterable[str],
        spans: list[Span],
        code: str = "undefined-value",
        related: Iterable[tuple[Op | Value, str]] = (),
    ) -> None:
        """Report a name at the first of its spans, offering the nearest known one for them all."""
        known = known if self.may_seek_fix() else ()
        alike = [k for k in known if abs(len(k) - len(name)) <= 2 and k[:1] == name[:1]]
        if len(alike) > _MAX_COMPARED_NAMES:  # One typo leaves half of a name as it was.
            half = (len(name) + 1) // 2
            alike = [k for k in alike if k.startswith(name[:half]) or k.endswith(name[half:])]
        fixes = []
        for match in get_close_matches(name, alike[-_MAX_COMPARED_NAMES:], n=1, cutoff=0.7):
            message += f"; did you mean `{match}`?"
            edits = tuple(TextEdit(*span, match) for span in sorted(spans))
            fixes.append(Fix(f"Change to `{match}`", edits, safe=False))
        span = None if code == "unknown-op" else spans[0]
        self.ctx.report(op, message, related, fixes, span=span, code=code)
