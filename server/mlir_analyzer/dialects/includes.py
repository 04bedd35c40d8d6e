"""Follows the `include` lines of .td files, so that most projects need no -I."""

from __future__ import annotations

import re
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

_INCLUDE = re.compile(r'^\s*include\s+"([^"\n]+)"', re.MULTILINE)


class Reach(NamedTuple):
    """All that one file includes, directly or not."""

    files: set[Path]
    folders: list[Path]  # Those to give with -I, in order.
    is_resolved: bool


class Includes:
    """An include is sought in the given folders, around the file, among `files`, and then in the
    folder of the installed LLVM."""

    def __init__(
        self, files: Sequence[Path], given: Sequence[Path], installed: Path | None
    ) -> None:
        self._files, self._given = files, given
        self._installed = [installed] if installed else []
        self.reach = cache(self._reach)
        self.text_of = cache(_read)
        self._names_in = cache(lambda file: _INCLUDE.findall(self.text_of(file)))
        self._holds = cache(lambda folder, name: (folder / name).is_file())
        self._root_among_files = cache(self._find_root)

    def _reach(self, file: Path) -> Reach:
        found = dict.fromkeys([*self._given, file.parent])
        pending, seen, is_resolved = [file], {file}, True
        while pending:
            for name in self._names_in(pending.pop()):
                near = (each for each in (*found, *file.parents) if self._holds(each, name))
                if folder := next(near, None) or self._root_among_files(name):
                    found[folder] = None
                else:
                    folder = next(
                        (each for each in self._installed if self._holds(each, name)), None
                    )
                is_resolved &= folder is not None
                if folder and (part := (folder / name).resolve()) not in seen:
                    seen.add(part)
                    pending.append(part)
        return Reach(seen - {file}, list(found | dict.fromkeys(self._installed)), is_resolved)

    def _find_root(self, name: str) -> Path | None:
        """The folder from which an include's path leads to one of the files being imported."""
        steps = Path(name).parts
        found = [file for file in self._files if file.parts[-len(steps) :] == steps]
        return found[0].parents[len(steps) - 1] if len(found) == 1 else None


def _read(file: Path) -> str:
    try:
        return file.read_text(encoding="utf-8", errors="replace")
    except OSError:
        return ""  # The tool says why, if the file matters.
