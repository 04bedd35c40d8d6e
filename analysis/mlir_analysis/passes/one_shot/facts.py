"""The result of the analysis, as rules, hover, other passes and the rewrite read it."""

from __future__ import annotations

from collections.abc import Iterator
from enum import Enum
from functools import cached_property
from typing import NamedTuple

from mlir_analysis.ir.bufferization import bufferization_of
from mlir_analysis.ir.control import is_call, is_uncounted_loop
from mlir_analysis.ir.core import Op, Value
from mlir_analysis.ir.definition import Trait
from mlir_analysis.passes.one_shot.calls import Callees, declared_access
from mlir_analysis.passes.one_shot.graph import Tensor, TensorGraph, Use
from mlir_analysis.passes.one_shot.in_place import Copy, InPlaceAnalysis
from mlir_analysis.passes.one_shot.model import Model, Summary, handed_on
from mlir_analysis.passes.one_shot.obstacles import find_obstacle
from mlir_analysis.passes.skip import Skip


class RejectedYield(NamedTuple):
    """A loop hands on a tensor that is not in the buffer of the matching argument."""

    op: Op
    operand: int
    argument: Value | None  # None if the block has no argument in that position.
    root: Value  # The first value of the buffer that is handed on instead.
    copy: Copy | None  # The out-of-place operand that made that buffer, if one did.


class Storage(Enum):
    ARGUMENT = "argument"
    CONSTANT = "constant"
    ALLOCATION = "allocation"  # The op that defines the value makes a new buffer.
    COPY = "copy"  # It does so because an operand is out of place.
    EXTERNAL = "external"  # A memref, a binding, or a value from outside the fragment.


class Home(NamedTuple):
    """A buffer, named by the first value that lives in it."""

    root: Value
    storage: Storage
    whole: bool  # False if the tensor asked about may be only a part of it.


class Facts:
    """With `upstream`, what MLIR's one-shot analysis decides; without, what our rewrite does."""

    def __init__(self, function: Op, callees: Callees, upstream: bool = True) -> None:
        self.function = function
        self.callees = callees
        self.model = Model(callees.upstream if upstream else callees.lowered, upstream)
        self.graph = TensorGraph(function, self.model)
        self.unknown_op = self.graph.unknown_op  # If there is one, nothing was decided.
        self._analysis = None if self.unknown_op else InPlaceAnalysis(self.graph)
        self.copies: list[Copy] = self._analysis.copies if self._analysis else []
        self._copy_at = {(copy.op, copy.operand): copy for copy in self.copies}
        self._first: dict[Value, Value] = {}  # The first value of each value's whole buffer.
        self._steady: set[Value] = set()
        if self._analysis:
            self._find_equivalents()

    @property
    def steps(self) -> int:
        """How much work the search for conflicts took."""
        return self._analysis.conflicts.steps if self._analysis else 0

    def copy_at(self, op: Op, operand: int) -> Copy | None:
        return self._copy_at.get((op, operand))

    def is_in_place(self, op: Op, operand: int) -> bool:
        return (op, operand) not in self._copy_at

    def are_equivalent(self, a: Value, b: Value) -> bool:
        """Whether both are always the whole of one buffer."""
        return self._first.get(a, a) is self._first.get(b, b)

    def first_value(self, value: Value) -> Value:
        """The earliest value that is always the whole of the same buffer."""
        return self._first.get(value, value)

    def may_alias(self, a: Value, b: Value) -> bool:
        tensors, analysis = self.graph.tensors, self._analysis
        return analysis is None or analysis.set_of(tensors[a]) is analysis.set_of(tensors[b])

    def is_steady(self, result: Value) -> bool:
        """Whether every iteration keeps this result of a loop in one buffer."""
        return result in self._steady

    @cached_property
    def rejected_yields(self) -> list[RejectedYield]:
        found = []
        for op, _ in self.graph.ops if self._analysis else ():
            for terminator, index, _position, argument in handed_on(op):
                value = terminator.operands[index]
                if value not in self.graph.tensors:
                    continue
                root = self._first.get(value, value)
                if root is not argument and not self._is_in_doubt(value):
                    sources = self.graph.tensors[root].sources
                    copies = (self.copy_at(use.op, use.index) for use in sources)
                    copy = next(filter(None, copies), None)
                    found.append(RejectedYield(terminator, index, argument, root, copy))
        return found

    def can_materialize(self, found: RejectedYield) -> bool:
        """Whether upstream accepts a write to the loop's argument just before the terminator.

        It refuses if the write would spoil a read were any one operand in place.
        """
        tensors, operands = self.graph.tensors, found.op.operands
        value, argument = operands[found.operand], found.argument
        if self._analysis is None or argument is None or value.type is not argument.type:
            return False
        tied = _always_aliased([tensors[argument]])
        near = [a for tensor in tied for use in tensor.uses for a in use.aliases]
        near += [use.tensor for tensor in tied for use in tensor.sources]
        exposed = tied | _always_aliased(near)
        others = (v for i, v in enumerate(operands) if i != found.operand and v in tensors)
        if any(tensors[v] in exposed or self.may_alias(v, argument) for v in others):
            return False
        # What comes from outside the loop may be read again in the next iteration.
        start = tensors[argument].position
        if any(o.position < start for tensor in exposed for o in self.graph.origins_of(tensor)):
            return False
        is_same = self._analysis.conflicts.is_same_buffer
        return tensors[value] not in exposed or is_same(tensors[value], tensors[argument])

    def homes(self, value: Value) -> list[Home]:
        """The buffers that a tensor may live in; several if a branch chooses. Empty if unknown."""
        if self._analysis is None or value not in self.graph.tensors:
            return []
        found: dict[Value, Home] = {}
        pending, seen = [(self.graph.tensors[value], True)], {value}
        while pending:
            tensor, whole = pending.pop()
            sources = self._suppliers(tensor)
            if not sources or not all(use.in_place for use in sources):
                storage = Storage.COPY if sources else self._storage(tensor.value)
                found[tensor.value] = Home(tensor.value, storage, whole)
            for use in reversed(sources):
                if use.in_place and use.tensor.value not in seen:
                    seen.add(use.tensor.value)
                    is_part = use.op.definition.extracts_from is not None
                    pending.append((use.tensor, whole and not is_part))
        return list(found.values())

    @cached_property
    def lowered(self) -> Facts:
        """The decisions of our own rewrite."""
        return Facts(self.function, self.callees, False) if self.model.upstream else self

    @cached_property
    def summary(self) -> Summary | None:
        """What callers may rely on. None if the function is recursive or was not analysed."""
        analysis, tensors = self._analysis, self.graph.tensors
        if analysis is None or not self.function.regions or not self.function.regions[0].blocks:
            return None
        if self.model.upstream:
            if any(map(self.callees.leads_to_cycle, self._calls_on_tensors())):
                return None
        elif any(map(self.callees.calls_back, self.graph.calls)):
            return None
        arguments = [tensors[a] for a in self.function.body.args if a in tensors]
        reads, writes = set(), set()
        for argument in arguments:
            position = argument.value.index
            actual = argument.is_read, bool(analysis.set_of(argument).writes.items)
            declared = declared_access(self.function, position) if self.model.upstream else None
            is_read, is_written = declared or actual
            reads.update([position] * is_read)
            writes.update([position] * is_written)
        exits = [op for op, _ in self.graph.ops if op.has(Trait.RETURN)]
        returns: set[tuple[int, int]] = set()
        equivalent: set[tuple[int, int]] = set()
        for index, values in enumerate(zip(*(op.operands for op in exits), strict=False)):
            if values[0] not in tensors:
                continue
            if self.model.upstream:
                shared = [
                    a.value for a in arguments if any(self.may_alias(a.value, v) for v in values)
                ]
            else:
                shared = self._lenders(values)
                # Two results in one buffer would alias even where the operand is out of place.
                lent = {argument for argument, _ in returns}
                shared = [] if any(a.index in lent for a in shared) else shared
            returns.update((argument.index, index) for argument in shared)
            equivalent.update(
                (a.index, index) for a in shared if all(self.are_equivalent(a, v) for v in values)
            )
        return Summary(
            frozenset(reads), frozenset(writes), frozenset(returns), frozenset(equivalent)
        )

    @cached_property
    def is_in_doubt(self) -> bool:
        """Whether an op that we can't read may change what the function does to its arguments."""
        calls = self._calls_on_tensors()
        is_foreign = any(self.model.is_foreign(op) for op, _ in self.graph.ops)
        return (
            self.unknown_op is not None or is_foreign or any(map(self.callees.is_in_doubt, calls))
        )

    @cached_property
    def covers_every_op(self) -> bool:
        return all(self.model.covers(op) for op, _ in self.graph.ops)

    @cached_property
    def obstacle(self) -> Skip | None:
        """What keeps our rewrite away from the function."""
        return self.lowered.obstacle if self.model.upstream else find_obstacle(self.graph)

    def _calls_on_tensors(self) -> Iterator[Op]:
        return (op for op, _ in self.graph.ops if is_call(op))

    def _is_in_doubt(self, value: Value) -> bool:
        if not self.is_in_doubt:
            return False
        makers = (home.root.op for home in self.homes(value))
        return any(call and is_call(call) and self.callees.is_in_doubt(call) for call in makers)

    def _lenders(self, values: tuple[Value, ...]) -> list[Value]:
        """The arguments that these values are views of; empty if one may be a new buffer."""
        found, pending, seen = [], [self.graph.tensors[v] for v in values], set(values)
        while pending:
            tensor = pending.pop()
            value, op = tensor.value, tensor.value.op
            if value.owner_block is self.function.body:
                found.append(value)
                continue
            allocates = op is not None and (
                bufferization_of(op).may_copy
                or (op.has(Trait.CARRIES) and value not in self._steady)
                or (is_call(op) and self.callees.fixes_layouts(op))
            )
            if allocates or not tensor.sources or not all(u.in_place for u in tensor.sources):
                return []
            for use in tensor.sources:
                if use.tensor.value not in seen:
                    seen.add(use.tensor.value)
                    pending.append(use.tensor)
        return found

    def _suppliers(self, tensor: Tensor) -> list[Use]:
        """Its sources; for a loop's argument, the operand that it starts as."""
        block = tensor.value.owner_block
        loop = block.parent if block else None
        if block is None or loop is None or not loop.has(Trait.CARRIES):
            return tensor.sources
        index = len(loop.operands) - len(block.args) + tensor.value.index
        start = self.graph.tensors.get(loop.operands[index]) if index >= 0 else None
        return [u for u in start.uses if u.op is loop and u.index == index] if start else []

    def _storage(self, value: Value) -> Storage:
        if value.op is None:
            return Storage.ARGUMENT if value.owner_block else Storage.EXTERNAL
        if bufferization_of(value.op).external:
            return Storage.EXTERNAL
        return Storage.CONSTANT if value.op.has(Trait.CONSTANT) else Storage.ALLOCATION

    def _find_equivalents(self) -> None:
        first, tensors = self._first, self.graph.tensors
        for op, _ in self.graph.ops:
            is_loop = op.has(Trait.CARRIES) and self.model.covers(op)
            if is_loop:
                self._find_steady(op)
            for result in op.results:
                roots = set()
                for use in tensors[result].sources if result in tensors else ():
                    same = result in self._steady if is_loop else _is_equivalent(use, result)
                    value = use.tensor.value
                    roots.add(first.get(value, value) if same and use.in_place else result)
                if len(roots) == 1:
                    first[result] = roots.pop()

    def _find_steady(self, loop: Op) -> None:
        steady = {result.index for result in loop.results if result in self.graph.tensors}
        for terminator, index, position, argument in handed_on(loop):
            if argument is None or not self.are_equivalent(terminator.operands[index], argument):
                steady.discard(position)
        if is_uncounted_loop(loop):
            inits = loop.operands
            steady = {i for i in steady if i < len(inits) and inits[i].type is loop.results[i].type}
        self._steady.update(loop.results[i] for i in steady)


def _always_aliased(tensors: list[Tensor]) -> set[Tensor]:
    """With all that operands which must be in place tie to them."""
    found, pending = set(tensors), list(tensors)
    while pending:
        tensor = pending.pop()
        for use in tensor.uses + tensor.sources:
            if use.role.must_be_in_place:
                fresh = {use.tensor, *use.aliases} - found
                found |= fresh
                pending += fresh
    return found


def _is_equivalent(use: Use, value: Value) -> bool:
    return any(alias.value is value and alias.equivalent for alias in use.role.aliases)
