"""Messages that a well-behaved client can't send, and orders of events that it can't force."""

import gc
import json
import re
import subprocess
import weakref
from pathlib import Path

import pygls
import pytest

from benchmarks.in_process import parse_frames
from tests.lsp.editing import SERVER
from tests.lsp.programs import HEADLINES, many_functions
from tests.lsp.stepping import DOCUMENT, INITIALIZE, hovering, opening, typing
from tests.support import ROOT

LARGE = many_functions(30)


def frames(*messages):
    bodies = [
        m if isinstance(m, bytes) else json.dumps({"jsonrpc": "2.0", **m}).encode()
        for m in messages
    ]
    return b"".join(b"Content-Length: %d\r\n\r\n%b" % (len(body), body) for body in bodies)


def converse(*messages):
    done = subprocess.run(SERVER, input=frames(*messages), capture_output=True, timeout=300)
    assert done.stderr == b""
    return done.returncode, parse_frames(done.stdout)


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


def test_the_server_exits_when_the_editors_process_has_gone():
    pipe = subprocess.PIPE
    with (
        subprocess.Popen(["cat"], stdin=pipe) as editor,
        subprocess.Popen(SERVER, stdin=pipe, stdout=pipe, stderr=pipe) as server,
    ):
        hello = INITIALIZE | {"params": {"capabilities": {}, "processId": editor.pid}}
        server.stdin.write(frames(hello))
        server.stdin.flush()
        assert server.stdout.readline().startswith(b"Content-Length")
        assert server.poll() is None
        editor.communicate()
        assert server.wait(timeout=60) == 1
        assert b"has gone" in server.stderr.read()


def test_no_private_name_of_pygls_is_used():
    private = r"\b_[a-z]\w*"
    theirs = {
        name
        for path in Path(pygls.__file__).parent.rglob("*.py")
        for name in re.findall(rf"(?:self\.|def |pygls\.lsp\.)({private})", path.read_text())
    }
    assert "_send_data" in theirs
    for path in (ROOT / "server/mlir_analyzer/lsp").glob("*.py"):
        source = path.read_text()
        # Outside a subclass of pygls's, an object's own names may happen to be spelt the same.
        is_subclass = re.search(r"class \w+\(LanguageServer", source)
        prefix = r"(?:\.|def )" if is_subclass else r"(?<!self)\."
        assert set(re.findall(f"{prefix}({private})", source)) & theirs == set(), path


def test_queued_edits_are_read_and_published_once(start):
    stepped = start(LARGE)
    stepped.finish()
    stepped.queue(*(typing(version, 2, " ") for version in range(1, 20)))
    runs = stepped.analysis.runs["bufferize analysis"]
    assert {m["params"]["version"] for m in stepped.finish()} == {19}
    assert stepped.analysis.runs["bufferize analysis"] == runs + 1
    assert stepped.analysis.text == LARGE.replace("  %mark", " " * 21 + "%mark", 1)


def test_equal_diagnostics_are_not_published_twice(start):
    stepped = start(LARGE)
    stepped.finish()
    stepped.queue(typing(1, 0, "\n"))
    assert len(stepped.finish()) == 1


@pytest.mark.parametrize("column", [27, 50], ids=["needing-passes", "reading-only"])
def test_a_hover_is_answered_before_the_pipeline_ends(start, column):
    stepped = start(LARGE)
    stepped.queue_during_the_pipeline(hovering("now", LARGE.count("\n") - 17, column))
    submit, settled = stepped.server.scheduler.submit, []
    stepped.server.scheduler.submit = lambda job: (
        job.future.add_done_callback(lambda _: settled.append(stepped.analysis.is_settled)),
        submit(job),
    )
    (reply,) = (m for m in stepped.finish() if m.get("id") == "now")
    assert ("Buffer" in reply["result"]["contents"]["value"]) == (column == 27)
    assert settled == [False]


def test_an_edit_interrupts_the_pipeline_and_finished_functions_are_kept(start):
    stepped = start(LARGE)
    stepped.queue_during_the_pipeline(typing(1, 2, " "))
    last = stepped.finish()[-1]["params"]
    assert (last["version"], len(last["diagnostics"])) == (1, 60)
    assert stepped.analysis.runs["bufferize analysis"] == 61


def test_a_queued_request_can_be_cancelled_or_overtaken(start):
    stepped = start(LARGE)
    tokens = {"id": "slow", "method": "textDocument/semanticTokens/full", "params": DOCUMENT}
    stepped.queue(
        hovering(7), {"method": "$/cancelRequest", "params": {"id": 7}}, tokens, typing(1, 0, "\n")
    )
    errors = {m["id"]: m["error"]["code"] for m in stepped.finish() if "error" in m}
    assert errors == {7: -32800, "slow": -32801}


def test_closing_frees_the_analysis(start):
    stepped = start(HEADLINES)
    stepped.queue({"id": 1, "method": "textDocument/codeLens", "params": DOCUMENT})
    stepped.finish()
    analysis = weakref.ref(stepped.analysis)
    stepped.queue({"method": "textDocument/didClose", "params": DOCUMENT})
    stepped.finish()
    gc.collect()
    assert analysis() is None
