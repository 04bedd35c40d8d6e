"""Checks what an op's place in the IR decides. Its own form was checked as it was read."""

from mlir_analysis.assembly.declaration import Declaration
from mlir_analysis.dialects.bufferization.annotations import verify_annotations
from mlir_analysis.errors import Invalid, log_swallowed
from mlir_analysis.ir.core import Op
from mlir_analysis.ir.definition import Trait
from mlir_analysis.rules.validity import names, structure
from mlir_analysis.rules.validity.review import Review
from mlir_analysis.rules.validity.uses import check_uses


def check_op(review: Review, op: Op) -> None:
    template = op.template
    definition = op.definition
    if template.problems:
        names.check_problems(review, op)
    if template.result_counts and op.results[0].name == "%":
        review.ctx.report(op, "expected a name after '%'", code="syntax-error")
    if not op.kind:
        names.check_opaque(review, op)
    sound = check_uses(review, op) if op.operands else True
    if op.regions:
        sound &= structure.check_regions(review, op)
        if definition.traits & Trait.SYMBOL_TABLE:
            names.check_unique_names(review, op)
    if len(op.successors) != len(template.successors):
        structure.report_missing_block(review, op)
        sound = False
    if not isinstance(definition, Declaration):
        return
    try:
        if definition.parents or definition.traits & Trait.TERMINATOR:
            sound &= structure.check_placement(review, op, definition)
        if sound and definition.verify_context:
            _verify_in_context(op, definition)
        if definition.references:
            names.check_references(review, op, definition)
        if "bufferization." in template.text:
            verify_annotations(op)
    except Invalid as error:
        review.invalid(op, error.message, error.code)


def _verify_in_context(op: Op, definition: Declaration) -> None:
    assert definition.verify_context is not None
    try:
        definition.verify_context(op)
    except (AssertionError, IndexError, KeyError, AttributeError, ValueError) as fault:
        # Constraints presume sound neighbours, and an unsound one has its own error.
        if all(o.kind and all(v.block for v in o.operands) for o in (op.parent or op).walk()):
            raise
        log_swallowed(fault)
