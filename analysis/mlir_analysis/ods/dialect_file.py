"""The contents of one dialect file. An op's declaration is built when the op is first met."""

from __future__ import annotations

import json
from collections.abc import Collection
from typing import Any

from mlir_analysis.errors import UserError
from mlir_analysis.ir.definition import OpDef
from mlir_analysis.ods.schema import FORMAT, VERSION, Contents

_CURE = "write it again with `mlir-analyzer dialects`"
# The type of each field of an op's entry, and the length of each row of a field that has rows.
_FIELDS = {"summary": str, "description": str, "format": str, "terminator": str, "effects": dict,
           "default_dialect": str, "destinations": str, "most_blocks": dict}  # fmt: skip
_ROWS = {"operands": 3, "results": 3, "attributes": 3, "regions": 2, "successors": 2}


class DialectFile:
    """`name` is the file's path, from which the folders of its .td files are found."""

    def __init__(self, text: str | bytes, name: str) -> None:
        self.name = name
        self.contents = _checked(text, name)
        self._definitions: dict[str, OpDef] = {}

    def __getstate__(self) -> dict[str, Any]:
        """Another process builds its own declarations."""
        return self.__dict__ | {"_definitions": {}}

    @property
    def dialects(self) -> Collection[str]:
        return self.contents["dialects"].keys()

    def is_complete(self, dialect: str) -> bool:
        return self.contents["dialects"][dialect]["complete"]

    def release_of(self, dialect: str) -> int:
        return self.contents["dialects"][dialect]["release"]

    def op_names(self, dialect: str) -> Collection[str]:
        entry = self.contents["dialects"].get(dialect)
        return entry["ops"].keys() if entry else ()

    def type_interfaces(self, name: str) -> Collection[str] | None:
        entry = self.contents["dialects"].get(name[1:].partition(".")[0])
        return entry["types"].get(name) if entry else None

    def definition(self, name: str) -> OpDef | None:
        if name not in self._definitions:
            dialect = name.partition(".")[0]
            if name not in self.op_names(dialect):
                return None
            # These take longer to load than the file does, and many texts need neither.
            from mlir_analysis.ods.model import OpModel
            from mlir_analysis.ods.op import declare

            entry = self.contents["dialects"][dialect]["ops"][name]
            model = OpModel(entry, self.contents["constraints"], self.release_of(dialect))
            self._definitions[name] = declare(name, model)
        return self._definitions[name]


def _checked(text: str | bytes, name: str) -> Contents:
    try:
        contents: Any = json.loads(text)
    except (ValueError, RecursionError) as error:
        is_source = name.endswith(".td")
        cause = "a .td file must be imported first" if is_source else f"it is not JSON ({error})"
        cure = "run `mlir-analyzer dialects FILE.td -o ops.json`" if is_source else _CURE
        raise UserError(f"{name}: is not a dialect file: {cause}; {cure}") from None
    if not isinstance(contents, dict) or contents.get("format") != FORMAT:
        raise UserError(f"{name}: is not a dialect file; `mlir-analyzer dialects` writes those")
    if (version := contents.get("version")) != VERSION:
        raise UserError(
            f"{name}: has format version {version!r}, but this mlir-analyzer reads version "
            f"{VERSION}; upgrade mlir-analyzer, or {_CURE}"
        )
    try:
        if _is_sound(contents):
            return contents  # type: ignore[return-value]
    except (AttributeError, LookupError, TypeError):
        pass
    raise UserError(f"{name}: is damaged, perhaps by a merge; {_CURE}")


def _is_sound(contents: Any) -> bool:
    """Whether every op can be declared."""
    constraints = contents["constraints"]
    for dialect in contents["dialects"].values():
        if [type(dialect[key]) for key in ("complete", "release", "types")] != [bool, int, dict]:
            return False
        for op in dialect["ops"].values():
            for field, value in op.items():
                if not isinstance(value, _FIELDS.get(field, list)):
                    return False
                width = _ROWS.get(field)
                for row in value if width else ():
                    if len(row) != width or (width == 3 and row[1] not in constraints):
                        return False
    is_path = (isinstance(step, str) for root in contents["roots"] for step in root)
    return all(is_path) and all(isinstance(each, dict) for each in constraints.values())
