"""What lowering produces, and the contract between the generated code and its host.

The host calls `START(records)`, with one record for each argument of the entry. It returns 0, or
1 after a trap. The code calls `HOST(event, record, record)` to print and to hand over results.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, IntEnum, auto
from typing import NamedTuple

from mlir_analysis.errors import UserError
from mlir_analysis.ir.types import Type

START = "mlir.start"
RELEASE = "mlir.release"  # Frees every buffer that is still allocated.
STATE = "mlir.state"
HOST = "mlir.host"

MAX_RANK = 16  # Of the buffers that cross to the host or lose their rank.
STACK_BYTES = 512 << 20
OUT_OF_MEMORY = "out of memory: can't allocate {:,} bytes; the limit for all buffers is {:,}"


class Record(IntEnum):
    """The 64-bit words that describe an array. A scalar has rank 0."""

    DATA = 0
    CAPACITY = 1
    OFFSET = 2
    RANK = 3
    SIZES = 4
    STRIDES = 4 + MAX_RANK
    LENGTH = 4 + 2 * MAX_RANK


class State(IntEnum):
    """The 64-bit words of `STATE`."""

    MEMORY_LIMIT = 0
    GLOBAL_BYTES = auto()  # These count towards the limit, but not towards the peak.
    LIVE_BYTES = auto()
    PEAK_BYTES = auto()
    ALLOCATIONS = auto()
    ALLOCATED_BYTES = auto()
    COPIES = auto()
    COPIED_BYTES = auto()
    TRAP = auto()  # An index into `Program.traps`, followed by the values for its message.
    TRAP_VALUES = auto()


TRAP_VALUE_COUNT = 4
STATE_WORDS = State.TRAP_VALUES + TRAP_VALUE_COUNT


class Action(Enum):
    PRINT_TEXT = auto()
    PRINT_VALUE = auto()  # A scalar or a vector, followed by the event's text.
    PRINT_MEMREF = auto()  # After the event's text.
    PRINT_MATRICES = auto()  # A memref whose elements are 2-D vectors.
    PRINT_SHAPE = auto()
    PRINT_FLOPS = auto()
    VERIFY = auto()  # Answers with the number of elements that differ.
    CLOCK = auto()  # Answers with nanoseconds.
    RETURNED = auto()
    RESULT = auto()
    # These three are the sanitizer's, and `sanitizer.records` describes their data.
    FAULT = auto()
    INSPECT = auto()  # Of an array and its owner. Answers with 0 to stop the program.
    LEAKS = auto()


@dataclass(frozen=True)
class Event:
    action: Action
    element: Type | None = None
    text: str = ""
    offset: int = 0  # Of the op to blame, for `INSPECT`.


@dataclass(frozen=True)
class Trap:
    offset: int  # Of the op in the user's text.
    message: str  # A format string over the trap's values.


@dataclass(frozen=True)
class Machine:
    """What kernels need to know of the CPU."""

    vector_bytes: int = 16
    vector_registers: int = 16
    has_fma: bool = False


@dataclass(frozen=True)
class Options:
    checks: bool = True  # Of bounds, shapes, divisions and assertions.
    memory_limit: int = 4 << 30  # Bytes that the program may hold at once.
    sanitize: bool = False
    follows_poison: bool = False  # The sanitizer also treats overflows and the like as unwritten.


class Global(NamedTuple):
    """Memory that the host provides, since LLVM is slow to read data and can't link much of it."""

    symbol: str
    size: int
    pattern: bytes  # Repeated to fill it. Empty for zeros.


@dataclass(frozen=True)
class Program:
    llvm: str
    events: list[Event]
    traps: list[Trap]
    globals: list[Global]
    sites: list[int]  # The offsets of the ops that the sanitizer numbers from 1.
    options: Options


class Trapped(Exception):
    """A check failed at the op with this offset. `related` has offsets and remarks on other ops."""

    def __init__(self, message: str, offset: int, related: Sequence[tuple[int, str]] = ()) -> None:
        super().__init__(message)
        self.offset, self.related = offset, related


class CannotLower(UserError):
    """Something in the program has no translation. The op that is to blame sets `offset`."""

    def __init__(self, message: str, offset: int | None = None) -> None:
        super().__init__(message)
        self.offset = offset
