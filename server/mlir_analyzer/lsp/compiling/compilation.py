"""A compile's findings and cures as places in the editor's text, which follow its edits."""

from __future__ import annotations

import os
import re
import shlex
from collections.abc import Iterable

from mlir_analysis.findings import Finding, Fix, Related, Span, TextEdit
from mlir_analysis.history.blame import Cure
from mlir_analysis.history.printed import Position
from mlir_analysis.syntax.lines import LineIndex
from mlir_analysis.syntax.run_lines import read_run_lines
from mlir_analyzer.lsp.compiling.job import Explained, Job, Report

_MAX_MARKED = 200  # Characters of a line.


class Compilation:
    """`text` is what was compiled."""

    def __init__(self, job: Job, report: Report, text: str) -> None:
        self.job, self.report = job, report
        placer = _Placer(job, report.program, text)
        # By index into the report's findings. An edit to one, or to its cure, takes it away.
        self.findings = dict(enumerate(map(placer.finding, report.findings)))
        self.origin = placer.lines.line_start(job.run_line or 0)  # Of the RUN line, or 0.

    def follow_edit(self, start: int, end: int, text: str) -> None:
        def is_touched(finding: Finding) -> bool:
            edits = (edit[:2] for fix in finding.fixes for edit in fix.edits)
            return any(start <= high and end >= low for low, high in edits) or any(
                start < high and end > low
                for low, high in (finding.span, *(each.span for each in finding.related))
            )

        delta = len(text) - (end - start)
        self.findings = {
            index: finding.shifted(delta, after=end)
            for index, finding in self.findings.items()
            if not is_touched(finding)
        }
        if self.job.run_line is not None:
            self.origin = self.origin + delta if end <= self.origin else min(self.origin, start)


class _Placer:
    def __init__(self, job: Job, program: str, text: str) -> None:
        self._job, self._program, self.lines = job, program, LineIndex(text)

    def finding(self, found: Explained) -> Finding:
        span, message = self._span(found.source), f"{self._program}: {found.message}"
        if span is None:
            span = self._rest_of_line(self._job.run_line or 0, 0)
            message += f", at {found.source}" if found.source else ""
        related = [Related(at, note) for place, note in found.related if (at := self._span(place))]
        fixes = []
        for cure in found.cures:
            if fix := self._fix(cure):
                fixes.append(fix)
            else:
                message += f"\nIt compiles with {shlex.join(cure.flags) or 'this'}: {cure.title}"
        return Finding(
            found.code, found.severity, span, message, tuple(related), tuple(fixes), found.data
        )

    def _is_here(self, file: str) -> bool:
        return os.path.realpath(file) == os.path.realpath(self._job.file)

    def _span(self, position: Position | None) -> Span | None:
        if position is None or not self._is_here(position.file):
            return None
        # A compiler counts columns in bytes.
        start = self.lines.line_start(position.line - 1)
        before = self.lines.text[start : start + position.column - 1].encode(errors="replace")
        column = len(before[: position.column - 1].decode(errors="ignore"))
        return self._rest_of_line(position.line - 1, column)

    def _rest_of_line(self, line: int, column: int) -> Span:
        first = self.lines.line_start(line)
        text = self.lines.text[first : first + column + _MAX_MARKED].partition("\n")[0].rstrip()
        return Span(first + min(column, len(text)), first + len(text))

    def _fix(self, cure: Cure) -> Fix | None:
        """None unless all of the cure can be written into this file."""
        edits = list(self._flag_edits(cure.flags))
        if len(edits) < len(cure.flags) or not all(self._is_here(e.file) for e in cure.edits):
            return None
        for edit in cure.edits:
            start = self.lines.line_start(edit.line - 1) + edit.column - 1
            end = self.lines.line_start(edit.end_line - 1) + edit.end_column - 1
            edits.append(TextEdit(start, end, edit.text))
        return Fix(cure.title, tuple(edits), safe=False)

    def _flag_edits(self, flags: Iterable[str]) -> Iterable[TextEdit]:
        """Put each flag into the RUN line, in place of any of the same name."""
        text = self.lines.text
        run = next((r for r in read_run_lines(text) if r.line == self._job.run_line), None)
        commands = [c for c in run.commands if self._program.startswith(c.program)] if run else []
        if len(commands) != 1:
            return
        (command,) = commands
        start, end = (self.lines.line_start(n) for n in (command.lines[0], command.lines[-1] + 1))
        program = re.compile(rf"{re.escape(command.words[0])}(?=\s)").search(text, start, end)
        if program is None:
            return  # A substitution supplies the command.
        for flag in flags:
            name, written = flag.partition("=")[0].lstrip("-"), shlex.quote(flag)
            same = re.compile(rf"(?<=\s)--?{re.escape(name)}=[\w.,-]*(?=\s|\Z)")
            if command.flag(name) is None:
                yield TextEdit(program.end(), program.end(), f" {written}")
            elif old := same.search(text, program.end(), end):
                yield TextEdit(*old.span(), written)
