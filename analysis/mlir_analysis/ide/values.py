"""Which value each `%name` of a statement stands for, and which values a place can see."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import accumulate

from mlir_analysis.findings import Span
from mlir_analysis.ir.core import Op, Region, Value
from mlir_analysis.ir.definition import Trait
from mlir_analysis.ir.dominance import block_dominates
from mlir_analysis.ir.template import LABEL
from mlir_analysis.reader.spans import op_span, slot_spans


def is_guessed(op: Op) -> bool:
    """Whether we lack the op's syntax, or what its symbols and regions mean."""
    return not op.kind or op.template.guessed


def base_name(value: Value) -> str:
    """`%r` for `%r#1`."""
    return value.name.partition("#")[0]


def argument_of(value: Value) -> Op | None:
    """The op whose region has it as an argument."""
    return value.owner_block.parent if value.owner_block else None


def values_by_slot(statement: Op) -> dict[int, Value]:
    """By their order in its own text. `%r:2` gives its first result."""
    template = statement.template
    if statement.name == LABEL:
        assert statement.block is not None
        count = template.text.count("%")
        return dict(enumerate(statement.block.args[-count:])) if count else {}
    firsts = accumulate(template.result_counts[:-1], initial=0) if template.result_counts else ()
    found = {slot: statement.results[index] for slot, index in enumerate(firsts)}
    for shape, region in zip(template.regions, statement.regions, strict=False):
        for argument, value in zip(
            shape.args or (), region.blocks[0].args if region.blocks else (), strict=False
        ):
            found[argument.slot] = value
    found.update(zip(template.operand_slots, statement.operands, strict=False))
    return found


def defining_statement(value: Value) -> tuple[Op, int] | None:
    """With the slot that names the value."""
    block = value.owner_block
    statements = (value.op,) if block is None else (block.label, block.parent)
    wanted = result_group(value)[0]
    for statement in filter(None, statements):
        for slot, found in values_by_slot(statement).items():
            if found is wanted and (
                statement.name == LABEL or slot not in statement.template.operand_slots
            ):
                return statement, slot
    return None


def definition_span(text: str, value: Value) -> Span | None:
    found = defining_statement(value)
    spans = slot_spans(text, found[0]) if found else []
    return spans[found[1]] if found and found[1] < len(spans) else None


def result_group(value: Value) -> list[Value]:
    """The values that share its name."""
    if value.op is None or "#" not in value.name:
        return [value]
    return [other for other in value.op.results if base_name(other) == base_name(value)]


def regions_around(region: Region | None) -> Iterator[Region]:
    """It and those that hold it, as far as names reach."""
    while region is not None:
        yield region
        holder = region.op
        if holder is None or holder.block is None or holder.has(Trait.ISOLATED):
            return
        region = holder.block.region


def region_at(statement: Op, offset: int) -> Region | None:
    """The innermost region there, given the innermost statement."""
    offset -= statement.start
    for region in statement.regions:
        if region.length and region.offset < offset <= region.offset + region.length:
            return region
    if statement.block is None:
        return statement.regions[0]
    return statement.block.region


def values_in_scope(region: Region | None, offset: int) -> Iterator[Value]:
    """Those that may be used at an offset in the region, the nearest first."""
    for each in regions_around(region):
        assert each.op is not None
        here = offset - each.op.start
        begun = [b for b in each.blocks if b.label is None or b.label.offset <= here]
        for block in reversed(begun):
            if block_dominates(block, begun[-1]):
                op = block.last
                while op is not None:
                    if op.offset + op.length < here:
                        yield from op.results
                    op = op.prev
                yield from block.args
        yield from (each.outside or {}).values()


def clashes(a: Value, b: Value) -> bool:
    """Whether two values, of regions of which one holds the other, can't share a name."""
    if a.block is None or b.block is None or a.block.region is b.block.region:
        return True
    if any(region is b.block.region for region in regions_around(a.block.region)):
        a, b = b, a
    inner = b.block.region if b.block else None
    assert inner is not None and inner.op is not None
    found = defining_statement(a)
    if found is None:
        return True
    defined = op_span(found[0]).end if a.op else found[0].start
    mentions = [defined, *(user.start for each in result_group(a) for user in each.users)]
    return min(mentions) < inner.op.start + inner.offset + inner.length
