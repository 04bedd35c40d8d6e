"""Emits a nest as register tiles: a few rows of output vectors, kept through the whole reduction.

Edges need no code of their own. Rows past the end repeat the last row, and the last strip of
lanes steps back to fit, keeping what the strip before it wrote.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from typing import NamedTuple, TypeAlias

from mlir_analysis.codegen import heap
from mlir_analysis.codegen.builder import Code, Variable
from mlir_analysis.codegen.kernels.access import Access, Nest
from mlir_analysis.codegen.kernels.planning import Tiling
from mlir_analysis.codegen.values import Int, Val, constant, element_of, integers

Point: TypeAlias = Mapping[int, Int]  # The indices of some of the loops.

_LARGEST_STACK_PANEL = 1 << 20


def run_tiled(code: Code, nest: Nest, tiling: Tiling) -> None:
    with code.final_loops():
        _Kernel(code, nest, tiling).run()


class _Strip(NamedTuple):
    start: Point
    number: Int  # Within its panel.
    new: Val | None  # The lanes that the strip before it didn't cover, unless that is all.


class _Kernel:
    def __init__(self, code: Code, nest: Nest, tiling: Tiling) -> None:
        self.code, self.nest, self.tiling = code, nest, tiling
        self._current_blocks: dict[int, tuple[Int, Int]] = {}

    def run(self) -> None:
        nest, tiling = self.nest, self.tiling
        others = [i for i in nest.parallel if i not in (tiling.lane_loop, tiling.row_loop)]
        if tiling.packed:
            self._run_packed(others)
            return
        with self._over(others) as outer, self._rows() as rows, self._strips() as strip:
            self._tile(nest.inputs, {**outer, **strip.start}, rows, strip.new)

    def _run_packed(self, others: Sequence[int]) -> None:
        """A panel of several strips is packed once, outside all the loops that don't change it."""
        code, nest, tiling = self.code, self.nest, self.tiling
        sources = {index: nest.inputs[index] for index in tiling.packed}
        selecting = [i for i in others if any(a.strides[i] != 0 for a in sources.values())]
        sharing = [i for i in others if i not in selecting]
        panels = {index: self._panel(source) for index, source in sources.items()}

        def packed(index: int, strip: _Strip) -> Access:
            panel, size, _ = panels[index]
            # The panel starts where the current block of each reduction does.
            back = panel.at(code, {i: code.sub(0, self._range(i)[0]) for i in nest.reductions})
            return replace(
                back, pointer=code.advance(back.pointer, code.mul(strip.number, size), 1)
            )

        with (
            self._over(selecting) as outer,
            self._blocks(tiling.lane_loop, tiling.lanes * tiling.strips),
            self._blocks(nest.reductions[0], tiling.depth),
        ):
            with self._strips() as strip:
                for index, source in sources.items():
                    self._pack(source.at(code, {**outer, **strip.start}), packed(index, strip))
            with self._over(sharing) as inner, self._rows() as rows, self._strips() as strip:
                inputs = [packed(i, strip) if i in panels else a for i, a in enumerate(nest.inputs)]
                self._tile(inputs, {**outer, **inner, **strip.start}, rows, strip.new)
        for _, _, block in panels.values():
            if block is not None:
                heap.free(code, block)

    def _range(self, loop: int) -> tuple[Int, Int]:
        return self._current_blocks.get(loop, (0, self.nest.extents[loop]))

    @contextmanager
    def _blocks(self, loop: int | None, size: int | None) -> Iterator[None]:
        """Inside, this loop runs over one block at a time."""
        if loop is None or size is None:
            yield
            return
        code, extent = self.code, self.nest.extents[loop]
        with code.loop(0, extent, size) as first:
            self._current_blocks[loop] = first, code.least(code.add(first, size), extent)
            yield
            del self._current_blocks[loop]

    @contextmanager
    def _over(self, loops: Sequence[int]) -> Iterator[Point]:
        with ExitStack() as stack:
            yield {i: stack.enter_context(self.code.loop(*self._range(i))) for i in loops}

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
    def _strips(self) -> Iterator[_Strip]:
        code, loop, lanes = self.code, self.tiling.lane_loop, self.tiling.lanes
        if loop is None:
            yield _Strip({}, 0, None)
            return
        extent, (low, high) = self.nest.extents[loop], self._range(loop)
        with code.loop(low, high, lanes) as first:
            number = code.binary("udiv", code.sub(first, low), lanes)
            if _divides(lanes, extent):
                yield _Strip({loop: first}, number, None)
            else:
                start = code.least(first, code.sub(extent, lanes))
                new = code.test("sge", integers(range(lanes)), code.sub(first, start))
                yield _Strip({loop: start}, number, new)

    def _panel(self, source: Access) -> tuple[Access, Int, Val | None]:
        """Room for an input's strips, the bytes of each, and the heap block to free, if any."""
        code, nest, tiling = self.code, self.nest, self.tiling
        strides: list[Int] = [0] * len(nest.extents)
        count: Int = tiling.lanes
        for loop in reversed(nest.reductions):
            if source.strides[loop] != 0:
                extent = tiling.depth if loop == nest.reductions[0] else None
                strides[loop], count = count, code.mul(count, extent or nest.extents[loop])
        strip_bytes = code.mul(count, source.item_bytes)
        size = code.mul(strip_bytes, tiling.strips)
        if isinstance(size, int) and size <= _LARGEST_STACK_PANEL:
            block, pointer = None, code.scratch(size)
        else:
            block, pointer = heap.allocate(code, size, zeroed=False)
        panel = replace(source, pointer=pointer, strides=tuple(strides), is_panel=True)
        return panel, strip_bytes, block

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
