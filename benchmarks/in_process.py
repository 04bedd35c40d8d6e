"""Runs the language server on the caller's thread, so that the caller decides what happens when."""

import asyncio
import io
import json
import re

from mlir_analyzer.lsp.main import create_server

_TURNS = 8  # Of the event loop: enough for a message to reach the queue, or a result the client.


def parse_frames(output):
    """The messages in a server's output. Fails on anything that is not well framed."""
    found, start = [], 0
    while start < len(output):
        header = re.compile(rb"Content-Length: (\d+)\r\n\r\n").match(output, start)
        start = header.end() + int(header[1])
        found.append(json.loads(output[header.end() : start]))
    return found


class InProcess:
    def __init__(self):
        self.output = io.BytesIO()
        self.server = create_server(self.output)
        self._runner = asyncio.Runner(loop_factory=asyncio.new_event_loop)

    def close(self):
        self._runner.close()

    def queue(self, *messages):
        """Let pygls dispatch these messages, without giving the analysis a turn."""
        protocol = self.server.protocol

        async def dispatch():
            for message in messages:
                body = json.dumps({"jsonrpc": "2.0", **message})
                protocol.handle_message(json.loads(body, object_hook=protocol.structure_message))
            for _ in range(_TURNS):
                await asyncio.sleep(0)

        self._runner.run(dispatch())

    def finish(self):
        """All that the server says before it has nothing left to do."""
        scheduler, documents = self.server.scheduler, self.server.documents.values()
        while True:
            is_idle = scheduler.step() and all(document.is_final for document in documents)
            self.queue()
            if is_idle and not scheduler.inbox:
                break
        said = parse_frames(self.output.getvalue())
        self.output.seek(0)
        self.output.truncate()
        return said

    def until(self, wanted):
        """All that the server says until one message is wanted, which may take another thread."""
        said = []
        while not any(map(wanted, said)):
            said += self.finish()
            if not any(map(wanted, said)):
                self._runner.run(asyncio.sleep(0.002))
        return said

    def ask(self, method, params):
        """The reply to a request."""

        def is_reply(message):
            return message.get("id") == method and "method" not in message

        self.queue({"id": method, "method": method, "params": params})
        return next(filter(is_reply, self.until(is_reply)))
