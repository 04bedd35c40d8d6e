"""Imports the ops that some .td files define.

Many .td files are parts that only work inside another. So the files that no other one includes are
run first, and a part is run alone only if nothing that includes it has succeeded.
"""

from __future__ import annotations

import os
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

from mlir_analysis.errors import UserError
from mlir_analysis.ods.importing.collection import Collection, op_name
from mlir_analysis.ods.importing.records import Record, Records
from mlir_analyzer.dialects.includes import Includes
from mlir_analyzer.dialects.tablegen import (
    Dump,
    Failed,
    dump_records,
    installed_includes,
    llvm_release,
)
from mlir_analyzer.processes import stop_on_signals

_USED = re.compile(r"[:<]\s*(\w+)")
_DEFINED = re.compile(r"\b(?:def|class)\s+(\w+)")
_OP_DEFINITION = re.compile(r"\bdefm?\s+(?:\w+Op\b|\w*\s*:\s*\w*Op\w*\s*<)")
_BATCH = 4  # Each dump may take a hundred megabytes until it is distilled.


class Outcome(NamedTuple):
    text: str
    ops_by_dialect: dict[str, int]
    skipped: dict[Path, str]  # With the reason.


def td_files(paths: Iterable[Path]) -> list[Path]:
    found: set[Path] = set()
    for path in paths:
        if not path.exists():
            raise UserError(f"{path}: no such file or folder")
        inside = [p for p in path.rglob("*.td") if p.is_file()] if path.is_dir() else [path]
        if not inside:
            raise UserError(f"{path}: holds no .td file")
        found.update(each.resolve() for each in inside)
    return sorted(found)


class Importer:
    def __init__(self, paths: Sequence[Path], includes: Sequence[Path], program: str) -> None:
        for folder in includes:
            if not folder.is_dir():
                raise UserError(f"{folder}: no such folder, given with -I")
        self.files = td_files(paths)
        self._program = program
        self._installed = installed_includes(program)
        self._release = llvm_release(program) if self._installed else 0
        self._named = {path.resolve() for path in paths if not path.is_dir()}
        self._folders = [p.resolve() if p.is_dir() else p.resolve().parent for p in paths]
        self._includes = Includes(
            self.files, [each.resolve() for each in includes], self._installed
        )
        self._collection = Collection()
        self._covered: set[Path] = set()
        self._roots: set[Path] = set()
        # For each dialect: the records that its ops are made from, and the file that defines it.
        self._markers: dict[str, set[str | Path]] = defaultdict(set)

    def run(self, output: Path) -> Outcome:
        failed: dict[Path, str] = {}
        waiting = self.files
        with stop_on_signals(), ThreadPoolExecutor(_BATCH) as pool:
            while waiting:
                parts = {part for file in waiting for part in self._includes.reach(file).files}
                wave = [file for file in waiting if file not in parts] or waiting
                wave = [file for file in wave if not self._pass_over(file)]
                for start in range(0, len(wave), _BATCH):
                    batch = wave[start : start + _BATCH]
                    for file, dump in zip(batch, pool.map(self._dump, batch), strict=True):
                        if reason := dump if isinstance(dump, str) else self._distil(file, dump):
                            failed[file] = reason
                waiting = [f for f in waiting if f not in self._covered and f not in failed]
        self._note_missed_ops()
        counts = {name: len(entry["ops"]) for name, entry in self._collection.dialects.items()}
        skipped = {file: why for file, why in failed.items() if file not in self._covered}
        folder = output.resolve().parent
        roots = sorted(list(Path(os.path.relpath(root, folder)).parts) for root in self._roots)
        return Outcome(self._collection.text(roots), dict(sorted(counts.items())), skipped)

    def _pass_over(self, file: Path) -> bool:
        """A file that never includes ODS, such as one of passes, can't define an op."""
        files, _, is_resolved = self._includes.reach(file)
        has_ods = any(each.name == "OpBase.td" for each in files)
        if has_ods or not (files and is_resolved) or file in self._named:
            return False
        self._covered |= {file, *files}
        return True

    def _dump(self, file: Path) -> Dump | str:
        try:
            return dump_records(self._program, file, self._includes.reach(file).folders)
        except Failed as failure:
            return str(failure)

    def _distil(self, file: Path, dump: Dump) -> str | None:
        """Returns why it couldn't, if so."""
        try:
            self._add(file, dump)
        except (LookupError, TypeError) as error:
            return f"its records differ from those of the MLIR releases that we know ({error!r})"
        self._covered.update(dump.files)
        return None

    def _add(self, file: Path, dump: Dump) -> None:
        """Ops of other projects come along with their includes, and are left out."""
        records = Records(dump.records)
        located = [(op, self._locate(op, dump.files)) for op in records.of_class("Op")]
        own = {records.dialect_of(op) for op, at in located if at is None or self._is_own(at[0])}
        if not own and file in self._named:  # It only lists the files to import.
            own = {records.dialect_of(op) for op, _ in located}
        new = [
            (op, at)
            for op, at in located
            if records.dialect_of(op) in own and not self._collection.has(op_name(records, op))
        ]
        includes = self._includes.reach(file).folders
        sources = [(op, at and (self._relative(at[0], includes), at[1])) for op, at in new]
        self._collection.add(records, sources)
        for op, at in new:
            dialect = records[op["opDialect"]]
            classes = op["!superclasses"][op["!superclasses"].index("Op") + 1 :]
            entry = self._collection.dialects[dialect["name"]]
            if at and self._installed and at[0].is_relative_to(self._installed):
                entry["release"] = self._release
            home = self._locate(dialect, dump.files)
            self._markers[dialect["name"]].update(
                [dialect["!name"], *classes[:1], *(home or ())[:1]]
            )
            is_extension = at and home and not at[0].is_relative_to(home[0].parent)
            if is_extension or dialect.get("isExtensible"):
                entry["complete"] = False

    def _is_own(self, file: Path) -> bool:
        return any(file.is_relative_to(folder) for folder in self._folders)

    def _locate(self, record: Record, files: Sequence[Path]) -> tuple[Path, int] | None:
        """The tool gives only a file's last name. Its last location is the outermost `defm`."""
        if not record.get("!locs"):
            return None
        name, _, line = record["!locs"][-1].rpartition(":")
        alike = [file for file in files if file.name == Path(name).name]
        if len(alike) > 1:
            lines = (
                self._includes.text_of(file).split("\n")[int(line) - 1 : int(line)]
                for file in alike
            )
            alike = [
                f for f, at in zip(alike, lines, strict=True) if record["!name"] in "".join(at)
            ] or alike
        return (alike[0], int(line)) if alike else None

    def _relative(self, file: Path, includes: Sequence[Path]) -> str:
        """A path from the outermost include folder. Where LLVM is installed is not recorded."""
        around = [folder for folder in includes if file.is_relative_to(folder)] or [file.parent]
        root = min(around, key=lambda folder: len(folder.parts))
        if root != self._installed:
            self._roots.add(root)
        return file.relative_to(root).as_posix()

    def _note_missed_ops(self) -> None:
        """A dialect is incomplete if a file nearby that wasn't imported may define ops of it."""
        nearby = {*self.files, *(each for file in self._named for each in file.parent.glob("*.td"))}
        for file in {each.resolve() for each in nearby} - self._covered:
            text = self._includes.text_of(file)
            used = set(_USED.findall(text)) - set(_DEFINED.findall(text))
            reached = self._includes.reach(file).files if _OP_DEFINITION.search(text) else set()
            for dialect, markers in self._markers.items():
                if markers & (used | reached):
                    self._collection.dialects[dialect]["complete"] = False
