"""The command that runs a function. A thread waits for the child process, and then replies."""

from __future__ import annotations

import threading
import uuid
from dataclasses import asdict

from lsprotocol import types
from pygls.exceptions import JsonRpcInvalidParams, JsonRpcRequestCancelled

from mlir_analysis.engine.unit import Unit
from mlir_analysis.errors import UserError, describe_fault
from mlir_analysis.ir.interfaces import symbol_name
from mlir_analysis.reader.spans import op_span
from mlir_analyzer.lsp.arguments import Arguments
from mlir_analyzer.lsp.connection import Json, RequestId
from mlir_analyzer.lsp.display import scratch_folder, show_text
from mlir_analyzer.lsp.registry import ANSWERED_LATER, notification
from mlir_analyzer.lsp.session import Session, dig
from mlir_analyzer.runner.job import Failure, FailureKind, Job, Outcome, Stats
from mlir_analyzer.runner.launch import run_job

_MAX_MESSAGE_LINES = 12  # Longer results are opened as a document.


def run(session: Session, arguments: Arguments) -> object:
    if not session.allow_run:
        raise UserError("running code is turned off, as it is in a workspace that is not trusted")
    _Run(session, _job(arguments)).start(arguments.progress_token)
    return ANSWERED_LATER


@notification(types.WINDOW_WORK_DONE_PROGRESS_CANCEL)
def cancel_progress(session: Session, params: object) -> None:
    token = dig(params, "token")
    if isinstance(token, int | str) and (stop := session.progress.get(token)):
        stop.set()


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
    """The chunk or dump that holds a function, on its own lines."""
    start, end = op_span(unit.section.root)
    return "\n" * unit.document.lines.line_of(start) + unit.document.text[start:end]


class _Run:
    def __init__(self, session: Session, job: Job) -> None:
        self._session = session
        self._job = job
        self._id = session.request_id
        self._withdrawn = session.connection.unanswered[self._id]
        self._stopped = threading.Event()
        self._token: RequestId | None = None
        self._is_over = False
        self._reporting = threading.Lock()

    def start(self, token: RequestId | None) -> None:
        session = self._session
        if not session.client_shows_results:
            scratch_folder(session)
        if token is not None:
            self._begin_progress(token)
        elif session.supports("window.workDoneProgress"):
            made = str(uuid.uuid4())
            session.ask(
                types.WINDOW_WORK_DONE_PROGRESS_CREATE,
                {"token": made},
                lambda _: self._begin_progress(made),
            )
        thread = threading.Thread(target=self._work, name="run", daemon=True)
        session.runs[thread] = self._stopped
        thread.start()

    def _begin_progress(self, token: RequestId) -> None:
        with self._reporting:
            if not self._is_over:
                self._token, self._session.progress[token] = token, self._stopped
                title = f"Running @{self._job.entry}" if self._job.entry else "Running"
                self._report({"kind": "begin", "title": title, "cancellable": True})

    def _report(self, value: Json) -> None:
        self._session.connection.notify(types.PROGRESS, {"token": self._token, "value": value})

    def _work(self) -> None:
        try:
            outcome = run_job(self._job, lambda: self._stopped.is_set() or self._withdrawn.is_set())
        except Exception as fault:
            outcome = Outcome(failure=Failure(FailureKind.CRASH, describe_fault(fault)))
        with self._reporting:
            self._is_over = True
            if self._token is not None:
                self._session.progress.pop(self._token, None)
                self._report({"kind": "end"})
        try:
            self._answer(outcome)
        finally:
            del self._session.runs[threading.current_thread()]

    def _answer(self, outcome: Outcome) -> None:
        session = self._session
        if self._withdrawn.is_set():
            session.connection.fail(self._id, JsonRpcRequestCancelled("the run was cancelled"))
            return
        result = _result(outcome, outcome.entry or self._job.entry)
        if not session.client_shows_results and not session.is_shut_down:
            _show(session, result)
        session.connection.reply(self._id, result)


def _show(session: Session, result: Json) -> None:
    text, failed = result["text"], result["failure"] is not None
    if text.count("\n") > _MAX_MESSAGE_LINES and not failed:
        show_text(session, f"{result['function']}.run.txt", text)
    else:
        level = types.MessageType.Error if failed else types.MessageType.Info
        session.tell("\n".join(text.splitlines()[-_MAX_MESSAGE_LINES:]), level)


def _result(outcome: Outcome, function: str | None) -> Json:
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
    return {
        "function": function,
        "text": "".join(f"{line}\n" for line in lines if line),
        "output": outcome.output,
        "results": outcome.results,
        "notes": outcome.notes,
        "stats": _stats(outcome.stats),
        "statsAfterFixes": _stats(outcome.stats_after_fixes),
        "failure": failure
        and {"kind": failure.kind, "message": failure.message, "line": failure.line},
    }


def _stats(stats: Stats | None) -> Json | None:
    def camel_case(name: str) -> str:
        return name[0] + name.title().replace("_", "")[1:]

    return {camel_case(name): value for name, value in asdict(stats).items()} if stats else None
