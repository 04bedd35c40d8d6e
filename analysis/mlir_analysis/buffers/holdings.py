"""At which ops of a function each of its new buffers takes up memory."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cache

from mlir_analysis.buffers.aliases import is_allocation
from mlir_analysis.buffers.exploration import Exploration
from mlir_analysis.buffers.families import Family
from mlir_analysis.buffers.function import FunctionBuffers
from mlir_analysis.buffers.paths import Paths
from mlir_analysis.buffers.skeleton import Action, Step
from mlir_analysis.buffers.states import State, Status
from mlir_analysis.ir.core import Op, Value
from mlir_analysis.ir.definition import Trait
from mlir_analysis.ir.dominance import ancestor_in
from mlir_analysis.ir.interfaces import tied_destination, viewed_buffer
from mlir_analysis.ir.types import DialectType


@dataclass
class Holding:
    """Positions count the function's ops in text order."""

    # Where one buffer of the op is held, where a second is too, as that of the last trip may be...
    layers: list[list[range]] = field(default_factory=list)
    piles_up: bool = False  # Its trips leave their buffers behind.
    is_guessed: bool = False  # We can't tell where it is freed, so it is held to the end.

    def add(self, span: range, count: int) -> None:
        self.layers += ([] for _ in range(count - len(self.layers)))
        for layer in self.layers[:count]:
            layer.append(span)


class Holdings:
    """A buffer is held from its allocation to its free, or else until its function returns."""

    def __init__(self, function: FunctionBuffers, weight: Callable[[Value], int]) -> None:
        """Where paths differ in what they hold, the one with the most `weight` counts."""
        self.positions = {op: position for position, op in enumerate(function.ops)}
        self.of: dict[Value, Holding] = {}
        self._weight = cache(weight)
        paths = Paths(function)
        for family in function.families:
            maker = family.births[0].op
            life = family.plain_life(function.formulas.definitions.control_flow)
            if maker and life and is_allocation(maker) and not maker.has(Trait.ON_STACK):
                for first, last in life:
                    self._hold(maker.result, range(self.positions[first], self.positions[last] + 1))
                continue
            skeleton = None if paths.is_exhausted else paths.skeleton(family)
            run = None if skeleton is None else paths.explore(skeleton, counts_memory=True)
            if run is not None and not run.unfinished:
                self._follow(run)
            self._guess_the_rest(family, run)
        for holding in self.of.values():
            holding.layers = [list(_merged(layer)) for layer in holding.layers]

    def _hold(self, birth: Value, span: range, count: int = 1) -> Holding:
        holding = self.of.setdefault(birth, Holding())
        holding.add(span, count)
        return holding

    def end_of(self, op: Op) -> int:
        """The position after the op and all inside it."""
        while lasts := [b.last for r in op.regions for b in r.blocks if b.last in self.positions]:
            op = lasts[-1] or op
        return self.positions[op] + 1

    def _follow(self, run: Exploration) -> None:
        states: dict[Step, list[State]] = {}
        for node in run.nodes.values():
            states.setdefault(node.step, []).append(node.state)
            for instance in node.state.instances:
                if instance.is_new and instance.status is Status.UNKNOWN:
                    self.of.setdefault(instance.birth, Holding()).is_guessed = True
            for birth, count in node.state.unnamed:
                if count > 1:
                    self.of.setdefault(birth, Holding()).piles_up = True
        for block, (_, *steps) in run.skeleton.blocks.items():
            # A function among the ops has no position, since it is not run.
            start = next((self.positions[op] for op in block.ops if op in self.positions), 0)
            for step in (step for step in steps if step.op in self.positions):
                at = self.positions[step.op]
                held = max(map(_held, states.get(step, ())), key=self._total, default=Counter())
                makes = step in states and step.action is Action.RUN and is_allocation(step.op)
                for birth, count in held.items():
                    self._hold(birth, range(start, at + 1), count)
                if makes and step.op.result in run.skeleton.family.roots:
                    self._hold(step.op.result, range(at, at + 1), held[step.op.result] + 1)
                start = self.end_of(step.op) if step.action is Action.BRANCH else at + 1

    def _total(self, held: Counter[Value]) -> int:
        return sum(count * self._weight(birth) for birth, count in held.items())

    def _guess_the_rest(self, family: Family, run: Exploration | None) -> None:
        hidden = {op for ops in run.skeleton.hidden.values() for op in ops} if run else set()
        for maker in filter(None, (birth.op for birth in family.births)):
            if is_allocation(maker) and (run is None or run.unfinished or maker in hidden):
                span = range(self.positions[maker], len(self.positions))
                self._hold(maker.result, span).is_guessed = True

    def until_last_use(self, maker: Op) -> Holding:
        """For storage that nothing frees by name, as a tensor's: up to its last use in any form."""
        assert maker.block is not None
        end, values = self.end_of(maker), list(maker.results)
        seen = set(values)
        for value in values:
            for user, index in value.uses():
                peer = ancestor_in(maker.block, user)
                end = max(end, self.end_of(peer) if peer else len(self.positions))
                values += (r for r in user.results if r not in seen and _inherits(r, user, index))
                seen.update(user.results)
        return Holding([[range(self.positions[maker], end)]])


def _inherits(result: Value, op: Op, index: int) -> bool:
    is_view = viewed_buffer(result) is op.operands[index] or isinstance(result.type, DialectType)
    return is_view or tied_destination(result) == index


def _held(state: State) -> Counter[Value]:
    named = (each for each in state.instances if each.is_new and each.status is not Status.FREED)
    return Counter(each.birth for each in named) + Counter(dict(state.unnamed))


def _merged(spans: list[range]) -> Iterator[range]:
    first, *rest = sorted(spans, key=lambda span: span.start)
    for span in rest:
        if span.start > first.stop:
            yield first
            first = span
        first = range(first.start, max(first.stop, span.stop))
    yield first
