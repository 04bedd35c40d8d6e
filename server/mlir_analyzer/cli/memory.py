"""List every buffer and copy after the pipeline, with its proven size and its cause.

examples:
  mlir-analyzer memory kernel.mlir
  mlir-analyzer memory kernel.mlir --pipeline 'tile{sizes=4,4},peel' --format json
  mlir-analyzer memory kernel.mlir --peak --plot lifetimes.svg
  mlir-analyzer memory --peak -- iree-compile model.mlir --iree-hal-target-device=local ...
"""

import argparse
import json
import sys
from collections.abc import Iterator

from mlir_analysis.engine.document import Document
from mlir_analysis.engine.memory import Buffer, FunctionMemory, Totals, functions
from mlir_analysis.engine.memory_gaps import describe_unseen
from mlir_analysis.engine.peak import timelines
from mlir_analysis.errors import UserError
from mlir_analyzer.cli.common import add_analysis_flags, open_document, require_valid
from mlir_analyzer.cli.compiling import add_timeout_flag, invocation_of
from mlir_analyzer.cli.peaks import show_peaks
from mlir_analyzer.cli.progress import ProgressLine
from mlir_analyzer.cli.terminal import Palette, aligned, complain, plural, printable
from mlir_analyzer.files import TextFile

_COLUMNS = ("line", "op", "space", "max bytes", "type", "cause")
_NUMBER_COLUMNS = (0, 3)


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", metavar="FILE", nargs="?", help="or - for standard input")
    add_analysis_flags(parser)
    parser.add_argument("--stack-limit", type=int, metavar="BYTES", help="for promote-to-stack")
    add_timeout_flag(parser)
    parser.add_argument("--format", choices=["text", "json"], default="text")
    parser.add_argument(
        "--peak", action="store_true", help="show the most bytes that are held at once, and where"
    )
    parser.add_argument(
        "--plot", metavar="FILE.svg", help="draw each buffer's lifetime; implies --peak"
    )


def execute(args: argparse.Namespace) -> int:
    if args.plot is not None and not args.plot.lower().endswith(".svg"):
        raise UserError(f"--plot writes SVG, so its file must end in .svg, not '{args.plot}'")
    if args.file is None and args.compiler and (args.peak or args.plot) and args.compiler[1:]:
        return _show_irees_peaks(args)
    if args.file is None and len(args.compiler) == 1:
        args.file = args.compiler.pop()  # `--` before a file's name.
    if args.file is None or args.compiler:
        args.refuse("give FILE, or --peak -- iree-compile ...")
    file, document = open_document(args)
    if args.peak or args.plot:
        show_peaks(timelines(document), args)
    else:
        _list_buffers(file, document, args)
    require_valid(file, document)  # The figures are still of use, but they may be incomplete.
    return 0


def _show_irees_peaks(args: argparse.Namespace) -> int:
    from mlir_analyzer.compiler.transients import iree_timelines  # Only this needs a compiler.

    with ProgressLine() as progress:
        found = iree_timelines(invocation_of(args.compiler), args.timeout, progress.show)
    show_peaks(found, args)
    return 0


def _list_buffers(file: TextFile, document: Document, args: argparse.Namespace) -> None:
    report = functions(document)
    for function in report:
        for line, note in _gaps(function):
            complain(f"{file.name}:{line}: {note}", "note")
    if args.format == "json":
        print(json.dumps([_record(b) for function in report for b in function.buffers], indent=2))
    else:
        paint = Palette(sys.stdout)
        tables = [_table(function, paint) for function in report if function.buffers]
        has_gaps = any(any(_gaps(function)) for function in report)
        nothing = "no buffers found, but not everything was judged" if has_gaps else "no buffers"
        print("\n\n".join(tables) or nothing, flush=True)


def _gaps(function: FunctionMemory) -> Iterator[tuple[int, str]]:
    """What was not judged, with its line."""
    title = _title(function)
    if function.incomplete is not None:
        only = "so only its own allocations are listed"
        yield function.line, f"{title} is not bufferized, {only}: {function.incomplete}"
    if function.unseen:
        yield function.line, f"{title} is listed without {describe_unseen(function.unseen)}"
    for buffer in function.buffers:
        if buffer.doubt is not None and buffer.doubt.is_gap:
            yield buffer.line, f"this `{buffer.op}` was not fully judged: {buffer.doubt.words}"


def _record(buffer: Buffer) -> dict[str, object]:
    fields = ("function", "line", "op", "space", "max_bytes", "kind", "type", "cause", "instances")
    record = {field: getattr(buffer, field) for field in fields}
    doubt = buffer.doubt
    return record | {"note": doubt and doubt.words, "judged": not (doubt and doubt.is_gap)}


def _title(function: FunctionMemory) -> str:
    return f"@{function.name}" if function.name else "the code outside functions"


def _table(function: FunctionMemory, paint: Palette) -> str:
    rows = [_COLUMNS] + [
        (str(b.line), b.op, b.space or "(copy)", _amount(b), b.type, _cause(b))
        for b in function.buffers
    ]
    header, *lines = aligned(rows, _NUMBER_COLUMNS)
    title = f"{paint(printable(_title(function)), 'bold')}: {_summary(function.totals)}"
    title += ", and what unknown ops allocate" * bool(function.unseen)
    return "\n  ".join([title, paint(header, "dim"), *lines])


def _amount(buffer: Buffer) -> str:
    if buffer.max_bytes is not None:
        return f"{buffer.max_bytes:,}"
    return "not judged" if buffer.doubt and buffer.doubt.is_gap else "no bound"


def _cause(buffer: Buffer) -> str:
    parts = [buffer.cause]
    if buffer.instances != 1:
        trips = "every trip" if buffer.instances is None else f"each of {buffer.instances:,} trips"
        parts.append(f"it takes new stack on {trips}")
    return "; ".join(parts + ([buffer.doubt.words] if buffer.doubt else []))


def _summary(totals: Totals) -> str:
    sums = {f"space {name}" if name.isdigit() else name: n for name, n in totals.by_space()}
    sums["copied"] = totals.copied_bytes
    parts = [
        f"{label} without bound" if size is None else f"{label} ≤ {plural(size, 'byte')}"
        for label, size in sums.items()
        if size != 0
    ]
    counts = plural(totals.allocations, "allocation"), plural(totals.copies, "copy", "copies")
    return ", ".join([*counts, *parts])
