"""Settings files. The nearest one wins, unmerged; flags and editor settings override it."""

from __future__ import annotations

import tomllib
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from mlir_analysis.errors import UserError
from mlir_analysis.ir.registry import ImportedDialects
from mlir_analysis.passes.framework import parse_pipeline
from mlir_analysis.rules.catalog import find_rule, rule_names
from mlir_analysis.settings import Settings, Severity, Target
from mlir_analyzer.compiler_setting import CompilerSetting, compiler_words
from mlir_analyzer.dialects.loading import load_dialects, registry_of

FILE_NAMES = ("mlir-analyzer.toml", "pyproject.toml")
KEYS = (
    "compiler", "dialects", "exclude", "ignore", "pipeline", "select", "severity", "stack-limit",
    "target",
)  # fmt: skip
Loader = Callable[[Path], ImportedDialects | None]  # None passes a dialect file over.


@dataclass(frozen=True)
class Configuration:
    settings: Settings
    exclude: tuple[str, ...] = ()  # Patterns as in .gitignore, relative to `folder`.
    folder: Path | None = None
    file: Path | None = None
    compiler: CompilerSetting | None = None  # Only the language server ever runs it.


def apply_options(
    settings: Settings,
    options: Mapping[str, Any],
    folder: Path = Path(),
    load: Loader = load_dialects,
) -> Settings:
    """Options are spelt as in a settings file. Paths are relative to `folder`."""
    for key, value in options.items():
        if key == "target":
            settings = replace(settings, target=Target.named(_text(key, value)))
        elif key == "pipeline":
            parse_pipeline(_text(key, value))
            settings = replace(settings, pipeline=value)
        elif key == "select":
            settings = replace(settings, select=rule_names(_texts(key, value)))
        elif key == "ignore":
            settings = replace(settings, ignore=settings.ignore | rule_names(_texts(key, value)))
        elif key == "severity":
            settings = replace(settings, severity={**settings.severity, **_severities(value)})
        elif key == "dialects":
            loaded = filter(None, [load(folder / name) for name in _texts(key, value)])
            settings = replace(
                settings, registry=registry_of([*loaded, *settings.registry.imports])
            )
        elif key == "stack-limit":
            if type(value) is not int or value < 0:
                raise UserError(f"'stack-limit' must be a number of bytes, not {value!r}")
            settings = replace(settings, stack_limit=value)
        elif key not in ("compiler", "exclude"):
            raise UserError(f"unknown setting '{key}'; the settings are {', '.join(KEYS)}")
    return settings


def _text(key: str, value: object) -> str:
    if not isinstance(value, str):
        raise UserError(f"'{key}' must be a string, not {value!r}")
    return value


def _texts(key: str, value: object) -> list[str]:
    if not isinstance(value, list) or not all(isinstance(item, str) for item in value):
        raise UserError(f"'{key}' must be a list of strings, not {value!r}")
    return value


def _severities(table: object) -> dict[str, Severity]:
    if not isinstance(table, dict):
        raise UserError(f"'severity' must be a table from rules to levels, not {table!r}")
    for rule, level in table.items():
        if level not in tuple(Severity):
            raise UserError(
                f"the severity of '{rule}' is one of {', '.join(Severity)}, not {level!r}"
            )
    return {find_rule(rule).name: Severity(level) for rule, level in table.items()}


def read_configuration(path: Path, load: Loader = load_dialects) -> Configuration | None:
    """None for a `pyproject.toml` that says nothing of us."""
    try:
        text = path.read_text(encoding="utf-8-sig")
        if path.name == "pyproject.toml" and "mlir-analyzer" not in text:
            return None
        options: Any = tomllib.loads(text)
        if path.name == "pyproject.toml":
            options = options.get("tool", {}).get("mlir-analyzer")
        if options is None:
            return None
        if not isinstance(options, dict):
            raise UserError("'tool.mlir-analyzer' must be a table")
        exclude = tuple(_texts("exclude", options.get("exclude", [])))
        settings, compiler = apply_options(Settings(), options, path.parent, load), None
        if "compiler" in options:
            compiler = CompilerSetting(compiler_words(options["compiler"]), path.parent, path)
        return Configuration(settings, exclude, path.parent, path, compiler)
    except OSError as error:
        raise UserError(f"{path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise UserError(f"{path}: a settings file must be UTF-8") from None
    except (UserError, tomllib.TOMLDecodeError) as error:
        raise UserError(f"{path}: {error}") from None


class Configurations:
    """Reads each settings file once. Make a new one to see changes.

    Paths among the overrides are relative to `base`.
    """

    def __init__(
        self,
        overrides: Mapping[str, Any] | None = None,
        base: Path = Path(),
        load: Loader = load_dialects,
    ) -> None:
        self._override = partial(apply_options, options=overrides or {}, folder=base, load=load)
        self._load = load
        self.default = Configuration(self._override(Settings()))
        self._by_folder: dict[Path, Configuration] = {}

    def for_folder(self, folder: Path) -> Configuration:
        folder = folder.resolve()
        if folder not in self._by_folder:
            paths = (folder / name for name in FILE_NAMES)
            own = next(
                filter(None, (read_configuration(p, self._load) for p in paths if p.is_file())),
                None,
            )
            if own is not None:
                found = replace(own, settings=self._override(own.settings))
            else:
                found = self.default if folder.parent == folder else self.for_folder(folder.parent)
            self._by_folder[folder] = found
        return self._by_folder[folder]

    def for_file(self, path: Path | None) -> Settings:
        """Text that has no path gets the settings of the working directory."""
        return self.for_folder(Path.cwd() if path is None else path.parent).settings
