"""The page of the finding that only `blame --results` reports."""

from mlir_analysis.rules.framework import describe_rule
from mlir_analysis.settings import Severity

describe_rule(
    "result-changed",
    Severity.ERROR,
    """
    A pass changed what a function gives for the same inputs.

    Only `blame --results` reports this. It runs the IR before and after the pass, and shows the
    inputs and the first element that differs. The earlier IR ran clean under the sanitizer, so the
    difference is not down to a read of unwritten memory, a race or poison that it already had.

    If the pass may reorder sums or lower their precision, widen `--rtol` and `--atol`. To cut the
    input down for a bug report, use `reduce --results`.
    """,
)
