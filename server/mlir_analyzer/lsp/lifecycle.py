"""Starting and stopping, settings, and following the editor's text."""

from __future__ import annotations

import sys
from typing import Any

from lsprotocol import types
from pygls.exceptions import JsonRpcInvalidParams, JsonRpcInvalidRequest

from mlir_analyzer import __version__
from mlir_analyzer.configuration import FILE_NAMES
from mlir_analyzer.lsp.connection import Json
from mlir_analyzer.lsp.documents import Change, OpenDocument
from mlir_analyzer.lsp.options import SECTION, Options, has_settings, own_section, path_of
from mlir_analyzer.lsp.positions import choose_encoding
from mlir_analyzer.lsp.registry import CAPABILITIES, notification, request
from mlir_analyzer.lsp.session import Session, dig

_SYNC = {"openClose": True, "change": types.TextDocumentSyncKind.Incremental, "save": True}
_CORNERS = ("start.line", "start.character", "end.line", "end.character")


@request(types.INITIALIZE, plain=True, textDocumentSync=_SYNC)
def initialize(session: Session, params: object) -> Json:
    if session.is_initialized:
        raise JsonRpcInvalidRequest("the server is already initialized")
    session.capabilities = _field(params, "capabilities", dict)
    session.encoding = choose_encoding(session.supports("general.positionEncodings"))
    folders = dig(params, "workspaceFolders")
    first = folders[0] if isinstance(folders, list) and folders else None
    session.root = path_of(dig(first, "uri") or dig(params, "rootUri"))
    given = dig(params, "initializationOptions")
    section = own_section(given)
    session.allow_run = all(dig(place, "allowRun") is not False for place in (given, section))
    session.client_shows_results = any(dig(p, "clientShowsResults") for p in (given, section))
    session.adopt(Options(section))
    session.is_initialized = True
    capabilities = {**CAPABILITIES, "positionEncoding": session.encoding}
    if session.client_shows_results:
        capabilities.pop("executeCommandProvider", None)
    return {"capabilities": capabilities, "serverInfo": {"name": SECTION, "version": __version__}}


@notification(types.INITIALIZED)
def initialized(session: Session, params: object) -> None:
    wanted = {
        "didChangeWatchedFiles": {"watchers": [{"globPattern": f"**/{n}"} for n in FILE_NAMES]},
        "didChangeConfiguration": {"section": SECTION},
    }
    registrations = [
        {"id": name, "method": f"workspace/{name}", "registerOptions": options}
        for name, options in wanted.items()
        if session.supports(f"workspace.{name}.dynamicRegistration")
    ]
    if registrations:
        session.ask(types.CLIENT_REGISTER_CAPABILITY, {"registrations": registrations})
    _pull_settings(session)


@request(types.SHUTDOWN, plain=True)
def shutdown(session: Session, params: object) -> None:
    session.is_shut_down = True
    session.release()


@notification(types.WORKSPACE_DID_CHANGE_CONFIGURATION)
def did_change_configuration(session: Session, params: object) -> None:
    given = dig(params, "settings")
    if has_settings(own_section(given)) or dig(given, SECTION) == {}:
        session.adopt(Options(own_section(given)))
    else:
        _pull_settings(session)


def _pull_settings(session: Session) -> None:
    def take(answer: object) -> None:
        section = own_section(answer[0]) if isinstance(answer, list) and answer else {}
        if has_settings(section):
            session.adopt(Options(section))

    if session.supports("workspace.configuration"):
        session.ask(types.WORKSPACE_CONFIGURATION, {"items": [{"section": SECTION}]}, take)


@notification(types.WORKSPACE_DID_CHANGE_WATCHED_FILES)
@notification(types.TEXT_DOCUMENT_DID_SAVE)
def files_changed(session: Session, params: object) -> None:
    session.reload_settings()


@notification(types.TEXT_DOCUMENT_DID_OPEN)
def did_open(session: Session, params: object) -> None:
    uri, text = _field(params, "textDocument.uri", str), _field(params, "textDocument.text", str)
    version = _field(params, "textDocument.version", int)
    if session.documents.pop(uri, None):
        session.heap.note_garbage()
    session.reload_settings()
    before = sys.getallocatedblocks()
    settings = session.settings_for(uri)
    session.documents[uri] = OpenDocument(uri, version, text, settings, session.encoding)
    session.heap.accept_growth(sys.getallocatedblocks() - before)


@notification(types.TEXT_DOCUMENT_DID_CHANGE)
def did_change(session: Session, params: object) -> None:
    """Edits are only noted here, so that those which queue up are applied together."""
    document = session.document(_field(params, "textDocument.uri", str))
    changes = [_change(given) for given in _field(params, "contentChanges", list)]
    document.version = _field(params, "textDocument.version", int)
    document.pending += changes


@notification(types.TEXT_DOCUMENT_DID_CLOSE)
def did_close(session: Session, params: object) -> None:
    session.close(_field(params, "textDocument.uri", str))


def _change(given: object) -> Change:
    text, range_ = _field(given, "text", str), dig(given, "range")
    if range_ is None:
        return Change(None, text)
    line, column, end_line, end_column = (max(0, _field(range_, key, int)) for key in _CORNERS)
    return Change((line, column, end_line, end_column), text)


def _field(params: object, path: str, type_: type[Any]) -> Any:
    found = dig(params, path)
    if type(found) is not type_:
        raise JsonRpcInvalidParams(f"'{path}' is missing, or has the wrong type")
    return found
