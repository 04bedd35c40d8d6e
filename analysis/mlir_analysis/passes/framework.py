"""What a pass is, and how a pipeline is written."""

from __future__ import annotations

import importlib
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, NamedTuple, Protocol

from mlir_analysis.errors import UserError
from mlir_analysis.ir.core import Op
from mlir_analysis.passes.one_shot.calls import Callees
from mlir_analysis.passes.one_shot.facts import Facts
from mlir_analysis.passes.skip import Skip
from mlir_analysis.settings import Settings

ELIMINATE = "eliminate-empty-tensors"
BUFFERIZE = "bufferize"
UNWRAP_IREE = "unwrap-iree"  # `run` adds it by itself, so it is not among the names below.
# Each lives in the module of its name, which is imported when a pipeline first names it.
PASS_NAMES = (
    "canonicalize", "cse", "licm", "tile", "peel", "pad", "hoist-pad", "hoist-index-math",
    ELIMINATE, BUFFERIZE, "promote-to-stack",
)  # fmt: skip


class Symbols(Protocol):
    """The rest of the module. Each look-up is recorded, so that edits there rerun the asker."""

    def symbol(self, name: str) -> Op | None:
        """The op with this name, as the text has it. Never change it."""

    def depend_on(self, name: str) -> None:
        """Record a look-up that was made some other way."""

    def alias(self, name: str) -> str | None:
        """The text that a `#name` stands for. An edit there rereads each op that names it."""

    def facts(self, name: str, position: int) -> Facts | None:
        """What `bufferize` at this position finds in a function; None if external or recursive."""


@dataclass
class PassContext:
    settings: Settings
    name: str
    options: Mapping[str, Any]
    symbols: Symbols
    position: int = 0
    skips: list[Skip] = field(default_factory=list)
    # Detached ops to put beside the function. Equal names must mean equal contents.
    new_globals: list[Op] = field(default_factory=list)

    def skip(self, op: Op, reason: str) -> None:
        self.skips.append(Skip(op.source, reason))

    def analyze(self, function: Op, upstream: bool = True) -> Facts:
        """One-shot bufferization's decisions, with callees as they are at this position."""
        callees = Callees(self.symbols.symbol, lambda name: self.symbols.facts(name, self.position))
        return Facts(function, callees, upstream)


class Option(NamedTuple):
    parse: Callable[[str], Any]  # Raises ValueError with what it expected.
    default: Any  # None makes the option required.


@dataclass(frozen=True)
class Pass:
    """`run` changes a private copy of a function, or of a module less its functions, and says
    whether it changed anything."""

    name: str
    summary: str
    run: Callable[[PassContext, Op], bool]
    options: Mapping[str, Option] = field(default_factory=dict)


def naturals(text: str) -> tuple[int, ...]:
    if not re.fullmatch(r"\d{1,9}(,\d{1,9})*", text, re.ASCII):
        raise ValueError("numbers separated by commas, such as 4,4")
    return tuple(map(int, text.split(",")))


def positive(text: str) -> int:
    if not re.fullmatch(r"[1-9]\d{0,11}", text, re.ASCII):
        raise ValueError("a positive number")
    return int(text)


def flag(text: str) -> bool:
    if text not in ("", "true", "false", "1", "0"):
        raise ValueError("true or false")
    return text not in ("false", "0")


def find_pass(name: str) -> Pass:
    if name not in PASS_NAMES and name != UNWRAP_IREE:
        raise UserError(f"unknown pass '{name}'; the passes are {', '.join(PASS_NAMES)}")
    found = importlib.import_module(f"mlir_analysis.passes.{name.replace('-', '_')}").PASS
    assert isinstance(found, Pass)
    return found


class Step(NamedTuple):
    """One pass of a pipeline, with every option filled in."""

    name: str
    options: tuple[tuple[str, Any], ...]
    text: str


_STEP = re.compile(r"\s*(([^\s,{}]+)\s*(?:\{([^{}]*)\})?)\s*(?:,|$)")
# Every pass runs on each function, so mlir-opt's nesting says nothing more.
_NESTED = re.compile(r"(?<![\w.-])(?:builtin\.module|func\.func|util\.func|any)\s*\(([^()]*)\)")


@lru_cache(maxsize=64)
def parse_pipeline(text: str) -> tuple[Step, ...]:
    while _NESTED.search(text):
        text = _NESTED.sub(r"\1", text)
    steps, position = [], 0
    while text[position:].strip():
        match = _STEP.match(text, position)
        if match is None:
            raise UserError(
                f"can't read the pipeline from '{text[position:].strip()}'; "
                "write it like tile{sizes=4,4},peel,canonicalize"
            )
        steps.append(Step(match[2], _parse_options(find_pass(match[2]), match[3] or ""), match[1]))
        position = match.end()
    return tuple(steps)


def _parse_options(owner: Pass, text: str) -> tuple[tuple[str, Any], ...]:
    values = {key: option.default for key, option in owner.options.items()}
    for word in re.sub(r"\s*([=,])\s*", r"\1", text).split():
        key, _, value = word.partition("=")
        if key not in owner.options:
            known = f"its options are {', '.join(values)}" if values else "it has no options"
            raise UserError(f"unknown option '{key}' of pass '{owner.name}'; {known}")
        try:
            values[key] = owner.options[key].parse(value)
        except ValueError as wanted:
            raise UserError(f"'{key}' of '{owner.name}' takes {wanted}, not '{value}'") from None
    for key, value in values.items():
        if value is None:
            raise UserError(f"pass '{owner.name}' needs an option: {owner.name}{{{key}=...}}")
    return tuple(values.items())


def through_bufferization(steps: tuple[Step, ...]) -> tuple[Step, ...]:
    if any(step.name == BUFFERIZE for step in steps):
        return steps
    return steps + parse_pipeline(f"{ELIMINATE},{BUFFERIZE}")
