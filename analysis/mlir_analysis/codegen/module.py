"""Lowers what an entry function can reach, and wraps it for the host."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import mlir_analysis.codegen.ops  # noqa: F401  (It fills the table of lowerings.)
from mlir_analysis.codegen import heap
from mlir_analysis.codegen.buffers import (
    Lowered,
    Unranked,
    bytes_of,
    flatten,
    layout_of,
    load_item,
    part_types,
    refine,
    unflatten_all,
    with_rank,
)
from mlir_analysis.codegen.constants import contents, resources_in
from mlir_analysis.codegen.host_calls import external, is_external, notify, record_of
from mlir_analysis.codegen.lowering import Lowering
from mlir_analysis.codegen.module_builder import ModuleBuilder
from mlir_analysis.codegen.ops.calls import call_function, return_type
from mlir_analysis.codegen.program import (
    MAX_RANK,
    Action,
    CannotLower,
    Event,
    Machine,
    Options,
    Program,
    Record,
)
from mlir_analysis.codegen.sanitizer.accesses import SanitizedLowering
from mlir_analysis.codegen.sanitizer.records import LEFT_IN_ARGUMENT, RETURNED, Memory
from mlir_analysis.codegen.sanitizer.support import define_support
from mlir_analysis.codegen.values import POINTER, Val
from mlir_analysis.ir.attributes import UNIT, SymbolRefAttr
from mlir_analysis.ir.core import Op
from mlir_analysis.ir.definition import Trait
from mlir_analysis.ir.interfaces import symbol_name
from mlir_analysis.ir.types import DYNAMIC, I64, FunctionType, MemRefType, Type
from mlir_analysis.passes.one_shot.calls import has_body


class Entry(NamedTuple):
    function: Op
    written: FunctionType  # Its type before bufferization.
    initializers: Sequence[Op] = ()  # Functions to call first.


def signature(function: Op) -> FunctionType:
    return function.attr("function_type", FunctionType)


def functions_of(module: Op) -> list[Op]:
    """With those of nested modules."""
    found = []
    for op in module.body.ops:
        if op.has(Trait.FUNCTION):
            found.append(op)
        elif op.has(Trait.SYMBOL_TABLE) and has_body(op):
            found += functions_of(op)
    return found


def lower_module(entry: Entry, machine: Machine, options: Options, metadata: str = "") -> Program:
    """Raises `CannotLower` for the first thing that has no translation.

    `metadata` is the text of the file's `{-# ... #-}` blocks.
    """
    builder = ModuleBuilder(machine, options, resources_in(metadata))
    linker = _Linker(builder)
    for function in (*entry.initializers, entry.function):
        linker.address(function)
    linker.define_functions()
    linker.define_run(entry)
    if options.sanitize:
        define_support(builder, entry.function)
    text = heap.SUPPORT + builder.text()
    events, traps, sites = list(builder.events), list(builder.traps), list(builder.sites)
    return Program(text, events, traps, builder.globals, sites, options)


class _Linker:
    def __init__(self, module: ModuleBuilder) -> None:
        self._module = module
        self._lowering = SanitizedLowering if module.options.sanitize else Lowering
        self._tables: dict[Op, dict[str | None, Op]] = {}
        self._addresses: dict[Op, Val] = {}
        self._pending: list[Op] = []

    def find(self, user: Op, attribute: str) -> Op:
        reference = user.attr(attribute, SymbolRefAttr)
        for scope in user.ancestors():
            found: Op | None = scope if scope.has(Trait.SYMBOL_TABLE) else None
            for name in reference.path:
                found = found and self._table(found).get(name)
            if found is not None:
                if found.has(Trait.FUNCTION) and not has_body(found) and not is_external(name):
                    raise CannotLower(
                        f"@{name} has no body, and only the printing and timing functions of "
                        "MLIR's runner libraries and the functions of libm can be linked",
                        found.source.start,
                    )
                if not found.kind:
                    raise CannotLower(f"{reference} is a '{found.name}', which is not modelled")
                return found
        raise CannotLower(f"{reference} is not defined")

    def _table(self, scope: Op) -> dict[str | None, Op]:
        if scope not in self._tables:
            self._tables[scope] = {symbol_name(op): op for op in scope.body.ops}
        return self._tables[scope]

    def address(self, symbol: Op) -> Val:
        if symbol not in self._addresses:
            # The dot keeps a user's `@free` or `@expf` apart from the C library's.
            name = re.sub(r"[^A-Za-z0-9_]", "_", symbol_name(symbol) or "")
            if symbol.has(Trait.FUNCTION):
                self._addresses[symbol] = Val(f'@"{name}.f{len(self._addresses)}"', POINTER)
                self._pending.append(symbol)
            else:
                self._addresses[symbol] = self._define_global(symbol, name)
        return self._addresses[symbol]

    def _define_global(self, op: Op, name: str) -> Val:
        type_ = op.attr("type", MemRefType)
        size = (type_.num_elements or 0) * bytes_of(type_.element)
        is_private = op.str_attr("sym_visibility") == "private"
        initial = op.attrs.get("initial_value", UNIT if is_private else None)
        if initial is None:
            raise CannotLower(f"the global @{symbol_name(op)} is external, so it has no value")
        self._module.require_room(size, op)
        data = b"" if initial is UNIT or not size else contents(initial, self._module.resources)
        # Even a constant is writable, so that a stray store is no crash.
        return self._module.variable(name, size, data)

    def define_functions(self) -> None:
        while self._pending:
            function = self._pending.pop()
            try:
                self._define_function(function)
            except CannotLower as error:
                if error.offset is not None:
                    raise
                message = f"can't run @{symbol_name(function)}: {error}"
                raise CannotLower(message, function.source.start) from None

    def _define_function(self, function: Op) -> None:
        type_ = signature(function)
        code = self._lowering(self._module, self, function)
        parameters = [
            code.fresh(like.element, like.lanes)
            for input_ in type_.inputs
            for like in part_types(input_)
        ]
        code.receive(parameters)
        arguments, returns = unflatten_all(type_.inputs, parameters), return_type(type_)
        if has_body(function):
            with code.stack_lifetime(function):
                results = code.inline_region(function.regions[0], arguments, type_.results)
        else:
            results = external(symbol_name(function) or "", type_)(code, arguments)
        packed, parts = "poison", [part for result in results for part in flatten(result)]
        code.send(parts)
        for index, part in enumerate(parts):
            packed = code.emit(POINTER, 0, f"insertvalue {returns} {packed}, {part}, {index}").ref
        code.do(f"ret {returns} {packed}")
        name = self._addresses[function].ref
        code.finish(f"internal {returns} {name}({', '.join(map(str, parameters))})")

    def define_run(self, entry: Entry) -> None:
        code, type_ = self._lowering(self._module, self, entry.function), signature(entry.function)
        # LLVM's instruction selection drops a call that has no effect, even one that never returns.
        code.do('fence syncscope("singlethread") seq_cst')
        records = Val("%records", POINTER)
        arguments = [
            _read_argument(code, code.advance(records, index, 8 * Record.LENGTH), input_)
            for index, input_ in enumerate(type_.inputs)
        ]
        for initializer in entry.initializers:
            call_function(code, self._addresses[initializer], signature(initializer), ())
        results = call_function(code, self._addresses[entry.function], type_, arguments)
        notify(code, Event(Action.RETURNED))
        exits = [
            b.terminator for b in entry.function.regions[0].blocks if not b.terminator.successors
        ]
        code.op = exits[0] if len(exits) == 1 else entry.function
        for argument, written in zip(arguments, entry.written.inputs, strict=True):
            if isinstance(written, MemRefType):
                code.inspect(argument, written, LEFT_IN_ARGUMENT)
        for result, result_type in zip(results, type_.results, strict=True):
            code.inspect(result, result_type, RETURNED)
            event = Event(Action.RESULT, result_type.element.element)
            notify(code, event, record_of(code, result, result_type))
        code.check_leaks()
        code.do("ret void")
        code.finish(f"internal void @{heap.RUN}({records}) noinline")


def _read_argument(code: Lowering, record: Val, type_: Type) -> Lowered:
    def read(word: Record, element: Type = I64, lanes: int = 0) -> Val:
        return code.load(code.advance(record, int(word), 8), element, lanes)

    data = read(Record.DATA, POINTER)
    if not isinstance(type_, MemRefType):
        return load_item(code, data, type_)
    sizes, strides = read(Record.SIZES, I64, MAX_RANK), read(Record.STRIDES, I64, MAX_RANK)
    capacity, offset = read(Record.CAPACITY), read(Record.OFFSET)
    array = Unranked(heap.BORROWED, data, capacity, offset, read(Record.RANK), sizes, strides)
    array = code.adopt(array, type_.element, Memory.ARGUMENT, is_written=True)
    if not type_.ranked:
        return array
    buffer = refine(with_rank(code, array, type_.element, type_.rank), type_)
    # The host lays out densely what the type leaves open. LLVM carries this into the callees.
    if type_.rank and layout_of(type_).strides[-1] == DYNAMIC:
        return replace(buffer, strides=(*buffer.strides[:-1], 1))
    return buffer
