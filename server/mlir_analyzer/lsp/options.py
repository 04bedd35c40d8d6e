"""The editor's settings, laid over those of the settings files."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

from mlir_analysis.errors import UserError
from mlir_analysis.ide.hints import KINDS as HINT_KINDS
from mlir_analysis.ir.registry import ImportedDialects
from mlir_analysis.settings import Settings
from mlir_analyzer.compiler_setting import CompilerSetting, compiler_words
from mlir_analyzer.configuration import Configurations, apply_options
from mlir_analyzer.dialects.loading import load_dialects
from mlir_analyzer.lsp.uris import is_inside, path_of

SECTION = "mlir-analyzer"
_FILE_KEYS = {
    "target": "target", "pipeline": "pipeline", "select": "select", "ignore": "ignore",
    "severity": "severity", "stackLimit": "stack-limit", "dialects": "dialects",
}  # fmt: skip
_UNSET: tuple[object, ...] = (None, "", [], {})


def own_section(given: object) -> dict[str, Any]:
    """Our settings, whether or not the client wraps them in the section's name."""
    inner = given.get(SECTION, given) if isinstance(given, dict) else None
    return inner if isinstance(inner, dict) else {}


def has_settings(section: dict[str, Any]) -> bool:
    return any(key in section for key in (*_FILE_KEYS, "inlayHints", "codeLens", "compiler"))


class Setup(NamedTuple):
    """All the settings of one document, except for those in its own comments."""

    settings: Settings
    hints: frozenset[str]  # The kinds of inlay hint to show.
    code_lens: bool
    sets_target: bool  # The editor's settings name a target.
    file: Path | None = None  # The settings file.
    problem: str | None = None  # Why the settings file, or a dialect file, was passed over.
    dialect_files: tuple[Path, ...] = ()  # Those that the settings name, loaded or not.
    compiler: CompilerSetting | None = None


class Options:
    """One set of editor settings. Unknown keys are ignored: a client keeps its own among ours."""

    def __init__(self, section: dict[str, Any]) -> None:
        self.problems: list[str] = []
        self._code_lens = section.get("codeLens") is not False
        hints = section.get("inlayHints")
        switches = hints if isinstance(hints, dict) else dict.fromkeys(HINT_KINDS, hints)
        self._hints = frozenset(kind for kind in HINT_KINDS if switches.get(kind) is not False)
        self._overrides: dict[str, Any] = {}
        for key, file_key in _FILE_KEYS.items():
            if (value := section.get(key)) not in _UNSET:
                try:
                    apply_options(Settings(), {file_key: value}, load=lambda _: None)
                    self._overrides[file_key] = value
                except UserError as error:
                    self.problems.append(f"the setting {SECTION}.{key} is ignored: {error}")
        self._compiler: tuple[str, ...] = ()
        if (value := section.get("compiler")) not in _UNSET:
            try:
                self._compiler = compiler_words(value)
            except UserError as error:
                self.problems.append(f"the setting {SECTION}.compiler is ignored: {error}")

    def setup_in(self, folder: Path | None, root: Path | None = None) -> Setup:
        """The paths in the editor's own settings are relative to the workspace's `root`."""
        problems: dict[str, None] = {}
        files: dict[Path, None] = {}

        def load(path: Path) -> ImportedDialects | None:
            files[path] = None
            try:
                return load_dialects(path)
            except UserError as error:
                problems[f"a dialect file is ignored: {error}"] = None
                return None

        configurations = Configurations(self._overrides, root or folder or Path(), load)
        found = configurations.default
        try:
            found = configurations.for_folder(folder) if folder else found
        except (UserError, OSError) as error:
            problems[f"the settings file is ignored: {error}"] = None
        own = CompilerSetting(self._compiler, root or folder) if self._compiler else None
        return Setup(
            found.settings,
            self._hints,
            self._code_lens,
            sets_target="target" in self._overrides,
            file=found.file,
            problem="; ".join(problems) or None,
            dialect_files=tuple(files),
            compiler=own or found.compiler,
        )


class WorkspaceOptions:
    """The editor's settings for each workspace folder, and for documents outside them."""

    def __init__(self) -> None:
        self.default = Options({})
        self.folders: dict[str, Options | None] = {}  # By URI. None stands for the default.
        self.watched: set[Path] = set()  # The dialect files that the client was asked to watch.
        self._reported: set[str] = set()

    def set_folders(self, uris: Iterable[str]) -> None:
        self.folders = {uri: self.folders.get(uri) for uri in uris}

    def root_of(self, uri: str) -> str | None:
        """The innermost workspace folder around a document. One with no path gets the first."""
        around = max((each for each in self.folders if is_inside(uri, each)), key=len, default=None)
        return around or (None if path_of(uri) else next(iter(self.folders), None))

    def folder_of(self, uri: str) -> Path | None:
        """The folder that holds a document, or that stands in for it if it has no path."""
        path = path_of(uri)
        return path.parent if path else path_of(self.root_of(uri) or "")

    def setup_for(self, uri: str) -> Setup:
        options = self.folders.get(self.root_of(uri) or "") or self.default
        return options.setup_in(self.folder_of(uri), path_of(self.root_of(uri) or ""))

    def new_problems(self, setups: Iterable[Setup]) -> list[str]:
        """The mistakes that have appeared since the last call, or that have come back."""
        in_editor = (p for o in (self.default, *self.folders.values()) if o for p in o.problems)
        standing = dict.fromkeys([*in_editor, *filter(None, (each.problem for each in setups))])
        reported, self._reported = self._reported, set(standing)
        return [problem for problem in standing if problem not in reported]
