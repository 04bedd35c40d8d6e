"""Re-indent files and normalise their spacing, keeping names, comments and line breaks.

examples:
  mlir-analyzer format kernels/
  mlir-analyzer format --check .
"""

import argparse
import sys

from mlir_analysis.errors import UserError
from mlir_analysis.ide.formatting import foreign_text, format_text
from mlir_analyzer.cli.common import add_dialects_flag, configurations
from mlir_analyzer.cli.diffs import unified_diff
from mlir_analyzer.cli.discovery import SUFFIXES, Discovery
from mlir_analyzer.cli.terminal import Errors, plural, print_diff, print_file, printable
from mlir_analyzer.files import STDIN, TextFile, read_file


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("paths", metavar="PATH", nargs="*", default=["."], help="files, folders, or - for stdin")
    add("--check", action="store_true", help="write nothing; exit 1 if a file would change")
    add("--diff", action="store_true", help="like --check, and print the changes")
    add("--force-exclude", action="store_true", help="apply `exclude` to named files too")
    add_dialects_flag(parser)


def _require_mlir(file: TextFile) -> None:
    """A file with one of MLIR's suffixes is formatted however broken it is."""
    at = None if file.name.endswith(SUFFIXES) else foreign_text(file.text, file.name == STDIN)
    if at is not None:
        line = file.text.count("\n", 0, at) + 1
        raise UserError(f"{file.name}:{line}: this is not MLIR, so the file is not formatted")


def execute(args: argparse.Namespace) -> int:
    errors = Errors()
    names = Discovery(configurations(args), errors.report).files(args.paths, args.force_exclude)
    only_checks, changed = args.check or args.diff, 0
    for name in names:
        try:
            file = read_file(name)
            _require_mlir(file)
            formatted = format_text(file.text)
            if args.diff:
                print_diff(unified_diff(name, file.text, formatted))
            elif args.check:
                print(f"Would reformat {printable(name)}\n" * (formatted != file.text), end="")
            elif name == STDIN:
                print_file(file.encode(formatted))
            elif formatted != file.text:
                file.write(formatted)
            changed += formatted != file.text
        except UserError as error:
            errors.report(str(error))
    if STDIN not in names:
        verb = "would be reformatted" if only_checks else "reformatted"
        print(f"{changed:,} of {plural(len(names), 'file')} {verb}.", file=sys.stderr)
    return 2 if errors.occurred else int(only_checks and changed > 0)
