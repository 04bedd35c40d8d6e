"""The ranges of the ops that ask about a launch grid, which may state an `upper_bound`."""

from mlir_analysis.ir.core import Op, Value
from mlir_analysis.ir.terms import INDEX_MAX
from mlir_analysis.ir.views import Apply, Term


def _limit(op: Op) -> int:
    limit = op.int_attr("upper_bound")
    return limit if limit > 0 else INDEX_MAX


def grid_position(op: Op, result: Value) -> Term:
    return Apply("any", (), (0, _limit(op) - 1))


def grid_size(op: Op, result: Value) -> Term:
    return Apply("any", (), (1, _limit(op)))
