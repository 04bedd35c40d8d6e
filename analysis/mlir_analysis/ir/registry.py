"""Finds an op's definition by name.

The built-in declarations are the same for everyone, and load on first use. A `Registry` adds the
dialects that one workspace has imported.
"""

from __future__ import annotations

import importlib
from collections.abc import Collection, Hashable, Iterable
from typing import Protocol

from mlir_analysis.ir.definition import OpDef

_definitions: dict[str, OpDef] = {}
_unloaded: dict[str, str] = {}


def register(definition: OpDef) -> None:
    _definitions[definition.name] = definition


def register_dialect(prefixes: Iterable[str], module: str) -> None:
    """Name the module to import when an op with one of these prefixes is first met."""
    _unloaded.update(dict.fromkeys(prefixes, module))


def load_dialect(prefix: str) -> None:
    if prefix in _unloaded:
        importlib.import_module(_unloaded[prefix])
        _unloaded.pop(prefix, None)


def lookup(name: str) -> OpDef | None:
    """A built-in op. For a name from the user's text, ask the document's `Registry`."""
    if name not in _definitions:
        load_dialect(name.partition(".")[0])
    return _definitions.get(name)


def all_definitions() -> list[OpDef]:
    for prefix in list(_unloaded):
        load_dialect(prefix)
    return sorted(_definitions.values(), key=lambda definition: definition.name)


class ImportedDialects(Hashable, Protocol):
    """The ops of one file of imported dialects."""

    @property
    def dialects(self) -> Collection[str]: ...

    def op_names(self, dialect: str) -> Collection[str]: ...

    def definition(self, name: str) -> OpDef | None: ...

    def is_complete(self, dialect: str) -> bool: ...

    def release_of(self, dialect: str) -> int: ...

    def type_interfaces(self, name: str) -> Collection[str] | None: ...


class Registry:
    """The ops that one workspace knows: the built-in ones first, then each import in order."""

    def __init__(self, imports: Iterable[ImportedDialects] = ()) -> None:
        self.imports = tuple(imports)

    def lookup(self, name: str) -> OpDef | None:
        return lookup(name) or self.imported(name)

    def imported(self, name: str) -> OpDef | None:
        return next(filter(None, (each.definition(name) for each in self.imports)), None)

    def has_imported(self, dialect: str) -> bool:
        return any(dialect in each.dialects for each in self.imports)

    def is_complete(self, dialect: str) -> bool:
        """Whether the imports hold every op of an imported dialect."""
        return all(each.is_complete(dialect) for each in self.imports if dialect in each.dialects)

    def release_of(self, dialect: str) -> int:
        """The release of the installed LLVM that a dialect was imported from, or else 0."""
        return next(
            (each.release_of(dialect) for each in self.imports if dialect in each.dialects), 0
        )

    def type_interfaces(self, name: str) -> Collection[str] | None:
        """The interfaces of the type `!dialect.name`, or None if no import defines it."""
        found = (each.type_interfaces(name) for each in self.imports)
        return next((interfaces for interfaces in found if interfaces is not None), None)

    def op_names(self, dialect: str | None = None) -> list[str]:
        """The sorted names of one dialect's ops, or of all."""
        prefix = "" if dialect is None else f"{dialect}."
        names = {each.name for each in all_definitions() if each.name.startswith(prefix)}
        for each in self.imports:
            for wanted in each.dialects if dialect is None else [dialect]:
                names.update(each.op_names(wanted))
        return sorted(names)


BUILT_IN = Registry()
