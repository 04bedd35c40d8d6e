"""The flags with which `blame` and `reduce` compare results."""

import argparse
import math

from mlir_analyzer.cli.run import add_input_flags, seconds
from mlir_analyzer.runner.comparison import Comparison


def _tolerance(text: str) -> float:
    try:
        if 0 <= float(text) < math.inf:
            return float(text)
    except ValueError:
        pass
    raise argparse.ArgumentTypeError(f"'{text}' is not a tolerance such as 1e-3")


def add_comparison_flags(parser: argparse.ArgumentParser, summary: str) -> None:
    """`summary` is the help of `--results` itself."""
    group = parser.add_argument_group("comparing results")
    add = group.add_argument
    add("--results", action="store_true", help=summary)
    add("--entry", metavar="NAME", help="the function to run")
    add_input_flags(group)
    add("--rtol", type=_tolerance, metavar="X", help="relative tolerance for floats (1e-4 for f32)")
    add(
        "--atol",
        type=_tolerance,
        metavar="X",
        help="absolute tolerance (rtol times the median size)",
    )
    add(
        "--run-timeout",
        type=seconds,
        default=Comparison.timeout,
        metavar="SECONDS",
        help="for each version of the program; 0 for none (%(default)g)",
    )


def comparison_of(args: argparse.Namespace) -> Comparison | None:
    """None without `--results`."""
    asked = Comparison(
        args.entry,
        tuple(args.input),
        args.seed,
        args.dynamic_size,
        args.rtol,
        args.atol,
        args.run_timeout,
    )
    if not args.results and asked != Comparison():
        args.refuse("the flags for inputs and tolerances go with --results")
    return asked if args.results else None
