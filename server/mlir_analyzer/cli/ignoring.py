"""Which paths `.gitignore` files and `exclude` patterns leave out."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterable, Sequence
from fnmatch import fnmatchcase
from pathlib import Path
from typing import NamedTuple

# Whether a path, which is a folder or not, is ignored; None if the filter doesn't speak of it.
Filter = Callable[[Path, bool], bool | None]

_GIT_SECONDS = 60
_CLASSES = {
    "alnum": "0-9A-Za-z", "alpha": "A-Za-z", "digit": "0-9", "lower": "a-z", "upper": "A-Z",
    "xdigit": "0-9A-Fa-f", "blank": " \t", "space": " \t\n\r",
}  # fmt: skip
_UNLIKE_FNMATCH = re.compile(rf"\\(.)|\[\^|\[:({'|'.join(_CLASSES)}):\]")
_TRAILING_SPACES = re.compile(r"(?<![\\ ]) +\Z")


class _Pattern(NamedTuple):
    steps: tuple[str, ...]  # For `fnmatch`, one for each step of a path, or `**` for any number.
    ignores: bool
    only_folders: bool


def _for_fnmatch(found: re.Match[str]) -> str:
    if found[1]:
        return f"[{found[1]}]" if found[1] in "*?[" else found[1]
    return _CLASSES[found[2]] if found[2] else "[!"


def _pattern(line: str) -> _Pattern:
    line = _TRAILING_SPACES.sub("", line)
    body = line.removeprefix("!").removesuffix("/")
    steps = _UNLIKE_FNMATCH.sub(_for_fnmatch, body).removeprefix("/").split("/")
    if "/" not in body:
        steps.insert(0, "**")
    if steps[-1] == "**":
        steps.append("*")  # It matches what is inside a folder, and not the folder.
    return _Pattern(tuple(steps), not line.startswith("!"), line.endswith("/"))


def _matches(steps: Sequence[str], parts: Sequence[str]) -> bool:
    reached = {0}  # How many parts the steps so far can have matched.
    for step in steps:
        if step == "**":
            reached = set(range(min(reached), len(parts) + 1))
        else:
            reached = {n + 1 for n in reached if n < len(parts) and fnmatchcase(parts[n], step)}
        if not reached:
            return False
    return len(parts) in reached


def pattern_filter(folder: Path, lines: Iterable[str]) -> Filter:
    """As in git, a pattern judges the path itself: its folders must be judged first."""
    patterns = [_pattern(line) for line in lines if line.strip() and not line.startswith("#")]

    def verdict(path: Path, is_folder: bool) -> bool | None:
        parts = path.relative_to(folder).parts
        fitting = (each for each in reversed(patterns) if is_folder or not each.only_folders)
        return next((each.ignores for each in fitting if _matches(each.steps, parts)), None)

    return verdict


class Ignores(NamedTuple):
    """The filters that hold in one folder, the nearest last."""

    filters: tuple[Filter, ...] = ()
    from_git: bool = False  # Git has judged every path below, so `.gitignore` files are not read.

    @classmethod
    def above(cls, folder: Path) -> Ignores:
        """For a folder that was named outright, and is searched even if it is ignored."""
        chain = [folder, *folder.parents]
        top = next((i for i, each in enumerate(chain) if (each / ".git").exists()), 0)
        if top and (judged := _ask_git(folder)):
            return cls((judged,), from_git=True)
        return cls(tuple(f for parent in reversed(chain[1 : top + 1]) for f in _gitignore(parent)))

    def inside(self, folder: Path) -> Ignores:
        if (folder / ".git").exists():  # The repository around this one has no say.
            judged = _ask_git(folder)
            return Ignores((judged,), from_git=True) if judged else Ignores(_gitignore(folder))
        return self if self.from_git else Ignores(self.filters + _gitignore(folder))

    def hide(self, path: Path, is_folder: bool) -> bool:
        verdicts = (judge(path, is_folder) for judge in reversed(self.filters))
        return next((verdict for verdict in verdicts if verdict is not None), False)


def _gitignore(folder: Path) -> tuple[Filter, ...]:
    try:
        text = (folder / ".gitignore").read_text(encoding="utf-8-sig", errors="surrogateescape")
    except OSError:
        return ()
    return (pattern_filter(folder, text.split("\n")),)


def _ask_git(folder: Path) -> Filter | None:
    """Git also knows which files are tracked, and the user's own ignore files.

    None if git is missing, can't read the repository, or ignores the folder itself.
    """
    from mlir_analyzer import processes  # Slow to import, and single files don't need it.

    # A repository's `core.fsmonitor` names a program, which must not run.
    command = "git -c core.fsmonitor=false ls-files -z --others --ignored --exclude-standard"
    try:
        done = processes.run([*command.split(), "--directory"], cwd=folder, time_limit=_GIT_SECONDS)
    except processes.CannotRun:
        return None
    ignored = {folder / os.fsdecode(name) for name in done.stdout.split(b"\0") if name}
    if not done.succeeded or folder in ignored:
        return None
    return lambda path, _: path in ignored
