"""One line on standard error that says what a long command is doing."""

from __future__ import annotations

import shutil
import sys
import time
from typing import Self

from mlir_analyzer.cli.terminal import printable, unguarded

_TERMINAL_SECONDS = 0.2
_LOG_SECONDS = 10.0


class ProgressLine:
    """A terminal has it rewritten in place. A log gets a new line now and then."""

    def __init__(self) -> None:
        self._is_terminal = sys.stderr.isatty()
        self._interval = _TERMINAL_SECONDS if self._is_terminal else _LOG_SECONDS
        self._due = time.monotonic() + (0 if self._is_terminal else _LOG_SECONDS)
        self._width = 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._width:
            self._rewrite("")

    def show(self, message: str) -> None:
        if (now := time.monotonic()) >= self._due:
            self._due = now + self._interval
            if self._is_terminal:
                self._rewrite(printable(message)[: shutil.get_terminal_size().columns - 1])
            else:
                print(printable(message), file=sys.stderr, flush=True)

    def _rewrite(self, text: str) -> None:
        stream = unguarded(sys.stderr)
        stream.write(f"\r{text:<{self._width}}\r{text}")
        stream.flush()
        self._width = len(text)
