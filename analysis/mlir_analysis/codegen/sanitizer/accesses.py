"""Puts a check before each access to memory, and moves tags between memory and values."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

from mlir_analysis.codegen.buffers import AnyBuffer, Lowered
from mlir_analysis.codegen.builder import MaskedAccess, Variable
from mlir_analysis.codegen.host_calls import notify, record_of
from mlir_analysis.codegen.lowering import Symbols
from mlir_analysis.codegen.module_builder import ModuleBuilder
from mlir_analysis.codegen.program import Action, Event
from mlir_analysis.codegen.sanitizer import support
from mlir_analysis.codegen.sanitizer.records import (
    ON_TENSORS,
    SITE_BITS,
    SITE_MASK,
    TAG_BYTES,
    Memory,
    Owner,
    Parallel,
    Touch,
)
from mlir_analysis.codegen.sanitizer.support import CLOCK, INNERMOST, STACK_TOP, get, put
from mlir_analysis.codegen.sanitizer.values import TaggedValues
from mlir_analysis.codegen.values import (
    HUGE_LANES,
    POINTER,
    Int,
    Val,
    as_val,
    constant,
    scalar_bytes,
)
from mlir_analysis.ir.control import shares_tensors
from mlir_analysis.ir.core import Op, Value
from mlir_analysis.ir.types import I32, I64, MemRefType, TensorType, Type


class SanitizedLowering(TaggedValues):
    def __init__(self, module: ModuleBuilder, symbols: Symbols, op: Op) -> None:
        super().__init__(module, symbols, op)
        self._owners: dict[str, Val] = {}  # Of pointers. Memory that has none is always defined.
        self._is_atomic = False

    # The lives of buffers.

    def bind(self, values: Iterable[Value], lowered: Iterable[Lowered | int]) -> None:
        meanings = list(lowered)
        for meaning in meanings:
            if not isinstance(meaning, Val | int):
                self._owners[meaning.data.ref] = meaning.owner
        super().bind(values, meanings)

    def advance(self, pointer: Val, count: Int, size: int) -> Val:
        moved = super().advance(pointer, count, size)
        if pointer.ref in self._owners:
            self._owners[moved.ref] = self._owners[pointer.ref]
        return moved

    def scratch(self, size: int, alignment: int = 64) -> Val:
        data = super().scratch(size, alignment)
        if self.is_watching:
            with self.unwatched():
                owner = self.scratch(8 * Owner.LENGTH, 8)
                words: list[Int] = [
                    data,
                    size,
                    0,
                    self.scratch(TAG_BYTES * size),
                    Memory.SCRATCH,
                    0,
                ]
                for word, value in zip(Owner, words, strict=False):
                    put(self, owner, word, value)
            self._owners[data.ref] = owner
        return data

    def adopt(
        self, buffer: AnyBuffer, element: Type, memory: Memory, is_written: bool = False
    ) -> AnyBuffer:
        with self.unwatched():
            owner = self._begin(buffer, element, memory, self.op, is_written)
        self._owners[buffer.data.ref] = owner
        return replace(buffer, owner=owner)

    def adopt_global(self, buffer: AnyBuffer, element: Type, op: Op, is_written: bool) -> AnyBuffer:
        name = f'{buffer.data.ref[:-1]}.owner"'
        self.module.declarations[name] = f"{name} = internal global ptr null"
        slot = Val(name, POINTER)
        with self.unwatched():
            with self.when(self.test("eq", self.load(slot, POINTER), 0)):
                self.store(slot, self._begin(buffer, element, Memory.GLOBAL, op, is_written))
            return replace(buffer, owner=self.load(slot, POINTER))

    def _begin(
        self, buffer: AnyBuffer, element: Type, memory: Memory, op: Op, is_written: bool
    ) -> Val:
        item_bytes = 8 if isinstance(element, MemRefType) else scalar_bytes(element)
        site, shift = self.site(op), item_bytes.bit_length() - 1
        tag = constant(0 if is_written else site, I32)
        words = buffer.data, buffer.capacity, shift, memory, site, tag, buffer.owner
        return support.call(self, "begin", POINTER, *words)

    def free(self, owner: Val) -> None:
        self.require_written(owner)
        support.call(self, "dealloc", None, owner, self.site())

    @contextmanager
    def stack_lifetime(self, op: Op) -> Iterator[None]:
        kept = self.load(STACK_TOP, POINTER)
        yield
        support.call(self, "unwind", None, kept, self.site(op))

    def inspect(self, value: Lowered, type_: Type, use: str) -> None:
        if isinstance(value, Val):
            self.require_written(value, use)
            return
        self.require_written(value.owner)
        with self.unwatched():
            event = Event(Action.INSPECT, type_.element.element, use, self.op.source.start)
            is_sound = notify(self, event, record_of(self, value, type_), value.owner)
            self.require(self.test("ne", is_sound, 0), "the sanitizer stopped the program")

    def check_leaks(self) -> None:
        notify(self, Event(Action.LEAKS), support.OWNERS, support.OWNER_COUNT)

    # Parallel loops.

    @contextmanager
    def parallel_loop(self, rank: int) -> Iterator[Callable[[Sequence[Int]], None]]:
        loop, outer = (
            self.local(f"[{Parallel.INDICES + rank} x i64]"),
            self.load(INNERMOST, POINTER),
        )

        def tick(word: Parallel) -> None:
            now = self.binary("add", self.load(CLOCK, I64), 1)
            self.store(CLOCK, now)
            put(self, loop, word, now)

        def start_iteration(indices: Sequence[Int]) -> None:
            tick(Parallel.ITERATION_START)
            for number, index in enumerate(indices):
                put(self, loop, Parallel.INDICES + number, index)

        put(self, loop, Parallel.OUTER, outer)
        put(self, loop, Parallel.SITE, self.site())
        put(self, loop, Parallel.SHARES_TENSORS, int(shares_tensors(self.op.source)))
        put(self, loop, Parallel.RANK, rank)
        tick(Parallel.LOOP_START)
        self.store(INNERMOST, loop)
        yield start_iteration
        self.store(INNERMOST, outer)

    @contextmanager
    def atomically(self) -> Iterator[None]:
        outer, self._is_atomic = self._is_atomic, True
        yield
        self._is_atomic = outer

    # Accesses. Each is checked before it happens, since freed memory may be unmapped.

    def _owner(self, pointer: Val) -> Val | None:
        return self._owners.get(pointer.ref) if self.is_watching else None

    def _touch(self, kind: Touch) -> int:
        written = self.op.source
        types = {type(value.type) for value in (*written.operands, *written.results)}
        is_on_tensors = TensorType in types and MemRefType not in types
        return (Touch.ATOMIC if self._is_atomic else kind) + ON_TENSORS * is_on_tensors

    def _read_tag(self, owner: Val, pointer: Val, size: Int) -> Val:
        touch = self._touch(Touch.READ)
        return support.call(self, "read", I32, owner, pointer, size, touch, self.site())

    def _write_tag(self, owner: Val, pointer: Val, size: Int, tag: Val) -> None:
        touch = self._touch(Touch.WRITE)
        support.call(self, "write", None, owner, pointer, size, touch, self.site(), tag)

    def _read_here(self, owner: Val, pointer: Val, size: int) -> Val:
        """An element's tag, which names this op if it is the first to read it."""
        tag = self._read_tag(owner, pointer, size)
        if self.op.kind == "memref.copy":
            return tag
        is_unread = self.test("ult", self.binary("sub", tag, 1), SITE_MASK)
        return self.select(is_unread, self.binary("or", tag, self.site() << SITE_BITS), tag)

    @contextmanager
    def _active_lanes(
        self, pointer: Val, like: Val, mask: Val | None, is_packed: bool
    ) -> Iterator[tuple[Int, Val]]:
        """Loop over the number and the address of each lane that an access touches."""
        taken = Variable(self, constant(0))
        taken.set(constant(0))
        with (
            self.final_loops(),
            self.loop(0, like.lanes) as lane,
            self.when(True if mask is None else self.extract(mask, lane)),
        ):
            count = taken.get()
            taken.set(self.binary("add", count, 1))
            if pointer.lanes:
                yield lane, self.extract(pointer, lane)
            else:
                yield (
                    lane,
                    self.advance(pointer, count if is_packed else lane, scalar_bytes(like.element)),
                )

    def _require_address(self, pointer: Val, mask: Val | None) -> None:
        if mask is not None:
            self.require_written(mask)
            pointer = self.select(mask, pointer, 0) if pointer.lanes else pointer
        self.require_written(pointer)

    def _load_tags(
        self,
        owner: Val,
        pointer: Val,
        fallback: Val,
        mask: Val | None = None,
        is_packed: bool = False,
    ) -> Val:
        self._require_address(pointer, mask)
        size = scalar_bytes(fallback.element)
        with self.unwatched():
            if not fallback.lanes:
                return self._read_here(owner, pointer, size)
            tags = self.scratch(TAG_BYTES * fallback.lanes)
            if mask is not None:
                self.store(tags, self.tag(fallback))
            with self._active_lanes(pointer, fallback, mask, is_packed) as (lane, address):
                tag = self._read_here(owner, address, size)
                self.store(self.advance(tags, lane, TAG_BYTES), tag)
            return self.load_at_home(tags, I32, fallback.lanes)

    def _store_tags(
        self, owner: Val, pointer: Val, value: Val, mask: Val | None = None, is_packed: bool = False
    ) -> None:
        self._require_address(pointer, mask)
        size = scalar_bytes(value.element)
        with self.unwatched():
            if not value.lanes:
                self._write_tag(owner, pointer, size, self.tag(value))
                return
            tags = self.spill(self.tag(value))
            with self._active_lanes(pointer, value, mask, is_packed) as (lane, address):
                tag = self.load(self.advance(tags, lane, TAG_BYTES), I32)
                self._write_tag(owner, address, size, tag)

    def load(self, pointer: Val, element: Type, lanes: int = 0) -> Val:
        if (owner := self._owner(pointer)) is None:
            return super().load(pointer, element, lanes)
        tag = self._load_tags(owner, pointer, Val("poison", element, lanes))
        with self.unwatched():
            return self.tagged(self.load(pointer, element, lanes), tag)

    def store(self, pointer: Val, value: Val) -> None:
        is_moved = value.home is not None and value.lanes > HUGE_LANES
        if not is_moved and (owner := self._owner(pointer)) is not None:
            self._store_tags(owner, pointer, value)
        super().store(pointer, value)

    def masked_load(self, access: MaskedAccess, pointer: Val, mask: Val, fallback: Val) -> Val:
        if (owner := self._owner(pointer)) is None:
            return super().masked_load(access, pointer, mask, fallback)
        tag = self._load_tags(owner, pointer, fallback, mask, access is MaskedAccess.PACKED)
        with self.unwatched():
            return self.tagged(self.masked_load(access, pointer, mask, fallback), tag)

    def masked_store(self, access: MaskedAccess, pointer: Val, mask: Val, value: Val) -> None:
        if (owner := self._owner(pointer)) is not None:
            self._store_tags(owner, pointer, value, mask, access is MaskedAccess.PACKED)
        super().masked_store(access, pointer, mask, value)

    def move(self, target: Val, source: Val, size: Int) -> None:
        writes, reads = self._owner(target), self._owner(source)
        if writes is not None:
            for part in (target, source, size):
                self.require_written(part)
            with self.unwatched():
                self._move_tags(writes, target, reads, source, as_val(size))
        super().move(target, source, size)

    def _move_tags(
        self, writes: Val, target: Val, reads: Val | None, source: Val, size: Val
    ) -> None:
        """Backwards if the target lies after the source, in case they overlap."""
        shifts = (get(self, owner, Owner.SHIFT) for owner in (writes, reads or writes))
        step = self.binary("shl", 1, self.least(*shifts))
        with self.final_loops(), self.loop(0, size, step) as done:
            from_end = self.sub(self.sub(size, done), step)
            offset = self.select(self.test("ugt", target, source), from_end, done)
            tag = constant(0, I32)
            if reads is not None:
                tag = self._read_tag(reads, self.advance(source, offset, 1), step)
            self._write_tag(writes, self.advance(target, offset, 1), step, tag)
