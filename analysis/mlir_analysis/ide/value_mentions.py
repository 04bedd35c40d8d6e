"""Finds every place that spells one value's name, also where the reader had to guess.

In an op whose syntax we don't know, a `%name` may use an outer value, define an argument of any
region, or do both. Giving all the places that it might connect one new name is right in each case.
"""

from __future__ import annotations

import re
from typing import NamedTuple

from mlir_analysis.cancellation import checkpoint
from mlir_analysis.findings import Span
from mlir_analysis.ide.partition import Partition
from mlir_analysis.ide.values import is_guessed, regions_around, result_group, values_by_slot
from mlir_analysis.ir.core import Op, Value
from mlir_analysis.ir.definition import Trait
from mlir_analysis.ir.interfaces import symbol_name
from mlir_analysis.ir.template import LABEL
from mlir_analysis.reader.spans import op_span, slot_spans, statement_at


class ValueMention(NamedTuple):
    span: Span  # With any `#1`.
    statement: Op
    value: Value | None  # None where the name stands for no value, as in a declaration.
    is_header: bool  # It is, or may be, an argument of the statement's regions.


def value_mentions(text: str, statement: Op, span: Span, cautious: bool) -> list[ValueMention]:
    """The mentions that belong with the one at `span`, in text order.

    With `cautious`, an argument that we guess to shadow an outer value is kept together with it.
    """
    name = text[slice(*span)].partition("#")[0]
    mentions = _spelt_in(text, _scope(statement, name), name)
    same = Partition(mentions)
    headers: dict[Op, ValueMention] = {m.statement: m for m in mentions if m.is_header}
    defined_under: dict[Op, list[ValueMention]] = {}
    for mention in mentions:
        if mention.value is not None:
            same.join(mention, result_group(mention.value)[0])
        if mention.is_header:
            same.join(mention, *_bound_by_header(mention, name, headers, cautious))
        if mention.value is not None and mention.value.block is not None:
            for holder in filter(is_guessed, mention.statement.ancestors()):
                defined_under.setdefault(holder, []).append(mention)
    for mention in mentions:
        if mention.value is not None and mention.value.block is None:
            # No definition explains this use, so we may have misread an op around it.
            binder = next((op for op in mention.statement.ancestors() if op in headers), None)
            if binder is not None:
                same.join(mention, headers[binder])
            elif cautious:
                near = (defined_under.get(op) for op in mention.statement.ancestors())
                same.join(mention, *next(filter(None, near), ()))
    return next((g for g in same.groups() if any(each.span == span for each in g)), [])


def _scope(statement: Op, name: str) -> Op:
    """The op that holds all mentions: the outermost that names can reach, or a symbol in it."""
    if statement.has(Trait.ISOLATED) and not (statement.operands or statement.results):
        return statement
    assert statement.block is not None
    regions = list(regions_around(statement.block.region))
    scope = regions[-1].op
    inner = [statement, *(region.op for region in regions[:-1])]
    for region, op in zip(reversed(regions), reversed(inner), strict=True):
        is_module = region.op is not None and region.op.kind == "builtin.module"
        if name in (region.names or ()) or not (is_module and op and symbol_name(op)):
            break
        scope = op
    assert scope is not None
    return scope


def _spelt_in(text: str, scope: Op, name: str) -> list[ValueMention]:
    places = re.compile(rf"{re.escape(name)}(?!\d)").finditer(text, *op_span(scope))
    found = []
    for statement in dict.fromkeys(statement_at(scope, place.start() + 1) for place in places):
        checkpoint()
        template, values = statement.template, values_by_slot(statement)
        for slot, span in enumerate(slot_spans(text, statement)):
            if text[slice(*span)].partition("#")[0] != name:
                continue
            if slot in template.quoted_slots and slot not in values:
                continue
            is_read = slot in values and (statement.name == LABEL or not template.guessed)
            is_certain = is_read or slot < len(template.result_counts)
            found.append(ValueMention(span, statement, values.get(slot), not is_certain))
    return sorted(found, key=lambda mention: mention.span)


def _bound_by_header(
    mention: ValueMention, name: str, headers: dict[Op, ValueMention], cautious: bool
) -> list[Value | ValueMention]:
    """What else a name in an op's own text may stand for."""
    op, value = mention.statement, mention.value
    assert op.block is not None
    is_use = value is not None and value.block is not None and value.owner is not op
    found: list[Value | ValueMention] = []
    if cautious or not is_use:
        entries = (region.blocks[0] for region in op.regions if region.blocks)
        arguments = (each for block in entries for each in block.args if each.name == name)
        found += [each for each in arguments if each.statement is op or value is None]
    if cautious:
        found.append(headers[op])
    if (cautious or not found) and not (op.has(Trait.ISOLATED) and not op.operands):
        tables = (region.names or {} for region in regions_around(op.block.region))
        outer = next((table[name] for table in tables if name in table), None)
        found += [outer] if outer is not None and outer.op is not op and not is_use else []
    return found
