"""Follows an empty tensor forward, through the ops that keep its buffer, to where it is inserted.

The toolchains walk backward from each insert. Going forward finds the same pairs, and costs
only what one empty reaches.
"""

from __future__ import annotations

from typing import NamedTuple

from mlir_analysis.ir.bufferization import Alias, bufferization_of, is_tensor
from mlir_analysis.ir.control import callee_name, is_call
from mlir_analysis.ir.core import Op, Value
from mlir_analysis.ir.definition import Trait
from mlir_analysis.ir.types import UNKNOWN
from mlir_analysis.passes.framework import Symbols
from mlir_analysis.passes.hoisting import position
from mlir_analysis.passes.one_shot.model import Model, handed_on
from mlir_analysis.settings import Target

_MODEL = Model()
_MAX_BACKWARD = 32


class Link(NamedTuple):
    """A value that shares the empty's buffer, and the one that it takes over from."""

    value: Value
    definite: bool  # False where another tensor may be chosen instead.
    previous: Link | None


class Route(NamedTuple):
    """From one use of an empty to one op that inserts the result."""

    user: Op
    operand: int
    insert: Op
    last: Link | None  # None if the empty itself is inserted.
    reshape: Op | None  # The first op at which a backward search would stop.

    @property
    def use(self) -> tuple[Op, int]:
        return self.user, self.operand

    def links(self) -> list[Link]:
        found, link = [], self.last
        while link is not None:
            found.append(link)
            link = link.previous
        return found[::-1]

    def is_followed_by(self, target: Target) -> bool:
        """IREE's pass works on one function at a time."""
        makers = (link.value.op for link in self.links() if link.value.op)
        return target.toolchain.follows_calls or not any(map(is_call, makers))

    def choices(self) -> list[Value]:
        """The values on the way that may be another tensor altogether."""
        return [link.value for link in self.links() if not link.definite]


class Routes(NamedTuple):
    routes: list[Route]  # In the text order of their inserts, then of their users.
    reshaped: list[Route]  # Those that no toolchain follows.
    stored: set[tuple[Op, int]]  # Uses whose result IREE writes to an output of the dispatch.
    unknown: set[tuple[Op, int]]  # Uses whose result an op that we can't read may insert.


def stores_output(op: Op) -> bool:
    """Whether it writes a tensor to an output of a dispatch."""
    return bufferization_of(op).load_back is not None


def trace(empty: Op, symbols: Symbols | None = None) -> Routes:
    """With `symbols`, it also follows calls that return their operand's buffer."""
    found = Routes([], [], set(), set())
    for use in empty.result.uses():
        _trace_use(use, found, symbols)
    if len(found.routes) > 1:
        found.routes.sort(key=lambda route: (position(route.insert), position(route.user)))
    return found


def _trace_use(first: tuple[Op, int], found: Routes, symbols: Symbols | None) -> None:
    empty = first[0].operands[first[1]]
    seen: set[Value] = set()
    pending: list[tuple[Op, int, Link | None, Op | None]] = [(*first, None, None)]
    while pending:
        op, index, link, reshape = pending.pop()
        value = op.operands[index]
        if index == 0 and (op.definition.inserts or stores_output(op)):
            if stores_output(op):
                found.stored.add(first)
            if op.operands[1] is not empty:
                (found.reshaped if reshape else found.routes).append(
                    Route(*first, op, link, reshape)
                )
            continue
        if is_call(op) and _MODEL.covers(op):
            alias = _returned(op, index, symbols) if symbols and is_tensor(value) else None
        else:
            alias = buffer_successor(op, index) if op.kind and is_tensor(value) else None
        if alias is None:
            if _may_hide_an_insert(op):
                found.unknown.add(first)
        elif alias.value not in seen:
            result = alias.value
            seen.add(result)
            if reshape is None and result.type is not value.type and not op.has(Trait.CAST):
                reshape = op
            link = Link(result, alias.definite, link)
            for user, position_there in result.uses():
                pending.append((user, position_there, link, reshape))


def empties_behind(value: Value) -> list[Op]:
    """The empties that a tensor may have been computed in, within a short walk backward."""
    seen = [value]
    for current in seen:
        if len(seen) < _MAX_BACKWARD and current.op is not None:
            for source in _MODEL.sources(current):
                if (source.equivalent or source.op.has(Trait.CARRIES)) and source.value not in seen:
                    seen.append(source.value)
    return [op for current in seen if (op := current.made_with(Trait.EMPTY))]


def _may_hide_an_insert(op: Op) -> bool:
    if op.has(Trait.CARRIES):
        return any(map(_MODEL.is_foreign, op.walk()))
    if not _MODEL.is_foreign(op) and not is_call(op):
        return False
    stores = op.name.startswith("iree") or "store" in op.name
    return stores or any(is_tensor(result) or result.type is UNKNOWN for result in op.results)


def buffer_successor(op: Op, index: int) -> Alias | None:
    """The value that is in the same buffer as this operand, if all is done in place."""
    if op.definition.structured:  # Spares working out what the payload reads.
        slot = index - len(op.operands) + len(op.results)
        return Alias(op.results[slot]) if slot >= 0 else None

    for alias in _MODEL.role(op, index).aliases:
        if alias.equivalent:
            return alias
        if op.has(Trait.CARRIES) and _loop_keeps_buffer(op, alias.value.index):
            return Alias(alias.value)
    return None


def _returned(call: Op, index: int, symbols: Symbols) -> Alias | None:
    name = callee_name(call)
    callee = symbols.symbol(name) if name else None
    blocks = callee.regions[0].blocks if callee and callee.regions else []
    last = blocks[0].last if len(blocks) == 1 else None
    if last is None or not last.has(Trait.RETURN) or index >= len(blocks[0].args):
        return None
    for returned, result in zip(last.operands, call.results, strict=False):
        if is_tensor(returned) and _comes_from(returned, blocks[0].args[index]):
            return Alias(result)
    return None


def _loop_keeps_buffer(loop: Op, slot: int) -> bool:
    kept = [
        argument is not None and _comes_from(terminator.operands[index], argument)
        for terminator, index, position, argument in (
            handed_on(loop) if _MODEL.covers(loop) else ()
        )
        if position == slot
    ]
    return len(kept) == len(loop.regions) and all(kept)


def _comes_from(value: Value, argument: Value) -> bool:
    seen, pending = {value}, [value]
    while pending:
        value = pending.pop()
        if value is argument:
            continue
        sources = _MODEL.sources(value) if value.op is not None else []
        for source in sources:
            is_loop = source.op.has(Trait.CARRIES)
            if not (source.equivalent or (is_loop and _loop_keeps_buffer(source.op, value.index))):
                return False
            if source.value not in seen:
                seen.add(source.value)
                pending.append(source.value)
        if not sources:
            return False
    return True
