"""What each op does with its tensors: the role that it declares, or one derived from its kind."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import NamedTuple

from mlir_analysis.ir.attributes import ArrayAttr, DictAttr, IntegerAttr
from mlir_analysis.ir.base import Attribute
from mlir_analysis.ir.bufferization import (
    NO_ACCESS,
    READ,
    Alias,
    Role,
    RoleRule,
    bufferization_of,
    ignores,
    is_tensor,
    reads,
)
from mlir_analysis.ir.control import carried_arguments, passed_on, shares_tensors, surely_runs
from mlir_analysis.ir.core import Op, Value
from mlir_analysis.ir.definition import Trait
from mlir_analysis.ir.interfaces import (
    as_loop,
    as_structured,
    constant_int,
    tied_destination,
)


class Source(NamedTuple):
    """An operand whose buffer a value shares if that operand is in place."""

    op: Op
    operand: int
    equivalent: bool
    definite: bool

    @property
    def value(self) -> Value:
        return self.op.operands[self.operand]


class Summary(NamedTuple):
    """What a function does with its arguments, by position."""

    reads: frozenset[int]
    writes: frozenset[int]
    returns: frozenset[tuple[int, int]]  # (argument, result) pairs that may share a buffer.
    equivalent: frozenset[tuple[int, int]]


class Model:
    """With `upstream`, the answers are MLIR 22's, which has no model of some ops and assumes the
    worst of them. Without, they describe our own rewrite.

    `summaries` says what a call's callee does; None means that anything may happen.
    """

    def __init__(
        self, summaries: Callable[[Op], Summary | None] = lambda _: None, upstream: bool = True
    ) -> None:
        self.summaries = summaries
        self.upstream = upstream

    def covers(self, op: Op) -> bool:
        """Whether the op has a model. One that has none reads, writes and aliases everything."""
        return self._rule(op) is not None

    def is_foreign(self, op: Op) -> bool:
        """Whether the op's own project may have a model of it that we can't see."""
        return op.has(Trait.UNMODELLED) and not self.covers(op)

    def role(self, op: Op, index: int) -> Role:
        """For an operand of tensor type."""
        if rule := self._rule(op):
            return rule(op, index, self.upstream)
        if only_reads(op):
            return READ
        arguments = [a for region in op.regions for b in region.blocks[:1] for a in b.args]
        return Role(True, True, _may_alias(op.results + arguments))

    def sources(self, value: Value) -> list[Source]:
        """The operands that have this value among their aliases."""
        op, block = value.op, value.owner_block
        if op is not None:
            holders = [op]
            if op.has(Trait.CHOICE):
                holders += [b.last for region in op.regions for b in region.blocks if b.last]
        elif block is not None and block.region is not None:
            holders = [b.last for b in block.region.blocks if b.last and block in b.last.successors]
        else:
            return []
        return [
            Source(holder, index, alias.equivalent, alias.definite)
            for holder in holders
            for index, operand in enumerate(holder.operands)
            if is_tensor(operand)
            for alias in self.role(holder, index).aliases
            if alias.value is value
        ]

    def is_writable(self, value: Value) -> bool:
        op, owner = value.op, value.owner
        if op is not None:
            return self.covers(op) and bufferization_of(op).writable(op)
        if owner is None or not owner.has(Trait.FUNCTION):
            return owner is None or self.covers(owner)
        flag = argument_attr(owner, value.index, "bufferization.writable")
        is_parameter = value.owner_block is owner.body
        return not is_parameter or not isinstance(flag, IntegerAttr) or flag.value != 0

    def _rule(self, op: Op) -> RoleRule | None:
        definition = op.definition
        if (declared := definition.bufferization) is not None:
            if self.upstream and not declared.upstream:
                return None
            if declared.role:
                return declared.role
        if definition.structured:
            return _structured
        if op.has(Trait.CARRIES):
            return (
                _uncounted
                if not definition.loop
                else _shared
                if op.has(Trait.PARALLEL)
                else _counted
            )
        if definition.destinations:
            return _destination_style
        if op.has(Trait.CHOICE):
            return ignores
        if op.has(Trait.UNMODELLED):
            return None
        if definition.callee:
            return self._call
        return reads if op.has(Trait.ELEMENTWISE) and not self.upstream else None

    def _call(self, op: Op, index: int, upstream: bool) -> Role:
        summary = self.summaries(op)
        if summary is None:
            return Role(True, True, _may_alias(op.results) if upstream else ())
        results = sorted(r for a, r in summary.returns if a == index and r < len(op.results))
        same = len(results) == 1 and (index, results[0]) in summary.equivalent
        aliases = tuple(Alias(op.results[r], same, same) for r in results)
        return Role(index in summary.reads, index in summary.writes, aliases)


def only_reads(op: Op) -> bool:
    """An imported pure op with no destination can't overwrite an operand, whatever its model."""
    return op.has(Trait.IMPORTED) and op.has(Trait.PURE) and not (op.regions or op.successors)


def has_undefined_contents(op: Op) -> bool:
    is_new = op.has(Trait.EMPTY | Trait.ALLOCATES) and not op.has(Trait.IMPORTED)
    return is_new and not any(map(is_tensor, op.operands))


def is_repetitive(op: Op) -> bool:
    """Whether its regions count as running more than once."""
    if not shares_tensors(op):
        return op.has(Trait.CARRIES)
    return any(count is None or count > 1 for count in _trip_counts(op))


def handed_on(loop: Op) -> Iterator[tuple[Op, int, int, Value | None]]:
    """What a sequential loop's terminators pass on: the terminator, the operand's index, its
    position among the carried values, and the block's argument in that position."""
    if not loop.has(Trait.CARRIES) or loop.has(Trait.PARALLEL):
        return
    for block in (region.blocks[0] for region in loop.regions):
        arguments = carried_arguments(block)
        for position, index in enumerate(passed_on(block.terminator)):
            argument = arguments[position] if position < len(arguments) else None
            yield block.terminator, index, position, argument


def is_elementwise(op: Op, first: int, second: int) -> bool:
    """Whether each element of these two operands is read before that element is written."""
    structured = as_structured(op)
    if structured is None:
        return op.has(Trait.COPIES)
    parallel = all(kind == "parallel" for kind in structured.iterators)
    return (
        parallel and structured.maps[first].is_identity() and structured.maps[second].is_identity()
    )


def argument_attr(function: Op, position: int, name: str) -> Attribute | None:
    attrs = function.attrs.get("arg_attrs")
    if not isinstance(attrs, ArrayAttr) or position >= len(attrs.items):
        return None
    entry = attrs.items[position]
    return entry.entries.get(name) if isinstance(entry, DictAttr) else None


def _trip_counts(op: Op) -> list[int | None]:
    loop = as_loop(op)
    assert loop is not None
    counts: list[int | None] = []
    for lower, upper, step in zip(loop.lower, loop.upper, loop.steps, strict=True):
        known = [constant_int(n) if isinstance(n, int | Value) else None for n in (*lower, *upper)]
        stride = constant_int(step)
        if len(known) != 2 or known[0] is None or known[1] is None or not stride:
            counts.append(None)
        else:
            counts.append(-((known[0] - known[1]) // stride))
    return counts


def _may_alias(values: list[Value]) -> tuple[Alias, ...]:
    return tuple(Alias(value, False, False) for value in values if is_tensor(value))


def _destination_style(op: Op, index: int, upstream: bool) -> Role:
    """A destination is read too, unless the op declares that it only writes it."""
    definition = op.definition
    group = next((g for g in definition.destination_groups if index in op.group_range(g)), None)
    if group is None:
        return READ
    aliases = tuple(Alias(result) for result in op.results if tied_destination(result) == index)
    return Role(group in definition.reads or group not in definition.writes, True, aliases)


def _structured(op: Op, index: int, upstream: bool) -> Role:
    structured = as_structured(op)
    assert structured is not None
    position = index - len(structured.inputs)
    is_read = structured.reads(index)
    if position < 0:
        return READ if is_read else NO_ACCESS
    if not is_read and not upstream:
        is_read = not structured.maps[index].is_projected_permutation()
    return Role(is_read, True, tuple(map(Alias, op.results[position : position + 1])))


def _counted(op: Op, index: int, upstream: bool) -> Role:
    """Whether the result is equivalent is only known after the analysis, unless it is plain."""
    position = index - passed_on(op).start
    argument = carried_arguments(op.body)[position]
    unchanged = op.body.terminator.operands[position : position + 1] == [argument]
    alias = Alias(op.results[position], unchanged, unchanged)
    return Role(not surely_runs(op), True, (alias,), False, argument)


def _shared(op: Op, index: int, upstream: bool) -> Role:
    return Role(True, True, (Alias(op.results[index - len(op.operands)]),))


def _uncounted(op: Op, index: int, upstream: bool) -> Role:
    if index >= len(op.results) or op.results[index].type is not op.operands[index].type:
        return Role(True, True)
    unchanged = all(
        terminator.operands[operand] is argument
        for terminator, operand, position, argument in handed_on(op)
        if position == index
    )
    return Role(True, True, (Alias(op.results[index], unchanged, unchanged),))
