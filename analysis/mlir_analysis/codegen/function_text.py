"""Writes LLVM IR as text, which is faster than llvmlite's builder and reaches all of LLVM."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import contextmanager

from mlir_analysis.codegen.module_builder import ModuleBuilder
from mlir_analysis.codegen.values import POINTER, Val, constant
from mlir_analysis.ir.types import Type

# These end a loop's backward branch, until `finish` gives each loop metadata of its own.
ROLLED_LOOP = ', !llvm.loop <!{!"llvm.loop.unroll.disable"}>'
FINAL_LOOP = ROLLED_LOOP[:-1] + ', !{!"llvm.loop.isvectorized", i32 1}>'
_LOOP_HINTS = re.compile(r"(?<=!llvm.loop )<(.*)>")
_LOCAL_NAME = re.compile(r"(?:(?<=%)|^)[vb]\d+", re.MULTILINE)


class FunctionText:
    def __init__(self, module: ModuleBuilder) -> None:
        self.module = module
        self._allocas: list[str] = []
        self._lines: list[str] = []
        self._named: list[Val] = []  # `%vN` is the one at N.
        self._label_count = 0

    def finish(self, header: str) -> None:
        self._define(header, "\n".join([*self._allocas, *self._lines]))

    def _define(self, header: str, body: str) -> None:
        body = _LOOP_HINTS.sub(lambda hints: self.module.loop_metadata(hints[1]), body)
        self.module.definitions.append(f'define {header} "probe-stack"="inline-asm" {{\n{body}\n}}')

    @contextmanager
    def outlined(self) -> Iterator[None]:
        """Put the code in a function of its own, shared with all the same code elsewhere.

        LLVM's time grows faster than a function does, and models repeat their layers.
        None of the values that the code defines may be used after it.
        """
        outer, first_own = (self._allocas, self._lines), len(self._named)
        self._allocas, self._lines = [], []
        yield
        names: dict[str, str] = {}
        body = _LOCAL_NAME.sub(
            lambda name: names.setdefault(name[0], f"t{len(names)}"),
            "\n".join([*self._allocas, *self._lines, "  ret void"]),
        )
        self._allocas, self._lines = outer
        used = [
            self._named[n] for name in names if name[0] == "v" and (n := int(name[1:])) < first_own
        ]
        parameters = ", ".join(f"{value.type} %{names[value.ref[1:]]}" for value in used)
        kernels = self.module.kernels
        if (parameters, body) not in kernels:
            kernels[parameters, body] = name = f"@kernel.{len(kernels)}"
            self._define(f"internal void {name}({parameters}) noinline", body)
        self.do(f"call void {kernels[parameters, body]}({', '.join(map(str, used))})")

    def fresh(self, element: Type, lanes: int = 0) -> Val:
        self._named.append(Val(f"%v{len(self._named)}", element, lanes))
        return self._named[-1]

    def label(self) -> str:
        self._label_count += 1
        return f"b{self._label_count}"

    def begin(self, label: str) -> None:
        self._lines.append(f"{label}:")

    def do(self, instruction: str) -> None:
        self._lines.append(f"  {instruction}")

    def emit(self, element: Type, lanes: int, instruction: str) -> Val:
        result = self.fresh(element, lanes)
        self._lines.append(f"  {result.ref} = {instruction}")
        return result

    def local(self, type_: str) -> Val:
        pointer = self.fresh(POINTER)
        self._allocas.append(f"  {pointer.ref} = alloca {type_}")
        return pointer

    def call(self, name: str, result: Val | None, *args: Val | str, traits: str = "") -> Val:
        """Call an external function that returns a value like `result`, or nothing."""
        returns = "void" if result is None else result.type
        types = ", ".join(a.type if isinstance(a, Val) else a.split()[0] for a in args)
        self.module.declarations.setdefault(name, f"declare {returns} @{name}({types}) {traits}")
        instruction = f"call {returns} @{name}({', '.join(map(str, args))})"
        if result is None:
            self.do(instruction)
            return constant(0)
        return self.emit(result.element, result.lanes, instruction)

    def intrinsic(self, name: str, *args: Val) -> Val:
        """One that is overloaded on its first argument's type, and returns that type."""
        return self.call(f"llvm.{name}.{args[0].suffix}", args[0], *args)
