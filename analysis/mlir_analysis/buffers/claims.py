"""The bounds that an op needs to hold, less those that a glance settles."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

from mlir_analysis.buffers.aliases import is_allocation, is_parameter
from mlir_analysis.buffers.footprints import Run, is_ranked, runs_of
from mlir_analysis.buffers.function import FunctionBuffers
from mlir_analysis.ir.affine import Dim
from mlir_analysis.ir.control import is_masked
from mlir_analysis.ir.core import Op, Value
from mlir_analysis.ir.definition import Trait
from mlir_analysis.ir.interfaces import (
    as_structured,
    constant_int,
    queried_dim,
    size_of,
    slice_of,
    underlying_buffer,
)
from mlir_analysis.ir.terms import add, from_affine, operand_term, product, subtract
from mlir_analysis.ir.types import DYNAMIC, MemRefType, ShapedType
from mlir_analysis.ir.views import DimOf, Structured, Term

_ASKS_FOR_SIZE = Trait.DIM | Trait.LOOP_INDEX


class Claim(NamedTuple):
    """An op needs an index to lie from 0 to just short of a size."""

    op: Op
    base: Value
    dim: int | None  # None counts the elements of the whole storage.
    least: Term
    greatest: Term
    size: Term
    only_if: Sequence[Term] = ()  # It holds only where each of these is positive.


class Claims:
    def __init__(self, function: FunctionBuffers, of_callee: bool = False) -> None:
        """A callee's parameters may have any size, where the function's own are large enough."""
        self._function = function
        self._of_callee = of_callee

    def of(self, op: Op) -> list[Claim]:
        definition = op.definition
        if definition.accessed:
            return self._of_access(op)
        sliced = definition.extracts_from or (definition.inserts and definition.inserts[1])
        if sliced and (window := slice_of(op)):
            runs = runs_of(window)
            lengths = [run.length for run in runs]
            return self._claims(op, op.operand(sliced), dict(enumerate(runs)), lengths)
        if definition.view_span:
            return self._of_view(op)
        if not definition.structured and not definition.traits & Trait.COPIES:
            return []
        # With static shapes, the verifier has compared the sizes.
        if not any(is_ranked(v) and DYNAMIC in v.shaped.shape for v in op.operands):
            return []
        if nest := as_structured(op):
            return [] if is_masked(op) else self._of_nest(op, nest)
        source, target = op.operands[:2]
        lengths = self._shape(source) if is_ranked(source) else []
        return self._claims(op, target, {d: Run(0, n) for d, n in enumerate(lengths)}, lengths)

    def _of_access(self, op: Op) -> list[Claim]:
        access = op.definition.accessed(op) if op.definition.accessed else None
        if access is None or is_masked(op):
            return []
        base, last = access.operand, len(access.starts) - 1
        pairs = enumerate(zip(access.starts, access.counts, strict=True))
        term = self._function.formulas.definitions.term
        runs = {dim: Run(term(start), n) for dim, (start, n) in pairs if dim not in access.clipped}
        if not (access.runs_on and last > 0 and access.counts[last] > 1):
            return self._claims(op, base, runs)
        # Running into the next row is allowed, so the last row alone can be overrun.
        sizes = enumerate(self._shape(base)[:last])
        in_last_row = [add(subtract(runs[dim].last, size), 2) for dim, size in sizes]
        plain = self._claims(op, base, runs | {last: Run(runs[last].start, 1)})
        return plain + self._claims(op, base, {last: runs[last]}, in_last_row)

    def _of_nest(self, op: Op, nest: Structured) -> list[Claim]:
        """Each loop runs over the first dimension that it indexes, and may overrun the others."""
        trips: dict[int, Term] = {}
        doubts = []
        for index, (operand, map_) in enumerate(zip(op.operands, nest.maps, strict=False)):
            for dim, expr in enumerate(map_.results):
                size = self._size(operand, dim)
                if not isinstance(expr, Dim) or trips.setdefault(expr.position, size) != size:
                    doubts.append((index, dim, expr))
        if not doubts or len(trips) != len(nest.iterators):
            return []
        counts, found = [trips[loop] for loop in sorted(trips)], []
        for index, dim, expr in doubts:
            if index >= len(nest.inputs) or nest.reads(index):
                last = from_affine(expr, [add(count, -1) for count in counts], (), False)
                found += self._claims(op, op.operands[index], {dim: Run(last, 1)}, counts)
        return found

    def _of_view(self, op: Op) -> list[Claim]:
        """Only an allocation is known to have no more storage than its type shows."""
        root = underlying_buffer(op.result)
        if root.op is None or not is_allocation(root.op) or not is_ranked(root):
            return []
        assert isinstance(root.type, MemRefType) and op.definition.view_span
        span, is_alike = (
            op.definition.view_span(op),
            root.type.element is op.operands[0].type.element,
        )
        if span is None or root.type.layout is not None or not is_alike:
            return []
        held = product(self._shape(root))
        return [Claim(op, root, None, 0, add(span, -1), held, self._shape(op.result))]

    def _claims(
        self, op: Op, base: Value, runs: Mapping[int, Run], only_if: Sequence[Term] = ()
    ) -> list[Claim]:
        if not is_ranked(base):
            return []
        if 0 in base.shaped.shape and underlying_buffer(base).made_with(Trait.GLOBAL):
            return []  # That is how GPU code declares shared memory whose size the launch sets.
        # A cast only asserts its sizes, so those of its source count too.
        first = base
        while (cast := first.made_with(Trait.CAST)) and isinstance(
            cast.operands[0].type, ShapedType
        ):
            first = cast.operands[0]
        owners = [base] if first is base or first.shaped.rank != base.shaped.rank else [base, first]
        found = []
        for dim, run in runs.items():
            for size in dict.fromkeys(self._size(each, dim) for each in owners):
                if not self._is_plainly_fine(op, run, size):
                    is_backwards = isinstance(run.stride, int) and run.stride < 0
                    ends = (run.last, run.start) if is_backwards else (run.start, run.last)
                    found.append(Claim(op, base, dim, *ends, size, only_if))
        return found

    def _shape(self, value: Value) -> list[Term]:
        return [self._size(value, dim) for dim in range(value.shaped.rank)]

    def _size(self, value: Value, dim: int) -> Term:
        shape = value.shaped.shape
        if dim < len(shape) and shape[dim] != DYNAMIC:
            return shape[dim]
        root = self._function.formulas.definitions.dimensions.root(DimOf(value, dim))
        size = size_of(*root) if root.value.op and not root.value.op.regions else None
        return operand_term(size) if isinstance(size, int | Value) else root

    # Glances. They only spare work: a claim that they keep may still hold.

    def _is_plainly_fine(self, op: Op, run: Run, size: Term) -> bool:
        start, length, stride = run
        if not isinstance(stride, int) or stride < 0:
            return False
        if start == 0 and stride == 1 and length == size:
            return True
        if not self._of_callee and isinstance(start, Value) and is_parameter(start):
            fits = isinstance(size, int) and isinstance(length, int) and length <= size
            return fits and _is_untested(op)
        low, high = self.ends(start)
        if low is None or low < 0:
            return False
        if isinstance(size, int):
            return (
                high is not None and isinstance(length, int) and high + (length - 1) * stride < size
            )
        return isinstance(size, DimOf) and self._is_free(size)

    def ends(self, index: Term) -> tuple[int | None, int | None]:
        """The least and greatest values of a constant, or of a counter with constant bounds."""
        if isinstance(index, int):
            return index, index
        owner = index.owner if isinstance(index, Value) and index.op is None else None
        loop = owner and self._function.formulas.definitions.dimensions.loop(owner)
        if not loop or loop.unsigned or index not in loop.variables:
            return None, None
        position = loop.variables.index(index)
        lower, upper = (
            constant_int(bounds[0]) if bounds and isinstance(bounds[0], int | Value) else None
            for bounds in (loop.lower[position], loop.upper[position])
        )
        return lower, None if upper is None else upper - 1

    def _is_free(self, size: DimOf) -> bool:
        """A parameter's size that no index can depend on may be large enough for any."""
        return not self._of_callee and is_parameter(size.value) and size not in self._asked_for

    @cached_property
    def _asked_for(self) -> set[DimOf]:
        dims = [op for op in self._function.ops if op.definition.traits & _ASKS_FOR_SIZE]
        root = self._function.formulas.definitions.dimensions.root
        asked = [queried_dim(op.result) for op in dims]
        for nest in dict.fromkeys(op.parent for op in dims if op.has(Trait.LOOP_INDEX)):
            operands = filter(is_ranked, nest.operands if nest else ())
            asked += (DimOf(value, dim) for value in operands for dim in value.shaped.dynamic_dims)
        return {root(size) for size in asked if size is not None}


def _is_untested(op: Op) -> bool:
    """Whether no branch around the op can have narrowed a parameter."""
    for holder in op.ancestors():
        if holder.has(Trait.CHOICE) or (op.block is not holder.body and len(holder.regions) == 1):
            return False
        if holder.has(Trait.FUNCTION):
            break
        op = holder
    return True
