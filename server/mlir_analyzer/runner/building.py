"""From a document to a program: the choice of entry, the pipeline, and lowering."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from mlir_analysis.codegen.module import Entry, functions_of, lower_module, signature
from mlir_analysis.codegen.native import host_machine
from mlir_analysis.codegen.program import CannotLower, Options, Program
from mlir_analysis.engine.document import Document
from mlir_analysis.engine.optimize import Note, assemble, function_after
from mlir_analysis.errors import UserError
from mlir_analysis.findings import Finding
from mlir_analysis.ir.core import Op
from mlir_analysis.ir.definition import Trait
from mlir_analysis.ir.interfaces import symbol_name
from mlir_analysis.ir.types import FunctionType
from mlir_analysis.passes.framework import UNWRAP_IREE, parse_pipeline
from mlir_analysis.syntax.masking import metadata
from mlir_analyzer.runner.inputs import scalar_of
from mlir_analyzer.runner.reach import Reach, errors_in_reach, find_reach


class Build(NamedTuple):
    name: str
    written: FunctionType  # The entry's type in the text.
    lowered: FunctionType
    program: Program
    ignored_errors: int  # Those in code that the entry can't reach.


def build(document: Document, entry: str | None, options: Options) -> Build:
    """Raises `CannotLower` where there is an op to blame, and otherwise `UserError`."""
    reach, ignored = _valid_reach(document, entry)
    steps, notes = document.steps, list[Note]()
    written = signature(reach.entry)
    ops = (op for symbol in reach.symbols for op in symbol.walk())
    if any(op.has(Trait.HOST) or op.name.startswith("util.") for op in ops):
        steps = parse_pipeline(UNWRAP_IREE) + steps
        written = signature(function_after(document.units[reach.entry], steps[:1], [])[0])
    module = assemble(document, reach.section, steps, notes, reach.symbols)
    for note in notes:
        if note.is_fault:
            raise CannotLower(f"{note.pass_name}: {note.message}", note.span.start)
        if note.pass_name == UNWRAP_IREE:
            raise CannotLower(note.message, note.span.start)
    copies = {function.source: function for function in functions_of(module)}
    function, initializers = copies[reach.entry], [copies[op] for op in reach.initializers]
    type_, resources = signature(function), "".join(metadata(document.text))
    try:
        program = lower_module(
            Entry(function, written, initializers), host_machine(), options, resources
        )
    except CannotLower as error:
        raise _with_cause(error, module, notes) from None
    try:
        for each in (*type_.inputs, *type_.results):
            scalar_of(each)
    except CannotLower as error:
        raise CannotLower(str(error), function.source.start) from None
    return Build(symbol_name(function) or "", written, type_, program, ignored)


def _valid_reach(document: Document, entry: str | None) -> tuple[Reach, int]:
    """What the entry can reach, if that has no error, and the number of errors elsewhere."""
    for section in document.source.sections:
        if section.refusal is not None:
            raise CannotLower(str(section.refusal), section.root.offset + section.refusal.offset)
    for fault in document.comments.faults:
        raise CannotLower(fault.message, fault.span.start)
    errors = document.errors()
    try:
        reach = find_reach(document, entry)
    except UserError:
        _refuse(errors)  # An error may be why the entry is missing.
        raise
    _refuse(errors_in_reach(reach, errors, entry is not None or symbol_name(reach.entry) == "main"))
    return reach, len(errors)


def _refuse(errors: Sequence[Finding]) -> None:
    if errors:
        more = f" (and {len(errors) - 1:,} more; see `lint`)" if errors[1:] else ""
        raise CannotLower(f"the IR is not valid: {errors[0].message}{more}", errors[0].span.start)


def _with_cause(error: CannotLower, module: Op, notes: list[Note]) -> CannotLower:
    """A tensor that is left over is the fault of whatever stopped bufferization there."""
    if "not bufferized" not in str(error) or error.offset is None:
        return error
    for function in functions_of(module):
        span = range(function.source.start, function.source.start + function.source.length)
        for note in notes:
            if note.pass_name == "bufferize" and error.offset in span and note.span.start in span:
                return CannotLower(f"can't bufferize: {note.message}", note.span.start)
    return error
