"""What the lowerings tell the sanitizer. Without it, none of this costs an instruction."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext

from mlir_analysis.codegen import heap
from mlir_analysis.codegen.buffers import AnyBuffer, Lowered
from mlir_analysis.codegen.builder import Code
from mlir_analysis.codegen.sanitizer.records import Memory
from mlir_analysis.codegen.values import Int, Val
from mlir_analysis.ir.core import Op
from mlir_analysis.ir.types import Type


class Observed(Code):
    def adopt(
        self, buffer: AnyBuffer, element: Type, memory: Memory, is_written: bool = False
    ) -> AnyBuffer:
        """The current op has made this buffer. Use the one that is returned."""
        return buffer

    def adopt_global(self, buffer: AnyBuffer, element: Type, op: Op, is_written: bool) -> AnyBuffer:
        """The same for each use of the global that `op` declares."""
        return buffer

    def free(self, owner: Val) -> None:
        """The program frees an adopted buffer."""
        heap.free(self, owner)

    def stack_lifetime(self, op: Op) -> AbstractContextManager[None]:
        """The stack buffers that are made inside die at its end."""
        return nullcontext()

    def parallel_loop(self, rank: int) -> AbstractContextManager[Callable[[Sequence[Int]], None]]:
        """Gives a function to call with the indices, as each iteration starts."""
        return nullcontext(lambda _: None)

    def atomically(self) -> AbstractContextManager[None]:
        """The accesses inside don't race with other atomic ones."""
        return nullcontext()

    def poisoned(self, value: Val, condition: Int = True) -> Val:
        """The value, which the program must not depend on where the condition holds."""
        return value

    def decide(self, condition: Int) -> None:
        """Control flow depends on this value."""

    def send(self, parts: Sequence[Val]) -> None:
        """These values are about to be passed or returned."""

    def receive(self, parts: Sequence[Val]) -> None:
        """These values have just been passed or returned."""

    def inspect(self, value: Lowered, type_: Type, use: str) -> None:
        """The host is about to be shown this value."""

    def check_leaks(self) -> None:
        """The program has ended, and its results have been inspected."""
