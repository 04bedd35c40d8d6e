"""The table of lowerings, and the state of lowering one function."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Protocol, TypeAlias

from mlir_analysis.codegen.buffers import (
    Buffer,
    Lowered,
    bytes_of,
    flatten,
    part_types,
    unflatten_all,
)
from mlir_analysis.codegen.builder import Code, Variable
from mlir_analysis.codegen.lanes import lane_by_lane
from mlir_analysis.codegen.module_builder import ModuleBuilder
from mlir_analysis.codegen.observed import Observed
from mlir_analysis.codegen.program import CannotLower
from mlir_analysis.codegen.values import HUGE_LANES, Int, Val, as_val, folded, lanes_of
from mlir_analysis.ir.core import Block, Op, Region, Value
from mlir_analysis.ir.definition import Trait
from mlir_analysis.ir.types import MemRefType, TensorType, Type
from mlir_analysis.ir.views import Index

Results: TypeAlias = Lowered | int | Sequence[Lowered | int] | None
Rule: TypeAlias = Callable[["Lowering", Op], Results]
LaneRule: TypeAlias = Callable[..., Val | Sequence[Val]]

RULES: dict[str, Rule] = {}
STRUCTURED = "any structured op"  # The key of the one rule that they share.
# Rules that take `(code, op, *operands)` and act on each lane alone. Kernels may widen these.
LANE_RULES: dict[str, LaneRule] = {}


def lowers(*names: str) -> Callable[[Rule], Rule]:
    def register(rule: Rule) -> Rule:
        RULES.update(dict.fromkeys(names, rule))
        return rule

    return register


def keyword(op: Op, name: str, default: str = "") -> str:
    """The word in an enum attribute such as `#vector.kind<add>`."""
    found = op.attrs.get(name)
    return default if found is None else str(re.findall(r"\w+", found.text)[-1])


class Symbols(Protocol):
    def find(self, user: Op, attribute: str) -> Op:
        """The function or global that an op's attribute names."""

    def address(self, symbol: Op) -> Val:
        """Of a function or a global, which is then part of the program."""


class Slots:
    """Variables for values of these types."""

    def __init__(self, code: Code, types: Iterable[Type]) -> None:
        self._types = list(types)
        self._variables = [Variable(code, part) for t in self._types for part in part_types(t)]

    def set(self, values: Iterable[Lowered]) -> None:
        parts = [part for value in values for part in flatten(value)]
        for variable, part in zip(self._variables, parts, strict=True):
            variable.set(part)

    def get(self) -> list[Lowered]:
        return unflatten_all(self._types, [variable.get() for variable in self._variables])


class Lowering(Observed):
    def __init__(self, module: ModuleBuilder, symbols: Symbols, op: Op) -> None:
        super().__init__(module, op)
        self.symbols = symbols
        self.mask: Val | None = None  # Of the `vector.mask` around the current op.
        self.iteration: Sequence[Int] = ()  # The indices of the linalg op around it.
        self.lowered_early: set[Op] = set()  # Fused with an op before them.
        self._values: dict[Value, Lowered] = {}
        self._blocks: dict[Block, tuple[str, Slots]] = {}

    def get(self, value: Value) -> Lowered:
        if value not in self._values:
            raise CannotLower(f"{value.name} is not defined before it")
        return self._values[value]

    def get_all(self, values: Iterable[Value]) -> list[Lowered]:
        return [self.get(value) for value in values]

    def val(self, value: Value) -> Val:
        found = self.get(value)
        if not isinstance(found, Val):
            raise CannotLower(f"it needs a scalar or a vector, not {value.type}")
        return found

    def buffer(self, value: Value) -> Buffer:
        found = self.get(value)
        if not isinstance(found, Buffer):
            raise CannotLower(f"it needs a ranked memref, not {value.type}")
        return found

    def index(self, index: Index) -> Int:
        return index if isinstance(index, int) else folded(self.val(index))

    def indices(self, indices: Iterable[Index]) -> list[Int]:
        return [self.index(index) for index in indices]

    def bind(self, values: Iterable[Value], lowered: Iterable[Lowered | int]) -> None:
        for value, meaning in zip(values, lowered, strict=True):
            self._values[value] = as_val(meaning) if isinstance(meaning, int) else meaning

    def lower(self, op: Op) -> None:
        if op in self.lowered_early:
            self.lowered_early.remove(op)
            return
        outer = self.op
        # A named op's payload is in no text, so the named op takes the blame.
        self.op = blamed = outer if op.parent is None else op
        try:
            results = self._apply_rule(op)
        except CannotLower as error:
            if error.offset is not None:
                raise
            raise CannotLower(f"can't run '{op.name}': {error}", blamed.source.start) from None
        self.op = outer
        if results is not None:
            self.bind(op.results, results if isinstance(results, Sequence) else [results])

    def _apply_rule(self, op: Op) -> Results:
        if not op.kind:
            raise CannotLower("it is not an op that mlir-analyzer models")
        for value in op.results:
            if isinstance(value.type, TensorType) and op.kind != "bufferization.to_tensor":
                raise CannotLower("it was not bufferized")
            if lanes_of(value.type) > HUGE_LANES:
                self.module.require_room(bytes_of(value.type), op)
        if op.kind in LANE_RULES and not isinstance(op.result.type, MemRefType):
            compute = partial(self.compute_lanes, LANE_RULES[op.kind], op)
            return lane_by_lane(self, compute, *map(self.val, op.operands))
        rule = RULES.get(STRUCTURED if op.definition.structured else op.kind)
        if rule is None:
            raise CannotLower("it has no lowering to the CPU")
        return rule(self, op)

    def compute_lanes(self, rule: LaneRule, op: Op, *operands: Val) -> Val | Sequence[Val]:
        return rule(self, op, *operands)

    def inline_block(self, block: Block, arguments: Iterable[Lowered | int] = ()) -> list[Lowered]:
        """Lower all but its terminator, and give that one's operands."""
        self.bind(block.args, arguments)
        for op in block.ops:
            if op.has(Trait.TERMINATOR):
                return self.get_all(op.operands)
            self.lower(op)
        return []

    def inline_region(
        self, region: Region, arguments: Iterable[Lowered], result_types: Iterable[Type]
    ) -> list[Lowered]:
        """The same for a region whose blocks may branch to each other."""
        if len(region.blocks) == 1:
            return self.inline_block(region.blocks[0], arguments)
        blocks = _in_dominance_order(region.blocks[0])
        for block in blocks:
            self._blocks[block] = self.label(), Slots(self, (arg.type for arg in block.args))
        results, after = Slots(self, result_types), self.label()
        self.go_to(blocks[0], arguments)
        for block in blocks:
            label, slots = self._blocks[block]
            self.begin(label)
            yielded = self.inline_block(block, slots.get())
            if block.terminator.successors:
                self.lower(block.terminator)
            else:
                results.set(yielded)
                self.jump(after)
        self.begin(after)
        return results.get()

    def go_to(self, block: Block, arguments: Iterable[Lowered]) -> None:
        label, slots = self._blocks[block]
        slots.set(arguments)
        self.jump(label)


def _in_dominance_order(entry: Block) -> list[Block]:
    """The reachable blocks in reverse postorder."""
    order, seen = [], {entry}
    stack = [(entry, iter(entry.terminator.successors))]
    while stack:
        following = next((block for block in stack[-1][1] if block not in seen), None)
        if following is None:
            order.append(stack.pop()[0])
        else:
            seen.add(following)
            stack.append((following, iter(following.terminator.successors)))
    return order[::-1]
