"""Findings for programs: JSON, SARIF and GitHub annotations."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any
from urllib.parse import quote

from mlir_analysis.rules.catalog import all_rules
from mlir_analysis.settings import Severity
from mlir_analyzer import __version__
from mlir_analyzer.cli.terminal import printable
from mlir_analyzer.report.located import Located, Place, preferred_fix

Json = dict[str, Any]


def json_finding(finding: Located) -> Json:
    fix = preferred_fix(finding)
    return {
        "file": finding.file,
        **finding.place._asdict(),
        "code": finding.code,
        "severity": finding.severity,
        "message": finding.message,
        "related": [{**note.place._asdict(), "message": note.message} for note in finding.related],
        "fix": fix
        and {
            "title": fix.title,
            "applicability": "safe" if fix.safe else "unsafe",
            "edits": [{**place._asdict(), "text": text} for place, text in fix.edits],
        },
        "data": finding.data,
    }


def as_json(findings: Sequence[Located]) -> str:
    """One finding on each line."""
    rows = ",\n".join(f"  {json.dumps(json_finding(finding))}" for finding in findings)
    return f"[\n{rows}\n]\n" if findings else "[]\n"


def as_github(findings: Sequence[Located]) -> str:
    def data(text: str) -> str:
        return printable(text.replace("%", "%25").replace("\r", "%0D").replace("\n", "%0A"))

    def value(text: object) -> str:
        return data(str(text)).replace(":", "%3A").replace(",", "%2C")

    rows = []
    for finding in findings:
        line, column, end_line, end_column = finding.place
        fields: Json = {"title": f"mlir-analyzer ({finding.code})", "file": finding.file}
        fields |= {"line": line, "endLine": end_line}
        # GitHub rejects columns on an annotation of several lines.
        fields |= {"col": column, "endColumn": end_column} if line == end_line else {}
        notes = [f"line {note.place.line}: {note.message}" for note in finding.related]
        level = finding.severity if finding.severity in ("error", "warning") else "notice"
        properties = ",".join(f"{key}={value(item)}" for key, item in fields.items())
        message = data("\n".join([finding.message, *notes]))
        rows.append(f"::{level} {properties}::{message}\n")
    return "".join(rows)


def _level(severity: Severity) -> str:
    return severity if severity in (Severity.ERROR, Severity.WARNING) else "note"


def _message(text: str) -> Json:
    """Brackets would start a link, and braces a placeholder."""
    for special, escaped in ("\\", "\\\\"), ("[", "\\["), ("]", "\\]"), ("{", "{{"), ("}", "}}"):
        text = text.replace(special, escaped)
    return {"text": printable(text)}


def _artifact(file: str) -> Json:
    path = Path(file)
    return {"uri": path.as_uri() if path.is_absolute() else quote(os.fsencode(path.as_posix()))}


def _region(place: Place) -> Json:
    return dict(zip(("startLine", "startColumn", "endLine", "endColumn"), place, strict=True))


def _location(file: str, place: Place) -> Json:
    return {"physicalLocation": {"artifactLocation": _artifact(file), "region": _region(place)}}


def _result(finding: Located, rule_index: int) -> Json:
    related = [
        {"id": index, **_location(finding.file, note.place), "message": _message(note.message)}
        for index, note in enumerate(finding.related)
    ]
    fixes = [
        {
            "description": _message(fix.title),
            "artifactChanges": [
                {
                    "artifactLocation": _artifact(finding.file),
                    "replacements": [
                        {"deletedRegion": _region(place), "insertedContent": {"text": text}}
                        for place, text in fix.edits
                    ],
                }
            ],
            "properties": {"applicability": "safe" if fix.safe else "unsafe"},
        }
        for fix in finding.fixes
    ]
    return {
        "ruleId": finding.code,
        "ruleIndex": rule_index,
        "level": _level(finding.severity),
        "message": _message(finding.message),
        "locations": [_location(finding.file, finding.place)],
        "relatedLocations": related,
        "fixes": fixes,
        "properties": finding.data,
    }


def _prose_of(page: str) -> str:
    """A rule's page on one line, without its examples, tables and headings."""
    return " ".join(re.sub(r"(?ms)^```.*?^```|^[|#][^\n]*", "", page).split())


def as_sarif(findings: Sequence[Located]) -> str:
    names = list(all_rules())
    rules = [
        {
            "id": rule.name,
            "shortDescription": _message(rule.summary),
            "fullDescription": _message(_prose_of(rule.page)),
            "help": {**_message(rule.summary), "markdown": rule.page},
            "defaultConfiguration": {"level": _level(rule.severity)},
        }
        for rule in all_rules().values()
    ]
    run = {
        "tool": {"driver": {"name": "mlir-analyzer", "version": __version__, "rules": rules}},
        "columnKind": "unicodeCodePoints",
        "results": [_result(finding, names.index(finding.code)) for finding in findings],
    }
    schema = "https://json.schemastore.org/sarif-2.1.0.json"
    return json.dumps({"$schema": schema, "version": "2.1.0", "runs": [run]}, indent=2) + "\n"
