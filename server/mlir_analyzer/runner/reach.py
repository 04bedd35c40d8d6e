"""Chooses the entry, and finds the part of a file that it can reach."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

from mlir_analysis.engine.document import Document
from mlir_analysis.errors import UserError
from mlir_analysis.findings import Finding
from mlir_analysis.ir.core import Op
from mlir_analysis.ir.definition import Trait
from mlir_analysis.ir.interfaces import symbol_name, symbols_used
from mlir_analysis.passes.one_shot.calls import has_body
from mlir_analysis.reader.section import Section

_MOST_LISTED = 10
_INITIALIZER = "util.initializer"


class Reach(NamedTuple):
    """All are ops of the text."""

    section: Section
    entry: Op
    initializers: list[Op]  # To run first, in order.
    symbols: set[Op]  # The functions and globals that may be used, with the two above.


def find_reach(document: Document, wanted: str | None) -> Reach:
    sections = [s for s in document.source.sections if s.functions] or document.source.sections[:1]
    if len(sections) > 1:
        raise UserError(f"the file holds {len(sections)} separate modules; keep the one to run")
    section = sections[0]
    functions = sorted(filter(has_body, section.functions), key=lambda op: op.start)
    entry = _choose_entry([f for f in functions if symbol_name(f) and _is_in_modules(f)], wanted)
    symbols = _closure(section, entry)
    waiting = {f: _closure(section, f) for f in functions if f.kind == _INITIALIZER}
    initializers: list[Op] = []
    while needed := [f for f, used in waiting.items() if _matters(used, symbols)]:
        initializers += needed
        symbols.update(*map(waiting.pop, needed))
    return Reach(section, entry, sorted(initializers, key=lambda op: op.start), symbols)


def _is_in_modules(function: Op) -> bool:
    return all(op.has(Trait.SYMBOL_TABLE) for op in function.ancestors())


def _matters(used: set[Op], reached: set[Op]) -> bool:
    """An initializer is left out if it only sets globals that the entry never sees."""
    globals_ = {op for op in used if not op.has(Trait.FUNCTION)}
    return not globals_ or not globals_.isdisjoint(reached)


def _closure(section: Section, start: Op) -> set[Op]:
    found, pending = {start}, [start]
    while pending:
        for op in pending.pop().walk(skip=Trait.FUNCTION):
            for reference in symbols_used(op):
                symbol = section.resolve(reference, op)
                if symbol is not None and symbol not in found:
                    found.add(symbol)
                    pending.append(symbol)
    return found


def _choose_entry(functions: list[Op], wanted: str | None) -> Op:
    defined = {symbol_name(f) or "": f for f in reversed(functions)}
    names = [f"@{name}" for name in reversed(defined)]
    listed = ", ".join(names[:_MOST_LISTED]) + (", ..." if names[_MOST_LISTED:] else "")
    if not defined:
        raise UserError("there is no function with a body to run")
    if wanted is not None:
        if wanted.removeprefix("@") not in defined:
            raise UserError(f"no function named '{wanted}' has a body; there is {listed}")
        return defined[wanted.removeprefix("@")]
    twins = {f"{name}$async" for name in defined}  # IREE's importers wrap each in a plain one.
    public = [
        function
        for name, function in defined.items()
        if function.str_attr("sym_visibility") in (None, "public") and name not in twins
    ]
    candidates = [defined["main"]] if "main" in defined else public or list(defined.values())
    if len(candidates) > 1:
        raise UserError(f"there is no @main, so choose an entry with --entry: {listed}")
    return candidates[0]


def errors_in_reach(reach: Reach, errors: Iterable[Finding], is_entry_named: bool) -> list[Finding]:
    """All but those inside a symbol that is out of reach.

    A function whose header can't be read is out of reach only if it can't be the entry.
    """
    unreached = []
    for op in reach.section.root.walk(skip=Trait.FUNCTION) + list(reach.section.functions):
        is_symbol = symbol_name(op) is not None or op.kind == _INITIALIZER
        is_unreadable = is_entry_named and op.template.broken and bool(op.regions)
        if (is_symbol or is_unreadable) and not any(map(op.contains, reach.symbols)):
            unreached.append(range(op.start, op.start + op.length + 1))
    return [error for error in errors if not any(error.span.start in span for span in unreached)]
