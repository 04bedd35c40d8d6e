"""Comments that speak to us: settings for one file, suppressions, and announced errors."""

from __future__ import annotations

import re
from bisect import bisect_left
from dataclasses import replace
from typing import NamedTuple

from mlir_analysis.engine.announcements import Announced, Announcement, announcements_in
from mlir_analysis.engine.placed import Placed
from mlir_analysis.errors import UserError
from mlir_analysis.findings import Finding, Span
from mlir_analysis.passes.framework import parse_pipeline
from mlir_analysis.reader.section import Section
from mlir_analysis.reader.source import SourceFile
from mlir_analysis.reader.spans import op_span
from mlir_analysis.rules.catalog import rule_names
from mlir_analysis.rules.validity import VALIDITY_RULES
from mlir_analysis.settings import Settings, Severity, Target
from mlir_analysis.syntax.masking import COMMENT_LINES, comments
from mlir_analysis.syntax.run_lines import EXPECTED_ERROR

_KEYWORD = re.compile(f"mlir-analyzer:|{EXPECTED_ERROR}")
_DIRECTIVE = re.compile(r"//+\s*mlir-analyzer:\s*(.*?)\s*$")
_ITEM = re.compile(
    r"ignore\[(?P<rules>[^\]]*)\].*"
    r"|(?P<key>pipeline|target)\s*=\s*(?P<value>(?:[^\s{,]|\{[^}]*\}|,\s*)*)\s*"
)


def mentions_keyword(text: str) -> bool:
    return "mlir-analyzer:" in text or EXPECTED_ERROR in text


class Suppression(NamedTuple):
    comment: Span
    rules: frozenset[str]


class Comments:
    def __init__(self, text: str) -> None:
        self.overrides: dict[str, str] = {}
        self.suppressions: list[Suppression] = []
        self.announcements: list[Announcement] = []
        self.faults: list[Finding] = []
        position, exist = 0, mentions_keyword(text)
        while exist and (keyword := _KEYWORD.search(text, position)):
            start = text.rfind("\n", 0, keyword.start()) + 1
            position = text.find("\n", keyword.end()) + 1 or len(text)
            for comment in comments(text, start, position):
                self._read(
                    Span(comment.start(), comment.start() + len(comment[0].rstrip())), comment[0]
                )

    def _read(self, span: Span, comment: str) -> None:
        self.announcements += announcements_in(comment, span)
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
        is_implied = settings.target_is_implied and "target" not in self.overrides
        return replace(
            settings,
            target=target,
            target_is_implied=is_implied,
            pipeline=self.overrides.get("pipeline", settings.pipeline),
        )

    def follow_edit(self, offset: int, delta: int) -> None:
        """Move the comments below an edit that touched none of them."""

        def moved(span: Span) -> Span:
            return Span(span.start + delta, span.end + delta) if span.start >= offset else span

        self.suppressions = [Suppression(moved(span), rules) for span, rules in self.suppressions]
        self.announcements = [Announcement(moved(a.comment), *a[1:]) for a in self.announcements]
        self.faults = [fault.shifted(delta, after=offset) for fault in self.faults]

    def filter(self, source: SourceFile, findings: list[Placed]) -> list[Placed]:
        if findings and self.suppressions:
            silenced = {
                (op, rule)
                for comment, rules in self.suppressions
                for op in source.ops_on_line(_subject_line(source, comment))
                for rule in rules
            }
            named = {rule for _, rule in silenced}
            findings = [
                f
                for f in findings
                if f.code not in named or (source.statement_at(f.offset), f.code) not in silenced
            ]
        if not self.announcements:
            return findings
        by_section: dict[Section, Announced] = {}

        def is_announced(finding: Placed) -> bool:
            if finding.code not in VALIDITY_RULES or finding.code == "internal-error":
                return False
            section = source.section_at(finding.offset)
            if section not in by_section:
                by_section[section] = Announced(source, self._announcements_of(section))
            return by_section[section].covers(finding)

        return [finding for finding in findings if not is_announced(finding)]

    def _announcements_of(self, section: Section) -> list[Announcement]:
        first, last = (
            bisect_left(self.announcements, offset, key=lambda each: each.comment.start)
            for offset in op_span(section.root)
        )
        return self.announcements[first:last]


def _subject_line(source: SourceFile, comment: Span) -> int:
    """The comment's own line if code is on it, else the next line of code."""
    start = source.text.rfind("\n", 0, comment.start) + 1
    skipped = COMMENT_LINES.match(source.text, start)
    return source.lines.line_of(skipped.end() if skipped else start)
