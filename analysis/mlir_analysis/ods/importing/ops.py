"""Distils the record of one op."""

from __future__ import annotations

import re
import textwrap
from collections import defaultdict
from collections.abc import Callable
from typing import Any, cast

from mlir_analysis.ods.importing import constraints
from mlir_analysis.ods.importing.cpp import translate
from mlir_analysis.ods.importing.records import Record, Records, derives, text_of
from mlir_analysis.ods.schema import Constraint, OpEntry

_EFFECTS = {"Read": "reads", "Write": "writes", "Free": "frees", "Allocate": "allocates"}
_DESTINATIONS = re.compile(r"getDpsInitsMutable\(\)\s*\{\s*return\s+(get\w+)Mutable\(\);")
_OUTS = re.compile(r"`outs`\s*(?:``\s*)?`\(`\s*\$(\w+)\^?\s*`[:)]`")
_DEFAULT_DIALECT = re.compile(r'getDefaultDialect\(\)\s*\{\s*return\s+"(\w+)"')
_TEMPLATE_TRAIT = re.compile(r"(HasParent|SingleBlockImplicitTerminator)<(.*)>::Impl", re.DOTALL)
_STANDARD = re.compile(r"(?:::)?mlir::(?:OpTrait::)?")


class OpDistiller:
    """`key_of` files a constraint under a suggested name, and gives its key."""

    def __init__(self, records: Records, key_of: Callable[[Record, Constraint], str]) -> None:
        self._records = records
        self._key_of = key_of
        self._keys: dict[str, str] = {}

    def distil(self, op: Record) -> OpEntry:
        """`parents` and `terminator` hold C++ names, which another file may have to explain."""
        entry: dict[str, Any] = defaultdict(list)
        entry["summary"] = " ".join(text_of(op, "summary").split())
        entry["description"] = _first_paragraph(op.get("description"))
        effects: dict[str, list[str]] = defaultdict(list)
        implied = set()  # The attributes that give the lengths of lists of lists.
        for field in ("arguments", "results"):
            for index, (reference, name) in enumerate(op[field]["args"]):
                name = name or f"{field[:-1]}{index}"
                record = self._records[reference]
                for decorator in record.get("decorators", ()):
                    if effect := self._effect(self._records[decorator]):
                        effects[effect].append(name)
                if derives(record, "OpVariable"):
                    record = self._records[record["constraint"]]
                is_value = derives(record, "TypeConstraint")
                role = "results" if field == "results" else "operands" if is_value else "attributes"
                entry[role].append((name, self._constraint(record), _arity(record)))
                implied.add(text_of(record, "segmentAttrName"))
        entry["attributes"] = [
            (name, key, "?" if name in implied else arity)
            for name, key, arity in entry["attributes"]
        ]
        for field in ("regions", "successors"):
            for index, (reference, name) in enumerate(op[field]["args"]):
                is_variadic = derives(
                    self._records[reference], "VariadicRegion", "VariadicSuccessor"
                )
                entry[field].append((name or f"{field[:-1]}{index}", "*" * is_variadic))
        regions = (self._records[reference] for reference, _ in op["regions"]["args"])
        entry["most_blocks"] = {
            name: record["blocks"]
            for (name, _), record in zip(entry["regions"], regions, strict=True)
            if derives(record, "SizedRegion") and "blocks" in record
        }
        code = text_of(op, "extraClassDeclaration") + text_of(op, "extraClassDefinition")
        entry["format"] = _one_line(text_of(op, "assemblyFormat")) or _usual_format(code, entry)
        if "parseProperties" in code:
            entry["format"] = entry["format"].replace("prop-dict", "custom<Properties>(prop-dict)")
        getters = {_getter(name): name for name, *_ in entry["operands"] + entry["results"]}
        for trait in self._records.traits_of(op):
            if derives(trait, "PredTrait"):
                self._add_predicate(entry, trait, getters)
            else:
                self._add_trait(entry, trait, effects)
        entry["traits"] = sorted(set(entry["traits"]))
        entry["effects"] = dict(effects)
        if "DestinationStyleOpInterface" in entry["traits"]:
            in_code, in_format = _DESTINATIONS.search(code), _OUTS.search(entry["format"])
            group = getters.get(in_code[1]) if in_code else in_format and in_format[1]
            entry["destinations"] = group
        if default := _DEFAULT_DIALECT.search(code):
            entry["default_dialect"] = default[1]
        return cast(OpEntry, {field: value for field, value in entry.items() if value})

    def _constraint(self, record: Record) -> str:
        while derives(record, "Variadic", "Optional"):
            record = self._records[record["baseType"]]
        name = record["!name"]
        if name not in self._keys:
            if derives(record, "TypeConstraint"):
                constraint = constraints.of_value(self._records, record)
            elif derives(record, "AttrConstraint"):
                constraint = constraints.of_attribute(self._records, record)
            else:
                constraint = constraints.of_property(record)
            self._keys[name] = self._key_of(record, constraint)
        return self._keys[name]

    def _effect(self, record: Record) -> str | None:
        if not derives(record, "MemoryEffect"):
            return None
        kind = _EFFECTS.get(record["effect"].rpartition("::")[2], "unknown")
        return kind if record["resource"].endswith("::DefaultResource") else "unknown"

    def _add_predicate(self, entry: dict[str, Any], trait: Record, getters: dict[str, str]) -> None:
        if derives(trait, "AllTypesMatch"):
            entry["same_types"].append(trait["values"])
            return
        if derives(trait, "TypesMatchWith"):
            function = translate(trait["transformer"], self._records.scope)
            entry["derived_types"].append((trait["rhs"], trait["lhs"], function))
        if (check := self._records.predicate(trait, getters)) not in (None, True):
            entry["checks"].append((" ".join(text_of(trait, "summary").split()), check))

    def _add_trait(
        self, entry: dict[str, Any], trait: Record, effects: dict[str, list[str]]
    ) -> None:
        name = text_of(trait, "cppInterfaceName") or text_of(trait, "trait")
        if derives(trait, "MemoryEffects"):
            name = "MemoryEffects" if trait["effects"] else "NoMemoryEffect"
            if trait["effects"]:  # They are tied to no operand, and so may touch any memory.
                effects["unknown"] = []
        elif template := _TEMPLATE_TRAIT.fullmatch(name):
            classes = [each.strip() for each in template[2].split(",")]
            if template[1] == "HasParent":
                entry["parents"] = classes
            else:
                entry["terminator"] = classes[0]
            name = template[1]
        else:
            # A project's trait keeps its namespace, and so is never taken for one of MLIR's.
            namespace = text_of(trait, "cppNamespace")
            name = f"{namespace}::{name}" if namespace and not name.startswith("::") else name
            name = _STANDARD.sub("", name.partition("<")[0], count=1).removeprefix("::")
        entry["traits"] += [name] if name else []


def _arity(record: Record) -> str:
    if derives(record, "TypeConstraint"):
        if derives(record, "Variadic"):
            return "**" if derives(record, "VariadicOfVariadic") else "*"
        return "?" * derives(record, "Optional")
    is_attribute = derives(record, "AttrConstraint")
    return "?" * bool(not is_attribute or record.get("isOptional") or record.get("defaultValue"))


def _getter(name: str) -> str:
    return "get" + "".join(word[:1].upper() + word[1:] for word in name.split("_"))


def _one_line(format_: str) -> str:
    """Without the literals that only place spaces."""
    words = re.findall(r'`[^`]*`|"(?:[^"\\]|\\.)*"|[^`"]+', format_)
    return " ".join("".join(" " if w in ("``", "` `", "`\\n`") else w for w in words).split())


def _usual_format(code: str, entry: dict[str, Any]) -> str:
    """The format that a C++ parser follows, where the record shows that it is a well-known one."""
    if "return parseDefaultTorchOp(" in code:
        operands, results = bool(entry["operands"]), bool(entry["results"])
        listed = " `,` ".join(f"${name}" for name, *_ in entry["operands"])
        types = ["type(operands)"] * operands + ["type(results)"] * results
        return f"{listed} attr-dict `:` {' `->` '.join(types)}".strip()
    return ""


def _first_paragraph(description: object) -> str:
    text = textwrap.dedent(description).strip() if isinstance(description, str) else ""
    return " ".join(re.split(r"\n\s*\n|```", text)[0].split())
