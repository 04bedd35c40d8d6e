"""Moving and mapping the lanes of vectors of any size.

LLVM's compile time grows with the square of a vector's size, so huge ones are worked on in memory.
"""

from __future__ import annotations

from array import array
from collections.abc import Callable, Iterable, Sequence

from mlir_analysis.codegen.builder import Code
from mlir_analysis.codegen.values import HUGE_LANES, Val, integers, scalar_bytes
from mlir_analysis.ir.types import I32


def shuffle(code: Code, first: Val, lanes: Iterable[int], second: Val | None = None) -> Val:
    """Pick lanes by number. Those of `second` follow those of `first`."""
    picked = list(lanes)
    if len(picked) == first.lanes and picked == list(range(first.lanes)):
        return first
    if max(len(picked), first.lanes, second.lanes if second else 0) > HUGE_LANES:
        return _shuffle_in_memory(code, first, picked, second)
    if second is not None and second.lanes != first.lanes:
        count, common = first.lanes, max(first.lanes, second.lanes)
        picked = [lane if lane < count else lane - count + common for lane in picked]
        first, second = (
            shuffle(code, v, (min(i, v.lanes - 1) for i in range(common))) for v in (first, second)
        )
    return code.permute(first, second or first, integers(picked, I32))


def _shuffle_in_memory(code: Code, first: Val, picked: list[int], second: Val | None) -> Val:
    element, count, size = first.element, len(picked), scalar_bytes(first.element)
    source = code.spill(first) if second is None else _laid_out(code, [first, second])
    if picked == list(range(picked[0], picked[0] + count)):
        return code.load_at_home(code.advance(source, picked[0], size), element, count)
    table, target = code.module.data(array("i", picked).tobytes()), code.scratch(count * size)
    with code.final_loops(), code.loop(0, count) as lane:
        chosen = code.advance(source, code.load(code.advance(table, lane, 4), I32), size)
        code.store(code.advance(target, lane, size), code.load(chosen, element))
    return code.load_at_home(target, element, count)


def _laid_out(code: Code, parts: Sequence[Val]) -> Val:
    size, start = scalar_bytes(parts[0].element), 0
    memory = code.scratch(size * sum(part.lanes for part in parts))
    for part in parts:
        code.store(code.advance(memory, start, size), part)
        start += part.lanes
    return memory


def concatenate(code: Code, parts: Sequence[Val]) -> Val:
    if len(parts) == 1:
        return parts[0]
    count, middle = sum(part.lanes for part in parts), len(parts) // 2
    if count > HUGE_LANES:
        return code.load_at_home(_laid_out(code, parts), parts[0].element, count)
    left, right = concatenate(code, parts[:middle]), concatenate(code, parts[middle:])
    return shuffle(code, left, range(count), right)


def transposed(code: Code, rows: Sequence[Val]) -> list[Val]:
    """Of a square block whose side is a power of two.

    Each round exchanges one bit of the row's number with that bit of the lane's.
    """
    block, side, bit = list(rows), len(rows), 1
    while bit < side:
        for row in (n for n in range(side) if not n & bit):
            upper, lower = block[row], block[row + bit]
            for half in (0, bit):
                picked = (
                    (side if lane & bit else 0) + (lane & ~bit) + half for lane in range(side)
                )
                block[row + half] = shuffle(code, upper, picked, lower)
        bit *= 2
    return block


def lane_by_lane(
    code: Code, compute: Callable[..., Val | Sequence[Val]], *operands: Val
) -> list[Val]:
    """Apply a computation that takes scalars and vectors alike. Scalars stand for every lane."""
    lanes = max(operand.lanes for operand in operands)
    if lanes <= HUGE_LANES:
        results = compute(*(code.splat(operand, lanes) for operand in operands))
        return [results] if isinstance(results, Val) else list(results)
    homes = [code.spill(operand) for operand in operands]
    with code.loop(0, lanes, rolled=True) as lane:
        scalars = (
            code.load(code.advance(home, lane, scalar_bytes(v.element)), v.element)
            if v.lanes
            else v
            for home, v in zip(homes, operands, strict=True)
        )
        targets = []
        for result in lane_by_lane(code, compute, *scalars):
            size = scalar_bytes(result.element)
            targets.append((code.scratch(lanes * size), result.element))
            code.store(code.advance(targets[-1][0], lane, size), result)
    return [code.load_at_home(memory, element, lanes) for memory, element in targets]
