"""Tells the faults that really happen from those that only a path of the graph has.

A fault is proven if some op can't run without it, however every unknown test turns out, or if
the function can't run without it on some arguments. So two tests that may be correlated in a way
that we can't see never add up to a warning.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import islice, product
from typing import NamedTuple

from mlir_analysis.bounds.evaluation import is_flag
from mlir_analysis.buffers.exploration import Exploration, Node, Transition
from mlir_analysis.buffers.families import Family
from mlir_analysis.buffers.paths import Paths
from mlir_analysis.buffers.skeleton import Skeleton, Step
from mlir_analysis.buffers.states import Fault, FaultKind
from mlir_analysis.ir.core import Op
from mlir_analysis.ir.terms import full_range, subterms
from mlir_analysis.ir.views import Term, Variable

MANY_TRIPS = 1100
_TRIPS_FOR_INPUTS = 40
_MAX_FAULTS = 24
_MAX_INPUT_CHOICES = 32
_MAX_ANCHORS = 3

Key = tuple[FaultKind, Op]


class Proof(NamedTuple):
    fault: Fault
    given: Mapping[Variable, int]  # The arguments on which it happens, if it needs any.
    route: list[tuple[Step, Transition]]  # From the entry to the fault.


def prove(
    paths: Paths,
    family: Family,
    is_wanted: Callable[[Fault], bool],
    watched: Mapping[Op, Sequence[Term]] | None = None,
) -> list[Proof]:
    """Each try is dearer than the last, and healthy code seldom gets past the first."""
    skeleton = paths.skeleton(family, watched)
    run = paths.explore(skeleton)
    suspects = [key for key, fault in run.faults().items() if is_wanted(fault)][:_MAX_FAULTS]
    suspects += [(FaultKind.WATCHED, op) for op in watched or ()]
    if suspects and paths.stops():
        skeleton = paths.skeleton(family, watched, paths.stops())
        run = paths.explore(skeleton)
    proofs: dict[Key, Proof] = {}

    def try_on(run: Exploration) -> list[Key]:
        met = run.faults()
        for key in suspects:
            # Code often counts on a loop running, so a leak must not need one to be skipped.
            is_excused = key[0] is FaultKind.LEAK and bool(run.given) and run.skips_loop
            is_open = key in met and key not in proofs and not is_excused
            if is_open and (proof := _proof(run, key, paths.function.may_run)):
                proofs[key] = proof
        return [key for key in suspects if key not in proofs]

    if try_on(run) and run.has_widened and not (watched and skeleton.inputs):
        try_on(paths.explore(skeleton, MANY_TRIPS))
    for given in () if watched else _input_choices(skeleton, paths):
        if all(key in proofs for key in suspects) or paths.is_exhausted:
            break
        try_on(paths.explore(skeleton, _TRIPS_FOR_INPUTS, given))
    return list(proofs.values())


def _proof(run: Exploration, key: Key, may_run: Callable[[Op], bool]) -> Proof | None:
    def has_fault(transition: Transition) -> bool:
        return any((fault.kind, fault.op) == key for fault in transition.faults)

    nodes = list(run.nodes.values())
    before: dict[Node, list[tuple[Node, Transition]]] = {node: [] for node in nodes}
    for node in nodes:
        for transition in node.transitions:
            before[transition.target].append((node, transition))
    ends = [node for node in nodes if not node.transitions]
    can_end = _spread(ends, lambda node: (earlier for earlier, _ in before[node]))
    ends += _endless([node for node in nodes if node not in can_end], before, has_fault)
    arrives = _spread([run.entry], lambda n: (t.target for t in n.transitions if not has_fault(t)))
    escapes = _spread(ends, lambda node: (n for n, t in before[node] if not has_fault(t)))
    anchor: Step | None = run.entry.step
    if run.entry in escapes:
        if run.given or run.unfinished:
            return None
        innocent = {node.step for node in arrives & escapes}
        guilty = dict.fromkeys(n.step for n in nodes if n.step not in innocent)
        anchor = next((step for step in islice(guilty, _MAX_ANCHORS) if may_run(step.op)), None)
    if anchor is None or (run.skeleton.is_nested and not may_run(anchor.op)):
        return None
    anchored = [node for node in nodes if node.step is anchor]
    leading = _spread(anchored, lambda node: (earlier for earlier, _ in before[node]))
    route = _route(run.entry, anchor, leading, has_fault)
    fault = next(fault for fault in route[-1][1].faults if (fault.kind, fault.op) == key)
    return Proof(fault, run.given, route)


def _endless(
    trapped: Sequence[Node],
    before: Mapping[Node, Sequence[tuple[Node, Transition]]],
    has_fault: Callable[[Transition], bool],
) -> list[Node]:
    """Of the nodes in loops with no way out, those that can go on for ever without the fault."""
    ways = {node: sum(not has_fault(each) for each in node.transitions) for node in trapped}
    pending = [node for node in trapped if not ways[node]]
    while pending:
        for earlier, transition in before[pending.pop()]:
            if earlier in ways and not has_fault(transition):
                ways[earlier] -= 1
                pending += [] if ways[earlier] else [earlier]
    return [node for node in trapped if ways[node]]


def _spread(starts: Sequence[Node], neighbours: Callable[[Node], Iterable[Node]]) -> set[Node]:
    found, pending = set(starts), list(starts)
    while pending:
        for node in neighbours(pending.pop()):
            if node not in found:
                found.add(node)
                pending.append(node)
    return found


def _route(
    entry: Node, anchor: Step, leading: set[Node], has_fault: Callable[[Transition], bool]
) -> list[tuple[Step, Transition]]:
    """The shortest way to the fault that has passed the anchor, or is `leading` to it."""
    Place = tuple[Node, bool]  # With whether the anchor lies behind.
    came_by: dict[Place, tuple[Place, Transition] | None] = {(entry, False): None}
    pending = deque(came_by)
    while True:
        place = node, is_past = pending.popleft()
        is_past |= node.step is anchor
        for transition in node.transitions:
            if has_fault(transition) and (is_past or transition.target in leading):
                route = [(node.step, transition)]
                while link := came_by[place]:
                    place = link[0]
                    route.append((place[0].step, link[1]))
                return route[::-1]
            if (transition.target, is_past) not in came_by:
                came_by[transition.target, is_past] = place, transition
                pending.append((transition.target, is_past))


def _input_choices(skeleton: Skeleton, paths: Paths) -> Iterator[dict[Variable, int]]:
    """Small numbers, and those around the constants that the paths are decided by."""
    if not skeleton.inputs:
        return
    formulas, constants = paths.formulas, set[int]()
    for variable in skeleton.variables():
        formula = formulas[variable]
        constants.update(_constants(formula) if formula is not None else ())
    for step in skeleton.steps:
        constants.update(n for way in step.exits if way.test for n in _constants(way.test[0]))
    near = sorted({abs(n) + by for n in constants for by in (-1, 0, 1) if 2 < abs(n) + by < 2**20})
    choices = []
    for variable in skeleton.inputs:
        low, high = full_range(variable)
        numbers = [1, 0] if is_flag(variable) else [2, 1, 0, *near, -1]
        choices.append([number for number in numbers if low <= number <= high])
    # Vary few inputs at a time, so that each gets its turn.
    wanted = islice(product(*(range(len(each)) for each in choices)), 4096)
    for picks in sorted(wanted, key=sum)[:_MAX_INPUT_CHOICES]:
        yield {v: each[i] for v, each, i in zip(skeleton.inputs, choices, picks, strict=True)}


def _constants(term: Term) -> list[int]:
    parts = subterms(term)
    offsets = [part.ints[-1] for part in parts if part.kind == "sum"]
    return offsets + [arg for part in parts for arg in part.args if isinstance(arg, int)]
