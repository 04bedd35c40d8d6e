"""The server in this process, spoken to in plain JSON, so that a test decides what happens when."""

from benchmarks.in_process import InProcess

URI = "untitled:a"
DOCUMENT = {"textDocument": {"uri": URI}}
INITIALIZE = {"id": "hello", "method": "initialize", "params": {"capabilities": {}}}


def opening(text, uri=URI):
    return {
        "method": "textDocument/didOpen",
        "params": {"textDocument": {"uri": uri, "version": 0, "text": text}},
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


def commanding(name, uri=URI, **argument):
    params = {"command": f"mlir-analyzer.{name}", "arguments": [{"uri": uri, **argument}]}
    return {"id": name, "method": "workspace/executeCommand", "params": params}


def sent(said, method):
    """The params of each message with that method."""
    return [message.get("params") for message in said if message.get("method") == method]


class Stepped(InProcess):
    def __init__(self, text, uri=URI, **hello):
        super().__init__()
        self.uri = uri
        self.queue(INITIALIZE | {"params": {"capabilities": {}, **hello}})
        if text is not None:
            self.queue(opening(text, uri))

    @property
    def analysis(self):
        return self.server.documents[self.uri].analysis

    def command(self, name, **argument):
        """The reply to a command that asks the client nothing."""
        return self.ask(
            "workspace/executeCommand", commanding(name, self.uri, **argument)["params"]
        )

    def answer(self, method, **reply):
        """Wait for a request from the server, and reply to it. Returns its params."""
        asked = self.until(lambda message: message.get("method") == method)
        (request,) = (message for message in asked if message.get("method") == method)
        self.queue({"id": request["id"], **reply})
        return request["params"]

    def queue_during_the_pipeline(self, message):
        """It arrives while the tenth function is being analysed."""
        while self.server.scheduler.inbox:
            self.server.scheduler.step()
        unit = self.analysis.functions()[10]
        settle = unit.settle

        def interrupted():
            del unit.settle
            self.queue(message)
            settle()

        unit.settle = interrupted
