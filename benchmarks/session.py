"""Drives any language server over stdio, and times its answers."""

import json
import subprocess
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

URI = "file:///benchmark.mlir"
INCREMENTAL = 2
Json = dict[str, Any]


def _frame(method: str, params: Json, **more: int) -> bytes:
    body = json.dumps({"jsonrpc": "2.0", "method": method, "params": params, **more})
    return f"Content-Length: {len(body)}\r\n\r\n{body}".encode()


class Session:
    """One server with one open document. Every method returns seconds."""

    def __init__(self, command: list[str]) -> None:
        pipe = subprocess.PIPE
        self.server = subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL)
        self.version = self.requests = 0
        self.diagnostics: list[Json] = []
        self.lines: list[str] = []
        self.result: Any = None
        self._received = 0.0
        wanted = {"textDocument": {"publishDiagnostics": {"relatedInformation": True}}}
        self.ask("initialize", {"processId": None, "rootUri": None, "capabilities": wanted})
        sync = self.result["capabilities"]["textDocumentSync"]
        self.takes_ranges = (sync["change"] if isinstance(sync, dict) else sync) == INCREMENTAL
        self._write(_frame("initialized", {}))

    def __enter__(self) -> "Session":
        return self

    def __exit__(self, *_: object) -> None:
        self.server.kill()
        self.server.wait()

    @property
    def text(self) -> str:
        return "\n".join(self.lines)

    def open(self, text: str) -> float:
        self.lines = text.split("\n")
        item = {"uri": URI, "languageId": "mlir", "version": self.version, "text": text}
        return self._time("textDocument/didOpen", {"textDocument": item}, self._is_current)

    def edit(
        self,
        line: int,
        start: int,
        end: int,
        text: str,
        until: Callable[[list[Json]], bool] = lambda _: True,
    ) -> float:
        """Replace part of a line, and wait for diagnostics that `until` accepts."""
        self.version += 1
        span = {
            "start": {"line": line, "character": start},
            "end": {"line": line, "character": end},
        }
        old = self.lines[line]
        self.lines[line : line + 1] = (old[:start] + text + old[end:]).split("\n")
        change = {"range": span, "text": text} if self.takes_ranges else {"text": self.text}
        params = {"textDocument": {"uri": URI, "version": self.version}, "contentChanges": [change]}
        return self._time(
            "textDocument/didChange",
            params,
            lambda said: self._is_current(said) and until(self.diagnostics),
        )

    def ask(self, method: str, params: Json) -> float:
        self.requests += 1

        def is_reply(message: Json) -> bool:
            self._is_current(message)
            self.result = message.get("result")
            return message.get("id") == self.requests and "method" not in message

        return self._time(method, params, is_reply, id=self.requests)

    def ask_at(self, method: str, line: int, column: int) -> float:
        position = {"line": line, "character": column}
        return self.ask(method, {"textDocument": {"uri": URI}, "position": position})

    def wait_until_idle(self) -> None:
        """Until it has used no processor time for a second, and all it said has been read."""
        before = None
        while before != (used := Path(f"/proc/{self.server.pid}/stat").read_text().split()[13:15]):
            before = used
            self.ask_at("textDocument/hover", 0, 0)
            time.sleep(1)

    def mebibytes(self, field: str = "VmHWM") -> float:
        status = Path(f"/proc/{self.server.pid}/status").read_text()
        return int(status.partition(f"{field}:")[2].split()[0]) / 1024

    def _is_current(self, message: Json) -> bool:
        if message.get("method") != "textDocument/publishDiagnostics":
            return False
        self.diagnostics = message["params"]["diagnostics"]
        return message["params"].get("version") == self.version

    def _time(self, method: str, params: Json, ends: Callable[[Json], bool], **more: int) -> float:
        frame = _frame(method, params, **more)
        started = time.perf_counter()
        self._write(frame)
        while not ends(self._receive()):
            pass
        return self._received - started

    def _write(self, frame: bytes) -> None:
        self.server.stdin.write(frame)
        self.server.stdin.flush()

    def _receive(self) -> Json:
        headers = {}
        while header := self.server.stdout.readline().strip():
            name, _, value = header.partition(b":")
            headers[name.lower()] = value
        if not headers:
            raise SystemExit(f"{self.server.args[0]} has exited")
        body = self.server.stdout.read(int(headers[b"content-length"]))
        self._received = time.perf_counter()  # Decoding it is the editor's work.
        return json.loads(body)
