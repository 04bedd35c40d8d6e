"""Finds the files to check under folders, honouring `.gitignore` and `exclude`."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from mlir_analyzer.cli.ignoring import Filter, Ignores, pattern_filter
from mlir_analyzer.cli.terminal import complain
from mlir_analyzer.configuration import Configurations

SUFFIXES = (".mlir", ".ttir", ".ttgir")
_NEVER_ENTERED = {".git", ".hg", ".svn", ".venv", "node_modules"}


class Discovery:
    def __init__(self, configurations: Configurations, on_error: Callable[[str], None]) -> None:
        self._configurations = configurations
        self._on_error = on_error
        self._excludes: dict[Path, Filter] = {}

    def files(self, paths: Iterable[str], force_exclude: bool = False) -> list[str]:
        """In a stable order, each once. A file that is named outright is normally kept."""
        found: dict[str, str] = {}
        for path in paths:
            if path != "-" and os.path.isdir(path):
                folder = Path(path).resolve()
                names = list(self._walk(path, folder, Ignores.above(folder)))
                if not names:
                    complain(f"{path}: has no MLIR files, or they are ignored or excluded", "note")
            else:
                names = [] if force_exclude and self._is_excluded(Path(path).resolve()) else [path]
            for name in names:
                found.setdefault(os.path.realpath(name), name)
        return list(found.values())

    def _walk(self, shown: str, folder: Path, ignores: Ignores) -> Iterator[str]:
        ignores = ignores.inside(folder)
        try:
            entries = sorted(os.scandir(folder), key=lambda entry: entry.name)
        except OSError as error:
            self._on_error(f"{shown}: {error.strerror}")
            return
        for entry in entries:
            is_folder = entry.is_dir(follow_symlinks=False)
            is_wanted = entry.name.endswith(SUFFIXES) and (entry.is_file() or entry.is_symlink())
            if entry.name in _NEVER_ENTERED or not (is_folder or is_wanted):
                continue
            path, name = folder / entry.name, os.path.normpath(os.path.join(shown, entry.name))
            if not (ignores.hide(path, is_folder) or self._is_excluded(path, is_folder)):
                yield from self._walk(name, path, ignores) if is_folder else [name]

    def _is_excluded(self, path: Path, is_folder: bool = False) -> bool:
        found = self._configurations.for_folder(path.parent)
        if not found.exclude or found.folder is None:
            return False
        if found.folder not in self._excludes:
            self._excludes[found.folder] = pattern_filter(found.folder, found.exclude)
        judge = self._excludes[found.folder]
        folders = (each for each in path.parents if found.folder in each.parents)
        return bool(judge(path, is_folder)) or any(judge(each, True) for each in folders)
