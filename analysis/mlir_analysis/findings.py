"""What an analysis reports. Offsets count characters of the document's text."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from mlir_analysis.settings import Severity


class Span(NamedTuple):
    start: int
    end: int


class TextEdit(NamedTuple):
    start: int
    end: int
    text: str


class Related(NamedTuple):
    span: Span
    message: str


class Fix(NamedTuple):
    title: str
    edits: tuple[TextEdit, ...]
    safe: bool = True


@dataclass(frozen=True, slots=True)
class Finding:
    code: str
    severity: Severity
    span: Span
    message: str
    related: tuple[Related, ...] = ()
    fixes: tuple[Fix, ...] = ()  # The preferred one first.
    data: Mapping[str, object] = field(default_factory=dict)

    def with_unsafe_fixes(self) -> "Finding":
        return replace(self, fixes=tuple(fix._replace(safe=False) for fix in self.fixes))

    def shifted(self, delta: int, after: int | None = None) -> "Finding":
        """Move every offset, or only those from `after` on, by `delta`."""
        if after is None:
            return self.moved(delta.__add__) if delta else self
        return self.moved(lambda offset: offset + delta if offset >= after else offset)

    def moved(self, new_offset: Callable[[int], int]) -> "Finding":
        new = tuple.__new__  # The named tuples' own constructors are slow.

        def move(start: int, end: int) -> tuple[int, int]:
            return new_offset(start), new_offset(end)

        related = [new(Related, (new(Span, move(*span)), note)) for span, note in self.related]
        fixes = [
            new(Fix, (title, tuple([new(TextEdit, (*move(a, b), s)) for a, b, s in edits]), safe))
            for title, edits, safe in self.fixes
        ]
        span = new(Span, move(*self.span))
        return Finding(
            self.code, self.severity, span, self.message, tuple(related), tuple(fixes), self.data
        )


def in_text_order(findings: Iterable[Finding]) -> list[Finding]:
    return sorted(findings, key=lambda f: (f.span.start, f.code, f.message))


def apply_edits(text: str, edits: Iterable[TextEdit]) -> str:
    """Apply edits that don't overlap. Insertions at one offset keep their order."""
    parts, position = [], 0
    for edit in sorted(edits, key=lambda e: (e.start, e.end)):
        parts += [text[position : edit.start], edit.text]
        position = edit.end
    return "".join(parts) + text[position:]
