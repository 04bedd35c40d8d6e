"""The globals, declarations and tables of the module being written."""

from __future__ import annotations

from mlir_analysis.codegen.program import Event, Machine, Trap
from mlir_analysis.codegen.values import POINTER, Val


class ModuleBuilder:
    def __init__(self, machine: Machine, checks: bool, metadata: str) -> None:
        self.machine = machine
        self.checks = checks
        self.metadata = metadata  # The text that holds the data of `dense_resource` constants.
        self.definitions: list[str] = []
        self.declarations: dict[str, str] = {}
        self.kernels: dict[tuple[str, str], str] = {}  # Names, by parameters and body.
        self.events: dict[Event, int] = {}
        self.traps: dict[Trap, int] = {}

    def data(self, content: bytes | int, name: str = "", writable: bool = False) -> Val:
        """A global with these bytes, or with this many zeros."""
        ref = f'@"{name or "data"}.{len(self.definitions)}"'
        if isinstance(content, int) or not content:
            value = f"[{content or 0} x i8] zeroinitializer"
        else:
            escaped = content.hex("\\")
            value = f'[{len(content)} x i8] c"\\{escaped}"'
        kind = "global" if writable else "constant"
        self.definitions.append(f"{ref} = internal {kind} {value}, align 64")
        return Val(ref, POINTER)

    def loop_metadata(self, hints: str) -> str:
        name = f"!{len(self.definitions)}"
        self.definitions.append(f"{name} = distinct !{{{name}, {hints}}}")
        return name

    def text(self) -> str:
        return "\n".join([*self.declarations.values(), *self.definitions, ""])
