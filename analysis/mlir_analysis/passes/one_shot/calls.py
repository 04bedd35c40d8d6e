"""What the functions that one function calls do with their tensors."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple, Protocol

from mlir_analysis.ir.attributes import StringAttr
from mlir_analysis.ir.bufferization import is_tensor
from mlir_analysis.ir.control import callee_name
from mlir_analysis.ir.core import Op
from mlir_analysis.passes.one_shot.graph import TensorGraph
from mlir_analysis.passes.one_shot.model import Model, Summary, argument_attr
from mlir_analysis.passes.one_shot.obstacles import find_obstacle, is_bufferizable_function
from mlir_analysis.passes.skip import Skip

BUFFER_LAYOUT = "bufferization.buffer_layout"
_NOTHING = Summary(frozenset(), frozenset(), frozenset(), frozenset())


class CalleeFacts(Protocol):
    """What a caller needs of the analysis of a callee."""

    @property
    def unknown_op(self) -> Op | None: ...
    @property
    def is_in_doubt(self) -> bool: ...
    @property
    def obstacle(self) -> Skip | None: ...
    @property
    def summary(self) -> Summary | None: ...
    @property
    def lowered(self) -> CalleeFacts: ...


class Callee(NamedTuple):
    declaration: Op | None  # None if the text lacks it, as a dump of one function does.
    facts: CalleeFacts | None  # None if it is external or recursive.

    @property
    def is_external(self) -> bool:
        return self.declaration is not None and not has_body(self.declaration)


class Callees:
    def __init__(
        self, symbol: Callable[[str], Op | None], facts: Callable[[str], CalleeFacts | None]
    ) -> None:
        self._symbol = symbol
        self._facts = facts
        self._found: dict[str | None, Callee] = {}
        self._kept: dict[Op, bool] = {}

    def named(self, name: str | None) -> Callee:
        if name not in self._found:
            declaration = self._symbol(name) if name else None
            if declaration is not None and not is_bufferizable_function(declaration):
                declaration = None
            defined = name and declaration is not None and has_body(declaration)
            facts = self._facts(name) if name and defined else None
            self._found[name] = Callee(declaration, facts)
        return self._found[name]

    def of(self, call: Op) -> Callee:
        return self.named(callee_name(call))

    def is_in_doubt(self, call: Op) -> bool:
        callee = self.of(call)
        return callee.declaration is None or bool(callee.facts and callee.facts.is_in_doubt)

    def calls_back(self, call: Op) -> bool:
        """Whether the callee is in a cycle of calls with the caller."""
        callee = self.of(call)
        return callee.declaration is not None and not callee.is_external and callee.facts is None

    def leads_to_cycle(self, call: Op) -> bool:
        facts = self.of(call).facts
        if facts is None:
            return self.calls_back(call)
        return facts.unknown_op is None and facts.summary is None

    def keeps_tensors(self, call: Op) -> bool:
        """Whether the rewrite leaves the callee and its signature as they are."""
        declaration, facts = self.of(call)
        if facts is not None or declaration is None:
            return facts is not None and facts.obstacle is not None
        if declaration not in self._kept:
            graph = TensorGraph(declaration, Model(upstream=False))
            self._kept[declaration] = find_obstacle(graph) is not None
        return self._kept[declaration]

    def fixes_layouts(self, call: Op) -> bool:
        """Whether an operand may have to be copied into the layout that the callee asks for."""
        declaration = self.of(call).declaration
        return declaration is not None and any(
            argument_attr(declaration, i, BUFFER_LAYOUT) for i in range(len(call.operands))
        )

    def upstream(self, call: Op) -> Summary | None:
        """A callee that we can't read does nothing, so that it is never the cause of a finding."""
        callee = self.of(call)
        if callee.declaration is None or (callee.facts and callee.facts.unknown_op):
            return _NOTHING
        if not callee.is_external:
            return callee.facts.summary if callee.facts else None
        results = [result.index for result in call.results if is_tensor(result)]
        pairs = frozenset((i, r) for i in range(len(call.operands)) for r in results)
        return _declared(callee.declaration, call)._replace(returns=pairs)

    def lowered(self, call: Op) -> Summary | None:
        callee = self.of(call)
        if self.keeps_tensors(call):
            return _NOTHING._replace(reads=frozenset(range(len(call.operands))))
        if callee.declaration is not None and callee.is_external:
            return _declared(callee.declaration, call)
        return callee.facts.lowered.summary if callee.facts else None


def has_body(function: Op) -> bool:
    return bool(function.regions and function.regions[0].blocks)


def declared_access(function: Op, position: int) -> tuple[bool, bool] | None:
    """Whether `bufferization.access` says that an argument is read, and that it is written."""
    access = argument_attr(function, position, "bufferization.access")
    if not isinstance(access, StringAttr):
        return None
    return "read" in access.value, "write" in access.value


def _declared(function: Op, call: Op) -> Summary:
    access = [declared_access(function, i) or (True, True) for i in range(len(call.operands))]
    return _NOTHING._replace(
        reads=frozenset(i for i, (reads, _) in enumerate(access) if reads),
        writes=frozenset(i for i, (_, writes) in enumerate(access) if writes),
    )
