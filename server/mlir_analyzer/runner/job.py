"""What the parent asks of the child process, and what comes back."""

from __future__ import annotations

from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any, NamedTuple

from mlir_analysis.settings import Settings


@dataclass(frozen=True)
class Job:
    text: str
    settings: Settings = field(default_factory=Settings)
    entry: str | None = None  # None picks `main`, or the only public function.
    inputs: tuple[str, ...] = ()  # `4x4xf32=1` or `@a.npy`. Arguments left out are random.
    outputs: tuple[str, ...] = ()  # For each result: `@r.npy`, `-` to show it, or "" to drop it.
    keep_in: str | None = None  # A folder for a NumPy file of each result that is shown.
    seed: int = 0
    dynamic_size: int = 8  # The size of each `?` dimension of a random argument.
    signed_integers: bool = False  # Random integers may be 0, and all but indices negative.
    record_in: str | None = None  # A file for `observing.record_trials`, instead of one run.
    most_trials: int | None = None
    checks: bool = True
    sanitize: bool = False
    check_fixes: bool = False
    emit_llvm: bool = False  # Give the optimised LLVM IR as output, and run nothing.
    timeout: float | None = 60.0  # Seconds, for compiling and running together.
    memory_limit: int = 4 << 30  # Bytes that the program may hold at once.


class FailureKind(StrEnum):
    REFUSED = "refused"  # The job couldn't be done as asked.
    TRAP = "trap"  # A run-time check failed.
    LEAK = "leak"  # The program ran to its end, and its results stand.
    CRASH = "crash"
    TIMEOUT = "timeout"
    CANCELLED = "cancelled"
    FIXES_DIFFER = "fixes-differ"


class Remark(NamedTuple):
    line: int
    column: int
    message: str


@dataclass(frozen=True)
class Failure:
    kind: FailureKind
    message: str
    line: int | None = None  # From 0, as is the column.
    column: int | None = None
    related: tuple[Remark, ...] = ()
    unknown_op: str | None = None  # The name of the op that is refused, if no dialect has it.


@dataclass(frozen=True)
class Stats:
    compile_seconds: float
    run_seconds: float
    allocations: int
    allocated_bytes: int
    peak_bytes: int
    copies: int
    copied_bytes: int

    def describe(self) -> list[str]:
        return [
            f"compile time: {self.compile_seconds * 1000:.1f} ms",
            f"run time: {self.run_seconds * 1000:.3f} ms",
            f"allocations: {self.allocations:,} "
            f"({self.allocated_bytes:,} bytes, at most {self.peak_bytes:,} at once)",
            f"copies: {self.copies:,} ({self.copied_bytes:,} bytes)",
        ]


@dataclass
class Outcome:
    entry: str = ""
    output: str = ""  # What the program printed, unless it was streamed.
    notes: list[str] = field(default_factory=list)  # Such as the inputs that we made up.
    results: list[str] = field(default_factory=list)  # Each with a heading line.
    kept: list[tuple[str, str, bool]] = field(default_factory=list)  # Name, path, is abridged.
    stats: Stats | None = None
    stats_after_fixes: Stats | None = None  # None if no safe fix applies.
    failure: Failure | None = None

    def update(self, message: dict[str, Any]) -> None:
        """Take in fields that the child sent as JSON."""
        for name, value in message.items():
            if name == "failure" and value:
                related = tuple(Remark(*remark) for remark in value["related"])
                value = Failure(**{**value, "kind": FailureKind(value["kind"]), "related": related})
            elif name.startswith("stats") and value:
                value = Stats(**value)
            setattr(self, name, value)
