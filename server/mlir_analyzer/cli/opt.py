"""Print the IR in the target's custom form, after a pipeline if one is given.

examples:
  mlir-analyzer opt generic.mlir
  mlir-analyzer opt kernel.mlir --pipeline 'tile{sizes=4,4},peel' --print-after-all
"""

import argparse
import sys

from mlir_analysis.engine.optimize import optimize
from mlir_analysis.passes.framework import parse_pipeline
from mlir_analyzer.cli.common import add_analysis_flags, open_document, place, require_valid
from mlir_analyzer.cli.terminal import complain, escape_brackets_as


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", metavar="FILE", help="or - for standard input")
    add_analysis_flags(parser)
    parser.add_argument(
        "--print-after-all", action="store_true", help="log the IR after each pass, on stderr"
    )


def execute(args: argparse.Namespace) -> int:
    file, document = open_document(args)
    require_valid(file, document)
    steps = parse_pipeline(document.settings.pipeline)
    result = optimize(document, steps)
    if args.print_after_all:
        for count, step in enumerate(steps, 1):
            dump = optimize(document, steps[:count]).text
            print(f"// -----// IR Dump After {step.text} //----- //\n{dump}", file=sys.stderr)
    for note in result.notes:
        message = f"{place(file, document, note.span)}: {note.pass_name}: {note.message}"
        complain(message, "error" if note.is_fault else "note")
    escape_brackets_as("\\5B")
    sys.stdout.write(result.text)
    return 2 if any(note.is_fault for note in result.notes) else 0
