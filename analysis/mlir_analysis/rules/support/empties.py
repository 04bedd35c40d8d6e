"""What the rules about empty tensors say alike."""

from mlir_analysis.bounds.analysis import Bounds
from mlir_analysis.ir.core import Op
from mlir_analysis.rules.framework import Context


def _bounds(ctx: Context) -> Bounds:
    return Bounds()


def buffer_cost(ctx: Context, empty: Op) -> tuple[int | None, str]:
    """The most bytes that the empty takes, and words for that buffer."""
    size = ctx.shared(_bounds).max_bytes(empty.result)
    if size is None:
        return None, "a buffer of run-time size"
    return size, f"a buffer of {'up to ' if empty.operands else ''}{size:,} bytes"
