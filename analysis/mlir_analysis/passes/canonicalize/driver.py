"""The worklist: an op is looked at again only when its operands or its uses change."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterable, Sequence
from typing import TypeAlias

from mlir_analysis.cancellation import checkpoint
from mlir_analysis.dialects.emit import Emitter
from mlir_analysis.ir.base import Attribute
from mlir_analysis.ir.control import is_masked
from mlir_analysis.ir.core import Block, Op, Value
from mlir_analysis.ir.definition import Trait
from mlir_analysis.ir.interfaces import effects
from mlir_analysis.ir.views import Index

Pattern: TypeAlias = Callable[["Rewriter", Op], None]


class Rewriter:
    def __init__(self, name: str, pattern_for: Callable[[Op], Pattern | None]) -> None:
        self._name = name
        self._pattern_for = pattern_for
        self._changed = False
        self._queue: deque[Op] = deque()
        self._queued: set[Op] = set()
        self._erased: set[Op] = set()
        self._constants: dict[tuple[Block, Attribute], Op] = {}

    def run(self, function: Op) -> bool:
        ops = function.walk()[1:]
        constants = [op for op in ops if _is_shared_constant(op)]
        for op in constants:
            self._share(op)
        self._gather([op for op in constants if op not in self._erased])
        self.revisit(ops)
        while self._queue:
            checkpoint()
            op = self._queue.popleft()
            self._queued.remove(op)
            if op not in self._erased:
                self._visit(op)
        return self._changed

    def _visit(self, op: Op) -> None:
        if _is_dead(op):
            self.erase(op)
        elif _is_shared_constant(op):
            if self._share(op):
                self._gather([op])
        elif not is_masked(op) and (pattern := self._pattern_for(op)):
            pattern(self, op)

    def _share(self, op: Op) -> bool:
        """Replace a constant by an equal one. True if it is the first of its kind instead."""
        key = _home(op), op.attrs["value"]
        first = self._constants.get(key)
        if first is None or first in self._erased:
            self._constants[key] = op
            return True
        if first is not op:
            self.replace(op, first.results)
        return False

    def _gather(self, constants: list[Op]) -> None:
        """Put constants among those that open their function, keeping their order."""
        last: dict[Block, Op] = {}
        for op in constants:
            home = _home(op)
            place = last[home].next if home in last else home.first
            if place is not op:
                op.detach()
                home.insert(op, place)
                self._changed = True
            last[home] = op

    def revisit(self, ops: Iterable[Op | None]) -> None:
        for op in ops:
            if op is not None and op not in self._queued:
                self._queued.add(op)
                self._queue.append(op)

    def before(self, op: Op) -> Emitter:
        return Emitter.before(op, self._name)

    def after(self, op: Op) -> Emitter:
        return Emitter.after(op, self._name)

    def replace(self, op: Op, values: Sequence[Index]) -> None:
        emit = self.before(op)
        for old, new in zip(op.results, map(emit.index, values), strict=True):
            if not new.name and "#" not in old.name:
                new.name = old.name
            self.redirect(old, new)
        self.erase(op)

    def redirect(self, old: Value, new: Value) -> None:
        self.revisit(old.users)
        old.replace_uses(new)
        self.touch(new.op)

    def touch(self, op: Op | None) -> None:
        """Note that an op is new or changed, as may be the ops that give it its operands."""
        self._changed = True
        if op is not None:
            self.revisit([*(value.op for value in op.operands), op])

    def erase(self, op: Op) -> None:
        inside = op.walk()
        self._erased.update(inside)
        self.revisit(value.op for inner in inside for value in inner.operands)
        parent = op.parent
        if parent is not None and _may_be_idle(parent) and op.block and op.prev is None:
            self.revisit([parent] if op.next is op.block.last else [])
        op.erase()
        self._changed = True


def _home(op: Op) -> Block:
    """The entry block of the nearest region that a constant can't be moved out of."""
    holder = op.parent
    while (
        holder is not None and not holder.has(Trait.ISOLATED | Trait.UNMODELLED) and holder.parent
    ):
        op, holder = holder, holder.parent
    assert op.block is not None and op.block.region is not None
    return op.block.region.blocks[0]


def _is_shared_constant(op: Op) -> bool:
    return op.kind == "arith.constant"


def _may_be_idle(op: Op) -> bool:
    """Whether it does nothing, and surely ends, if the ops inside it do nothing."""
    return op.has(Trait.RECURSIVE) and op.has(Trait.SINGLE_BLOCK) and not op.has(Trait.IMPORTED)


def _is_dead(op: Op) -> bool:
    for result in op.results:
        if result.users:
            return False
    if (not op.results and not _may_be_idle(op)) or op.has(Trait.TERMINATOR):
        return False
    found = effects(op)
    if found.unknown or found.writes or is_masked(op):
        return False
    return not any(inner.has(Trait.KEPT) for inner in op.walk())
