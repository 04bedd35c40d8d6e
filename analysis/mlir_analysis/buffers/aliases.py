"""Follows a buffer through views, selects, branches, loops and calls, ignoring their order."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from mlir_analysis.ir.attributes import SymbolRefAttr
from mlir_analysis.ir.bufferization import bufferization_of
from mlir_analysis.ir.control import edges, is_call, running_regions
from mlir_analysis.ir.core import Op, Value
from mlir_analysis.ir.definition import Trait
from mlir_analysis.ir.interfaces import underlying_buffer, viewed_buffer
from mlir_analysis.ir.types import MemRefType
from mlir_analysis.ir.views import Edge

MAX_CALL_DEPTH = 6
_MAX_HANDED_ON = 100  # A buffer with more names that may be another's is taken to escape.
# The functions of MLIR's runner utilities that only read the buffers that they are given.
_READERS = ("printMemref", "verifyMemRef")

FindSymbol = Callable[[str], Op | None]


class Use(NamedTuple):
    """What an op may do with the buffer in one operand."""

    reads: bool = False
    writes: bool = False
    frees: bool = False
    escapes: bool = False  # Code that we can't follow may keep it, and do anything with it.
    returns: bool = False
    views: Sequence[Value] = ()  # These are always the same memory.
    flows: Sequence[Value] = ()  # These are the same memory on some paths.


_ESCAPE = Use(escapes=True)


@dataclass
class Reach:
    """All that may happen to one buffer."""

    # Each value that may name it, with whether it is sure to be this buffer and no other.
    values: dict[Value, bool]
    uses: list[tuple[Op, int, Use]] = field(default_factory=list)

    @property
    def escapes(self) -> bool:
        return any(use.escapes or use.returns for _, _, use in self.uses)


def is_buffer(value: Value) -> bool:
    return type(value.type) is MemRefType


def is_allocation(op: Op) -> bool:
    is_new = op.has(Trait.ALLOCATES) and not op.has(Trait.UNMODELLED)
    return is_new and len(op.results) == 1 and is_buffer(op.result)


def is_parameter(value: Value) -> bool:
    owner = value.owner if value.op is None else None
    return owner is not None and owner.has(Trait.FUNCTION) and value.owner_block is owner.body


def is_select(op: Op) -> bool:
    return op.definition.operation == "select"


def known_edges(op: Op) -> list[Edge] | None:
    """The op's edges, unless an op that we don't know ends one of its blocks."""
    if op.has(Trait.UNMODELLED):
        return None
    for region in running_regions(op):
        for block in region.blocks:
            last = block.last
            if last is None or not last.has(Trait.TERMINATOR) or last.has(Trait.UNMODELLED):
                return None
    return edges(op)


class Aliases:
    """Remembers what it is asked: make a new one after changing IR."""

    def __init__(self, find_symbol: FindSymbol = lambda name: None) -> None:
        self._find_symbol = find_symbol
        self._edges: dict[Op, list[Edge] | None] = {}
        self._reaches: dict[Value, Reach] = {}
        self._calling: list[Op] = []

    def edges(self, op: Op) -> list[Edge] | None:
        if op not in self._edges:
            self._edges[op] = known_edges(op)
        return self._edges[op]

    def edges_from(self, op: Op) -> list[Edge] | None:
        """Where control goes from a terminator, or from the start of an op with regions."""
        holder = op.parent if op.has(Trait.TERMINATOR) and not op.successors else op
        known = self.edges(holder) if holder else None
        return None if known is None else [edge for edge in known if edge.op is op]

    def callee(self, op: Op) -> Op | None:
        """The function that a call names, if it is beside the caller."""
        name = op.attrs.get(op.definition.callee or "") if is_call(op) else None
        if not isinstance(name, SymbolRefAttr) or len(name.path) != 1:
            return None
        found = self._find_symbol(name.path[0])
        is_known = found is not None and found.has(Trait.FUNCTION) and found.kind and found.regions
        return found if is_known else None

    def reach(self, root: Value) -> Reach:
        if root not in self._reaches:
            found, pending, handed = Reach({root: True}), [root], 0
            while pending:
                value = pending.pop()
                handed += not found.values[value]
                if handed > _MAX_HANDED_ON:
                    found.uses += ((user, index, _ESCAPE) for user, index in root.uses())
                    break
                for user, index in value.uses():
                    use = self.use(user, index)
                    found.uses.append((user, index, use))
                    for alias in (*use.views, *use.flows):
                        if alias not in found.values:
                            found.values[alias] = found.values[value] and alias in use.views
                            pending.append(alias)
            self._reaches[root] = found
        return self._reaches[root]

    def use(self, op: Op, index: int) -> Use:
        definition = op.definition
        if op.has(Trait.SHAPE_ONLY):
            return Use()
        if op.has(Trait.RETURN):
            return Use(returns=True)
        if is_select(op):
            return Use(flows=op.results)
        if is_call(op):
            return self._call(op, index)
        if op.has(Trait.TERMINATOR | Trait.CARRIES):
            passed = (pair for edge in self.edges_from(op) or () for pair in edge.passes())
            receivers = [receiver for position, receiver in passed if position == index]
            return Use(flows=receivers) if receivers else _ESCAPE
        if op.has(Trait.OPAQUE):
            return _ESCAPE
        if definition.view_of and index in op.group_range(definition.view_of):
            position = index - op.group_range(definition.view_of).start
            return Use(views=op.results[position : position + 1])

        def is_among(groups: Sequence[str]) -> bool:
            return any(index in op.group_range(group) for group in groups)

        reads, writes = is_among(definition.reads), is_among(definition.writes)
        if op.has(Trait.IMPORTED):
            return Use(reads, writes, escapes=True)
        frees = is_among(definition.frees)
        # A tensor that lives in the buffer may be read at any later time.
        is_kept = bufferization_of(op).external or op.has(Trait.LOADS_BINDING)
        return Use(reads, writes, frees, escapes=is_kept or not (reads or writes or frees))

    def _call(self, op: Op, index: int) -> Use:
        """A summary of what the callee may do with its parameter."""
        callee = self.callee(op)
        if callee is not None and not callee.regions[0].blocks:
            is_reader = (callee.str_attr("sym_name") or "").startswith(_READERS)
            return Use(reads=True) if is_reader else _ESCAPE
        if callee is None or callee in self._calling or len(self._calling) >= MAX_CALL_DEPTH:
            return _ESCAPE
        parameters = callee.body.args
        if len(parameters) != len(op.operands) or not is_buffer(parameters[index]):
            return _ESCAPE
        self._calling.append(callee)
        try:
            uses = self.reach(parameters[index]).uses
        finally:
            self._calling.pop()
        returned = {position for _, position, use in uses if use.returns}
        return Use(
            any(use.reads for _, _, use in uses),
            any(use.writes for _, _, use in uses),
            any(use.frees for _, _, use in uses),
            any(use.escapes for _, _, use in uses),
            flows=[result for result in op.results if result.index in returned],
        )


def sources(value: Value) -> list[Value] | None:
    """What a select, a branch or a loop may hand to the value. None if it gets nothing that way."""
    owner, block = value.owner, value.owner_block
    if owner is None:
        return None
    if is_select(owner):
        return owner.operands[1:]
    givers = [owner]
    if block is not None and block.region is not None and block is not block.region.blocks[0]:
        lasts = (other.last for other in block.region.blocks)
        givers = [last for last in lasts if last and block in last.successors]
    found = []
    for giver in givers:
        known = known_edges(giver)
        if known is None:
            return None
        found += [e.op.operands[i] for e in known for i, to in e.passes() if to is value]
    return found or None


def origins(value: Value) -> list[Value]:
    """The allocations, arguments and other first names of the memory that a value may name."""
    found, seen, pending = [], {value}, [value]
    while pending:
        current = pending.pop()
        viewed = viewed_buffer(current)
        earlier = sources(current) if viewed is None else [viewed]
        if earlier is None:
            found.append(current)
        else:
            pending += (each for each in dict.fromkeys(earlier) if each not in seen)
            seen.update(earlier)
    return found


def may_alias(a: Value, b: Value) -> bool:
    if underlying_buffer(a) is underlying_buffer(b):
        return True
    others = origins(b)
    return any(x is y or not _are_apart(x, y) for x in origins(a) for y in others)


def _are_apart(a: Value, b: Value) -> bool:
    if _is_fresh(a):
        return _is_fresh(b) or _predates_allocations(b)
    return _is_fresh(b) and _predates_allocations(a)


def _is_fresh(value: Value) -> bool:
    return value.made_with(Trait.ALLOCATES) is not None


def _predates_allocations(value: Value) -> bool:
    return is_parameter(value) or value.made_with(Trait.GLOBAL) is not None
