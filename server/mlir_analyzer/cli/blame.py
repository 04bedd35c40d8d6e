"""Explain a compile: the source line, the buffer and the pass behind each of its errors.

examples:
  mlir-analyzer blame -- iree-compile model.mlir --iree-hal-target-device=local ... -o model.vmfb
  mlir-analyzer blame --cures -- iree-compile model.mlir ...
  mlir-analyzer blame --run-lines test.mlir --steps
  mlir-opt f.mlir ... --mlir-print-ir-after-all 2> passes.log; mlir-analyzer blame passes.log
"""

import argparse
import gc
import json
import os
import shutil
import sys
from pathlib import Path

from mlir_analysis.errors import UserError
from mlir_analysis.history.errors import read_errors
from mlir_analysis.history.tracking import History
from mlir_analysis.settings import Target
from mlir_analysis.wording import counted
from mlir_analyzer.cli import common
from mlir_analyzer.cli.comparison import add_comparison_flags, comparison_of
from mlir_analyzer.cli.compiling import add_timeout_flag, invocation_of
from mlir_analyzer.cli.progress import ProgressLine
from mlir_analyzer.cli.terminal import Palette, complain, printable
from mlir_analyzer.compiler import driver, logs
from mlir_analyzer.compiler.driver import Options, Outcome
from mlir_analyzer.compiler.results import add_changed_results
from mlir_analyzer.compiler.run_lines import explain_run_lines
from mlir_analyzer.report.blames import BlameText, blame_json, step_json, step_rows

MAX_ANALYSED_LOG = 32 << 20  # Bytes. Above this, `--steps` analyses only the function asked for.


def configure(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s [FLAGS] (-- COMMAND... | --run-lines FILE | LOG)"
    flag = parser.add_argument
    flag("log", metavar="LOG", nargs="?", help="a log of dumps, a folder of them, or -")
    flag("--run-lines", metavar="FILE", help="run the compilers of this lit test's RUN lines")
    flag("--cures", action="store_true", help="try changes, and offer those that compile")
    flag("--steps", action="store_true", help="list the passes, and what each one changes")
    flag("--function", metavar="NAME", help="with --steps, only the passes on this function")
    flag("--all", action="store_true", help="add the findings that a later pass cures")
    flag("--save-log", metavar="FILE", help="keep the dumps that were read")
    add_timeout_flag(parser)
    add_comparison_flags(parser, "also run the dumps, and find the pass that changes a result")
    flag(
        "--max-compiles",
        type=int,
        default=driver.DEFAULT_MAX_COMPILES,
        metavar="N",
        help="for the search for cures (%(default)s)",
    )
    targets = [target.value for target in Target]
    flag("--target", choices=targets, help="the toolchain to judge for (inferred)")
    common.add_rule_flags(parser)
    common.add_dialects_flag(parser)
    flag("--format", choices=["text", "json"], default="text")


def execute(args: argparse.Namespace) -> int:
    _check(args)
    asked = comparison_of(args)
    # Collecting once for each dump frees its IR without searching it while it is built.
    gc.disable()
    with ProgressLine() as progress:
        outcomes = _outcomes(args, progress)
        options = Options(timeout=args.timeout, progress=progress.show)
        gc.enable()
        compared = [add_changed_results(each, options, asked) for each in outcomes] if asked else []
    if args.save_log:
        with open(args.save_log, "wb") as file:
            file.writelines(chunk for outcome in outcomes for chunk in logs.chunks(outcome.log))
    (_print_steps if args.steps else _print_findings)(args, outcomes)
    for note in (note for outcome in outcomes for note in outcome.notes):
        complain(note, "note")
    if any(outcome.succeeded is False or outcome.has_warnings for outcome in outcomes):
        return 1
    if asked and not any(compared):
        return 2
    unread = any(each.succeeded is None and each.history.unread for each in outcomes)
    return 2 if unread or any(each.is_incomplete for each in outcomes) else 0


def _check(args: argparse.Namespace) -> None:
    words = args.compiler
    names_a_log = len(words) == 1 and (words[0] == "-" or os.path.exists(words[0]))
    if names_a_log and not (args.log or shutil.which(words[0])):
        args.log, args.compiler = words[0], []
    if sum(map(bool, (args.log, args.run_lines, args.compiler))) != 1:
        args.refuse("give one of: -- COMMAND..., --run-lines FILE, or LOG")
    if args.cures and args.log:
        args.refuse("--cures needs the compiler: give -- COMMAND... or --run-lines FILE")
    if args.cures and args.steps:
        args.refuse("--steps lists passes, which have no cures; give one of --steps and --cures")
    if args.function and not args.steps:
        args.refuse("--function goes with --steps")
    if args.max_compiles < 1:
        args.refuse("--max-compiles must be at least 1")


def _outcomes(args: argparse.Namespace, progress: ProgressLine) -> list[Outcome]:
    command = invocation_of(args.compiler) if args.compiler else None
    name = command.input if command else args.log or args.run_lines
    settings = common.configurations(args).for_file(Path(name) if name else None)
    if args.save_log and name and Path(args.save_log).resolve() == Path(name).resolve():
        raise UserError(f"--save-log would overwrite {name}")
    options = Options(
        settings,
        steps=args.steps,
        everything=args.all,
        cures=args.cures,
        max_compiles=args.max_compiles,
        timeout=args.timeout,
        progress=progress.show,
        after_dump=lambda: gc.collect(0),
    )
    if command:
        return [driver.explain_command(command, options)]
    if args.run_lines:
        return explain_run_lines(args.run_lines, options)
    log = logs.open_log(args.log)
    if not log.dumps and not read_errors(log):
        raise UserError(
            f"{args.log}: has no 'IR Dump' headers; compile with --mlir-print-ir-after-all and "
            "save standard error, or let blame do it: mlir-analyzer blame -- COMMAND..."
        )
    if args.steps and len(log.data) > MAX_ANALYSED_LOG and not args.function:
        failed = any(dump.header.failed for dump in log.dumps)
        return [Outcome(History(log), settings, False if failed else None, [], [])]
    outcome = driver.explain_log(log, options)
    if not outcome.blames and len(outcome.history.unread) == len(log.dumps):
        raise UserError(f"{args.log}: {outcome.notes[0]}")
    return [outcome]


def _heading(outcome: Outcome, paint: Palette) -> None:
    if outcome.run_line is not None:
        print(paint(printable(f"line {outcome.run_line + 1}: {outcome.command}"), "bold"))


def _print_findings(args: argparse.Namespace, outcomes: list[Outcome]) -> None:
    if args.format == "json":
        print(json.dumps([blame_json(b, each) for each in outcomes for b in each.blames], indent=2))
        return
    paint = Palette(sys.stdout)
    for outcome in outcomes:
        _heading(outcome, paint)
        text = BlameText(
            outcome, args.log or (args.save_log if len(outcomes) == 1 else None), paint
        )
        # Errors share their cures, which are shown under the last of them.
        last_cured = next((blame for blame in reversed(outcome.blames) if blame.cures), None)
        for blame in outcome.blames:
            print(text.render(blame, with_cures=blame is last_cured))
        print(_summary(outcome, args.cures))


def _summary(outcome: Outcome, tried_cures: bool) -> str:
    found = counted(len(outcome.blames), "finding")
    if outcome.succeeded is None:
        unread = len(outcome.history.unread)
        more = f"; {unread:,} more could not be read" * bool(unread)
        return f"{found} in {counted(len(outcome.log.dumps) - unread, 'dump')}{more}."
    who = printable(outcome.command.program) if outcome.command else "The compile"
    if outcome.succeeded:
        return f"{who} succeeded; {found if outcome.blames else 'no warning lasts'}."
    may_be_cured = outcome.command and not tried_cures and any(b.shares for b in outcome.blames)
    as_expected = ", as the RUN line expects" * outcome.is_meant_to_fail
    return f"{who} failed{as_expected}: {found}." + " Add --cures to try changes." * bool(
        may_be_cured
    )


def _print_steps(args: argparse.Namespace, outcomes: list[Outcome]) -> None:
    paint, listed = Palette(sys.stdout), list[object]()
    function = args.function and args.function.removeprefix("@")
    found = [(outcome, outcome.steps(function)) for outcome in outcomes]
    if function and not any(steps for _, steps in found):
        raise UserError(f"no dump holds a function @{function}")
    for outcome, steps in found:
        analysed = bool(function) or len(outcome.log.data) <= MAX_ANALYSED_LOG
        if not analysed:
            outcome.notes.append(
                f"the dumps take over {MAX_ANALYSED_LOG >> 20} MiB, so the passes are only listed; "
                "add --function NAME for their changes"
            )
        if args.format == "json":
            listed += (step_json(step, outcome, analysed) for step in steps)
        else:
            _heading(outcome, paint)
            print("".join(f"{row}\n" for row in step_rows(steps, analysed, paint)), end="")
        if outcome.succeeded is False and not any(step.failed for step in steps):
            outcome.notes += (blame.message for blame in outcome.blames[:1])
    if args.format == "json":
        print(json.dumps(listed, indent=2))
