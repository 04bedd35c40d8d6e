"""Runs a skeleton on every state that it may meet. Each real run is a path of the graph."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

from mlir_analysis.bounds.evaluation import Evaluation, Formulas, is_flag
from mlir_analysis.buffers.aliases import Use, is_allocation, is_parameter, is_select
from mlir_analysis.buffers.skeleton import Action, Exit, Skeleton, Step
from mlir_analysis.buffers.states import Fault, FaultKind, Instance, Path, State, Status
from mlir_analysis.cancellation import checkpoint
from mlir_analysis.ir.control import is_call
from mlir_analysis.ir.core import Op, Value
from mlir_analysis.ir.definition import Trait
from mlir_analysis.ir.terms import full_range, operand_term
from mlir_analysis.ir.views import Apply, Term, Variable

_MAX_FORKS = 6  # Unknown flags that one step tries both ways.


class Outcome(NamedTuple):
    """One way in which a function returns."""

    instances: tuple[Instance, ...]  # Its parameters' buffers among them.
    results: tuple[int | None, ...]  # For each result, which of those it is.
    flags: tuple[int | None, ...]  # For each result, its value if it is a known `i1`.


class Surroundings(Protocol):
    formulas: Formulas

    def spend(self, work: int) -> bool:
        """Whether that much work is still allowed."""

    def is_reader(self, call: Op) -> bool:
        """Whether a call that may read a buffer surely does."""

    def outcomes(self, call: Op, inputs: Sequence[int | None]) -> Sequence[Outcome] | None:
        """For these values of the call's terms. None if we can't follow the callee."""


class Transition(NamedTuple):
    target: Node
    faults: Sequence[Fault]
    way: Exit


@dataclass(eq=False, slots=True)
class Node:
    """A step, about to run in one state. With no transitions, the path ends or is not followed."""

    step: Step
    state: State
    transitions: list[Transition] = field(default_factory=list)


class Exploration:
    def __init__(
        self,
        skeleton: Skeleton,
        around: Surroundings,
        trips: int,
        given: Mapping[Variable, int] | None = None,
        summarises: bool = False,
        counts_memory: bool = False,
        remembers_flags: bool = True,
    ) -> None:
        """A loop's counter is followed for `trips` values. `given` fixes some of the inputs."""
        self.skeleton = skeleton
        self.given = dict(given or {})
        self.outcomes: dict[Outcome, None] = {}
        self.has_widened = False  # Some counter took more values than were followed.
        self.skips_loop = False  # Some counted loop is known to run no iteration.
        self.may_vanish = False  # Some path leaves through an op that we don't know.
        self._around = around
        self._trips = trips
        self._summarises = summarises
        self._max_forks = _MAX_FORKS if remembers_flags else 0
        self._seen_values: dict[Variable, set[int]] = {}
        self._grown: dict[Variable, Apply] = {}
        self._births = set(skeleton.family.births)
        self._roots = skeleton.family.roots
        self._end = Step(Action.STOP, skeleton.entry.op)
        self.entry = Node(skeleton.entry, State())
        self.nodes = {(self.entry.step, self.entry.state): self.entry}
        pending = deque([self.entry])
        while pending and around.spend(pending[0].state.size // 8 + 1):
            checkpoint()
            node = pending.popleft()
            for path, way in self._run(node.step, Path.of(node.state)):
                key = way.target, path.frozen(way.target.live, counts_memory)
                if key not in self.nodes:
                    self.nodes[key] = Node(*key)
                    pending.append(self.nodes[key])
                node.transitions.append(Transition(self.nodes[key], path.faults, way))
        self.unfinished = set(pending)

    def faults(self) -> dict[tuple[FaultKind, Op], Fault]:
        """Those that some path meets. The path may be one that no real run takes."""
        found: dict[tuple[FaultKind, Op], Fault] = {}
        for node in self.nodes.values():
            for transition in node.transitions:
                for fault in transition.faults:
                    found.setdefault((fault.kind, fault.op), fault)
        return found

    # Integers

    def _evaluation(self, path: Path) -> Evaluation:
        known = {**self.given, **path.numbers} if self.given else path.numbers
        return Evaluation(self._around.formulas, known)

    def _decided(self, path: Path, terms: Sequence[Term], forks: int = 0) -> Iterator[Path]:
        """The path, split on the unknown flags that the terms depend on, which it remembers."""
        values = self._evaluation(path)
        unknown = [term for term in terms if values.number(term) is None]
        reached = (v for term in unknown for v in self._around.formulas.reached(term))
        flags = [v for v in reached if is_flag(v) and values.number(v) is None]
        if not flags or forks >= self._max_forks:
            yield path
            return
        for truth in 1, 0:
            fork = path.copy()
            fork.numbers[flags[-1]] = truth
            yield from self._decided(fork, terms, forks + 1)

    def _limited(self, variable: Variable, low: int, high: int) -> Term | None:
        """Its value for the first few trips. After those, at most that it has grown."""
        seen = self._seen_values.setdefault(variable, set())
        if low == high and (low in seen or len(seen) < self._trips):
            seen.add(low)
            return low
        self.has_widened |= low == high
        if not seen or is_flag(variable):
            return None
        if variable not in self._grown:
            self._grown[variable] = Apply("any", (), (min(seen) + 1, full_range(variable)[1]))
        return self._grown[variable] if low >= self._grown[variable].ints[0] else None

    # Steps

    def _run(self, step: Step, path: Path) -> Iterator[tuple[Path, Exit]]:
        op = step.op
        if step.action is Action.ENTER:
            for argument in op.block.args if op.block else ():
                if argument in self._births:
                    path.add(argument, Instance(argument))
            yield from ((path, way) for way in step.exits)
            return
        self._run_hidden(op, path)
        if step.action is Action.BRANCH:
            self._apply_uses(op, path)
            yield from self._branch(step, path)
        elif step.action is Action.RETURN:
            yield from ((each, Exit(self._end)) for each in self._return(step, path))
        elif step.action is Action.ASSERT:
            for each in self._decided(path, step.terms):
                if self._evaluation(each).number(step.terms[0]) != 0:
                    yield from ((each, way) for way in step.exits)
        elif step.action is Action.STOP:
            self.may_vanish |= op.has(Trait.UNMODELLED)
        else:
            for each in self._decided(path, step.terms) if step.terms else [path]:
                for after in self._execute(step, each):
                    yield after, step.exits[0] if step.exits else Exit(self._end)

    def _branch(self, step: Step, start: Path) -> Iterator[tuple[Path, Exit]]:
        tests = [way.test.condition for way in step.exits if way.test]
        passed = [term for way in step.exits for to, term in way.numbers if is_flag(to)]
        for path in self._decided(start, tests + passed) if tests or passed else [start]:
            values = self._evaluation(path)
            ways = _possible_exits(step.exits, values.number)
            if step.op.definition.loop and [way.edge and way.edge.target for way in ways] == [None]:
                self.skips_loop = True
            for way in ways:
                taken = path.copy()
                for receiver, root in way.buffers:
                    taken.rename(receiver, path.names.get(root) if root else None)
                for variable, term in way.numbers:
                    number = self._limited(variable, *values.of(term))
                    taken.numbers.pop(variable, None)
                    taken.numbers.update({} if number is None else {variable: number})
                scope = step.op.parent if step.op.has(Trait.TERMINATOR) else None
                if scope and scope.has(Trait.STACK_SCOPE) and not step.op.successors:
                    _leave_scope(scope, taken)
                yield taken, way

    def _return(self, step: Step, start: Path) -> Iterator[Path]:
        op = step.op
        for path in self._decided(start, step.terms):
            results = tuple(self._number_of(path, value) for value in op.operands)
            if self._summarises:
                values = self._evaluation(path)
                flags = (
                    values.number(operand_term(v)) if is_flag(v) else None for v in op.operands
                )
                self.outcomes[Outcome(tuple(path.instances), results, tuple(flags))] = None
            for number in results:
                if number is not None:
                    path.touch(number, op)
                    path.share(number)
            yield path

    def _execute(self, step: Step, path: Path) -> Iterator[Path]:
        op, values = step.op, self._evaluation(path)
        numbers = [values.number(term) for term in step.terms]
        if op in self.skeleton.watched and numbers[:1] == [1]:
            path.faults.append(Fault(FaultKind.WATCHED, op, numbers=tuple(numbers[1:])))
        if is_select(op) and op.result in self._roots:
            for arm in op.operands[1:] if numbers[0] is None else [op.operands[2 - numbers[0]]]:
                chosen = path.copy()
                chosen.rename(op.result, self._number_of(path, arm))
                yield chosen
            return
        outcomes = self._around.outcomes(op, numbers) if is_call(op) else None
        if outcomes is not None and self._can_apply(op, path):
            for _, number, use in self._used(op, path):
                if use.escapes:
                    path.share(number)
            yield from (self._after_call(op, path.copy(), outcome) for outcome in outcomes)
            return
        if op.definition.frees_if and op in self.skeleton.family.uses:
            self._free_unless_spared(op, path, numbers)
        else:
            self._apply_uses(op, path)
        for result in op.results:
            if result in self._births:
                path.add(result, Instance(result, is_new=is_allocation(op)))
        yield path

    # Buffers

    def _number_of(self, path: Path, value: Value) -> int | None:
        root = self._roots.get(value)
        return None if root is None else path.names.get(root)

    def _used(self, op: Op, path: Path) -> list[tuple[int, int, Use]]:
        """The operands that hold a known buffer: the index, the buffer's number, and the use."""
        uses = self.skeleton.family.uses.get(op, ())
        numbered = ((i, self._number_of(path, op.operands[i]), use) for i, use in uses)
        return [(index, number, use) for index, number, use in numbered if number is not None]

    def _touch(self, path: Path, number: int, op: Op) -> None:
        path.touch(number, op)
        if self._summarises and path.instances[number].status is Status.LIVE:
            path.instances[number] = path.instances[number]._replace(is_touched=True)

    def _apply_uses(self, op: Op, path: Path) -> None:
        for _, number, use in self._used(op, path):
            if is_call(op) and (use.frees or use.flows):
                path.lose(number)
            elif use.frees:
                path.free(number, op)
            elif (use.reads or use.writes) and _surely_accesses(op, self._around):
                self._touch(path, number, op)
            if use.escapes:
                path.share(number)
                # A test of its address, say, may rule out paths that look possible to us.
                if any(map(self.skeleton.is_wanted, op.results)):
                    path.lose(number)

    def _run_hidden(self, holder: Op, path: Path) -> None:
        for op in self.skeleton.hidden.get(holder, ()):
            for _, number, use in self._used(op, path):
                if use.frees or use.escapes or use.flows or use.returns:
                    path.lose(number)
                elif (
                    op.definition.accessed and op.parent is holder and holder.definition.structured
                ):
                    self._touch(path, number, op)

    def _free_unless_spared(self, op: Op, path: Path, conditions: Sequence[int | None]) -> None:
        assert op.definition.frees_if is not None
        indices = [index for index, use in self.skeleton.family.uses[op] if use.frees]
        wishes: dict[int | None, list[int | None]] = {}
        for index, condition in zip(indices, conditions, strict=False):
            wishes.setdefault(self._number_of(path, op.operands[index]), []).append(condition)
        spared = [self._number_of(path, value) for value in op.group(op.definition.frees_if[1])]

        def is_wished(number: int) -> int | None:
            return (
                1 if 1 in wishes.get(number, ()) else None if None in wishes.get(number, ()) else 0
            )

        def is_unique(number: int | None) -> bool:
            """Whether no name but those that we follow can hold it."""
            instance = None if number is None else path.instances[number]
            return instance is not None and instance.is_new and not instance.is_shared

        for result, number in zip(op.results, spared, strict=False):
            if number is not None and is_unique(number) and (wish := is_wished(number)) is not None:
                path.numbers[result] = wish
        for number in wishes:
            if number is None or number in spared or is_wished(number) == 0:
                continue
            if is_wished(number) and (is_unique(number) or all(map(is_unique, spared))):
                path.free(number, op)
            else:
                path.lose(number)

    def _can_apply(self, call: Op, path: Path) -> bool:
        """A summary takes the parameters to be different buffers."""
        used = self._used(call, path)
        are_distinct = len({number for _, number, _ in used}) == len(used)
        return are_distinct or not any(use.frees for _, _, use in used)

    def _after_call(self, call: Op, path: Path, outcome: Outcome) -> Path:
        ours: dict[int, int | None] = {}
        for theirs, instance in enumerate(outcome.instances):
            if not is_parameter(instance.birth):
                continue
            number = ours[theirs] = self._number_of(path, call.operands[instance.birth.index])
            if number is None:
                continue
            if instance.is_touched:
                self._touch(path, number, call)
            if instance.status is Status.FREED:
                path.free(number, call)
            elif instance.status is Status.UNKNOWN:
                path.lose(number)
            if instance.is_shared:
                path.share(number)
        for result, returned, flag in zip(call.results, *outcome[1:], strict=False):
            if flag is not None:
                path.numbers[result] = flag
            if returned is not None and returned in ours:
                if result in self._roots:
                    path.rename(result, ours[returned])
            elif result in self._births:
                made = None if returned is None else outcome.instances[returned]
                path.add(result, _received(result, made, outcome.results.count(returned) > 1))
        return path


def _received(result: Value, made: Instance | None, has_twin: bool) -> Instance:
    """What a caller knows of a returned buffer that it didn't pass."""
    if made is None:
        return Instance(result)
    if made.is_on_stack:
        return Instance(result, status=Status.FREED, ended_by=result.op)
    # The callee answers for what it has freed. Two results of one buffer may be in two families.
    status = Status.LIVE if made.status is Status.LIVE and not has_twin else Status.UNKNOWN
    return Instance(result, made.is_new, made.is_shared, status)


def _surely_accesses(op: Op, around: Surroundings) -> bool:
    return around.is_reader(op) if is_call(op) else not op.has(Trait.HINT)


def _possible_exits(exits: Sequence[Exit], number: Callable[[Term], int | None]) -> list[Exit]:
    possible = []
    for way in exits:
        value = number(way.test.condition) if way.test else None
        if way.test and value == way.test.truth:
            return [way]
        if value is None:
            possible.append(way)
    return possible


def _leave_scope(scope: Op, path: Path) -> None:
    def ends_here(birth: Value) -> bool:
        maker = birth.made_with(Trait.ON_STACK)
        return maker is not None and maker.enclosing(Trait.STACK_SCOPE) is scope

    for number, instance in enumerate(path.instances):
        if ends_here(instance.birth) and instance.status is Status.LIVE:
            path.end(number, scope)
    path.unnamed = frozenset(pair for pair in path.unnamed if not ends_here(pair[0]))
