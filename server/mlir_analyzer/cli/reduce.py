"""Shrink a file for as long as a command fails on it with the same error or crash.

examples:
  mlir-analyzer reduce model.mlir -o small.mlir -- iree-compile model.mlir FLAGS... -o model.vmfb
  mlir-analyzer reduce big.mlir -o small.mlir -- circt-opt big.mlir --lower-seq-to-sv
  mlir-analyzer reduce big.mlir -o small.mlir --match 'slow path' -- ./check.sh big.mlir
  mlir-analyzer reduce big.mlir -o small.mlir --results -- mlir-opt big.mlir --canonicalize
"""

from __future__ import annotations

import argparse
import os
import re
import tempfile
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from mlir_analysis.errors import UserError
from mlir_analysis.reduction.search import Reduction, Verdict
from mlir_analysis.settings import Settings
from mlir_analyzer import processes
from mlir_analyzer.cli import common
from mlir_analyzer.cli.comparison import add_comparison_flags, comparison_of
from mlir_analyzer.cli.progress import ProgressLine
from mlir_analyzer.cli.terminal import complain, plural, printable
from mlir_analyzer.cli.workers import available_cores
from mlir_analyzer.files import STDIN, TextFile, read_file, replace_file
from mlir_analyzer.reducing.failures import Failure, NoFailure, failure_of
from mlir_analyzer.reducing.results import ChangedResults
from mlir_analyzer.reducing.trials import Judge, Trials

_FIRST_RUNS = 4  # So many must agree before we start, and half as many on the result.
_STEADYING = "try --mlir-disable-threading"
_PATIENCE, _LEAST_SECONDS = 5, 10.0  # A candidate may take this many times as long as the file.


def configure(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s FILE -o OUT [options] -- COMMAND..."
    add = parser.add_argument
    add("file", metavar="FILE", help="COMMAND must name it; it is never changed")
    add("--output", "-o", metavar="OUT", required=True, help="always holds the best result so far")
    add("--match", type=_pattern, metavar="REGEX", help="keep this output, instead of the error")
    add(
        "--timeout",
        type=common.seconds,
        metavar="SECONDS",
        help="for each run; FILE's hang is kept",
    )
    add("--jobs", "-j", type=common.positive, metavar="N", help="runs at once (all cores)")
    common.add_dialects_flag(parser)
    add_comparison_flags(parser, "keep a result that COMMAND changes, instead of an error")


def _pattern(word: str) -> re.Pattern[str]:
    try:
        return re.compile(word, re.MULTILINE)
    except re.error as error:
        raise argparse.ArgumentTypeError(f"not a regular expression: {error}") from None


def execute(args: argparse.Namespace) -> int:
    if not args.compiler:
        args.refuse("give the command that fails after --")
    if args.file == STDIN or args.output == STDIN:
        raise UserError("reduce needs files, not standard input or output")
    file = read_file(args.file)
    if os.path.exists(args.output) and os.path.samefile(args.output, args.file):
        raise UserError(f"{args.output} is the file to reduce, which is never changed")
    if os.path.exists(args.output) and not os.path.isfile(args.output):
        raise UserError(f"{args.output}: is not a regular file")
    settings = common.configurations(args).for_file(file.path)
    width = args.jobs or available_cores()
    with (
        processes.stop_on_signals(),
        tempfile.TemporaryDirectory(prefix="mlir-analyzer-") as folder,
        ThreadPoolExecutor(width) as pool,
    ):
        trials = Trials(file, args.compiler, _judge(args, settings), pool, Path(folder))
        trials.time_limit = args.timeout
        job = _Job(args, file, trials)
        try:
            with job.progress:
                failure = job.run(settings, width)
        except (KeyboardInterrupt, SystemExit):
            if job.best is not None:
                complain(f"stopped; {args.output} has the best result so far: {job.score}", "note")
            raise
    print(f"Wrote {printable(args.output)}: {job.score}.")
    print(f"It still gives: {printable(failure.description)}")
    return 0


def _judge(args: argparse.Namespace, settings: Settings) -> Judge:
    asked = comparison_of(args)
    if asked is None:
        return lambda done, path, _: failure_of(done, path, args.match)
    if args.match:
        args.refuse("--results and --match can't be used together")
    return ChangedResults(settings, asked)


class _Job:
    def __init__(self, args: argparse.Namespace, file: TextFile, trials: Trials) -> None:
        self._args, self._file, self._trials = args, file, trials
        self._started = time.monotonic()
        self._reduction: Reduction | None = None
        self.progress = ProgressLine()
        self.best: str | None = None

    @property
    def score(self) -> str:
        before, after = (
            text.rstrip("\n").count("\n") + 1 for text in (self._file.text, self.best or "")
        )
        calls, seconds = plural(self._trials.calls, "run"), time.monotonic() - self._started
        return f"{plural(after, 'line')} of {before:,}, after {calls} in {seconds:.1f} s"

    def run(self, settings: Settings, width: int) -> Failure:
        failure = self._original_failure()
        if self._trials.time_limit is None:
            self._trials.time_limit = max(_LEAST_SECONDS, _PATIENCE * self._trials.longest)

        def same_failures(texts: Sequence[str]) -> list[Failure | None]:
            found = self._trials.run(texts, self._show_progress)
            return [
                each if isinstance(each, Failure) and each.identity == failure.identity else None
                for each in found
            ]

        def judge(texts: Sequence[str]) -> list[Verdict]:
            return [
                Verdict(bool(each), each.place if each else None) for each in same_failures(texts)
            ]

        if failure.place is None and same_failures([""])[0]:
            raise UserError(
                f"{self._file.name}: nothing to reduce: the command fails in the same way on an "
                f"empty file, so check its flags and other inputs\n  {failure.description}"
            )
        self._keep(self._file.text)
        start = Verdict(True, failure.place)
        self._reduction = Reduction(self._file.text, settings, start, judge, width, self._keep)
        last, *others = same_failures([self._reduction.run()] * (_FIRST_RUNS // 2))
        if last is None or None in others:
            name = self._args.output
            raise UserError(f"the command fails only sometimes on {name}; {_STEADYING}")
        return last

    def _original_failure(self) -> Failure:
        found = self._trials.run([self._file.text] * _FIRST_RUNS, self._show_progress)
        failures, name = [each for each in found if isinstance(each, Failure)], self._file.name
        if isinstance(found[0], NoFailure) and not failures:
            raise UserError(f"{name}: nothing to reduce: {found[0].reason}")
        if len(failures) < len(found):
            share = f"{len(failures)} of {len(found)} runs"
            raise UserError(f"the command fails only sometimes on {name} ({share}); {_STEADYING}")
        if other := next(
            (each for each in failures if each.identity != failures[0].identity), None
        ):
            raise UserError(
                f"the command only sometimes fails in the same way on {name}; {_STEADYING}, or "
                f"say what to keep with --match\n  {failures[0].description}\n  {other.description}"
            )
        return failures[0]

    def _keep(self, text: str) -> None:
        replace_file(self._args.output, self._file.encode(text))
        self.best = text

    def _show_progress(self) -> None:
        if self._reduction is None:
            self.progress.show(f"Checking that the command fails on {self._file.name}")
        else:
            self.progress.show(f"{self.score}; trying {self._reduction.step_name}")
