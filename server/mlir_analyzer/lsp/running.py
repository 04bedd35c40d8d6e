"""The command that runs a function in a child process."""

from __future__ import annotations

import asyncio
import os
import re
from dataclasses import replace
from pathlib import Path

import attrs
from lsprotocol import types
from pygls.exceptions import JsonRpcInvalidParams

from mlir_analysis.engine.unit import Unit
from mlir_analysis.errors import UserError, describe_fault
from mlir_analysis.ir.interfaces import symbol_name
from mlir_analysis.reader.spans import op_span
from mlir_analyzer.lsp import command_names, results
from mlir_analyzer.lsp.arguments import Arguments, Fields
from mlir_analyzer.lsp.display import show_file, show_text
from mlir_analyzer.lsp.features import Features
from mlir_analyzer.lsp.progress import ProgressBar
from mlir_analyzer.lsp.server import Server
from mlir_analyzer.runner.job import Failure, FailureKind, Job, Outcome, Stats
from mlir_analyzer.runner.launch import run_job

features = Features()
_FILE_INPUT = re.compile(r"((?:[^@=]*=\s*)?@)(.+)", re.DOTALL)
# The runner's advice for the command line, and the same advice for an editor.
_ADVICE = "choose an entry with --entry", "put the cursor in one of these"
_MAX_MESSAGE_LINES = 12  # Longer results are opened as a document.


@features.command(command_names.RUN)
async def run(server: Server, params: types.ExecuteCommandParams) -> results.Run:
    if not server.allow_run:
        raise UserError("running code is turned off, as it is in a workspace that is not trusted")
    name = Fields.of(params).get("function", None, str)
    title = f"Running @{name}" if name else "Running"
    with ProgressBar(server, title, params.work_done_token) as bar:
        job = await server.analyse(lambda: _job(server, Arguments(server, params)))
        try:
            outcome = await asyncio.to_thread(run_job, job, bar.stop.is_set)
        except Exception as fault:
            outcome = Outcome(failure=Failure(FailureKind.CRASH, describe_fault(fault)))
    result = _result(job, outcome)
    if not server.client_shows_results:
        _show(server, result)
    return result


@features.command(command_names.SHOW_RESULT)
async def show_result(server: Server, params: types.ExecuteCommandParams) -> dict[str, str]:
    kept = Path(Fields.of(params).get("path", "", str))
    if kept.suffix != ".npy" or not server.scratch.holds(kept):
        raise UserError("that result is no longer kept; run the function again")

    def write() -> Path:
        from mlir_analyzer.runner.whole_results import write_as_text  # NumPy is slow to import.

        return write_as_text(kept)

    path = await asyncio.to_thread(write)
    if not server.client_shows_results:
        show_file(server, path, f"The whole result is in {path}")
    return {"path": str(path)}


def _job(server: Server, arguments: Arguments) -> Job:
    unit, inputs = arguments.function(), arguments.get("inputs", [], list)
    timeout = arguments.get("timeout", Job.timeout, int, float)
    if not all(isinstance(each, str) for each in inputs) or not timeout > 0:
        raise JsonRpcInvalidParams("'inputs' are strings, and 'timeout' is a positive number")
    folder = server.options.folder_of(arguments.document.uri)
    return Job(
        _own_section(unit) if unit else arguments.document.text,
        arguments.document.analysis.settings,
        entry=symbol_name(unit.function) if unit else None,
        inputs=tuple(_resolved(each, folder) for each in inputs),
        keep_in=str(server.scratch.new_folder()),
        check_fixes=arguments.get("checkFixes", False, bool),
        timeout=timeout,
    )


def _resolved(spec: str, folder: Path | None) -> str:
    """An input, with the file that it names taken relative to the document's folder."""
    named = _FILE_INPUT.fullmatch(spec.strip())
    if named is None or folder is None:
        return spec
    return f"{named[1]}{folder / os.path.expanduser(named[2])}"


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


def _result(job: Job, outcome: Outcome) -> results.Run:
    failure = outcome.failure
    if failure:
        failure = replace(failure, message=failure.message.replace(*_ADVICE))
    lines = [*outcome.notes, outcome.output.removesuffix("\n"), *outcome.results]
    lines += [
        f"all of {name} is in {path}" for name, path, is_abridged in outcome.kept if is_abridged
    ]
    if outcome.stats:
        lines += outcome.stats.describe()
    if outcome.stats_after_fixes:
        lines += [
            "after the safe fixes:",
            *(f"  {s}" for s in outcome.stats_after_fixes.describe()),
        ]
    if job.check_fixes and not failure:
        lines.append(
            "the results are identical before and after the fixes"
            if outcome.stats_after_fixes
            else "no safe fix applies, so there is nothing to compare"
        )
    if failure:
        lines.append(
            failure.message
            if failure.line is None
            else f"line {failure.line + 1}: {failure.message}"
        )
    return results.Run(
        function=outcome.entry or job.entry,
        text="".join(f"{line}\n" for line in lines if line),
        output=outcome.output,
        results=outcome.results,
        kept=[results.KeptResult(*each) for each in outcome.kept],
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
