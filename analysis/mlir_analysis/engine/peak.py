"""The most bytes that each function holds at once after its pipeline, with what it calls."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from math import prod
from typing import NamedTuple

from mlir_analysis.bounds.analysis import element_bytes
from mlir_analysis.bounds.polynomials import (
    Factor,
    NoFormula,
    Polynomial,
    Polynomials,
    greatest,
    spelt,
)
from mlir_analysis.buffers.function import FunctionBuffers
from mlir_analysis.buffers.holdings import Holding, Holdings
from mlir_analysis.buffers.ordering import Ordering
from mlir_analysis.engine.document import Document
from mlir_analysis.engine.memory import Item, after_pipeline, function_name, items_of
from mlir_analysis.engine.memory_gaps import describe_unseen, unseen_ops
from mlir_analysis.engine.timeline import Amount, HeldBuffer, Location, Peak, Timeline
from mlir_analysis.engine.unit import Owner, Unit
from mlir_analysis.ir.control import callee_name, is_call
from mlir_analysis.ir.core import Op, Value
from mlir_analysis.ir.definition import Trait
from mlir_analysis.ir.interfaces import size_of
from mlir_analysis.ir.spaces import HEAP
from mlir_analysis.ir.terms import ceiling_divide, subtract
from mlir_analysis.ir.types import INDEX, IntegerType, MemRefType, ShapedType
from mlir_analysis.ir.views import DimOf, Variable
from mlir_analysis.passes.dispatch_stage import device_of
from mlir_analysis.wording import counted

_MAX_CALL_DEPTH = 24
_ZERO, _ONE = Polynomial.of(0), Polynomial.of(1)

Arguments = Mapping[Variable, Polynomial]


class _Part(NamedTuple):
    op: Op
    name: str
    size: Polynomial
    spans: Sequence[range]
    space: str
    detail: str


class _Usage(NamedTuple):
    parts: list[_Part]
    step: int
    peak: Polynomial
    notes: list[str]
    returned: Mapping[tuple[int, int], Polynomial]  # By result and dynamic dimension.


def timelines(document: Document) -> list[Timeline]:
    """Of the functions that have a body, in text order."""
    module = _Module(document)
    units = (unit for unit in document.functions() if unit.has_code() or unseen_ops(unit.function))
    return [module.function(unit).timeline() for unit in units]


def timeline(unit: Unit) -> Timeline:
    return _Module(unit.document).function(unit).timeline()


class _Module:
    def __init__(self, document: Owner) -> None:
        self.document = document
        self.calling: list[_Function] = []
        self._functions: dict[Unit, _Function] = {}

    def function(self, unit: Unit) -> _Function:
        if unit not in self._functions:
            self._functions[unit] = _Function(self, unit)
        return self._functions[unit]


class _Function:
    def __init__(self, module: _Module, unit: Unit) -> None:
        self._module = module
        self._unit = unit
        self.final, _, self._incomplete = after_pipeline(unit)
        self._usages: dict[frozenset[tuple[Variable, Polynomial]], _Usage] = {}

    def _callee(self, name: str | None) -> _Function | None:
        symbol = self._unit.symbol(name) if name else None
        unit = self._module.document.units.get(symbol) if symbol else None
        return self._module.function(unit) if unit else None

    @cached_property
    def _buffers(self) -> FunctionBuffers:
        return FunctionBuffers(self.final, self._final_callee)

    def _final_callee(self, name: str) -> Op | None:
        callee = self._callee(name)
        return None if callee is None else callee.final

    @cached_property
    def _items(self) -> dict[Op, Item]:
        unit, settings = self._unit, self._unit.document.settings
        device = device_of(unit.function, settings, unit)
        items = items_of(self.final, settings.target, device, unit.alias)
        return {item.op: item for item in items if item.space}

    @cached_property
    def _holdings(self) -> Holdings:
        sizes = self._sizes({})
        return Holdings(self._buffers, lambda birth: self._bytes(birth, sizes).sample)

    def _sizes(self, arguments: Arguments) -> Polynomials:
        return Polynomials(self._buffers.estimates, self.parameters, arguments)

    @property
    def parameters(self) -> Sequence[Value]:
        has_body = self.final.regions and self.final.regions[0].blocks
        return self.final.body.args if has_body else ()

    def timeline(self) -> Timeline:
        usage, lines = self.usage({}), self._unit.document.lines

        def location(op: Op) -> Location:
            line, column = lines.position(op.source.start)
            return Location(line + 1, column + 1)

        steps = [location(op) for op in self._buffers.ops]
        buffers = [
            HeldBuffer(p.name, location(p.op), amount_of(p.size), tuple(p.spans), p.space, p.detail)
            for p in usage.parts
        ]
        peak = Peak(usage.step, amount_of(usage.peak))
        return Timeline(function_name(self._unit.function), steps, buffers, peak, usage.notes)

    def usage(self, arguments: Arguments) -> _Usage:
        key = frozenset(arguments.items())
        if key not in self._usages:
            self._module.calling.append(self)
            sizes, notes = self._sizes(arguments), self._notes()
            parts = [part for op in self._buffers.ops for part in self._parts(op, sizes, notes)]
            self._module.calling.pop()
            returned = dict(self._returned(sizes))
            self._usages[key] = _Usage(parts, *_peak(parts), list(dict.fromkeys(notes)), returned)
        return self._usages[key]

    def _returned(self, sizes: Polynomials) -> Iterator[tuple[tuple[int, int], Polynomial]]:
        """The dynamic sizes of its results that the arguments decide."""
        term = self._buffers.formulas.definitions.term
        returns = (
            op for op in self._buffers.ops if op.has(Trait.RETURN) and op.parent is self.final
        )
        for index, values in enumerate(zip(*(op.operands for op in returns), strict=False)):
            type_ = values[0].type
            if isinstance(type_, ShapedType) and all(value.type == type_ for value in values):
                for dim in type_.dynamic_dims if type_.ranked else ():
                    with suppress(NoFormula):
                        each = [sizes.exact(term(DimOf(value, dim))) for value in values]
                        yield (index, dim), greatest(each)

    def _notes(self) -> list[str]:
        notes = []
        if self._incomplete is not None:
            notes.append(
                f"it is not bufferized, so only its own allocations count: {self._incomplete}"
            )
        if unseen := unseen_ops(self._unit.function):
            notes.append(f"the peak leaves out {describe_unseen(unseen)}")
        if guessed := sum(holding.is_guessed for holding in self._holdings.of.values()):
            notes.append(
                f"the frees of {counted(guessed, 'buffer')} can't be followed, and don't count"
            )
        if any(op.enclosing(Trait.PARALLEL) for op in self._items):
            notes.append("a buffer in a parallel loop counts once, though each thread has its own")
        return notes

    # The parts

    def _parts(self, op: Op, sizes: Polynomials, notes: list[str]) -> Iterator[_Part]:
        if is_call(op):
            yield from self._call(op, sizes, notes)
        item = self._items.get(op)
        for result in op.results if is_call(op) else op.results[:1] if item else ():
            holding = self._holdings.of.get(result)
            if item is not None and not isinstance(result.type, MemRefType):
                holding = self._holdings.until_last_use(op)
            if holding is not None and holding.layers:
                yield from self._buffer(op, result, holding, item, sizes)

    def _buffer(
        self, op: Op, result: Value, holding: Holding, item: Item | None, sizes: Polynomials
    ) -> Iterator[_Part]:
        size, layers = self._bytes(result, sizes), holding.layers
        names = (value.name for value in (*op.source.results[result.index :], result))
        name = next(filter(None, names), op.source.name)
        space = item.space if item else HEAP
        if item is not None and op.has(Trait.ON_STACK) and item.instances == 1:
            layers = layers[:1]  # The target uses the same stack memory again.
        elif holding.piles_up:
            size, layers, name = size * self._trips(op, sizes), layers[:1], f"{name}, of every trip"
        for number, spans in enumerate(layers):
            shown = f"{name}, of an earlier trip" if number else name
            yield _Part(op, shown, size, spans, space, str(result.type))

    def _call(self, op: Op, sizes: Polynomials, notes: list[str]) -> Iterator[_Part]:
        name, calling = callee_name(op), self._module.calling
        callee = self._callee(name)
        if callee is None or not callee._unit.has_code():
            return
        if callee in calling or len(calling) >= _MAX_CALL_DEPTH:
            reason = "recursive" if callee in calling else "too deep"
            notes.append(f"the peak leaves out a call of @{name}, which is {reason}")
            return
        arguments: dict[Variable, Polynomial] = {}
        for parameter, operand in zip(callee.parameters, op.operands, strict=False):
            if isinstance(parameter.type, ShapedType) and isinstance(operand.type, ShapedType):
                for dim in parameter.type.dynamic_dims if operand.type.ranked else ():
                    arguments[DimOf(parameter, dim)] = self._ceiling(DimOf(operand, dim), op, sizes)
            elif parameter.type is INDEX or isinstance(parameter.type, IntegerType):
                arguments[parameter] = self._ceiling(operand, op, sizes)
        usage, step = callee.usage(arguments), self._holdings.positions[op]
        notes += (
            note if note.startswith("in @") else f"in @{name}: {note}" for note in usage.notes
        )
        for (index, dim), size in usage.returned.items():
            if index < len(op.results):
                sizes.learn(DimOf(op.results[index], dim), size)
        if usage.peak != _ZERO:
            yield _Part(op, f"call of @{name}", usage.peak, [range(step, step + 1)], "", "its peak")

    # Their sizes

    def _bytes(self, buffer: Value, sizes: Polynomials) -> Polynomial:
        """A formula where the arguments decide, and otherwise the proven bound if there is one."""
        op, type_, term = buffer.op, buffer.type, self._buffers.formulas.definitions.term
        assert op is not None
        bound = self._items[op].max_bytes if op in self._items else None
        each = (
            element_bytes(type_.element) if isinstance(type_, ShapedType) and type_.ranked else None
        )
        if each is None:
            return (
                sizes.unknown(f"bytes({spelt(buffer)})", buffer)
                if bound is None
                else Polynomial.of(bound)
            )
        dims = [DimOf(buffer, dim) for dim in range(buffer.shaped.rank)]
        try:
            return prod((sizes.exact(term(dim)) for dim in dims), start=Polynomial.of(each))
        except NoFormula:
            if bound is not None:
                return Polynomial.of(bound)
        return prod((self._ceiling(dim, op, sizes) for dim in dims), start=Polynomial.of(each))

    def _ceiling(self, size: Variable, at: Op, sizes: Polynomials) -> Polynomial:
        term = self._buffers.formulas.definitions.term(size)
        try:
            return sizes.exact(term)
        except NoFormula:
            upper = self._buffers.bounds.range(size, at).upper
        if upper is not None:
            return Polynomial.of(upper)
        step = size_of(*size) if isinstance(size, DimOf) else size
        return sizes.ceiling(term, spelt(step if isinstance(step, Value | DimOf) else size))

    def _trips(self, op: Op, sizes: Polynomials) -> Polynomial:
        """How often it runs in one call of its function, or one run of its stack scope."""
        definitions, total = self._buffers.formulas.definitions, _ONE
        ordering, inner = Ordering(self._buffers.aliases), op
        for holder in op.ancestors():
            line = self._unit.document.lines.line_of(holder.source.start) + 1
            unknown = f"trips(line {line})"
            if inner.block is not None and ordering.leads_to(inner.block, inner.block):
                total *= Polynomial.of(Factor(f"trips({inner.block.name})"))
            if holder is self.final or (holder.has(Trait.STACK_SCOPE) and op.has(Trait.ON_STACK)):
                break
            loop, inner = definitions.dimensions.loop(holder), holder
            for position in range(len(loop.variables)) if loop else ():
                lower, upper, step = (loop and definitions.loop_bounds(loop, position)) or (0, 0, 1)
                trips = subtract(upper, lower)
                total *= sizes.ceiling(trips if step == 1 else ceiling_divide(trips, step), unknown)
            if loop is None and holder.has(Trait.REPEATS):
                total *= Polynomial.of(Factor(unknown))
        return total


def amount_of(size: Polynomial) -> Amount:
    return Amount(max(size.sample, 0), None if size.is_constant else str(size))


def _peak(parts: Sequence[_Part]) -> tuple[int, Polynomial]:
    """The first step that holds the most at the sample sizes, and the most on any arguments."""
    changes: dict[int, list[tuple[Polynomial, int]]] = {}
    for part in parts:
        for span in part.spans:
            changes.setdefault(span.start, []).append((part.size, 1))
            changes.setdefault(span.stop, []).append((part.size, -1))
    total, highs = _ZERO, {_ZERO: 0}
    for step in sorted(changes):
        for size, sign in changes[step]:
            total = total + size if sign > 0 else total - size
        if any(sign > 0 for _, sign in changes[step]):
            highs.setdefault(total, step)
    step = highs[max(highs, key=lambda high: high.sample)]
    return step, greatest(list(highs)[1:] or [_ZERO])
