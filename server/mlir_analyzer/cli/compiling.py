"""What the commands that run the user's compiler share."""

import argparse
import sys
from dataclasses import replace

from mlir_analyzer.cli import common
from mlir_analyzer.compiler.invocation import DEFAULT_TIMEOUT, Invocation


def add_timeout_flag(parser: argparse.ArgumentParser) -> None:
    help_ = "for each run of the compiler (%(default)g)"
    parser.add_argument(
        "--timeout",
        type=common.seconds,
        default=DEFAULT_TIMEOUT,
        metavar="SECONDS",
        help=help_,
    )


def invocation_of(words: list[str]) -> Invocation:
    """The command is run several times, so its standard input is read once and kept."""
    command = Invocation(tuple(words))
    if command.reads_stdin and len(words) > 1 and not sys.stdin.isatty():
        return replace(command, stdin=sys.stdin.buffer.read())
    return command
