"""A function's tensors and their uses, with what can be known before any decision."""

from __future__ import annotations

from collections.abc import Collection

from mlir_analysis.cancellation import checkpoint
from mlir_analysis.ir.bufferization import Role, bufferization_of
from mlir_analysis.ir.control import is_uncounted_loop, shares_tensors
from mlir_analysis.ir.core import Block, Op, Region, Value
from mlir_analysis.ir.definition import Trait
from mlir_analysis.ir.types import TensorType
from mlir_analysis.passes.one_shot.model import (
    Model,
    has_undefined_contents,
    is_repetitive,
    only_reads,
)
from mlir_analysis.passes.one_shot.order import BlockFlow, Place, Scope


class Tensor:
    """A value of tensor type."""

    __slots__ = ("is_read", "origins", "place", "scope", "sources", "undefined", "uses", "value")

    def __init__(self, value: Value, scope: Scope) -> None:
        self.value = value
        self.scope = scope
        self.place: Place | None = None  # Of its op, if it has one.
        self.uses: list[Use] = []
        self.sources: list[Use] = []  # The operands that it aliases if they are in place.
        self.is_read = False  # Directly, or through views of it.
        self.undefined = False
        self.origins: tuple[Tensor, ...] | None = None  # See `origins_of`.

    @property
    def position(self) -> int:
        return self.place.start if self.place else self.scope.start


class Use:
    """An operand of tensor type."""

    __slots__ = ("aliases", "in_place", "index", "op", "pinned", "place", "reads", "role", "tensor")

    def __init__(self, place: Place, index: int, tensor: Tensor, role: Role) -> None:
        self.place = place
        self.op = place.op
        self.index = index
        self.tensor = tensor
        self.role = role
        self.reads = role.reads
        self.aliases: list[Tensor] = []
        self.in_place = True
        self.pinned = False  # Its op needs the buffer to itself while it runs.

    @property
    def is_view_read(self) -> bool:
        """It is not read itself, but its contents are, through an alias."""
        return not self.role.writes and any(alias.is_read for alias in self.aliases)


class TensorGraph:
    def __init__(self, function: Op, model: Model) -> None:
        self.function = function
        self.model = model
        self.tensors: dict[Value, Tensor] = {}
        # Ops that take or make tensors, each after those inside it, with their tensor operands.
        self.ops: list[tuple[Op, list[Use]]] = []
        self.unknown_op: Op | None = None  # The first op that may do anything with a tensor.
        self.calls: list[Op] = []  # Also those that pass no tensors, and function values.
        self._position = 0
        self._outside = Scope(Block(), None, 0)
        for region in function.regions:
            self._visit_region(region, None)
        self._outside.end = self._position
        self._find_reads()

    def origins_of(self, tensor: Tensor) -> tuple[Tensor, ...]:
        """The writes, arguments and empty tensors that its contents come from, past any views."""
        if tensor.origins is not None:
            return tensor.origins
        pending, opened = [tensor], set()
        while pending:
            current = pending[-1]
            sources = current.sources
            if current.place is None or not sources or any(use.role.writes for use in sources):
                current.origins = (current,)
            elif current not in opened:
                opened.add(current)
                pending += [use.tensor for use in sources if use.tensor.origins is None]
                continue
            else:
                found = dict.fromkeys(o for use in sources for o in use.tensor.origins or ())
                place = current.place
                written_inside = place.op.has(Trait.CHOICE) and any(
                    not o.undefined and place.start <= o.position <= place.end for o in found
                )
                current.origins = (current,) if written_inside else _earliest(found)
            pending.pop()
        return tensor.origins or ()

    def _tensor(self, value: Value) -> Tensor:
        found = self.tensors.get(value)
        if found is None:
            found = self.tensors[value] = Tensor(value, self._outside)
        return found

    def _visit_region(self, region: Region, holder: Place | None) -> None:
        flow = BlockFlow(region) if len(region.blocks) > 1 else None
        straight = flow.straight_blocks() if flow else ()
        extent = holder
        if flow and holder is None:
            extent = Place(self.function, self._outside, 0)
        entry: Scope | None = None
        for block in region.blocks:
            self._position += 1
            scope = Scope(block, holder, self._position)
            scope.flow, entry = flow, entry or scope
            op = holder.op if holder else self.function
            if holder and self._repeats(op):
                scope.loop = entry
                if shares_tensors(op):
                    scope.parallel = entry
            if (flow and block not in straight) or (is_uncounted_loop(op) and op.body is block):
                scope.unordered = scope.unordered or extent
            self._visit_block(scope)
        if extent is not None:
            extent.end = self._position

    def _repeats(self, op: Op) -> bool:
        if self.model.upstream or shares_tensors(op):
            return bufferization_of(op).upstream and is_repetitive(op)
        return not op.has(Trait.CHOICE)

    def _visit_block(self, scope: Scope) -> None:
        checkpoint()
        for value in scope.block.args:
            if type(value.type) is TensorType:
                self._tensor(value).scope = scope
                if scope.holder and scope.holder.op.has(Trait.UNMODELLED):
                    self.unknown_op = self.unknown_op or scope.holder.op
        op = scope.block.first
        while op is not None:
            if op.definition.callee and not op.has(Trait.IMPORTED):
                self.calls.append(op)
            touches = False
            for value in op.operands:
                if type(value.type) is TensorType:
                    touches = True
            for value in op.results:
                if type(value.type) is TensorType:
                    touches = True
            if (touches or op.regions) and not op.definition.traits & Trait.FUNCTION:
                self._position += 1
                place = Place(op, scope, self._position)
                for region in op.regions:
                    self._visit_region(region, place)
                if touches:
                    self._add(place)
            op = op.next
        scope.end = self._position

    def _add(self, place: Place) -> None:
        op, uses = place.op, []
        if self.model.is_foreign(op) and not only_reads(op):
            self.unknown_op = self.unknown_op or op
        for value in op.results:
            if type(value.type) is TensorType:
                tensor = self._tensor(value)
                tensor.scope, tensor.place = place.scope, place
                tensor.undefined = has_undefined_contents(op)
        for index, value in enumerate(op.operands):
            if type(value.type) is TensorType:
                use = Use(place, index, self._tensor(value), self.model.role(op, index))
                use.tensor.uses.append(use)
                uses.append(use)
                for alias in use.role.aliases:
                    aliased = self._tensor(alias.value)
                    aliased.sources.append(use)
                    if not alias.backward_only:
                        use.aliases.append(aliased)
        self.ops.append((op, uses))

    def _find_reads(self) -> None:
        pending, seeds = [], {}
        for _, uses in self.ops:
            for use in uses:
                if use.reads:
                    pending.append(use.tensor)
                elif use.role.read_with is not None:
                    seeds[use.role.read_with] = use
        while pending:
            tensor = pending.pop()
            if tensor.is_read:
                continue
            tensor.is_read = True
            for use in tensor.sources:
                if not use.role.writes:
                    pending.append(use.tensor)
            if tensor.value in seeds:
                seeds[tensor.value].reads = True
                pending.append(seeds[tensor.value].tensor)


def _earliest(origins: Collection[Tensor]) -> tuple[Tensor, ...]:
    """Within a block, a write that follows a later op follows the first one too."""
    if len(origins) < 2:
        return tuple(origins)
    first: dict[tuple[Scope, bool], int] = {}
    for origin in origins:
        if origin.place is not None:
            key = origin.scope, origin.undefined
            first[key] = min(origin.position, first.get(key, origin.position))
    return tuple(o for o in origins if not o.place or o.position == first[o.scope, o.undefined])
