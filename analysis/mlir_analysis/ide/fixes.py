"""The findings at a place in the text, and edits that concern many lines."""

from __future__ import annotations

import re
from difflib import SequenceMatcher
from itertools import accumulate

from mlir_analysis.engine.document import Document
from mlir_analysis.findings import Finding, Fix, Span, TextEdit
from mlir_analysis.ide.functions import ops_in
from mlir_analysis.ir.core import Op
from mlir_analysis.reader.source import difference
from mlir_analysis.syntax.masking import comments

_MAX_COMPARED_LINES = 3000  # difflib is quadratic at worst.
# A test's comments may point at lines: `expected-error @+1`, `[[@LINE-2]]`, or a location's number.
_COUNTS_LINES = re.compile(r"expected-(?:error|warning|remark|note)|@LINE|\bRUN:")
_OUR_LIST = re.compile(r"mlir-analyzer:.*?\bignore\[")


def findings_at(document: Document, span: Span) -> list[Finding]:
    """Those on these lines or on the statement there, renewed so that their fixes fit the text."""
    text = document.text
    statement = document.source.statement_at(span.start)
    start = text.rfind("\n", 0, span.start) + 1
    end = text.find("\n", max(span.start, span.end - 1)) % (len(text) + 1)
    if statement.block is not None and not statement.regions:
        start = min(start, statement.start)
    for unit in ops_in(document, Span(start, end)):
        document.settle(only=unit)
    found = [f for f in document.quick_findings() if f.span.start <= end and f.span.end >= start]
    return sorted(found, key=lambda f: not f.span.start <= span.start <= f.span.end)


def statement_near(document: Document, offset: int) -> Op:
    """In a line's indentation, the statement that follows."""
    text = document.text
    while text[offset : offset + 1] in (" ", "\t"):
        offset += 1
    return document.source.statement_at(offset)


def suppression(document: Document, finding: Finding) -> Fix:
    """A comment above the op, or at the end of its line where other comments count lines."""
    line = document.lines.line_of(finding.span.start)
    start, code = document.lines.line_start(line), document.lines.line_text(line)
    if _COUNTS_LINES.search(document.text):
        edit = _trailing_suppression(start, code, finding.code)
    else:
        indent = code[: len(code) - len(code.lstrip(" \t"))]
        is_crlf = "\r\n" in document.text[max(0, start - 2) : start + len(code) + 2]
        comment = f"{indent}// mlir-analyzer: ignore[{finding.code}]"
        edit = TextEdit(start, start, comment + ("\r\n" if is_crlf else "\n"))
    return Fix(f"Suppress {finding.code} for this op", (edit,))


def _trailing_suppression(start: int, line: str, rule: str) -> TextEdit:
    """It goes before any other tool's comment, whose text runs to the end of the line."""
    end = start + len(line.rstrip())
    other = next(iter(comments(line)), None)
    if other is None:
        return TextEdit(end, end, f" // mlir-analyzer: ignore[{rule}]")
    if ours := _OUR_LIST.search(line, other.start()):
        return TextEdit(start + ours.end(), start + ours.end(), f"{rule}, ")
    if "mlir-analyzer:" in other[0]:
        return TextEdit(end, end, f" ignore[{rule}]")
    at = start + other.start()
    return TextEdit(at, at, f"// mlir-analyzer: ignore[{rule}] ")


def edits_between(old: str, new: str) -> list[TextEdit]:
    """Edits of whole lines, which leave the editor's cursor and marks on the others alone."""
    if old == new:
        return []
    start, end, _ = difference(old, new)
    start, end = old.rfind("\n", 0, start) + 1, old.find("\n", end) + 1 or len(old)
    before, after = _lines(old[start:end]), _lines(new[start : len(new) - len(old) + end])
    if len(before) == len(after):
        changed = [(n, n + 1, n, n + 1) for n, line in enumerate(before) if line != after[n]]
    elif len(before) <= _MAX_COMPARED_LINES:
        changed = [
            c[1:] for c in SequenceMatcher(None, before, after).get_opcodes() if c[0] != "equal"
        ]
    else:
        changed = [(0, len(before), 0, len(after))]
    offsets = list(accumulate(map(len, before), initial=start))
    return [TextEdit(offsets[a], offsets[b], "".join(after[c:d])) for a, b, c, d in changed]


def _lines(text: str) -> list[str]:
    *whole, last = text.split("\n")
    return [f"{line}\n" for line in whole] + [last] * bool(last)
