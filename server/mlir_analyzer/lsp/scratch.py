"""A private temporary folder for the results that the server shows as documents."""

from __future__ import annotations

import re
import tempfile
import threading
from pathlib import Path


class Scratch:
    """Any thread may use it. The folder is made on first use."""

    def __init__(self) -> None:
        self._folder: tempfile.TemporaryDirectory[str] | None = None
        self._lock = threading.Lock()

    def write(self, name: str, text: str) -> Path:
        with self._lock:
            if self._folder is None:
                self._folder = tempfile.TemporaryDirectory(
                    prefix="mlir-analyzer-", ignore_cleanup_errors=True
                )
            path = Path(self._folder.name, re.sub(r"[^\w.-]+", "-", name, flags=re.ASCII)[-100:])
            path.write_bytes(text.encode(errors="replace"))
            return path

    def remove(self) -> None:
        with self._lock:
            if self._folder is not None:
                self._folder.cleanup()
                self._folder = None
