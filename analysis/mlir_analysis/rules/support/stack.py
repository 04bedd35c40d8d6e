"""The one classification of stack buffers that the stack rules share, and its wording."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import pairwise

from mlir_analysis.bounds.causes import Culprit, origin_of
from mlir_analysis.bounds.stack import Fault, StackModel, Verdict, dynamic_sizes, is_plainly_fine
from mlir_analysis.findings import Fix
from mlir_analysis.ir.core import Op, Value
from mlir_analysis.ir.definition import Trait
from mlir_analysis.ir.terms import value_of
from mlir_analysis.ir.views import DimOf, Variable
from mlir_analysis.passes.dispatch_stage import device_of
from mlir_analysis.passes.one_shot.calls import Callees
from mlir_analysis.passes.one_shot.facts import Facts
from mlir_analysis.passes.stack_placement import Placement, may_use_stack
from mlir_analysis.rules.framework import Context, show
from mlir_analysis.settings import Severity

Notes = list[tuple[Op | Value, str]]
_MAX_LINKS = 12
_TOOLCHAIN_NAMES = {"iree-3": "IREE 3", "iree-2022": "the IREE of 2022"}


def _placement(ctx: Context) -> Placement:
    device = device_of(ctx.function, ctx.settings, ctx.symbols)
    return Placement(
        ctx.function, ctx.settings.target, device, ctx.in_log or ctx.settings.target_is_implied
    )


class Stack:
    def __init__(self, ctx: Context) -> None:
        target = self._target = ctx.settings.target
        self.placement = ctx.lasting(_placement)
        self.placement.forget_ops()
        self.device = self.placement.device
        self.limit = self.device.stack_bytes
        self.severity = Severity.WARNING if target.toolchain.may_overflow_stack else Severity.ERROR
        self._ctx = ctx
        self._verdicts: dict[Op, Verdict | None] = {}

    @cached_property
    def model(self) -> StackModel:
        return StackModel(self._target, self.placement.processor)

    @cached_property
    def copies(self) -> dict[Op, list[Value]]:
        """The results that get a buffer on the stack because an operand is out of place."""
        if not self.placement.has_implied_buffers:
            return {}
        ctx, found = self._ctx, dict[Op, list[Value]]()
        facts = Facts(ctx.function, Callees(ctx.symbols.symbol, lambda name: None), upstream=False)
        for copy in facts.copies:
            involved = filter(None, (copy.op, copy.write, copy.read, copy.blamed.op))
            if any(op.has(Trait.IMPORTED) for op in involved):
                continue  # Its own project may bufferize it in a way that needs no copy.
            # Each writer of an empty tensor is counted with that.
            is_empty = all(home.root.made_with(Trait.EMPTY) for home in facts.homes(copy.value))
            aliases = facts.model.role(copy.op, copy.operand).aliases
            if aliases and aliases[0].value.op is copy.op and (copy.copies or not is_empty):
                found.setdefault(copy.op, []).append(aliases[0].value)
        return found

    def verdict(self, op: Op, fault: Fault) -> Verdict | None:
        """What is wrong with the buffer, if it is this fault. A buffer has at most one."""
        if op not in self._verdicts:
            is_copy = not may_use_stack(op.definition)
            is_fine = is_plainly_fine(op) or not (is_copy or self.placement.is_checked(op))
            self._verdicts[op] = None if is_fine else self.model.judge(op)
        verdict = self._verdicts[op]
        return verdict if verdict is not None and verdict.fault is fault else None

    def report_total(
        self,
        largest: Op,
        message: str,
        related: Iterable[tuple[Op | Value, str]],
        total: int | None,
        limit: int,
        fixes: Sequence[Fix] = (),
    ) -> None:
        """At the function, or outside any at the largest buffer."""
        ctx = self._ctx
        place = ctx.function if ctx.function.has(Trait.FUNCTION) else largest
        data = {"value": largest.result.name, "bytes": total, "limit": limit, "targets": ["iree-3"]}
        ctx.report(place, message, related, fixes, data, self.severity)


def copies_on_stack(ctx: Context) -> list[Op]:
    """The ops whose only result is a copy on the stack."""
    return [op for op in ctx.shared(Stack).copies if len(op.results) == 1]


def show_size(size: Variable) -> str:
    prefix = f"dimension {size.dim} of " if isinstance(size, DimOf) else ""
    return prefix + show(value_of(size))


def show_peaks(model: StackModel, op: Op) -> str:
    """The bounds that IREE finds for a buffer's dynamic sizes."""
    uppers = {size: model.seen_upper(op, size) for size in dynamic_sizes(op)}
    return " and ".join(
        f"{show_size(size)} up to {'any number' if upper is None else f'{upper:,}'}"
        for size, upper in uppers.items()
    )


def why_large(model: StackModel, op: Op, limit: int) -> Culprit | None:
    """The op that lets one dimension of a buffer pass the limit by itself."""
    large = (size for size in dynamic_sizes(op) if (model.seen_upper(op, size) or 0) > limit)
    return next(filter(None, (model.culprit(size, limit) for size in large)), None)


def why_unbounded(model: StackModel, op: Op, size: Variable) -> tuple[str, Notes]:
    """A clause, and the places from the size back to the value that nothing limits."""
    chain = model.chain(size) or [size]
    culprit = chain[-1]
    if fault := model.culprit(size):
        words = f"{_the_size(size)} may be huge, because {fault.words}"
        return words, [(fault.op, fault.words)]
    related: Notes = [
        (value_of(link), f"{show_size(link)} depends on {show_size(earlier)}")
        for link, earlier in pairwise(chain[:_MAX_LINKS])
    ]
    related.append((value_of(culprit), f"{show_size(culprit)} {origin_of(culprit)}"))
    return _cause(model, op, size, culprit), related


def _the_size(size: Variable) -> str:
    return "the size " * isinstance(size, Value) + show_size(size)


def _cause(model: StackModel, op: Op, size: Variable, culprit: Variable) -> str:
    subject = _the_size(size)
    if (ideal := model.upper_without_overflow(size, op)) is not None:
        return (
            f"{subject} is at most {ideal:,} only if computing it does not overflow, "
            f"and {show_size(culprit)} may be any number"
        )
    if culprit != size:
        subject += f" depends on {show_size(culprit)}, which"
    if isinstance(culprit, Value) and model.bounds.range(size, op).upper is not None:
        return f"{subject} is limited only by the width of its type"
    return f"{subject} {origin_of(culprit)} with no known limit"


def show_toolchains(targets: Sequence[str]) -> str:
    return " and ".join(_TOOLCHAIN_NAMES[target] for target in targets)
