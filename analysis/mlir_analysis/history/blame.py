"""What `blame` reports: a finding, with the pass that brought it in."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import NamedTuple

from mlir_analysis.history.errors import CompilerError
from mlir_analysis.history.log import Dump
from mlir_analysis.history.printed import Position
from mlir_analysis.history.snapshot import Quote
from mlir_analysis.history.versions import Version
from mlir_analysis.ir.types import ShapedType
from mlir_analysis.settings import Severity


class Share(NamedTuple):
    """A buffer or vector that counts towards a limit."""

    type: ShapedType
    bytes: int | None  # None if it has no bound.
    source: Position | None


class SourceEdit(NamedTuple):
    """Lines and columns count from 1, columns count characters, and the end is exclusive."""

    file: str
    line: int
    column: int
    end_line: int
    end_column: int
    text: str


class Cure(NamedTuple):
    """A change with which the real compiler has accepted the program."""

    title: str
    flags: tuple[str, ...] = ()  # Each replaces a flag of the same name.
    edits: tuple[SourceEdit, ...] = ()
    diff: tuple[str, ...] = ()  # The lines that the edits remove and add, after a `-` or a `+`.


@dataclass(eq=False)
class Blame:
    code: str
    severity: Severity
    message: str
    function: str = ""
    data: dict[str, object] = field(default_factory=dict)
    source: Position | None = None
    line: int = 0  # In the log, counting from 0.
    cause: str | None = None  # The pass that brought it in; None if the first dump has it.
    first: Dump | None = None  # The dump that first shows it; None if the log has no such dump.
    before: list[Quote] = field(default_factory=list)  # The op and its sizes, around `cause`.
    after: list[Quote] = field(default_factory=list)
    last: Dump | None = None  # The last dump in which it is seen.
    gone: Dump | None = None
    cured_by: str | None = None
    shares: list[Share] = field(default_factory=list)  # The largest first.
    error: CompilerError | None = None  # The compiler's error that this explains.
    failed: Version | None = None  # The function that the compiler refused.
    cures: list[Cure] = field(default_factory=list)
