"""Import dialects from their .td files, into one file to commit and to give with --dialects.

examples:
  mlir-analyzer dialects include/toy/ToyOps.td -o ops.json
  mlir-analyzer dialects include -I ../llvm-project/mlir/include -o ops.json
  mlir-analyzer dialects /usr/lib/llvm-22/include/mlir -o upstream.json
"""

import argparse
import os
import shutil
import sys
from pathlib import Path

from mlir_analysis.errors import UserError
from mlir_analysis.wording import counted
from mlir_analyzer.cli.terminal import complain
from mlir_analyzer.dialects.importer import Importer
from mlir_analyzer.dialects.tablegen import find_tablegen
from mlir_analyzer.files import replace_file

_MAX_LISTED = 20


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("paths", nargs="+", metavar="PATH", help="a .td file, or a folder of them")
    parser.add_argument(
        "-I",
        dest="includes",
        action="append",
        default=[],
        metavar="DIR",
        help="look for included files here too",
    )
    parser.add_argument("--tblgen", metavar="PROGRAM", help="the newest llvm-tblgen on PATH")
    parser.add_argument(
        "-o", "--output", required=True, metavar="FILE", help="or - for standard output"
    )


def execute(args: argparse.Namespace) -> int:
    output = Path(args.output)
    if output.suffix in (".td", ".mlir") or output.is_dir():
        raise UserError(f"{output}: -o names the JSON file to write, such as ops.json")
    paths, includes = [*map(Path, args.paths)], [*map(Path, args.includes)]
    outcome = Importer(paths, includes, _program(args.tblgen)).run(output)
    skipped = [f"{os.path.relpath(file)}: {reason}" for file, reason in outcome.skipped.items()]
    if not outcome.ops_by_dialect:
        causes = skipped[:_MAX_LISTED] or ["no file there defines an op"]
        raise UserError(
            "\n  ".join([f"nothing was imported, and {output} is not written", *causes])
        )
    for reason in skipped:
        complain(f"skipped {reason}", "warning")
    if args.output == "-":
        sys.stdout.write(outcome.text)
    else:
        replace_file(args.output, outcome.text.encode())
    counts = outcome.ops_by_dialect
    total = f"{counted(sum(counts.values()), 'op')} of {counted(len(counts), 'dialect')}"
    print(f"Wrote {total} to {output}: {', '.join(counts)}", file=sys.stderr)
    return 0


def _program(given: str | None) -> str:
    if given is None:
        return find_tablegen()
    if Path(given).name.startswith("mlir-tblgen"):
        raise UserError(f"{given}: can't print JSON; give the llvm-tblgen that is beside it")
    if found := shutil.which(given):
        return os.path.abspath(found)
    raise UserError(f"{given}: no such program; --tblgen names LLVM's llvm-tblgen, or its path")
