"""Messages that a well-behaved client can't send, and orders of events that it can't force."""

import gc
import io
import json
import re
import subprocess
import weakref

import pytest

from mlir_analyzer.lsp.connection import Connection
from mlir_analyzer.lsp.server import Server
from tests.lsp.editing import SERVER
from tests.lsp.programs import HEADLINES, many_functions

URI = "untitled:a"
DOCUMENT = {"textDocument": {"uri": URI}}
INITIALIZE = {"id": "hello", "method": "initialize", "params": {"capabilities": {}}}
LARGE = many_functions(30)


def opening(text):
    return {
        "method": "textDocument/didOpen",
        "params": {"textDocument": {"uri": URI, "version": 0, "text": text}},
    }


def typing(version, line, text):
    at = {"line": line, "character": 0}
    changes = [{"range": {"start": at, "end": at}, "text": text}]
    target = {"uri": URI, "version": version}
    return {
        "method": "textDocument/didChange",
        "params": {"textDocument": target, "contentChanges": changes},
    }


def hovering(id_, line=1, character=23):
    position = {"line": line, "character": character}
    return {"id": id_, "method": "textDocument/hover", "params": DOCUMENT | {"position": position}}


def parse(output):
    """Fails on anything that is not a well-framed message."""
    found = []
    while output:
        header = re.match(rb"Content-Length: (\d+)\r\n\r\n", output)
        end = header.end() + int(header[1])
        found.append(json.loads(output[header.end() : end]))
        output = output[end:]
    return found


def converse(*messages):
    bodies = [
        m if isinstance(m, bytes) else json.dumps({"jsonrpc": "2.0", **m}).encode()
        for m in messages
    ]
    sent = b"".join(b"Content-Length: %d\r\n\r\n%b" % (len(body), body) for body in bodies)
    done = subprocess.run(SERVER, input=sent, capture_output=True, timeout=300)
    assert done.stderr == b""
    return done.returncode, parse(done.stdout)


def test_malformed_requests_get_errors_and_shutdown_is_clean():
    status, said = converse(
        hovering("early"),
        INITIALIZE,
        INITIALIZE | {"id": "twice"},
        b"{not json",
        b"[1, 2]",
        {"id": "no method"},
        {"id": "unknown", "method": "textDocument/teleport"},
        hovering("not open"),
        opening(HEADLINES),
        {"id": "no params", "method": "textDocument/hover"},
        hovering("bad line", line="first"),
        hovering("negative", line=-1),
        {"method": "textDocument/didChange", "params": 7},
        {"method": "$/cancelRequest", "params": {"id": []}},
        hovering("beyond", line=10**6),
        hovering("fine"),
        {"id": "bye", "method": "shutdown"},
        hovering("late"),
        {"method": "exit"},
    )
    replies = [m for m in said if "id" in m]
    assert sorted(m["error"]["code"] for m in replies if m["id"] is None) == [-32700, -32600]
    assert {m["id"]: m.get("error", {}).get("code") for m in replies if m["id"]} == {
        "early": -32002, "hello": None, "twice": -32600, "no method": -32600, "unknown": -32601,
        "not open": -32602, "no params": -32602, "bad line": -32602, "negative": -32602,
        "beyond": None, "fine": None, "bye": None, "late": -32600,
    }  # fmt: skip
    assert status == 0


def test_the_server_stops_when_its_input_ends():
    assert converse(INITIALIZE, opening(LARGE))[0] == 1


class Stepped:
    """The server in this process, so that a test decides what is queued and when."""

    def __init__(self, text):
        self.output = io.BytesIO()
        self.server = Server(Connection.writing_to(self.output))
        self.queue(INITIALIZE, opening(text))

    def queue(self, *messages):
        for message in messages:
            self.server.connection.handle_message(message)

    def finish(self):
        while not self.server.step() or any(
            not d.is_final for d in self.server.session.documents.values()
        ):
            pass
        said = parse(self.output.getvalue())
        self.output.seek(0)
        self.output.truncate()
        return said

    @property
    def analysis(self):
        return self.server.session.documents[URI].analysis

    def queue_during_the_pipeline(self, message):
        """It arrives while the tenth function is being analysed."""
        while self.server.connection.inbox:
            self.server.step()
        unit = self.analysis.functions()[10]
        settle = unit.settle

        def interrupted():
            del unit.settle
            self.queue(message)
            settle()

        unit.settle = interrupted


def test_queued_edits_are_read_and_published_once():
    stepped = Stepped(LARGE)
    stepped.finish()
    stepped.queue(*(typing(version, 2, " ") for version in range(1, 20)))
    runs = stepped.analysis.runs["bufferize analysis"]
    assert {m["params"]["version"] for m in stepped.finish()} == {19}
    assert stepped.analysis.runs["bufferize analysis"] == runs + 1
    assert stepped.analysis.text == LARGE.replace("  %mark", " " * 21 + "%mark", 1)


def test_equal_diagnostics_are_not_published_twice():
    stepped = Stepped(LARGE)
    stepped.finish()
    stepped.queue(typing(1, 0, "\n"))
    assert len(stepped.finish()) == 1


@pytest.mark.parametrize("column", [27, 50], ids=["needing-passes", "reading-only"])
def test_a_hover_is_answered_before_the_pipeline_ends(column):
    stepped = Stepped(LARGE)
    stepped.queue_during_the_pipeline(hovering("now", LARGE.count("\n") - 17, column))
    queue, settled = stepped.server.connection.reply, []
    stepped.server.connection.reply = lambda *reply: (
        settled.append(stepped.analysis.is_settled),
        queue(*reply),
    )
    (reply,) = (m for m in stepped.finish() if m.get("id") == "now")
    assert ("Buffer" in reply["result"]["contents"]["value"]) == (column == 27)
    assert settled == [False]


def test_an_edit_interrupts_the_pipeline_and_finished_functions_are_kept():
    stepped = Stepped(LARGE)
    stepped.queue_during_the_pipeline(typing(1, 2, " "))
    last = stepped.finish()[-1]["params"]
    assert (last["version"], len(last["diagnostics"])) == (1, 60)
    assert stepped.analysis.runs["bufferize analysis"] == 61


def test_a_queued_request_can_be_cancelled_or_overtaken():
    stepped = Stepped(LARGE)
    tokens = {"id": "slow", "method": "textDocument/semanticTokens/full", "params": DOCUMENT}
    stepped.queue(
        hovering(7), {"method": "$/cancelRequest", "params": {"id": 7}}, tokens, typing(1, 0, "\n")
    )
    errors = {m["id"]: m["error"]["code"] for m in stepped.finish() if "error" in m}
    assert errors == {7: -32800, "slow": -32801}


def test_closing_frees_the_analysis():
    stepped = Stepped(HEADLINES)
    stepped.queue({"id": 1, "method": "textDocument/codeLens", "params": DOCUMENT})
    stepped.finish()
    analysis = weakref.ref(stepped.analysis)
    stepped.queue({"method": "textDocument/didClose", "params": DOCUMENT})
    stepped.finish()
    gc.collect()
    assert analysis() is None
