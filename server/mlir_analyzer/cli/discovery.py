"""Finds the files to check under folders, honouring `.gitignore` and `exclude`."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from mlir_analyzer.configuration import Configurations

SUFFIXES = (".mlir", ".ttir", ".ttgir")
_NEVER_ENTERED = {".git", ".hg", ".svn", ".venv", "node_modules"}

# Whether a path is ignored; None if its patterns don't speak of it.
Filter = Callable[[Path, bool], bool | None]


def _filter(folder: Path, patterns: Iterable[str]) -> Filter:
    from pathspec import GitIgnoreSpec  # Slow to import, and single files don't need it.

    def is_valid(pattern: str) -> bool:
        try:
            GitIgnoreSpec.from_lines([pattern])
        except ValueError:
            return False  # Git passes over such a line too.
        return True

    spec = GitIgnoreSpec.from_lines(filter(is_valid, patterns))
    return lambda path, is_folder: (
        spec.check_file(path.relative_to(folder).as_posix() + "/" * is_folder).include
    )


def _gitignore(folder: Path) -> list[Filter]:
    try:
        text = (folder / ".gitignore").read_text(encoding="utf-8-sig", errors="surrogateescape")
    except OSError:
        return []
    return [_filter(folder, text.splitlines())]


def _inherited(folder: Path) -> list[Filter]:
    """The ignore files above a folder, up to the top of its repository."""
    chain = [folder, *folder.parents]
    top = next((i for i, each in enumerate(chain) if (each / ".git").exists()), 0)
    return [found for parent in reversed(chain[1 : top + 1]) for found in _gitignore(parent)]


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
                names: Iterable[str] = self._walk(path, folder, _inherited(folder))
            else:
                is_excluded = force_exclude and self._is_excluded(Path(path).resolve(), False)
                names = [] if is_excluded else [path]
            for name in names:
                found.setdefault(os.path.realpath(name), name)
        return list(found.values())

    def _walk(self, shown: str, folder: Path, filters: list[Filter]) -> Iterator[str]:
        filters = filters + _gitignore(folder)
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
            verdicts = (check(path, is_folder) for check in reversed(filters))
            if next((v for v in verdicts if v is not None), False) or self._is_excluded(
                path, is_folder
            ):
                continue
            yield from self._walk(name, path, filters) if is_folder else [name]

    def _is_excluded(self, path: Path, is_folder: bool) -> bool:
        found = self._configurations.for_folder(path.parent)
        if not found.exclude or found.folder is None:
            return False
        if found.folder not in self._excludes:
            self._excludes[found.folder] = _filter(found.folder, found.exclude)
        return bool(self._excludes[found.folder](path, is_folder))
