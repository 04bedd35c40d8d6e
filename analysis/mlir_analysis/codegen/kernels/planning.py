"""Chooses the loop to vectorise, the shape of the register tile, and what to pack.

Only loops that pick different output elements are tiled, so no sum changes its order.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, replace
from math import ceil, prod

from mlir_analysis.codegen.builder import Code
from mlir_analysis.codegen.kernels.access import Access, Nest
from mlir_analysis.codegen.program import Machine
from mlir_analysis.codegen.values import Int
from mlir_analysis.ir.types import FloatType

_ASSUMED_EXTENT = 256  # Of a loop whose size is dynamic.
_LEAST_ITERATIONS = 512  # Below this, compiling a tile costs more than it can save.
_MOST_ROWS = 8  # Each row takes a general register for its address.
_SPARE_REGISTERS = 4  # For the operands of one step.
_STRIP_BYTES = 32 << 10
_PANEL_BYTES = 128 << 10
_LATENCY = 4  # In loads: the least that a step costs when it waits for the one before.


@dataclass(frozen=True)
class Tiling:
    lane_loop: int | None = None  # None computes on scalars.
    lanes: int = 0
    row_loop: int | None = None
    rows: int = 1
    packed: tuple[int, ...] = ()  # The inputs to copy, a strip at a time, to contiguous memory.
    strips: int = 1  # How many are packed together, for each tile of rows to sweep.
    depth: int | None = None  # The steps of the outermost reduction that are packed, if not all.

    def fits(self, code: Code, nest: Nest) -> Int:
        if self.lane_loop is None:
            return True
        return code.compare("sge", nest.extents[self.lane_loop], self.lanes)


def is_small(nest: Nest) -> bool:
    return _size(nest, nest.loops) < _LEAST_ITERATIONS and all(
        isinstance(n, int) for n in nest.extents
    )


def plan_tilings(nest: Nest, machine: Machine) -> list[Tiling]:
    """Best first; a later one serves sizes that are too small for it. None means plain loops."""
    if _streams(nest):
        return []
    if not nest.parallel:
        return [Tiling()]
    widest = max(
        max(access.item_bytes, 4 if isinstance(access.element, FloatType) else 1)
        for access in nest.accesses
    )
    width = max(1, machine.vector_bytes // widest)
    candidates = [_tiling(nest, loop, width, machine) for loop in reversed(nest.parallel)]
    best = min(candidates, key=lambda tiling: _cost(nest, tiling, width))
    assert best.lane_loop is not None
    if isinstance(nest.extents[best.lane_loop], int) or not nest.reductions or best.lanes < 8:
        return [best]
    return [best, Tiling(best.lane_loop, 4, best.row_loop, min(best.rows, 4))]


def _size(nest: Nest, loops: Iterable[int]) -> int:
    extents = (nest.extents[loop] for loop in loops)
    return prod(n if isinstance(n, int) else _ASSUMED_EXTENT for n in extents)


def _streams(nest: Nest) -> bool:
    """Whether the loops as given already walk all memory in order."""
    return not nest.reductions and all(a.strides[nest.loops[-1]] in (0, 1) for a in nest.accesses)


def _varying(nest: Nest, loop: int) -> dict[int, Access]:
    return {i: a for i, a in enumerate(nest.inputs) if a.is_read and a.strides[loop] != 0}


def _tiling(nest: Nest, lane_loop: int, width: int, machine: Machine) -> Tiling:
    extent, varying = _size(nest, [lane_loop]), _varying(nest, lane_loop)
    others = [loop for loop in reversed(nest.parallel) if loop != lane_loop]
    gathered = [a for a in (*varying.values(), *nest.outputs) if a.strides[lane_loop] != 1]
    if not nest.reductions:
        # Rows along which the gathered operand is contiguous use the whole of its cache lines.
        row_loop = next((i for i in others if any(a.strides[i] == 1 for a in gathered)), None)
        rows = 1 if row_loop is None else min(_MOST_ROWS, _size(nest, [row_loop]))
        return Tiling(lane_loop, min(extent, width), row_loop, rows)

    def shared_along(loop: int) -> list[int]:
        return [i for i, access in varying.items() if access.strides[loop] == 0]

    row_loop = max(
        (loop for loop in others if shared_along(loop)),
        key=lambda loop: min(_size(nest, [loop]), 4 * _MOST_ROWS),
        default=None,
    )
    if row_loop is None:
        is_contiguous = all(access.strides[lane_loop] == 1 for access in varying.values())
        return Tiling(lane_loop, _lanes(extent, width, 4 if is_contiguous else 1))
    lanes = _lanes(extent, width, machine.vector_registers // 8)
    accumulators = ceil(lanes / width) * len(nest.outputs)
    most = max(1, min(_MOST_ROWS, (machine.vector_registers - _SPARE_REGISTERS) // accumulators))
    height = _size(nest, [row_loop])
    rows = ceil(height / ceil(height / most)) if isinstance(nest.extents[row_loop], int) else most
    packed = []
    for index in shared_along(row_loop):
        strides = varying[index].strides
        uses = _size(nest, (loop for loop in others if strides[loop] == 0)) / rows
        if uses >= (4 if strides[lane_loop] == 1 else 2):
            packed.append(index)
    tiling = Tiling(lane_loop, lanes, row_loop, rows, tuple(packed))
    return _blocked(nest, tiling) if packed else tiling


def _blocked(nest: Nest, tiling: Tiling) -> Tiling:
    """Size the panels for the second-level cache. A sum that is resumed keeps its order."""
    assert tiling.lane_loop is not None
    outermost, *inner = nest.reductions
    step_bytes = tiling.lanes * sum(nest.inputs[index].item_bytes for index in tiling.packed)
    if not all(isinstance(nest.extents[loop], int) for loop in inner):
        return tiling
    extent, step_bytes = nest.extents[outermost], step_bytes * _size(nest, inner)
    depth = max(1, _STRIP_BYTES // step_bytes)
    if isinstance(extent, int):
        depth = ceil(extent / max(1, extent // depth))
    all_strips = ceil(_size(nest, [tiling.lane_loop]) / tiling.lanes)
    strips = max(1, min(all_strips, _PANEL_BYTES // (depth * step_bytes)))
    return replace(tiling, strips=strips, depth=depth)


def _lanes(extent: int, width: int, most_registers: int) -> int:
    """Whole registers where the loop is long enough, else a power of two."""
    if extent < width:
        return 1 << (extent.bit_length() - 1)
    counts = range(min(most_registers, extent // width), 0, -1)
    # The last strip repeats work, and a narrower tile loads more for each result.
    return width * min(counts, key=lambda n: ceil(extent / (n * width)) * (n + 0.5))


def _cost(nest: Nest, tiling: Tiling, width: int) -> float:
    """Roughly the instructions for one point of the iteration space."""
    lane_loop, lanes, rows = tiling.lane_loop, tiling.lanes, tiling.rows
    assert lane_loop is not None
    registers = ceil(lanes / width)

    def fetch(access: Access) -> float:
        stride = access.strides[lane_loop]
        return 1 if stride == 0 else registers if stride == 1 else 2 * lanes

    step = 2.0 * registers * rows
    for index, access in enumerate(nest.inputs):
        if index in tiling.packed:
            users = _size(nest, (loop for loop in nest.parallel if access.strides[loop] == 0))
            step += registers + (fetch(access) + registers) * rows / users
        elif access.is_read:
            is_shared = tiling.row_loop is None or access.strides[tiling.row_loop] == 0
            step += fetch(access) * (1 if is_shared else rows)
    step = max(step, 2 * _LATENCY) if nest.reductions else step
    step += 2 * rows * sum(map(fetch, nest.outputs)) / _size(nest, nest.reductions)
    extent = _size(nest, [lane_loop])
    return step * ceil(extent / lanes) / (extent * rows)
