"""The findings and the steps of `blame`, as text and as JSON."""

from __future__ import annotations

import itertools
import shlex
from collections.abc import Iterator
from functools import cache
from typing import cast

from mlir_analysis.engine.memory import Totals
from mlir_analysis.history.blame import Blame, Cure
from mlir_analysis.history.following import SIZE_RULES
from mlir_analysis.history.log import Dump
from mlir_analysis.history.printed import Position
from mlir_analysis.history.snapshot import Quote
from mlir_analysis.history.steps import Step
from mlir_analysis.wording import counted, show_bytes
from mlir_analyzer.cli.terminal import Palette, printable
from mlir_analyzer.compiler.driver import Outcome
from mlir_analyzer.report.text import COLOURS

_WIDTH = 140
_LISTED_SHARES = 6
_DIFF_ROWS = 24
_FIGURES = ("allocations", "copies", "stackBytes", "heapBytes", "copiedBytes")
_COUNTS = {"allocations": "allocation", "copies": "copy"}


def _position_json(position: Position | None) -> dict[str, object] | None:
    return position and position._asdict()


def blame_json(blame: Blame, outcome: Outcome) -> dict[str, object]:
    buffers = [
        {"type": str(share.type), "bytes": share.bytes, "source": _position_json(share.source)}
        for share in blame.shares
    ]
    file, line = outcome.log.place(blame.line) if outcome.command is None else ("", blame.line)
    return {
        "code": blame.code,
        "severity": blame.severity,
        "message": blame.message,
        "function": blame.function,
        "line": line + 1,
        **({"file": file} if file else {}),
        "appears_after": blame.cause,
        "goes_after": blame.cured_by,
        "goes_at_line": blame.gone and blame.gone.line + 1,
        "source": _position_json(blame.source),
        "data": {**blame.data, **({"buffers": buffers} if buffers else {})},
        "cures": [
            {"title": c.title, "flags": c.flags, "edits": [edit._asdict() for edit in c.edits]}
            for c in blame.cures
        ],
        **_run_line_json(outcome),
    }


def _run_line_json(outcome: Outcome) -> dict[str, object]:
    return {} if outcome.run_line is None else {"run_line": outcome.run_line + 1}


def step_json(step: Step, outcome: Outcome, analysed: bool) -> dict[str, object]:
    """As a step of the language server's `showPipeline`, with some more fields."""

    def range_of(line: int) -> dict[str, object]:
        return {"start": {"line": line, "character": 0}, "end": {"line": line + 1, "character": 0}}

    def range_in_source(blame: Blame) -> dict[str, object] | None:
        return blame.source and range_of(blame.source.line - 1)

    is_log = outcome.command is None
    totals, change = (step.totals(), _change(step)) if analysed else (None, None)
    return {
        "name": step.name,
        "flag": step.dump.header.flag,
        "op": step.scope if analysed else None,
        "changed": step.changed if analysed else None,
        "failed": step.failed,
        **(_figures(totals) if totals else dict.fromkeys(_FIGURES)),
        "change": change,
        "range": range_of(step.dump.line) if is_log else None,
        "culprit": next((blame.cause for blame in step.blames if blame.cause), None),
        "stops": [],
        "findings": [
            {
                "range": range_of(blame.line) if is_log else range_in_source(blame),
                "code": blame.code,
                "severity": blame.severity,
                "message": blame.message,
            }
            for blame in step.blames
        ],
        **_run_line_json(outcome),
    }


def _figures(totals: Totals) -> dict[str, int | None]:
    figures = dict(zip(_FIGURES, totals[:5], strict=True))
    return figures | {f"{space}Bytes": size for space, size in totals.other_spaces}


def _both_figures(before: Totals, after: Totals) -> dict[str, tuple[int | None, int | None]]:
    old, new = _figures(before), _figures(after)
    return {name: (old.get(name, 0), new.get(name, 0)) for name in old | new}


def _change(step: Step) -> dict[str, int | None] | None:
    before, after = step.totals_before(), step.totals()
    if before is None or after is None:
        return None
    return {
        name: 0 if old == new else None if old is None or new is None else new - old
        for name, (old, new) in _both_figures(before, after).items()
    }


def _describe_change(before: Totals, after: Totals) -> str:
    words = []
    for name, (old, new) in _both_figures(before, after).items():
        what = "copied" if name == "copiedBytes" else f"of {name.removesuffix('Bytes')}"
        if old == new:
            continue
        if old is None or new is None:
            words.append(f"{show_bytes(old, short=True)} -> {show_bytes(new, short=True)} {what}")
        elif name in _COUNTS:
            words.append("+-"[new < old] + counted(abs(new - old), _COUNTS[name], name))
        else:
            words.append(f"{'+-'[new < old]}{show_bytes(abs(new - old), short=True)} {what}")
    return ", ".join(words)


def step_rows(steps: list[Step], analysed: bool, paint: Palette) -> Iterator[str]:
    """No row has a number or a path, so the rows of two builds can be compared with `diff`."""
    scope = None
    for step in steps:
        if analysed and step.scope != scope:
            scope = step.scope
            yield paint(printable(scope or "(a dump that can't be read)"), "bold")
        flag, effect = step.dump.header.flag or "", "failed" * step.failed
        name = printable(step.name.rpartition("::")[2] + f" ({flag})" * flag.startswith("line-"))
        if analysed and not step.failed:
            before, after = step.totals_before(), step.totals()
            effect = _describe_change(before, after) if before and after else ""
            effect = effect or (
                "changed" if step.changed else "no change" if before else "first dump"
            )
        row = f"  {name:<52} {effect}".rstrip()
        yield paint(row, "dim") if effect == "no change" else row
        for blame in step.blames:
            label = paint(f"{blame.severity}[{blame.code}]", COLOURS[blame.severity])
            yield f"    {label}: {printable(blame.message)}"


class BlameText:
    """`log` is the name under which the user has the log, if they have it."""

    def __init__(self, outcome: Outcome, log: str | None, paint: Palette) -> None:
        self._outcome, self._log, self._paint = outcome, log, paint
        self._source_line = cache(self._read_line)

    def render(self, blame: Blame, with_cures: bool = True) -> str:
        paint = self._paint
        title = paint(f"{blame.severity}[{blame.code}]", "bold", COLOURS[blame.severity])
        rows = [f"{title}: {printable(blame.message)}", *self._places(blame), *self._shares(blame)]
        rows += self._inputs(blame)
        rows += [self._cause(blame), *self._quoted(blame.before, "-", "red")]
        if blame.cause or not (blame.source and self._outcome.command):
            rows += ["    becomes"] * bool(blame.before) + self._quoted(blame.after, "+", "green")
        rows += self._ending(blame)
        rows += (row for cure in blame.cures if with_cures for row in self._cure(cure))
        return "\n".join(filter(None, rows)) + "\n"

    def _log_place(self, line: int) -> str:
        file, line = self._outcome.log.place(line) if self._outcome.command is None else ("", line)
        return f"{file or self._log}:{line + 1}"

    def _named(self, dump: Dump) -> str:
        place = f" ({self._log_place(dump.line)})" if self._log else ""
        return printable(f"{dump.header.when.lower()} {dump.header.pass_name}{place}")

    def _places(self, blame: Blame) -> Iterator[str]:
        places = [str(blame.source)] if blame.source else []
        places += [self._log_place(blame.line)] if self._log else []
        inside = [f"in @{blame.function}"] if blame.function else []
        if places or inside:
            yield printable(f"  --> {', '.join(places + inside)}")
        if blame.source and (text := self._source_line(blame.source.file, blame.source.line)):
            number = self._paint(f"{blame.source.line:>5} |", "bold", "blue")
            yield f"  {number} {_cut(text.strip())}"

    def _read_line(self, file: str, line: int) -> str:
        """A model's constants make lines of many megabytes, so no line is held whole."""
        command = self._outcome.command
        path = command.path(file) if command else None
        if path is None or not path.is_file():
            return ""
        try:
            with open(path, errors="replace") as stream:
                pieces = iter(lambda: stream.readline(1 << 16), "")
                for _ in range(line - 1):
                    next((piece for piece in pieces if piece.endswith("\n")), None)
                return next(pieces, "").rstrip("\n")
        except OSError:
            return ""

    def _shares(self, blame: Blame) -> Iterator[str]:
        shares = blame.shares if len(blame.shares) > 1 and blame.code != "large-vector" else []
        for share in itertools.islice(shares, _LISTED_SHARES):
            where = f", from line {share.source.line}" if share.source else ""
            yield printable(f"  {show_bytes(share.bytes):>18}  {share.type}{where}")
        if len(shares) > _LISTED_SHARES:
            yield f"  {'':>18}  and smaller ones"

    def _inputs(self, blame: Blame) -> Iterator[str]:
        """Those on which a result changes, and the passes that may have changed it."""
        for number, spelled in enumerate(cast(list[str], blame.data.get("inputs", []))):
            yield f"  argument {number} of @{printable(str(blame.data['entry']))}: {_cut(spelled)}"
        if passes := cast(list[str], blame.data.get("passes")):
            yield printable(
                f"  the dumps between {', '.join(passes)} can't be run: {blame.data['reason']}"
            )

    def _cause(self, blame: Blame) -> str:
        cause = blame.cause and self._paint(printable(blame.cause), "bold")
        if blame.code == "compiler-error":
            return f"  raised by {cause}" if cause else ""
        if cause:
            is_sized = blame.code in SIZE_RULES and blame.first is not None
            return f"  {'gets this size from' if is_sized else 'appears after'} {cause}"
        if self._outcome.command or blame.first is None:
            return f"  {self._paint('already in the input', 'bold')}"
        return f"  already in the function's first dump, {self._named(blame.first)}"

    def _quoted(self, quotes: list[Quote], sign: str, colour: str) -> list[str]:
        rows = []
        for line, text, changed in quotes:
            number = f" {self._log_place(line).rpartition(':')[2]:>6} |" if self._log else ""
            row = f"  {sign if changed else ' '}{number} {_cut(text)}"
            rows.append(self._paint(row, colour) if changed else row)
        return rows

    def _ending(self, blame: Blame) -> list[str]:
        if blame.gone and blame.cured_by:
            place = f" (line {blame.gone.line + 1})" if self._log else ""
            return [f"  goes away after {self._paint(printable(blame.cured_by), 'bold')}{place}"]
        if blame.code == "compiler-error" or blame.last is None:
            return []
        if blame.last.header.failed and blame.failed:
            return [printable(f"  refused by {blame.last.header.pass_name}")]
        if self._outcome.command:
            return ["  still there after the last pass"]
        return [f"  still there in the last dump that can be judged, {self._named(blame.last)}"]

    def _cure(self, cure: Cure) -> Iterator[str]:
        yield f"  {self._paint('cure', 'bold', 'green')}: {printable(cure.title)}"
        if cure.flags:
            yield printable(f"      {shlex.join(cure.flags)}")
        rows = cure.diff[:_DIFF_ROWS]
        # Of a long line that changes, the part from just before the change is shown.
        same = _common_start(rows[0][1:], rows[1][1:]) if len(rows) == 2 else 0
        skipped = max(0, same - 40) if max(map(len, rows), default=0) > _WIDTH else 0
        for row in rows:
            shown = f"    {row[0]} {'… ' * bool(skipped)}{_cut(row[1 + skipped :])}"
            yield self._paint(shown, "red" if row[0] == "-" else "green")
        if len(cure.diff) > _DIFF_ROWS:
            yield f"      and {len(cure.diff) - _DIFF_ROWS:,} more lines; --format json has them"


def _cut(text: str) -> str:
    """An op's name is at its start, and its type at its end."""
    half = _WIDTH // 2 - 2
    return printable(text if len(text) <= _WIDTH else f"{text[:half]} … {text[-half:]}")


def _common_start(a: str, b: str) -> int:
    return next((n for n, (x, y) in enumerate(zip(a, b, strict=False)) if x != y), 0)
