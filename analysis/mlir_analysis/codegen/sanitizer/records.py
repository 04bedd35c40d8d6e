"""What sanitized code records, and how it tells its host of a fault.

A *site* numbers an op, from 1. A *tag* goes with each element in memory and each lane of a value.
It is 0 for what is defined. Otherwise its low half is the site that allocated the unwritten
memory, and its high half the site that first read it, if one has. Poison has only a high half.
"""

from enum import IntEnum, auto

SITE_BITS = 16
SITE_MASK = (1 << SITE_BITS) - 1
TAG_BYTES = 4
MOST_BUFFERS = 1 << 20  # A dead buffer's record is reused after this many allocations.


class Memory(IntEnum):
    HEAP = 1
    TENSOR = auto()  # On the heap, but it is for our bufferizer to free.
    STACK = auto()
    GLOBAL = auto()
    ARGUMENT = auto()
    SCRATCH = auto()  # Where generated code spills values.


class Owner(IntEnum):
    """The 64-bit words that a buffer's `owner` points to in sanitized code."""

    DATA = 0
    BYTES = auto()
    SHIFT = auto()  # The logarithm of an element's bytes.
    TAGS = auto()
    MEMORY = auto()  # 0 in a record that was never used.
    ENDED_AT = auto()  # The site that freed it, or whose scope it was in. 0 while it lives.
    MADE_AT = auto()
    HISTORY = auto()  # For each element and `Touch`, the time and site of one in a parallel loop.
    BLOCK = auto()  # The heap block to free.
    BELOW = auto()  # The stack buffer that was allocated before this one.
    LENGTH = auto()


class Touch(IntEnum):
    READ = 0
    WRITE = auto()
    ATOMIC = auto()


# Added to a touch by an op on tensors. They are values, so sharing a buffer is our own choice.
# They can race only in a loop that puts a tensor together, and within one op.
ON_TENSORS = 4


class Parallel(IntEnum):
    """The words of a parallel loop that is running. A clock ticks as each iteration starts."""

    OUTER = 0
    LOOP_START = auto()
    ITERATION_START = auto()
    SITE = auto()
    SHARES_TENSORS = auto()
    RANK = auto()
    INDICES = auto()


class Fault(IntEnum):
    """The first word of a report. The second is the site, and comments give the rest."""

    DEAD = 0  # Owner, touch.
    OUTSIDE = auto()  # Owner, byte offset.
    FREED_TWICE = auto()  # Owner.
    NOT_ON_HEAP = auto()  # Owner.
    RACE = auto()  # Owner, touch, element, the earlier touch, its site, the loop.
    UNWRITTEN = auto()  # Tag. The event's text says what became of the value.
    TOO_MANY = auto()
    NO_ROOM = auto()


REPORT_WORDS = 8

# What becomes of a value that the host is shown.
PRINTED, RETURNED, LEFT_IN_ARGUMENT = "is printed", "is returned", "is left in an argument"
