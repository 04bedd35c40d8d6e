"""Which stretches of a lit test its commands read as MLIR, and where they split them."""

import re
from typing import NamedTuple

from mlir_analysis.syntax.run_lines import Command, read_run_lines

DEFAULT_MARKER = "// -----"
# What every marker that we follow holds, so that an edit to a marker line can be recognised.
RULER = re.compile(r"---|===|\*\*\*|###|~~~|\+\+\+")
_SEPARATOR = re.compile(r"^(?://|.)--- ([^\n]*+)\n?", re.MULTILINE)  # Of `split-file`.
_MLIR_TOOL = re.compile(r"(?:-opt|-translate|-compile)(?:-\d+)?$")
# These read a test as plain text, so their flags say nothing of how it is parsed.
_TEXT_TOOLS = ("FileCheck", "filecheck", "split-file", "cat", "cp", "diff", "grep", "sed", "echo")


class Part(NamedTuple):
    separator: int  # Where its `//--- name` line starts; for the first part, 0.
    start: int
    end: int  # For a part that is not MLIR, the same as `start`.
    marker: str | None = DEFAULT_MARKER  # None if it is parsed in one piece.
    is_stated: bool = False  # A RUN line gave the marker.
    is_whole: bool = False  # A RUN line has it parsed, so it is no fragment.


def input_parts(text: str) -> list[Part]:
    commands = [command for line in read_run_lines(text) for command in line.commands]
    if not any(each.program == "split-file" and "%s" in each.files for each in commands):
        return [Part(0, 0, len(text), *_splitting(commands, _readers(commands, "%s")))]
    separators = list(_SEPARATOR.finditer(text))
    ends = [each.start() for each in separators] + [len(text)]
    parts = [Part(0, 0, ends[0] if _readers(commands, "%s") else 0)]
    for separator, end in zip(separators, ends[1:], strict=True):
        name, start = separator[1].strip(), separator.end()
        readers = _readers(commands, f"/{name}")
        is_parsed = "." not in name and any(_MLIR_TOOL.search(each.program) for each in readers)
        stop = end if is_parsed or name.endswith(".mlir") else start
        parts.append(Part(separator.start(), start, stop, *_splitting(commands, readers)))
    return parts


def _readers(commands: list[Command], ending: str) -> list[Command]:
    return [
        command
        for command in commands
        if command.program not in _TEXT_TOOLS and any(f.endswith(ending) for f in command.files)
    ]


def _splitting(commands: list[Command], readers: list[Command]) -> tuple[str | None, bool, bool]:
    """The last three fields of a part that these readers are given."""
    is_whole = any(_MLIR_TOOL.search(command.program) for command in readers)
    for command in readers or commands:
        if (marker := command.flag("split-input-file")) is not None:
            return marker if RULER.search(marker) else DEFAULT_MARKER, True, is_whole
    # A script, or a substitution of the test suite's, may hold the flag.
    is_plain = readers and not any(
        word.startswith("%") and not word.startswith(("%s", "%t", "%S", "%p"))
        for command in readers
        for word in command.words
    )
    is_script = any(c.program.endswith((".sh", ".py", "sh", "python", "python3")) for c in readers)
    return None if is_plain and not is_script else DEFAULT_MARKER, False, is_whole
