"""Emits a nest as register tiles: a few rows of output vectors, kept through the whole reduction.

Edges need no code of their own. Rows past the end repeat the last row, and the last strip of
lanes steps back to fit, keeping what the strip before it wrote.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import TypeAlias

from mlir_analysis.codegen import heap
from mlir_analysis.codegen.builder import Code, Variable
from mlir_analysis.codegen.kernels.access import Access, Nest
from mlir_analysis.codegen.kernels.planning import Tiling
from mlir_analysis.codegen.values import Int, Val, constant, element_of, integers

Point: TypeAlias = Mapping[int, Int]  # The indices of some of the loops.

_LARGEST_STACK_PANEL = 1 << 20


def run_tiled(code: Code, nest: Nest, tiling: Tiling) -> None:
    _Kernel(code, nest, tiling).run()


class _Kernel:
    def __init__(self, code: Code, nest: Nest, tiling: Tiling) -> None:
        self.code, self.nest, self.tiling = code, nest, tiling

    def run(self) -> None:
        code, nest, tiling = self.code, self.nest, self.tiling
        others = [i for i in nest.parallel if i not in (tiling.lane_loop, tiling.row_loop)]
        if not tiling.packed:
            with self._over(others) as outer, self._rows() as rows, self._strips() as (strip, new):
                self._tile(nest.inputs, {**outer, **strip}, rows, new)
            return
        # A panel is packed once, outside all the loops that it doesn't depend on.
        selecting = [
            i for i in others if any(nest.inputs[p].strides[i] != 0 for p in tiling.packed)
        ]
        panels = {index: self._panel(nest.inputs[index]) for index in tiling.packed}
        inputs = [panels[i][0] if i in panels else access for i, access in enumerate(nest.inputs)]
        with self._over(selecting) as outer, self._strips() as (strip, new):
            for index, (panel, _) in panels.items():
                self._pack(nest.inputs[index].at(code, {**outer, **strip}), panel)
            with (
                self._over([i for i in others if i not in selecting]) as inner,
                self._rows() as rows,
            ):
                self._tile(inputs, {**outer, **strip, **inner}, rows, new)
        for _, block in panels.values():
            if block is not None:
                heap.free(code, block)

    @contextmanager
    def _over(self, loops: Sequence[int]) -> Iterator[Point]:
        with self.code.loops(self.nest.extents[loop] for loop in loops) as indices:
            yield dict(zip(loops, indices, strict=True))

    @contextmanager
    def _rows(self) -> Iterator[list[Point]]:
        code, loop, count = self.code, self.tiling.row_loop, self.tiling.rows
        if loop is None:
            yield [{}]
            return
        extent = self.nest.extents[loop]
        with code.loop(0, extent, count) as first:
            rows = [code.add(first, row) for row in range(count)]
            if not _divides(count, extent):
                rows[1:] = [code.least(row, code.sub(extent, 1)) for row in rows[1:]]
            yield [{loop: row} for row in rows]

    @contextmanager
    def _strips(self) -> Iterator[tuple[Point, Val | None]]:
        """Where each strip starts, and which lanes are new, if some may not be."""
        code, loop, lanes = self.code, self.tiling.lane_loop, self.tiling.lanes
        if loop is None:
            yield {}, None
            return
        extent = self.nest.extents[loop]
        with code.loop(0, extent, lanes) as first:
            if _divides(lanes, extent):
                yield {loop: first}, None
            else:
                start = code.least(first, code.sub(extent, lanes))
                yield (
                    {loop: start},
                    code.test("sge", integers(range(lanes)), code.sub(first, start)),
                )

    def _panel(self, source: Access) -> tuple[Access, Val | None]:
        """Room for one strip of an input, and the heap block to free, if it is one."""
        code, nest = self.code, self.nest
        strides: list[Int] = [0] * len(nest.extents)
        count: Int = self.tiling.lanes
        for loop in reversed(nest.reductions):
            if source.strides[loop] != 0:
                strides[loop], count = count, code.mul(count, nest.extents[loop])
        size = code.mul(count, source.item_bytes)
        if isinstance(size, int) and size <= _LARGEST_STACK_PANEL:
            block, pointer = None, code.scratch(size)
        else:
            block, pointer = heap.allocate(code, size, zeroed=False)
        return replace(source, pointer=pointer, strides=tuple(strides), is_panel=True), block

    def _pack(self, source: Access, panel: Access) -> None:
        code = self.code
        with self._over([i for i in self.nest.reductions if panel.strides[i] != 0]) as step:
            code.store(panel.at(code, step).pointer, self._load(source.at(code, step)))

    def _tile(
        self, inputs: Sequence[Access], corner: Point, rows: Sequence[Point], new: Val | None
    ) -> None:
        code, nest, lanes = self.code, self.nest, self.tiling.lanes
        sources = [[access.at(code, {**corner, **row}) for access in inputs] for row in rows]
        targets = [[access.at(code, {**corner, **row}) for access in nest.outputs] for row in rows]
        totals = [[Variable(code, self._blank(target)) for target in row] for row in targets]
        for row_targets, row_totals in zip(targets, totals, strict=True):
            for target, total in zip(row_targets, row_totals, strict=True):
                total.set(self._load(target))
        with self._over(nest.reductions) as step:
            for row, row_sources, row_totals in zip(rows, sources, totals, strict=True):
                elements = [self._load(source.at(code, step)) for source in row_sources]
                elements += [total.get() for total in row_totals]
                results = nest.body(self._indices({**corner, **row, **step}), elements)
                for total, result in zip(row_totals, results, strict=True):
                    assert isinstance(result, Val)
                    total.set(code.splat(result, lanes))
        for row_targets, row_totals in zip(targets, totals, strict=True):
            for target, total in zip(row_targets, row_totals, strict=True):
                result = total.get()
                if new is not None:
                    result = code.select(new, result, self._load(replace(target, is_read=True)))
                self._store(target, result)

    def _indices(self, point: Point) -> list[Int]:
        indices = [point.get(loop, 0) for loop in range(len(self.nest.extents))]
        if (loop := self.tiling.lane_loop) is not None:
            indices[loop] = self.code.add(integers(range(self.tiling.lanes)), indices[loop])
        return indices

    def _blank(self, access: Access) -> Val:
        return constant(0, element_of(access.element), self.tiling.lanes)

    def _lane_stride(self, access: Access) -> Int:
        loop = self.tiling.lane_loop
        return 1 if access.is_panel else 0 if loop is None else access.strides[loop]

    def _lane_pointers(self, access: Access) -> Iterator[Val]:
        for lane in range(self.tiling.lanes):
            distance = self.code.mul(lane, self._lane_stride(access))
            yield self.code.advance(access.pointer, distance, access.item_bytes)

    def _load(self, access: Access) -> Val:
        code, element, stride = self.code, element_of(access.element), self._lane_stride(access)
        if not access.is_read:
            return self._blank(access)
        if stride in (0, 1):
            return code.load(access.pointer, element, self.tiling.lanes if stride else 0)
        return code.from_scalars([code.load(p, element) for p in self._lane_pointers(access)])

    def _store(self, access: Access, value: Val) -> None:
        if self._lane_stride(access) in (0, 1):
            self.code.store(access.pointer, value)
            return
        for lane, pointer in enumerate(self._lane_pointers(access)):
            self.code.store(pointer, self.code.extract(value, lane))


def _divides(count: int, extent: Int) -> bool:
    return count == 1 or (isinstance(extent, int) and extent % count == 0)
