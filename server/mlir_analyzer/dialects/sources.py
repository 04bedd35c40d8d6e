"""Finds the .td file that defines an imported op."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path

from mlir_analysis.ir.registry import Registry
from mlir_analysis.ods.dialect_file import DialectFile
from mlir_analyzer.dialects.tablegen import installed_includes, installed_programs


def source_of(name: str, registry: Registry, document: Path | None) -> tuple[Path, int] | None:
    """The file, and a line counted from 1. None if that file isn't on this machine."""
    dialect = name.partition(".")[0]
    for imported in registry.imports:
        if isinstance(imported, DialectFile) and name in imported.op_names(dialect):
            source = imported.contents["dialects"][dialect]["ops"][name].get("source")
            for root in _roots(imported, document) if source else ():
                if source and (root / source[0]).is_file():
                    return (root / source[0]).resolve(), source[1]
    return None


def _roots(imported: DialectFile, document: Path | None) -> Iterator[Path]:
    """The recorded folders, then likely ones in case the dialect file has been moved."""
    file = Path(imported.name).resolve()
    yield from (file.parent.joinpath(*steps) for steps in imported.contents["roots"])
    for folder in (*file.parents, *(document.parents if document else ())):
        yield from (folder, folder / "include")
    yield from filter(None, map(installed_includes, installed_programs()))
