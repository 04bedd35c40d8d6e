"""The process that explains one compile, so that reading its dumps never slows a keystroke.

It reads a pickled `Job`. Each line that it writes is a pickle in base 64: a text that says what it
is doing, a `Report`, or a `UserError`. After a failed compile, a second report brings the cures.
"""

from __future__ import annotations

import base64
import gc
import os
import pickle
import sys
import zlib
from dataclasses import replace

from mlir_analysis.errors import UserError, describe_fault
from mlir_analysis.history.blame import Blame
from mlir_analysis.history.printed import Position
from mlir_analysis.settings import Severity
from mlir_analysis.wording import show_bytes
from mlir_analyzer.compiler.driver import Options, Outcome, explain_command
from mlir_analyzer.compiler.invocation import Invocation
from mlir_analyzer.compiler.run_lines import explain_run_lines
from mlir_analyzer.lsp.compiling.job import Explained, Job, Pass, Report

_MAX_LOG_BYTES = 64 << 20  # Of dumps whose passes are listed.
_MAX_RELATED = 20


def _send(message: str | Report | UserError) -> None:
    sys.stdout.buffer.write(base64.b64encode(pickle.dumps(message)) + b"\n")
    sys.stdout.buffer.flush()


def _outcomes(job: Job, options: Options) -> list[Outcome]:
    if job.run_line is not None:
        return explain_run_lines(str(job.file), options, only=job.run_line)
    return [explain_command(Invocation(job.words, job.cwd), options)]


def _short(pass_name: str) -> str:
    return pass_name.rpartition("::")[2]


def _explained(job: Job, outcome: Outcome, blame: Blame) -> Explained:
    def absolute(file: str) -> str:
        return os.path.abspath(os.path.join(job.cwd or "", file))

    def placed(position: Position) -> Position:
        return position._replace(file=absolute(position.file))

    cause, message = blame.cause and _short(blame.cause), blame.message
    if cause:
        message += f" ({'raised by' if blame.code == 'compiler-error' else 'after'} `{cause}`)"
    elif blame.code != "compiler-error":
        message += " (already in the input)"
    related = [
        (placed(share.source), f"{share.type} takes {show_bytes(share.bytes)}")
        for share in blame.shares[:_MAX_RELATED]
        if share.source
    ]
    cures = [
        cure._replace(edits=tuple(edit._replace(file=absolute(edit.file)) for edit in cure.edits))
        for cure in blame.cures
    ]
    return Explained(
        blame.code,
        Severity.INFO if outcome.is_meant_to_fail else blame.severity,
        message,
        placed(blame.source) if blame.source else None,
        cause,
        related,
        {**blame.data, **({"pass": blame.cause} if blame.cause else {})},
        cures,
    )


def _report(job: Job, outcomes: list[Outcome], options: Options) -> Report:
    last = outcomes[-1]
    program = last.command.program if last.command else "the compiler"
    verdict = f"{program} {'succeeded' if last.succeeded else 'failed'}"
    if last.is_meant_to_fail:
        verdict += ", but is expected to fail" if last.succeeded else ", as expected"
    report = Report(program, bool(last.succeeded), verdict)
    indices: dict[bytes, int] = {}

    def keep(text: str) -> int:
        return indices.setdefault(zlib.compress(text.encode(errors="replace"), 1), len(indices))

    for outcome in outcomes:
        numbers = {blame: len(report.findings) + n for n, blame in enumerate(outcome.blames)}
        report.findings += (_explained(job, outcome, blame) for blame in outcome.blames)
        report.notes += outcome.notes
        is_listed = len(outcome.log.data) <= _MAX_LOG_BYTES
        if not is_listed:
            report.notes.append(f"the passes' dumps take over {_MAX_LOG_BYTES >> 20} MiB")
        for number, step in enumerate(outcome.steps() if is_listed else ()):
            if not number % 50:
                options.progress("Comparing the passes")
            totals, texts = (step.totals_before(), step.totals()), (step.before(), step.after())
            kept = keep(texts[0] or ""), keep(texts[1])
            findings = [numbers[blame] for blame in step.blames]
            report.passes.append(
                Pass(
                    _short(step.name), step.scope, step.changed, step.failed, totals, kept, findings
                )
            )
            options.after_dump()
    report.texts = list(indices)
    return report


def _explain(job: Job) -> None:
    options = Options(job.settings, job.steps, progress=_send, after_dump=lambda: gc.collect(0))
    outcomes = _outcomes(job, options)
    report = _report(job, outcomes, options)
    _send(report)
    last = outcomes[-1]
    if (
        last.succeeded
        or last.is_meant_to_fail
        or all(b.code == "compiler-error" for b in last.blames)
    ):
        return
    cured = _outcomes(job, replace(options, steps=False, cures=True))[-1]
    # The errors of one compile share their cures.
    with_cures = next((blame for blame in cured.blames if blame.cures), None)
    cures = _explained(job, cured, with_cures).cures if with_cures else []
    for finding in report.findings:
        finding.cures = cures if finding.severity is Severity.ERROR else []
    report.notes += (note for note in cured.notes if note not in report.notes)
    _send(report)


def main() -> None:
    gc.disable()  # Collecting after each dump frees its IR without searching it as it is built.
    try:
        _explain(pickle.load(sys.stdin.buffer))
    except UserError as error:
        _send(UserError(str(error)))
    except BrokenPipeError:  # The server has gone.
        os._exit(1)
    except Exception as fault:
        _send(UserError(describe_fault(fault)))


if __name__ == "__main__":
    main()
