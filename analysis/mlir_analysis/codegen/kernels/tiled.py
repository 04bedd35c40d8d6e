"""Emits a nest as register tiles: a few rows of output vectors, kept through the whole reduction.

Rows past the end repeat the last row. Lanes that don't fill a strip get a narrower tile, whose
last column steps back to fit and keeps what the column before it wrote.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from typing import NamedTuple, TypeAlias

from mlir_analysis.codegen import heap
from mlir_analysis.codegen.builder import Code, Variable
from mlir_analysis.codegen.index_math import divided
from mlir_analysis.codegen.kernels.access import Access, Nest
from mlir_analysis.codegen.kernels.planning import Tiling, contiguous_loop
from mlir_analysis.codegen.lanes import transposed
from mlir_analysis.codegen.values import Int, Val, constant, element_of, integers

Point: TypeAlias = Mapping[int, Int]  # The indices of some of the loops.

_LARGEST_STACK_PANEL = 1 << 20


def run_tiled(code: Code, nest: Nest, tiling: Tiling) -> None:
    if tiling.lane_loop is None:  # LLVM can still vectorise a reduction of integers.
        _Kernel(code, nest, tiling).run()
        return
    with code.final_loops():
        _Kernel(code, nest, tiling).run()


class _Column(NamedTuple):
    start: Point
    offset: Int  # In lanes from the start of its panel, before any step back.
    new: Val | None  # The lanes that the column before it didn't cover, unless that is all.


class _Panel(NamedTuple):
    """The copy of an input: column after column, each a vector for every step."""

    access: Access
    steps: Int
    block: Val | None  # The heap block to free.


class _Cell(NamedTuple):
    """One vector of a tile, for each of the outputs."""

    point: Point
    new: Val | None
    sources: list[Access]
    targets: list[Access]
    totals: list[Variable]


class _Kernel:
    def __init__(self, code: Code, nest: Nest, tiling: Tiling) -> None:
        self.code, self.nest, self.tiling = code, nest, tiling
        self._current_blocks: dict[int, tuple[Int, Int]] = {}
        self._panels = {index: self._panel(nest.inputs[index]) for index in tiling.packed}

    def run(self) -> None:
        """A panel is packed once, outside all the loops that don't change it."""
        nest, tiling = self.nest, self.tiling
        others = [i for i in nest.parallel if i not in (tiling.lane_loop, tiling.row_loop)]
        sources = [nest.inputs[index] for index in tiling.packed]
        selecting = [i for i in others if any(a.strides[i] != 0 for a in sources)]
        with self._over(selecting) as outer, self._each_panel():
            for index in tiling.packed:
                self._pack(index, outer)
            with (
                self._over([i for i in others if i not in selecting]) as inner,
                self._rows() as rows,
            ):
                points = [{**outer, **inner, **row} for row in rows]
                self._each_strip(tiling.columns, lambda columns: self._tile(points, columns))
        for panel in self._panels.values():
            if panel.block is not None:
                heap.free(self.code, panel.block)

    # Loops.

    def _range(self, loop: int) -> tuple[Int, Int]:
        return self._current_blocks.get(loop, (0, self.nest.extents[loop]))

    @contextmanager
    def _each_panel(self) -> Iterator[None]:
        tiling = self.tiling
        with ExitStack() as stack:
            if tiling.packed and tiling.lane_loop is not None:
                width = tiling.lanes * tiling.columns * tiling.strips
                stack.enter_context(self._blocks(tiling.lane_loop, width))
            if tiling.depth is not None:
                stack.enter_context(self._blocks(tiling.panel_loops[0], tiling.depth))
            yield

    @contextmanager
    def _blocks(self, loop: int, size: int) -> Iterator[None]:
        """Inside, this loop runs over one block at a time."""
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
        with code.loop(*self._range(loop), count) as first:
            rows = [code.add(first, row) for row in range(count)]
            if not _divides(count, extent):
                rows[1:] = [code.least(row, code.sub(extent, 1)) for row in rows[1:]]
            yield [{loop: row} for row in rows]

    def _whole_steps(self, loop: int, step: int) -> tuple[Int, Int, Int]:
        """The start of a loop's range, the end of the whole steps in it, and its end."""
        code, (low, high) = self.code, self._range(loop)
        return low, code.sub(high, divided(code, "mod", code.sub(high, low), step)), high

    def _each_strip(self, count: int, emit: Callable[[list[_Column]], None]) -> None:
        """Call `emit` for the strips of `count` columns, and again for the lanes left over."""
        code, loop, lanes = self.code, self.tiling.lane_loop, self.tiling.lanes
        if loop is None:
            emit([_Column({}, 0, None)])
            return
        extent = self.nest.extents[loop]
        low, middle, high = self._whole_steps(loop, count * lanes)

        def column(place: Int, may_overhang: bool) -> _Column:
            start = code.least(place, code.sub(extent, lanes)) if may_overhang else place
            new = code.test("sge", integers(range(lanes)), code.sub(place, start))
            return _Column({loop: start}, code.sub(place, low), new if may_overhang else None)

        def sweep(start: Int, stop: Int, columns: int, is_ragged: bool) -> None:
            with code.loop(start, stop, columns * lanes) as first:
                places = [code.add(first, n * lanes) for n in range(columns)]
                emit([column(place, is_ragged and place is places[-1]) for place in places])

        if not isinstance(extent, int) or extent >= count * lanes:
            sweep(low, middle, count, is_ragged=False)
        if not _divides(count * lanes, extent):
            rest = -(-(extent % (count * lanes)) // lanes) if isinstance(extent, int) else 1
            sweep(middle, high, rest, is_ragged=not _divides(lanes, extent))

    # Packing.

    def _panel(self, source: Access) -> _Panel:
        code, nest, tiling = self.code, self.nest, self.tiling
        strides: list[Int] = [0] * len(nest.extents)
        steps: Int = 1
        for loop in reversed(tiling.panel_loops):
            if source.strides[loop] != 0:
                extent = tiling.depth if loop == tiling.panel_loops[0] else None
                strides[loop] = code.mul(steps, tiling.lanes)
                steps = code.mul(steps, extent or nest.extents[loop])
        size = code.mul(steps, tiling.lanes * tiling.columns * tiling.strips * source.item_bytes)
        if isinstance(size, int) and size <= _LARGEST_STACK_PANEL:
            block, pointer = None, code.scratch(size)
        else:
            block, pointer = heap.allocate(code, size, zeroed=False)
        access = replace(source, pointer=pointer, strides=tuple(strides), is_panel=True)
        return _Panel(access, steps, block)

    def _source(self, index: int, column: _Column) -> Access:
        """An input, or its column of the panel, which starts where the current blocks do."""
        code = self.code
        if index not in self._panels:
            return self.nest.inputs[index]
        access, steps, _ = self._panels[index]
        pointer = code.advance(access.pointer, code.mul(column.offset, steps), access.item_bytes)
        back = {loop: code.sub(0, self._range(loop)[0]) for loop in self.tiling.panel_loops}
        return replace(access, pointer=pointer).at(code, back)

    def _pack(self, index: int, outer: Point) -> None:
        code, lanes = self.code, self.tiling.lanes
        source = self.nest.inputs[index].at(code, outer)
        loops = [i for i in self.tiling.panel_loops if source.strides[i] != 0]

        def put(column: _Column, step: Point, value: Val) -> None:
            code.store(self._source(index, column).at(code, step).pointer, value)

        def copy(column: _Column, step: Point) -> None:
            put(column, step, self._load(source.at(code, {**column.start, **step})))

        def transpose(column: _Column, step: Point, along: int) -> None:
            low, middle, high = self._whole_steps(along, lanes)
            with code.loop(low, middle, lanes) as first:
                corner = source.at(code, {**column.start, **step, along: first})
                element = element_of(source.element)
                rows = [code.load(p, element, lanes) for p in self._lane_pointers(corner)]
                for n, vector in enumerate(transposed(code, rows)):
                    put(column, {**step, along: code.add(first, n)}, vector)
            with code.loop(middle, high) as rest:
                copy(column, {**step, along: rest})

        along = contiguous_loop(self.nest, source, loops, lanes)
        with self._over([loop for loop in loops if loop != along]) as step:
            if along is None:
                self._each_strip(1, lambda columns: copy(columns[0], step))
            else:
                self._each_strip(1, lambda columns: transpose(columns[0], step, along))

    # The tile.

    def _tile(self, rows: Sequence[Point], columns: Sequence[_Column]) -> None:
        code, nest = self.code, self.nest
        cells = [self._cell({**row, **column.start}, column) for row in rows for column in columns]
        self._start_totals(cells)
        with self._over(nest.reductions) as step:
            for cell in cells:
                elements = [self._load(source.at(code, step)) for source in cell.sources]
                elements += [total.get() for total in cell.totals]
                results = nest.body(self._indices({**cell.point, **step}), elements)
                for total, result in zip(cell.totals, results, strict=True):
                    assert isinstance(result, Val)
                    total.set(code.splat(result, self.tiling.lanes))
        for cell in cells:
            for target, total in zip(cell.targets, cell.totals, strict=True):
                result = total.get()
                if cell.new is not None:
                    written = self._load(replace(target, is_read=True))
                    result = code.select(cell.new, result, written)
                self._store(target, result)

    def _cell(self, point: Point, column: _Column) -> _Cell:
        code, nest = self.code, self.nest
        sources = [self._source(i, column).at(code, point) for i in range(len(nest.inputs))]
        targets = [access.at(code, point) for access in nest.outputs]
        totals = [Variable(code, self._blank(target)) for target in targets]
        return _Cell(point, column.new, sources, targets, totals)

    def _start_totals(self, cells: Sequence[_Cell]) -> None:
        code, start = self.code, self.nest.start

        def set_all(value_for: Callable[[Access], Val]) -> None:
            for cell in cells:
                for target, total in zip(cell.targets, cell.totals, strict=True):
                    total.set(value_for(target))

        if start is None:
            set_all(self._load)
            return
        is_first = code.all(code.compare("eq", self._range(i)[0], 0) for i in self.nest.reductions)
        filled = code.splat(start, self.tiling.lanes)
        code.either(is_first, lambda: set_all(lambda _: filled), lambda: set_all(self._load))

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
