"""The globals, declarations and tables of the module being written."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TypeAlias

from mlir_analysis.codegen.program import (
    OUT_OF_MEMORY,
    Event,
    Global,
    Machine,
    Options,
    Trap,
    Trapped,
)
from mlir_analysis.codegen.values import POINTER, Val
from mlir_analysis.ir.core import Op

Resources: TypeAlias = Mapping[str, str]  # The hex data of `dense_resource` constants, by name.

_LARGEST_SPELLED_DATA = 4096  # Bytes. LLVM can fold loads from data that it is shown.


class ModuleBuilder:
    def __init__(self, machine: Machine, options: Options, resources: Resources) -> None:
        self.machine = machine
        self.options = options
        self.checks = options.checks
        self.resources = resources
        self.definitions: list[str] = []
        self.declarations: dict[str, str] = {}
        self.kernels: dict[tuple[str, str], str] = {}  # Names, by parameters and body.
        self.events: dict[Event, int] = {}
        self.traps: dict[Trap, int] = {}
        self.sites: dict[int, int] = {}  # By offset.
        self.globals: list[Global] = []
        self._global_bytes = 0

    def require_room(self, size: int, op: Op) -> None:
        """Trap before anything runs if so many bytes don't fit beside the globals."""
        limit = self.options.memory_limit
        if size > limit - self._global_bytes:
            raise Trapped(OUT_OF_MEMORY.format(size, limit), op.source.start)

    def data(self, content: bytes) -> Val:
        """Constant bytes."""
        if len(content) > _LARGEST_SPELLED_DATA:
            return self.variable("data", len(content), content)
        ref, escaped = f"@data.{len(self.definitions)}", content.hex("\\")
        value = f'[{len(content)} x i8] c"\\{escaped}"' if content else "[0 x i8] zeroinitializer"
        self.definitions.append(f"{ref} = internal constant {value}, align 64")
        return Val(ref, POINTER)

    def variable(self, name: str, size: int, pattern: bytes) -> Val:
        """Writable memory that starts as a repeated pattern, or as zeros."""
        symbol = f"{name}.g{len(self.globals)}"
        self.globals.append(Global(symbol, size, pattern))
        self._global_bytes += size
        self.definitions.append(f'@"{symbol}" = external global [{size} x i8], align 64')
        return Val(f'@"{symbol}"', POINTER)

    def loop_metadata(self, hints: str) -> str:
        name = f"!{len(self.definitions)}"
        self.definitions.append(f"{name} = distinct !{{{name}, {hints}}}")
        return name

    def text(self) -> str:
        return "\n".join([*self.declarations.values(), *self.definitions, ""])
