"""For a pass-dump log, say at which pass each finding appears, and at which it goes away.

examples:
  iree-compile model.mlir ... --mlir-print-ir-after-all 2> passes.log
  mlir-analyzer blame passes.log --target iree-3
  mlir-opt f.mlir ... --mlir-print-ir-after-all 2>&1 >/dev/null | mlir-analyzer blame -
"""

import argparse
import gc
import json
import sys
from pathlib import Path

from mlir_analysis.engine.blame import Dump, History, Quote, blame
from mlir_analysis.errors import UserError
from mlir_analysis.settings import Severity, Target
from mlir_analyzer.cli import common
from mlir_analyzer.cli.terminal import Palette, plural, printable
from mlir_analyzer.files import stream_lines
from mlir_analyzer.report.text import COLOURS


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("log", metavar="LOG", help="or - for standard input")
    targets = [target.value for target in Target]
    parser.add_argument("--target", choices=targets, help="the toolchain to judge for (any)")
    common.add_rule_flags(parser)
    parser.add_argument("--format", choices=["text", "json"], default="text")


def execute(args: argparse.Namespace) -> int:
    settings = common.configurations(args).for_file(Path(args.log))
    # Collecting once for each dump frees its IR without searching it while it is built.
    gc.disable()
    report = blame(stream_lines(args.log), settings, after_dump=lambda: gc.collect(0))
    if not report.dumps:
        raise UserError(
            f"{args.log}: has no 'IR Dump' headers; "
            "compile with --mlir-print-ir-after-all, and save standard error"
        )
    levels = {
        id(h): settings.severity.get(h.finding.code, h.finding.severity) for h in report.histories
    }
    histories = sorted(report.histories, key=lambda h: list(Severity).index(levels[id(h)]))
    if args.format == "json":
        print(
            json.dumps([_as_json(history, levels[id(history)]) for history in histories], indent=2)
        )
    else:
        for history in histories:
            print(_render(args.log, history, levels[id(history)]))
        print(f"{plural(len(histories), 'finding')} in {plural(len(report.dumps), 'dump')}.")
    return int(any(level in (Severity.ERROR, Severity.WARNING) for level in levels.values()))


def _as_json(history: History, level: Severity) -> dict[str, object]:
    return {
        "code": history.finding.code,
        "severity": level,
        "message": history.finding.message,
        "function": history.function,
        "line": history.line + 1,
        "appears_after": history.cause,
        "goes_after": history.cure,
        "goes_at_line": history.gone and history.gone.line + 1,
    }


def _render(log: str, history: History, level: Severity) -> str:
    paint = Palette(sys.stdout)

    def named(dump: Dump) -> str:
        return printable(
            f"{dump.header.when.lower()} {dump.header.pass_name} (line {dump.line + 1})"
        )

    def quoted(quotes: list[Quote], sign: str, colour: str) -> list[str]:
        rows = (
            f"  {sign if q.changed else ' '} {q.line + 1:>6} | {printable(q.text)}" for q in quotes
        )
        return [
            paint(row, colour) if q.changed else row for row, q in zip(rows, quotes, strict=True)
        ]

    title = paint(f"{level}[{history.finding.code}]", "bold", COLOURS[level])
    rows = [
        f"{title}: {printable(history.finding.message)}",
        printable(f"  --> {log}:{history.line + 1}, in @{history.function}"),
        f"  appears after {paint(printable(history.cause), 'bold')}"
        if history.cause
        else f"  already in the function's first dump, {named(history.first)}",
        *quoted(history.before, "-", "red"),
        *["    becomes"] * bool(history.before),
        *quoted(history.after, "+", "green"),
        f"  goes away after {paint(printable(history.cure), 'bold')} (line {history.gone.line + 1})"
        if history.gone and history.cure
        else f"  still there in the last dump that can be judged, {named(history.last)}",
    ]
    return "\n".join(rows) + "\n"
