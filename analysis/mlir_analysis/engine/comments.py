"""Comments that speak to us: settings for one file, suppressions, and announced errors."""

from __future__ import annotations

import re
from dataclasses import replace
from typing import NamedTuple

from mlir_analysis.errors import UserError
from mlir_analysis.findings import Finding, Span
from mlir_analysis.ir.core import Op
from mlir_analysis.passes.framework import parse_pipeline
from mlir_analysis.reader.source import SourceFile
from mlir_analysis.reader.spans import op_span, own_text_spans
from mlir_analysis.rules.catalog import rule_names
from mlir_analysis.rules.validity import VALIDITY_RULES
from mlir_analysis.settings import Settings, Severity, Target
from mlir_analysis.syntax.masking import clean, comments

_KEYWORD = re.compile(r"mlir-analyzer:|expected-error")
_DIRECTIVE = re.compile(r"//+\s*mlir-analyzer:\s*(.*?)\s*$")
_ITEM = re.compile(
    r"ignore\[(?P<rules>[^\]]*)\].*"
    r"|(?P<key>pipeline|target)\s*=\s*(?P<value>(?:[^\s{,]|\{[^}]*\}|,\s*)*)\s*"
)
_EXPECTED = re.compile(
    r"expected-error(?:-re)?\s*(?:@\s*([-+]\s*\d{1,6}|above|below|unknown))?\s*\{\{"
)
_COMMENT_LINES = re.compile(r"(?:[ \t\r]*+(?://[^\n]*+)?\n)*+[ \t]*+")


def mentions_keyword(text: str) -> bool:
    return "mlir-analyzer:" in text or "expected-error" in text


class Suppression(NamedTuple):
    comment: Span
    rules: frozenset[str]


class Comments:
    def __init__(self, text: str) -> None:
        self.overrides: dict[str, str] = {}
        self.suppressions: list[Suppression] = []
        self.announcements: list[tuple[Span, str]] = []  # With where each points.
        self.faults: list[Finding] = []
        self.exist = mentions_keyword(text)
        position = 0
        while self.exist and (keyword := _KEYWORD.search(text, position)):
            start = text.rfind("\n", 0, keyword.start()) + 1
            position = text.find("\n", keyword.end()) + 1 or len(text)
            for comment in comments(text, start, position):
                self._read(
                    Span(comment.start(), comment.start() + len(comment[0].rstrip())), comment[0]
                )

    def _read(self, span: Span, comment: str) -> None:
        self.announcements += [(span, m[1] or "+0") for m in _EXPECTED.finditer(comment)]
        directive = _DIRECTIVE.search(comment)
        rest = directive[1] if directive else ""
        try:
            while rest:
                item = _ITEM.match(rest)
                if item is None:
                    raise UserError(
                        f"expected ignore[RULE], pipeline=... or target=..., not '{rest}'"
                    )
                if item["key"] is None:
                    self.suppressions.append(
                        Suppression(span, rule_names(item["rules"].split(",")))
                    )
                else:
                    (Target.named if item["key"] == "target" else parse_pipeline)(item["value"])
                    self.overrides[item["key"]] = item["value"]
                rest = rest[item.end() :]
        except UserError as error:
            message = f"in an mlir-analyzer comment: {error}"
            self.faults.append(Finding("syntax-error", Severity.ERROR, span, message))

    def apply_to(self, settings: Settings) -> Settings:
        target = Target.named(self.overrides.get("target", settings.target))
        return replace(
            settings, target=target, pipeline=self.overrides.get("pipeline", settings.pipeline)
        )

    def filter(self, source: SourceFile, findings: list[Finding]) -> list[Finding]:
        if not findings or not (self.suppressions or self.announcements):
            return findings
        silenced = {
            (op, rule)
            for comment, rules in self.suppressions
            for op in _ops_on_line(source, _subject_line(source, comment))
            for rule in rules
        }
        lines = {_announced_line(source, *entry) for entry in self.announcements}
        announced = {op for line in lines for op in _ops_on_line(source, line)}

        def is_silenced(finding: Finding) -> bool:
            op = source.statement_at(finding.span.start)
            if (op, finding.code) in silenced:
                return True
            # The real verifier may blame an op where we blame its terminator, or the reverse.
            return (finding.code in VALIDITY_RULES and finding.code != "internal-error") and (
                source.lines.line_of(finding.span.start) in lines
                or op in announced
                or (op.next is None and op.parent in announced)
                or any(b.last in announced for region in op.regions for b in region.blocks)
            )

        return [finding for finding in findings if not is_silenced(finding)]


def _subject_line(source: SourceFile, comment: Span) -> int:
    """The comment's own line if code is on it, else the next line of code."""
    start = source.text.rfind("\n", 0, comment.start) + 1
    skipped = _COMMENT_LINES.match(source.text, start)
    return source.lines.line_of(skipped.end() if skipped else start)


def _announced_line(source: SourceFile, comment: Span, where: str) -> int:
    line = source.lines.line_of(comment.start)
    if where == "below":
        skipped = _COMMENT_LINES.match(source.text, source.lines.line_start(line + 1))
        return source.lines.line_of(skipped.end()) if skipped else line + 1
    if where == "above":
        return next(
            (n for n in range(line - 1, -1, -1) if clean(source.lines.line_text(n)).strip()), 0
        )
    return line if where == "unknown" else max(0, line + int(where.replace(" ", "")))


def _ops_on_line(source: SourceFile, line: int) -> list[Op]:
    """The ops that have some of their own text on it."""
    start = source.lines.line_start(line)
    code = clean(source.lines.line_text(line))
    end = start + len(code.rstrip())
    ops = (source.statement_at(start + word.start()) for word in re.finditer(r"\S+", code[:2000]))
    return [
        op
        for op in dict.fromkeys(ops)
        if op.block is not None
        and (
            op_span(op).start >= start or any(a < end and b >= start for a, b in own_text_spans(op))
        )
    ]
