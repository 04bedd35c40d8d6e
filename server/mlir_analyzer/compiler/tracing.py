"""Runs a compiler again with MLIR's printing flags, and gives its dumps as one log."""

from __future__ import annotations

import re
from dataclasses import replace
from pathlib import Path

from mlir_analysis.errors import UserError
from mlir_analysis.history.log import Log
from mlir_analysis.history.transform_scripts import mentions_script, with_prints, with_script_steps
from mlir_analysis.settings import Settings
from mlir_analyzer.compiler import logs
from mlir_analyzer.compiler.invocation import Invocation
from mlir_analyzer.compiler.workspace import Compile, Workspace

PRINTING = (
    "--mlir-print-debuginfo",
    "--mlir-print-local-scope",
    "--mlir-elide-elementsattrs-if-larger=16",
    "--mlir-elide-resource-strings-if-larger=16",
)
CHANGES = ("--mlir-print-ir-after-all", "--mlir-print-ir-after-change")
EVERY_PASS = ("--mlir-print-ir-before-all", *CHANGES)
NAMES_ONLY = ("--mlir-print-ir-before-all", "--mlir-print-skip-regions")
_TRACING = "Compiling with dumps"
_REFUSED_FLAG = re.compile(r"(?i)(?:unknown|unrecogni[sz]ed|invalid|illegal|unexpected).*-mlir-")
_MLIR_FILE = re.compile(r"[^\s=,{}'\"@]+\.mlir\b")
_MAX_SCRIPT_BYTES = 16 << 20


def dumps_to_folder(
    space: Workspace, command: Invocation, *flags: str
) -> tuple[Compile, list[Path]]:
    """Files are far quicker than standard error, which LLVM writes unbuffered."""
    folder = space.new_folder() / "dumps"
    done = space.compile_aside(
        command, _TRACING, *PRINTING, *flags, f"--mlir-print-ir-tree-dir={folder}"
    )
    require_flags(command, done)
    return done, logs.dumps_in(folder)


def trace_on_stderr(
    space: Workspace,
    command: Invocation,
    plain: Compile,
    settings: Settings,
    *flags: str,
    printing: tuple[str, ...] = PRINTING,
) -> Log:
    """Any tool can do this, and the errors stand among the dumps in their true order."""
    flags = (*printing, "--mlir-disable-threading", *(flags or EVERY_PASS))
    stepped, copies = _with_stepped_scripts(space, command, settings)
    if copies:
        done = space.compile_aside(stepped, _TRACING, *flags)
        log = logs.open_log(str(done.stderr))
        # A script that can't take our prints is run as it is.
        if done.succeeded == plain.succeeded and done.stdout.stat().st_size:
            parts = with_script_steps(log, done.stdout.read_bytes())
            return logs.join(_renamed(part, copies) for part in parts)
    done = space.compile_aside(command, _TRACING, *flags)
    require_flags(command, done)
    if plain.succeeded and not done.succeeded:
        raise UserError(
            f"{command.program} {done.finished.describe()} when given MLIR's printing flags, "
            f"and not without them: {done.first_words()}"
        )
    if done.succeeded and not plain.succeeded:
        return logs.join([done.stderr, plain.stderr.read_bytes()])
    return logs.open_log(str(done.stderr))


def require_flags(command: Invocation, done: Compile) -> None:
    if not done.succeeded and _REFUSED_FLAG.search(done.first_words()):
        raise UserError(
            f"{command.program} lacks MLIR's printing flags, which blame needs; a tool gets them "
            f"from registerPassManagerCLOptions and registerAsmPrinterCLOptions\n"
            f"  it said: {done.first_words()}"
        )


def _with_stepped_scripts(
    space: Workspace, command: Invocation, settings: Settings
) -> tuple[Invocation, dict[Path, str]]:
    """The command with copies of the files that hold a transform script, and each one's name."""
    copies: dict[Path, str] = {}
    if command.is_iree_compile or not any("interpreter" in word for word in command.words):
        return command, copies

    def stepped(data: bytes) -> bytes | None:
        text = data.decode(errors="surrogateescape")
        new = with_prints(text, settings) if mentions_script(text) else None
        return None if new is None else new.encode(errors="surrogateescape")

    def copy_of(name: str) -> str:
        path = command.path(name)
        if not path.is_file() or path.stat().st_size > _MAX_SCRIPT_BYTES:
            return name
        data = stepped(path.read_bytes())
        if data is None:
            return name
        copy = space.new_folder() / "script.mlir"
        copy.write_bytes(data)
        copies[copy] = name
        return str(copy)

    source = command.input
    words = [
        copy_of(word) if word == source else _MLIR_FILE.sub(lambda m: copy_of(m[0]), word)
        for word in command.writing_to(Path("output")).words
    ]
    if piped := stepped(command.stdin):
        copies[Path("<stdin>")] = "<stdin>"
    return replace(command.with_words(words), stdin=piped or command.stdin), copies


def _renamed(data: bytes, copies: dict[Path, str]) -> bytes:
    for copy, name in copies.items():
        data = data.replace(bytes(copy), name.encode(errors="surrogateescape"))
    return data
