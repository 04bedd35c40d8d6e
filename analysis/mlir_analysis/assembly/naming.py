"""Chooses the names under which values are printed: their own, unless those clash."""

from collections.abc import Collection, Iterator, Sequence
from itertools import count, groupby

from mlir_analysis.ir.core import Op, Value
from mlir_analysis.ir.definition import Trait


def _base(value: Value) -> str:
    return value.name.partition("#")[0]


class _Namer:
    def __init__(self, root: Op, taken: Collection[str], names: dict[Value, str]) -> None:
        ops = root.walk(skip=Trait.ISOLATED)
        args = [a for op in ops for r in op.regions for b in r.blocks for a in b.args]
        defined = {*args, *(value for op in ops for value in op.results)}
        outside = {_base(v) for op in ops for v in op.operands if v not in defined}
        # What only an op of unknown syntax mentions may be that op's own parameter.
        sure = (op for op in ops if not op.template.guessed)
        self.names = names
        self.visible = {*taken, *(_base(v) for op in sure for v in op.operands if v not in defined)}
        self.reserved = self.visible | outside | set(map(_base, defined))
        self.counters: dict[str, Iterator[int]] = {}

    def define(self, values: Sequence[Value], scope: list[str]) -> None:
        """Name values that are spelt as one: `%x`, or `%x:2`."""
        base = _base(values[0])
        if not base or base in self.visible:
            stem = "%" if not base or base[1].isdigit() else f"{base}_"
            numbers = self.counters.setdefault(stem, count())
            base = next(name for n in numbers if (name := f"{stem}{n}") not in self.reserved)
        self.visible.add(base)
        scope.append(base)
        for index, value in enumerate(values):
            self.names[value] = base if len(values) == 1 else f"{base}#{index}"

    def name_results(self, op: Op, scope: list[str]) -> None:
        for _, values in groupby(op.results, key=_base):
            self.define(list(values), scope)

    def name_regions(self, op: Op) -> None:
        for region in op.regions:
            scope: list[str] = []
            for block in region.blocks:
                for argument in block.args:
                    self.define([argument], scope)
                for inner in block.ops:
                    if inner.has(Trait.ISOLATED):
                        _Namer(inner, (), self.names).name_regions(inner)
                    elif inner.regions:
                        self.name_regions(inner)
                    self.name_results(inner, scope)
            self.visible.difference_update(scope)


def assign_names(root: Op, taken: Collection[str] = ()) -> dict[Value, str]:
    """Values from outside `root` keep their names, and nothing inside gets one of `taken`."""
    namer = _Namer(root, taken, {})
    namer.name_regions(root)
    namer.name_results(root, [])
    return namer.names
