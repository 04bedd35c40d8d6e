"""Whether a write would spoil a read, were both to use one buffer."""

from __future__ import annotations

from mlir_analysis.ir.bufferization import bufferization_of
from mlir_analysis.ir.core import Op
from mlir_analysis.ir.definition import Trait
from mlir_analysis.passes.one_shot.graph import Tensor, TensorGraph, Use
from mlir_analysis.passes.one_shot.model import is_elementwise
from mlir_analysis.passes.one_shot.order import (
    Place,
    Scope,
    are_exclusive,
    happens_before,
    outermost_loop,
    peers,
)
from mlir_analysis.passes.one_shot.subsets import inserts_part, is_inserted_part, is_parallel_insert


class Conflicts:
    """Upstream's test, which misses a few real conflicts. Our own rewrite's model finds those."""

    def __init__(self, graph: TensorGraph) -> None:
        self.graph = graph
        self.upstream = graph.model.upstream
        self.steps = 0  # A measure of the work done.
        self._within: dict[tuple[Op, Tensor], bool] = {}

    def definitions(self, tensor: Tensor) -> list[Tensor]:
        return [origin for origin in self.graph.origins_of(tensor) if not origin.undefined]

    def exposure(self, read: Use) -> tuple[int, int] | None:
        """The positions outside which no write can matter; None if the contents are undefined."""
        scope = read.place.scope
        extent = scope.unordered or read.place
        start, end, defined = extent.start, extent.end, False
        for origin in self.graph.origins_of(read.tensor):
            if not origin.undefined:
                defined = True
                unordered = origin.scope.unordered
                start = min(start, unordered.start if unordered else origin.position)
                end = max(end, unordered.end) if unordered else end
                if origin.scope.loop is not scope.loop:
                    loop = outermost_loop(scope, origin.scope)
                    end = max(end, loop.end) if loop else end
        return (start, end) if defined else None

    def is_shared_by_threads(self, write: Use) -> bool:
        """Whether it runs in parallel on a tensor from outside the parallel region."""
        region = write.place.scope.parallel
        return region is not None and any(
            origin.scope.parallel is not region for origin in self.graph.origins_of(write.tensor)
        )

    def spoils(self, write: Use, read: Use) -> bool:
        self.steps += 1
        if read.pinned:
            return write is not read and read.place.holds(write.place)
        definitions = self.definitions(read.tensor)
        ordered = self._run_in_order(write, read, definitions)
        if ordered:
            if write is read or happens_before(read.place, write.place):
                return False
            in_one_graph = is_parallel_insert(read.op) and read.op.block is write.op.block
            if self.upstream and in_one_graph:
                return False  # There, upstream has each op dominate every other.
            if write.op is read.op:
                if self._is_elementwise(write, read):
                    return False
            elif are_exclusive(read.place, write.place):
                return False
        for definition in definitions:
            if self._overwrites(write, definition, read):
                return not self._are_separate_parts(write, read, ordered)
        return False

    def _run_in_order(self, write: Use, read: Use, definitions: list[Tensor]) -> bool:
        """False if a loop can repeat both without defining the tensor anew."""
        reader, writer = read.place, write.place
        for definition in definitions:
            if definition.scope.loop is not reader.scope.loop:
                loop = outermost_loop(reader.scope, definition.scope)
                if loop is not None and loop.holds(writer):
                    return False
        if self.upstream and reader.scope.region is not writer.scope.region:
            return True
        reader, writer = peers(reader, writer)
        while True:
            flow, a, b = reader.scope.flow, reader.scope.block, writer.scope.block
            if flow is not None and flow.has_cycle:
                for block in (definition.scope.block for definition in definitions):
                    if flow.reaches(a, b, block) and flow.reaches(b, a, block):
                        return False
            holder = reader.scope.holder
            if (
                self.upstream
                or holder is None
                or all(holder.start < d.position for d in definitions)
            ):
                return True
            reader = writer = holder

    def _overwrites(self, write: Use, definition: Tensor, read: Use) -> bool:
        """Whether the write can come after the definition."""
        place, scope = definition.place, definition.scope
        if place is not None:
            if write.place is place:
                return write.aliases != [definition]
            return not place.holds(write.place) and not happens_before(write.place, place)
        if scope.start <= write.place.start <= scope.end:
            return True
        # Upstream misses that a later block can overwrite an earlier one's argument.
        if self.upstream or scope.flow is None:
            return False
        writer, reader = _lifted(write.place, scope), _lifted(read.place, scope)
        if writer is None or reader is None:
            return False
        a, b = writer.scope.block, reader.scope.block
        return a is b or scope.flow.reaches(a, b, scope.block)

    def _is_elementwise(self, write: Use, read: Use) -> bool:
        if not is_elementwise(read.op, read.index, write.index):
            return False
        first, second = sorted((read.tensor, write.tensor), key=lambda tensor: tensor.position)
        return self.is_same_buffer(second, first) or self.is_same_buffer(first, second)

    def is_same_buffer(self, tensor: Tensor, earlier: Tensor) -> bool:
        """Whether a chain of equivalent operands with one type, or of casts, leads there."""
        pending, seen = [tensor], {tensor}
        while pending:
            current = pending.pop()
            if current is earlier:
                return True
            self.steps += 1
            if current.position < earlier.position and current.scope.flow is None:
                continue
            value = current.value
            if not self.upstream and len(current.sources) > 1:
                return False  # Another branch may give an overlapping part.
            for use in current.sources:
                alike = use.tensor.value.type is value.type or value.made_with(Trait.CAST)
                same = any(a.value is value and a.equivalent for a in use.role.aliases)
                if alike and same and use.tensor not in seen:
                    seen.add(use.tensor)
                    pending.append(use.tensor)
        return False

    def _are_separate_parts(self, write: Use, read: Use, ordered: bool) -> bool:
        """The cases in which a slice is taken, updated and put back where it came from."""
        reader, writer = read.op, write.op
        if inserts_part(reader) and read.index == 1:
            if not self.upstream and is_parallel_insert(reader) and is_parallel_insert(writer):
                return True
            certain = self.upstream or (ordered and not bufferization_of(reader).written_slice)
            if certain and self._lies_in_inserted_part(write.tensor, reader):
                return True
        return (
            inserts_part(writer)
            and write.index == 1
            and read.tensor.value is writer.operands[0]
            and self._lies_in_inserted_part(read.tensor, writer)
        )

    def _lies_in_inserted_part(self, tensor: Tensor, insert: Op) -> bool:
        """Whether every chain of aliases back from the tensor meets the part that is inserted."""
        dest = self.graph.tensors.get(insert.operands[1])
        if dest is None:
            return False
        chain, known = [], self._within
        while (insert, tensor) not in known:
            self.steps += 1
            chain.append(tensor)
            known[insert, tensor] = False
            if is_inserted_part(insert, tensor.value):
                known[insert, tensor] = True
            elif tensor.position < dest.position and tensor.scope.flow is None:
                break
            elif len(tensor.sources) == 1:
                tensor = tensor.sources[0].tensor
            else:
                known[insert, tensor] = self._all_branches_meet(tensor, insert, dest)
        answer = known[insert, tensor]
        known.update(((insert, link), answer) for link in chain)
        return answer

    def _all_branches_meet(self, tensor: Tensor, insert: Op, dest: Tensor) -> bool:
        pending, seen = {tensor: None}, set()
        while pending:
            current, _ = pending.popitem()
            self.steps += 1
            if is_inserted_part(insert, current.value):
                continue
            too_early = current.position < dest.position and current.scope.flow is None
            # Upstream also gives up where two chains join short of the slice.
            if too_early or not current.sources or current in seen:
                return False
            seen.add(current)
            pending.update(dict.fromkeys(use.tensor for use in current.sources))
        return True


def _lifted(place: Place | None, scope: Scope) -> Place | None:
    """The op that is or holds this one in the region of `scope`."""
    while place is not None and place.scope.region is not scope.region:
        place = place.scope.holder
    return place
