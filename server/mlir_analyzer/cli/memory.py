"""List every buffer and copy after the pipeline, with its proven size and its cause.

examples:
  mlir-analyzer memory kernel.mlir
  mlir-analyzer memory kernel.mlir --pipeline 'tile{sizes=4,4},peel' --format json
"""

import argparse
import json
import sys

from mlir_analysis.engine.memory import Buffer, FunctionMemory, Totals, functions
from mlir_analyzer.cli.common import add_analysis_flags, open_document, require_valid
from mlir_analyzer.cli.terminal import Palette, complain, plural, printable

_COLUMNS = ("line", "op", "space", "max bytes", "type", "cause")
_NUMBER_COLUMNS = (0, 3)


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", metavar="FILE", help="or - for standard input")
    add_analysis_flags(parser)
    parser.add_argument("--stack-limit", type=int, metavar="BYTES", help="for promote-to-stack")
    parser.add_argument("--format", choices=["text", "json"], default="text")


def execute(args: argparse.Namespace) -> int:
    file, document = open_document(args)
    report = functions(document)
    for function in report:
        if function.incomplete is not None:
            complain(
                f"{file.name}:{function.line}: {_title(function)} is not bufferized, so only its "
                f"own allocations are listed: {function.incomplete}",
                "note",
            )
    if args.format == "json":
        print(json.dumps([_record(b) for function in report for b in function.buffers], indent=2))
    else:
        paint = Palette(sys.stdout)
        tables = [_table(function, paint) for function in report if function.buffers]
        print("\n\n".join(tables) or "no buffers", flush=True)
    require_valid(file, document)  # The list is still of use, but it may be incomplete.
    return 0


def _record(buffer: Buffer) -> dict[str, object]:
    fields = ("function", "line", "op", "space", "max_bytes", "kind", "type", "cause")
    return {field: getattr(buffer, field) for field in fields}


def _title(function: FunctionMemory) -> str:
    return f"@{function.name}" if function.name else "the code outside functions"


def _table(function: FunctionMemory, paint: Palette) -> str:
    rows = [_COLUMNS] + [
        (str(b.line), b.op, b.space or "(copy)", _amount(b.max_bytes), b.type, b.cause)
        for b in function.buffers
    ]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    header, *lines = (
        "  ".join(
            printable(cell).rjust(width) if i in _NUMBER_COLUMNS else printable(cell).ljust(width)
            for i, (cell, width) in enumerate(zip(row, widths, strict=True))
        ).rstrip()
        for row in rows
    )
    title = f"{paint(printable(_title(function)), 'bold')}: {_summary(function.totals)}"
    return "\n  ".join([title, paint(header, "dim"), *lines])


def _amount(size: int | None) -> str:
    return "no bound" if size is None else f"{size:,}"


def _summary(totals: Totals) -> str:
    sums = {"stack": totals.stack_bytes, "heap": totals.heap_bytes, "copied": totals.copied_bytes}
    parts = [
        f"{label} without bound" if size is None else f"{label} ≤ {plural(size, 'byte')}"
        for label, size in sums.items()
        if size != 0
    ]
    counts = plural(totals.allocations, "allocation"), plural(totals.copies, "copy", "copies")
    return ", ".join([*counts, *parts])
