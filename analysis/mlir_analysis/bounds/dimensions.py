"""Follows a dimension back through the ops and loops that leave it as it is."""

from mlir_analysis.ir.core import Op, Value
from mlir_analysis.ir.interfaces import as_loop, size_of
from mlir_analysis.ir.views import DimOf, Loop

_MAX_NESTING = 64


class Dimensions:
    def __init__(self) -> None:
        self._roots: dict[DimOf, DimOf] = {}
        self._loops: dict[Op, Loop | None] = {}
        self._kept: dict[DimOf, bool] = {}

    def loop(self, op: Op) -> Loop | None:
        if op not in self._loops:
            self._loops[op] = as_loop(op) if op.kind else None
        return self._loops[op]

    def carrier(self, value: Value) -> tuple[Op, Loop, int] | None:
        """The loop of which this is an iter_arg or a result, and its position among them."""
        op = value.owner
        loop = self.loop(op) if op is not None and op.definition.loop else None
        if op is None or loop is None or not loop.iter_args:
            return None
        position = value.index if value.op else value.index - loop.iter_args[0].index
        fits = 0 <= position < min(len(loop.inits), len(loop.iter_args))
        return (op, loop, position) if fits else None

    def root(self, size: DimOf) -> DimOf:
        """The earliest dimension that is always equal to this one."""
        path: dict[DimOf, None] = {}
        while size not in self._roots and size not in path:
            path[size] = None
            size = self._earlier(size, 0) or size
        root = self._roots.get(size, size)
        self._roots.update(dict.fromkeys(path, root))
        return root

    def _earlier(self, size: DimOf, nesting: int) -> DimOf | None:
        step = size_of(*size)
        carrier = None if isinstance(step, int) else self.carrier(size.value)
        if carrier is None:
            return step if isinstance(step, DimOf) else None
        _, loop, position = carrier
        argument = DimOf(loop.iter_args[position], size.dim)
        if argument not in self._kept:
            self._kept[argument] = False  # Broken IR may lead back here.
            self._kept[argument] = self._is_kept(loop, position, argument, nesting)
        return DimOf(loop.inits[position], size.dim) if self._kept[argument] else None

    def _is_kept(self, loop: Loop, position: int, argument: DimOf, nesting: int) -> bool:
        if position >= len(loop.yielded):
            return loop.parallel
        size: DimOf | None = DimOf(loop.yielded[position], argument.dim)
        seen = set()
        while size is not None and size not in seen and nesting < _MAX_NESTING:
            if size == argument:
                return True
            seen.add(size)
            size = self._earlier(size, nesting + 1)
        return False
