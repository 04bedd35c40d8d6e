"""The fix that promises that an op's buffer is seen as a tensor nowhere else."""

import re

from mlir_analysis.findings import Fix, TextEdit
from mlir_analysis.ir.bufferization import bufferization_of
from mlir_analysis.ir.core import Op, Value
from mlir_analysis.ir.interfaces import underlying_buffer
from mlir_analysis.reader.spans import operand_spans
from mlir_analysis.rules.framework import Context, show

_IN = re.compile(r"(?:\s|//.*)*in\b")
_MAX_VIEWS = 64


def add_restrict(ctx: Context, op: Op) -> list[Fix]:
    """For a `to_tensor` or a `materialize_in_destination`, unless the promise is plainly false."""
    op = op.source
    buffer = op.operands[-1]
    if op.template.generic or _has_other_tensor(underlying_buffer(buffer), op):
        return []
    # The keyword follows the first operand, and the `in` after it if there is one.
    at = operand_spans(ctx.text, op)[0].end
    keyword = _IN.match(ctx.text, at)
    at = keyword.end() if keyword else at
    title = f"Add `restrict`, promising that no other tensor is made from {show(buffer)}"
    return [Fix(title, (TextEdit(at, at, " restrict"),), safe=False)]


def _has_other_tensor(buffer: Value, own: Op) -> bool:
    views = [buffer]
    for view in views:
        for user in view.users:
            if user is not own and (
                bufferization_of(user).needs_restrict or "restrict" in user.attrs
            ):
                return True
            if user.definition.view_of and len(views) < _MAX_VIEWS:
                views.append(user.result)
    return False
