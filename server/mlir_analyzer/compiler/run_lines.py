"""Runs the compilers of a lit test's RUN lines, with lit's substitutions and pipes."""

from __future__ import annotations

import os
import re
from dataclasses import replace
from pathlib import Path

from mlir_analysis.errors import UserError
from mlir_analysis.syntax.run_lines import Command, Pipeline, RunLine, read_run_lines
from mlir_analyzer import processes
from mlir_analyzer.compiler.driver import Options, Outcome, explain_command
from mlir_analyzer.compiler.invocation import Invocation
from mlir_analyzer.compiler.workspace import Workspace, workspace
from mlir_analyzer.files import read_file

_COMPILER = re.compile(r"(?:.*-opt|iree-compile|firtool)(?:-\d+)?")
_SUBSTITUTION = re.compile(
    r"%(?:%|basename_t|/?[sSptT](?![a-z]{3})|\{pathsep\}|\{[\w:-]+\}|[A-Za-z_]\w*)"
)


def starts_compiler(command: Command) -> bool:
    return _COMPILER.fullmatch(command.program) is not None


def compiling_lines(text: str) -> list[RunLine]:
    """The RUN lines that `explain_run_lines` would explain."""
    return [line for line in read_run_lines(text) if any(map(starts_compiler, line.commands))]


def explain_run_lines(name: str, options: Options, only: int | None = None) -> list[Outcome]:
    """One outcome for each compiler that the file's RUN lines start, or that line `only` starts.

    Beside compilers, only what feeds them is run: the commands before one in its pipe, and
    earlier ones that write the test's temporary files. A line that can't be run becomes a note,
    unless no other can.
    """
    lines = read_run_lines(read_file(name).text)
    wanted = [
        line
        for line in lines
        if only in (None, *range(line.line, line.last_line + 1))
        and (line.problem or any(map(starts_compiler, line.commands)))
    ]
    if not wanted:
        which = "no RUN line" if only is None else f"no RUN line at line {only + 1}"
        raise UserError(f"{name}: has {which} that starts a compiler, such as a `*-opt` tool")
    outcomes: list[Outcome] = []
    problems: list[str] = []
    with workspace(options.timeout, options.progress) as space:
        test = _Test(name, space, options)
        uses_files = any(
            _mentions_temporary(command) for line in wanted for command in line.commands
        )
        for line in lines[: lines.index(wanted[-1]) + 1]:
            try:
                if line.problem and line in wanted:
                    raise UserError(f"the RUN line can't be read: {line.problem}")
                for pipeline in line.pipelines:
                    found = test.run(pipeline, line in wanted, uses_files)
                    outcomes += (replace(outcome, run_line=line.line) for outcome in found)
            except UserError as error:
                problems.append(f"{name}:{line.line + 1}: {error}")
    if not outcomes:
        raise UserError("\n".join(problems))
    outcomes[-1].notes += problems
    outcomes[-1].is_incomplete = bool(problems)
    return outcomes


def _mentions_temporary(command: Command) -> bool:
    words = (*command.words, *(target for _, target in command.redirects))
    return any(re.search(r"%/?[tT]", word) for word in words)


def _prepares_files(command: Command) -> bool:
    if any(">" in operator and "%t" in target for operator, target in command.redirects):
        return True
    writes = command.program in ("split-file", "mkdir", "cp") or "-o" in command.words
    return _mentions_temporary(command) and (writes or command.flag("o") is not None)


class _Test:
    def __init__(self, name: str, space: Workspace, options: Options) -> None:
        self._space, self._options = space, options
        # A path that starts with `-` would be taken for a flag.
        file, scratch = (
            os.path.join(".", name) if name.startswith("-") else name,
            space.new_folder(),
        )
        folder, base = os.path.dirname(name) or ".", os.path.basename(name)
        self._values = {
            "%": "%", "s": file, "S": folder, "p": folder, "t": f"{scratch / base}.tmp",
            "T": str(scratch), "basename_t": base, "{pathsep}": os.pathsep,
        }  # fmt: skip

    def run(self, pipeline: Pipeline, explains: bool, prepares: bool) -> list[Outcome]:
        needed = [
            index
            for index, command in enumerate(pipeline)
            if (explains and starts_compiler(command)) or (prepares and _prepares_files(command))
        ]
        outcomes, piped = [], b""
        for index, command in enumerate(pipeline[: max(needed, default=-1) + 1]):
            invocation = self._invocation(command, piped)
            if (
                starts_compiler(command)
                and index < needed[-1]
                and starts_compiler(pipeline[index + 1])
            ):
                # The next compiler's findings then stand on this file's lines, not on the pipe's.
                invocation = invocation.with_flags("--mlir-print-debuginfo")
            if explains and starts_compiler(command):
                outcome = explain_command(invocation, self._options, keep_stdout=True)
                succeeded, piped, outcome.stdout = outcome.succeeded, outcome.stdout, b""
                outcome.is_meant_to_fail = command.must_fail
                outcomes.append(outcome)
            else:
                done = self._space.compile(invocation, f"Running {command.program}")
                succeeded, piped = done.succeeded, done.stdout.read_bytes()
                if not succeeded and not command.must_fail:
                    raise UserError(
                        f"{command.program} {done.finished.describe()}: {done.first_words()}"
                    )
            piped = self._redirected(command, piped)
            if not succeeded and not command.must_fail:
                break
        return outcomes

    def _substituted(self, word: str) -> str:
        def value(found: re.Match[str]) -> str:
            name = found[0][1:].removeprefix("/")
            if name not in self._values:
                raise UserError(
                    f"{found[0]} is a substitution of the test suite's own, whose value is not "
                    "known; give the command itself, as in: mlir-analyzer blame -- COMMAND"
                )
            return self._values[name]

        return _SUBSTITUTION.sub(value, word)

    def _invocation(self, command: Command, piped: bytes) -> Invocation:
        program, *arguments = map(self._substituted, command.words)
        if os.sep not in program:
            program = os.path.basename(processes.find_program(program) or program)
        environment = dict(self._substituted(each).split("=", 1) for each in command.environment)
        invocation = Invocation((program, *arguments), env=environment, stdin=piped)
        for operator, target in command.redirects:
            if operator == "<":
                path = Path(self._substituted(target))
                if starts_compiler(command):
                    return invocation.with_input(path)  # Its locations then name the file.
                return replace(invocation, stdin=path.read_bytes())
        return invocation

    def _redirected(self, command: Command, output: bytes) -> bytes:
        """What is left for the pipe. Only the test's temporary files are written."""
        for operator, target in command.redirects:
            if operator in (">", "1>", ">>", "&>"):
                if "%t" in target or "%T" in target:
                    with open(
                        self._substituted(target), "ab" if operator == ">>" else "wb"
                    ) as file:
                        file.write(output)
                return b""
        return output
