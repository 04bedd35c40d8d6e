"""Gathers the ops of several runs of `llvm-tblgen` into the text of one dialect file."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Iterable, Mapping
from typing import Any

from mlir_analysis.ods.importing.ops import OpDistiller
from mlir_analysis.ods.importing.records import Record, Records, class_name, text_of
from mlir_analysis.ods.schema import FORMAT, VERSION, Constraint, DialectEntry

_OWN_CLASSES = {"ModuleOp": "builtin.module", "func::FuncOp": "func.func"}


def op_name(records: Records, op: Record) -> str:
    return f"{records.dialect_of(op)}.{op['opName']}"


class Collection:
    def __init__(self) -> None:
        self.dialects: dict[str, DialectEntry] = {}
        self._constraints: dict[str, Constraint] = {}
        self._ops_by_class = dict(_OWN_CLASSES)
        self._namespaces: dict[str, str] = {}

    def has(self, name: str) -> bool:
        return name in self._namespaces

    def add(self, records: Records, ops: Iterable[tuple[Record, tuple[str, int] | None]]) -> None:
        """Add these ops, each with its source. The first definition of a name is kept."""
        distiller = OpDistiller(records, self._key_of)
        for op, source in ops:
            name = op_name(records, op)
            if not self.has(name):
                entry = distiller.distil(op)
                if source:
                    entry["source"] = source
                empty: DialectEntry = {"complete": True, "release": 0, "types": {}, "ops": {}}
                self.dialects.setdefault(records.dialect_of(op), empty)["ops"][name] = entry
                self._namespaces[name] = class_name(text_of(op, "cppNamespace") + "::")
        for op in records.of_class("Op"):
            # An op's class is its record's name, less a prefix such as `Toy_`.
            own = op["!name"].partition("_")[2] if op["!name"].find("_") > 0 else op["!name"]
            full = class_name(f"{text_of(op, 'cppNamespace')}::{own}")
            self._ops_by_class.setdefault(full, op_name(records, op))
        for type_ in records.of_class("TypeDef"):
            dialect = self.dialects.get(records.dialect_of(type_))
            if dialect and (spelling := records.spelling_of(type_)):
                interfaces = (text_of(t, "cppInterfaceName") for t in records.traits_of(type_))
                dialect["types"][spelling] = sorted(set(filter(None, interfaces)))

    def _key_of(self, record: Record, constraint: Constraint) -> str:
        """A record's name. An anonymous one is numbered anew in each run, so it gets a digest."""
        key = record["!superclasses"][-1] if record["!anonymous"] else record["!name"]
        if record["!anonymous"] or self._constraints.get(key, constraint) != constraint:
            key += "-" + hashlib.sha256(json.dumps(constraint).encode()).hexdigest()[:10]
        self._constraints[key] = constraint
        return str(key)

    def _op_of_class(self, written: str, namespace: str) -> str | None:
        """Look a class up as C++ does, from the innermost namespace outwards."""
        scopes = [] if written.startswith("::") else namespace.split("::")[:-1]
        names = ("::".join([*scopes[:n], class_name(written)]) for n in range(len(scopes), -1, -1))
        return next(filter(None, map(self._ops_by_class.get, names)), None)

    def text(self, roots: list[list[str]]) -> str:
        """One op or constraint to a line, in sorted order, so that a change makes a short diff."""
        dialects = {}
        for dialect, entry in self.dialects.items():
            ops = {name: self._with_op_names(name, op) for name, op in entry["ops"].items()}
            dialects[dialect] = _table(
                {
                    "complete": _line(entry["complete"]),
                    "release": _line(entry["release"]),
                    "types": _lines(entry["types"], 4),
                    "ops": _lines(ops, 4),
                },
                3,
            )
        whole = {
            "format": _line(FORMAT),
            "version": _line(VERSION),
            "roots": _line(roots),
            "dialects": _table(dict(sorted(dialects.items())), 2),
            "constraints": _lines(self._constraints, 2),
        }
        return _table(whole, 1) + "\n"

    def _with_op_names(self, name: str, op: Mapping[str, Any]) -> dict[str, Any]:
        """What names a class that no imported file defines is dropped, and so never checked."""
        entry, namespace = dict(op), self._namespaces[name]
        parents = [self._op_of_class(each, namespace) for each in entry.pop("parents", ())]
        if parents and all(parents):
            entry["parents"] = parents
        terminator = self._op_of_class(entry.pop("terminator", ""), namespace)
        if terminator and self.has(terminator):
            entry["terminator"] = terminator
        return entry


def _line(value: object) -> str:
    return json.dumps(value, separators=(",", ":"))


def _lines(table: Mapping[str, object], depth: int) -> str:
    return _table({key: _line(table[key]) for key in sorted(table)}, depth)


def _table(rows: Mapping[str, str], depth: int) -> str:
    lines = ",".join(f"\n{' ' * depth}{_line(key)}: {text}" for key, text in rows.items())
    return f"{{{lines}\n{' ' * (depth - 1)}}}" if rows else "{}"
