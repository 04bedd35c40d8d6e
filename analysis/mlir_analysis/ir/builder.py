"""Making and copying ops."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import Self

from mlir_analysis.cancellation import checkpoint
from mlir_analysis.ir.base import Attribute
from mlir_analysis.ir.core import NO_ATTRS, Block, Op, Region, Value
from mlir_analysis.ir.registry import lookup
from mlir_analysis.ir.types import Type


class Builder:
    """Inserts ops at one point. Each remembers the source op and the pass that it came from."""

    def __init__(
        self,
        block: Block,
        before: Op | None = None,
        origin: Op | None = None,
        made_by: str | None = None,
    ) -> None:
        self.block = block
        self.anchor = before
        self.origin = origin and origin.source
        self.made_by = made_by

    @classmethod
    def before(cls, op: Op, made_by: str | None = None, origin: Op | None = None) -> Self:
        assert op.block is not None
        return cls(op.block, op, origin or op, made_by)

    @classmethod
    def after(cls, op: Op, made_by: str | None = None, origin: Op | None = None) -> Self:
        assert op.block is not None
        return cls(op.block, op.next, origin or op, made_by)

    def at(self, block: Block, before: Op | None = None) -> Self:
        """A builder with the same provenance for another place, by default a block's end."""
        return type(self)(block, before, self.origin, self.made_by)

    def op(
        self,
        name: str,
        result_types: Iterable[Type] = (),
        attrs: Mapping[str, Attribute] = NO_ATTRS,
        /,
        **groups: Value | Sequence[Value] | None,
    ) -> Op:
        """`b.op("tensor.dim", [INDEX], source=t, index=i)`; groups left out are empty."""
        definition = lookup(name)
        assert definition is not None, f"{name} is not declared"
        operands: list[Value] = []
        segments = []
        for group in definition.operands:
            given = groups.pop(group.name, None)
            values = [given] if isinstance(given, Value) else given or ()
            assert group.arity or len(values) == 1, f"{name} needs one '{group.name}'"
            operands += values
            segments.append(len(values))
        assert not groups, f"{name} has no operand {list(groups)}"
        op = Op(definition, operands, result_types, attrs, tuple(segments))
        op.origin, op.made_by = self.origin, self.made_by
        return self.block.insert(op, self.anchor)

    def clone(self, op: Op, mapping: dict[Value, Value] | None = None) -> Op:
        """Insert a deep copy. `mapping` replaces operands, and gains the copied values."""
        return self.block.insert(clone(op, {} if mapping is None else mapping), self.anchor)


def clone(op: Op, mapping: dict[Value, Value]) -> Op:
    """A detached deep copy. `mapping` replaces operands, and gains the copied values."""
    return _clone(op, mapping, 0, False)


def clone_isolated(op: Op, skip: int = 0) -> Op:
    """A copy that shares no value with the original, less nested ops with a `skip` trait."""
    return _clone(op, {}, skip, True)


def _clone(op: Op, mapping: dict[Value, Value], skip: int, isolate: bool) -> Op:
    pairs: list[tuple[Op, Op]] = []
    blocks: dict[Block, Block] = {}
    root = _copy_structure(op, mapping, blocks, pairs, skip)
    # Operands come second, because graph regions and later blocks may define them late.
    for old, new in pairs:
        operands = new.operands
        for value in old.operands:
            mapped = mapping.get(value)
            if mapped is None and isolate:
                mapped = mapping[value] = Value(value.type, value.name)
            mapped = mapped or value
            operands.append(mapped)
            mapped.users.append(new)
        if old.successors:
            new.successors = tuple(blocks.get(block, block) for block in old.successors)
    return root


def _copy_structure(
    op: Op,
    mapping: dict[Value, Value],
    blocks: dict[Block, Block],
    pairs: list[tuple[Op, Op]],
    skip: int,
) -> Op:
    copy = Op(op.definition, (), (), op.attrs, op.segments)
    copy.origin, copy.made_by, copy.template = op.origin or op, op.made_by, op.template
    pairs.append((op, copy))
    for value in op.results:
        mapping[value] = made = Value(value.type, value.name, copy, None, value.index)
        copy.results.append(made)
    for region in op.regions:
        checkpoint()
        new_region = copy.add_region(Region())
        for block in region.blocks:
            blocks[block] = new_block = new_region.add_block()
            new_block.name = block.name
            for value in block.args:
                mapping[value] = new_block.add_arg(value.type, value.name)
            inner = block.first
            while inner is not None:
                if not inner.definition.traits & skip:
                    new_block.insert(_copy_structure(inner, mapping, blocks, pairs, skip))
                inner = inner.next
    return copy
