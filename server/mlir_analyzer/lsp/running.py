"""The command that runs a function in a child process."""

from __future__ import annotations

import attrs
from lsprotocol import types
from pygls.exceptions import JsonRpcInvalidParams

from mlir_analysis.engine.unit import Unit
from mlir_analysis.errors import UserError, describe_fault
from mlir_analysis.ir.interfaces import symbol_name
from mlir_analysis.reader.spans import op_span
from mlir_analyzer.lsp import command_names, results
from mlir_analyzer.lsp.arguments import Arguments
from mlir_analyzer.lsp.display import show_text
from mlir_analyzer.lsp.features import Features
from mlir_analyzer.lsp.progress import ProgressBar
from mlir_analyzer.lsp.server import Server
from mlir_analyzer.runner.job import Failure, FailureKind, Job, Outcome, Stats
from mlir_analyzer.runner.launch import run_job

features = Features()
_MAX_MESSAGE_LINES = 12  # Longer results are opened as a document.


@features.command(command_names.RUN)
async def run(server: Server, params: types.ExecuteCommandParams) -> results.Run:
    if not server.allow_run:
        raise UserError("running code is turned off, as it is in a workspace that is not trusted")
    job = await server.analyse(lambda: _job(Arguments(server, params)))
    title = f"Running @{job.entry}" if job.entry else "Running"
    bar = ProgressBar(server, title, params.work_done_token)
    try:
        outcome = await bar.run(lambda: run_job(job, bar.stop.is_set))
    except Exception as fault:
        outcome = Outcome(failure=Failure(FailureKind.CRASH, describe_fault(fault)))
    result = _result(outcome, outcome.entry or job.entry)
    if not server.client_shows_results:
        _show(server, result)
    return result


def _job(arguments: Arguments) -> Job:
    unit, inputs = arguments.function(), arguments.get("inputs", [], list)
    timeout = arguments.get("timeout", Job.timeout, int, float)
    if not all(isinstance(each, str) for each in inputs) or not timeout > 0:
        raise JsonRpcInvalidParams("'inputs' are strings, and 'timeout' is a positive number")
    return Job(
        _own_section(unit) if unit else arguments.document.text,
        arguments.document.analysis.settings,
        entry=symbol_name(unit.function) if unit else None,
        inputs=tuple(inputs),
        check_fixes=arguments.get("checkFixes", False, bool),
        timeout=timeout,
    )


def _own_section(unit: Unit) -> str:
    """The text of the chunk or dump that holds a function, padded to keep its line numbers."""
    start, end = op_span(unit.section.root)
    return "\n" * unit.document.lines.line_of(start) + unit.document.text[start:end]


def _show(server: Server, result: results.Run) -> None:
    text, failed = result.text, result.failure is not None
    if text.count("\n") > _MAX_MESSAGE_LINES and not failed:
        show_text(server, f"{result.function}.run.txt", text)
    else:
        level = types.MessageType.Error if failed else types.MessageType.Info
        server.tell("\n".join(text.splitlines()[-_MAX_MESSAGE_LINES:]), level)


def _result(outcome: Outcome, function: str | None) -> results.Run:
    failure = outcome.failure
    lines = [*outcome.notes, outcome.output.removesuffix("\n"), *outcome.results]
    if outcome.stats:
        lines += outcome.stats.describe()
    if outcome.stats_after_fixes:
        lines += [
            "after the safe fixes:",
            *(f"  {s}" for s in outcome.stats_after_fixes.describe()),
        ]
    if failure:
        lines.append(
            failure.message
            if failure.line is None
            else f"line {failure.line + 1}: {failure.message}"
        )
    return results.Run(
        function=function,
        text="".join(f"{line}\n" for line in lines if line),
        output=outcome.output,
        results=outcome.results,
        notes=outcome.notes,
        stats=_stats(outcome.stats),
        stats_after_fixes=_stats(outcome.stats_after_fixes),
        failure=results.RunFailure(failure.kind, failure.message, failure.line)
        if failure
        else None,
    )


def _stats(stats: Stats | None) -> results.RunStats | None:
    if stats is None:
        return None
    return results.RunStats(*(getattr(stats, f.name) for f in attrs.fields(results.RunStats)))
