"""Every buffer and copy of a document after its pipeline, with its proven size and its cause."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from enum import StrEnum
from math import prod
from typing import NamedTuple

from mlir_analysis.bounds.analysis import Bounds
from mlir_analysis.bounds.trips import trips_around
from mlir_analysis.cancellation import checkpoint
from mlir_analysis.devices import Device
from mlir_analysis.engine.document import Document
from mlir_analysis.engine.memory_gaps import Doubt, doubt_about, unseen_ops
from mlir_analysis.engine.unit import Unit
from mlir_analysis.errors import describe_fault, log_swallowed
from mlir_analysis.ir.core import Op
from mlir_analysis.ir.definition import Trait
from mlir_analysis.ir.interfaces import symbol_name
from mlir_analysis.ir.spaces import HEAP, PRIVATE, STACK, WORKGROUP, stated_space
from mlir_analysis.passes.dispatch_stage import device_of
from mlir_analysis.passes.eliminate_empty_tensors.search import survives
from mlir_analysis.passes.framework import BUFFERIZE
from mlir_analysis.passes.one_shot.in_place import Cause, Copy
from mlir_analysis.passes.stack_placement import Placement, allocates_tensor, bytes_per_trip
from mlir_analysis.rules.framework import show
from mlir_analysis.settings import Target

GPU = "gpu"  # For a tensor that IREE has yet to put in workgroup or private memory.
_ALLOCATIONS = Trait.ALLOCATES | Trait.EMPTY


class Kind(StrEnum):
    ALLOCATION = "allocation"  # The text asks for it.
    ADDED = "added"  # A pass allocates it.
    COPY = "copy"  # Bytes that are moved, not held.


@dataclass(frozen=True)
class Buffer:
    function: str  # Empty outside any function.
    line: int  # Where the source op starts, counted from 1.
    op: str  # The name of the source op.
    space: str  # By its name, or else as it is written. For a copy, empty.
    max_bytes: int | None
    kind: Kind
    cause: str
    type: str
    source: Op
    instances: int | None  # How many may be held at once: more than one for an alloca in a loop.
    doubt: Doubt | None


class Totals(NamedTuple):
    """An op counts once, unless its runs pile up on the stack. None stands for no bound."""

    allocations: int
    copies: int
    stack_bytes: int | None
    heap_bytes: int | None
    copied_bytes: int | None
    other_spaces: tuple[tuple[str, int | None], ...] = ()

    def by_space(self) -> list[tuple[str, int | None]]:
        return [(STACK, self.stack_bytes), (HEAP, self.heap_bytes), *self.other_spaces]


class FunctionMemory(NamedTuple):
    name: str
    line: int
    buffers: list[Buffer]
    totals: Totals
    incomplete: str | None  # Why the buffers that bufferization adds are missing, if they are.
    unseen: list[Op]  # The ops that may allocate without our knowing.


class Item(NamedTuple):
    op: Op
    space: str
    max_bytes: int | None
    instances: int | None = 1
    doubt: Doubt | None = None

    @property
    def total_bytes(self) -> int | None:
        if self.max_bytes is None or self.instances == 1:
            return self.max_bytes
        each = bytes_per_trip(self.op, self.max_bytes)
        return None if self.instances is None else each * self.instances


def buffers(document: Document) -> list[Buffer]:
    return [buffer for function in functions(document) for buffer in function.buffers]


def functions(document: Document) -> list[FunctionMemory]:
    """Those that have a body, in text order."""
    return [function_memory(unit) for unit in document.functions() if _has_ops(unit)]


def _has_ops(unit: Unit) -> bool:
    return unit.has_code() or bool(unseen_ops(unit.function))


def function_memory(unit: Unit) -> FunctionMemory:
    document = unit.document
    final, copies, incomplete = after_pipeline(unit)
    device = device_of(unit.function, document.settings, unit)
    items = list(items_of(final, document.settings.target, device, unit.alias))
    by_source: dict[Op, list[Copy]] = defaultdict(list)
    for copy in copies:
        by_source[copy.op.source].append(copy)
    found = [_describe(unit, item, by_source[item.op.source]) for item in items]
    found.sort(key=lambda buffer: buffer.line)
    line = document.lines.line_of(unit.function.start) + 1
    unseen = unseen_ops(unit.function)
    return FunctionMemory(
        function_name(unit.function), line, found, _total(items), incomplete, unseen
    )


def totals(function: Op, target: Target = Target.ANY) -> Totals:
    """For a function at any stage. Copies appear only once it has been bufferized."""
    return _total(list(items_of(function, target, Device(), lambda name: None)))


def after_pipeline(unit: Unit) -> tuple[Op, list[Copy], str | None]:
    pipeline = unit.pipeline()
    if not unit.has_code():
        return unit.function, [], None
    if pipeline is None:
        return unit.function, [], "it has errors"
    position = unit.document.bufferize_position
    try:
        final = pipeline.before(len(pipeline.steps))
        skips = pipeline.stage(position).skips
        copies = [] if skips else pipeline.facts(position).lowered.copies
    except Exception as fault:
        # Passes presume whole IR. Elsewhere the fault is ours, and costs only this function.
        if unit.has_gaps:
            log_swallowed(fault)
        return unit.function, [], "it is a fragment" if unit.has_gaps else describe_fault(fault)
    return final, copies, skips[0].reason if skips else None


def items_of(
    function: Op, target: Target, device: Device, alias: Callable[[str], str | None]
) -> Iterator[Item]:
    bounds, placement = Bounds(), Placement(function, target, device)
    for op in placement.ops:
        if op.has(Trait.COPIES) and not op.definition.destinations:
            sizes = [bounds.max_bytes(value, op) for value in op.operands]
            yield Item(op, "", min((size for size in sizes if size is not None), default=None))
        elif op.definition.reserves:
            space, size = op.definition.reserves(op, alias)
            doubt = Doubt("its type or layout is not known", True) if size is None else None
            yield Item(op, space, size, 1, doubt)
        elif op.has(_ALLOCATIONS) and not op.has(Trait.IMPORTED) and len(op.results) == 1:
            checkpoint()
            if not allocates_tensor(op) or survives(op, target):
                yield _allocation(op, placement, bounds)


def _allocation(op: Op, placement: Placement, bounds: Bounds) -> Item:
    gave_up = bounds.gave_up
    size = bounds.max_bytes(op.result)
    doubt = doubt_about(op.result, op, bounds, size is not None, bounds.gave_up > gave_up)
    trips = trips_around(op, bounds) if placement.piles_up(op) else []
    counts = [each.most for each in trips]
    if doubt is None and (uncounted := [t for t in trips if t.most is None and not t.is_reached]):
        doubt = Doubt(f"the trips of the {show(uncounted[0].loop)} can't be counted", True)
    instances = None if None in counts else prod(count or 0 for count in counts)
    return Item(op, _space(op, placement), size, instances, doubt)


def _space(op: Op, placement: Placement) -> str:
    stated = stated_space(op)
    if op.has(Trait.ON_STACK):
        return stated if stated in (WORKGROUP, PRIVATE) else STACK
    if stated is not None:
        return stated
    if placement.new_buffers_use_stack(op):
        return STACK
    is_undecided = (op.made_by or allocates_tensor(op)) and placement.is_gpu_kernel
    return GPU if is_undecided else HEAP


def _total(items: list[Item]) -> Totals:
    sums = _sums((item.space, item.total_bytes) for item in items)
    copies = sum(not item.space for item in items)
    stack, heap, copied = (sums.pop(space, 0) for space in (STACK, HEAP, ""))
    return Totals(len(items) - copies, copies, stack, heap, copied, tuple(sums.items()))


def add_totals(parts: list[Totals]) -> Totals:
    sums = _sums(pair for part in parts for pair in part.by_space())
    stack, heap = (sums.pop(space, 0) for space in (STACK, HEAP))
    copied = _sums(("", part.copied_bytes) for part in parts).get("", 0)
    counts = sum(part.allocations for part in parts), sum(part.copies for part in parts)
    return Totals(*counts, stack, heap, copied, tuple(sums.items()))


def _sums(sizes: Iterable[tuple[str, int | None]]) -> dict[str, int | None]:
    """By space, in the order of their names. A sum is None if a part has no bound."""
    sums: dict[str, int | None] = {}
    for space, size in sizes:
        before = sums.get(space, 0)
        sums[space] = None if before is None or size is None else before + size
    return dict(sorted(sums.items()))


def function_name(op: Op) -> str:
    return (symbol_name(op) or "") if op.has(Trait.FUNCTION) else ""


def _describe(unit: Unit, item: Item, copies: list[Copy]) -> Buffer:
    op, source = item.op, item.op.source
    is_copy = not item.space
    is_asked_for = source.has(_ALLOCATIONS) or source.definition.reserves is not None
    kind = Kind.COPY if is_copy else Kind.ALLOCATION if is_asked_for else Kind.ADDED
    return Buffer(
        function_name(unit.function),
        unit.document.lines.line_of(source.start) + 1,
        source.name,
        item.space,
        item.max_bytes,
        kind,
        _cause(op, kind, copies),
        str((op.operands[0] if is_copy else op.result).type),
        source,
        item.instances,
        item.doubt,
    )


def _cause(op: Op, kind: Kind, copies: list[Copy]) -> str:
    source = op.source
    if op.made_by is None and not allocates_tensor(source):
        return "written in the source"
    if kind is Kind.ALLOCATION:
        if source.has(Trait.EMPTY):
            return "the empty tensor is not eliminated"
        return "written in the source" if op.made_by in (None, BUFFERIZE) else f"by `{op.made_by}`"
    reasons = [_conflict(copy) for copy in copies if copy.copies or kind is not Kind.COPY]
    if reasons:
        return "; ".join(dict.fromkeys(reasons))
    if source.has(Trait.TERMINATOR):
        return f"`{source.name}` must hand on a buffer other than the one that holds its operand"
    if kind is Kind.COPY and source.definition.inserts:
        return "the inserted value is not computed in its destination"
    if kind is Kind.COPY:
        return f"`{source.name}` moves its operand into the buffer of its result"
    return f"`{source.name}` needs a new buffer"


def _conflict(copy: Copy) -> str:
    if copy.cause is Cause.NOT_WRITABLE:
        return f"{show(copy.blamed)} is not writable"
    if copy.cause is Cause.PARALLEL or copy.read is None:
        return f"parallel iterations share {show(copy.blamed)}"
    if copy.read is copy.write:
        return f"{show(copy.read)} writes the buffer in which it still needs {show(copy.blamed)}"
    return f"{show(copy.read)} still reads {show(copy.blamed)} after {show(copy.write)} writes"
