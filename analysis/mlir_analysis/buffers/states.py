"""What is known at one point of one path: which buffer each name holds, and some integers."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import NamedTuple

from mlir_analysis.ir.core import Op, Value
from mlir_analysis.ir.definition import Trait
from mlir_analysis.ir.views import Term, Variable


class Status(Enum):
    LIVE = auto()
    FREED = auto()
    UNKNOWN = auto()  # Nothing is ever reported of it again.


class Instance(NamedTuple):
    """The buffer that one run of an allocation made, or that came from elsewhere."""

    birth: Value
    is_new: bool = False  # The function or a callee allocated it.
    is_shared: bool = False  # Code that we can't follow may keep it, and free it.
    status: Status = Status.LIVE
    ended_by: Op | None = None
    is_touched: bool = False  # Noted only for a parameter, while its function is summarised.

    @property
    def is_on_stack(self) -> bool:
        return self.birth.made_with(Trait.ON_STACK) is not None

    @property
    def must_be_freed(self) -> bool:
        is_ours = self.is_new and not self.is_shared and not self.is_on_stack
        return is_ours and self.status is Status.LIVE


class FaultKind(Enum):
    USE_AFTER_FREE = auto()
    DOUBLE_FREE = auto()
    LEAK = auto()
    WATCHED = auto()  # The first term of a watched op is true.


class Fault(NamedTuple):
    kind: FaultKind
    op: Op  # The use, the second free, or the allocation that is lost.
    instance: Instance | None = None
    numbers: tuple[int | None, ...] = ()  # The values of a watched op's other terms.


class State(NamedTuple):
    """Equal states mean the same, since buffers are numbered in the order of their names."""

    names: tuple[tuple[Value, int], ...] = ()
    instances: tuple[Instance, ...] = ()
    numbers: tuple[tuple[Variable, Term], ...] = ()
    # New buffers with no name left, each with 1, or 2 for more. Kept only to count memory.
    unnamed: frozenset[tuple[Value, int]] = frozenset()

    @property
    def size(self) -> int:
        return len(self.names) + len(self.numbers) + len(self.unnamed)


@dataclass(slots=True)
class Path:
    """A state while a step changes it."""

    names: dict[Value, int]
    instances: list[Instance]
    numbers: dict[Variable, Term]
    unnamed: frozenset[tuple[Value, int]]
    faults: list[Fault] = field(default_factory=list)

    @staticmethod
    def of(state: State) -> Path:
        return Path(dict(state.names), list(state.instances), dict(state.numbers), state.unnamed)

    def copy(self) -> Path:
        return Path(
            dict(self.names), [*self.instances], dict(self.numbers), self.unnamed, [*self.faults]
        )

    def add(self, name: Value, instance: Instance) -> None:
        self.names[name] = len(self.instances)
        self.instances.append(instance)

    def rename(self, name: Value, number: int | None) -> None:
        if number is None:
            self.names.pop(name, None)
        else:
            self.names[name] = number

    def touch(self, number: int, op: Op) -> None:
        if self.instances[number].status is Status.FREED:
            self.faults.append(Fault(FaultKind.USE_AFTER_FREE, op, self.instances[number]))

    def free(self, number: int, op: Op) -> None:
        instance = self.instances[number]
        if instance.is_on_stack:
            return  # Some lowerings leave such frees behind, and drop them later.
        if instance.status is Status.FREED:
            self.faults.append(Fault(FaultKind.DOUBLE_FREE, op, instance))
        elif instance.status is Status.LIVE:
            self.end(number, op)

    def end(self, number: int, op: Op) -> None:
        self.instances[number] = self.instances[number]._replace(status=Status.FREED, ended_by=op)

    def share(self, number: int) -> None:
        self.instances[number] = self.instances[number]._replace(is_shared=True)

    def lose(self, number: int) -> None:
        self.instances[number] = self.instances[number]._replace(status=Status.UNKNOWN)

    def frozen(self, live: Sequence[Variable], counts_memory: bool) -> State:
        """Forget all but the live variables. A new buffer that loses its last name leaks."""
        renumbered: dict[int, int] = {}
        names, numbers = [], []
        for variable in live:
            if variable in self.numbers:
                numbers.append((variable, self.numbers[variable]))
            elif variable in self.names:
                number = renumbered.setdefault(self.names[variable], len(renumbered))
                names.append((variable, number))
        unnamed = dict(self.unnamed)
        for number, instance in enumerate(self.instances):
            if number in renumbered or not instance.is_new or instance.status is Status.FREED:
                continue
            if counts_memory:
                unnamed[instance.birth] = 2 if instance.birth in unnamed else 1
            elif instance.must_be_freed and instance.birth.op is not None:
                self.faults.append(Fault(FaultKind.LEAK, instance.birth.op, instance))
        instances = tuple(self.instances[number] for number in renumbered)
        return State(tuple(names), instances, tuple(numbers), frozenset(unnamed.items()))
