"""Checks what an op's place in the IR decides: its uses, its regions and its symbols."""

from __future__ import annotations

import re
from collections.abc import Iterable
from difflib import get_close_matches
from functools import cached_property

from mlir_analysis.assembly.declaration import OLD_SPELLINGS, UNMODELLED, Declaration
from mlir_analysis.assembly.template import ALIAS, ELIDED, Problem, Template
from mlir_analysis.dialects import CORE_DIALECTS
from mlir_analysis.dialects.bufferization.annotations import verify_annotations
from mlir_analysis.errors import Invalid
from mlir_analysis.findings import Fix, Span, TextEdit
from mlir_analysis.ir.attributes import SymbolRefAttr
from mlir_analysis.ir.core import Block, Op, Value
from mlir_analysis.ir.definition import Trait, all_definitions
from mlir_analysis.ir.dominance import is_available
from mlir_analysis.ir.interfaces import symbol_name
from mlir_analysis.ir.types import UNKNOWN, Type
from mlir_analysis.reader.linker import is_untyped
from mlir_analysis.reader.section import Section
from mlir_analysis.reader.spans import name_span, op_span, operand_spans, real_span
from mlir_analysis.rules.framework import Context
from mlir_analysis.rules.validity.late_definition import hoisting_fix

_DISTINCT = re.compile(r"distinct\[\w+\]")
_WORD = re.compile(r"[\w$.#!@^-]*")


class Validator:
    def __init__(self, ctx: Context, section: Section) -> None:
        self.ctx = ctx
        self.section = section
        self.has_gaps = False  # Something is unreadable or missing, reported or not.
        self._seen: set[object] = set()

    def check(self, op: Op) -> None:
        template: Template = op.template
        if template.problems:
            self._problems(op)
        if not op.kind:
            self._opaque(op, template)
        sound = self._uses(op, template) if op.operands else True
        if op.regions:
            sound &= self._regions(op)
        if len(op.successors) != len(template.successors):
            sound = self._missing_block(op, template)
        definition = op.definition
        if not isinstance(definition, Declaration):
            return
        try:
            if definition.parents or definition.traits & Trait.TERMINATOR:
                sound &= self._placement(op, definition)
            if sound and definition.verify_context:
                self._in_context(op, definition)
            if definition.references:
                self._references(op, definition)
            if "bufferization." in template.text:
                verify_annotations(op)
        except Invalid as error:
            self.ctx.report(op, f"`{op.name}`: {error.message}", code=error.code)

    def _in_context(self, op: Op, definition: Declaration) -> None:
        assert definition.verify_context is not None
        try:
            definition.verify_context(op)
        except (AssertionError, IndexError, KeyError, AttributeError, ValueError):
            # Constraints presume sound neighbours, and an unsound one has its own error.
            family = (op.parent or op).walk()
            if all(o.kind and all(v.block for v in o.operands) for o in family):
                raise

    @cached_property
    def _has_ellipsis(self) -> bool:
        ops = self.ctx.function.walk(skip=Trait.FUNCTION)
        return any(
            op.name == ELIDED or (op.template.broken and "..." in op.template.text) for op in ops
        )

    def _is_fragment(self, op: Op) -> bool:
        in_function = op.has(Trait.FUNCTION) or op.enclosing(Trait.FUNCTION) is not None
        is_loose = not in_function and not any(
            a.length and a.parent and a.kind == "builtin.module" for a in op.ancestors()
        )
        return is_loose or self._has_ellipsis

    def _is_first(self, *fault: object) -> bool:
        """One typo is reported once, however many ops it troubles."""
        is_new = fault not in self._seen
        self._seen.add(fault)
        return is_new

    def _problems(self, op: Op) -> None:
        problem: Problem
        for problem in op.template.problems:
            self.has_gaps = True
            alias, span, fixes = problem.missing_alias, None, []
            if alias and (
                self.section.dump
                or alias in self.section.aliases.texts
                or (op.name != ALIAS and self._has_ellipsis)
                or (op.name != ALIAS and self._is_fragment(op) and self._uses_outside_values)
                or not self._is_first(alias)
            ):
                continue
            if problem.offset is not None:
                span = self._word_at(op, problem.offset)
            if alias and span:
                fixes = _did_you_mean(alias, self.section.aliases.texts, [span])
            self.ctx.report(op, problem.message, fixes=fixes, span=span, code=problem.code)

    @cached_property
    def _uses_outside_values(self) -> bool:
        return bool(self.section.region.outside)

    def _word_at(self, op: Op, masked_offset: int) -> Span:
        text, end = self.ctx.text, op_span(op).end
        start = min(real_span(text, op, masked_offset, masked_offset).start, end - 1)
        word = _WORD.match(text, start + 1, end)
        return Span(start, word.end() if word else start + 1)

    def _opaque(self, op: Op, template: Template) -> None:
        name = op.name
        self.has_gaps |= template.broken or name == ELIDED
        if (
            template.broken
            or name in (ELIDED, ALIAS)
            or name in UNMODELLED
            or name in OLD_SPELLINGS
        ):
            return
        if template.undotted:
            # Inside an op that we don't know, a bare name belongs to that op's dialect.
            if (
                any(not parent.kind for parent in op.ancestors())
                or self._is_fragment(op)
                and name == "yield"
            ):
                return
            names = ["return", "call", "module", *(d.name for d in all_definitions())]
        elif "." in name and name.partition(".")[0] in CORE_DIALECTS:
            names = [definition.name for definition in all_definitions()]
        else:
            return
        self.has_gaps = True
        start, end = name_span(self.ctx.text, op)
        span = Span(start + template.generic, end - template.generic)
        fixes = _did_you_mean(name, names, [span])
        message = f"there is no op `{name}`" + _suggestion(fixes)
        self.ctx.report(op, message, fixes=fixes, code="unknown-op")

    def _uses(self, op: Op, template: Template) -> bool:
        """Whether every operand exists and has the type that the op states."""
        sound, block, index = True, op.block, 0
        for value, stated in zip(op.operands, template.operand_types, strict=True):
            producer = value.op
            if producer is None or producer.block is not block or producer.order >= op.order:
                if value.block is None:
                    self._undefined(op, index, value)
                elif not is_available(value, op) and not template.broken:
                    self._late(op, index, value)
            if value.type is not stated and stated is not UNKNOWN:
                sound = False
                self._mismatch(op, index, value, stated)
            index += 1
        return sound

    def _undefined(self, op: Op, index: int, value: Value) -> None:
        self.has_gaps = True
        # A broken statement that mentions the name may be its definition.
        if not self._is_first(value) or any(user.template.broken for user in value.users):
            return
        if self._is_fragment(op):
            return
        spans = [operand_spans(self.ctx.text, user)[i] for user, i in value.uses()]
        fixes = _did_you_mean(value.name, _names_in_scope(op), sorted(spans))
        others = sorted({user for user in value.users if user is not op}, key=lambda o: o.start)
        self.ctx.report(
            op,
            f"`{value.name}` is not defined" + _suggestion(fixes),
            [(user, "also used here") for user in others],
            fixes,
            span=operand_spans(self.ctx.text, op)[index],
            code="undefined-value",
        )

    def _late(self, op: Op, index: int, value: Value) -> None:
        holder = value.block and value.block.parent
        if holder is None or holder.has(Trait.GRAPH | Trait.OPAQUE) or not self._is_first(value):
            return
        self.ctx.report(
            op,
            f"`{value.name}` is used where its definition doesn't dominate the use",
            [(value, f"`{value.name}` is defined here")],
            hoisting_fix(self.ctx, op, value),
            span=operand_spans(self.ctx.text, op)[index],
            code="use-before-definition",
        )

    def _mismatch(self, op: Op, index: int, value: Value, stated: Type) -> None:
        if is_untyped(value) or not (stated.exact and value.type.exact):
            self.has_gaps |= type(stated) is not type(value.type)
        elif self._is_first(value, stated):
            self.ctx.report(
                op,
                f"`{value.name}` has type {value.type}, but is used as {stated}",
                [(value, f"`{value.name}` is defined here")],
                span=operand_spans(self.ctx.text, op)[index],
                code="type-mismatch",
            )

    def _missing_block(self, op: Op, template: Template) -> bool:
        self.has_gaps = True
        found = {block.name for block in op.successors}
        name = next(name for name in template.successors if name not in found)
        blocks = op.block.region.blocks if op.block and op.block.region else []
        unreadable = any(o.template.broken for block in blocks for o in block.ops)
        if not (unreadable or template.guessed or self._is_fragment(op)) and self._is_first(name):
            span = self._word_at(op, template.text.rfind(name))
            fixes = _did_you_mean(name, [block.name for block in blocks], [span])
            message = f"the block `{name}` is not defined" + _suggestion(fixes)
            self.ctx.report(op, message, fixes=fixes, span=span, code="undefined-value")
        return False

    def _regions(self, op: Op) -> bool:
        sound = True
        for region in op.regions:
            if len(region.blocks) > 1 and op.has(Trait.SINGLE_BLOCK):
                sound = self._invalid(op, "a region of this op can have only one block")
            for block in region.blocks:
                if block.label is not None and block.label.template.problems:
                    self._problems(block.label)
                    sound = False
                if op.kind:
                    sound &= self._terminated(op, block)
        if op.has(Trait.SYMBOL_TABLE):
            self._unique_symbols(op)
        return sound

    def _terminated(self, op: Op, block: Block) -> bool:
        last = block.last
        if last is not None and block.region and block.region.blocks[0] in last.successors:
            return self._invalid(last, "can't branch to the first block of a region")
        if op.has(Trait.NO_TERMINATOR) or (last is not None and last.has(Trait.TERMINATOR)):
            return True
        if last is not None and not last.kind:
            return not (last.template.broken or last.name == ELIDED)
        if (
            any(o.has(Trait.TERMINATOR) or o.template.broken for o in block.ops)
            or self._has_ellipsis
        ):
            return False
        blamed = last or block.label or op
        self.ctx.report(blamed, f"a block of `{op.name}` needs a terminator", code="invalid-op")
        return False

    def _unique_symbols(self, table: Op) -> None:
        aliases: dict[str, Op] = {}
        distinct: dict[str, str] = {}
        for op in (op for block in table.regions[0].blocks for op in block.ops):
            if op.name == ALIAS:
                name = op.template.text[: op.template.name_end]
                first = aliases.setdefault(name, op)
                if table is not self.section.root:
                    self._invalid(op, "an alias can be defined only at the top level")
                found = _DISTINCT.match(str(op.attrs.get("value")))
                if found and distinct.setdefault(found[0], found.string) != found.string:
                    message = f"{found[0]} already stands for another attribute"
                    self.ctx.report(op, message, code="redefined-value")
            elif op.kind and (symbol := symbol_name(op)):
                name, first = f"@{symbol}", self.section.symbols_in(table)[symbol]
            else:
                continue
            if first is not op and first.name == op.name:
                related = [(first, "first defined here")]
                self.ctx.report(op, f"`{name}` is already defined", related, code="redefined-value")

    def _placement(self, op: Op, definition: Declaration) -> bool:
        parent, following = op.parent, op.next
        # An unknown op in generic form is surely not the op that a terminator belongs to.
        is_stray = definition.parents and op.has(Trait.TERMINATOR)
        if parent is None or not (parent.kind or (is_stray and _is_foreign_generic(parent))):
            return False
        if parent is self.section.root and (self._uses_outside_values or self._has_ellipsis):
            return False
        if definition.parents and parent.kind not in definition.parents:
            if not self.section.balanced:
                return False
            allowed = " or ".join(f"`{name}`" for name in definition.parents)
            return self._invalid(op, f"must be directly inside {allowed}")
        if op.has(Trait.TERMINATOR) and following is not None:
            if following.template.broken or following.name == ELIDED or not self.section.balanced:
                return False
            return not following.length or self._invalid(op, "must be the last op of its block")
        return True

    def _references(self, op: Op, definition: Declaration) -> None:
        for attribute, check in definition.references.items():
            reference = op.attrs.get(attribute)
            if not isinstance(reference, SymbolRefAttr):
                continue
            self.ctx.symbols.symbol(reference.path[0])  # Records what this function depends on.
            target = self.section.resolve(reference, op)
            if target is not None:
                if target.kind:
                    check(op, target)
            elif self._sees_whole_module(op) and self._is_first(reference):
                table = op.enclosing(Trait.SYMBOL_TABLE) or self.section.root
                span = self._word_at(op, max(0, op.template.text.find(reference.text)))
                known = [f"@{name}" for name in self.section.symbols_in(table)]
                fixes = _did_you_mean(reference.text, known, [span])
                message = f"`{reference}` is not defined" + _suggestion(fixes)
                self.ctx.report(op, message, fixes=fixes, span=span, code="undefined-value")

    def _sees_whole_module(self, op: Op) -> bool:
        self.has_gaps = True
        table = op.enclosing(Trait.SYMBOL_TABLE) or self.section.root
        if (self.section.dump and table is self.section.root) or self._is_fragment(op):
            return False
        return not any(
            o.name == ELIDED or (o.template.broken and not symbol_name(o)) for o in table.body.ops
        )

    def _invalid(self, op: Op, message: str) -> bool:
        self.ctx.report(op, f"`{op.name}`: {message}", code="invalid-op")
        return False


def _is_foreign_generic(op: Op) -> bool:
    return op.template.generic and op.name.partition(".")[0] not in CORE_DIALECTS


def _names_in_scope(op: Op) -> list[str]:
    names = []
    for holder in (op, *op.ancestors()):
        if holder.has(Trait.ISOLATED) or holder.block is None or holder.block.region is None:
            break
        scope = holder.block.region.names or {}
        names += [name for name, value in scope.items() if is_available(value, op)]
    return names


def _did_you_mean(name: str, known: Iterable[str], spans: list[Span]) -> list[Fix]:
    # Comparing with every name of a huge function would take longer than a keystroke may.
    alike = [k for k in known if abs(len(k) - len(name)) <= 2 and k[:1] == name[:1]][-300:]
    return [
        Fix(f"Change to `{match}`", tuple(TextEdit(*span, match) for span in spans), safe=False)
        for match in get_close_matches(name, alike, n=1, cutoff=0.7)
    ]


def _suggestion(fixes: list[Fix]) -> str:
    return f"; did you mean `{fixes[0].edits[0].text}`?" if fixes else ""
