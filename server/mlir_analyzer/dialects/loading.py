"""Loads dialect files. Documents that use the same files share one registry."""

from __future__ import annotations

from collections.abc import Iterable
from functools import lru_cache
from pathlib import Path

from mlir_analysis.errors import UserError
from mlir_analysis.ir.registry import ImportedDialects, Registry

_MAX_BYTES = 64 << 20  # All of upstream takes 2 MB.


def load_dialects(path: Path) -> ImportedDialects:
    """The same object for as long as the file is unchanged."""
    try:
        status = path.stat()
        if not path.is_file() or status.st_size > _MAX_BYTES:
            cause = f"over {_MAX_BYTES >> 20} MiB" if path.is_file() else "not a regular file"
            raise UserError(f"{path}: is {cause}; `mlir-analyzer dialects` writes dialect files")
        return _load(path.absolute(), (status.st_ino, status.st_ctime_ns, status.st_size))
    except FileNotFoundError:
        raise UserError(
            f"{path}: no such dialect file; `mlir-analyzer dialects` writes one"
        ) from None
    except OSError as error:
        raise UserError(f"{path}: {error.strerror}") from None
    except ValueError:
        raise UserError(f"{str(path)!r} is not a path") from None


@lru_cache(maxsize=32)
def _load(path: Path, _revision: object) -> ImportedDialects:
    from mlir_analysis.ods.dialect_file import DialectFile  # Most runs have no dialect file.

    return DialectFile(path.read_bytes(), str(path))


def registry_of(imports: Iterable[ImportedDialects]) -> Registry:
    return _registry(tuple(dict.fromkeys(imports)))


@lru_cache(maxsize=32)
def _registry(imports: tuple[ImportedDialects, ...]) -> Registry:
    return Registry(imports)
