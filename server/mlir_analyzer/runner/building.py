"""From a document to a program: the choice of entry, the pipeline, and lowering."""

from __future__ import annotations

from typing import NamedTuple

from mlir_analysis.codegen.module import functions_of, lower_module, signature
from mlir_analysis.codegen.native import host_machine
from mlir_analysis.codegen.ops.calls import has_body
from mlir_analysis.codegen.program import CannotLower, Options, Program
from mlir_analysis.engine.document import Document
from mlir_analysis.engine.optimize import Note, lowered_module
from mlir_analysis.errors import UserError
from mlir_analysis.ir.core import Op
from mlir_analysis.ir.interfaces import symbol_name
from mlir_analysis.ir.types import FunctionType
from mlir_analysis.syntax.masking import metadata
from mlir_analyzer.runner.inputs import scalar_of

_MOST_LISTED = 10


class Build(NamedTuple):
    name: str
    written: FunctionType  # The entry's type in the text.
    lowered: FunctionType
    program: Program


def build(document: Document, entry: str | None, options: Options) -> Build:
    """Raises `CannotLower` where there is an op to blame, and otherwise `UserError`."""
    for section in document.source.sections:
        if section.refusal is not None:
            raise CannotLower(str(section.refusal), section.root.offset + section.refusal.offset)
    for fault in document.comments.faults:
        raise CannotLower(fault.message, fault.span.start)
    if errors := document.errors():
        more = f" (and {len(errors) - 1:,} more; see `lint`)" if errors[1:] else ""
        raise CannotLower(f"the IR is not valid: {errors[0].message}{more}", errors[0].span.start)
    notes: list[Note] = []
    module = lowered_module(document, notes)
    for note in notes:
        if note.is_fault:
            raise CannotLower(f"{note.pass_name}: {note.message}", note.span.start)
    function = _choose_entry(module, entry)
    type_, resources = signature(function), "".join(metadata(document.text))
    try:
        program = lower_module(module, function, host_machine(), options, resources)
    except CannotLower as error:
        raise _with_cause(error, module, notes) from None
    try:
        for each in (*type_.inputs, *type_.results):
            scalar_of(each)
    except CannotLower as error:
        raise CannotLower(str(error), function.source.start) from None
    return Build(symbol_name(function) or "", signature(function.source), type_, program)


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


def _choose_entry(module: Op, wanted: str | None) -> Op:
    defined = {symbol_name(f) or "": f for f in reversed(functions_of(module)) if has_body(f)}
    names = [f"@{name}" for name in reversed(defined)]
    listed = ", ".join(names[:_MOST_LISTED]) + (", ..." if names[_MOST_LISTED:] else "")
    if not defined:
        raise UserError("there is no function with a body to run")
    if wanted is not None:
        if wanted.removeprefix("@") not in defined:
            raise UserError(f"no function named '{wanted}' has a body; there is {listed}")
        return defined[wanted.removeprefix("@")]
    public = [f for f in defined.values() if f.str_attr("sym_visibility") in (None, "public")]
    candidates = [defined["main"]] if "main" in defined else public or list(defined.values())
    if len(candidates) > 1:
        raise UserError(f"there is no @main, so choose an entry with --entry: {listed}")
    return candidates[0]
