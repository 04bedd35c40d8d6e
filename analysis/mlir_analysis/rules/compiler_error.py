"""The page of the finding that only `blame` reports."""

from mlir_analysis.rules.framework import describe_rule
from mlir_analysis.settings import Severity

describe_rule(
    "compiler-error",
    Severity.ERROR,
    """
    The compiler reported an error, or crashed, and no other rule explains why.

    Only `blame` reports this. It passes on the compiler's own message and location, with the pass
    that raised it and the function that the pass was working on. It can't be ignored, so that a
    failed compile never reads as a clean one.

    `blame --steps` lists the passes that ran before it, and `--save-log FILE` keeps their IR.
    """,
)
