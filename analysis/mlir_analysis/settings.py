"""What the user can choose about an analysis."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum

from mlir_analysis import toolchains
from mlir_analysis.devices import Device
from mlir_analysis.errors import UserError
from mlir_analysis.ir.registry import BUILT_IN, Registry


class Target(StrEnum):
    """The name of a toolchain, with the record of what it can do."""

    toolchain: toolchains.Toolchain

    ANY = "any", toolchains.ANY
    MLIR_19 = "mlir-19", toolchains.MLIR_19
    MLIR_22 = "mlir-22", toolchains.MLIR_22
    IREE_3 = "iree-3", toolchains.IREE_3

    def __new__(cls, name: str, toolchain: toolchains.Toolchain) -> "Target":
        target = str.__new__(cls, name)
        target._value_, target.toolchain = name, toolchain
        return target

    @classmethod
    def named(cls, name: str) -> "Target":
        for target in cls:
            if target == name:
                return target
        raise UserError(f"unknown target '{name}'; the targets are {', '.join(cls)}")

    @property
    def covered(self) -> tuple["Target", ...]:
        """The real toolchains that a verdict for this target speaks of."""
        return tuple(t for t in Target if t is not self) if self is Target.ANY else (self,)


class Severity(StrEnum):
    ERROR = "error"
    WARNING = "warning"
    INFO = "info"
    HINT = "hint"


@dataclass(frozen=True)
class BufferizationOptions:
    """The options of `one-shot-bufferize`, under their names there."""

    bufferize_function_boundaries: bool = False
    function_boundary_type_conversion: str = "infer-layout-map"
    allow_return_allocs_from_loops: bool = False
    allow_unknown_ops: bool = False
    copy_before_write: bool = False
    test_analysis_only: bool = False
    check_parallel_regions: bool = True
    analysis_heuristic: str = "bottom-up"
    dialect_filter: tuple[str, ...] = ()  # If empty, every dialect is bufferized.
    no_analysis_func_filter: tuple[str, ...] = ()
    earlier_passes: tuple[str, ...] = ()  # Not an option: the passes that run before it.

    def decides_as_by_default(self, function: str | None) -> bool:
        """Whether a function gets the default analysis, which is the one that we model."""
        is_skipped = self.copy_before_write or function in self.no_analysis_func_filter
        is_default = self.analysis_heuristic == "bottom-up" and self.check_parallel_regions
        return is_default and not is_skipped and not self.dialect_filter


@dataclass(frozen=True)
class Settings:
    target: Target = Target.ANY
    pipeline: str = ""
    stack_limit: int | None = None  # None leaves it to the function's device.
    select: frozenset[str] | None = None  # None selects every rule.
    ignore: frozenset[str] = frozenset()
    severity: Mapping[str, Severity] = field(default_factory=dict)
    registry: Registry = BUILT_IN
    bufferization: BufferizationOptions | None = None  # If the file's RUN lines bufferize it.
    target_is_implied: bool = False  # By the RUN lines, and not chosen by the user.
    deallocates: bool = False  # The file's RUN lines add the frees that it lacks.
    device: Device = field(default_factory=Device)  # What a target in the IR leaves open.

    def enables(self, rule: str) -> bool:
        return rule not in self.ignore and (self.select is None or rule in self.select)
