"""A small editor on top of pytest-lsp's client. It counts columns without the server's code."""

import asyncio
import itertools
import re
import textwrap

from lsprotocol import types
from pytest_lsp import client_capabilities, make_test_lsp_client

from tests.support import COMMAND

SERVER = [*COMMAND, "serve", "--stdio"]
_CODECS = {"utf-8": ("utf-8", 1), "utf-16": ("utf-16-le", 2), "utf-32": ("utf-32-le", 4)}
_numbers = itertools.count()


async def until(condition):
    async with asyncio.timeout(120):
        while not (found := condition()):
            await asyncio.sleep(0.002)
    return found


def make_client():
    client = make_test_lsp_client()
    client.published, client.buffers, client.statuses = [], {}, []
    client.protocol.fm.features.pop(types.TEXT_DOCUMENT_PUBLISH_DIAGNOSTICS)

    @client.feature(types.TEXT_DOCUMENT_PUBLISH_DIAGNOSTICS)
    def record(params):
        client.published.append(params)

    @client.feature("mlir-analyzer/status")
    def status(params):
        client.statuses.append(params)

    @client.feature(types.WORKSPACE_APPLY_EDIT)
    def apply_edit(params):
        client.buffers[params.edit.document_changes[0].text_document.uri].apply(params.edit)
        return types.ApplyWorkspaceEditResult(applied=True)

    for method in (
        types.CLIENT_REGISTER_CAPABILITY,
        types.WORKSPACE_CODE_LENS_REFRESH,
        types.WORKSPACE_INLAY_HINT_REFRESH,
    ):
        client.feature(method)(lambda params: None)
    return client


async def initialize(client, encoding, options=None):
    capabilities = client_capabilities("visual-studio-code")
    capabilities.general.position_encodings = [encoding]
    params = types.InitializeParams(capabilities, initialization_options=options)
    client.server = (await client.initialize_session(params)).capabilities
    assert client.server.position_encoding == encoding


class Buffer:
    def __init__(self, client, text, uri=None):
        self.client, self.text, self.version = client, textwrap.dedent(text), 1
        self.uri = uri or f"untitled:Untitled-{next(_numbers)}"
        self.id = types.TextDocumentIdentifier(self.uri)
        self.codec, self.unit = _CODECS[client.server.position_encoding]
        client.buffers[self.uri] = self
        item = types.TextDocumentItem(self.uri, "mlir", self.version, self.text)
        client.text_document_did_open(types.DidOpenTextDocumentParams(item))

    def close(self):
        del self.client.buffers[self.uri]
        self.client.text_document_did_close(types.DidCloseTextDocumentParams(self.id))

    def position(self, offset):
        *above, line = re.split(r"\r\n|\r|\n", self.text[:offset])
        return types.Position(len(above), len(line.encode(self.codec)) // self.unit)

    def offset(self, position):
        starts = [0, *(m.end() for m in re.finditer(r"\r\n|\r|\n", self.text))]
        rest = self.text[starts[position.line] :].encode(self.codec)
        return starts[position.line] + len(
            rest[: position.character * self.unit].decode(self.codec)
        )

    def find(self, marked):
        """The offset of the `|` in a piece of the text, or else of its start."""
        return self.text.index(marked.replace("|", "")) + max(0, marked.find("|"))

    def at(self, marked):
        return self.position(self.find(marked))

    def everything(self):
        return types.Range(self.position(0), self.position(len(self.text)))

    def slice(self, range_):
        return self.text[self.offset(range_.start) : self.offset(range_.end)]

    def line(self, range_):
        return self.text.split("\n")[range_.start.line].strip()

    def change(self, *edits):
        """One notification. Each edit is in terms of the text that the one before leaves."""
        changes = []
        for start, end, text in edits:
            range_ = types.Range(self.position(start), self.position(end))
            changes.append(types.TextDocumentContentChangePartial(range_, text))
            self.text = self.text[:start] + text + self.text[end:]
        self.send(changes)

    def send(self, changes):
        self.version += 1
        target = types.VersionedTextDocumentIdentifier(self.version, self.uri)
        self.client.text_document_did_change(types.DidChangeTextDocumentParams(target, changes))

    def replace(self, old, new):
        start = self.text.index(old)
        self.change((start, start + len(old), new))

    def edits_in(self, workspace_edit):
        """Like VS Code, this client takes only edits that are for its current version."""
        (change,) = workspace_edit.document_changes
        assert (change.text_document.uri, change.text_document.version) == (self.uri, self.version)
        return change.edits

    def apply(self, edits):
        edits = self.edits_in(edits) if isinstance(edits, types.WorkspaceEdit) else edits
        spans = [(self.offset(e.range.start), self.offset(e.range.end), e.new_text) for e in edits]
        self.change(*sorted(spans, key=lambda span: span[:2])[::-1])

    async def diagnostics(self, codes=None):
        """The latest of this version, once they have just these codes."""

        def latest():
            own = (p for p in reversed(self.client.published) if p.uri == self.uri)
            found = next(own, None)
            if found and found.version == self.version:
                listed = sorted(d.code for d in found.diagnostics)
                return found if codes is None or listed == sorted(codes) else None

        return list((await until(latest)).diagnostics)

    async def ask(self, feature, marked=None, **more):
        method = f"textDocument/{feature}"
        if marked is not None:
            more["position"] = self.at(marked)
        params = types.METHOD_TO_TYPES[method][2](text_document=self.id, **more)
        found = await self.client.protocol.send_request_async(method, params)
        return list(found) if isinstance(found, tuple) else found

    async def hover(self, marked):
        found = await self.ask("hover", marked)
        return found and found.contents.value

    async def actions(self, where, only=None):
        range_ = (
            where if isinstance(where, types.Range) else types.Range(self.at(where), self.at(where))
        )
        return await self.ask("codeAction", range=range_, context=types.CodeActionContext([], only))

    async def command(self, name, **argument):
        params = types.ExecuteCommandParams(
            f"mlir-analyzer.{name}", [{"uri": self.uri, **argument}]
        )
        return await self.client.workspace_execute_command_async(params)
