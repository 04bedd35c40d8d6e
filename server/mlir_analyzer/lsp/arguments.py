"""The argument of a command, checked."""

from __future__ import annotations

from typing import Any

from pygls.exceptions import JsonRpcInvalidParams

from mlir_analysis.engine.unit import Unit
from mlir_analysis.ide.functions import find_function
from mlir_analyzer.lsp.session import Session, dig


class Arguments:
    def __init__(self, session: Session, params: object) -> None:
        given = dig(params, "arguments")
        if not isinstance(given, list) or len(given) != 1 or not isinstance(given[0], dict):
            raise JsonRpcInvalidParams("a command takes one argument: an object with a 'uri'")
        self._fields = given[0]
        self.document = session.document(self._fields.get("uri"))
        token = dig(params, "workDoneToken")
        self.progress_token = token if isinstance(token, int | str) else None

    def get(self, key: str, default: Any, *types: type) -> Any:
        value = self._fields.get(key)
        if value is not None and type(value) not in types:
            raise JsonRpcInvalidParams(f"'{key}' can't be {value!r}")
        return default if value is None else value

    def function(self) -> Unit | None:
        name, line = self.get("function", None, str), self.get("line", None, int)
        return find_function(self.document.analysis, name, line)
