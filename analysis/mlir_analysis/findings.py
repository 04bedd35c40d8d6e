"""What an analysis reports. Offsets count characters of the document's text."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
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

    def shifted(self, delta: int, after: int | None = None) -> "Finding":
        """Move every offset, or only those from `after` on, by `delta`."""

        def move(offset: int) -> int:
            return offset + delta if after is None or offset >= after else offset

        def move_span(span: Span) -> Span:
            return Span(move(span.start), move(span.end))

        def move_fix(fix: Fix) -> Fix:
            edits = (TextEdit(move(e.start), move(e.end), e.text) for e in fix.edits)
            return fix._replace(edits=tuple(edits))

        return Finding(
            self.code,
            self.severity,
            move_span(self.span),
            self.message,
            tuple(Related(move_span(r.span), r.message) for r in self.related),
            tuple(map(move_fix, self.fixes)),
            self.data,
        )


def apply_edits(text: str, edits: Iterable[TextEdit]) -> str:
    """Apply edits that don't overlap. Insertions at one offset keep their order."""
    parts, position = [], 0
    for edit in sorted(edits, key=lambda e: (e.start, e.end)):
        parts += [text[position : edit.start], edit.text]
        position = edit.end
    return "".join(parts) + text[position:]
