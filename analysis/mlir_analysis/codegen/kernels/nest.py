"""Checks a structured op's operands once, then chooses between plain and tiled loops."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

from mlir_analysis.buffers.aliases import may_alias
from mlir_analysis.codegen.buffers import Buffer, Lowered, address, is_empty, load_item, store_item
from mlir_analysis.codegen.builder import Code
from mlir_analysis.codegen.kernels.access import Access, Body, Nest
from mlir_analysis.codegen.kernels.planning import is_small, plan_tilings
from mlir_analysis.codegen.kernels.tiled import run_tiled
from mlir_analysis.codegen.values import Int, Val, constant, element_of, lanes_of
from mlir_analysis.ir.affine import AffineMap, Const, Dim
from mlir_analysis.ir.core import Value
from mlir_analysis.ir.types import MemRefType, Type


@dataclass(frozen=True)
class Operand:
    buffer: Buffer
    map: AffineMap
    is_read: bool = True
    name: str = "a buffer"
    value: Value | None = None  # For asking what it may alias.

    @property
    def is_linear(self) -> bool:
        return all(isinstance(t, Dim) for expr in self.map.results for t in expr.terms()[0])


def run_nest(
    code: Code,
    extents: Sequence[Int],
    inputs: Sequence[Operand],
    outputs: Sequence[Operand],
    body: Body,
    widens: bool = True,
    uses_indices: bool = False,
    start: Val | None = None,
) -> None:
    """The result is always that of the plain loops in their given order. Maps must be linear.

    `widens` says that the body has no effects, can't trap, and takes vectors as well as scalars.
    With `start`, the only output is filled with it first. The loops must then reach all of it.
    """

    def nest_of(assume_unit_strides: bool) -> Nest:
        reads, writes = (
            tuple(_access(code, operand, assume_unit_strides) for operand in operands)
            for operands in (inputs, outputs)
        )
        nest = Nest(tuple(extents), reads, writes, body, start)
        return nest if uses_indices else nest.merged(code)

    def fill_output() -> None:
        if start is not None:
            fill(code, outputs[0].buffer, start)

    def run_plain(nest: Nest) -> None:
        fill_output()
        _run_plain(code, nest)

    def run_as_given(nest: Nest) -> None:
        with code.final_loops():
            run_plain(nest)

    def run() -> None:
        operands = [*inputs, *outputs]
        for operand in operands:
            _check_reach(code, operand, extents)
        general = nest_of(assume_unit_strides=False)
        if not widens or code.module.options.sanitize or is_small(general):
            run_plain(general)
            return
        fast = nest_of(assume_unit_strides=True)
        guessed = [o.buffer.strides[-1] for o in operands if _has_open_stride(o.buffer)]
        is_safe = code.all(code.compare("eq", stride, 1) for stride in guessed)
        tilings = plan_tilings(fast, code.module.machine) if _have_own_elements(outputs) else []
        choices: list[tuple[Int, Callable[[], None]]] = []
        if tilings:
            is_safe = code.all([is_safe, _are_independent(code, fast, operands)])
            for tiling in tilings:
                fits = code.all([is_safe, tiling.fits(code, fast)])
                choices.append((fits, partial(run_tiled, code, fast, tiling)))
        else:
            choices.append((is_safe, partial(run_plain, fast)))
        _run_first(code, [*choices, (True, partial(run_as_given, general))])

    code.either(is_empty(code, extents), fill_output, run)


def fill(code: Code, buffer: Buffer, value: Val) -> None:
    everywhere = Operand(buffer, AffineMap.identity(buffer.rank), is_read=False)
    run_nest(code, buffer.sizes, [], [everywhere], lambda *_: [value])


def _run_first(code: Code, choices: Sequence[tuple[Int, Callable[[], None]]]) -> None:
    """The first choice whose condition holds."""
    (condition, run), *others = choices

    def outlined() -> None:
        with code.outlined():
            run()

    code.either(condition, outlined, partial(_run_first, code, others))


def _has_open_stride(buffer: Buffer) -> bool:
    return buffer.rank > 0 and isinstance(buffer.strides[-1], Val)


def _access(code: Code, operand: Operand, assume_unit_stride: bool) -> Access:
    buffer = operand.buffer
    if assume_unit_stride and _has_open_stride(buffer):
        buffer = replace(buffer, strides=(*buffer.strides[:-1], 1))
    forms = [expr.terms() for expr in operand.map.results]
    strides = tuple(
        code.dot((terms.get(Dim(loop), 0) for terms, _ in forms), buffer.strides)
        for loop in range(operand.map.num_dims)
    )
    pointer = address(code, buffer, [start for _, start in forms])
    return Access(pointer, buffer.element, strides, operand.is_read)


def _check_reach(code: Code, operand: Operand, extents: Sequence[Int]) -> None:
    """A plain dimension was checked when the loops' sizes were taken from the operands."""
    for dim, expr in enumerate(operand.map.results):
        if isinstance(expr, Dim):
            continue
        terms, start = expr.terms()
        low: Int = start
        high: Int = start
        for term, factor in terms.items():
            assert isinstance(term, Dim)
            span = code.mul(code.sub(extents[term.position], 1), factor)
            low, high = (low, code.add(high, span)) if factor > 0 else (code.add(low, span), high)
        size = operand.buffer.sizes[dim]
        message = (
            f"out-of-bounds access: indices {{}} to {{}} in dimension {dim} of {operand.name}, "
            "whose size is {}"
        )
        inside = code.all(code.compare("ult", end, size) for end in (low, high))
        code.check(inside, message, low, high, size)


def _have_own_elements(outputs: Sequence[Operand]) -> bool:
    """Whether the same loops pick an element of every output, each point a different one."""
    loops = {picked_loops(output.map) for output in outputs}
    return len(loops) == 1 and None not in loops and all(0 not in o.buffer.strides for o in outputs)


def picked_loops(map_: AffineMap) -> frozenset[int] | None:
    """The loops of a map whose results are all distinct loops or constants."""
    moving = [expr for expr in map_.results if not isinstance(expr, Const)]
    loops = frozenset(expr.position for expr in moving if isinstance(expr, Dim))
    return loops if len(loops) == len(moving) else None


def _are_independent(code: Code, nest: Nest, operands: Sequence[Operand]) -> Int:
    """Whether no iteration can see another's writes, other than through its own accumulator."""
    conditions = []
    pairs = list(zip(operands, nest.accesses, strict=True))
    for position in range(len(nest.inputs), len(pairs)):
        output, written = pairs[position]
        for operand, other in pairs[:position]:
            if output.value and operand.value and not may_alias(output.value, operand.value):
                continue
            (a_start, a_end), (b_start, b_end) = (_span(code, nest, a) for a in (written, other))
            safe: list[Int] = [code.test("ule", a_end, b_start), code.test("ule", b_end, a_start)]
            if not nest.reductions and written.item_bytes == other.item_bytes:
                steps = (
                    code.compare("eq", written.strides[i], other.strides[i]) for i in nest.loops
                )
                safe.append(code.all([code.test("eq", written.pointer, other.pointer), *steps]))
            conditions.append(code.any(safe))
    return code.all(conditions)


def _span(code: Code, nest: Nest, access: Access) -> tuple[Val, Val]:
    low: Int = 0
    high: Int = 1
    for extent, stride in zip(nest.extents, access.strides, strict=True):
        span = code.mul(code.sub(extent, 1), stride)
        low, high = code.add(low, code.least(span, 0)), code.add(high, code.greatest(span, 0))
    start, end = (code.advance(access.pointer, n, access.item_bytes) for n in (low, high))
    return start, end


def fetch(code: Code, pointer: Val, element: Type, is_read: bool) -> Lowered:
    """An operand that only gives its shape is not touched."""
    if is_read or isinstance(element, MemRefType):
        return load_item(code, pointer, element)
    return constant(0, element_of(element), lanes_of(element))


def _run_plain(code: Code, nest: Nest) -> None:
    """LLVM vectorises these where it can prove that nothing changes."""
    with code.loops(nest.extents) as indices:
        places = [access.at(code, dict(enumerate(indices))) for access in nest.accesses]
        results = nest.body(indices, [fetch(code, p.pointer, p.element, p.is_read) for p in places])
        for place, result in zip(places[len(nest.inputs) :], results, strict=True):
            store_item(code, place.pointer, result)
