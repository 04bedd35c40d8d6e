"""Starts a compile on a click or a save, and puts its reports into the document.

Nothing else starts one, and nothing does in a workspace that is not trusted.
"""

from __future__ import annotations

import asyncio
import base64
import pickle
import shlex
import sys
import threading
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

from lsprotocol import types
from pygls.exceptions import JsonRpcException

from mlir_analysis.cancellation import Cancelled, cancel_when
from mlir_analysis.errors import UserError
from mlir_analysis.reader.source import difference
from mlir_analyzer import processes
from mlir_analyzer.compiler.driver import LARGE_INPUT
from mlir_analyzer.files import read_file
from mlir_analyzer.lsp import command_names, results
from mlir_analyzer.lsp.arguments import Arguments
from mlir_analyzer.lsp.compiling.compilation import Compilation
from mlir_analyzer.lsp.compiling.job import Job, Report
from mlir_analyzer.lsp.compiling.offers import run_line_at
from mlir_analyzer.lsp.configuring import reload_settings
from mlir_analyzer.lsp.documents import OpenDocument
from mlir_analyzer.lsp.features import Features
from mlir_analyzer.lsp.options import SECTION
from mlir_analyzer.lsp.progress import ProgressBar
from mlir_analyzer.lsp.scheduler import Pace
from mlir_analyzer.lsp.server import Server
from mlir_analyzer.lsp.uris import path_of

features = Features()
COMPILED = f"{SECTION}/compiled"
_CHILD = (sys.executable, "-P", "-m", "mlir_analyzer.lsp.compiling.child")
_YES = "Run It on Each Save"


class _Compile(NamedTuple):
    document: OpenDocument
    text: str  # As it is on disk.
    job: Job
    stop: threading.Event


@features.command(command_names.COMPILE)
async def compile_and_explain(
    server: Server, params: types.ExecuteCommandParams
) -> results.Compiled | None:
    """The result is None if the compile was stopped before its verdict."""
    if not server.allow_run:
        raise UserError("compiling is turned off, as it is in a workspace that is not trusted")

    def prepare() -> _Compile:
        arguments = Arguments(server, params)
        document = arguments.document
        steps = arguments.get("steps", len(document.text) <= LARGE_INPUT, bool)
        return _prepare(document, run_line_at(document, arguments.get("line", None, int)), steps)

    prepared = await server.analyse(prepare, Pace.PROMPT)
    report = await _compile(server, prepared, params.work_done_token)
    if report is None:
        return None
    if not server.client_shows_results:
        level = types.MessageType.Info if report.succeeded else types.MessageType.Warning
        server.tell("; ".join([report.verdict, *report.notes]), level)
    return results.Compiled(report.succeeded, report.verdict, report.notes)


@features.on_loop(types.TEXT_DOCUMENT_DID_SAVE)
def did_save(server: Server, params: types.DidSaveTextDocumentParams) -> None:
    server.change(partial(reload_settings, server))
    if server.allow_run:
        server.spawn(_compile_on_save(server, params.text_document.uri))


async def _compile_on_save(server: Server, uri: str) -> None:
    def prepare() -> tuple[_Compile, Path | None] | None:
        document = server.documents.get(uri)
        if document is None or (compiler := document.setup.compiler) is None:
            return None
        # The passes are listed again only if the user has asked for them before.
        steps = document.compilation is not None and document.compilation.job.steps
        return _prepare(document, None, steps), compiler.named_in

    try:
        prepared = await server.analyse(prepare, Pace.PROMPT)
        if prepared and await _is_allowed(server, *prepared):
            await _compile(server, prepared[0], None)
            server.last_compile_problem = None
    except UserError as error:
        if server.last_compile_problem != str(error):
            server.last_compile_problem = str(error)
            server.tell(f"{SECTION}: can't compile: {error}", types.MessageType.Warning)


async def _is_allowed(server: Server, prepared: _Compile, named_in: Path | None) -> bool:
    """A settings file may be a stranger's. Unless the client vouches for it, the user is asked."""
    if named_in is None or server.is_trusted:
        return True
    words = tuple(word.replace(str(prepared.job.file), "%s") for word in prepared.job.words)
    if (named_in, words) not in server.permissions:
        server.permissions[named_in, words] = False
        question = types.ShowMessageRequestParams(
            types.MessageType.Warning,
            f"{named_in} names a compiler to run on each save: {shlex.join(words)}",
            [types.MessageActionItem(_YES), types.MessageActionItem("Don't Run It")],
        )
        try:
            answer = await server.window_show_message_request_async(question)
        except JsonRpcException:
            return False
        server.permissions[named_in, words] = answer is not None and answer.title == _YES
    return server.permissions[named_in, words]


def _prepare(document: OpenDocument, run_line: int | None, steps: bool) -> _Compile:
    """Make the job, and stop the document's previous one."""
    path = path_of(document.uri)
    if path is None or _ascii_words(read_file(str(path)).text) != _ascii_words(document.text):
        raise UserError("the compiler reads the file from the disk, so save it first")
    words: tuple[str, ...] = ()
    cwd = None
    if run_line is None:
        assert document.setup.compiler is not None
        words, cwd = document.setup.compiler.words_for(path), document.setup.compiler.folder
    document.stop_compiling.set()
    document.stop_compiling = threading.Event()
    job = Job(path, document.setup.settings, run_line, words, cwd, steps)
    return _Compile(document, document.text, job, document.stop_compiling)


def _ascii_words(text: str) -> bytes:
    """What an editor's text and its file share, whatever the encoding and the line ends."""
    return text.encode("ascii", "ignore").replace(b"\r", b"").rstrip(b"\n")


async def _compile(
    server: Server, prepared: _Compile, token: types.ProgressToken | None
) -> Report | None:
    loop, reports = asyncio.get_running_loop(), []

    def take(message: object) -> None:
        if isinstance(message, UserError):
            raise message
        if isinstance(message, Report):
            reports.append(message)
            loop.call_soon_threadsafe(server.change, partial(_adopt, server, prepared, message))
        else:
            bar.report(str(message))

    def should_stop() -> bool:
        return bar.stop.is_set() or prepared.stop.is_set()

    with ProgressBar(server, "Compiling", token) as bar:
        await asyncio.to_thread(_converse, prepared.job, take, should_stop)
    # The reply must not overtake the findings.
    await server.analyse(lambda: None, Pace.CHANGE)
    return reports[-1] if reports else None


def _converse(job: Job, take: Callable[[object], None], should_stop: Callable[[], bool]) -> None:
    pending = bytearray()

    def read(data: bytes) -> None:
        pending.extend(data)
        if b"\n" in data:
            *lines, pending[:] = pending.split(b"\n")
            for line in lines:
                take(pickle.loads(base64.b64decode(line)))

    try:
        with cancel_when(should_stop):
            done = processes.run(_CHILD, stdin=pickle.dumps(job), stdout=read)
    except Cancelled:
        return
    if not done.succeeded:
        raise UserError(f"the process that explains the compile {done.describe()}")


def _adopt(server: Server, prepared: _Compile, report: Report) -> None:
    document = prepared.document
    if prepared.stop.is_set():
        return
    document.compilation = Compilation(prepared.job, report, prepared.text)
    if document.text != prepared.text:
        document.compilation.follow_edit(*difference(prepared.text, document.text))
    document.is_final = False
    if not document.is_stale:
        server.publish(document, document.findings(settled=False))
    if server.supports("workspace.code_lens.refresh_support"):
        server.workspace_code_lens_refresh(None)
    if server.client_shows_results:
        server.protocol.notify(COMPILED, {"uri": document.uri})
