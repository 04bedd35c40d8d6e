"""A private temporary folder for the results that the server shows as documents."""

from __future__ import annotations

import re
import shutil
import tempfile
import threading
from collections import deque
from pathlib import Path

_KEPT_FOLDERS = 4


class Scratch:
    """Any thread may use it. The folder is made on first use."""

    def __init__(self) -> None:
        self._root: tempfile.TemporaryDirectory[str] | None = None
        self._folders: deque[Path] = deque()
        self._lock = threading.Lock()

    def write(self, name: str, text: str) -> Path:
        with self._lock:
            path = Path(self._made(), re.sub(r"[^\w.-]+", "-", name, flags=re.ASCII)[-100:])
            path.write_bytes(text.encode(errors="replace"))
            return path

    def new_folder(self) -> Path:
        """A folder for one run's files. Only the last few are kept."""
        with self._lock:
            self._folders.append(Path(tempfile.mkdtemp(prefix="run-", dir=self._made())))
            if len(self._folders) > _KEPT_FOLDERS:
                shutil.rmtree(self._folders.popleft(), ignore_errors=True)
            return self._folders[-1]

    def holds(self, path: Path) -> bool:
        """Whether a file is in one of the folders that `new_folder` made."""
        with self._lock:
            return path.parent in self._folders and path.is_file()

    def remove(self) -> None:
        with self._lock:
            if self._root is not None:
                self._root.cleanup()
                self._root = None

    def _made(self) -> str:
        if self._root is None:
            self._root = tempfile.TemporaryDirectory(
                prefix="mlir-analyzer-", ignore_cleanup_errors=True
            )
        return self._root.name
