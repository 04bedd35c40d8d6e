"""Prints the peaks of `memory --peak`, whether they are ours or a compiler's."""

import argparse
import json
import sys
from collections.abc import Sequence

from mlir_analysis.engine.timeline import Amount, HeldBuffer, Move, Timeline
from mlir_analysis.wording import counted
from mlir_analyzer.cli.terminal import Palette, aligned, complain, printable
from mlir_analyzer.files import replace_file
from mlir_analyzer.report.plot import plot

_COLUMNS = ("line", "buffer", "space", "bytes", "type")
_MAX_ROWS = 20


def show_peaks(timelines: Sequence[Timeline], args: argparse.Namespace) -> None:
    """As `args.format` says, with a picture in `args.plot` if that names a file."""
    for timeline in timelines:
        for note in timeline.notes:
            complain(f"{timeline.title}: {note}", "note")
    if args.format == "json":
        print(json.dumps([_record(timeline) for timeline in timelines], indent=2))
    else:
        paint = Palette(sys.stdout)
        tables = [_table(timeline, paint) for timeline in timelines if timeline.buffers]
        has_gaps = any(timeline.notes for timeline in timelines)
        nothing = "no buffers found, but not everything was judged" if has_gaps else "no buffers"
        print("\n\n".join(tables) or nothing, flush=True)
    if args.plot:
        replace_file(args.plot, plot(timelines).encode())


def _record(timeline: Timeline) -> dict[str, object]:
    size, at = timeline.peak.size, timeline.peak_location
    return {
        "function": timeline.function,
        "peak_bytes": size.exact,
        "formula": size.formula or str(size.bytes),
        "line": at.line if at else None,
        "live": [_buffer_record(buffer) for buffer in timeline.live],
        "notes": list(timeline.notes),
        **({} if timeline.moves is None else {"moves": list(map(_move_record, timeline.moves))}),
    }


def _buffer_record(buffer: HeldBuffer) -> dict[str, object]:
    at, size = buffer.location, buffer.size
    return {
        "line": at.line if at else None,
        "bytes": size.exact,
        "formula": size.formula or str(size.bytes),
        "name": buffer.name,
        "space": buffer.space,
    }


def _move_record(move: Move) -> dict[str, object]:
    return {
        "line": move.location.line if move.location else None,
        "bytes": move.size.exact,
        "formula": move.size.formula or str(move.size.bytes),
        "name": move.name,
        "kind": move.kind,
    }


def _moves(moves: Sequence[Move], paint: Palette) -> list[str]:
    if not moves:
        return []
    largest = sorted(moves, key=lambda move: -move.size.bytes)[:_MAX_ROWS]
    rows = [
        (str(m.location.line) if m.location else "", m.name, m.kind, _amount(m.size))
        for m in largest
    ]
    header, *lines = aligned([("line", "dispatch", "does", "bytes"), *rows], numbers=(0, 3))
    title = f"{counted(len(moves), 'dispatch only moves', 'dispatches only move')} data"
    return [
        paint(title + ", of which the largest are" * (len(moves) > _MAX_ROWS), "bold"),
        paint(header, "dim"),
        *lines,
    ]


def _table(timeline: Timeline, paint: Palette) -> str:
    live, at = timeline.live, timeline.peak_location
    rows = [
        (str(b.location.line) if b.location else "", b.name, b.space, _amount(b.size), b.detail)
        for b in live[:_MAX_ROWS]
    ]
    header, *lines = aligned([_COLUMNS, *rows], numbers=(0, 3))
    if len(live) > _MAX_ROWS:
        lines.append(f"and {len(live) - _MAX_ROWS:,} smaller; --format json lists them all")
    where = f" at line {at.line}" if at else ""
    summary = f"peak of {timeline.peak.size}{where}, in {counted(len(live), 'buffer')}"
    title = f"{paint(printable(timeline.title), 'bold')}: {printable(summary)}"
    return "\n  ".join([title, paint(header, "dim"), *lines, *_moves(timeline.moves or (), paint)])


def _amount(size: Amount) -> str:
    return size.formula or f"{size.bytes:,}"
