"""Opens a log as people save it: plain or gzipped, with any line ends, or as a folder of dumps."""

from __future__ import annotations

import gzip
import io
import mmap
import os
import re
import shutil
import sys
import tempfile
import zlib
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import IO

from mlir_analysis.cancellation import checkpoint
from mlir_analysis.errors import UserError
from mlir_analysis.history.log import Log
from mlir_analysis.syntax.sections import dump_header
from mlir_analyzer.files import STDIN, detect_encoding

_GZIP = b"\x1f\x8b"
_HEAD_BYTES = 1 << 16
_LONE_CR = re.compile(rb"\r[^\n]")
_COUNTERS = re.compile(r"(?:\d+_)+")


def open_log(name: str) -> Log:
    try:
        if name != STDIN and os.path.isdir(name):
            return join(dumps_in(Path(name)))
        with open(
            sys.stdin.fileno() if name == STDIN else name, "rb", _HEAD_BYTES, closefd=name != STDIN
        ) as stream:
            return Log(_contents(name, stream))
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise UserError(f"{name}: is a damaged gzip file: {error}") from None
    except OSError as error:
        raise UserError(f"{error.filename or name}: {error.strerror}") from None


def _contents(name: str, stream: IO[bytes]) -> bytes | mmap.mmap:
    assert isinstance(stream, io.BufferedReader)
    is_plain = stream.seekable() and stream.tell() == 0
    if stream.peek(2).startswith(_GZIP):
        stream, is_plain = io.BufferedReader(gzip.GzipFile(fileobj=stream), _HEAD_BYTES), False
    head = stream.peek(_HEAD_BYTES)
    _, encoding = detect_encoding(name, head)
    if is_plain and encoding == "utf-8" and not _LONE_CR.search(head):
        return mapped(stream)
    with tempfile.TemporaryFile() as copy:
        text = io.TextIOWrapper(stream, encoding, errors="replace")
        while chunk := text.read(1 << 20):
            checkpoint()
            copy.write(chunk.encode())
        return mapped(copy)


def mapped(file: IO[bytes]) -> bytes | mmap.mmap:
    """The file's contents, which outlive it and are read only where they are looked at."""
    file.flush()
    is_empty = os.fstat(file.fileno()).st_size == 0
    return b"" if is_empty else mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)


def dumps_in(folder: Path) -> list[Path]:
    """The files of a `--mlir-print-ir-tree-dir`, each op's in the order in which they were printed.

    A file's name starts with a count of the dumps so far of each op around it, and then its own.
    """

    def order(path: Path) -> list[object]:
        counters = _COUNTERS.match(path.name)
        counts = list(map(int, counters[0].split("_")[:-1])) if counters else []
        names = ([""] * len(counts) + list(path.parent.parts))[-len(counts) or None :]
        # `dispatch_10` comes after `dispatch_9`.
        return [(len(name), name, count) for name, count in zip(names, counts, strict=False)]

    def is_dump(path: Path) -> bool:
        with open(path, errors="replace") as stream:
            return dump_header(stream.readline(_HEAD_BYTES)) is not None

    paths = (path for path in folder.rglob("*.mlir") if path.is_file())
    return sorted(filter(is_dump, sorted(paths)), key=order)


def join(parts: Iterable[Path | bytes]) -> Log:
    """One log of files, and of further text."""
    files = []
    with tempfile.TemporaryFile() as joined:
        for part in parts:
            checkpoint()
            files.append((joined.tell(), "" if isinstance(part, bytes) else str(part)))
            if isinstance(part, bytes):
                joined.write(part)
            else:
                with open(part, "rb") as stream:
                    shutil.copyfileobj(stream, joined)
                joined.write(b"\n")
        return Log(mapped(joined), files)


def chunks(log: Log) -> Iterator[bytes]:
    step = 1 << 20
    return (log.data[at : at + step] for at in range(0, len(log.data), step))
