"""What each op does with its tensors, as one-shot bufferization sees it."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from mlir_analysis.ir.affine import AffineMap
from mlir_analysis.ir.attributes import ArrayAttr, DictAttr, IntegerAttr, SymbolRefAttr
from mlir_analysis.ir.base import Attribute
from mlir_analysis.ir.core import Op, Value
from mlir_analysis.ir.definition import Trait
from mlir_analysis.ir.interfaces import (
    as_loop,
    as_structured,
    constant_int,
    slice_of,
)
from mlir_analysis.ir.types import DYNAMIC, TensorType, VectorType


class Alias(NamedTuple):
    """A value that shares an operand's buffer if that operand is in place."""

    value: Value
    equivalent: bool = True  # The whole buffer, not a part of it.
    definite: bool = True  # On every run, not on one branch.
    backward_only: bool = False  # Upstream traces the value to the operand, but not the reverse.


class Role(NamedTuple):
    """What an op does with one tensor operand."""

    reads: bool
    writes: bool
    aliases: tuple[Alias, ...] = ()
    must_be_in_place: bool = False
    read_with: Value | None = None  # The operand is also read if this region argument is.


class Source(NamedTuple):
    """An operand whose buffer a value shares if that operand is in place."""

    op: Op
    operand: int
    equivalent: bool
    definite: bool

    @property
    def value(self) -> Value:
        return self.op.operands[self.operand]


class Summary(NamedTuple):
    """What a function does with its arguments, by position."""

    reads: frozenset[int]
    writes: frozenset[int]
    returns: frozenset[tuple[int, int]]  # (argument, result) pairs that may share a buffer.
    equivalent: frozenset[tuple[int, int]]


NO_ACCESS = Role(False, False)
READ = Role(True, False)
_HANDED_ON = Role(True, False, (), True)

BUFFER_LOAD, BUFFER_STORE = "iree_codegen.load_from_buffer", "iree_codegen.store_to_buffer"
DISPATCH_LOADS = ("flow.dispatch.tensor.load", "iree_tensor_ext.dispatch.tensor.load", BUFFER_LOAD)
DISPATCH_STORES = (
    "flow.dispatch.tensor.store",
    "iree_tensor_ext.dispatch.tensor.store",
    BUFFER_STORE,
)
_READ_ONLY_FLAG = 1
MATERIALIZE = "bufferization.materialize_in_destination"
LOOPS = ("scf.for", "scf.forall", "scf.while", "affine.for")
# Their result is what the region that ran yields.
CHOICES = ("scf.if", "scf.execute_region", "vector.mask", "scf.index_switch", "affine.if")


def is_tensor(value: Value) -> bool:
    return type(value.type) is TensorType


class Model:
    """With `upstream`, the answers are MLIR 22's, which has no model of some ops and assumes the
    worst of them. Without, they describe our own rewrite.

    `summaries` says what a call's callee does; None means that anything may happen.
    """

    def __init__(
        self, summaries: Callable[[Op], Summary | None] = lambda _: None, upstream: bool = True
    ) -> None:
        self.summaries = summaries
        self.upstream = upstream
        self._table = _ROLES if upstream else _ROLES | _OWN_ROLES

    def covers(self, op: Op) -> bool:
        """Whether the op has a model. One that has none reads, writes and aliases everything."""
        return self._rule(op) is not None

    def role(self, op: Op, index: int) -> Role:
        """For an operand of tensor type."""
        rule = self._table.get(op.kind) or self._rule(op)
        if rule is None:
            arguments = [a for region in op.regions for b in region.blocks[:1] for a in b.args]
            return Role(True, True, _may_alias(op.results + arguments))
        return rule if isinstance(rule, Role) else rule(self, op, index)

    def sources(self, value: Value) -> list[Source]:
        """The operands that have this value among their aliases."""
        op, block = value.op, value.owner_block
        if op is not None:
            holders = [op]
            if op.kind in CHOICES:
                holders += [b.last for region in op.regions for b in region.blocks if b.last]
        elif block is not None and block.region is not None:
            holders = [b.last for b in block.region.blocks if b.last and block in b.last.successors]
        else:
            return []
        return [
            Source(holder, index, alias.equivalent, alias.definite)
            for holder in holders
            for index, operand in enumerate(holder.operands)
            if is_tensor(operand)
            for alias in self.role(holder, index).aliases
            if alias.value is value
        ]

    def is_writable(self, value: Value) -> bool:
        op, block = value.op, value.owner_block
        if op is None:
            owner = block.parent if block else None
            if owner is None:
                return True
            if not owner.has(Trait.FUNCTION):
                return self.covers(owner)
            flag = argument_attr(owner, value.index, "bufferization.writable")
            return block is not owner.body or not isinstance(flag, IntegerAttr) or flag.value != 0
        if op.kind == "arith.constant":
            return False
        if op.kind == "bufferization.to_tensor":
            return "writable" in op.attrs
        if op.kind == BUFFER_LOAD:
            return _is_writable_binding(viewed_buffer(op.operands[0]))
        if op.kind in DISPATCH_LOADS:
            return "readonly" not in op.operands[0].type.text
        return self.covers(op)

    def _rule(self, op: Op) -> Rule | None:
        rule = self._table.get(op.kind)
        if rule is not None:
            return rule
        if op.definition.structured:
            return _structured
        return READ if op.has(Trait.ELEMENTWISE) and not self.upstream else None


Rule = Role | Callable[[Model, Op, int], Role]


def viewed_buffer(buffer: Value) -> Value:
    while buffer.op is not None and buffer.op.definition.view_of:
        buffer = buffer.op.operand(buffer.op.definition.view_of)
    return buffer


def _is_writable_binding(buffer: Value) -> bool:
    binding = buffer.defined_by("hal.interface.binding.subspan")
    if binding is None:
        return False
    flags = binding.attrs.get("descriptor_flags")
    return not (isinstance(flags, IntegerAttr) and flags.value & _READ_ONLY_FLAG)


def has_undefined_contents(op: Op) -> bool:
    return op.kind == "tensor.empty" or (
        op.kind == "bufferization.alloc_tensor" and not op.group("copy")
    )


def is_repetitive(op: Op) -> bool:
    """Whether its regions count as running more than once."""
    if op.kind != "scf.forall":
        return op.kind in LOOPS
    return any(count is None or count > 1 for count in _trip_counts(op))


def is_elementwise(op: Op, first: int, second: int) -> bool:
    """Whether each element of these two operands is read before that element is written."""
    structured = as_structured(op)
    if structured is None:
        return op.kind == MATERIALIZE
    parallel = all(kind == "parallel" for kind in structured.iterators)
    return (
        parallel and structured.maps[first].is_identity() and structured.maps[second].is_identity()
    )


def callee_name(call: Op) -> str | None:
    callee = call.attrs.get("callee" if call.kind == "func.call" else "value")
    return callee.path[-1] if isinstance(callee, SymbolRefAttr) else None


def argument_attr(function: Op, position: int, name: str) -> Attribute | None:
    attrs = function.attrs.get("arg_attrs")
    if not isinstance(attrs, ArrayAttr) or position >= len(attrs.items):
        return None
    entry = attrs.items[position]
    return entry.entries.get(name) if isinstance(entry, DictAttr) else None


def branch_target(op: Op, index: int) -> Value | None:
    """The block argument that an operand of a branch becomes."""
    position = index - (op.kind != "cf.br")
    for successor in op.successors:
        if 0 <= position < len(successor.args):
            return successor.args[position]
        position -= len(successor.args)
    return None


def _may_alias(values: list[Value]) -> tuple[Alias, ...]:
    return tuple(Alias(value, False, False) for value in values if is_tensor(value))


def _trip_counts(op: Op) -> list[int | None]:
    loop = as_loop(op)
    assert loop is not None
    counts: list[int | None] = []
    for lower, upper, step in zip(loop.lower, loop.upper, loop.steps, strict=True):
        known = [constant_int(n) if isinstance(n, int | Value) else None for n in (*lower, *upper)]
        stride = constant_int(step)
        if len(known) != 2 or known[0] is None or known[1] is None or not stride:
            counts.append(None)
        else:
            counts.append(-((known[0] - known[1]) // stride))
    return counts


def _same_buffer(model: Model, op: Op, index: int) -> Role:
    return Role(False, False, (Alias(op.results[0]),))


def _collapse(model: Model, op: Op, index: int) -> Role:
    # It reads, because a buffer that is not contiguous has to be copied.
    return Role(True, False, (Alias(op.results[0]),))


def _reshape(model: Model, op: Op, index: int) -> Role:
    return READ if index else _same_buffer(model, op, index)


def _extract_slice(model: Model, op: Op, index: int) -> Role:
    return Role(False, False, (Alias(op.results[0], False),))


def _select(model: Model, op: Op, index: int) -> Role:
    if not model.upstream and is_tensor(op.operands[0]):
        return READ
    return Role(False, False, (Alias(op.results[0], True, False),))


def _update(model: Model, op: Op, index: int) -> Role:
    return Role(True, True, _results(op))


def _results(op: Op) -> tuple[Alias, ...]:
    return (Alias(op.results[0]),) if op.results else ()


def _insert_slice(model: Model, op: Op, index: int) -> Role:
    if index == 0:
        return READ
    slice_, shape = slice_of(op), op.operands[1].shaped.shape
    whole = (
        slice_ is not None
        and all(constant_int(offset) == 0 for offset in slice_.offsets)
        and tuple(map(constant_int, slice_.sizes)) == shape
        and all(constant_int(stride) == 1 for stride in slice_.strides)
    )
    return Role(not whole, True, _results(op))


def _parallel_insert_slice(model: Model, op: Op, index: int) -> Role:
    # The rest of the shared tensor is kept, which upstream overlooks.
    return Role(not model.upstream, True, (), not model.upstream) if index else READ


def _transfer_write(model: Model, op: Op, index: int) -> Role:
    vector, tensor = op.operands[0].type, op.operands[index].shaped
    parent = op.parent
    masked = parent is not None and parent.kind == "vector.mask"
    whole = (
        isinstance(vector, VectorType)
        and not masked
        and DYNAMIC not in tensor.shape
        and all(constant_int(offset) == 0 for offset in op.group("indices"))
        and all(size <= lanes for size, lanes in zip(tensor.shape, vector.shape, strict=False))
    )
    if whole and not model.upstream:
        # Upstream overlooks a mask operand, and a write of only some dimensions.
        order = op.attrs.get("permutation_map")
        whole = isinstance(order, AffineMap) and order.is_identity() and not op.group("mask")
    return Role(not whole, True, _results(op))


def _structured(model: Model, op: Op, index: int) -> Role:
    structured = as_structured(op)
    assert structured is not None
    position = index - len(structured.inputs)
    reads = structured.reads(index)
    if position < 0:
        return READ if reads else NO_ACCESS
    if not reads and not model.upstream:
        reads = not structured.maps[index].is_projected_permutation()
    return Role(reads, True, (Alias(op.results[position]),) if position < len(op.results) else ())


def _overwrites_destination(model: Model, op: Op, index: int) -> Role:
    return Role(False, True, _results(op)) if index == 1 else READ


def _materialize(model: Model, op: Op, index: int) -> Role:
    return Role(False, True, _results(op), True) if index else _HANDED_ON


def _to_buffer(model: Model, op: Op, index: int) -> Role:
    return Role(True, "read_only" not in op.attrs)


def _for(model: Model, op: Op, index: int) -> Role:
    """Whether the result is equivalent is only known after the analysis, unless it is plain."""
    position = index - len(op.operands) + len(op.results)
    argument = op.body.args[position + 1]
    unchanged = op.body.terminator.operands[position] is argument
    lower, upper = map(constant_int, op.operands[:2]) if op.kind == "scf.for" else (None, None)
    may_not_run = lower is None or upper is None or upper <= lower
    alias = Alias(op.results[position], unchanged, unchanged)
    return Role(may_not_run, True, (alias,), False, argument)


def _forall(model: Model, op: Op, index: int) -> Role:
    return Role(True, True, (Alias(op.results[index - len(op.operands)]),))


def _while(model: Model, op: Op, index: int) -> Role:
    if index >= len(op.results) or op.results[index].type is not op.operands[index].type:
        return Role(True, True)
    before, after = (region.blocks[0] for region in op.regions)
    unchanged = (
        before.terminator.operands[index + 1] is before.args[index]
        and after.terminator.operands[index] is after.args[index]
    )
    return Role(True, True, (Alias(op.results[index], unchanged, unchanged),))


def _yield(model: Model, op: Op, index: int) -> Role:
    parent = op.parent
    if parent is None or parent.kind not in CHOICES:
        return _HANDED_ON
    only_path = len(parent.regions) == 1 and (model.upstream or len(parent.regions[0].blocks) == 1)
    backward_only = model.upstream and parent.kind == "scf.index_switch"
    return Role(True, False, (Alias(parent.results[index], True, only_path, backward_only),), True)


def _branch(model: Model, op: Op, index: int) -> Role:
    target = branch_target(op, index)
    return Role(False, False, (Alias(target, True, False),) if target else ())


def _call(model: Model, op: Op, index: int) -> Role:
    summary = model.summaries(op)
    if summary is None:
        return Role(True, True, _may_alias(op.results) if model.upstream else ())
    results = sorted(r for a, r in summary.returns if a == index and r < len(op.results))
    same = len(results) == 1 and (index, results[0]) in summary.equivalent
    aliases = tuple(Alias(op.results[r], same, same) for r in results)
    return Role(index in summary.reads, index in summary.writes, aliases)


def _each(rule: Rule, *names: str) -> dict[str, Rule]:
    return dict.fromkeys(names, rule)


_ROLES: dict[str, Rule] = {
    **_each(NO_ACCESS, "arith.constant", "tensor.empty", "tensor.from_elements", "tensor.splat"),
    **_each(NO_ACCESS, "tensor.generate", "tensor.dim", "tensor.rank", "func.func"),
    **_each(NO_ACCESS, "bufferization.to_tensor", "bufferization.dealloc_tensor"),
    **_each(NO_ACCESS, "scf.if", "scf.index_switch", "scf.execute_region", "vector.mask"),
    **_each(NO_ACCESS, *DISPATCH_LOADS),
    **_each(READ, "tensor.extract", "tensor.pad", "tensor.concat", "bufferization.alloc_tensor"),
    **_each(READ, "vector.transfer_read", "vector.gather", "func.return", *DISPATCH_STORES),
    **_each(_same_buffer, "tensor.cast", "tensor.expand_shape", "arith.index_cast"),
    **_each(_update, "tensor.insert", "vector.scatter"),
    **_each(_yield, "scf.yield", "scf.condition", "vector.yield"),
    **_each(_branch, "cf.br", "cf.cond_br"),
    "tensor.collapse_shape": _collapse,
    "tensor.reshape": _reshape,
    "tensor.extract_slice": _extract_slice,
    "tensor.insert_slice": _insert_slice,
    "tensor.parallel_insert_slice": _parallel_insert_slice,
    "arith.select": _select,
    "linalg.softmax": _overwrites_destination,
    "vector.transfer_write": _transfer_write,
    MATERIALIZE: _materialize,
    "bufferization.to_buffer": _to_buffer,
    "scf.for": _for,
    "scf.forall": _forall,
    "scf.while": _while,
    "func.call": _call,
}

# Upstream needs another pass to lower these first. Elementwise ops on tensors join them.
_OWN_ROLES: dict[str, Rule] = {
    **_each(READ, "arith.index_cast", "tensor.bitcast", "tensor.gather"),
    **_each(_overwrites_destination, "linalg.pack", "linalg.unpack"),
    "tensor.scatter": lambda model, op, index: _update(model, op, index) if index == 1 else READ,
    "affine.for": _for,
    "affine.if": NO_ACCESS,
    "affine.yield": _yield,
    # A block owns its arguments' buffers, so they alias nothing.
    **_each(READ, "cf.br", "cf.cond_br", "cf.switch"),
}
