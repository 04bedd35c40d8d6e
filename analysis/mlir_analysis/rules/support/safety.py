"""What the rules about memory faults share: one look at the function, and their wording."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from mlir_analysis.bounds.evaluation import is_flag
from mlir_analysis.buffers.function import FunctionBuffers
from mlir_analysis.ir.core import Op, Value
from mlir_analysis.ir.views import DimOf, Variable
from mlir_analysis.rules.framework import Context, show

Notes = list[tuple[Op | Value, str]]
Values = Iterable[tuple[Variable, int]]


def buffers_of(ctx: Context) -> FunctionBuffers:
    return FunctionBuffers(ctx.function, ctx.symbols.symbol)


def _name(variable: Variable) -> str:
    if isinstance(variable, DimOf):
        return f"dimension {variable.dim} of {show(variable.value)}"
    return show(variable)


def when(values: Values, word: str = " when") -> str:
    """The word and the values, as in "when `%i` is 8 and `%c` is true". Empty if there are none."""
    parts = [
        f"{_name(variable)} is {str(bool(number)).lower() if is_flag(variable) else f'{number:,}'}"
        for variable, number in values
    ]
    listed = " and ".join(filter(None, [", ".join(parts[:-1]), *parts[-1:]]))
    return f"{word} {listed}" if parts else ""


def in_example(counters: Values, inputs: Values) -> str:
    """The iteration in which it happens, on inputs that are only an example."""
    return when(counters, ", when") + (
        f" ({example})" if (example := when(inputs, "for example, if")) else ""
    )


def as_data(values: Values) -> dict[str, int]:
    return {_name(variable).replace("`", ""): number for variable, number in values}


def show_element(indices: Sequence[int]) -> str:
    return f"element [{', '.join(map(str, indices))}]" if indices else "the element"
