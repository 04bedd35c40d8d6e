"""What the user can choose about an analysis."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum

from mlir_analysis.errors import UserError
from mlir_analysis.ir.registry import BUILT_IN, Registry


class Target(StrEnum):
    ANY = "any"
    MLIR_19 = "mlir-19"
    MLIR_22 = "mlir-22"
    IREE_3 = "iree-3"

    @classmethod
    def named(cls, name: str) -> "Target":
        if name not in tuple(cls):
            raise UserError(f"unknown target '{name}'; the targets are {', '.join(cls)}")
        return cls(name)

    @property
    def syntax_version(self) -> int:
        """The MLIR release whose spellings are current."""
        return 19 if self is Target.MLIR_19 else 22


class Severity(StrEnum):
    ERROR = "error"
    WARNING = "warning"
    INFO = "info"
    HINT = "hint"


@dataclass(frozen=True)
class Settings:
    target: Target = Target.ANY
    pipeline: str = ""
    stack_limit: int = 32768
    select: frozenset[str] | None = None  # None selects every rule.
    ignore: frozenset[str] = frozenset()
    severity: Mapping[str, Severity] = field(default_factory=dict)
    registry: Registry = BUILT_IN

    def enables(self, rule: str) -> bool:
        return rule not in self.ignore and (self.select is None or rule in self.select)
