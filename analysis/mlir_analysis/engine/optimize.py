"""The IR after the pipeline, as text or as one module."""

from __future__ import annotations

from collections.abc import Container, Iterable
from typing import NamedTuple

from mlir_analysis.assembly.printer import Printer
from mlir_analysis.dialects.releases import lacks, spellings_of
from mlir_analysis.engine.document import Document
from mlir_analysis.engine.unit import Unit
from mlir_analysis.errors import describe_fault, log_swallowed
from mlir_analysis.findings import Span
from mlir_analysis.ir.builder import clone_isolated
from mlir_analysis.ir.core import Block, Op
from mlir_analysis.ir.definition import Trait
from mlir_analysis.ir.interfaces import symbol_name
from mlir_analysis.ir.template import ALIAS
from mlir_analysis.passes.framework import Step, parse_pipeline
from mlir_analysis.reader.section import Section
from mlir_analysis.reader.spans import head_span, op_span
from mlir_analysis.syntax.masking import metadata


class Note(NamedTuple):
    """Why a pass left something alone."""

    span: Span
    pass_name: str
    message: str
    is_fault: bool = False  # The pass itself failed.


class Optimized(NamedTuple):
    text: str
    notes: list[Note]


def optimize(document: Document, steps: tuple[Step, ...] | None = None) -> Optimized:
    """Print for the target after these steps; by default, exactly those of the settings."""
    steps = parse_pipeline(document.settings.pipeline) if steps is None else steps
    notes: list[Note] = []
    target = document.settings.target
    texts, release = [], target.toolchain.syntax_version
    for section in document.source.sections:
        if section.in_log and not section.root.length and section.dump is None:
            continue
        start, end = op_span(section.root)
        marker = document.lines.line_text(document.lines.line_of(start + section.marker_offset))
        root = assemble(document, section, steps, notes)
        for op in (op for op in root.walk() if lacks(release, op)):
            message = f"the target has no such `{op.name}`; it is printed as other releases do"
            notes.append(Note(head_span(document.text, op.source), str(target), message))
        printed = print_module(root, section, release)
        parts = [marker.strip()] if section is not document.source.sections[0] else []
        texts.append(
            "\n".join(filter(None, [*parts, printed, *metadata(document.text[start:end])]))
        )
    return Optimized("".join(f"{text}\n" for text in texts if text), list(dict.fromkeys(notes)))


def print_module(root: Op, section: Section, release: int) -> str:
    """Aliases come first, since any op may now be printed with one."""
    printer = Printer(root, section.alias_names(), spellings=spellings_of(release))
    ops = [op for block in root.regions[0].blocks for op in block.ops]
    printer.statements(sorted(ops, key=lambda op: op.name != ALIAS))
    return printer.text()


def function_after(unit: Unit, steps: tuple[Step, ...], notes: list[Note]) -> tuple[Op, list[Op]]:
    """A function after these steps, and the globals that they add. Don't change them."""
    text, function, new_globals = unit.document.text, unit.function, list[Op]()
    if not steps or (function.parent is None and not unit.has_code()):
        return function, []
    pipeline = unit.pipeline(steps)
    if pipeline is None:
        notes.append(Note(head_span(text, function), steps[0].name, "this function has errors"))
        return function, []
    for position, step in enumerate(steps):
        try:
            stage = pipeline.stage(position)
        except Exception as fault:
            if unit.has_gaps:
                log_swallowed(fault)
            why = "this function is incomplete" if unit.has_gaps else describe_fault(fault)
            notes.append(Note(head_span(text, unit.function), step.name, why, not unit.has_gaps))
            break
        function = stage.function
        new_globals += stage.new_globals
        notes += [Note(head_span(text, op), step.name, reason) for op, reason in stage.skips]
    return function, new_globals


def assemble(
    document: Document,
    section: Section,
    steps: tuple[Step, ...],
    notes: list[Note],
    only: Container[Op] | None = None,
) -> Op:
    """A private copy of a section, with each function, or `only` some, as the steps leave it."""
    copies: dict[Op, Op] = {}
    functions = sorted(
        (f for f in section.functions if only is None or f in only), key=lambda op: op.start
    )
    cursors: dict[Block, Op | None] = {}
    declared: set[tuple[Op, str | None]] = set()
    for source in (section.root, *functions):
        function, new_globals = function_after(document.units[source], steps, notes)
        copy = clone_isolated(function, skip=Trait.FUNCTION)
        copies.update(
            (op.source, op) for op in reversed(copy.walk()) if op.regions and not op.made_by
        )
        if source is not section.root:
            _put_back(source, copy, copies, cursors)
        table = copy.enclosing(Trait.SYMBOL_TABLE) or copies[section.root]
        for op in new_globals:
            if (table, symbol_name(op)) not in declared:
                declared.add((table, symbol_name(op)))
                table.body.insert(clone_isolated(op), _top_level(table, copy) or table.body.first)
    return copies[section.root]


def _put_back(source: Op, copy: Op, copies: dict[Op, Op], cursors: dict[Block, Op | None]) -> None:
    """Insert a function where it stood among the ops that passes were given without it."""
    parent, old_block = source.parent, source.block
    assert parent is not None and old_block is not None and old_block.region is not None
    if parent not in copies:
        return
    region = copies[parent].regions[parent.regions.index(old_block.region)]
    block = region.blocks[old_block.region.blocks.index(old_block)]
    following = cursors.get(block, block.first)
    while following is not None and following.source.start < source.start:
        following = following.next
    cursors[block] = following
    block.insert(copy, following)


def _top_level(table: Op, op: Op) -> Op | None:
    chain: Iterable[Op] = (op, *op.ancestors())
    return next((each for each in chain if each.parent is table), None)
