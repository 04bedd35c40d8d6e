"""The host's side of `--sanitize`: it words faults, looks over results, and finds leaks."""

from __future__ import annotations

import ctypes
from collections.abc import Sequence

import numpy as np

from mlir_analysis.codegen.encoding import Array
from mlir_analysis.codegen.program import Action, Event, Record, Trapped
from mlir_analysis.codegen.sanitizer.records import (
    LEFT_IN_ARGUMENT,
    MOST_BUFFERS,
    REPORT_WORDS,
    RETURNED,
    SITE_BITS,
    SITE_MASK,
    Fault,
    Memory,
    Owner,
    Parallel,
    Touch,
)
from mlir_analysis.codegen.values import scalar_bytes
from mlir_analysis.wording import counted

_VERBS = {Touch.READ: "reads", Touch.WRITE: "writes", Touch.ATOMIC: "atomically updates"}
_ORIGINS = {
    Memory.STACK: "the buffer is allocated on the stack here",
    Memory.GLOBAL: "the buffer is this global",
    Memory.ARGUMENT: "the buffer is an argument of this function",
}


def _array(address: int, count: int, dtype: str = "i8") -> Array:
    size = count * np.dtype(dtype).itemsize
    return np.frombuffer(memoryview((ctypes.c_char * size).from_address(address)), dtype)


def _words(address: int, count: int) -> list[int]:
    return list(map(int, _array(address, count)))


class Inspector:
    """Follows one run. Its handlers raise `Trapped`, except that a leak waits in `leak`."""

    ACTIONS = (Action.FAULT, Action.INSPECT, Action.LEAKS)

    def __init__(self, sites: Sequence[int]) -> None:
        self.leak: Trapped | None = None
        self._offsets = [0, *sites]
        self._returned: set[int] = set()  # The owners of results.

    def handle(self, event: Event, first: int, second: int) -> int:
        if event.action is Action.FAULT:
            fault, site, *details = _words(first, REPORT_WORDS)
            raise self._describe(Fault(fault), self._offsets[site], details, event.text)
        if event.action is Action.INSPECT:
            self._inspect(event, _words(first, Record.LENGTH), second)
        else:
            self.leak = self._find_leaks(*_words(first, 1), *_words(second, 1))
        return 1

    def _describe(self, fault: Fault, offset: int, details: list[int], use: str) -> Trapped:
        if fault is Fault.UNWRITTEN:
            return self._unwritten(details[0], offset, use)
        if fault is Fault.TOO_MANY:
            return Trapped(f"memory leak: over {MOST_BUFFERS:,} buffers are live at once", offset)
        if fault is Fault.NO_ROOM:
            return Trapped("out of memory for the sanitizer's records", offset)
        owner = _words(details[0], Owner.LENGTH)
        if fault is Fault.DEAD:
            return self._dead(owner, offset, f"this {_VERBS[Touch(details[1])]} a buffer")
        if fault is Fault.RACE:
            return self._race(owner, offset, *details[1:])
        if fault is Fault.FREED_TWICE:
            related = [(self._offsets[owner[Owner.ENDED_AT]], "it was first freed here")]
            message = "double free: this frees a buffer that was already freed"
            return Trapped(message, offset, [*related, self._origin(owner)])
        message = "this frees a buffer that is not on the heap"
        if fault is Fault.OUTSIDE:
            message = f"out-of-bounds access: byte {details[1]} of {owner[Owner.BYTES]}"
        return Trapped(message, offset, [self._origin(owner)])

    def _origin(self, owner: list[int]) -> tuple[int, str]:
        text = _ORIGINS.get(Memory(owner[Owner.MEMORY]), "the buffer is allocated here")
        return self._offsets[owner[Owner.MADE_AT]], text

    def _dead(self, owner: list[int], offset: int, use: str) -> Trapped:
        message, end = f"use after free: {use} that was freed", "it is freed here"
        if owner[Owner.MEMORY] == Memory.STACK:
            message, end = f"use after scope: {use} whose scope has ended", "this is its scope"
        ended = self._offsets[owner[Owner.ENDED_AT]]
        return Trapped(message, offset, [(ended, end), self._origin(owner)])

    def _race(
        self,
        owner: list[int],
        offset: int,
        touch: int,
        element: int,
        other: int,
        site: int,
        loop: int,
    ) -> Trapped:
        header = _words(loop, Parallel.INDICES)
        indices = _words(loop, Parallel.INDICES + header[Parallel.RANK])[Parallel.INDICES :]
        iteration = f"iteration ({', '.join(map(str, indices))})"
        sides = [(offset, iteration, touch), (self._offsets[site], "an earlier iteration", other)]
        if touch == Touch.READ:  # The write takes the blame.
            sides.reverse()
        (offset, writer, touch), (there, rival, other) = sides
        message = (
            f"parallel race: {writer} {_VERBS[Touch(touch)]} element {element} of a buffer, "
            f"which {rival} {_VERBS[Touch(other)]}"
        )
        related = [
            (there, f"{rival} {_VERBS[Touch(other)]} it here"),
            (self._offsets[header[Parallel.SITE]], "the iterations are those of this op"),
        ]
        return Trapped(message, offset, [*related, self._origin(owner)])

    def _unwritten(self, tag: int, offset: int, use: str, subject: str = "a value") -> Trapped:
        made_at, read_at = self._offsets[tag & SITE_MASK], tag >> SITE_BITS
        if not tag & SITE_MASK:
            message = f"poison: this gives a value that is not defined, and the value {use}"
            return Trapped(message, self._offsets[read_at], [(offset, f"it {use} here")])
        related = [(made_at, "the memory is allocated here")]
        if not read_at:
            return Trapped(
                f"uninitialized read: {subject} that nothing wrote {use}", offset, related
            )
        message = f"uninitialized read: this reads memory that nothing wrote, and the value {use}"
        return Trapped(message, self._offsets[read_at], [(offset, f"it {use} here"), *related])

    def _inspect(self, event: Event, record: list[int], address: int) -> None:
        """Every element that the host is shown must be alive and written."""
        assert event.element is not None
        owner, rank = _words(address, Owner.LENGTH), record[Record.RANK]
        if event.text == RETURNED:
            self._returned.add(address)
        if owner[Owner.ENDED_AT]:
            if event.text == LEFT_IN_ARGUMENT:
                return
            raise self._dead(owner, event.offset, f"what {event.text} here is a buffer")
        shift, size = owner[Owner.SHIFT], scalar_bytes(event.element)
        tags = _array(owner[Owner.TAGS], (owner[Owner.BYTES] >> shift) + 1, "u4")
        shape = record[Record.SIZES : Record.SIZES + rank]
        if 0 in shape or not tags.any():
            return
        steps = zip(np.indices(shape, sparse=True), record[Record.STRIDES :], strict=False)
        places = sum((index * stride for index, stride in steps), np.asarray(record[Record.OFFSET]))
        starts = (record[Record.DATA] - owner[Owner.DATA] + places * size) >> shift
        shown = np.max([tags[starts + n] for n in range(max(1, size >> shift))], axis=0)
        if shown.any():
            first = np.unravel_index(np.argmax(shown != 0), shape)
            subject = f"an element, {list(map(int, first))}," if rank else "a value"
            raise self._unwritten(int(shown[first]), event.offset, event.text, subject)

    def _find_leaks(self, table: int, count: int) -> Trapped | None:
        if not count:
            return None
        owners = _array(table, min(count, MOST_BUFFERS) * Owner.LENGTH).reshape(-1, Owner.LENGTH)
        is_leaked = (owners[:, Owner.MEMORY] == Memory.HEAP) & (owners[:, Owner.ENDED_AT] == 0)
        is_live = owners[:, Owner.ENDED_AT] == 0
        addresses = table + 8 * Owner.LENGTH * np.arange(len(owners))
        is_root = np.isin(owners[:, Owner.MEMORY], (Memory.GLOBAL, Memory.ARGUMENT))
        reached = is_live & (is_root | np.isin(addresses, list(self._returned)))
        is_leaked &= ~reached
        while is_leaked.any() and reached.any():  # A memref of memrefs holds their owners.
            holders = owners[reached & (owners[:, Owner.SHIFT] == 3)]
            held = [_array(int(row[Owner.DATA]), int(row[Owner.BYTES]) // 8) for row in holders]
            reached = is_leaked & np.isin(addresses, np.concatenate([addresses[:0], *held]))
            is_leaked &= ~reached
        leaked, leaks = owners[is_leaked], []
        for site in np.unique(leaked[:, Owner.MADE_AT]):
            sizes = leaked[leaked[:, Owner.MADE_AT] == site, Owner.BYTES]
            amount = f"{counted(sizes.size, 'buffer')} ({counted(int(sizes.sum()), 'byte')})"
            leaks.append(
                (self._offsets[site], f"memory leak: nothing frees {amount} allocated here")
            )
        if not leaks:
            return None
        (offset, message), *others = sorted(leaks)
        return Trapped(message, offset, others)
