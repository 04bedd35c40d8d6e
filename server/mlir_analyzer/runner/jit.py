"""Links a program into this process, and calls it."""

from __future__ import annotations

import contextlib
import ctypes
import time
from collections.abc import Sequence
from functools import cache
from typing import Any, NamedTuple

import llvmlite.binding as llvm
import numpy as np

from mlir_analysis.codegen.buffers import layout_of
from mlir_analysis.codegen.encoding import Array
from mlir_analysis.codegen.heap import ALIGNMENT
from mlir_analysis.codegen.native import object_code
from mlir_analysis.codegen.program import (
    HOST,
    RELEASE,
    START,
    STATE,
    STATE_WORDS,
    Global,
    Program,
    Record,
    State,
    Trapped,
)
from mlir_analysis.codegen.values import lanes_of
from mlir_analysis.errors import UserError
from mlir_analysis.ir.types import DYNAMIC, MemRefType, Type, row_major_strides
from mlir_analyzer.runner.faults import Inspector
from mlir_analyzer.runner.runtime import Runtime

_HostFunction = ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_int64, ctypes.c_int64, ctypes.c_int64)


class Call(NamedTuple):
    seconds: float
    counters: dict[State, int]
    leak: Trapped | None


class Arguments(NamedTuple):
    arrays: list[Array]  # Copies, which the program may change.
    records: Array


@cache
def _load_helpers() -> None:
    """LLVM calls the C compiler's library to divide and convert 128-bit integers."""
    for name in ("libgcc_s.so.1", "libm.so.6"):
        with contextlib.suppress(OSError):  # On macOS both are part of the C library.
            ctypes.CDLL(name, ctypes.RTLD_GLOBAL)


class Executable:
    def __init__(
        self, program: Program, argument_types: Sequence[Type], image: bytes = b""
    ) -> None:
        """`image` is the program's object code, if that is at hand."""
        self._program, self._types = program, argument_types
        self._runtime: Runtime | None = None
        self._inspector = Inspector(program.sites)
        self._fault: BaseException | None = None
        self._callback = _HostFunction(self._on_event)
        image = image or object_code(program)
        _load_helpers()
        builder = llvm.JITLibraryBuilder().add_object_img(image).add_current_process()
        builder.import_symbol(HOST, ctypes.cast(self._callback, ctypes.c_void_p).value)
        self._globals = [_filled(each) for each in program.globals]
        for each, memory in zip(program.globals, self._globals, strict=True):
            builder.import_symbol(each.symbol, memory.ctypes.data)
        for name in (START, RELEASE, STATE):
            builder.export_symbol(name)
        # JITLink maps all sections together. RuntimeDyld may put them out of each other's reach.
        self._jit = llvm.create_lljit_compiler(use_jit_link=True, suppress_errors=True)
        try:
            self._library = builder.link(self._jit, "program")
        except RuntimeError as error:
            raise UserError(
                f"this system lacks a function that the program needs: {error}"
            ) from None
        self._start = ctypes.CFUNCTYPE(ctypes.c_int32, ctypes.c_void_p)(self._library[START])
        self._release = ctypes.CFUNCTYPE(None)(self._library[RELEASE])
        self._state = (ctypes.c_int64 * STATE_WORDS).from_address(self._library[STATE])

    def _on_event(self, number: int, first: int, second: int) -> int:
        assert self._runtime is not None
        event = self._program.events[number]
        handler = self._inspector if event.action in Inspector.ACTIONS else self._runtime
        try:
            return handler.handle(event, first, second)
        except BaseException as fault:  # It can't pass through the generated code's frames.
            self._fault = self._fault or fault
            return 0

    def place(self, arrays: Sequence[Array]) -> Arguments:
        records = np.zeros((len(arrays) + 1, Record.LENGTH), np.int64)
        placed = [_place(*each) for each in zip(arrays, self._types, records, strict=False)]
        return Arguments(placed, records)

    def call(self, arguments: Arguments, runtime: Runtime) -> Call:
        self._runtime, self._fault = runtime, None
        self._state[:] = [0] * STATE_WORDS
        self._state[State.MEMORY_LIMIT] = self._program.options.memory_limit
        self._state[State.GLOBAL_BYTES] = sum(each.size for each in self._program.globals)
        address = arguments.records.ctypes.data
        started = time.perf_counter()
        has_trapped = self._start(address)
        counters = {word: self._state[word] for word in State}
        self._release()
        if self._fault is not None:
            raise self._fault
        if has_trapped:
            trap = self._program.traps[counters[State.TRAP]]
            raise Trapped(trap.message.format(*self._state[State.TRAP_VALUES :]), trap.offset)
        return Call(runtime.returned_at - started, counters, self._inspector.leak)


def _aligned_zeros(size: int) -> Array:
    memory = np.zeros(size + ALIGNMENT, np.uint8)
    return memory[-memory.ctypes.data % ALIGNMENT :]


def _filled(global_: Global) -> Array:
    memory, pattern = _aligned_zeros(global_.size), np.frombuffer(global_.pattern, np.uint8)
    if pattern.any():
        memory[: global_.size].reshape(-1, pattern.size)[...] = pattern
    return memory


def _place(array: Array, type_: Type, record: Any) -> Array:
    """Copy an argument to aligned memory, laid out as its type says, and describe it."""
    lanes, rank, offset = 1, array.ndim, 0
    strides = row_major_strides(array.shape)
    if isinstance(type_, MemRefType) and type_.ranked:
        lanes, rank, layout = lanes_of(type_.element) or 1, type_.rank, layout_of(type_)
        offset = 0 if layout.offset == DYNAMIC else layout.offset * lanes
        extent = lanes
        for dim in reversed(range(rank)):
            stated = layout.strides[dim]
            strides[dim] = extent if stated == DYNAMIC else stated * lanes
            extent += abs(strides[dim]) * max(array.shape[dim] - 1, 0)
    spans = [max(size - 1, 0) * stride for size, stride in zip(array.shape, strides, strict=True)]
    if offset + sum(n for n in spans if n < 0) < 0:
        raise UserError(f"the layout of {type_} reaches before the start of its memory")
    size = array.itemsize
    capacity = (offset + sum(n for n in spans if n > 0) + bool(array.size)) * size
    memory = _aligned_zeros(capacity)
    steps = [stride * size for stride in strides]
    placed = np.ndarray(array.shape, array.dtype, memory, offset * size, steps)
    placed[...] = array
    record[: Record.SIZES] = memory.ctypes.data, capacity, offset // lanes, rank
    record[Record.SIZES : Record.SIZES + rank] = array.shape[:rank]
    record[Record.STRIDES : Record.STRIDES + rank] = [n // lanes for n in strides[:rank]]
    return placed
