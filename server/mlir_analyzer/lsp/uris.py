"""Between URIs and paths."""

from __future__ import annotations

import os
from pathlib import Path
from urllib.parse import unquote, unquote_to_bytes, urlsplit


def path_of(uri: str) -> Path | None:
    """The path of a `file:` URI on this machine, or None for any other URI."""
    try:
        parts = urlsplit(uri)
        path = os.fsdecode(unquote_to_bytes(parts.path))
    except ValueError:
        return None
    is_local = parts.scheme == "file" and parts.netloc.lower() in ("", "localhost")
    return Path(path) if is_local and path.startswith("/") and "\0" not in path else None


def is_inside(uri: str, folder: str) -> bool:
    """Whether a document is in a folder, however the two URIs are spelt."""
    path, root = path_of(uri), path_of(folder)
    if path and root:
        return path.is_relative_to(root)
    return unquote(uri).startswith(f"{unquote(folder).rstrip('/')}/")
