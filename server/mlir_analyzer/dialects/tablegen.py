"""Finds `llvm-tblgen`, and runs it on one .td file."""

from __future__ import annotations

import json
import os
import re
import shutil
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from mlir_analysis.errors import UserError
from mlir_analyzer.processes import run, versioned_programs

PROGRAM = "llvm-tblgen"
_BASE_FILE = "mlir/IR/OpBase.td"
_TIME_LIMIT = 300  # Seconds for one file. Upstream's largest takes about one.
_MISSING_INCLUDE = re.compile(r"ould not find include file '(.*?)'")
_DEPENDENCY = re.compile(r"\s(\S.*?\.\w+)(?=\s+/|\s*\Z)")


class Dump(NamedTuple):
    records: dict[str, Any]
    files: list[Path]  # The file itself, and every one that it includes.


class Failed(Exception):
    """The tool refused a file. The message says why."""


def installed_programs() -> list[str]:
    """Every `llvm-tblgen` on PATH, with the newest versioned name first."""
    return [*versioned_programs(PROGRAM), *filter(None, [shutil.which(PROGRAM)])]


def find_tablegen() -> str:
    """The newest, since the plain name often belongs to an older LLVM than MLIR's files need."""
    programs = installed_programs()
    if not programs:
        raise UserError(
            f"{PROGRAM} is not on PATH; install LLVM's tools (on Debian and Ubuntu, `apt install "
            "llvm-22 libmlir-22-dev`), or give your build's with --tblgen PROGRAM"
        )
    return max(dict.fromkeys([programs[-1], programs[0]]), key=llvm_release)


def llvm_release(program: str) -> int:
    found = re.search(rb"LLVM version (\d+)", run([program, "--version"], time_limit=30).stdout)
    return int(found[1]) if found else 0


def installed_includes(program: str) -> Path | None:
    """The folder of MLIR's own .td files, if they were installed along with this program."""
    folder = Path(shutil.which(program) or program).resolve().parent.parent / "include"
    return folder if (folder / _BASE_FILE).is_file() else None


def dump_records(program: str, file: Path, includes: Sequence[Path]) -> Dump:
    with tempfile.TemporaryDirectory() as scratch:
        output, dependencies = Path(scratch, "records.json"), Path(scratch, "files")
        flags = [word for folder in includes for word in ("-I", folder)]
        command: list[str | Path] = [program, "--dump-json", file, *flags]
        # From an empty folder, since the tool looks for includes in its working one first.
        done = run(
            [*command, "-o", output, "-d", dependencies], cwd=scratch, time_limit=_TIME_LIMIT
        )
        if not done.succeeded:
            raise Failed(_explain(done.error_text) or f"{program} {done.describe()}")
        try:
            records = json.loads(output.read_bytes())
            listed = os.fsdecode(dependencies.read_bytes()).removeprefix(f"{output}:")
        except (OSError, ValueError):
            records = None
    if not isinstance(records, dict) or "!instanceof" not in records:
        raise UserError(f"{program}: wrote no TableGen records; --tblgen must name {PROGRAM}")
    return Dump(records, [file, *(Path(name).resolve() for name in _DEPENDENCY.findall(listed))])


def _explain(errors: str) -> str:
    if missing := _MISSING_INCLUDE.search(errors):
        cure = "give the folder that holds it with -I DIR"
        if missing[1].startswith(("mlir/", "llvm/")):
            cure += (
                " (Debian's libmlir-22-dev and llvm-22-dev put theirs in /usr/lib/llvm-22/include)"
            )
        return f"can't find the included file '{missing[1]}'; {cure}"
    lines = errors.strip().splitlines()
    first = next((line for line in lines if "error:" in line), "".join(lines[:1]))
    if re.search(r"/mlir/IR/\w+\.td:", first):
        return f"{first}; the tool may be older than MLIR's files, so name a newer with --tblgen"
    return first
