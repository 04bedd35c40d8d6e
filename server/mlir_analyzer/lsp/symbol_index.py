"""Outlines as LSP symbols, and the symbols of the workspace's files that are not open.

A search scans each file once for the names in it, and parses only the files that hold a match.
"""

from __future__ import annotations

import re
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from lsprotocol import types
from lsprotocol.types import SymbolKind

from mlir_analysis.cancellation import checkpoint
from mlir_analysis.engine.document import Document
from mlir_analysis.errors import UserError
from mlir_analysis.ide.completion import matches
from mlir_analysis.ide.outline import Entry, Kind, outline
from mlir_analysis.settings import Settings
from mlir_analyzer.cli.discovery import Discovery
from mlir_analyzer.configuration import Configurations
from mlir_analyzer.files import read_file
from mlir_analyzer.lsp.positions import Positions

SYMBOL_KINDS = {
    Kind.SECTION: SymbolKind.Namespace,
    Kind.MODULE: SymbolKind.Module,
    Kind.FUNCTION: SymbolKind.Function,
    Kind.GLOBAL: SymbolKind.Variable,
    Kind.ATTRIBUTE_ALIAS: SymbolKind.Constant,
    Kind.TYPE_ALIAS: SymbolKind.Class,
}
MAX_FILE_BYTES = 2 << 20
_QUICK_WALK = 0.05  # Seconds. A listing that took longer is kept for `_LISTING_LIFE` times that.
_LISTING_LIFE = 30
_SYMBOL = re.compile(r'@([\w$.-]+|"[^"\n]*")|sym_name = "([^"\n]*)"')
_ALIAS = re.compile(r"^[ \t]*([#!][\w$.-]+)(?= *= *(?! |loc\())", re.MULTILINE)


def flatten(entries: list[Entry], container: str = "") -> Iterator[tuple[Entry, str]]:
    """Each entry at any depth, with the name of the one around it."""
    for entry in entries:
        yield entry, container
        yield from flatten(entry.children, entry.name)


def flat_symbols(
    uri: str, positions: Positions, entries: Iterable[tuple[Entry, str]]
) -> list[types.SymbolInformation]:
    entries = list(entries)
    ranges = positions.ranges(entry.span for entry, _ in entries)
    return [
        types.SymbolInformation(
            types.Location(uri, range_),
            entry.name,
            SYMBOL_KINDS[entry.kind],
            container_name=container,
        )
        for (entry, container), range_ in zip(entries, ranges, strict=True)
    ]


@dataclass
class _File:
    stamp: tuple[int, int]  # When it was modified, and its size.
    names: set[str]  # Every name that it may define.
    symbols: list[types.SymbolInformation] | None = None  # Those that it does, once it is parsed.


class SymbolIndex:
    def __init__(self) -> None:
        self._files: dict[Path, _File] = {}
        self._listing: tuple[list[Path], list[Path], float] = [], [], 0.0

    def list_files(self, folders: list[Path]) -> list[Path]:
        """The files that `lint` would check in these folders. Any thread may call this."""
        listed, found, expiry = self._listing
        started = time.monotonic()
        if listed == folders and started < expiry:
            return found
        found = []
        for folder in folders:
            try:
                discovery = Discovery(Configurations(), on_error=lambda _: None)
                found += map(Path, discovery.files([str(folder)]))
            except UserError:
                continue  # A bad settings file is reported when one of its documents is opened.
        found = list(dict.fromkeys(found))
        cost = time.monotonic() - started
        self._listing = folders, found, started + _LISTING_LIFE * cost if cost > _QUICK_WALK else 0
        return found

    def search(
        self, query: str, paths: list[Path], settings_for: Callable[[str], Settings], encoding: str
    ) -> Iterator[types.SymbolInformation]:
        """The symbols that match: first from the files that hold the query as it was typed."""
        self._files = {path: self._files[path] for path in paths if path in self._files}
        exact, loose = [], []
        for path in paths:
            checkpoint()
            names = self._scan(path).names
            if any(query in name for name in names):
                exact.append(path)
            elif any(matches(query, name) for name in names):
                loose.append(path)
        for path in exact + loose:
            checkpoint()
            file, uri = self._files[path], path.as_uri()
            if file.symbols is None:
                document = Document(_text_of(path), settings_for(uri))
                named = (each for each in flatten(outline(document)) if each[0].name[0] in "@#!")
                file.symbols = flat_symbols(uri, Positions(document.lines, encoding), named)
            yield from (symbol for symbol in file.symbols if matches(query, symbol.name))

    def _scan(self, path: Path) -> _File:
        try:
            status = path.stat()
        except OSError:
            return _File((0, 0), set())
        stamp = status.st_mtime_ns, status.st_size
        if path not in self._files or self._files[path].stamp != stamp:
            is_wanted = status.st_size <= MAX_FILE_BYTES and path.is_file()
            text = _text_of(path) if is_wanted else ""
            names = {f"@{plain or generic}" for plain, generic in _SYMBOL.findall(text)}
            self._files[path] = _File(stamp, names | set(_ALIAS.findall(text)))
        return self._files[path]


def _text_of(path: Path) -> str:
    try:
        return read_file(str(path)).text
    except UserError:
        return ""
