"""Sizes in IREE's host code, as polynomials in the dimensions of the function's arguments."""

from __future__ import annotations

import re
from collections.abc import Iterable

from mlir_analysis.bounds.polynomials import Factor, Polynomial

_MAX_TERMS = 200
_NAME = r"%[\w$.#-]+"
_DEFINITION = re.compile(
    rf"^ *({_NAME})(?::\d+)? = ([\w.]+)((?:.*,? ?\n(?= *[%:]\S*[< ](?!=)))*.*)", re.M
)
_OPERAND = re.compile(_NAME)
_SAME_VALUE = ("arith.index_cast", "arith.index_castui")


def total(sizes: Iterable[Polynomial]) -> Polynomial:
    return sum(sizes, Polynomial.of(0))


class SizeFormulas:
    """Every value is worked out in text order. One that is no polynomial stands for itself."""

    def __init__(self, function: str) -> None:
        self._values: dict[str, Polynomial] = {}
        self._addends: dict[str, list[str]] = {}
        for name, op, rest in _DEFINITION.findall(function):
            operands = _OPERAND.findall(rest)
            if op == "util.assume.int":
                names = (
                    [name] if len(operands) == 1 else [f"{name}#{n}" for n in range(len(operands))]
                )
                self._values.update(zip(names, map(self.of, operands), strict=True))
            elif (value := self._evaluate(op, rest, operands)) is not None:
                self._values[name] = value
            if op == "arith.addi":
                self._addends[name] = operands

    def of(self, name: str) -> Polynomial:
        return self._values.get(name) or Polynomial.of(Factor(name))

    def base_of(self, offset: str, prefix: str) -> str | None:
        """The value whose name has this prefix, and that the offset is or adds to."""
        parts = [offset]
        for part in parts:
            if part.startswith(prefix):
                return part
            parts += [each for each in self._addends.get(part, ()) if each not in parts]
        return None

    def _evaluate(self, op: str, rest: str, operands: list[str]) -> Polynomial | None:
        values = list(map(self.of, operands))
        if op == "arith.constant" and (number := re.match(r" (-?\d+) : i", rest)):
            return Polynomial.of(int(number[1]))
        if op == "hal.buffer_view.dim" and (dim := re.search(r"\[(\d+)\]", rest)):
            return Polynomial.of(Factor(f"dim({operands[0]}, {dim[1]})"))
        if op in _SAME_VALUE:
            return values[0]
        if op == "arith.addi":
            return total(values)
        if len(values) != 2 or len(values[0].terms) * len(values[1].terms) > _MAX_TERMS:
            return None
        size, other = values
        if op == "arith.muli":
            return size * other
        if op == "util.align" and other.is_constant and other.sample > 0:
            return (
                Polynomial.of(size.sample + -size.sample % other.sample)
                if size.is_constant
                else size
            )
        return None
