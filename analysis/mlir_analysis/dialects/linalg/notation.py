"""The notation in which a named op states its loops and indexing maps.

In `nwfWc: n(wW)c Wcf nwf`, the letters before the colon are the loops, in order. Each word after
it indexes one operand, the output last. `(wW)` is a window, `w * stride + W * dilation`, and `.`
is a scalar. A loop that the output lacks is a reduction.
"""

import re
from functools import lru_cache

from mlir_analysis.dialects.iterators import PARALLEL, REDUCTION
from mlir_analysis.ir.affine import AffineMap, Dim, Expr

Nest = tuple[tuple[AffineMap, ...], tuple[str, ...]]  # The maps and the iterators.


@lru_cache(maxsize=1024)
def read_nest(
    notation: str, strides: tuple[int, ...] = (), dilations: tuple[int, ...] = ()
) -> Nest:
    loops, *operands = notation.replace(":", "").split()
    windows = re.findall(r"\((..)\)", notation)

    def index(letters: str) -> Expr:
        dims = [Dim(loops.index(letter)) for letter in letters]
        if len(dims) == 1:
            return dims[0]
        window = windows.index(letters)
        stride, dilation = (given[window] if given else 1 for given in (strides, dilations))
        return dims[0] * stride + dims[1] * dilation

    maps = tuple(
        AffineMap(len(loops), 0, map(index, re.findall(r"\w\w(?=\))|\w", operand)))
        for operand in operands
    )
    return maps, tuple(PARALLEL if loop in operands[-1] else REDUCTION for loop in loops)


@lru_cache(maxsize=256)
def broadcasting_nest(rank: int, has_dims: tuple[bool, ...]) -> Nest:
    """Each operand has all the dimensions, or none."""
    return tuple(AffineMap.of_dims(rank, range(rank * has)) for has in has_dims), (PARALLEL,) * rank


def pointwise_nest(rank: int, operands: int) -> Nest:
    return broadcasting_nest(rank, (True,) * operands)


@lru_cache(maxsize=256)
def map_without(rank: int, dropped: tuple[int, ...]) -> AffineMap:
    return AffineMap.of_dims(rank, (dim for dim in range(rank) if dim not in dropped))
