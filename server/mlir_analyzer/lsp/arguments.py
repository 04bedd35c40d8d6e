"""Checked access to the untyped parts of a request: a command's argument, or an item's data."""

from __future__ import annotations

from typing import Any

from lsprotocol import types
from pygls.exceptions import JsonRpcInvalidParams

from mlir_analysis.engine.unit import Unit
from mlir_analysis.ide.functions import find_function
from mlir_analyzer.lsp.server import Server


class Fields:
    def __init__(self, given: object) -> None:
        self._fields = given if isinstance(given, dict) else {}

    @staticmethod
    def of(params: types.ExecuteCommandParams) -> Fields:
        """A command's argument, for use on the event loop."""
        return Fields(params.arguments[0] if params.arguments else None)

    def get(self, key: str, default: Any, *allowed: type) -> Any:
        value = self._fields.get(key)
        if value is not None and type(value) not in allowed:
            raise JsonRpcInvalidParams(f"'{key}' can't be {value!r}")
        return default if value is None else value


class Arguments(Fields):
    """A command's argument. It looks its document up, so make it on the analysis thread."""

    def __init__(self, server: Server, params: types.ExecuteCommandParams) -> None:
        given = params.arguments or ()
        if len(given) != 1 or not isinstance(given[0], dict):
            raise JsonRpcInvalidParams("a command takes one argument: an object with a 'uri'")
        super().__init__(given[0])
        self.document = server.document(self.get("uri", None, str))

    def function(self) -> Unit | None:
        name, line = self.get("function", None, str), self.get("line", None, int)
        return find_function(self.document.analysis, name, line)
