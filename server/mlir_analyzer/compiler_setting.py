"""The setting `compiler`: the command that the editor compiles a file with."""

from __future__ import annotations

import os
import shlex
from pathlib import Path
from typing import NamedTuple

from mlir_analysis.errors import UserError


class CompilerSetting(NamedTuple):
    words: tuple[str, ...]
    folder: Path | None  # Where it runs.
    named_in: Path | None = None  # The settings file. None is the editor's own settings.

    @property
    def program(self) -> str:
        return os.path.basename(self.words[0])

    def words_for(self, file: Path) -> tuple[str, ...]:
        """The file takes the place of each `%s`, or else comes last."""
        program, *arguments = self.words
        if not any("%s" in word for word in arguments):
            arguments.append("%s")
        return os.path.expanduser(program), *(word.replace("%s", str(file)) for word in arguments)


def compiler_words(value: object) -> tuple[str, ...]:
    """A string is split as a shell would split it, but no shell ever runs it."""
    try:
        words = shlex.split(value) if isinstance(value, str) else value
    except ValueError as error:
        raise UserError(f"'compiler' can't be split into words: {str(error).lower()}") from None
    if not isinstance(words, list) or not words or not all(isinstance(w, str) for w in words):
        raise UserError(f"'compiler' must be a command, as a string or a list, not {value!r}")
    if operator := next((word for word in words if word in ("|", "&&", ";", ">", "<")), None):
        raise UserError(
            f"'compiler' is one command, run without a shell, so it can't hold {operator}"
        )
    return tuple(words)
