"""Asks `iree-compile` for its transient memory."""

from __future__ import annotations

from mlir_analysis.engine.timeline import Timeline
from mlir_analysis.errors import UserError
from mlir_analysis.history.errors import read_errors
from mlir_analysis.history.tracking import History
from mlir_analysis.history.transients import LAYOUT_PASS, read_transients
from mlir_analyzer.compiler import logs, tracing
from mlir_analyzer.compiler.invocation import Invocation
from mlir_analyzer.compiler.workspace import Progress, workspace


def iree_timelines(
    command: Invocation, timeout: float | None, progress: Progress
) -> list[Timeline]:
    """The compile stops once memory is laid out, and writes none of the user's files."""
    if not command.is_iree_compile:
        raise UserError(
            f"only iree-compile lays out transient memory, and this is {command.program}"
        )
    dumps = f"--mlir-print-ir-before={LAYOUT_PASS}", f"--mlir-print-ir-after={LAYOUT_PASS}"
    with workspace(timeout, progress) as space:
        done = space.compile_aside(
            command, "Compiling", "--compile-to=stream", *tracing.PRINTING, *dumps
        )
        tracing.require_flags(command, done)
        log = logs.open_log(str(done.stderr))
        if not done.succeeded:
            error = next(iter(read_errors(log)), None)
            said = f"{error.position or 'error'}: {error.message}" if error else done.first_words()
            raise UserError(f"{command.program} {done.finished.describe()}: {said}")
    history = History(log)
    found = read_transients(history)
    if not log.dumps or history.unread:
        raise UserError(f"{command.program} printed no dump of {LAYOUT_PASS} that can be read")
    return found
