"""Reads files as people save them, and writes them back in the same form."""

from __future__ import annotations

import codecs
import os
import signal
import stat
import sys
from dataclasses import dataclass
from pathlib import Path

from mlir_analysis.errors import UserError

STDIN = "-"
MAX_BYTES = 256 << 20
_BYTECODE = b"ML\xefR"
_ARCHIVES = {
    b"\x1f\x8b": "gzip", b"\x28\xb5\x2f\xfd": "zstd", b"\xfd7zXZ": "xz", b"PK\x03\x04": "zip",
    b"BZh91AY": "bzip2",
}  # fmt: skip
_ENDING_SIGNALS = signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT
_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32-le", codecs.BOM_UTF32_BE: "utf-32-be", codecs.BOM_UTF8: "utf-8",
    codecs.BOM_UTF16_LE: "utf-16-le", codecs.BOM_UTF16_BE: "utf-16-be",
}  # fmt: skip


@dataclass(frozen=True)
class TextFile:
    """Bytes that aren't UTF-8, such as Latin-1 in a comment, pass through unchanged."""

    name: str
    text: str  # With its own line ends, and without a byte order mark.
    mark: bytes = b""
    encoding: str = "utf-8"
    cr_only: bool = False  # Its lines end in CR alone, which `text` has as LF.

    @property
    def path(self) -> Path | None:
        return None if self.name == STDIN else Path(self.name)

    def encode(self, text: str) -> bytes:
        text = text.replace("\n", "\r") if self.cr_only else text
        return self.mark + text.encode(self.encoding, "surrogateescape")

    def write(self, text: str) -> None:
        """Replace the file, unless someone has saved it since it was read."""
        replace_file(self.name, self.encode(text), expected=self.encode(self.text))


def replace_file(name: str, content: bytes, expected: bytes | None = None) -> None:
    """Write a file in one step, keeping its mode, its owner and any symbolic link to it.

    With `expected`, a file that holds anything else is left as it is. Signals wait until the end.
    """
    target = Path(name).resolve()
    earlier = signal.pthread_sigmask(signal.SIG_BLOCK, _ENDING_SIGNALS)
    try:
        if target.exists() and not os.access(target, os.W_OK):
            raise UserError(f"{name}: is read-only; not written")
        if not _swap(target, content, expected):
            raise UserError(f"{name}: changed while it was being checked; not written")
    except OSError as error:
        raise UserError(f"{name}: can't write: {error.strerror}") from None
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, earlier)


def _swap(target: Path, content: bytes, expected: bytes | None) -> bool:
    scratch = target.with_name(f".mlir-analyzer-{os.urandom(6).hex()}")
    try:
        with open(scratch, "xb") as stream:
            if target.exists():
                status = target.stat()
                if os.geteuid() == 0:
                    os.fchown(stream.fileno(), status.st_uid, status.st_gid)
                os.fchmod(stream.fileno(), stat.S_IMODE(status.st_mode))
            stream.write(content)
            stream.flush()
            os.fsync(stream.fileno())
        if expected is None:
            os.replace(scratch, target)
            return True
        # The comparison comes after the slow part, and the old file stays open through the swap:
        # a save into it between the two is then seen, and put back.
        with open(target, "rb", buffering=0) as old:
            if old.readall() != expected or not os.path.samestat(
                os.fstat(old.fileno()), target.stat()
            ):
                return False
            os.replace(scratch, target)
            old.seek(0)
            saved = old.readall()
        if saved != expected:
            _swap(target, saved, None)
        return saved == expected
    finally:
        scratch.unlink(missing_ok=True)


def detect_encoding(name: str, head: bytes) -> tuple[bytes, str]:
    """The byte order mark and encoding of a file that starts with these bytes."""
    if head.startswith(_BYTECODE):
        raise UserError(f"{name}: is MLIR bytecode; convert it with: mlir-opt {name} -o text.mlir")
    for magic, archive in _ARCHIVES.items():
        if head.startswith(magic):
            raise UserError(f"{name}: is compressed with {archive}; unpack it first")
    mark = next((mark for mark in _MARKS if head.startswith(mark)), b"")
    if not mark and head.count(b"\0", 0, 1024) > 8:
        raise UserError(
            f"{name}: holds NUL bytes, so it is binary, or UTF-16 with no byte order mark"
        )
    return mark, _MARKS.get(mark, "utf-8")


def read_file(name: str) -> TextFile:
    try:
        if name == STDIN:
            data = sys.stdin.buffer.read(MAX_BYTES + 1)
        else:
            with open(name, "rb") as stream:
                _check_size(name, os.fstat(stream.fileno()).st_size)
                data = stream.read(MAX_BYTES + 1)
    except OSError as error:
        raise UserError(f"{name}: {error.strerror}") from None
    _check_size(name, len(data))
    mark, encoding = detect_encoding(name, data)
    try:
        text = data[len(mark) :].decode(
            encoding, "surrogateescape" if encoding == "utf-8" else "strict"
        )
    except UnicodeDecodeError as error:
        raise UserError(f"{name}: is not valid {encoding} at byte {error.start:,}") from None
    if "\r" in text and "\n" not in text:
        return TextFile(name, text.replace("\r", "\n"), mark, encoding, cr_only=True)
    return TextFile(name, text, mark, encoding)


def _check_size(name: str, size: int) -> None:
    if size > MAX_BYTES:
        raise UserError(
            f"{name}: is larger than {MAX_BYTES >> 20} MiB; "
            "print it with --mlir-elide-elementsattrs-if-larger=64, or use `blame` for a log"
        )
