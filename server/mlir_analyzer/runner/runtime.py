"""What generated code can ask of its host: printing, the clock, and taking its results."""

from __future__ import annotations

import ctypes
import hashlib
import time
from collections.abc import Callable, Iterable

import numpy as np

from mlir_analysis.codegen.encoding import Array, decode, storage_dtype
from mlir_analysis.codegen.program import Action, Event, Record
from mlir_analysis.ir.types import F32, F64, FloatType, Type
from mlir_analyzer.runner.printing import View, show_layout, show_matrices, show_memref, show_value

_VERIFY_TOLERANCES: dict[Type, float] = {F32: 1e-6, F64: 1e-12}


def comparable_bytes(stored: Array, element: Type) -> bytes:
    """Its bits, but with one NaN for all: IEEE 754 leaves a NaN's sign and payload open."""
    if isinstance(element, FloatType):
        numbers = decode(stored, element)
        stored = np.where(np.isnan(numbers), np.nan, numbers)
    return repr(stored.shape).encode() + stored.tobytes()


def _read(record: int, element: Type) -> View:
    words = (ctypes.c_int64 * Record.LENGTH).from_address(record)
    rank, dtype = words[Record.RANK], storage_dtype(element)
    shape = tuple(words[Record.SIZES : Record.SIZES + rank])
    strides = tuple(words[Record.STRIDES : Record.STRIDES + rank])
    data, offset = words[Record.DATA], words[Record.OFFSET]
    if 0 in shape:
        return View(np.empty(shape, dtype), element, data, offset, strides)
    spans = [(size - 1) * stride for size, stride in zip(shape, strides, strict=True)]
    low, high = sum(n for n in spans if n < 0), sum(n for n in spans if n > 0)
    size = dtype.itemsize
    memory = (ctypes.c_char * ((high - low + 1) * size)).from_address(data + (offset + low) * size)
    array = np.ndarray(
        shape, dtype, memoryview(memory), -low * size, [stride * size for stride in strides]
    )
    return View(array.copy(), element, data, offset, strides)


class Runtime:
    """The host's side of one run."""

    def __init__(
        self,
        write: Callable[[str], object],
        note: Callable[[str], object] = lambda _: None,
        replayed_clock: Iterable[int] = (),
    ) -> None:
        self.results: list[Array] = []
        self.clock_readings: list[int] = []
        self.returned_at = 0.0
        # Of the exact values printed, without the addresses and layouts that fixes may change.
        self.printed = hashlib.sha256()
        self._write, self._note = write, note
        self._replayed_clock = iter(replayed_clock)

    def handle(self, event: Event, first: int, second: int) -> int:
        action = event.action
        if action is Action.RETURNED:
            self.returned_at = time.perf_counter()
        elif action is Action.CLOCK:
            self.clock_readings.append(next(self._replayed_clock, None) or time.time_ns())
            return self.clock_readings[-1]
        elif event.element is None:
            self.on_text(event.text)
            self._write(event.text)
        elif action is Action.VERIFY:
            return _count_differences(_read(first, event.element), _read(second, event.element))
        elif action is Action.RESULT:
            self.results.append(_read(first, event.element).stored)
        else:
            self._print(event, _read(first, event.element))
        return 0

    def on_text(self, text: str) -> None:
        self.printed.update(text.encode(errors="surrogateescape"))

    def on_numbers(self, stored: Array, element: Type) -> None:
        self.printed.update(comparable_bytes(stored, element))

    def _print(self, event: Event, view: View) -> None:
        if event.action is Action.PRINT_FLOPS:
            self._note(f"{float(view.stored) / 1e9:f} GFLOPS")
        elif event.action is Action.PRINT_SHAPE:
            self._write(f"{event.text}{show_layout(view)}\n")
        else:
            self.on_numbers(view.stored, view.element)
            if event.action is Action.PRINT_VALUE:
                self._write(show_value(view) + event.text)
            else:
                show = show_memref if event.action is Action.PRINT_MEMREF else show_matrices
                self._write(event.text + show(view))


def _count_differences(actual: View, expected: View) -> int:
    """As `verifyMemRefF32` and its kin do: -1 if the layouts differ."""
    layouts = {(view.stored.shape, view.offset, view.strides) for view in (actual, expected)}
    if len(layouts) > 1:
        return -1
    a, b = actual.numbers, expected.numbers
    tolerance = _VERIFY_TOLERANCES.get(actual.element)
    if tolerance is None:
        return int(np.count_nonzero(a != b))
    with np.errstate(all="ignore"):
        close = np.isfinite(a) & np.isfinite(b) & (np.abs(a - b) <= tolerance * np.abs(b))
    return int(np.count_nonzero(~close))
