"""Finds the pass and the function that each of a compiler's errors belongs to."""

from __future__ import annotations

import re
from typing import NamedTuple

from mlir_analysis.history.errors import CompilerError
from mlir_analysis.history.log import Dump
from mlir_analysis.history.printed import locations_in, position_of
from mlir_analysis.history.tracking import History
from mlir_analysis.history.versions import Symbol, Version

_NAMED_FUNCTION = re.compile(
    r"function '([^']+)'|^\"[\w.]*func\"\(\).*?sym_name = \"([^\"]+)\"", re.M
)


class Failure(NamedTuple):
    error: CompilerError | None  # None if the log has lost the message.
    dump: Dump | None  # The dump of the pass that failed or crashed, if the log has it.
    function: Version | None


def find_failures(history: History, errors: list[CompilerError]) -> list[Failure]:
    """One for each error that isn't just another's consequence, and for each silent failure.

    A compiler with threads prints its errors long after the dumps, and a folder of dumps has them
    nowhere. So order decides only where names and locations don't.
    """
    failed = _innermost_failures(history)
    primary = [error for error in errors if not error.is_consequence] or errors[:1]
    failures = [_place(history, error, failed) for error in primary]
    explained = {failure.dump for failure in failures}
    if None not in explained:
        for dump in failed:
            if dump not in explained:
                top = history.top(dump)
                failures.append(Failure(None, dump, _only(top.functions() if top else [])))
    return failures


def _innermost_failures(history: History) -> list[Dump]:
    """A pass that runs others fails with them, and is dumped again."""
    dumps = history.log.dumps
    innermost, failed = [], set[Symbol]()
    for dump in dumps:
        if dump.header.failed:
            top = history.top(dump)
            symbols = [version.symbol for version in top.walk()] if top else []
            is_again = dump.index > 0 and dumps[dump.index - 1].header.failed
            if failed.isdisjoint(symbols if is_again or not top else symbols[1:]) and (
                top or not is_again
            ):
                innermost.append(dump)
            failed.update(symbols[:1])
    return innermost


def _place(history: History, error: CompilerError, failed: list[Dump]) -> Failure:
    if error.is_crash:
        dump = _unfinished_pass(error)
        top = history.top(dump) if dump else None
        return Failure(error, dump, _only(top.functions() if top else []))
    named = _NAMED_FUNCTION.search(f"{error.message}\n{error.details}")
    name = named and (named[1] or named[2])
    following = error.follows.index + 1 if error.follows else 0
    by_order = sorted(failed, key=lambda dump: (dump.index != following, dump.index))
    fallback = None
    for dump in by_order:
        top = history.top(dump)
        functions = top.functions() if top else []
        if name is not None:
            matching = [function for function in functions if function.part.name == name]
        else:
            matching = [function for function in functions if _holds(function, error)]
        if len(matching) > 1:
            matching = [function for function in matching if _holds(function, error)] or matching
        if matching:
            return Failure(error, dump, matching[0])
        if fallback is None and (dump.index == following or (len(failed) == 1 and name is None)):
            fallback = Failure(error, dump, None if name else _only(functions))
    return fallback or Failure(error, None, None)


def _holds(function: Version, error: CompilerError) -> bool:
    """Whether an op of the function has the error's location."""
    if error.position is None:
        return False
    mark = f":{error.position.column}"
    locations = (location for location in locations_in(function.text) if mark in location)
    return any(position_of(location, or_caller=True) == error.position for location in locations)


def _only(functions: list[Version]) -> Version | None:
    return functions[0] if len(functions) == 1 else None


def _unfinished_pass(crash: CompilerError) -> Dump | None:
    """A pass that crashes has a dump only before it."""
    last = crash.follows
    return last if last and last.header.when == "Before" else None
