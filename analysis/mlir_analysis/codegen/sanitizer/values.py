"""Gives each value a tag for each lane, and stops where an unwritten one decides something.

Computing with an unwritten value is no fault, since padding often goes through a kernel unused.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import reduce
from math import ceil

from mlir_analysis.codegen.lanes import shuffle
from mlir_analysis.codegen.lowering import LaneRule, Lowering, Symbols
from mlir_analysis.codegen.module_builder import ModuleBuilder
from mlir_analysis.codegen.numeric import freeze
from mlir_analysis.codegen.program import CannotLower
from mlir_analysis.codegen.sanitizer.poison import is_poison
from mlir_analysis.codegen.sanitizer.records import SITE_BITS, SITE_MASK, Fault
from mlir_analysis.codegen.sanitizer.support import report
from mlir_analysis.codegen.values import POINTER, Int, Val, as_val, constant
from mlir_analysis.ir.core import Op
from mlir_analysis.ir.types import I1, I32, I64, Type

_OPERAND = re.compile(r"%v\d+")
_ABSORBING = {"and": 0, "mul": 0, "or": -1}  # With this operand, the other doesn't matter.


class TaggedValues(Lowering):
    def __init__(self, module: ModuleBuilder, symbols: Symbols, op: Op) -> None:
        super().__init__(module, symbols, op)
        self.is_watching = True
        self._tags: dict[str, Val] = {}  # A value that is not here is defined.
        self._slot_tags: dict[str, Val] = {}
        self._is_in_lane_rule = False

    @contextmanager
    def unwatched(self) -> Iterator[None]:
        """For the sanitizer's own code."""
        outer, self.is_watching = self.is_watching, False
        yield
        self.is_watching = outer

    def site(self, op: Op | None = None) -> int:
        sites = self.module.sites
        number = sites.setdefault((op or self.op).source.start, len(sites) + 1)
        if number > SITE_MASK:
            raise CannotLower(f"--sanitize follows at most {SITE_MASK:,} ops")
        return number

    def tag(self, value: Val) -> Val:
        return self._tags.get(value.ref) or constant(0, I32, value.lanes)

    def tagged(self, value: Val, tag: Val) -> Val:
        self._tags[value.ref] = tag
        return value

    def _follows(self, *values: Int | float) -> bool:
        return self.is_watching and any(isinstance(v, Val) and v.ref in self._tags for v in values)

    # A result is unwritten where an operand is, unless an override below knows better.

    def emit(self, element: Type, lanes: int, instruction: str) -> Val:
        result = super().emit(element, lanes, instruction)
        names = _OPERAND.findall(instruction) if self.is_watching else []
        if tags := dict.fromkeys(self._tags[name] for name in names if name in self._tags):
            with self.unwatched():
                self.tagged(result, self._worst([self._spread(tag, lanes) for tag in tags]))
        return result

    def _worst(self, tags: Sequence[Val]) -> Val:
        return reduce(lambda a, b: self.intrinsic("umax", a, b), tags)

    def _spread(self, tag: Val, lanes: int) -> Val:
        """For a result whose bits are cut into another number of lanes."""
        if not tag.lanes or tag.lanes == lanes:
            return self.splat(tag, lanes)
        if not lanes:
            return self.reduce("umax", tag)
        covered = [
            range(lane * tag.lanes // lanes, ceil((lane + 1) * tag.lanes / lanes))
            for lane in range(lanes)
        ]
        picks = ([r[n % len(r)] for r in covered] for n in range(max(map(len, covered))))
        return self._worst([shuffle(self, tag, picked) for picked in picks])

    def binary(self, opcode: str, a: Int | float, b: Int | float) -> Val:
        result = super().binary(opcode, a, b)
        if opcode not in _ABSORBING or not self._follows(result):
            return result
        operands = self.pair(a, b)
        with self.unwatched():
            absorbs = (
                self.all([self.test("eq", v, _ABSORBING[opcode]), self.test("eq", self.tag(v), 0)])
                for v in operands
            )
            return self.tagged(result, self.select(self.any(absorbs), 0, self.tag(result)))

    def select(self, condition: Int, a: Int | float, b: Int | float) -> Val:
        if not self._follows(condition, a, b):
            return super().select(condition, a, b)
        chooser, sides = as_val(condition, I1), self.pair(a, b)
        with self.unwatched():
            chosen = self.select(chooser, *map(self.tag, sides))
            tag = self._worst([chosen, self.splat(self.tag(chooser), chosen.lanes)])
            return self.tagged(self.select(chooser, *sides), tag)

    def extract(self, vector: Val, lane: Int) -> Val:
        if not self._follows(vector):
            return super().extract(vector, lane)
        with self.unwatched():
            return self.tagged(self.extract(vector, lane), self.extract(self.tag(vector), lane))

    def insert(self, vector: Val, value: Val, lane: Int) -> Val:
        if not self._follows(vector, value):
            return super().insert(vector, value, lane)
        with self.unwatched():
            tag = self.insert(self.tag(vector), self.tag(value), lane)
            return self.tagged(self.insert(vector, value, lane), tag)

    def permute(self, first: Val, second: Val, lanes: Val) -> Val:
        if not self._follows(first, second):
            return super().permute(first, second, lanes)
        with self.unwatched():
            tag = self.permute(self.tag(first), self.tag(second), lanes)
            return self.tagged(self.permute(first, second, lanes), tag)

    # Variables and calls.

    def _tag_slot(self, slot: Val, like: Val) -> Val:
        if slot.ref not in self._slot_tags:
            self._slot_tags[slot.ref] = self.local(constant(0, I32, like.lanes).type)
        return self._slot_tags[slot.ref]

    def read_slot(self, slot: Val, like: Val) -> Val:
        value = super().read_slot(slot, like)
        if not self.is_watching:
            return value
        tag = super().read_slot(self._tag_slot(slot, like), constant(0, I32, like.lanes))
        return self.tagged(value, tag)

    def write_slot(self, slot: Val, value: Val) -> None:
        super().write_slot(slot, value)
        if self.is_watching:
            super().write_slot(self._tag_slot(slot, value), self.tag(value))

    def _mailbox(self, position: int, like: Val) -> Val:
        """A global that carries the tag of one argument or result across a call."""
        name, type_ = f"@mlir.tag.{position}.{like.lanes}", constant(0, I32, like.lanes).type
        self.module.declarations[name] = f"{name} = internal global {type_} zeroinitializer"
        return Val(name, POINTER)

    def send(self, parts: Sequence[Val]) -> None:
        for position, part in enumerate(parts):
            super().write_slot(self._mailbox(position, part), self.tag(part))

    def receive(self, parts: Sequence[Val]) -> None:
        for position, part in enumerate(parts):
            like = constant(0, I32, part.lanes)
            self.tagged(part, super().read_slot(self._mailbox(position, part), like))

    # Uses that matter.

    def require_written(
        self, value: Int, use: str = "is used as an index, size or condition"
    ) -> None:
        if not isinstance(value, Val) or not self._follows(value):
            return
        with self.unwatched():
            tag = self._spread(self.tag(value), 0)
            words = self.site(), self.resize(tag, I64, is_signed=False)
            report(self, self.test("ne", tag, 0), Fault.UNWRITTEN, *words, text=use)

    def compute_lanes(self, rule: LaneRule, op: Op, *operands: Val) -> Val | Sequence[Val]:
        self._is_in_lane_rule = True  # Its branches are ours, not the program's.
        results = super().compute_lanes(rule, op, *operands)
        self._is_in_lane_rule = False
        if not self.module.options.follows_poison or not isinstance(results, Val):
            return results
        with self.unwatched():
            condition = is_poison(self, op, results, *operands)
        return results if condition is False else self.poisoned(results, condition)

    def poisoned(self, value: Val, condition: Int = True) -> Val:
        with self.unwatched():
            tag = self.select(condition, self.site() << SITE_BITS, self.tag(value))
            return self.tagged(freeze(self, value), tag)

    def decide(self, condition: Int) -> None:
        if self.op.regions or self.op.successors:
            self.require_written(condition, "decides a branch")
        else:
            self.require_written(condition)

    def branch(self, condition: Int, then: str, otherwise: str) -> None:
        if not self._is_in_lane_rule:
            self.decide(condition)
        super().branch(condition, then, otherwise)

    def require(self, condition: Int, message: str, *values: Int) -> None:
        self.require_written(condition)
        with self.unwatched():
            super().require(condition, message, *values)
