"""Follows a buffer back through a function's dumps, to the pass that gave it its size.

A buffer is first a tensor, and gets a name, a place and a static size from several later passes.
None of those is to blame. So the walk goes on while the dump before has a value of the same size
that was made at the same source location, and stops at the pass before which there is none.
"""

from __future__ import annotations

import re
from bisect import bisect_left
from collections.abc import Iterator
from math import prod
from typing import NamedTuple

from mlir_analysis.bounds.analysis import element_bytes
from mlir_analysis.cancellation import checkpoint
from mlir_analysis.history.blame import Blame, Share
from mlir_analysis.history.snapshot import Snapshot, compare_quotes
from mlir_analysis.history.tracking import History
from mlir_analysis.history.versions import Version, pass_between
from mlir_analysis.ir.core import Op, Value
from mlir_analysis.ir.definition import Trait
from mlir_analysis.ir.interfaces import tied_destination
from mlir_analysis.ir.types import DYNAMIC, MemRefType, ShapedType, TensorType, VectorType
from mlir_analysis.settings import Settings
from mlir_analysis.syntax.masking import VALUE

_NOMINAL_ELEMENTS = 1 << 28  # A bound above this only restates the width of an integer.
_MAX_GROWTH = 4  # Of a buffer that a pass pads, widens or doubles.
_MAX_WRITERS = 8


class Sighting(NamedTuple):
    """A buffer in one version of a function."""

    snapshot: Snapshot
    op: Op
    value: Value
    type: ShapedType
    elements: int | None  # The most that it can have.

    @property
    def bytes(self) -> int | None:
        each = element_bytes(self.type.element)
        return None if each is None or self.elements is None else each * self.elements

    def share(self) -> Share:
        return Share(self.type, self.bytes, self.snapshot.source(self.op))


def sight(snapshot: Snapshot, value: Value) -> Sighting | None:
    type_ = value.type
    if value.op is None or not isinstance(type_, ShapedType) or not type_.ranked:
        return None
    if type_.is_static:
        is_real = all(size < _NOMINAL_ELEMENTS for size in type_.shape)
        return Sighting(snapshot, value.op, value, type_, prod(type_.shape) if is_real else None)
    elements = None if snapshot.has_cycle else snapshot.bounds.max_elements(value)
    is_bounded = elements is not None and elements < _NOMINAL_ELEMENTS
    return Sighting(snapshot, value.op, value, type_, elements if is_bounded else None)


def blame_size(
    blame: Blame, buffer: Sighting, history: History, settings: Settings, excess: float = 1.0
) -> None:
    """Fill in the pass to blame, and the buffer before and after it.

    `excess` is how many times the limit is exceeded. A pass that grew the buffer by less than
    that only added to a fault that was already there.
    """
    versions = history.lineage(buffer.snapshot.version)
    index, earlier = len(versions) - 1, None
    while True:
        checkpoint()
        index, buffer = _oldest_unchanged(versions, index, buffer, settings)
        blame.source = blame.source or buffer.snapshot.source(buffer.op)
        if index == 0:
            break
        earlier = Snapshot(versions[index - 1], settings)
        is_foreign = _locations(buffer) and _locations(buffer).isdisjoint(
            map(earlier.place, earlier.ops)
        )
        same = _in_a_callee(buffer, earlier, settings) if is_foreign else None
        same = same or _same_buffer(buffer, earlier, excess)
        if same is None and not _locations(buffer):
            same = _in_a_callee(buffer, earlier, settings)
        if same is None:
            break
        if same.snapshot is not earlier:
            versions = history.lineage(same.snapshot.version)
            index = len(versions)
        if same.bytes and buffer.bytes:
            excess *= min(same.bytes / buffer.bytes, 1)
        index, buffer = index - 1, same
    version = versions[index]
    blame.first, blame.line = version.dump, buffer.snapshot.log_line(buffer.op.start)
    blame.before, blame.after = [], buffer.snapshot.quote_size(buffer.op)
    if index == 0:
        module = history.before_birth(version.symbol)
        blame.cause = pass_between(module.dump, version.dump) if module else None
    elif earlier is not None and _was_given(buffer, earlier):
        blame.cause, blame.first = None, versions[0].dump
    elif earlier is not None:
        blame.cause = pass_between(earlier.version.dump, version.dump)
        alike = (r for r in _relatives(buffer, earlier) if r.type.element is buffer.type.element)
        if was := next(alike, None):
            blame.before, blame.after = compare_quotes(earlier.quote_size(was.op), blame.after)
        else:
            blame.after = compare_quotes([], blame.after)[1]


def _oldest_unchanged(
    versions: list[Version], index: int, buffer: Sighting, settings: Settings
) -> tuple[int, Sighting]:
    """Pass over the versions that hold the very same statement, parsing as few as possible."""
    patterns = [_pattern(line) for line in set(buffer.snapshot.outer_lines(buffer.op))]
    oldest = index
    while oldest and all(pattern.search(versions[oldest - 1].text) for pattern in patterns):
        checkpoint()
        oldest -= 1
    found = {index: buffer}

    def holds(at: int) -> bool:
        if same := _same_buffer(buffer, Snapshot(versions[at], settings), 1.0):
            found[at] = same
        return same is not None

    # The same statement may have another bound, when the ops that give its sizes have changed.
    if oldest < index and not holds(oldest):
        oldest = bisect_left(range(index), True, oldest + 1, key=holds)
    return oldest, found[oldest]


def _pattern(line: str) -> re.Pattern[str]:
    """A statement, whatever its values are called."""
    statement = re.sub(r"^\s*(?:%[^=]*=)?", "", line)
    return re.compile(r"%[\w$.#-]*+".join(map(re.escape, VALUE.split(statement)[::2])))


def _same_buffer(buffer: Sighting, earlier: Snapshot, excess: float) -> Sighting | None:
    has_location, relatives, alike = bool(_locations(buffer)), [], []
    for other in _relatives(buffer, earlier):
        relatives.append(other)
        if other.type.element is buffer.type.element:
            is_telling = has_location or other.elements or other.type.shape == buffer.type.shape
            if other.elements == buffer.elements and is_telling:
                return other
            alike.append(other)
    is_hoisted = isinstance(buffer.type, MemRefType) and buffer.type.is_static
    for other in alike:
        # Hoisting gives a dynamic buffer its greatest size, which may be above the one we prove.
        if is_hoisted and _may_have_shape(other, buffer.type.shape):
            return other
        # Peeling leaves a remainder that is a little smaller than the tile.
        is_tile = has_location and not other.type.is_static and other.elements and buffer.elements
        if is_tile and 1 < (other.elements or 0) / (buffer.elements or 1) < 2:
            return other
    size = buffer.bytes
    if size is None or any(other.bytes is None or other.bytes > size for other in alike):
        return None
    widened = [other for other in relatives if has_location and other.elements == buffer.elements]
    grown = [o for o in alike + widened if o.bytes and size < o.bytes * min(excess, _MAX_GROWTH)]
    return max(grown, key=lambda other: other.bytes or 0, default=None)


def _in_a_callee(buffer: Sighting, caller: Snapshot, settings: Settings) -> Sighting | None:
    """The buffer before it was inlined."""
    found = (_same_buffer(buffer, Snapshot(callee, settings), 1.0) for callee in caller.callees)
    return next(filter(None, found), None)


def _may_have_shape(other: Sighting, shape: tuple[int, ...]) -> bool:
    if other.type.is_static or other.type.rank != len(shape):
        return False
    return all(
        size in (DYNAMIC, wanted) for size, wanted in zip(other.type.shape, shape, strict=True)
    )


def _relatives(buffer: Sighting, earlier: Snapshot) -> Iterator[Sighting]:
    """The values that the buffer may come from, the likeliest first: those made at its location,
    or, if none there has its element type, those made anywhere."""
    values = [value for op in earlier.ops for value in op.results if _may_become(value, buffer)]
    values.sort(key=lambda value: _unlikeliness(value, buffer))
    places = _locations(buffer)
    located = [v for v in values if v.op and earlier.place(v.op) in places] if places else []
    if not any(value.type.element is buffer.type.element for value in located):
        located += [
            value
            for value in values
            if value.type.element is buffer.type.element
            and not _is_view(value)
            and (not places or value.shaped.shape == buffer.type.shape)
        ]
    # A result has the size of its destination, and bounds are dear.
    listed = set(located)
    distinct = (value for value in located if _destination(value) not in listed)
    return filter(None, (sight(earlier, value) for value in distinct))


def _unlikeliness(value: Value, buffer: Sighting) -> tuple[bool, ...]:
    assert value.op is not None
    other_shape = value.shaped.shape != buffer.type.shape
    return _is_view(value), other_shape, not _allocates(value.op), value.op.has(Trait.REPEATS)


def _destination(value: Value) -> Value | None:
    index = tied_destination(value)
    destination = None if index is None or value.op is None else value.op.operands[index]
    return None if destination is None or _is_view(destination) else destination


def _locations(buffer: Sighting) -> set[object]:
    """Of the op that makes it, and of those that compute in it: folding keeps any one of them."""
    ops, values = [buffer.op], [buffer.value]
    for value in values:
        for user, index in value.uses():
            tied = [result for result in user.results if tied_destination(result) == index]
            if tied and len(ops) < _MAX_WRITERS:
                ops.append(user)
                values += tied
    return {location for op in ops if (location := buffer.snapshot.place(op))}


def _allocates(op: Op) -> bool:
    return op.has(Trait.ALLOCATES | Trait.EMPTY)


def _is_view(value: Value) -> bool:
    op = value.op
    if op is None:
        return True
    return bool(
        op.definition.extracts_from or op.has(Trait.CAST | Trait.RESHAPE | Trait.LOADS_BINDING)
    )


def _may_become(value: Value, buffer: Sighting) -> bool:
    if value.op is None:
        return False
    if not isinstance(value.type, ShapedType) or not value.type.ranked:
        return False
    if isinstance(value.type, VectorType):
        return isinstance(buffer.type, VectorType)
    if isinstance(value.type, MemRefType):
        return isinstance(buffer.type, MemRefType) and _allocates(value.op)
    # Bufferization may copy a slice, and vectorization read one. Elsewhere it takes no room.
    takes_views = not isinstance(buffer.type, TensorType) or _is_view(buffer.value)
    return isinstance(value.type, TensorType) and (takes_views or not _is_view(value))


def _was_given(buffer: Sighting, earlier: Snapshot) -> bool:
    """Whether it was an argument, or the op at its location had its shape in a frontend's type."""
    blocks = (block for region in earlier.function.regions for block in region.blocks[:1])
    if not _allocates(buffer.op) and any(a.type is buffer.type for b in blocks for a in b.args):
        return True
    sizes = ",".join("?" if size == DYNAMIC else str(size) for size in buffer.type.shape)
    places = _locations(buffer)
    return any(
        earlier.place(op) in places and f"tensor<[{sizes}]," in "".join(earlier.outer_lines(op))
        for op in earlier.ops
        if op.has(Trait.UNMODELLED)
    )
