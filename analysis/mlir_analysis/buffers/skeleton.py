"""Cuts a function down to what matters to one family of buffers, as a flat graph of steps."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from itertools import pairwise
from typing import NamedTuple

from mlir_analysis.bounds.evaluation import Formulas, is_flag
from mlir_analysis.buffers.aliases import Aliases, is_select
from mlir_analysis.buffers.families import Family
from mlir_analysis.ir.control import is_call, running_regions
from mlir_analysis.ir.core import Block, Op, Region, Value
from mlir_analysis.ir.definition import Trait
from mlir_analysis.ir.terms import (
    add,
    ceiling_divide,
    full_range,
    operand_term,
    product,
    subtract,
    value_of,
)
from mlir_analysis.ir.types import INDEX
from mlir_analysis.ir.views import Apply, Edge, Term, Test, Variable


class Action(Enum):
    ENTER = auto()  # The start of a block.
    RUN = auto()  # An op that allocates, uses or frees, or that is watched.
    BRANCH = auto()
    ASSERT = auto()
    RETURN = auto()
    STOP = auto()  # The program may end here, with nothing more to free.


class Exit(NamedTuple):
    target: Step
    edge: Edge | None = None
    test: Test | None = None
    buffers: Sequence[tuple[Value, Value | None]] = ()  # Each receiver, and the root that it gets.
    numbers: Sequence[tuple[Variable, Term]] = ()


@dataclass(eq=False)
class Step:
    action: Action
    op: Op  # For ENTER, the block's first op.
    exits: list[Exit] = field(default_factory=list)
    terms: list[Term] = field(default_factory=list)  # The integers that it looks at.
    defines: set[Variable] = field(default_factory=set)
    live: list[Variable] = field(default_factory=list)  # What it or a later step looks at.


class Skeleton:
    """The family's ops, the branches and loops around them, and the integers that decide those.

    It covers the innermost region that has them all and that we can't follow control into.
    """

    def __init__(
        self,
        family: Family,
        aliases: Aliases,
        formulas: Formulas,
        call_inputs: Callable[[Op], Sequence[Term]],
        watched: Mapping[Op, Sequence[Term]],
        stops: Sequence[Op] = (),
        kept: Sequence[Value] = (),
    ) -> None:
        """`watched` adds ops, each with integers to look at. `kept` stays live until a return."""
        self.family = family
        self.watched = watched
        self.hidden: dict[
            Op, list[Op]
        ] = {}  # The family's ops inside each op that we can't follow.
        self.inputs: list[Variable] = []  # The function's arguments and sizes that decide a path.
        self.blocks: dict[Block, list[Step]] = {}
        self._aliases = aliases
        self._formulas = formulas
        self._members: dict[Op, None] = {}
        self._opened: set[Op] = set()
        self._wanted: dict[Variable, None] = {}
        self._counters: dict[Op, Value] = {}
        self._givers: dict[Value, list[Value]] = {}
        self._pending: list[Term] = []
        self._terms = {op: list(terms) for op, terms in watched.items()}
        makers = [birth.op for birth in family.births if birth.op is not None]
        ops = [*makers, *family.uses, *watched]
        self.top = self._common_region(ops + [op for op in map(_first_op, family.births) if op])
        self.is_nested = self.top.op is None or not self.top.op.has(Trait.FUNCTION)
        for op in ops:
            self._include(op)
        for op in stops:
            if self._regions_around(op)[:1] == [self.top]:
                self._include(op)
        self._add_region(self.top)
        for op in list(self._members):
            self._terms.setdefault(op, []).extend(self._own_terms(op, call_inputs))
            self._pending += self._terms[op]
        self._follow_integers()
        self._make_steps(set(stops))
        self.entry = self.blocks[self.top.blocks[0]][0]
        self.steps = [step for steps in self.blocks.values() for step in steps]
        self._find_live(kept)

    # Which ops belong

    def _regions_around(self, op: Op) -> list[Region]:
        """Those that we can't follow control into, innermost first."""
        found = []
        while op.block is not None and op.block.region is not None and op.parent is not None:
            region, op = op.block.region, op.parent
            if self._aliases.edges(op) is None or region not in running_regions(op):
                found.append(region)
            if op.has(Trait.FUNCTION):
                break
        return found

    def _common_region(self, ops: Sequence[Op]) -> Region:
        common = self._regions_around(ops[0])
        for op in {op.block: op for op in ops}.values():
            around = self._regions_around(op)
            common = [region for region in common if region in around]
        return common[0]

    def _include(self, op: Op) -> None:
        around = self._regions_around(op)
        if around[0] is not self.top:
            holder = around[around.index(self.top) - 1].op
            assert holder is not None
            self.hidden.setdefault(holder, []).append(op)
            op = holder
        self._members[op] = None
        if op.regions and op in self.family.uses and self._aliases.edges(op):
            self._open(op)
        while op.block is not None and op.block.region is not self.top and op.parent is not None:
            op = op.parent
            self._open(op)

    def _open(self, op: Op) -> None:
        """Follow control into an op's regions."""
        if op in self._opened:
            return
        self._opened.add(op)
        self._members[op] = None
        for region in running_regions(op):
            self._add_region(region)
        self._add_edges(self._aliases.edges(op) or ())

    def _add_region(self, region: Region) -> None:
        for block in region.blocks:
            self.blocks[block] = []
            if block.last is not None:
                self._members[block.last] = None
                if block.last.successors:
                    self._add_edges(self._aliases.edges(block.last) or ())

    def _add_edges(self, edges: Iterable[Edge]) -> None:
        for edge in edges:
            test, counters = self._loop_control(edge)
            self._pending += [test.condition] if test else []
            self._pending += (term for pair in counters for term in pair)
            for index, receiver in edge.passes():
                self._givers.setdefault(receiver, []).append(edge.op.operands[index])
                if receiver in self._wanted:
                    self._pending.append(operand_term(edge.op.operands[index]))

    def _own_terms(self, op: Op, call_inputs: Callable[[Op], Sequence[Term]]) -> Sequence[Term]:
        if op.has(Trait.ASSERT):
            return [operand_term(op.operands[0])]
        if op not in self.family.uses and not any(v in self.family.roots for v in op.results):
            return []
        if is_select(op):
            return [operand_term(op.operands[0])]
        if op.definition.frees_if:
            group = op.definition.frees_if[0]
            ours = (index for index, use in self.family.uses[op] if use.frees)
            return [operand_term(op.group(group)[index]) for index in ours]
        return call_inputs(op) if is_call(op) else []

    def _follow_integers(self) -> None:
        function = None if self.is_nested else self.top.op
        while self._pending:
            for variable in self._formulas.reached(self._pending.pop()):
                if variable in self._wanted:
                    continue
                self._wanted[variable] = None
                value = value_of(variable)
                if function is not None and value.owner_block is function.body:
                    self.inputs.append(variable)
                elif variable is value:
                    self._pending += map(operand_term, self._givers.get(value, ()))
                    maker = value.op
                    is_near = maker is not None and maker.block in self.blocks
                    if maker and is_near and maker.regions and self._aliases.edges(maker):
                        self._open(maker)

    def variables(self) -> list[Variable]:
        return list(self._wanted)

    def is_wanted(self, value: Value) -> bool:
        return value in self._wanted

    def _loop_control(self, edge: Edge) -> tuple[Test | None, list[tuple[Variable, Term]]]:
        """An edge's test, and what it does to the counter if it is one of a counted loop."""
        op = edge.op.parent if edge.op.has(Trait.TERMINATOR) else edge.op
        definitions = self._formulas.definitions
        loop = definitions.dimensions.loop(op) if op and not edge.op.successors else None
        if op is None or loop is None:
            return edge.test, []
        found = [definitions.loop_bounds(loop, i) for i in range(len(loop.variables))]
        ranges = [bounds for bounds in found if bounds is not None]
        if len(ranges) < len(found):
            return None, []
        if len(ranges) == 1:
            counter, (lower, upper, step) = loop.variables[0], ranges[0]
        else:
            trips = (Apply("max", (ceiling_divide(subtract(b, a), by), 0)) for a, b, by in ranges)
            counter = self._counters.setdefault(op, Value(INDEX))
            lower, upper, step = 0, product(trips), 1
        following = lower if edge.op is op else add(counter, step)
        goes_on = Apply("le", (add(following, 1), upper))
        if edge.target is None:
            return Test(goes_on, False), []
        return Test(Apply("and", (goes_on, Apply("le", (1, step)))), True), [(counter, following)]

    # The graph

    def _make_steps(self, stops: set[Op]) -> None:
        by_block: dict[Block | None, list[Op]] = {}
        for op in self._members:
            by_block.setdefault(op.block, []).append(op)
        for block, steps in self.blocks.items():
            first = block.first or block.parent
            assert first is not None
            steps.append(Step(Action.ENTER, first))
            for op in sorted(by_block.get(block, ()), key=lambda op: op.order):
                steps.append(Step(self._action(op, op in stops), op, terms=self._terms.get(op, [])))
        after = {a.op: b for steps in self.blocks.values() for a, b in pairwise(steps[1:])}
        for steps in self.blocks.values():
            for step, following in zip(steps, [*steps[1:], None], strict=True):
                if step.action is Action.BRANCH:
                    step.exits = self._exits(step.op, after)
                elif following is not None and step.action is not Action.STOP:
                    step.exits = [Exit(following)]

    def _action(self, op: Op, is_stop: bool) -> Action:
        assert op.block is not None
        ends_block = op is op.block.last
        if op.has(Trait.RETURN):
            return Action.RETURN
        if op.successors or op in self._opened or (ends_block and op.block.region is not self.top):
            return Action.BRANCH
        if op.has(Trait.ASSERT):
            return Action.ASSERT
        if is_stop or (ends_block and op.has(Trait.TERMINATOR | Trait.UNMODELLED)):
            return Action.STOP
        return Action.RUN

    def _exits(self, op: Op, after: Mapping[Op, Step]) -> list[Exit]:
        edges = self._aliases.edges_from(op)
        found, roots = [], self.family.roots
        if edges is None:
            return [self._unknown_exit(block) for block in op.successors if block in self.blocks]
        for edge in edges:
            holder = op.parent if op.has(Trait.TERMINATOR) else op
            steps = self.blocks.get(edge.target) if edge.target else None
            target = steps[0] if steps else after.get(holder) if holder else None
            test, numbers = self._loop_control(edge)
            passed = [(receiver, op.operands[index]) for index, receiver in edge.passes()]
            buffers = [(to, roots.get(value)) for to, value in passed if to in roots]
            numbers += [(to, operand_term(value)) for to, value in passed if to in self._wanted]
            if target is not None:
                found.append(Exit(target, edge, test, buffers, numbers))
        return found

    def _unknown_exit(self, block: Block) -> Exit:
        buffers = [(arg, None) for arg in block.args if arg in self.family.roots]
        numbers = [(arg, Apply("any", (), full_range(arg))) for arg in block.args]
        return Exit(self.blocks[block][0], buffers=buffers, numbers=numbers)

    def _find_live(self, kept: Sequence[Value]) -> None:
        """Walks back from each look at a variable to where it is defined."""
        arrivals: dict[Step, list[tuple[Step, set[Variable]]]] = {step: [] for step in self.steps}
        lookers: dict[Variable, list[Step]] = {}
        roots = self.family.roots
        for value in (*map(value_of, filter(is_flag, self._wanted)), *self.family.births):
            # Entering a block ends what was known of the values that it is about to define.
            if value.block in self.blocks and (value.op or value not in self._givers):
                self.blocks[value.block][0].defines.add(value)
        for step in self.steps:
            terms, buffers = list(step.terms), list[Value]()
            for way in step.exits:
                moved: set[Variable] = {to for to, _ in (*way.buffers, *way.numbers)}
                arrivals[way.target].append((step, moved))
                terms += [way.test.condition] if way.test else []
                terms += (term for _, term in way.numbers)
            if step.action is not Action.ENTER:
                for op in step.op, *self.hidden.get(step.op, ()):
                    buffers += (roots[op.operands[i]] for i, _ in self.family.uses.get(op, ()))
            if step.action is Action.RUN:
                step.defines.update(v for v in step.op.results if roots.get(v) is v)
            if step.action in (Action.STOP, Action.ASSERT):
                buffers += dict.fromkeys(roots.values())
            buffers += kept if step.action is Action.RETURN else ()
            numbers = (v for term in terms for v in self._formulas.reached(term))
            for variable in dict.fromkeys((*buffers, *numbers)):
                lookers.setdefault(variable, []).append(step)
        for variable, pending in lookers.items():
            if variable not in roots and not self._is_held(variable):
                continue
            seen = set(pending)
            while pending:
                step = pending.pop()
                step.live.append(variable)
                for earlier, moved in arrivals[step]:
                    if not (earlier in seen or variable in moved or variable in earlier.defines):
                        seen.add(earlier)
                        pending.append(earlier)

    def _is_held(self, variable: Variable) -> bool:
        """Whether a path remembers its value, and doesn't compute it from others."""
        return is_flag(variable) or self._formulas[variable] is None


def _first_op(birth: Value) -> Op | None:
    """For an argument, an op that stands for the start of its block."""
    return birth.owner_block.first if birth.owner_block else None
