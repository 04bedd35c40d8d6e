"""Findings for people, with source excerpts."""

import unicodedata

from mlir_analysis.settings import Severity
from mlir_analyzer.cli.terminal import Palette, printable
from mlir_analyzer.report.located import Excerpt, Located, preferred_fix

COLOURS = {
    Severity.ERROR: "red", Severity.WARNING: "yellow", Severity.INFO: "cyan", Severity.HINT: "cyan",
}  # fmt: skip


def _shown(text: str) -> str:
    return printable(text.replace("\t", "    "))


def _width(text: str) -> int:
    return sum(
        0 if unicodedata.combining(c) else 1 + (unicodedata.east_asian_width(c) in "WF")
        for c in _shown(text)
    )


def render(finding: Located, paint: Palette) -> str:
    colour, (line, column, _, _) = COLOURS[finding.severity], finding.place
    marks: dict[int, list[tuple[Excerpt, str, str | None]]] = {line: [(finding.excerpt, "^", None)]}
    for note in finding.related:
        marks.setdefault(note.place.line, []).append((note.excerpt, "-", note.message))
    margin = len(str(max(marks)))

    def row(number: object, text: str = "") -> str:
        return f"{paint(f'{number:>{margin}} |', 'bold', 'blue')} {text}".rstrip()

    title = paint(f"{finding.severity}[{finding.code}]", "bold", colour)
    rows = [
        f"{title}: {paint(printable(finding.message), 'bold')}",
        f"{' ' * margin}{paint('-->', 'bold', 'blue')} {printable(finding.file)}:{line}:{column}",
        row(""),
    ]
    previous = None
    for number in sorted(marks):
        if previous is not None and number > previous + 1:
            rows.append(paint(f"{'':{margin}} :", "bold", "blue"))
        previous, quoted = number, None
        for (text, start, end), mark, message in marks[number]:
            if text != quoted:
                rows.append(row(number, _shown(quoted := text)))
            under = mark * max(1, _width(text[start:end])) + (
                f" {printable(message)}" if message else ""
            )
            rows.append(
                row(
                    "",
                    " " * _width(text[:start])
                    + paint(under, "bold", "blue" if message else colour),
                )
            )
    if fix := preferred_fix(finding):
        label = "fix" if fix.safe else "unsafe fix"
        rows.append(f"{'':{margin}} = {paint(label, 'bold', 'green')}: {printable(fix.title)}")
    return "\n".join(rows) + "\n"
