"""Turns a compiler's error into a finding of the rule that explains it."""

from __future__ import annotations

import math
import re
from collections.abc import Callable
from typing import NamedTuple, cast

from mlir_analysis.findings import Finding
from mlir_analysis.history.blame import Blame
from mlir_analysis.history.errors import CompilerError
from mlir_analysis.history.failures import Failure
from mlir_analysis.history.following import (
    SIZE_RULES,
    Follower,
    blame_of,
    excess_of,
    largest_value,
    subject_of,
)
from mlir_analysis.history.printed import position_of, statement_counts
from mlir_analysis.history.sizes import Sighting, blame_size, sight
from mlir_analysis.history.snapshot import Snapshot
from mlir_analysis.history.tracking import History
from mlir_analysis.history.versions import Version
from mlir_analysis.ir.core import Op
from mlir_analysis.ir.definition import Trait
from mlir_analysis.ir.spaces import WORKGROUP, stated_space
from mlir_analysis.ir.types import VectorType
from mlir_analysis.settings import Settings, Severity
from mlir_analysis.wording import show_bytes

COMPILER_ERROR = "compiler-error"
_MAX_SHARES = 24
_MAX_MESSAGE = 500
_SHARED = (WORKGROUP, "3")
_ALLOCA_RULES = ("unbounded-alloca", "hidden-alloca-bound", "alloca-in-loop")


def stated_figures(error: CompilerError) -> dict[str, int]:
    """The `limit`, and mostly the `bytes`, of an error about a limit."""
    found = next(filter(None, (limit.pattern.search(error.message) for limit in _LIMITS)), None)
    return {name: int(figure) for name, figure in found.groupdict().items()} if found else {}


def _stack_buffers(snapshot: Snapshot, _error: CompilerError) -> list[Sighting | None]:
    return [sight(snapshot, op.result) for op in snapshot.ops if op.has(Trait.ON_STACK)]


def _shared_buffers(snapshot: Snapshot, _error: CompilerError) -> list[Sighting | None]:
    allocations = (op for op in snapshot.ops if op.has(Trait.ALLOCATES) and op.results)
    return [sight(snapshot, op.result) for op in allocations if stated_space(op) in _SHARED]


def _large_vectors(snapshot: Snapshot, error: CompilerError) -> list[Sighting | None]:
    """The error's notes print each op that is refused."""
    noted = statement_counts("\n".join(re.findall(r"note: +(.*)", error.details)))
    ops = [op for op in snapshot.ops if noted & statement_counts(snapshot.outer_lines(op)[0])]
    values = dict.fromkeys(value for op in ops for value in op.results + op.operands)
    return [sight(snapshot, value) for value in values if isinstance(value.type, VectorType)]


class _Limit(NamedTuple):
    """An error that states a limit. Its figures are the compiler's, whatever we would count."""

    rule: str
    pattern: re.Pattern[str]
    what: str
    buffers: Callable[[Snapshot, CompilerError], list[Sighting | None]]


_LIMITS = (
    _Limit(
        "stack-limit",
        re.compile(r"stack allocation limit of (?P<limit>\d+) bytes.* Got (?P<bytes>-?\d+) bytes"),
        "stack",
        _stack_buffers,
    ),
    _Limit(
        "shared-memory-limit",
        re.compile(
            r"uses (?P<bytes>\d+) bytes of shared memory; exceeded the limit of (?P<limit>\d+)"
        ),
        "shared memory",
        _shared_buffers,
    ),
    _Limit(
        "large-vector",
        re.compile(r"large vector sizes \((?P<limit>\d+) bytes\)"),
        "vector",
        _large_vectors,
    ),
)
# The rules that may explain other errors, if they have a finding in the function that failed.
_RULES_BY_MESSAGE = {
    "unbounded stack allocations": _ALLOCA_RULES,
    "stack allocation size overflows": _ALLOCA_RULES,
    "need to be hoisted to the entry block": _ALLOCA_RULES,
    "is not equivalent to the corresponding iter bbArg": ("yield-not-in-place",),
    "op was not bufferized": ("not-bufferizable",),
    "without `restrict`": ("not-bufferizable",),
}


class Explainer:
    def __init__(self, history: History, settings: Settings) -> None:
        self.history, self.settings = history, settings

    def explain(self, failure: Failure) -> Blame:
        error, function = failure.error, failure.function
        blame = self._by_limit(failure) or self._by_rule(failure) or self._pass_on(failure)
        blame.severity, blame.error, blame.failed = Severity.ERROR, error, function
        blame.last, blame.gone, blame.cured_by = failure.dump, None, None
        blame.function = (function and function.part.name) or blame.function
        blame.source = blame.source or (error.position if error else None)
        blame.source = blame.source or position_of(function.location if function else None)
        if failure.dump is not None:
            blame.data["failed_pass"] = failure.dump.header.pass_name
        if error is not None:
            blame.data["error"] = error.message[:_MAX_MESSAGE]
        return blame

    def _pass_on(self, failure: Failure) -> Blame:
        error, dump = failure.error, failure.dump
        message = error.message if error else "the pass failed, and the log lacks its message"
        if len(message) > _MAX_MESSAGE:
            message = f"{message[:_MAX_MESSAGE]} …"
        line = error.line if error else dump.line if dump else 0
        cause = dump.header.pass_name if dump else None
        return Blame(COMPILER_ERROR, Severity.ERROR, message, line=line, cause=cause, first=dump)

    def _by_limit(self, failure: Failure) -> Blame | None:
        error = failure.error
        limit = next(
            (each for each in _LIMITS if error and each.pattern.search(error.message)), None
        )
        if error is None or limit is None:
            return None
        blame = self._pass_on(failure)
        blame.code = limit.rule
        blame.data = dict(stated_figures(error))
        snapshot = Snapshot(failure.function, self.settings) if failure.function else None
        buffers = list(filter(None, limit.buffers(snapshot, error))) if snapshot else []
        buffers.sort(key=lambda buffer: -(math.inf if buffer.bytes is None else buffer.bytes))
        blame.shares = [buffer.share() for buffer in buffers[:_MAX_SHARES]]
        if "bytes" in blame.data:
            blame.message = _describe_excess(blame, limit.what, len(buffers))
        else:
            own = [f for f in snapshot.findings() if f.code == limit.rule] if snapshot else []
            if worst := max(own, key=lambda f: cast(int, f.data["bytes"]), default=None):
                blame.message = worst.message
            blame.data["bytes"] = worst.data["bytes"] if worst else None
        if buffers:
            blame.source = blame.shares[0].source
            blame_size(blame, buffers[0], self.history, self.settings, excess_of(blame))
        else:
            blame.cause = f"a pass before {blame.cause}" if blame.cause else "an unknown pass"
            blame.first = None
        return blame

    def _by_rule(self, failure: Failure) -> Blame | None:
        error, function = failure.error, failure.function
        if function is None:
            return None
        said = error.message if error else ""
        rules = next((rules for words, rules in _RULES_BY_MESSAGE.items() if words in said), None)
        if error is not None and rules is None:
            return None
        # A pass that fails may leave its work half done, so what it was given is judged too.
        for version in reversed(self.history.lineage(function)[-2:]):
            snapshot = Snapshot(version, self.settings)
            findings = [
                finding
                for finding in snapshot.findings()
                if finding.code in (rules or (*SIZE_RULES, *_ALLOCA_RULES))
            ]
            if findings:
                findings.sort(
                    key=lambda f: not _is_at(snapshot, snapshot.op_at(f.span.start), error)
                )
                return self._with_history(snapshot, findings[0])
        if rules is _ALLOCA_RULES and error is not None:
            return self._unbounded(function, error)
        return None

    def _with_history(self, snapshot: Snapshot, finding: Finding) -> Blame:
        blame = blame_of(snapshot, finding)
        if finding.code in SIZE_RULES and (buffer := subject_of(snapshot, finding)):
            blame_size(blame, buffer, self.history, self.settings, excess_of(blame))
            return blame
        follower = Follower(self.history, self.settings)
        follower.follow(self.history.lineage(snapshot.version))
        histories = [b for b in follower.live_in(snapshot.version.symbol) if b.code == finding.code]
        if followed := min(histories, key=lambda b: b.source != blame.source, default=None):
            followed.message, followed.source = blame.message, blame.source or followed.source
            if buffer := largest_value(snapshot, snapshot.op_at(finding.span.start)):
                followed.shares = [buffer.share()]
        return followed or blame

    def _unbounded(self, function: Version, error: CompilerError) -> Blame | None:
        """The compiler found no bound, and our rules can't tell whether there is one."""
        snapshot = Snapshot(function, self.settings)
        buffers = filter(None, _stack_buffers(snapshot, error))
        dynamic = [each for each in buffers if each.elements is None or not each.type.is_static]
        buffer = min(dynamic, key=lambda b: not _is_at(snapshot, b.op, error), default=None)
        if buffer is None:
            return None
        message = f"the compiler finds no useful upper bound for the stack buffer `{buffer.type}`"
        blame = Blame("unbounded-alloca", Severity.ERROR, message, shares=[buffer.share()])
        blame_size(blame, buffer, self.history, self.settings)
        blame.source = blame.shares[0].source or blame.source
        return blame


def _is_at(snapshot: Snapshot, op: Op, error: CompilerError | None) -> bool:
    return (
        error is not None and position_of(snapshot.location(op), or_caller=True) == error.position
    )


def _describe_excess(blame: Blame, what: str, count: int) -> str:
    size, limit = cast(int, blame.data["bytes"]), blame.data["limit"]
    largest = f"`{blame.shares[0].type}`" if blame.shares else None
    over = f"{show_bytes(size)} of {what}, over the limit of {limit:,}"
    if count == 1:
        return f"{largest} takes {over}"
    if count == 0:
        return f"the function takes {over}"
    return f"{count:,} buffers take {over}; the largest is {largest}"
