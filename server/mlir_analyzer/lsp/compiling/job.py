"""What the server asks of the process that explains a compile, and what comes back."""

from __future__ import annotations

import zlib
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from mlir_analysis.engine.memory import Totals
from mlir_analysis.history.blame import Cure
from mlir_analysis.history.printed import Position
from mlir_analysis.settings import Settings, Severity


class Job(NamedTuple):
    file: Path
    settings: Settings
    run_line: int | None  # Counted from 0. None runs `words` instead.
    words: tuple[str, ...]
    cwd: Path | None
    steps: bool  # List every pass.


@dataclass
class Explained:
    code: str
    severity: Severity
    message: str
    source: Position | None  # Its file is an absolute path.
    cause: str | None  # The pass to blame.
    related: list[tuple[Position, str]]
    data: dict[str, object]
    cures: list[Cure] = field(default_factory=list)


class Pass(NamedTuple):
    name: str
    op: str  # What it ran on, such as `func.func @main`.
    changed: bool
    failed: bool
    totals: tuple[Totals | None, Totals | None]  # Before and after. None if the IR can't be read.
    texts: tuple[int, int]  # Likewise, as indices into `Report.texts`.
    findings: list[int]  # Indices into `Report.findings`.


@dataclass
class Report:
    program: str  # The last compiler that ran.
    succeeded: bool
    verdict: str  # A few words.
    findings: list[Explained] = field(default_factory=list)
    passes: list[Pass] = field(default_factory=list)
    texts: list[bytes] = field(default_factory=list)  # Compressed.
    notes: list[str] = field(default_factory=list)

    def text(self, index: int) -> str:
        return zlib.decompress(self.texts[index]).decode()
