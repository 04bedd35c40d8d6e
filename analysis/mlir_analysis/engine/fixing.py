"""Applies fixes until none is left."""

import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

from mlir_analysis.engine.document import Document
from mlir_analysis.findings import Finding, Fix, TextEdit, apply_edits
from mlir_analysis.ir.interfaces import symbol_name
from mlir_analysis.settings import Settings

# Rounds that leave fewer fixes to apply are not counted, so any number of them may run.
MAX_FRUITLESS_ROUNDS = 50
_DECLARATION = re.compile(r"\s*%[\w$.-]+ = [^%]*")


class Fixed(NamedTuple):
    document: Document  # Of the resulting text.
    applied: Counter[str]  # By rule.
    refusal: str | None = None  # Why the text was left as it was.
    conflicts: tuple[str, ...] = ()  # The rules whose fixes were left out for undoing each other.

    @property
    def text(self) -> str:
        return self.document.text


class _Subject(NamedTuple):
    """Tells one fix from the others, wherever edits have moved its op."""

    rule: str
    title: str
    symbols: tuple[str | None, ...]
    line: str


def applicable_fix(finding: Finding, unsafe: bool) -> Fix | None:
    return next((fix for fix in finding.fixes if fix.edits and (fix.safe or unsafe)), None)


def _is_declaration(edit: TextEdit) -> bool:
    """Whether it only inserts an op with no operands, which is right whatever is around it."""
    return edit.start == edit.end and bool(_DECLARATION.fullmatch(edit.text))


def independent_fixes(findings: Iterable[Finding], unsafe: bool) -> list[tuple[Finding, Fix]]:
    """Fixes of which none reaches into the stretch that another spans.

    A declaration is no part of that stretch, so many fixes can each add one at a function's entry.
    """
    chosen: list[tuple[Finding, Fix]] = []
    stretches: list[tuple[int, int]] = []
    declarations: list[int] = []

    def is_free(start: int, end: int) -> bool:
        at = bisect_left(stretches, (start, end))
        return all(b < start or a > end for a, b in stretches[max(0, at - 1) : at + 1])

    for finding in findings:
        if fix := applicable_fix(finding, unsafe):
            placed = [edit for edit in fix.edits if not _is_declaration(edit)] or fix.edits
            points = [edit.start for edit in fix.edits if edit not in placed]
            start, end = min(e.start for e in placed), max(e.end for e in placed)
            covers_one = bisect_left(declarations, start) < bisect_left(declarations, end + 1)
            if is_free(start, end) and not covers_one and all(is_free(at, at) for at in points):
                stretches.insert(bisect_left(stretches, (start, end)), (start, end))
                declarations = sorted({*declarations, *points})
                chosen.append((finding, fix))
    return chosen


def fix_text(text: str, settings: Settings, unsafe: bool = False) -> Fixed:
    return fix_document(Document(text, settings), unsafe)


def fix_document(original: Document, unsafe: bool = False) -> Fixed:
    """The original is never edited, and is the result if fixing would add an error.

    Fixes that undo each other are left out, and all others are applied.
    """
    left_out: set[_Subject] = set()
    while not isinstance(outcome := _settle(original, unsafe, left_out), Fixed):
        left_out |= outcome
    if outcome.applied and (errors := outcome.document.errors()):
        before = Counter(finding.code for finding in original.errors())
        if new := Counter(finding.code for finding in errors) - before:
            message = next(f.message for f in errors if f.code in new)
            return Fixed(original, Counter(), f"the fixes would cause an error: {message}")
    return outcome._replace(conflicts=tuple(sorted({subject.rule for subject in left_out})))


def _settle(original: Document, unsafe: bool, left_out: set[_Subject]) -> Fixed | set[_Subject]:
    """Apply rounds of fixes until none is left, or else return those that keep coming back."""
    document = original
    rounds: list[list[_Subject]] = []
    seen: dict[int, int] = {}  # The round that started with each text, by its hash.
    fruitless = last_count = 0
    while True:
        subjects = {
            id(finding): (finding, subject)
            for finding in document.findings()
            if (fix := applicable_fix(finding, unsafe))
            and (subject := _subject(document, finding, fix)) not in left_out
        }
        fixes = independent_fixes((finding for finding, _ in subjects.values()), unsafe)
        if not fixes:
            return Fixed(document, Counter(subject.rule for each in rounds for subject in each))
        fruitless, last_count = fruitless + (len(subjects) >= last_count), len(subjects)
        repeated = seen.setdefault(hash(document.text), len(rounds))
        if repeated < len(rounds):
            return {subject for each in rounds[repeated:] for subject in each}
        if fruitless > MAX_FRUITLESS_ROUNDS:
            rules = {subject.rule for subject in rounds[-1]}
            return {subject for each in rounds for subject in each if subject.rule in rules}
        rounds.append([subjects[id(finding)][1] for finding, _ in fixes])
        text = apply_edits(document.text, [edit for _, fix in fixes for edit in fix.edits])
        if document is original:
            document = Document(text, original.settings)
        else:
            document.replace_text(text)


def _subject(document: Document, finding: Finding, fix: Fix) -> _Subject:
    op = document.source.statement_at(finding.span.start)
    line = document.lines.line_text(document.lines.line_of(finding.span.start))
    return _Subject(finding.code, fix.title, tuple(map(symbol_name, op.ancestors())), line.strip())
