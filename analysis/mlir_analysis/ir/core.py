"""Values, ops, blocks and regions."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import TypeVar

from mlir_analysis.ir.attributes import IntegerAttr, StringAttr, as_ints
from mlir_analysis.ir.base import Attribute
from mlir_analysis.ir.definition import OpDef, Trait
from mlir_analysis.ir.template import NO_TEMPLATE
from mlir_analysis.ir.types import ShapedType, Type

A = TypeVar("A", bound=Attribute)
_ORDER_GAP = 1 << 20
NO_ATTRS: Mapping[str, Attribute] = {}


class Value:
    """An op's result, a block's argument, or, with neither owner, a value defined elsewhere."""

    __slots__ = ("index", "name", "op", "owner_block", "type", "users")

    def __init__(
        self,
        type_: Type,
        name: str = "",
        op: Op | None = None,
        owner_block: Block | None = None,
        index: int = 0,
    ) -> None:
        self.type = type_
        self.name = name  # As a use spells it, `%r#1`. The printer makes names unique.
        self.op = op
        self.owner_block = owner_block
        self.index = index
        self.users: list[Op] = []  # One entry for each use, in no particular order.

    @property
    def block(self) -> Block | None:
        """The block that defines it."""
        return self.owner_block if self.op is None else self.op.block

    @property
    def owner(self) -> Op | None:
        """The op that it is a result of, or whose region it is an argument of."""
        return self.op if self.owner_block is None else self.owner_block.parent

    @property
    def statement(self) -> Op | None:
        """The op or block label whose text defines it."""
        return (self.owner_block.label if self.owner_block else None) or self.owner

    @property
    def shaped(self) -> ShapedType:
        assert isinstance(self.type, ShapedType), f"{self.name} has type {self.type}"
        return self.type

    def defined_by(self, *names: str) -> Op | None:
        op = self.op
        return op if op is not None and op.kind in names else None

    def made_with(self, traits: int) -> Op | None:
        """The op that defines it, if that has one of these traits."""
        op = self.op
        return op if op is not None and op.definition.traits & traits else None

    def uses(self) -> list[tuple[Op, int]]:
        """Each user, with the index of the operand."""
        users = dict.fromkeys(self.users)
        return [(op, i) for op in users for i, v in enumerate(op.operands) if v is self]

    def replace_uses(self, new: Value) -> None:
        if new is not self:
            for op in self.users:
                op.operands[op.operands.index(self)] = new
            new.users += self.users
            self.users = []

    def __repr__(self) -> str:
        return f"{self.name or '%?'}: {self.type}"


class Op:
    __slots__ = (
        "attrs", "block", "definition", "kind", "length", "made_by", "next", "offset", "operands",
        "order", "origin", "prev", "regions", "results", "segments", "successors", "template",
    )  # fmt: skip

    def __init__(
        self,
        definition: OpDef,
        operands: Iterable[Value] = (),
        result_types: Iterable[Type] = (),
        attrs: Mapping[str, Attribute] = NO_ATTRS,
        segments: tuple[int, ...] = (),
    ) -> None:
        self.definition = definition
        # The name to match on. It is empty for an opaque op, so that an unreadable
        # `tensor.empty` is never taken for one.
        self.kind = "" if definition.traits & Trait.OPAQUE else definition.name
        self.operands = list(operands)
        for value in self.operands:
            value.users.append(self)
        self.results: list[Value] = []
        for type_ in result_types:  # A plain loop is the quickest for none or one.
            self.results.append(Value(type_, "", self, None, len(self.results)))
        self.attrs = attrs  # Shared between ops: change it through `set_attr`.
        self.segments = segments  # The size of each operand group.
        self.regions: tuple[Region, ...] = ()
        self.successors: tuple[Block, ...] = ()
        self.block: Block | None = None
        self.prev: Op | None = None
        self.next: Op | None = None
        self.order = 0
        # Text positions are relative to the parent op, so that an edit moves few of them.
        self.offset = 0
        self.length = 0
        self.template = NO_TEMPLATE  # The statement that it was read from.
        self.origin: Op | None = None  # For a copy or a pass's product: the op in the text.
        self.made_by: str | None = None  # The pass that made it.

    @property
    def name(self) -> str:
        return self.definition.name

    @property
    def result(self) -> Value:
        return self.results[0]

    @property
    def body(self) -> Block:
        return self.regions[0].blocks[0]

    @property
    def parent(self) -> Op | None:
        block = self.block
        return None if block is None or block.region is None else block.region.op

    @property
    def source(self) -> Op:
        """The op in the user's text that this one stands for."""
        return self.origin or self

    @property
    def start(self) -> int:
        """Where an op of the user's text starts in the document."""
        start, block = self.offset, self.block
        while block is not None and block.region is not None and (op := block.region.op):
            start, block = start + op.offset, op.block
        return start

    @property
    def is_written(self) -> bool:
        """Whether it was read from a statement, or is a copy of an op that was."""
        return self.template is not NO_TEMPLATE

    def has(self, traits: int) -> bool:
        return bool(self.definition.traits & traits)

    def ancestors(self) -> Iterator[Op]:
        op = self.parent
        while op is not None:
            yield op
            op = op.parent

    def enclosing(self, traits: int) -> Op | None:
        return next((op for op in self.ancestors() if op.definition.traits & traits), None)

    def contains(self, other: Op | None) -> bool:
        """Whether `other` is this op or lies inside it."""
        while other is not None and other is not self:
            other = other.parent
        return other is self

    def walk(self, skip: int = 0) -> list[Op]:
        """This op and all inside it, in text order, less nested ops with a `skip` trait."""
        found = [self]
        _collect(self, found, skip)
        return found

    def group_range(self, name: str) -> range:
        index = self.definition.group_index[name]
        start = sum(self.segments[:index])
        return range(start, start + self.segments[index])

    def group(self, name: str) -> list[Value]:
        index = self.definition.group_index[name]
        start = sum(self.segments[:index])
        return self.operands[start : start + self.segments[index]]

    def operand(self, name: str) -> Value:
        return self.operands[sum(self.segments[: self.definition.group_index[name]])]

    def optional(self, name: str) -> Value | None:
        return next(iter(self.group(name)), None)

    def set_operand(self, index: int, value: Value) -> None:
        self.operands[index].users.remove(self)
        self.operands[index] = value
        value.users.append(self)

    def set_group(self, name: str, values: Sequence[Value]) -> None:
        span, index = self.group_range(name), self.definition.group_index[name]
        for old in self.operands[span.start : span.stop]:
            old.users.remove(self)
        self.operands[span.start : span.stop] = values
        for new in values:
            new.users.append(self)
        self.segments = (*self.segments[:index], len(values), *self.segments[index + 1 :])

    def attr(self, name: str, kind: type[A]) -> A:
        found = self.attrs[name]
        assert isinstance(found, kind), f"'{name}' of {self.name} is {found}"
        return found

    def int_attr(self, name: str, default: int = 0) -> int:
        found = self.attrs.get(name)
        return found.value if isinstance(found, IntegerAttr) else default

    def str_attr(self, name: str) -> str | None:
        found = self.attrs.get(name)
        return found.value if isinstance(found, StringAttr) else None

    def ints(self, name: str) -> tuple[int, ...]:
        """An attribute that lists integers, in any spelling; empty if it is absent."""
        found = self.attrs.get(name)
        return () if found is None else as_ints(found) or ()

    def set_attr(self, name: str, value: Attribute | None) -> None:
        others = {key: old for key, old in self.attrs.items() if key != name}
        self.attrs = others if value is None else {**others, name: value}

    def add_region(self, region: Region | None = None) -> Region:
        region = region or Region()
        region.op = self
        self.regions += (region,)
        return region

    def detach(self) -> None:
        """Take it out of its block, keeping its uses."""
        block = self.block
        if block is None:
            return
        if self.prev is None:
            block.first = self.next
        else:
            self.prev.next = self.next
        if self.next is None:
            block.last = self.prev
        else:
            self.next.prev = self.prev
        self.block = self.prev = self.next = None

    def erase(self) -> None:
        self.detach()
        for op in self.walk() if self.regions else (self,):
            for value in op.operands:
                value.users.remove(op)
            op.operands = []

    def replace_with(self, values: Sequence[Value]) -> None:
        for old, new in zip(self.results, values, strict=True):
            old.replace_uses(new)
        self.erase()

    def move_before(self, other: Op) -> None:
        assert other.block is not None
        self.detach()
        other.block.insert(self, other)

    def __repr__(self) -> str:
        results = ", ".join(value.name or "%?" for value in self.results)
        return f"<{results}{' = ' if results else ''}{self.name}>"


def _collect(parent: Op, found: list[Op], skip: int) -> None:
    for region in parent.regions:
        for block in region.blocks:
            op = block.first
            while op is not None:
                if not (skip and op.definition.traits & skip):
                    found.append(op)
                    if op.regions:
                        _collect(op, found, skip)
                op = op.next


class Block:
    """Ops are linked, with sparse order numbers: insertion and comparison take constant time."""

    __slots__ = ("args", "bookmark", "first", "label", "last", "name", "region")

    def __init__(self, arg_types: Iterable[Type] = ()) -> None:
        self.args: list[Value] = []
        for type_ in arg_types:
            self.add_arg(type_)
        self.first: Op | None = None
        self.last: Op | None = None
        self.region: Region | None = None
        self.name = ""  # With its `^`.
        self.label: Op | None = None  # The `^bb0(...):` statement, which is in no block's list.
        self.bookmark: Op | None = None  # Just above the last op that was found by position.

    @property
    def parent(self) -> Op | None:
        return None if self.region is None else self.region.op

    @property
    def ops(self) -> list[Op]:
        """A snapshot, which stays valid while the block changes."""
        found, op = [], self.first
        while op is not None:
            found.append(op)
            op = op.next
        return found

    @property
    def terminator(self) -> Op:
        assert self.last is not None
        return self.last

    def add_arg(self, type_: Type, name: str = "") -> Value:
        self.args.append(Value(type_, name, None, self, len(self.args)))
        return self.args[-1]

    def insert(self, op: Op, before: Op | None = None) -> Op:
        """Insert a detached op, at the end by default."""
        after = self.last if before is None else before.prev
        op.block, op.prev, op.next = self, after, before
        if after is None:
            self.first = op
        else:
            after.next = op
        if before is None:
            self.last = op
            op.order = 0 if after is None else after.order + _ORDER_GAP
            return op
        before.prev = op
        if after is None:
            op.order = before.order - _ORDER_GAP
        elif before.order - after.order > 1:
            # A short step, because builders insert runs of ops before one anchor.
            op.order = after.order + max(1, (before.order - after.order) >> 4)
        else:
            op.order = after.order
            _respace(after)
        return op


def _respace(op: Op) -> None:
    """Push later order numbers up until there is room again."""
    while op.next is not None and op.next.order < op.order + 1024:
        op.next.order = op.order + 1024
        op = op.next


class Region:
    __slots__ = ("blocks", "dominators", "length", "names", "offset", "op", "outside", "redefines")

    def __init__(self, blocks: Iterable[Block] = ()) -> None:
        self.blocks: list[Block] = []
        self.op: Op | None = None
        # From its `{` through its `}`, relative to its op. Empty if the text has no statements.
        self.offset = 0
        self.length = 0
        self.names: dict[str, Value] | None = None  # What the text defines directly inside.
        self.redefines = False  # It defines a name twice, so `names` holds only the last.
        self.outside: dict[str, Value] | None = None  # If isolated: names used but not defined.
        self.dominators: object = None  # The last tree that `dominator_tree` built.
        for block in blocks:
            self.add_block(block)

    def add_block(self, block: Block | None = None) -> Block:
        block = block or Block()
        block.region = self
        self.blocks.append(block)
        return block
