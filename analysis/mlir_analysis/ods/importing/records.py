"""The records of one run of `llvm-tblgen --dump-json`, and the C++ classes that they define."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from typing import Any

from mlir_analysis.ods.classes import BUILTIN_CLASSES
from mlir_analysis.ods.importing.cpp import UNKNOWN_CODE, Scope, call, is_expression, translate
from mlir_analysis.ods.schema import Expression

Record = dict[str, Any]
_BUILT_TYPES = {
    "IndexType": "getIndexType",
    "NoneType": "getNoneType",
    "BFloat16Type": "getBF16Type",
}


def derives(record: Record, *classes: str) -> bool:
    return any(name in record["!superclasses"] for name in classes)


def text_of(record: Record, field: str) -> str:
    """A string field, or nothing where it is unset or depends on what is unset."""
    value = record.get(field)
    return value.strip() if isinstance(value, str) else ""


def class_name(text: str) -> str:
    return "".join(text.split()).removeprefix("::").removeprefix("mlir::")


class Records:
    def __init__(self, dump: Mapping[str, Any]) -> None:
        self._dump = dump
        self._classes: dict[str, dict[str, Record]] = defaultdict(dict)  # By last, then full name.
        self.scope = Scope(self._isa, self._instance)
        # A class that several records name takes its meaning from the last of them here.
        for record in self.of_class("DialectType"):
            test = "".join(text_of(self[record["predicate"]], "predExpr").split())
            kind = test.removeprefix("(::llvm::isa<").removesuffix(">($_self))")
            if kind.replace("::", "").isidentifier() and class_name(kind) not in BUILTIN_CLASSES:
                self._add_class(kind, record)
        definitions = [r for r in self.of_class("AttrOrTypeDef") if self.dialect_of(r) != "builtin"]
        for record in definitions:
            if class_name(base := record["cppBaseClassName"]) not in BUILTIN_CLASSES:
                sign = "!" if derives(record, "TypeDef") else "#"
                self._add_class(base, {"!superclasses": ["Base"], "sign": sign})
        for record in self.of_class("EnumAttrInfo"):
            if record["genSpecializedAttr"]:
                self._add_class(record["storageType"], record)
        for record in self.of_class("TypeInterface"):
            self._add_class(f"{record['cppNamespace']}::{record['cppInterfaceName']}", record)
        for record in definitions:
            namespace = self[record["dialect"]]["cppNamespace"]
            self._add_class(f"{namespace}::{record['cppClassName']}", record)

    def __getitem__(self, reference: Mapping[str, Any]) -> Record:
        record: Record = self._dump[reference["def"]]
        return record

    def of_class(self, name: str) -> list[Record]:
        """Other users of TableGen have classes of the same names, which lack ODS's fields."""
        found = (self._dump[each] for each in self._dump["!instanceof"].get(name, ()))
        return [record for record in found if "opDialect" in record or "predicate" in record]

    def dialect_of(self, record: Record) -> str:
        return text_of(self[record.get("opDialect") or record["dialect"]], "name")

    def spelling_of(self, record: Record) -> str | None:
        """`!dialect.name` or `#dialect.name`, for a TypeDef or AttrDef that has a mnemonic."""
        if not derives(record, "AttrOrTypeDef") or not text_of(record, "mnemonic"):
            return None
        sign = "!" if derives(record, "TypeDef") else "#"
        return f"{sign}{self.dialect_of(record)}.{record['mnemonic']}"

    def traits_of(self, record: Record) -> Iterator[Record]:
        """With lists flattened, and with the interfaces that each interface extends."""
        for trait in (self[each] for each in record.get("traits", ())):
            if derives(trait, "TraitList"):
                yield from self.traits_of(trait)
            else:
                yield trait
                yield from self.traits_of({"traits": trait.get("baseInterfaces", ())})

    # C++ classes

    def _add_class(self, name: str, record: Record) -> None:
        name = class_name(name)
        self._classes[name.rpartition("::")[2]][name] = record

    def candidates(self, name: str) -> list[Record]:
        """The dialects' classes that a name may stand for, wherever it was written."""
        if name.strip().startswith(("::mlir::", "mlir::")) and class_name(name) in BUILTIN_CLASSES:
            return []
        name = class_name(name)
        known = self._classes.get(name.rpartition("::")[2], {})
        return [record for full, record in known.items() if f"::{full}".endswith(f"::{name}")]

    def find_class(self, name: str) -> Record | None:
        found = self.candidates(name)
        return found[0] if len(found) == 1 and class_name(name) not in BUILTIN_CLASSES else None

    def is_builtin(self, name: str) -> bool:
        found = (each for each in self.candidates(name) if not derives(each, "TypeInterface"))
        return class_name(name) in BUILTIN_CLASSES and not any(found)

    def _isa(self, value: Expression, name: str) -> Expression:
        if self.is_builtin(name):
            return call("isa", value, class_name(name))
        record = self.find_class(name)
        if record is None:
            # The `quant` dialect's types are written in C++, and many dialects accept them.
            return call("isa", value, "!") if class_name(name).startswith("quant::") else None
        if derives(record, "TypeInterface"):
            return None  # C++ may attach it to any type.
        if derives(record, "EnumAttrInfo"):
            is_wide_enough = call(
                "isSignlessInteger", call("getType", value), width_of(record, self)
            )
            return call("and", call("isa", value, "IntegerAttr"), is_wide_enough)
        sign = record.get("sign", "#" if derives(record, "AttrDef") else "!")
        return call("isa", value, self.spelling_of(record) or sign)

    def _instance(self, name: str) -> Expression:
        if self.is_builtin(name):
            return call(_BUILT_TYPES.get(class_name(name), ""))
        record = self.find_class(name)
        spelling = record and self.spelling_of(record)
        is_lone = record and spelling and not record["parameters"]["args"]
        return call("dialectType", spelling) if is_lone else None

    # Predicates

    def predicate(self, record: Record, getters: Mapping[str, str] = {}) -> Expression:
        if not record.get("predicate"):
            return True
        code = self._code(self[record["predicate"]], ())
        return translate(code, self.scope._replace(getters=getters))

    def undescribed_types(self, predicate: Record) -> Iterator[str]:
        """The names of the types with no summary that a predicate tests for, in its order."""
        if name := self._undescribed.get(predicate["!name"]):
            yield name
        for child in predicate.get("children", ()):
            yield from self.undescribed_types(self[child])

    @cached_property
    def _undescribed(self) -> dict[str, str]:
        return {
            record["predicate"]["def"]: self.spelling_of(record) or record["!name"]
            for record in self.of_class("TypeDef")
            if not text_of(record, "summary")
        }

    def _code(self, predicate: Record, substitutions: Iterable[tuple[str, str]]) -> str:
        """The C++ that mlir-tblgen writes for a predicate, less the parts that we can't parse."""
        if derives(predicate, "CPred"):
            code = text_of(predicate, "predExpr")
            for pattern, replacement in substitutions:
                code = code.replace(pattern, replacement)
        else:
            code = self._combined(predicate, substitutions)
        return code if is_expression(code) else UNKNOWN_CODE

    def _combined(self, predicate: Record, substitutions: Iterable[tuple[str, str]]) -> str:
        if derives(predicate, "SubstLeaves"):
            substitutions = [(predicate["pattern"], predicate["replacement"]), *substitutions]
        parts = [self._code(self[child], substitutions) for child in predicate.get("children", ())]
        if derives(predicate, "And"):
            return f"({' && '.join(parts) or 'true'})"
        if derives(predicate, "Or"):
            return f"({' || '.join(parts) or 'false'})"
        if derives(predicate, "Neg"):
            return f"(!{parts[0]})"
        if derives(predicate, "Concat"):
            prefix, suffix = predicate["prefix"], predicate["suffix"]
            for pattern, replacement in substitutions:
                prefix, suffix = (each.replace(pattern, replacement) for each in (prefix, suffix))
            return f"({prefix}{parts[0]}{suffix})"
        return parts[0] if derives(predicate, "SubstLeaves") else UNKNOWN_CODE


def width_of(enum: Record, records: Records) -> int:
    """The bits of the integer that holds an enum."""
    return int(enum.get("bitwidth") or records[enum["valueType"]]["bitwidth"])
