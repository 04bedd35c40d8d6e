"""A loop nest in the form that kernels work on: one stride for each operand and loop."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TypeAlias

from mlir_analysis.codegen.buffers import Lowered, bytes_of
from mlir_analysis.codegen.builder import Code
from mlir_analysis.codegen.values import Int, Val
from mlir_analysis.ir.types import Type

# From the loops' indices and an element of each input and output, to the outputs' new elements.
Body: TypeAlias = Callable[[Sequence[Int], Sequence[Lowered]], Sequence[Lowered]]


@dataclass(frozen=True)
class Access:
    pointer: Val
    element: Type
    strides: tuple[Int, ...]  # In elements; 0 for a loop that it doesn't depend on.
    is_read: bool
    is_panel: bool = False  # Its lanes are contiguous, whatever the strides say.

    @property
    def item_bytes(self) -> int:
        return bytes_of(self.element)

    def at(self, code: Code, indices: Mapping[int, Int]) -> Access:
        """Moved along the given loops."""
        distance = code.dot(indices.values(), (self.strides[loop] for loop in indices))
        return replace(self, pointer=code.advance(self.pointer, distance, self.item_bytes))


@dataclass(frozen=True)
class Nest:
    extents: tuple[Int, ...]
    inputs: tuple[Access, ...]
    outputs: tuple[Access, ...]
    body: Body
    start: Val | None = None  # What the output is to be filled with first.

    @property
    def accesses(self) -> tuple[Access, ...]:
        return self.inputs + self.outputs

    @property
    def loops(self) -> list[int]:
        """Those that may take more than one step."""
        return [loop for loop, extent in enumerate(self.extents) if extent != 1]

    @property
    def parallel(self) -> list[int]:
        return [loop for loop in self.loops if self.outputs[0].strides[loop] != 0]

    @property
    def reductions(self) -> list[int]:
        return [loop for loop in self.loops if self.outputs[0].strides[loop] == 0]

    def merged(self, code: Code) -> Nest:
        """With each loop that only continues the next one folded into it. The order is kept."""
        extents, loops = list(self.extents), self.loops
        if not loops:
            return self
        inner = loops[-1]
        for outer in reversed(loops[:-1]):
            extent = extents[inner]
            if isinstance(extent, int) and all(
                isinstance(stride := access.strides[inner], int)
                and access.strides[outer] == stride * extent
                for access in self.accesses
            ):
                extents[inner], extents[outer] = code.mul(extent, extents[outer]), 1
            else:
                inner = outer
        return replace(self, extents=tuple(extents))
