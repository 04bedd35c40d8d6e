"""Tells whether two runs of a command failed in the same way."""

from __future__ import annotations

import re
from itertools import dropwhile, islice
from pathlib import Path
from typing import NamedTuple

from mlir_analysis.history.errors import read_errors
from mlir_analysis.history.log import Log
from mlir_analyzer.processes import Finished

_FRAME = re.compile(r"^ *#?\d+ +(?:\S+ +)?0x[0-9a-f]+ +(.*)", re.MULTILINE)
_C_LIBRARY = re.compile(r"libc\.so|libsystem_|libpthread|__restore_rt|_sigtramp")
_ABORTING = re.compile(
    rf"{_C_LIBRARY.pattern}|^(?:__)?(?:pthread_kill|raise|gsignal|abort|assert|_nl_load)"
    r"|report_fatal_error|unreachable_internal"
)
_TELLING_FRAMES = 2
_CURRENT_OP = re.compile(r'see current operation:\s*(?:%[^="]*= )?"?([\w$]+\.[\w$.]+)')
_SUGGESTION = re.compile(r"\n\S+: Did you mean '.*'\?$")  # It follows LLVM's word on a bad flag.
_NUMBER = re.compile(r"0x[0-9a-fA-F]+|\d+")


class Failure(NamedTuple):
    description: str
    identity: str  # Equal for two failures that count as the same.
    place: tuple[int, int] | None = None  # The line and column in the input, from 0.


class NoFailure(NamedTuple):
    reason: str


def failure_of(done: Finished, path: Path, wanted: re.Pattern[str] | None) -> Failure | NoFailure:
    """With `wanted`, a failure is any output that matches it.

    Numbers are not compared, since sizes, lines and generated names change as a file shrinks.
    """
    if done.timed_out:
        return Failure("no end within the time limit", "timed out")
    printed = (done.stderr + done.stdout).decode(errors="replace")
    errors = read_errors(Log(done.stderr)) or read_errors(Log(done.stdout))
    position = next((error.position for error in errors if error.position), None)
    is_ours = position and Path(position.file).name in (path.name, "<stdin>")
    place = (position.line - 1, position.column - 1) if position and is_ours else None
    if wanted is not None:
        if found := wanted.search(printed):
            return Failure(found[0], wanted.pattern, place)
        return NoFailure(f"the command prints no match of '{wanted.pattern}'")
    if done.succeeded:
        return NoFailure("the command does not fail")
    crash = next((error.message for error in errors if error.is_crash), None)
    if crash or done.status < 0:
        frames = _telling_frames(printed)
        said = " in ".join([crash or done.describe(), *frames[:1]])
        return Failure(said, "\n".join([_NUMBER.sub("N", crash or ""), str(done.status), *frames]))
    last_line = _SUGGESTION.sub("", done.error_text.strip()).rpartition("\n")[2]
    said = errors[0].message if errors else f"{done.describe()}{f': {last_line}' * bool(last_line)}"
    said = said.replace(f"{path.parent}/", "")
    # Many messages, such as "op was not bufferized", don't say which op they are about.
    op = _CURRENT_OP.search(errors[0].details) if errors else None
    said += f" ({op[1]})" if op and op[1] not in said else ""
    return Failure(said, f"{done.status} {_NUMBER.sub('N', said)}", place)


def _telling_frames(printed: str) -> list[str]:
    """The first frames after the C library has delivered the signal."""
    from_signal = dropwhile(lambda frame: not _C_LIBRARY.search(frame), _FRAME.findall(printed))
    return list(islice(dropwhile(_ABORTING.search, from_signal), _TELLING_FRAMES))
