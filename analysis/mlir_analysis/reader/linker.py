"""Turns scanned statements into ops, and binds each use of a name to its value."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

from mlir_analysis.assembly.declaration import Declaration
from mlir_analysis.assembly.imported import Imported
from mlir_analysis.assembly.region_arguments import bind_arguments
from mlir_analysis.findings import Span
from mlir_analysis.ir.core import Block, Op, Region, Value
from mlir_analysis.ir.definition import Trait
from mlir_analysis.ir.registry import Registry
from mlir_analysis.ir.template import ALIAS, ELIDED, LABEL, Problem, RegionShape, Template
from mlir_analysis.ir.types import UNKNOWN, Type
from mlir_analysis.reader.guesses import is_guessed_argument
from mlir_analysis.reader.spans import unmask
from mlir_analysis.reader.templates import Templates
from mlir_analysis.syntax.masking import REGION, VALUE
from mlir_analysis.syntax.scanner import (
    RegionText,
    Statement,
    cut_statement,
    other_readings,
    unwrap_lists,
)

_MAX_READINGS = 4


class Header(NamedTuple):
    """A function whose op is linked, but has no regions yet."""

    op: Op
    spelt: list[str]
    statement: Statement


class Linker:
    """Links one run of cleaned text. Offsets are those of that text."""

    def __init__(self, text: str, templates: Templates, defers_bodies: bool = False) -> None:
        self.text = text
        self.templates = templates
        self.visible: dict[str, Value] = {}
        self.unbound: list[tuple[Op, int]] = []  # Uses that no earlier definition explains.
        self.untyped: set[Value] = set()  # Values that take their type from a use.
        self.functions: list[Op] = []
        self.headers: list[Header] = []  # These are not among `functions`.
        self.has_cut = False  # Whether something scanned as one statement turned out to be several.
        self._defers_bodies = defers_bodies
        self._shadowed: list[tuple[str, Value]] = []

    def fill(
        self, block: Block, names: dict[str, Value], statements: list[Statement], origin: int
    ) -> None:
        """Append statements to a block, and at each label to a new block of its region.

        `origin` is where the op that holds them starts.
        """
        text, known, visible = self.text, self.templates.known, self.visible
        holder = block.parent
        assert holder is not None
        dialect = _foreign_dialect(holder) if holder.definition.traits & Trait.UNMODELLED else None
        remaining = statements[::-1]
        while remaining:
            statement = remaining.pop()
            start = statement.start
            if statement.regions is None:
                own = text[start : statement.end].rstrip()
                end = start + len(own)
            else:
                own = _own_text(text, statement)
                end = statement.regions[-1].end + len(own) - own.rfind(REGION) - 1
            parts = VALUE.split(own)
            spelt, masked = parts[1::2], "%".join(parts[::2])
            template = known.get(masked) or self.templates.get(masked)
            if dialect is not None and template.undotted:
                template = self.templates.foreign(masked, dialect)
            if template.guessed:
                if self._reads_otherwise(statement, template):
                    remaining.append(statement)
                    continue
            elif template.quoted_slots and template.split is None:
                template = self.templates.with_quoted_names(template, parts)
            if template.split is not None:
                self.has_cut = True
                at = unmask(text, _pieces(statement), template.split)
                remaining += reversed(cut_statement(text, statement, at))
                end = start + len(text[start:at].rstrip())
            definition = template.definition
            traits = definition.traits
            if traits & Trait.OPAQUE:
                if definition.name == LABEL:
                    block = self._label(block, names, template, spelt, statement, origin, end)
                    continue
                template = self._prepare_opaque(template, spelt)
            operands = []
            for slot in template.operand_slots:
                if (used := visible.get(spelt[slot])) is None:
                    op = self._op_with_unbound_uses(template, spelt)
                    break
                operands.append(used)
            else:
                op = Op(
                    definition, operands, template.result_types, template.attrs, template.segments
                )
            op.template, op.offset, op.length = template, start - origin, end - start
            block.insert(op)
            if traits & Trait.FUNCTION:
                # Nothing outside an isolated function depends on its body.
                if self._defers_bodies and traits & Trait.ISOLATED and not template.guessed:
                    self.headers.append(Header(op, spelt, statement))
                else:
                    self.link_body(Header(op, spelt, statement))
            elif template.regions:
                self._regions(op, spelt, statement)
            if template.guessed:
                self.untyped.update(op.results)
            elif traits & Trait.IMPORTED:
                self.untyped.update(value for value in op.results if value.type is UNKNOWN)
            if template.result_counts == (1,):
                self._define(op, op.results[0], spelt[0], names)
            elif template.result_counts:
                self._define_groups(op, spelt, names)

    def link_body(self, header: Header) -> None:
        self.functions.append(header.op)
        if header.op.template.regions:
            self._regions(*header)

    def _reads_otherwise(self, statement: Statement, template: Template) -> bool:
        """Take a better reading of an unknown or broken statement's braces, if there is one."""
        if statement.regions and unwrap_lists(self.text, statement):
            return True
        if not template.broken:
            return False
        scanned = statement.regions
        for regions in list(islice(other_readings(self.text, statement), _MAX_READINGS)):
            statement.regions = regions or None
            if not self.templates.get(VALUE.sub("%", _own_text(self.text, statement))).broken:
                return True
        statement.regions = scanned
        return False

    def _prepare_opaque(self, template: Template, spelt: list[str]) -> Template:
        if template.definition.name == ALIAS:
            return replace(template, names=tuple(spelt)) if spelt else template
        if template.guessed and (template.regions or template.definition.traits & Trait.FUNCTION):
            return bind_arguments(template, spelt, lambda name: find(self.visible, name))
        return template

    def _op_with_unbound_uses(self, template: Template, spelt: list[str]) -> Op:
        used = (spelt[slot] for slot in template.operand_slots)
        operands = [find(self.visible, name) or Value(UNKNOWN, name) for name in used]
        op = Op(
            template.definition, operands, template.result_types, template.attrs, template.segments
        )
        self.unbound += [(op, i) for i, value in enumerate(operands) if value.block is None]
        return op

    def _define(self, statement: Op, value: Value, name: str, names: dict[str, Value]) -> None:
        value.name = value.name or name
        if name in self.visible:
            self._redefine(statement, value, name, name in names)
        self.visible[name] = names[name] = value

    def _define_groups(self, op: Op, spelt: list[str], names: dict[str, Value]) -> None:
        results = iter(op.results)
        for name, count in zip(spelt, op.template.result_counts, strict=False):
            group = [next(results) for _ in range(count)]
            for index, value in enumerate(group if count > 1 else ()):
                self._define(op, value, f"{name}#{index}", names)
            self._define(op, group[0], name, names)

    def _redefine(self, statement: Op, value: Value, name: str, in_same_region: bool) -> None:
        earlier = self.visible[name]
        block, earlier_block = value.block, earlier.block
        assert block is not None and block.region is not None and earlier_block is not None
        block.region.redefines |= in_same_region
        if not in_same_region:
            self._shadowed.append((name, earlier))
        holder = block.parent
        if is_guessed_argument(earlier) or is_guessed_argument(value):
            return  # That the name is an argument was only our guess.
        while holder is not None and holder is not earlier_block.parent:
            if not holder.kind:
                return  # An op that we don't know may start a new scope.
            holder = holder.parent
        message = f"`{name.partition('#')[0]}` is already defined"
        add_problem(statement, Problem("redefined-value", message))

    def _label(
        self,
        block: Block,
        names: dict[str, Value],
        template: Template,
        spelt: list[str],
        statement: Statement,
        origin: int,
        end: int,
    ) -> Block:
        region, holder = block.region, block.parent
        assert region is not None and holder is not None
        label = Op(template.definition)
        label.template, label.offset = template, statement.start - origin
        label.length = end - statement.start
        if block.first is not None or block.label is not None:
            block = region.add_block()
        elif block.args and holder.kind:
            message = "the op names this block's arguments, so the block can't have a label"
            add_problem(label, Problem("syntax-error", message))
        block.label, block.name, label.block = label, template.text[: template.name_end], block
        if template.broken:
            for name in spelt:
                self.untyped.add(block.add_arg(UNKNOWN))
                self._define(label, block.args[-1], name, names)
        else:
            args = {slot: block.add_arg(type_) for slot, type_ in template.regions[0].args or ()}
            for slot, value in args.items():
                self._define(label, value, spelt[slot], names)
        return block

    def _regions(self, op: Op, spelt: list[str], statement: Statement) -> None:
        outer, is_isolated = self.visible, op.definition.traits & Trait.ISOLATED
        texts = statement.regions or ()
        for shape in op.template.regions:
            region = op.add_region()
            if is_isolated:
                self.visible = {}
            text = None if shape.text is None else texts[shape.text]
            self.link_region(op, region, shape, text, spelt, statement.start)
        self.visible = outer
        if isinstance(op.definition, Declaration) and op.definition.complete:
            op.definition.complete(op)

    def link_region(
        self,
        op: Op,
        region: Region,
        shape: RegionShape,
        text: RegionText | None,
        spelt: list[str],
        origin: int,
    ) -> None:
        implies_block = op.definition.terminator or op.definition.traits & Trait.NO_TERMINATOR
        if not (
            text or shape.args or (shape.present and implies_block and not op.template.generic)
        ):
            return
        names = region.names = {}
        unbound, shadowed = len(self.unbound), len(self._shadowed)
        block = region.add_block()
        for slot, type_ in shape.args or ():
            self._define(op, block.add_arg(type_), spelt[slot], names)
        if op.template.guessed:
            self.untyped.update(block.args)
        if text is not None:
            region.offset, region.length = text.start - origin, text.end - text.start
            self.fill(block, names, text.statements, origin)
            if not text.closed:
                add_problem(op, Problem("syntax-error", "a region of this op has no closing '}'"))
        if op.definition.terminator:
            imply_terminator(op, region, self.templates.registry)
        if len(region.blocks) > 1 or (block.last is not None and block.last.template.successors):
            _link_successors(region)
        visible = self.visible
        for name in names:
            del visible[name]
        while len(self._shadowed) > shadowed:
            name, visible[name] = self._shadowed.pop()
        if len(self.unbound) > unbound:
            self.bind_late(unbound, names)
            if op.definition.traits & Trait.ISOLATED:
                self.bind_outside(unbound, region)

    def bind_late(self, since: int, names: dict[str, Value]) -> None:
        """Bind uses that come before their definition."""
        waiting = self.unbound[since:]
        del self.unbound[since:]
        for op, index in waiting:
            value = find(names, op.operands[index].name)
            if value is None:
                self.unbound.append((op, index))
            else:
                op.set_operand(index, value)

    def bind_outside(self, since: int, scope: Region) -> None:
        """Give all uses of an undefined name one value."""
        outside = scope.outside = scope.outside or {}
        for op, index in self.unbound[since:]:
            unbound = op.operands[index]
            op.set_operand(index, outside.setdefault(unbound.name, unbound))
            self.untyped.add(op.operands[index])
        del self.unbound[since:]


def _foreign_dialect(holder: Op) -> str | None:
    """Whose ops need no prefix inside an op that we don't model. Empty if that is unknown."""
    if holder.template.broken or holder.template.generic:
        return None
    return holder.definition.default_dialect if isinstance(holder.definition, Imported) else ""


def find(names: dict[str, Value], name: str) -> Value | None:
    return names.get(name) or (names.get(name[:-2]) if name.endswith("#0") else None)


def add_problem(op: Op, problem: Problem) -> None:
    op.template = replace(op.template, problems=(*op.template.problems, problem))


def _own_text(text: str, statement: Statement) -> str:
    pieces, position = [], statement.start
    for region in statement.regions or ():
        pieces.append(text[position : region.start])
        position = region.end
    pieces.append(text[position : statement.end])
    return REGION.join(pieces).rstrip()


def _pieces(statement: Statement) -> Iterator[Span]:
    position = statement.start
    for region in statement.regions or ():
        yield Span(position, region.start)
        position = region.end
    yield Span(position, statement.end)


def imply_terminator(op: Op, region: Region, registry: Registry) -> None:
    name, block = op.definition.terminator, region.blocks[-1]
    last = block.last
    if name is None or op.template.generic or len(region.blocks) > 1:
        return
    if last is not None and (
        last.has(Trait.TERMINATOR) or last.template.broken or last.name == ELIDED
    ):
        return
    definition = registry.lookup(name)
    assert isinstance(definition, Declaration)
    implied = Op(definition, segments=(0,) * len(definition.operands))
    implied.template = Template(definition, "")
    implied.offset = max(0, region.offset + region.length - 1)
    for each in definition.regions:
        if not each.endswith("*"):
            implied.add_region().add_block()
    block.insert(implied)


def _link_successors(region: Region) -> None:
    blocks: dict[str, Block] = {}
    for block in region.blocks:
        if blocks.setdefault(block.name, block) is not block and block.label is not None:
            message = f"the block `{block.name}` is already defined"
            add_problem(block.label, Problem("redefined-value", message))
    for op in (op for block in region.blocks for op in block.ops):
        wanted = op.template.successors
        op.successors = tuple(blocks[name] for name in wanted if name in blocks)


def adopt_type(value: Value) -> None:
    """Give an untyped value the type that its first use states, or else our guess."""
    stated = [
        (user.start, index, type_)
        for user, index in value.uses()
        if (type_ := user.template.operand_types[index]) is not UNKNOWN
    ]
    value.type = min(stated, key=lambda use: use[:2])[2] if stated else _guessed_type(value)


def _guessed_type(value: Value) -> Type:
    block, owner = value.owner_block, value.owner
    if owner is None:
        return UNKNOWN
    template = owner.template
    if block is None:
        return template.result_types[value.index]
    assert block.region is not None
    named = template.regions[owner.regions.index(block.region)].args or ()
    is_named = block is block.region.blocks[0] and value.index < len(named)
    return named[value.index].type if is_named else UNKNOWN
