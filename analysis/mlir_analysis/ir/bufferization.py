"""How an op tells one-shot bufferization what it does with its tensors.

Destination-style ops, loops, choices and calls need say nothing: their roles are derived.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from mlir_analysis.ir.builder import Builder
from mlir_analysis.ir.control import running_regions
from mlir_analysis.ir.core import Op, Value
from mlir_analysis.ir.definition import Trait
from mlir_analysis.ir.types import TensorType
from mlir_analysis.ir.views import Slice


class Alias(NamedTuple):
    """A value that shares an operand's buffer if that operand is in place."""

    value: Value
    equivalent: bool = True  # The whole buffer, not a part of it.
    definite: bool = True  # On every run, not on one branch.
    backward_only: bool = False  # Upstream traces the value to the operand, but not the reverse.


class Role(NamedTuple):
    """What an op does with one tensor operand."""

    reads: bool
    writes: bool
    aliases: tuple[Alias, ...] = ()
    must_be_in_place: bool = False
    read_with: Value | None = None  # The operand is also read if this region argument is.


NO_ACCESS = Role(False, False)


READ = Role(True, False)


def is_tensor(value: Value) -> bool:
    return type(value.type) is TensorType


# From an op, the index of a tensor operand, and whether upstream's answer is wanted. Upstream
# overlooks a few reads, which our own rewrite must not.
RoleRule = Callable[[Op, int, bool], Role]


@dataclass(frozen=True, kw_only=True)
class Bufferization:
    role: RoleRule | None = None  # None leaves it to be derived.
    upstream: bool = True  # False if MLIR has no model of the op, and so assumes the worst.
    writable: Callable[[Op], bool] = lambda op: True  # Whether its results' buffers are.
    external: bool = False  # Its result lives in a buffer that the op is given.
    allocates: bool = False  # Its result always gets a new buffer.
    needs_restrict: bool = False  # Upstream refuses it without that attribute.
    lowering: str = ""  # What to do first, where a toolchain has no model of the op.
    may_copy: bool = False  # Its view needs a copy of an operand that is not contiguous.
    # For a choice: upstream traces its results back to what is yielded, but not the reverse.
    backward_only: bool = False
    # The part of its second operand that its first overwrites, if it has no offsets and sizes.
    written_slice: Callable[[Op], Slice] | None = None
    # For a store to a dispatch's output: builds the load of the part that it overwrites.
    load_back: Callable[[Builder, Op], Value] | None = None


DERIVED = Bufferization()
OURS_ONLY = Bufferization(upstream=False)


def bufferization_of(op: Op) -> Bufferization:
    return op.definition.bufferization or DERIVED


def reads(op: Op, index: int, upstream: bool) -> Role:
    return READ


def ignores(op: Op, index: int, upstream: bool) -> Role:
    return NO_ACCESS


def same_buffer(op: Op, index: int, upstream: bool) -> Role:
    """The result is the first operand, seen with another type. Any other operand is read."""
    return READ if index else Role(False, False, (Alias(op.results[0]),))


def update(op: Op, is_read: bool = True, must_be_in_place: bool = False) -> Role:
    """The role of the one destination of an op, whose result, if any, takes its buffer."""
    return Role(is_read, True, tuple(map(Alias, op.results[:1])), must_be_in_place)


def yields(op: Op, index: int, upstream: bool) -> Role:
    """For the terminator of a loop or a choice."""
    parent = op.parent
    if parent is None or not parent.has(Trait.CHOICE):
        return Role(True, False, (), True)
    regions = running_regions(parent)
    only_path = len(regions) == 1 and (upstream or len(regions[0].blocks) == 1)
    backward_only = upstream and bufferization_of(parent).backward_only
    return Role(True, False, (Alias(parent.results[index], True, only_path, backward_only),), True)


def passes_through(op: Op, index: int, upstream: bool) -> Role:
    """Each result is the operand in its position, which the op also looks at."""
    return Role(True, False, (Alias(op.results[index]),))


READS = Bufferization(role=reads)  # Its results, if they are tensors, get new buffers.
NEW_BUFFER = Bufferization(role=reads, allocates=True)
IGNORES = Bufferization(role=ignores)
SAME_BUFFER = Bufferization(role=same_buffer)
YIELDS = Bufferization(role=yields)
PASSES_THROUGH = Bufferization(role=passes_through)
OUR_READS = Bufferization(role=reads, upstream=False)
OUR_YIELDS = Bufferization(role=yields, upstream=False)
