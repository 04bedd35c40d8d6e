"""Applies fixes until none is left."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

from mlir_analysis.engine.document import Document
from mlir_analysis.findings import Finding, Fix, apply_edits
from mlir_analysis.settings import Settings

MAX_ROUNDS = 50


class Fixed(NamedTuple):
    document: Document  # Of the resulting text.
    applied: Counter[str]  # By rule.
    refusal: str | None = None  # Why the text was left as it was.

    @property
    def text(self) -> str:
        return self.document.text


def applicable_fix(finding: Finding, unsafe: bool) -> Fix | None:
    return next((fix for fix in finding.fixes if fix.edits and (fix.safe or unsafe)), None)


def independent_fixes(findings: Iterable[Finding], unsafe: bool) -> list[tuple[str, Fix]]:
    """Fixes, with their rules, of which none reaches into the stretch that another spans."""
    chosen: list[tuple[str, Fix]] = []
    taken: list[tuple[int, int]] = []
    for finding in findings:
        if fix := applicable_fix(finding, unsafe):
            start, end = min(e.start for e in fix.edits), max(e.end for e in fix.edits)
            at = bisect_left(taken, (start, end))
            if all(b < start or a > end for a, b in taken[max(0, at - 1) : at + 1]):
                taken.insert(at, (start, end))
                chosen.append((finding.code, fix))
    return chosen


def fix_text(text: str, settings: Settings, unsafe: bool = False) -> Fixed:
    return fix_document(Document(text, settings), unsafe)


def fix_document(original: Document, unsafe: bool = False) -> Fixed:
    """The original is never edited, and is the result if fixing would add an error."""
    document, settings = original, original.settings
    applied: Counter[str] = Counter()
    for _ in range(MAX_ROUNDS):
        fixes = independent_fixes(document.findings(), unsafe)
        if not fixes:
            break
        applied.update(rule for rule, _ in fixes)
        edits = [edit for _, fix in fixes for edit in fix.edits]
        document = Document(apply_edits(document.text, edits), settings)
    else:
        return Fixed(original, Counter(), f"the fixes did not settle in {MAX_ROUNDS} rounds")
    if applied and (errors := document.errors()):
        before = Counter(finding.code for finding in original.errors())
        if new := Counter(finding.code for finding in errors) - before:
            message = next(f.message for f in errors if f.code in new)
            return Fixed(original, Counter(), f"the fixes would cause an error: {message}")
    return Fixed(document, applied)
