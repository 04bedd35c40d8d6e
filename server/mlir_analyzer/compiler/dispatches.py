"""Traces only the failing dispatches of a large `iree-compile` job.

All the dumps of a model run to hundreds of megabytes. So IREE is asked for each dispatch's source,
and those that the errors name are compiled again by themselves.
"""

from __future__ import annotations

import re
from pathlib import Path

from mlir_analysis.history.errors import read_errors
from mlir_analysis.history.log import Log
from mlir_analyzer.compiler.invocation import Invocation
from mlir_analyzer.compiler.tracing import CHANGES, dumps_to_folder
from mlir_analyzer.compiler.workspace import Workspace

MAX_TRACED_DISPATCHES = 24
_UP_TO_DISPATCHES = "--compile-to=executable-sources"
_EXPORT = re.compile(r"hal\.executable\.export public @\"?([\w$.-]+)")


def dumps_of_failing_dispatches(
    space: Workspace, command: Invocation, messages: bytes
) -> list[Path]:
    """If the compile fails before it has dispatches, the dumps of the pass that fails."""
    sources = space.new_folder()
    done, dumps = dumps_to_folder(
        space,
        command,
        _UP_TO_DISPATCHES,
        "--mlir-print-ir-after-failure",
        f"--iree-hal-dump-executable-sources-to={sources}",
        "--mlir-elide-elementsattrs-if-larger=4096",  # A dispatch keeps its own small constants.
    )
    if not done.succeeded:
        return dumps
    failing = _named_in(
        messages, sorted(sources.glob("*.mlir"), key=lambda p: (len(p.name), p.name))
    )
    if not failing:
        return dumps_to_folder(space, command, "--mlir-print-ir-after-failure")[1]
    joined = space.new_folder() / "dispatches.mlir"
    joined.write_bytes(b"\n".join(path.read_bytes() for path in failing[:MAX_TRACED_DISPATCHES]))
    alone = command.with_input(joined)
    phases = "--compile-from=executable-sources", "--compile-to=executable-targets"
    return dumps_to_folder(space, alone, *phases, *CHANGES)[1]


def dumps_before_dispatches(space: Workspace, command: Invocation) -> list[Path]:
    return dumps_to_folder(space, command, _UP_TO_DISPATCHES, *CHANGES)[1]


def _named_in(messages: bytes, sources: list[Path]) -> list[Path]:
    """The dispatches whose function the messages name; failing that, whose locations they give."""
    texts = {path: path.read_text(errors="replace") for path in sources}
    words = set(re.findall(r"[\w$.-]+", messages.decode(errors="replace")))
    named = [path for path, text in texts.items() if not words.isdisjoint(_EXPORT.findall(text))]
    places = {
        f'":{e.position.line}:{e.position.column}' for e in read_errors(Log(messages)) if e.position
    }
    return named or [path for path, text in texts.items() if any(place in text for place in places)]
