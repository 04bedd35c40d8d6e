"""Upgrades that define new values, and so need more than the op's own text."""

import re
from math import prod

from mlir_analysis.dialects.shaped.reshapes import reassociation
from mlir_analysis.findings import TextEdit
from mlir_analysis.ir.core import Op
from mlir_analysis.ir.dominance import is_available
from mlir_analysis.ir.types import DYNAMIC
from mlir_analysis.reader.spans import real_span
from mlir_analysis.rules.edits import SourceEdits

_SOURCE_AND_GROUPS = re.compile(r"\s*%\s*(?:\[[\d\s,\[\]]*\]|#[\w$-]+)")


def upgrade_with_values(edits: SourceEdits, op: Op) -> list[TextEdit]:
    """Empty if this op has no such upgrade."""
    if op.kind == "memref.assume_alignment":
        return _use_aligned_result(edits, op)
    if op.kind in ("tensor.expand_shape", "memref.expand_shape"):
        return _compute_output_shape(edits, op)
    return []


def _use_aligned_result(edits: SourceEdits, op: Op) -> list[TextEdit]:
    buffer = op.operand("memref")
    name = edits.fresh_name(f"{buffer.name}_aligned", op)
    # Whether a `dim` is an affine symbol depends on what defines its operand.
    later = [
        edits.replace_operand(user, index, name)
        for user, index in buffer.uses()
        if user is not op and user.kind != "memref.dim" and is_available(op.result, user)
    ]
    return [TextEdit(op.start, op.start, f"{name} = "), *later]


def _compute_output_shape(edits: SourceEdits, op: Op) -> list[TextEdit]:
    """The old form allows one dynamic size in a group: what the static ones leave."""
    head = _SOURCE_AND_GROUPS.match(op.template.text, op.template.name_end)
    shape = op.result.shaped.shape
    if head is None or 0 in shape:
        return []
    dialect, source = op.kind.partition(".")[0], op.operand("src").name
    statements: list[str] = []

    def define(hint: str, text: str) -> str:
        name = edits.fresh_name(hint, op)
        statements.append(f"{name} = {text}")
        return name

    def constant(number: int) -> str:
        return define(f"c{number}", f"arith.constant {number} : index")

    sizes = list(map(str, shape))
    for position, group in enumerate(reassociation(op)):
        for dim in (dim for dim in group if shape[dim] == DYNAMIC):
            operands = f"{source}, {constant(position)} : {op.template.operand_types[0]}"
            sizes[dim] = define("dim", f"{dialect}.dim {operands}")
            if (rest := prod(shape[other] for other in group if other != dim)) > 1:
                sizes[dim] = define("size", f"arith.divui {sizes[dim]}, {constant(rest)} : index")
    end = real_span(edits.text, op, head.end(), head.end()).start
    listed = TextEdit(end, end, f" output_shape [{', '.join(sizes)}]")
    return [edits.insert_before(op, statements), listed]
