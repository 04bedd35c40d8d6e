"""Keeps each document's settings current, as the editor's settings and the files change."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from concurrent.futures import Future
from pathlib import Path
from typing import Any

from lsprotocol import types

from mlir_analyzer.configuration import FILE_NAMES
from mlir_analyzer.lsp.features import Features
from mlir_analyzer.lsp.options import SECTION, Options, has_settings, own_section
from mlir_analyzer.lsp.server import Server

features = Features()


def start_with(server: Server, section: dict[str, Any]) -> None:
    _note_folders(server)
    _adopt(server, section)


@features.on_loop(types.INITIALIZED)
def initialized(server: Server, params: types.InitializedParams) -> None:
    registrations = []
    if server.supports("workspace.did_change_watched_files.dynamic_registration"):
        watchers = [types.FileSystemWatcher(f"**/{name}") for name in FILE_NAMES]
        watching = types.DidChangeWatchedFilesRegistrationOptions(watchers)
        method = types.WORKSPACE_DID_CHANGE_WATCHED_FILES
        registrations.append(types.Registration("didChangeWatchedFiles", method, watching))
    if server.supports("workspace.did_change_configuration.dynamic_registration"):
        section = types.DidChangeConfigurationRegistrationOptions(SECTION)
        method = types.WORKSPACE_DID_CHANGE_CONFIGURATION
        registrations.append(types.Registration("didChangeConfiguration", method, section))
    if registrations:
        server.client_register_capability(types.RegistrationParams(registrations))
    _pull(server, with_default=True)


@features.on_loop(types.WORKSPACE_DID_CHANGE_CONFIGURATION)
def did_change_configuration(server: Server, params: types.DidChangeConfigurationParams) -> None:
    given = params.settings
    is_emptied = isinstance(given, dict) and given.get(SECTION) == {}
    if not has_settings(own_section(given)) and not is_emptied:
        _pull(server, with_default=True)
        return
    _adopt(server, own_section(given))
    if len(server.workspace.folders) > 1:
        _pull(server, with_default=False)


@features.on_loop(types.WORKSPACE_DID_CHANGE_WORKSPACE_FOLDERS)
def did_change_folders(server: Server, params: types.DidChangeWorkspaceFoldersParams) -> None:
    _note_folders(server)
    server.change(lambda: reload_settings(server))
    _pull(server, with_default=False)


@features.notification(types.WORKSPACE_DID_CHANGE_WATCHED_FILES)
def files_changed(server: Server, params: object) -> None:
    reload_settings(server)


def folder_uris(server: Server) -> list[str]:
    """The workspace's folders, or else its root. Call this on the event loop."""
    uris = [folder.uri for folder in server.workspace.folders.values()]
    return uris or list(filter(None, [server.workspace.root_uri]))


def _note_folders(server: Server) -> None:
    uris = folder_uris(server)
    server.change(lambda: server.options.set_folders(uris))


def _adopt(server: Server, section: dict[str, Any]) -> None:
    """Take settings that the client sent unasked. They speak for a lone folder too."""

    def adopt() -> None:
        server.options.default = Options(section)
        if len(server.options.folders) == 1:
            server.options.folders = dict.fromkeys(server.options.folders)
        reload_settings(server)

    server.change(adopt)


def _pull(server: Server, with_default: bool) -> None:
    """Ask the client for the settings of each folder, and perhaps for those outside any."""
    uris = [folder.uri for folder in server.workspace.folders.values()]
    scopes = [None, *uris] if with_default else [*uris]
    if not scopes or not server.supports("workspace.configuration"):
        return
    items = [types.ConfigurationItem(scope, SECTION) for scope in scopes]

    def adopt(answers: Sequence[object] | None) -> None:
        for scope, section in zip(scopes, map(own_section, answers or ()), strict=False):
            options = Options(section) if has_settings(section) else None
            if scope is None:
                server.options.default = options or server.options.default
            elif scope in server.options.folders:
                server.options.folders[scope] = options
        reload_settings(server)

    # A callback, unlike `await`, takes the answer before any message that follows it.
    def take(reply: Future[Sequence[object]]) -> None:
        if not reply.cancelled() and reply.exception() is None:
            server.change(lambda: adopt(reply.result()))

    server.workspace_configuration(types.ConfigurationParams(items)).add_done_callback(take)


def _watch(server: Server, files: set[Path]) -> None:
    """Ask to hear of changes to these dialect files. Only a relative pattern can reach one that
    lies outside the workspace."""
    capability = "workspace.did_change_watched_files"
    if not server.supports(f"{capability}.dynamic_registration"):
        return
    for file in sorted(files - server.options.watched):
        server.options.watched.add(file)
        folder, name = os.path.split(os.path.abspath(file))
        name = re.sub(r"[][{}*?]", "?", name)
        pattern: str | types.RelativePattern = f"**/{name}"
        if server.supports(f"{capability}.relative_pattern_support"):
            pattern = types.RelativePattern(Path(folder).as_uri(), name)
        watching = types.DidChangeWatchedFilesRegistrationOptions(
            [types.FileSystemWatcher(pattern)]
        )
        method = types.WORKSPACE_DID_CHANGE_WATCHED_FILES
        registration = types.Registration(
            f"dialects-{len(server.options.watched)}", method, watching
        )
        server.client_register_capability(types.RegistrationParams([registration]))


def reload_settings(server: Server) -> None:
    """Read the settings files again, and warn of each mistake that was not there before."""
    has_changed = False
    for document in server.documents.values():
        has_changed |= document.configure(server.options.setup_for(document.uri))
    setups = [document.setup for document in server.documents.values()]
    _watch(server, {file for setup in setups for file in setup.dialect_files})
    for problem in server.options.new_problems(setups):
        server.tell(f"{SECTION}: {problem}", types.MessageType.Warning)
    if has_changed and server.supports("workspace.code_lens.refresh_support"):
        server.workspace_code_lens_refresh(None)
    if has_changed and server.supports("workspace.inlay_hint.refresh_support"):
        server.workspace_inlay_hint_refresh(None)
