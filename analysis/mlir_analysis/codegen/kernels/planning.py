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
_LEAST_LANES = 4  # With fewer, LLVM does as well on plain loops.
_MOST_ROWS = 8  # Each row takes a general register for its address.
_MOST_GATHERED_LANES = 16  # Code for a gather or a transposition grows with its lanes.
_SPARE_REGISTERS = 4  # For the operands of one step.
_STRIP_BYTES = 32 << 10
_PANEL_BYTES = 128 << 10
_FIRST_LEVEL_BYTES = 16 << 10  # For a panel that is read only once.
_TRANSPOSED_LANES = 64  # The width of such a panel, where there is no reduction.
_LATENCY = 4  # In loads: the least that a step costs when it waits for the one before.
_TRANSPOSITION = 4  # In loads: the cost of one register's share of a transposed block.


@dataclass(frozen=True)
class Tiling:
    """A tile is `rows` by `columns` vectors. A strip is the part of the lane loop that it spans.

    `lanes` is a power of two that fits one register. LLVM splits any other vector into pieces,
    which it shuffles together again in every iteration.
    """

    lane_loop: int | None = None  # None computes on scalars.
    lanes: int = 0
    columns: int = 1
    row_loop: int | None = None
    rows: int = 1
    packed: tuple[int, ...] = ()  # The inputs to copy, a panel at a time, to contiguous memory.
    panel_loops: tuple[int, ...] = ()  # The loops that a panel spans, beside the lane loop.
    strips: int = 1  # In a panel, for each tile of rows to sweep.
    depth: int | None = None  # The steps of the first panel loop in a panel, if not all.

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
    if not nest.parallel:
        return [Tiling()]
    widest = max(
        max(access.item_bytes, 4 if isinstance(access.element, FloatType) else 1)
        for access in nest.accesses
    )
    width = max(1, machine.vector_bytes // widest)
    if _streams(nest):
        inner = nest.loops[-1]
        lanes = _lanes(_size(nest, [inner]), width)
        return [Tiling(inner, lanes, columns=2)] if lanes >= min(width, _LEAST_LANES) else []
    candidates = [_tiling(nest, loop, width, machine) for loop in reversed(nest.parallel)]
    best = min(candidates, key=lambda tiling: _cost(nest, tiling))
    assert best.lane_loop is not None
    if (
        isinstance(nest.extents[best.lane_loop], int)
        or not nest.reductions
        or best.lanes <= _LEAST_LANES
    ):
        return [best]
    return [best, Tiling(best.lane_loop, _LEAST_LANES, 1, best.row_loop, min(best.rows, 4))]


def contiguous_loop(nest: Nest, access: Access, loops: Iterable[int], lanes: int) -> int | None:
    """One of these loops along which a square block of the operand can be loaded by rows."""
    return next((i for i in loops if access.strides[i] == 1 and _size(nest, [i]) >= lanes), None)


def _size(nest: Nest, loops: Iterable[int]) -> int:
    extents = (nest.extents[loop] for loop in loops)
    return prod(n if isinstance(n, int) else _ASSUMED_EXTENT for n in extents)


def _lanes(extent: int, width: int) -> int:
    """A whole register where the loop is long enough, else the power of two that fits in it."""
    return min(width, 1 << (extent.bit_length() - 1))


def _streams(nest: Nest) -> bool:
    """Whether the loops as given already walk all memory in order."""
    return not nest.reductions and all(a.strides[nest.loops[-1]] in (0, 1) for a in nest.accesses)


def _tiling(nest: Nest, lane_loop: int, width: int, machine: Machine) -> Tiling:
    extent = _size(nest, [lane_loop])
    varying = {i: a for i, a in enumerate(nest.inputs) if a.is_read and a.strides[lane_loop] != 0}
    gathered = {i: access for i, access in varying.items() if access.strides[lane_loop] != 1}
    if gathered or any(output.strides[lane_loop] != 1 for output in nest.outputs):
        width = min(width, _MOST_GATHERED_LANES)
    lanes = _lanes(extent, width)
    registers = ceil(extent / lanes)
    others = [loop for loop in reversed(nest.parallel) if loop != lane_loop]

    def transposable(loops: Iterable[int]) -> tuple[int, ...]:
        found = {i: contiguous_loop(nest, access, loops, lanes) for i, access in gathered.items()}
        return tuple(index for index, loop in found.items() if loop is not None)

    def shared_along(loop: int) -> list[int]:
        return [i for i, access in varying.items() if access.strides[loop] == 0]

    if not nest.reductions:
        row_loop = next((loop for loop in others if transposable([loop])), None)
        if row_loop is None:
            return Tiling(lane_loop, lanes)
        tiling = Tiling(lane_loop, lanes, 1, row_loop, 1, transposable([row_loop]), (row_loop,))
        return _read_once(nest, tiling, min(registers, _TRANSPOSED_LANES // lanes))
    reductions = tuple(nest.reductions)
    row_loop = max(
        (loop for loop in others if shared_along(loop)),
        key=lambda loop: min(_size(nest, [loop]), 4 * _MOST_ROWS),
        default=None,
    )
    if row_loop is None:
        tiling = Tiling(lane_loop, lanes, _columns(registers, 2 if gathered else 4))
        if len(reductions) > 1 or not (turned := transposable(reductions)):
            return tiling
        return _read_once(nest, replace(tiling, packed=turned, panel_loops=reductions), 1)
    room = (machine.vector_registers - _SPARE_REGISTERS) // len(nest.outputs)
    columns = _columns(registers, machine.vector_registers // 8)
    most, height = max(1, min(_MOST_ROWS, (room - columns + 2) // columns)), _size(nest, [row_loop])
    rows = ceil(height / ceil(height / most)) if isinstance(nest.extents[row_loop], int) else most
    packed = []
    for index in shared_along(row_loop):
        strides = varying[index].strides
        uses = _size(nest, (loop for loop in others if strides[loop] == 0)) / rows
        if uses >= (2 if index in gathered else 4) or index in transposable(reductions):
            packed.append(index)
    tiling = Tiling(lane_loop, lanes, columns, row_loop, rows, tuple(packed), reductions)
    return _blocked(nest, tiling) if packed else tiling


def _step_bytes(nest: Nest, tiling: Tiling) -> int:
    """What one strip of the panels holds for each point of the panel loops."""
    return tiling.lanes * tiling.columns * sum(nest.inputs[i].item_bytes for i in tiling.packed)


def _read_once(nest: Nest, tiling: Tiling, strips: int) -> Tiling:
    """Size panels that serve only to transpose for the first-level cache."""
    blocks = _FIRST_LEVEL_BYTES // (strips * _step_bytes(nest, tiling) * tiling.lanes)
    return replace(tiling, strips=strips, depth=max(1, blocks) * tiling.lanes)


def _blocked(nest: Nest, tiling: Tiling) -> Tiling:
    """Size the panels for the second-level cache. A sum that is resumed keeps its order."""
    assert tiling.lane_loop is not None
    outermost, *inner = tiling.panel_loops
    if not all(isinstance(nest.extents[loop], int) for loop in inner):
        return tiling
    extent, step_bytes = nest.extents[outermost], _step_bytes(nest, tiling) * _size(nest, inner)
    depth = max(1, _STRIP_BYTES // step_bytes)
    if isinstance(extent, int):
        depth = ceil(extent / max(1, extent // depth))
    all_strips = ceil(_size(nest, [tiling.lane_loop]) / (tiling.lanes * tiling.columns))
    strips = max(1, min(all_strips, _PANEL_BYTES // (depth * step_bytes)))
    return replace(tiling, strips=strips, depth=depth)


def _columns(registers: int, most: int) -> int:
    """The width of the tiles that cover so many registers, with a narrower one for the rest."""

    def cost(columns: int) -> float:
        whole, rest = divmod(registers, columns)
        return whole * _tile_cost(columns) + (_tile_cost(rest) if rest else 0)

    return min(range(min(most, registers), 0, -1), key=cost)


def _tile_cost(columns: int) -> float:
    """A narrow tile loads more for each result, and one column can't hide its latency."""
    return max(columns, 1.5) + 0.25


def _cost(nest: Nest, tiling: Tiling) -> float:
    """Roughly the instructions for one point of the iteration space."""
    lane_loop, lanes, columns, rows = tiling.lane_loop, tiling.lanes, tiling.columns, tiling.rows
    assert lane_loop is not None

    def fetch(access: Access) -> float:
        stride = access.strides[lane_loop]
        return 1 if stride == 0 else columns if stride == 1 else 2 * lanes * columns

    step = 2.0 * columns * rows
    for index, access in enumerate(nest.inputs):
        if index in tiling.packed:
            users = _size(nest, (loop for loop in nest.parallel if access.strides[loop] == 0))
            packing = fetch(access)
            if contiguous_loop(nest, access, tiling.panel_loops, lanes) is not None:
                packing = min(packing, _TRANSPOSITION * columns)
            step += columns + (packing + columns) * rows / users
        elif access.is_read:
            is_shared = tiling.row_loop is None or access.strides[tiling.row_loop] == 0
            step += fetch(access) * (1 if is_shared else rows)
    step = max(step, 2 * _LATENCY) if nest.reductions else step
    step += 2 * rows * sum(map(fetch, nest.outputs)) / _size(nest, nest.reductions)
    extent = _size(nest, [lane_loop])
    return step * ceil(extent / lanes) / (extent * rows * columns)
