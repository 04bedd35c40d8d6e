"""Every buffer and copy of a document after its pipeline, with its proven size and its cause."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple

from mlir_analysis.bounds.analysis import Bounds
from mlir_analysis.cancellation import checkpoint
from mlir_analysis.devices import Device
from mlir_analysis.engine.document import Document
from mlir_analysis.engine.unit import Unit
from mlir_analysis.errors import describe_fault, log_swallowed
from mlir_analysis.ir.core import Op
from mlir_analysis.ir.definition import Trait
from mlir_analysis.ir.interfaces import symbol_name
from mlir_analysis.ir.types import MemRefType
from mlir_analysis.passes.eliminate_empty_tensors.search import survives
from mlir_analysis.passes.framework import BUFFERIZE
from mlir_analysis.passes.one_shot.in_place import Cause, Copy
from mlir_analysis.passes.stack_placement import Placement, allocates_tensor
from mlir_analysis.rules.framework import show
from mlir_analysis.settings import Target

STACK, HEAP = "stack", "heap"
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
    space: str  # "stack", "heap", or a memory space as it is written. For a copy, empty.
    max_bytes: int | None
    kind: Kind
    cause: str
    type: str
    source: Op


class Totals(NamedTuple):
    """Each op counts once, however often it runs. A sum is None if a part has no bound."""

    allocations: int
    copies: int
    stack_bytes: int | None
    heap_bytes: int | None  # With the other memory spaces.
    copied_bytes: int | None


class FunctionMemory(NamedTuple):
    name: str
    line: int
    buffers: list[Buffer]
    totals: Totals
    incomplete: str | None  # Why the buffers that bufferization adds are missing, if they are.


class _Item(NamedTuple):
    op: Op
    space: str
    max_bytes: int | None


def buffers(document: Document) -> list[Buffer]:
    return [buffer for function in functions(document) for buffer in function.buffers]


def functions(document: Document) -> list[FunctionMemory]:
    """Those that have a body, in text order."""
    return [function_memory(unit) for unit in document.functions() if unit.has_code()]


def function_memory(unit: Unit) -> FunctionMemory:
    document = unit.document
    final, copies, incomplete = _after_pipeline(unit)
    items = list(_items(final, document.settings.target))
    by_source: dict[Op, list[Copy]] = defaultdict(list)
    for copy in copies:
        by_source[copy.op.source].append(copy)
    found = [_describe(unit, item, by_source[item.op.source]) for item in items]
    found.sort(key=lambda buffer: buffer.line)
    line = document.lines.line_of(unit.function.start) + 1
    return FunctionMemory(_name(unit.function), line, found, _total(items), incomplete)


def totals(function: Op, target: Target = Target.ANY) -> Totals:
    """For a function at any stage. Copies appear only once it has been bufferized."""
    return _total(list(_items(function, target)))


def _after_pipeline(unit: Unit) -> tuple[Op, list[Copy], str | None]:
    pipeline = unit.pipeline()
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


def _items(function: Op, target: Target) -> Iterator[_Item]:
    bounds, placement = Bounds(), Placement(function, target, Device())
    for op in function.walk(skip=Trait.FUNCTION):
        if op.has(Trait.COPIES) and not op.definition.destinations:
            sizes = [bounds.max_bytes(value, op) for value in op.operands]
            yield _Item(op, "", min((size for size in sizes if size is not None), default=None))
        elif op.has(_ALLOCATIONS) and not op.has(Trait.IMPORTED) and len(op.results) == 1:
            checkpoint()
            if not allocates_tensor(op) or survives(op, target):
                yield _Item(op, _space(op, placement), bounds.max_bytes(op.result))


def _space(op: Op, placement: Placement) -> str:
    type_ = op.result.type
    space = type_.space if isinstance(type_, MemRefType) else op.attrs.get("memory_space")
    if op.has(Trait.ON_STACK):
        return STACK
    if space is not None and not space.text.startswith("0 : "):
        return space.text.removesuffix(" : i64")
    was_tensor = allocates_tensor(op) or allocates_tensor(op.source)
    return STACK if was_tensor and placement.tensors_use_stack(op) else HEAP


def _total(items: list[_Item]) -> Totals:
    def add(chosen: Iterable[_Item]) -> int | None:
        sizes = [item.max_bytes for item in chosen]
        return None if None in sizes else sum(size or 0 for size in sizes)

    held = [item for item in items if item.space]
    return Totals(
        len(held),
        len(items) - len(held),
        add(item for item in held if item.space == STACK),
        add(item for item in held if item.space != STACK),
        add(item for item in items if not item.space),
    )


def _name(op: Op) -> str:
    return (symbol_name(op) or "") if op.has(Trait.FUNCTION) else ""


def _describe(unit: Unit, item: _Item, copies: list[Copy]) -> Buffer:
    op, source = item.op, item.op.source
    is_copy = not item.space
    kind = Kind.COPY if is_copy else Kind.ALLOCATION if source.has(_ALLOCATIONS) else Kind.ADDED
    return Buffer(
        _name(unit.function),
        unit.document.lines.line_of(source.start) + 1,
        source.name,
        item.space,
        item.max_bytes,
        kind,
        _cause(op, kind, copies),
        str((op.operands[0] if is_copy else op.result).type),
        source,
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
