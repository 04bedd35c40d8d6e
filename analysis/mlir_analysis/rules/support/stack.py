"""The one classification of stack buffers that the stack rules share, and its wording."""

from __future__ import annotations

from collections.abc import Sequence

from mlir_analysis.bounds.stack import Fault, StackModel, Verdict
from mlir_analysis.ir.core import Op
from mlir_analysis.ir.terms import value_of
from mlir_analysis.ir.views import DimOf, Variable
from mlir_analysis.passes.stack_placement import Placement
from mlir_analysis.rules.framework import Context, show
from mlir_analysis.settings import Severity

_TOOLCHAIN_NAMES = {"iree-3": "IREE 3", "iree-2022": "the IREE of 2022"}


class Stack:
    def __init__(self, ctx: Context) -> None:
        target = ctx.settings.target
        self.model = StackModel(target)
        self.placement = Placement(ctx.function, target, ctx.in_log)
        self.severity = Severity.WARNING if target.toolchain.may_overflow_stack else Severity.ERROR
        self._verdicts: dict[Op, Verdict | None] = {}

    def verdict(self, op: Op, fault: Fault) -> Verdict | None:
        """What is wrong with the buffer, if it is this fault. A buffer has at most one."""
        if op not in self._verdicts:
            is_fine = self.model.is_plainly_fine(op) or not self.placement.is_on_stack(op)
            self._verdicts[op] = None if is_fine else self.model.judge(op)
        verdict = self._verdicts[op]
        return verdict if verdict is not None and verdict.fault is fault else None


def show_size(size: Variable) -> str:
    prefix = f"dimension {size.dim} of " if isinstance(size, DimOf) else ""
    return prefix + show(value_of(size))


def show_toolchains(targets: Sequence[str]) -> str:
    return " and ".join(_TOOLCHAIN_NAMES[target] for target in targets)
