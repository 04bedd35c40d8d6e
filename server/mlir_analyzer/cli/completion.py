"""Print a completion script for a shell.

examples:
  eval "$(mlir-analyzer completion bash)"
  mlir-analyzer completion zsh > ~/.zfunc/_mlir-analyzer
"""

import argparse
from typing import Any

import shtab

from mlir_analysis.rules.catalog import all_rules
from mlir_analyzer.cli.main import COMMANDS, build_parser


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("shell", choices=shtab.SUPPORTED_SHELLS)


def execute(args: argparse.Namespace) -> int:
    parser = build_parser(COMMANDS)
    _suggest_values(parser)
    print(shtab.complete(parser, args.shell))
    return 0


def _suggest_values(parser: argparse.ArgumentParser) -> None:
    action: Any
    for action in parser._actions:
        if isinstance(action.choices, dict):
            for command in action.choices.values():
                _suggest_values(command)
        elif action.dest in ("file", "paths", "log"):
            action.complete = shtab.FILE
        elif action.dest in ("rule", "select", "ignore"):
            action.choices = list(all_rules())
