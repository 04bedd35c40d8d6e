"""The `iree_linalg_ext` ops that work along one dimension: sorting, scanning and selecting."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager

from mlir_analysis.codegen.buffers import Buffer, address, checked_address, require_same_sizes
from mlir_analysis.codegen.builder import Variable
from mlir_analysis.codegen.lowering import Lowering, Results, lowers
from mlir_analysis.codegen.ops.allocation import temporary
from mlir_analysis.codegen.values import Int, Val, as_val, constant, element_of
from mlir_analysis.ir.core import Op
from mlir_analysis.ir.interfaces import destination_indices
from mlir_analysis.ir.types import I1, I64


class _Line:
    """The elements of a buffer along one dimension. A buffer that lacks it gives one element."""

    def __init__(self, code: Lowering, buffer: Buffer, dim: int, others: Sequence[Int]) -> None:
        self._code, self._buffer, self._dim, self._others = code, buffer, dim, others
        self.element = element_of(buffer.element)

    @property
    def length(self) -> Int:
        return self._buffer.sizes[self._dim]

    def _address(self, index: Int) -> Val:
        indices = list(self._others)
        if len(indices) < self._buffer.rank:
            indices.insert(self._dim, index)
        return checked_address(self._code, self._buffer, indices)

    def __getitem__(self, index: Int) -> Val:
        return self._code.load(self._address(index), self.element)

    def __setitem__(self, index: Int, value: Val) -> None:
        self._code.store(self._address(index), value)


@contextmanager
def _lines(code: Lowering, op: Op) -> Iterator[Callable[[str], list[_Line]]]:
    """Loop over the other dimensions. It gives a function from an operand group to its lines."""
    dim, sizes = op.int_attr("dimension"), code.buffer(op.operands[0]).sizes
    with code.loops(sizes[:dim] + sizes[dim + 1 :]) as others:
        yield lambda group: [_Line(code, code.buffer(v), dim, others) for v in op.group(group)]


def apply_region(code: Lowering, op: Op, *arguments: Val) -> Val:
    [result] = code.inline_block(op.body, arguments)
    assert isinstance(result, Val)
    return result


def _sort(
    code: Lowering,
    op: Op,
    sources: Sequence[_Line],
    targets: Sequence[_Line],
    scratch: Sequence[Buffer],
) -> None:
    """A merge sort of positions, which is stable whether the comparison is strict or not.

    The region compares as many of the lines as it has pairs of arguments. `scratch` is a buffer of
    two rows of positions, and then one to hold each line.
    """
    count = sources[0].length
    positions, copies = scratch[0], [_Line(code, buffer, 0, ()) for buffer in scratch[1:]]

    def slot(half: Int, index: Int) -> Val:
        return address(code, positions, [half, index])

    def comes_first(a: Val, b: Val) -> Val:
        compared = copies[: len(op.body.args) // 2]
        return apply_region(code, op, *(line[at] for line in compared for at in (a, b)))

    with code.loop(0, count) as index:
        code.store(slot(0, index), as_val(index))
        for source, copy in zip(sources, copies, strict=True):
            copy[index] = source[index]
    zeros = code.intrinsic("ctlz", as_val(code.greatest(code.sub(count, 1), 0)), constant(0, I1))
    rounds = code.binary("sub", 64, zeros)
    left, right = Variable(code, rounds), Variable(code, rounds)
    with code.loop(0, rounds) as round_:
        width, half = code.binary("shl", 1, round_), code.binary("and", round_, 1)
        with code.loop(0, count, code.mul(width, 2)) as start:
            middle = code.least(code.add(start, width), count)
            end = code.least(code.add(middle, width), count)
            left.set(as_val(start))
            right.set(as_val(middle))
            with code.loop(start, end) as index:
                i, j = left.get(), right.get()
                a, b = (code.load(slot(half, code.least(n, code.sub(end, 1))), I64) for n in (i, j))
                overtakes = code.all([comes_first(b, a), code.negate(comes_first(a, b))])
                from_right = code.all(
                    [code.test("slt", j, end), code.any([code.test("eq", i, middle), overtakes])]
                )
                code.store(slot(code.sub(1, half), index), code.select(from_right, b, a))
                left.set(code.select(from_right, i, code.add(i, 1)))
                right.set(code.select(from_right, code.add(j, 1), j))
    with code.loop(0, count) as index:
        position = code.load(slot(code.binary("and", rounds, 1), index), I64)
        for target, copy in zip(targets, copies, strict=True):
            target[index] = copy[position]


@contextmanager
def _sorting_scratch(code: Lowering, op: Op) -> Iterator[list[Buffer]]:
    outputs = [code.buffer(op.operands[index]) for index in destination_indices(op)]
    count = outputs[0].sizes[op.int_attr("dimension")]
    shapes = [(I64, [2, count]), *((output.element, [count]) for output in outputs)]
    with ExitStack() as stack:
        yield [stack.enter_context(temporary(code, *each)) for each in shapes]


@lowers("iree_linalg_ext.sort")
def _sort_op(code: Lowering, op: Op) -> Results:
    first, *others = map(code.buffer, op.operands)
    for other in others:
        require_same_sizes(code, first, other)
    with _sorting_scratch(code, op) as scratch, _lines(code, op) as lines:
        _sort(code, op, lines("inputs") or lines("outputs"), lines("outputs"), scratch)
    return None


@lowers("iree_linalg_ext.scan")
def _scan(code: Lowering, op: Op) -> Results:
    """As in IREE, an inclusive scan ignores the accumulator, and a single element leaves it."""
    is_inclusive = op.int_attr("inclusive")
    require_same_sizes(code, *map(code.buffer, op.operands[:2]))
    with _lines(code, op) as lines:
        [source], [target], [total] = lines("input"), lines("output"), lines("accumulator")
        with code.when(code.compare("sgt", source.length, 0)):
            first = source[0]
            running, previous = Variable(code, first), Variable(code, first)
            running.set(first if is_inclusive else total[0])
            previous.set(first)
            target[0] = running.get()
            with code.loop(1, source.length) as index:
                element = source[index]
                term = element if is_inclusive else previous.get()
                running.set(apply_region(code, op, running.get(), term))
                previous.set(element)
                target[index] = total[0] = running.get()
    return None


def _index_of(
    code: Lowering, given: Sequence[_Line], index: Int, like: _Line, base: Int = 0
) -> Val:
    return given[0][index] if given else code.resize(as_val(code.add(index, base)), like.element)


def _merge_best(code: Lowering, op: Op, lines: Callable[[str], list[_Line]], given: str) -> None:
    """Insert each element into the outputs. Of two equal ones, the lower index comes first."""
    [source], [best], ranked = lines("values"), lines("output_values"), lines("output_indices")
    with code.loop(0, source.length) as index:
        carried = [source[index], *(_index_of(code, lines(given), index, line) for line in ranked)]
        variables = [Variable(code, value) for value in carried]
        for variable, value in zip(variables, carried, strict=True):
            variable.set(value)
        with code.loop(0, best.length) as place:
            new, old = [v.get() for v in variables], [line[place] for line in (best, *ranked)]
            swaps: list[Int] = [apply_region(code, op, new[0], old[0])]
            if ranked:
                is_tie = code.compare("eq", swaps[0], apply_region(code, op, old[0], new[0]))
                swaps.append(
                    code.any([swaps[0], code.all([is_tie, code.test("slt", new[1], old[1])])])
                )
            for line, variable, swap, a, b in zip(
                (best, *ranked), variables, swaps, new, old, strict=True
            ):
                line[place] = code.select(swap, a, b)
                variable.set(code.select(swap, b, a))


@lowers("iree_linalg_ext.topk", "iree_linalg_ext.topk_v2")
def _top_k(code: Lowering, op: Op) -> Results:
    with _lines(code, op) as lines:
        _merge_best(code, op, lines, "indices" if op.kind.endswith("topk") else "input_indices")
    if "is_sorted" in op.attrs:
        with _sorting_scratch(code, op) as scratch, _lines(code, op) as lines:
            outputs = lines("output_values") + lines("output_indices")
            _sort(code, op, outputs, outputs, scratch)
    return None


@lowers("iree_linalg_ext.arg_compare")
def _arg_compare(code: Lowering, op: Op) -> Results:
    [base] = code.indices(op.group("index_base")) or [0]
    with _lines(code, op) as lines:
        [source], [best], [place] = map(lines, ("input_value", "output_value", "output_index"))
        with code.loop(0, source.length) as index:
            element = source[index]
            is_better = apply_region(code, op, element, best[0])
            found = _index_of(code, lines("input_index"), index, place, base)
            best[0] = code.select(is_better, element, best[0])
            place[0] = code.select(is_better, found, place[0])
    return None
