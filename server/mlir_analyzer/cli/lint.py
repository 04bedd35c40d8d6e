"""Check files and folders, and fix what can be fixed.

examples:
  mlir-analyzer lint kernels/ --target iree-3
  mlir-analyzer lint kernel.mlir --diff
  mlir-analyzer lint kernel.mlir --pipeline 'tile{sizes=4,4},peel'
  mlir-analyzer lint . --select unbounded-alloca,stack-limit --format github
"""

from __future__ import annotations

import argparse
import gc
import sys
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from mlir_analysis.engine.fixing import fix_document
from mlir_analysis.errors import UserError, describe_fault
from mlir_analysis.settings import Settings, Severity
from mlir_analyzer.cli import common
from mlir_analyzer.cli.diffs import unified_diff
from mlir_analyzer.cli.discovery import Discovery
from mlir_analyzer.cli.terminal import (
    Errors,
    Palette,
    complain,
    plural,
    print_diff,
    print_file,
    unguarded,
)
from mlir_analyzer.cli.workers import Progress, available_cores, findings_in_parallel, map_in_order
from mlir_analyzer.files import STDIN, read_file
from mlir_analyzer.report import machine, text
from mlir_analyzer.report.located import Located, locate, preferred_fix

_FORMATS = {"json": machine.as_json, "sarif": machine.as_sarif}


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("paths", metavar="PATH", nargs="*", default=["."], help="files, folders, or - for stdin")
    common.add_analysis_flags(parser)
    common.add_rule_flags(parser)
    add("--fix", action="store_true", help="apply safe fixes; for -, print the fixed text")
    add("--unsafe-fixes", action="store_true", help="include fixes that may change results")
    add("--diff", action="store_true", help="print what --fix would change, and write nothing")
    add("--format", choices=["text", *_FORMATS, "github"], default="text")
    add("--statistics", action="store_true", help="count the findings of each rule")
    add(
        "--jobs", "-j", type=common.positive, metavar="N", help="files to check at once (all cores)"
    )
    add("--force-exclude", action="store_true", help="apply `exclude` to named files too")
    add("--color", choices=["auto", "always", "never"], default="auto")


class Job(NamedTuple):
    name: str
    settings: Settings
    fix: bool
    unsafe: bool
    diff: bool
    workers: int  # For its own functions.


@dataclass
class Outcome:
    findings: list[Located] = field(default_factory=list)
    fixed: int = 0
    output: bytes = b""  # A diff, or the fixed text of standard input.
    error: str | None = None
    note: str | None = None


def check(job: Job) -> Outcome:
    if job.workers == 1:
        gc.collect(0)  # The collector is off, so free the last file's IR.
    outcome = Outcome()
    try:
        file = read_file(job.name)
        document = common.analyse(file, job.settings)
        if job.fix or job.diff:
            result = fix_document(document, job.unsafe)
            if result.refusal:
                outcome.error = f"{job.name}: not changed, because {result.refusal}"
            if result.conflicts:
                rules = " and ".join(result.conflicts)
                outcome.note = f"{job.name}: some fixes of {rules} undo each other; not applied"
            if job.diff:
                outcome.output = unified_diff(job.name, file.text, result.text)
            elif job.name == STDIN:
                outcome.output = file.encode(result.text)
            elif result.text != file.text:
                file.write(result.text)
            document, outcome.fixed = result.document, result.applied.total()
        if not job.diff:
            found = findings_in_parallel(document, job.workers)
            outcome.findings = [locate(job.name, document.lines, finding) for finding in found]
    except UserError as error:
        outcome.error = str(error)
    except Exception as fault:
        outcome.error = f"{job.name}: {describe_fault(fault)}"
    return outcome


def execute(args: argparse.Namespace) -> int:
    errors = Errors()
    configurations = common.configurations(args)
    names = Discovery(configurations, errors.report).files(args.paths, args.force_exclude)
    workers = args.jobs or available_cores()
    options = args.fix, args.unsafe_fixes, args.diff, workers if len(names) == 1 else 1
    jobs = [Job(name, configurations.for_file(Path(name)), *options) for name in names]
    # Where standard output carries IR or a diff, the report gives way.
    stream = sys.stderr if args.diff or (args.fix and STDIN in names) else sys.stdout
    paint, progress = Palette(stream, args.color), Progress(len(jobs))
    findings: list[Located] = []
    fixed = 0
    try:
        for outcome in map_in_order(check, jobs, 1 if STDIN in names else workers):
            shown = outcome.findings if args.format == "text" and not args.statistics else []
            if shown or outcome.error or outcome.note or outcome.output:
                progress.clear()
                (print_diff if args.diff else print_file)(outcome.output)
                stream.write("".join(text.render(finding, paint) + "\n" for finding in shown))
                sys.stdout.flush()
            if outcome.note:
                complain(outcome.note, "note")
            if outcome.error:
                errors.report(outcome.error)
            findings += outcome.findings
            fixed += outcome.fixed
            progress.advance()
    finally:
        progress.clear()

    if args.diff:
        print(f"Would apply {plural(fixed, 'fix', 'fixes')}.", file=stream)
        return 2 if errors.occurred else int(fixed > 0)
    if args.statistics:
        print(_statistics(findings), end="", file=stream if args.format == "text" else sys.stderr)
    if args.format == "github":
        unguarded(stream).write(machine.as_github(findings))
    elif args.format != "text":
        stream.write(_FORMATS[args.format](findings))
    elif findings or not errors.occurred:
        print(_summary(findings, fixed, len(jobs), args.fix), file=stream)
    is_failure = any(f.severity in (Severity.ERROR, Severity.WARNING) for f in findings)
    return 2 if errors.occurred else int(is_failure)


def _statistics(findings: list[Located]) -> str:
    counts = Counter(finding.code for finding in findings)
    fixable = Counter(f.code for f in findings if any(fix.safe for fix in f.fixes))
    return "".join(
        f"{count:6,}  {code}" + f"  ({fixable[code]:,} fixable)" * bool(fixable[code]) + "\n"
        for code, count in sorted(counts.items(), key=lambda item: (-item[1], item[0]))
    )


def _summary(findings: list[Located], fixed: int, files: int, was_fixing: bool) -> str:
    levels = Counter(finding.severity for finding in findings)
    found = ", ".join(plural(levels[level], level) for level in Severity if levels[level])
    parts = [f"Applied {plural(fixed, 'fix', 'fixes')}."] * bool(fixed)
    parts.append(f"{f'Found {found}' if found else 'No findings'} in {plural(files, 'file')}.")
    safety = Counter(fix.safe for finding in findings if (fix := preferred_fix(finding)))
    if safety[True] and not was_fixing:
        parts.append(f"{safety[True]:,} can be fixed with --fix.")
    if safety[False]:
        parts.append(f"{safety[False]:,} can be fixed with --fix --unsafe-fixes.")
    return " ".join(parts)
