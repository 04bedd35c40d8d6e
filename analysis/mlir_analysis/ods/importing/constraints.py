"""Distils the constraint on one operand, result, attribute or property."""

import re

from mlir_analysis.ods.classes import BUILTIN_CLASSES
from mlir_analysis.ods.importing.cpp import translate
from mlir_analysis.ods.importing.records import Record, Records, class_name, derives, text_of
from mlir_analysis.ods.schema import Constraint, Expression

_DENSE_ARRAY = re.compile(r"Dense(Bool|I\d+|F\d+)ArrayAttr")
_ANGLED = re.compile(r"(?:``\s*)?`<`.*`>`", re.DOTALL)
_BLANK = re.compile(r"(?:^|(?<= o[fr] ))(?= or | values|$)")  # An empty summary within another.
_ONE_PARAMETER = re.compile(r"(`<`)?\$\w+(?(1)`>`)")


def of_value(records: Records, record: Record) -> Constraint:
    constraint = _common(records, record)
    if (built := _built_type(records, record)) is not None:
        constraint["type"] = built
    kind = text_of(record, "cppType") or text_of(record, "cppClassName") or "::mlir::Type"
    found = records.find_class(kind)
    mentioned = re.findall(r"[\w:]+", kind)
    if found and (spelling := records.spelling_of(found)):
        constraint.update({"name": spelling, "syntax": _own_syntax(found)})
    elif not (found and derives(found, "TypeInterface")) and not any(
        map(records.is_builtin, mentioned)
    ):
        constraint["syntax"] = (
            "own"  # The class may have a parser that gives `i32` its own meaning.
        )
    return constraint


def of_attribute(records: Records, record: Record) -> Constraint:
    constraint = _common(records, record)
    base = record
    while base.get("baseAttr"):
        base = records[base["baseAttr"]]
    if base.get("valueType") and (type_ := _built_type(records, records[base["valueType"]])):
        constraint["type"] = type_
    kind = text_of(record, "storageType") or "::mlir::Attribute"
    found = records.find_class(kind)
    if base["!name"] in ("SymbolNameAttr", "UnitAttr"):
        constraint["syntax"] = "unit" if base["!name"] == "UnitAttr" else "symbol"
    elif derives(base, "EnumAttrInfo"):
        constraint.update(_cases(records, base))
        constraint["syntax"] = "keyword"
    elif found and (spelling := records.spelling_of(found)):
        constraint.update({"name": spelling, "syntax": _own_syntax(found)})
        format_ = "".join(text_of(found, "assemblyFormat").replace("``", "").split())
        if derives(found, "EnumAttr") and (lone := _ONE_PARAMETER.fullmatch(format_)):
            constraint.update(_cases(records, records[found["enum"]]))
            constraint["syntax"] = "angle" if lone[1] else "keyword"
    elif array := _DENSE_ARRAY.fullmatch(class_name(kind)):
        constraint.update({"syntax": "list", "element": array[1].lower().replace("bool", "i1")})
    elif class_name(kind) not in (*BUILTIN_CLASSES, "TypedAttr"):
        constraint["syntax"] = "own"
    return constraint


def of_property(record: Record) -> Constraint:
    """A property is stored in C++, and so we have no value to check."""
    is_unit = record["!name"] in ("UnitProp", "UnitProperty")
    return {"summary": text_of(record, "summary"), "syntax": "unit" if is_unit else "own"}


def _common(records: Records, record: Record) -> Constraint:
    constraint: Constraint = {"summary": " ".join(_summary(records, record).split())}
    if (check := records.predicate(record)) not in (None, True):
        constraint["check"] = check
    return constraint


def _summary(records: Records, record: Record) -> str:
    """ODS builds a summary from those of its parts, which leaves a gap where a type has none."""
    if not text_of(record, "summary"):
        return records.spelling_of(record) or ("" if record["!anonymous"] else record["!name"])
    summary: str = record["summary"]
    gaps = len(_BLANK.findall(summary))
    if not gaps or not record.get("predicate"):
        return summary
    names = list(records.undescribed_types(records[record["predicate"]]))
    if len(names) != gaps:
        names = [names[0] if len(set(names)) == 1 else "another type"] * gaps
    return _BLANK.sub(lambda _: names.pop(0), summary)


def _built_type(records: Records, record: Record) -> Expression:
    code = text_of(record, "builderCall")
    return translate(code, records.scope) if code else None


def _own_syntax(definition: Record) -> str:
    return "angle" if _ANGLED.fullmatch(text_of(definition, "assemblyFormat")) else "own"


def _cases(records: Records, enum: Record) -> Constraint:
    cases = {case["str"]: case["value"] for case in map(records.__getitem__, enum["enumerants"])}
    is_flags = derives(enum, "BitEnumAttr", "BitEnumBase")
    return {"cases": cases, "flags": True} if is_flags else {"cases": cases}
