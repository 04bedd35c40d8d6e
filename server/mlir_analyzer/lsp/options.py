"""The editor's settings, laid over those of the settings files."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from pygls.uris import to_fs_path

from mlir_analysis.errors import UserError
from mlir_analysis.ide.hints import KINDS as HINT_KINDS
from mlir_analysis.settings import Settings
from mlir_analyzer.configuration import Configurations, apply_options

SECTION = "mlir-analyzer"
_FILE_KEYS = {
    "target": "target", "pipeline": "pipeline", "select": "select", "ignore": "ignore",
    "severity": "severity", "stackLimit": "stack-limit",
}  # fmt: skip
_UNSET: tuple[object, ...] = (None, "", [], {})


def own_section(given: object) -> dict[str, Any]:
    """Clients differ in whether they wrap our settings in the section's name."""
    inner = given.get(SECTION, given) if isinstance(given, dict) else None
    return inner if isinstance(inner, dict) else {}


def has_settings(section: dict[str, Any]) -> bool:
    return any(key in section for key in (*_FILE_KEYS, "inlayHints", "codeLens"))


def path_of(uri: object) -> Path | None:
    try:
        path = to_fs_path(uri) if isinstance(uri, str) and uri.startswith("file:") else None
    except ValueError:
        return None
    return Path(path) if path and "\0" not in path else None


class Options:
    """Keys that aren't ours are left alone: a client keeps its own in the same section."""

    def __init__(self, section: dict[str, Any]) -> None:
        self.problems: list[str] = []
        self.code_lens = section.get("codeLens") is not False
        hints = section.get("inlayHints")
        switches = hints if isinstance(hints, dict) else dict.fromkeys(HINT_KINDS, hints)
        self.hints = frozenset(kind for kind in HINT_KINDS if switches.get(kind) is not False)
        self._overrides: dict[str, Any] = {}
        for key, file_key in _FILE_KEYS.items():
            if (value := section.get(key)) not in _UNSET:
                try:
                    apply_options(Settings(), {file_key: value})
                    self._overrides[file_key] = value
                except UserError as error:
                    self.problems.append(f"the setting {SECTION}.{key} is ignored: {error}")

    def settings_for(self, folder: Path | None) -> tuple[Settings, str | None]:
        """With what is wrong with the settings file, if it had to be passed over."""
        problem = None
        try:
            if folder is not None:
                return Configurations(self._overrides).for_folder(folder).settings, None
        except (UserError, OSError) as error:
            problem = f"the settings file is ignored: {error}"
        return apply_options(Settings(), self._overrides), problem
