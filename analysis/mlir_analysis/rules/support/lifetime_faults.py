"""The one search for faults that `use-after-free`, `double-free` and `memory-leak` report."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from mlir_analysis.buffers.families import Family
from mlir_analysis.buffers.function import FunctionBuffers
from mlir_analysis.buffers.ordering import Ordering
from mlir_analysis.buffers.states import Fault, FaultKind, Instance
from mlir_analysis.ir.control import callee_name, is_call
from mlir_analysis.ir.core import Op, Value
from mlir_analysis.ir.definition import Trait
from mlir_analysis.ir.types import MemRefType
from mlir_analysis.rules.framework import Context, show
from mlir_analysis.rules.support.safety import Notes, buffers_of

if TYPE_CHECKING:
    from mlir_analysis.buffers.proofs import Proof


def proven(ctx: Context, kind: FaultKind) -> Iterator[tuple[Family, Proof]]:
    """In text order, and only the first that follows from each free."""
    seen = set()
    for family, proof in ctx.shared(_search):
        instance = proof.fault.instance
        if (
            proof.fault.kind is kind
            and instance
            and (instance.birth, instance.ended_by) not in seen
        ):
            seen.add((instance.birth, instance.ended_by))
            yield family, proof


def _search(ctx: Context) -> list[tuple[Family, Proof]]:
    function = ctx.shared(buffers_of)
    doubtful = [family for family in function.families if not _is_plainly_fine(function, family)]
    if not doubtful:
        return []
    from mlir_analysis.buffers.paths import Paths
    from mlir_analysis.buffers.proofs import prove

    frees_any, ordering = any(f.frees() for f in function.families), Ordering(function.aliases)
    # A fragment may lack its frees, and a dump or a test may come before the pass that adds them.
    is_whole = not (ctx.is_incomplete or ctx.in_log or ctx.settings.deallocates)

    def may_leak(birth: Value) -> bool:
        maker, type_ = birth.op, birth.type
        if maker is None or maker.has(Trait.ON_STACK) or not is_whole:
            return False
        is_on_heap = isinstance(type_, MemRefType) and type_.space is None
        return is_on_heap and (frees_any or ordering.repeats(maker))

    def is_wanted(fault: Fault) -> bool:
        return fault.kind is not FaultKind.LEAK or bool(
            fault.instance and may_leak(fault.instance.birth)
        )

    paths, found = Paths(function), []
    for family in doubtful:
        may_end = family.frees() or any(map(_may_outlive_frame, family.births))
        if (may_end or any(map(may_leak, family.births))) and not paths.is_exhausted:
            found += [(family, proof) for proof in prove(paths, family, is_wanted)]
    return sorted(found, key=lambda pair: pair[1].fault.op.source.start)


def _is_plainly_fine(function: FunctionBuffers, family: Family) -> bool:
    if len(family.births) == 1 and family.births[0].made_with(Trait.ON_STACK):
        return not family.is_passed_on
    return family.plain_life(function.formulas.definitions.control_flow) is not None


def _may_outlive_frame(birth: Value) -> bool:
    maker = birth.op
    if maker is None or not maker.has(Trait.ON_STACK):
        return maker is not None and is_call(maker)
    return maker.enclosing(Trait.STACK_SCOPE) is not None


def named_at(op: Op, family: Family, instance: Instance) -> str:
    """The buffer, by the name that the op uses and, if that is another, by its own."""
    operands = [op.operands[index] for index, _ in family.uses.get(op, ())]
    if instance.birth in operands or len(operands) != 1:
        return show(instance.birth)
    return f"{show(instance.birth)}, through {show(operands[0])},"


def show_op(op: Op) -> str:
    return f"the call of `@{callee_name(op)}`" if is_call(op) else show(op)


def history(instance: Instance, faulty: Op) -> Notes:
    birth, end = instance.birth, instance.ended_by
    origin = "is allocated" if instance.is_new else "is defined"
    notes: Notes = [(birth, f"{show(birth)} {origin} here")]
    if end is not None and end.has(Trait.STACK_SCOPE):
        notes.append((end, "its stack memory ends with this scope"))
    elif end is not None and end is birth.op:
        notes.append((end, "the callee returns its own stack memory"))
    elif end is not None:
        notes.append(
            (end, "it is freed here" + ", in an earlier iteration" * _is_earlier(end, faulty))
        )
    return notes


def _is_earlier(free: Op, faulty: Op) -> bool:
    """A free below the fault in the text can only have come round a loop."""
    is_structured = free.enclosing(Trait.REPEATS) is not None
    return free is faulty or (is_structured and free.source.start > faulty.source.start)
