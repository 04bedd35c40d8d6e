"""Text in the formats of MLIR's runner libraries, and results as NumPy shows them."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from mlir_analysis.codegen.encoding import Array, decode
from mlir_analysis.ir.types import I8, FloatType, Type


class View(NamedTuple):
    """A copy of an array that the program showed us, and where it lay."""

    stored: Array
    element: Type
    address: int
    offset: int
    strides: tuple[int, ...]

    @property
    def numbers(self) -> Array:
        return decode(self.stored, self.element)


def _show_float(number: float) -> str:
    if math.isnan(number):
        return "-nan" if math.copysign(1, number) < 0 else "nan"
    return f"{number:g}"


def _formatter(element: Type) -> Callable[[Any], str]:
    return _show_float if isinstance(element, FloatType) else "{:d}".format


def show_value(view: View) -> str:
    """As `vector.print` does."""
    return _in_parentheses(view.numbers.tolist(), _formatter(view.element))


def _in_parentheses(part: Any, show: Callable[[Any], str]) -> str:
    if not isinstance(part, list):
        return show(part)
    return f"( {', '.join(_in_parentheses(item, show) for item in part)} )"


def show_layout(view: View) -> str:
    shape = view.stored.shape
    return (
        f"base@ = {view.address:#x} rank = {len(shape)} offset = {view.offset} "
        f"sizes = {list(shape)} strides = {list(view.strides)}"
    )


def show_memref(view: View) -> str:
    """As `printMemrefF32` and its kin do. C++ streams print an `i8` as a character."""
    show = _as_character if view.element is I8 else _formatter(view.element)
    rank = view.stored.ndim
    data = _in_brackets(view.numbers.tolist(), show, rank, 1)
    return f"{show_layout(view)} data = \n{data if rank else f'[{data}]'}\n"


def show_matrices(view: View) -> str:
    """As `printMemrefVector4x4xf32` does. The last two dimensions are those of one element."""
    *shape, rows, columns = view.stored.shape
    lanes = rows * columns
    strides = tuple(stride // lanes for stride in view.strides[:-2])
    outer = View(np.empty(shape), view.element, view.address, view.offset // lanes, strides)

    def show(matrix: list[list[float]]) -> str:
        return f"({_joined([f'({_joined(list(map(_show_float, row)), 0)})' for row in matrix], 1)})"

    data = _in_brackets(view.numbers.tolist(), show, len(shape), 1)
    return f"{show_layout(outer)} data = \n{data}\n"


def _joined(parts: list[str], indent: int) -> str:
    """The library indents the middle items twice as far as the last."""
    *rest, last = parts
    return f", {'  ' * indent}".join(rest) + f", {' ' * indent}{last}"


def _in_brackets(part: Any, show: Callable[[Any], str], rank: int, depth: int) -> str:
    if depth > rank:
        return show(part)
    separator = (", \n" if depth < rank else ", ") + " " * depth
    return f"[{separator.join(_in_brackets(item, show, rank, depth + 1) for item in part)}]"


def _as_character(number: int) -> str:
    return bytes([number % 256]).decode(errors="surrogateescape")


def show_array(stored: Array, element: Type) -> str:
    return np.array2string(decode(stored, element))
