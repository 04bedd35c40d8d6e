"""Finds two iterations of a parallel loop that touch one element, at least one by writing."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import reduce
from typing import TYPE_CHECKING, NamedTuple

from mlir_analysis.bounds.estimates import Estimates, summands
from mlir_analysis.buffers.aliases import is_buffer, origins
from mlir_analysis.buffers.footprints import (
    Footprint,
    element_of,
    footprints,
    in_source,
    through_call,
)
from mlir_analysis.buffers.function import Call, FunctionBuffers
from mlir_analysis.cancellation import checkpoint
from mlir_analysis.ir.bufferization import is_tensor
from mlir_analysis.ir.control import is_call
from mlir_analysis.ir.core import Op, Value
from mlir_analysis.ir.definition import Trait
from mlir_analysis.ir.dominance import is_defined_outside
from mlir_analysis.ir.interfaces import (
    as_loop,
    as_structured,
    effects,
    slice_of,
    tied_destination,
    underlying_buffer,
    values_used,
)
from mlir_analysis.ir.spaces import WORKGROUP, stated_space
from mlir_analysis.ir.terms import linear, operand_term, value_of, variables
from mlir_analysis.ir.types import ShapedType
from mlir_analysis.ir.views import Term, Variable

if TYPE_CHECKING:
    from mlir_analysis.bounds.executions import Question, Set

_MAX_PAIRS = 32  # For each buffer of a loop.


class Touch(NamedTuple):
    footprint: Footprint
    call: Call | None = None  # The call in the loop through which it happens.

    @property
    def op(self) -> Op:
        return self.call.op if self.call else self.footprint.op


class Race(NamedTuple):
    loop: Op
    write: Touch
    other: Touch
    element: Sequence[int]
    iterations: Sequence[Sequence[tuple[Value, int]]]  # The counters of the write, and the other's.
    inputs: Sequence[tuple[Variable, int]]  # An example: others race too.


def races(function: FunctionBuffers) -> Iterator[Race]:
    for op in function.ops:
        if op.definition.traits & Trait.PARALLEL and op.definition.loop:
            checkpoint()
            yield from _ParallelLoop(function, op).races()


class _ParallelLoop:
    def __init__(self, function: FunctionBuffers, op: Op) -> None:
        loop = as_loop(op)
        assert loop is not None
        self._function = function
        self._op = op
        self._loop = loop
        self._inside = op.walk()[1:]

    def races(self) -> Iterator[Race]:
        intervals = self._function.formulas.intervals
        steps = [intervals.of(operand_term(step)) for step in self._loop.steps]
        if any(low != high for low, high in steps):
            return
        spans = zip(
            self._loop.variables, map(intervals.of, self._loop.variables), steps, strict=True
        )
        moving = {counter: step for counter, (low, high), (step, _) in spans if low != high}
        for base, touches in self._touches().items() if moving else ():
            writes = [touch for touch in touches if touch.footprint.writes]
            if not writes or self._are_apart(touches, moving) or self._is_per_thread(base):
                continue
            if any(map(self._may_synchronise, self._inside)):
                return
            # A read shows the harm best, so those come first.
            touches.sort(key=lambda touch: not touch.footprint.reads)
            left = _MAX_PAIRS
            for write in writes:
                for other in touches:
                    if left and not self._are_apart([write, other], moving):
                        left -= 1
                        if race := self._race(write, other):
                            yield race
                            break

    # What the iterations share

    def _touches(self) -> dict[Value, list[Touch]]:
        function, found = self._function, list[Touch]()
        definitions = function.formulas.definitions
        for op in self._inside:
            if not op.has(Trait.ATOMIC):
                found += (Touch(in_source(each)) for each in footprints(op, definitions))
        for call in function.calls_among(self._inside):
            inner = function.inside(call.callee)
            if not any(map(self._may_synchronise, inner)):
                prints = (
                    f
                    for op in inner
                    if not op.has(Trait.ATOMIC)
                    for f in footprints(op, definitions)
                )
                outer = (through_call(in_source(each), call.op, call.callee) for each in prints)
                found += (Touch(in_source(each), call) for each in outer if each)
        by_base: dict[Value, list[Touch]] = {}
        for touch in found:
            op, base = touch.footprint.op, touch.footprint.base
            if base in self._loop.iter_args:
                # On tensors, only the terminator's insertions reach other iterations.
                is_insertion = bool(op.definition.inserts) and not op.results
                is_shared = is_insertion and self._fills_slice(op, base)
                touch = touch._replace(footprint=touch.footprint._replace(writes=is_shared))
                if not is_shared and not touch.footprint.reads:
                    continue
            elif not is_buffer(base) or not is_defined_outside(base, self._op):
                continue
            if self._is_predictable(touch):
                by_base.setdefault(base, []).append(touch)
        return by_base

    def _fills_slice(self, insertion: Op, shared: Value) -> bool:
        """False if it only hands back the shared tensor, as it was or after a scatter into it."""
        definitions = self._function.formulas.definitions
        value, makers = insertion.operands[0], list[Op]()
        while value.op is not None and (tied := tied_destination(value)) is not None:
            makers += (
                op for op in value.op.walk() if op.definition.destinations or _is_unknown(op)
            )
            value = value.op.operands[tied]
        if value.op is not None and _is_unknown(value.op):
            return shared not in map(underlying_buffer, value.op.operands)
        if underlying_buffer(value) is not shared:
            return True
        if not makers:
            taken = slice_of(value.op) if value.op else None
            return value is not shared and taken != slice_of(insertion)
        return all(op.has(Trait.CARRIES) or footprints(op, definitions) for op in makers)

    def _is_predictable(self, touch: Touch) -> bool:
        """Whether its indices depend on nothing that the loop loads."""
        formulas, estimates = self._function.formulas, self._function.estimates
        reached = (v for run in touch.footprint.runs for v in formulas.reached(run.start))
        return all(
            formulas[v] is not None or not self._varies(v) or estimates.is_counted(v)
            for v in reached
        )

    def _varies(self, variable: Variable) -> bool:
        return not is_defined_outside(value_of(variable), self._op)

    def _may_synchronise(self, op: Op) -> bool:
        """A barrier or a lock, for all that we know."""
        if op.has(Trait.PURE | Trait.ASSERT | Trait.RECURSIVE) and not op.has(Trait.OPAQUE):
            return False
        if is_call(op):
            callee = self._function.aliases.callee(op)
            inner = self._function.inside(callee) if callee and callee.regions[0].blocks else None
            return inner is None or any(is_call(o) or self._may_synchronise(o) for o in inner[1:])
        if op.has(Trait.UNMODELLED):
            return not op.results or any(map(is_buffer, op.operands)) or not op.operands
        is_tested = op.has(Trait.ATOMIC) and _decides_a_loop(op)
        return is_tested or (not op.operands and not op.attrs and effects(op).unknown)

    def _is_per_thread(self, base: Value) -> bool:
        """Once a loop is mapped to a grid, each thread or workgroup has its own local memory."""
        mapping = self._op.attrs.get("mapping")
        makers = (origin.made_with(Trait.ALLOCATES) for origin in origins(base))
        for maker in filter(None, makers) if mapping else ():
            space = stated_space(maker)
            is_common = space == WORKGROUP and mapping is not None and "thread" in mapping.text
            if (space or maker.has(Trait.ON_STACK)) and not is_common:
                return True
        return False

    # The quick test

    def _are_apart(self, touches: Sequence[Touch], moving: dict[Value, int]) -> bool:
        """Whether each counter moves all of them, in some dimension, by more than they span."""
        left = dict(moving)
        rank = len(touches[0].footprint.runs)
        while left:
            candidates = ((counter, dim) for counter in left for dim in range(rank))
            separates = (c for c, dim in candidates if self._separates(touches, c, dim, left))
            if (counter := next(separates, None)) is None:
                return False
            del left[counter]
        return True

    def _separates(
        self, touches: Sequence[Touch], counter: Value, dim: int, left: dict[Value, int]
    ) -> bool:
        steady_parts, lows, highs = set(), [], []
        for touch in touches:
            run, function = touch.footprint.runs[dim], self._function
            estimates = function.estimates
            if touch.call:
                estimates = Estimates(function.formulas, touch.call.given)
            factors, offset = summands(estimates.flat(run.start))
            if counter not in factors or not isinstance(run.stride, int) or run.stride < 0:
                return False
            steady = {p: n for p, n in factors.items() if p is counter or self._is_steady(p, left)}
            steady_parts.add(frozenset(steady.items()))
            rest = linear(((p, n) for p, n in factors.items() if p not in steady), offset)
            low, high = estimates.values.of(rest)
            lows.append(low)
            highs.append(high + (estimates.values.of(run.length)[1] - 1) * run.stride)
        move = abs(factors[counter]) * left[counter]
        return len(steady_parts) == 1 and max(highs) - min(lows) < move

    def _is_steady(self, part: Term, left: dict[Value, int]) -> bool:
        """Whether it is the same in two iterations that differ only in the counters left."""
        return all(
            (v in self._loop.variables and v not in left)
            or (not self._varies(v) and self._function.function.contains(value_of(v).owner))
            for v in variables(part)
        )

    # The proof

    def _race(self, write: Touch, other: Touch) -> Race | None:
        calls = {touch.call.op: touch.call for touch in (write, other) if touch.call}
        if len(calls) > 1 or not self._function.may_ask():
            return None
        call = next(iter(calls.values()), None)

        def is_copied(value: Value) -> bool:
            return self._varies(value) or bool(call and call.callee.contains(value.owner))

        with self._function.ask(given=call and call.given, is_copied=is_copied) as question:
            reached = _differ(question, self._loop.variables)
            elements = []
            for copy, touch in enumerate((write, other)):
                elements.append(element_of(question, touch.footprint, copy))
                reached &= question.runs(touch.op, copy) & question.defined(*elements[-1])
            known, bad = len(question.obscure), self._harmful(question, write, other)
            for copy, touch in enumerate((write, other)):
                bad &= question.runs(touch.footprint.op, copy) if touch.call else bad
            for first, second in zip(*elements, strict=True):
                bad &= first.eq_set(second)
            is_exact = len(question.obscure) == known and question.is_exact_inside(
                self._op, reached
            )
            if is_exact and (witness := question.proof(reached, bad)):
                iterations = [
                    [(v, witness.number(question.of(v, copy))) for v in self._loop.variables]
                    for copy in (0, 1)
                ]
                element = [witness.number(index) for index in elements[0]]
                return Race(self._op, write, other, element, iterations, witness.inputs)
        return None

    def _harmful(self, question: Question, write: Touch, other: Touch) -> Set:
        """Where the order matters. It doesn't if both iterations store the same value."""
        first, second = write.footprint, other.footprint
        data, is_uniform = self._data(write)
        if first.reads or second.reads or data != self._data(other)[0]:
            return question.everything
        found = _differ(question, self._counters_behind(data))
        for a, b in () if is_uniform else zip(first.runs, second.runs, strict=True):
            found |= question.of(a.start, 0).ne_set(question.of(b.start, 1))
        return found

    def _data(self, touch: Touch) -> tuple[list[Value], bool]:
        """The values that decide what it stores, and whether all its elements get the same."""
        op = touch.op
        if op.definition.inserts and op.operands[0].op and op.operands[0].op.definition.structured:
            op = op.operands[0].op
        data = op.operands if touch.call else op.operands[:1]
        if nest := as_structured(op):
            unread = [v for i, v in enumerate(op.operands) if not nest.reads(i)]
            data = [value for value in values_used(op) if value not in unread]
        is_scalar = not any(isinstance(value.type, ShapedType) for value in data)
        return data, is_scalar and not any(inner.has(Trait.LOOP_INDEX) for inner in op.walk())

    def _counters_behind(self, data: Sequence[Value]) -> list[Value]:
        """The counters, of this loop and those in it, that the values are computed from."""
        found: dict[Value, None] = {}
        seen, pending = set(data), list(data)
        while pending:
            value = pending.pop()
            if not self._varies(value):
                continue
            if self._function.estimates.counter_range(value) and value.op is None:
                found[value] = None
            elif value.op is None or value.op.has(Trait.ALLOCATES | Trait.ATOMIC):
                found.update(dict.fromkeys(self._loop.variables))
            else:
                pending += (used for used in values_used(value.op) if used not in seen)
                seen.update(pending)
        return list(found)


def _differ(question: Question, counters: Sequence[Value]) -> Set:
    apart = (question.of(counter, 0).ne_set(question.of(counter, 1)) for counter in counters)
    return reduce(lambda a, b: a | b, apart, question.everything.complement())


def _is_unknown(op: Op) -> bool:
    return op.has(Trait.UNMODELLED) and any(map(is_tensor, op.results))


def _decides_a_loop(op: Op) -> bool:
    """A spin lock is an atomic op in an uncounted loop."""
    parent = op.parent
    return parent is not None and parent.has(Trait.CARRIES) and parent.definition.loop is None
