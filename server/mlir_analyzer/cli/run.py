"""Compile a function for this CPU and run it, in a child process.

Arguments that no --input gives are random. Exit status: 1 if the program fails.

examples:
  mlir-analyzer run test.mlir --quiet
  mlir-analyzer run kernel.mlir --input 4x4xf32=1 --input @b.npy --output @r.npy
  mlir-analyzer run kernel.mlir --pipeline 'tile{sizes=4,4}' --stats
  mlir-analyzer run kernel.mlir --check-fixes
  mlir-analyzer run buffers.mlir --sanitize
"""

import argparse
import math
import re
import sys
from dataclasses import astuple

from mlir_analyzer.cli.common import add_analysis_flags, add_rule_flags, configurations
from mlir_analyzer.cli.terminal import complain, plural, printable
from mlir_analyzer.files import read_file
from mlir_analyzer.runner.job import FailureKind, Job, Outcome, Stats
from mlir_analyzer.runner.launch import run_job

_DEFAULTS = Job("")


def seconds(text: str) -> float:
    try:
        if 0 <= float(text) < math.inf:
            return float(text)
    except ValueError:
        pass
    raise argparse.ArgumentTypeError(f"'{text}' is not a number of seconds")


def _natural(text: str) -> int:
    if not re.fullmatch(r"[0-9]{1,18}", text):
        raise argparse.ArgumentTypeError(f"'{text}' is not a whole number")
    return int(text)


def _bytes(text: str) -> int:
    match = re.fullmatch(r"([0-9]{1,15})\s*([KMG]?)(?:i?B)?", text, re.IGNORECASE)
    if match is None:
        raise argparse.ArgumentTypeError(f"'{text}' is not a size such as 512M or 4G")
    return min(int(match[1]) << 10 * " KMG".index(match[2].upper() or " "), 1 << 60)


def add_input_flags(parser: argparse._ActionsContainer) -> None:
    add = parser.add_argument
    add(
        "--input",
        action="append",
        default=[],
        metavar="VALUE",
        help="the next argument: 4x4xf32=1, '2xi32=1 2', 4x9xf32=random, 7 or @a.npy",
    )
    add("--seed", type=_natural, default=0, metavar="N", help="for random arguments (0)")
    add(
        "--dynamic-size",
        type=_natural,
        default=_DEFAULTS.dynamic_size,
        metavar="N",
        help="the size of each ? in a random argument (%(default)s)",
    )


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("file", metavar="FILE", help="or - for standard input")
    add("--entry", metavar="NAME", help="the function to run (main, or the only public one)")
    add_input_flags(parser)
    add(
        "--output",
        action="append",
        default=[],
        metavar="WHERE",
        help="for the next result: @r.npy, - to print it, or '' to drop it",
    )
    add_analysis_flags(parser)
    add("--stats", action="store_true", help="show times, allocations and copies")
    add(
        "--sanitize",
        action="store_true",
        help="also find use after free, leaks, uninitialized reads and races",
    )
    add("--check-fixes", action="store_true", help="run again after the safe fixes, and compare")
    add_rule_flags(parser)
    add("--emit-llvm", action="store_true", help="print the optimised LLVM IR, and run nothing")
    add("--quiet", action="store_true", help="print only what the program prints")
    add("--no-checks", action="store_true", help="leave out bounds, division and assertion checks")
    add(
        "--timeout",
        type=seconds,
        default=_DEFAULTS.timeout,
        metavar="SECONDS",
        help="for compiling and running; 0 for none (%(default)g)",
    )
    add(
        "--memory-limit",
        type=_bytes,
        default=_DEFAULTS.memory_limit,
        metavar="SIZE",
        help="for the program's buffers (4G)",
    )


def execute(args: argparse.Namespace) -> int:
    settings = configurations(args)
    file = read_file(args.file)
    job = Job(
        file.text,
        settings.for_file(file.path),
        entry=args.entry,
        inputs=tuple(args.input),
        outputs=tuple(args.output),
        seed=args.seed,
        dynamic_size=args.dynamic_size,
        checks=not args.no_checks,
        sanitize=args.sanitize,
        check_fixes=args.check_fixes,
        emit_llvm=args.emit_llvm,
        timeout=args.timeout,
        memory_limit=args.memory_limit,
    )
    last_printed = "\n"

    def write(text: str) -> None:
        nonlocal last_printed
        last_printed = text or last_printed
        sys.stdout.write(text)
        sys.stdout.flush()

    outcome = run_job(job, on_output=write)
    lines = _report(outcome, args)
    if lines:
        print(*[""] * (not last_printed.endswith("\n")), *lines, sep="\n")
    sys.stdout.flush()
    for note in () if args.quiet else outcome.notes:
        complain(note, "note")
    failure = outcome.failure
    if failure is None:
        return 0
    where = "" if failure.line is None else f":{failure.line + 1}:{(failure.column or 0) + 1}"
    complain(f"{file.name}{where}: {printable(failure.message)}")
    for line, column, message in failure.related:
        complain(f"{file.name}:{line + 1}:{column + 1}: {message}", "note")
    return 2 if failure.kind is FailureKind.REFUSED else 1


def _report(outcome: Outcome, args: argparse.Namespace) -> list[str]:
    lines = [] if args.quiet else list(outcome.results)
    before, after = outcome.stats, outcome.stats_after_fixes
    if before and args.stats:
        lines += before.describe()
    if before and args.check_fixes and outcome.failure is None:
        lines += _savings(before, after) if after else ["no safe fix applies"]
    return lines


def _savings(before: Stats, after: Stats) -> list[str]:
    def cost(stats: Stats) -> str:
        return (
            f"{plural(stats.allocations, 'allocation')} ({stats.allocated_bytes:,} bytes), "
            f"{plural(stats.copies, 'copy', 'copies')} ({stats.copied_bytes:,} bytes)"
        )

    saved = Stats(*(old - new for old, new in zip(astuple(before), astuple(after), strict=True)))
    return [
        "the results are identical before and after the fixes",
        f"before: {cost(before)}",
        f"after:  {cost(after)}",
        f"saved:  {cost(saved)}",
    ]
