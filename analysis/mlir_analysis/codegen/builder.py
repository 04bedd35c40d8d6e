"""Arithmetic, memory, control flow and traps, as LLVM instructions."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from enum import Enum

from mlir_analysis.codegen.function_text import FINAL_LOOP, ROLLED_LOOP, FunctionText
from mlir_analysis.codegen.module_builder import ModuleBuilder
from mlir_analysis.codegen.program import TRAP_VALUE_COUNT, Trap
from mlir_analysis.codegen.values import (
    HUGE_LANES,
    POINTER,
    Int,
    Val,
    as_val,
    constant,
    constant_like,
    scalar_bytes,
    signed,
    spell,
    stored_as,
    width_of,
)
from mlir_analysis.ir.core import Op
from mlir_analysis.ir.types import I1, I32, I64, Type

_COMPARISONS: dict[str, Callable[[int, int], bool]] = {
    "eq": operator.eq, "ne": operator.ne, "lt": operator.lt,
    "le": operator.le, "gt": operator.gt, "ge": operator.ge,
}  # fmt: skip


class MaskedAccess(Enum):
    """LLVM's names for the load and for the store."""

    CONTIGUOUS = "load", "store"
    SCATTERED = "gather", "scatter"
    PACKED = "expandload", "compressstore"


class Code(FunctionText):
    """The body of one function. Values that cross blocks go through `Variable`s, not phis."""

    def __init__(self, module: ModuleBuilder, op: Op) -> None:
        super().__init__(module)
        self.op = op  # The one being lowered, which traps blame.
        self.proven: set[Op] = set()  # Their checks were made before the loop around them.
        self._are_loops_final = False
        self._loop_count = 0

    # Arithmetic. A Python number takes the other operand's type, and a scalar its lanes.

    def pair(self, a: Int | float, b: Int | float) -> tuple[Val, Val]:
        like = a if isinstance(a, Val) else b if isinstance(b, Val) else constant(0)
        x = a if isinstance(a, Val) else constant_like(a, like)
        y = b if isinstance(b, Val) else constant_like(b, like)
        lanes = x.lanes or y.lanes
        return self.splat(x, lanes), self.splat(y, lanes)

    def binary(self, opcode: str, a: Int | float, b: Int | float) -> Val:
        x, y = self.pair(a, b)
        return self.emit(x.element, x.lanes, f"{opcode} {x}, {y.ref}")

    def add(self, a: Int, b: Int) -> Int:
        if isinstance(a, int) and isinstance(b, int):
            return signed(a + b, 64)
        return b if a == 0 else a if b == 0 else self.binary("add", a, b)

    def sub(self, a: Int, b: Int) -> Int:
        return self.add(a, -b) if isinstance(b, int) else self.binary("sub", a, b)

    def mul(self, a: Int, b: Int) -> Int:
        if isinstance(a, int) and isinstance(b, int):
            return signed(a * b, 64)
        if a == 0 or b == 0:
            return 0
        return b if a == 1 else a if b == 1 else self.binary("mul", a, b)

    def product(self, factors: Iterable[Int]) -> Int:
        total: Int = 1
        for factor in factors:
            total = self.mul(total, factor)
        return total

    def dot(self, left: Iterable[Int], right: Iterable[Int], start: Int = 0) -> Int:
        for a, b in zip(left, right, strict=True):
            start = self.add(start, self.mul(a, b))
        return start

    def least(self, a: Int, b: Int) -> Int:
        if isinstance(a, int) and isinstance(b, int):
            return min(a, b)
        return self.intrinsic("smin", *self.pair(a, b))

    def greatest(self, a: Int, b: Int) -> Int:
        if isinstance(a, int) and isinstance(b, int):
            return max(a, b)
        return self.intrinsic("smax", *self.pair(a, b))

    def test(self, predicate: str, a: Int | float, b: Int | float) -> Val:
        x, y = self.pair(a, b)
        opcode = "fcmp" if x.is_float else "icmp"
        return self.emit(I1, x.lanes, f"{opcode} {predicate} {x}, {y.ref}")

    def compare(self, predicate: str, a: Int, b: Int) -> Int:
        """Of integers."""
        if isinstance(a, int) and isinstance(b, int):
            if predicate[0] == "u":
                a, b = a % 2**64, b % 2**64
            return _COMPARISONS[predicate[-2:]](a, b)
        return _COMPARISONS[predicate[-2:]](0, 0) if a == b else self.test(predicate, a, b)

    def all(self, conditions: Iterable[Int]) -> Int:
        return self._connect("and", True, conditions)

    def any(self, conditions: Iterable[Int]) -> Int:
        return self._connect("or", False, conditions)

    def _connect(self, opcode: str, neutral: bool, conditions: Iterable[Int]) -> Int:
        total: Int = neutral
        for condition in conditions:
            if isinstance(condition, Val):
                total = condition if total is neutral else self.binary(opcode, total, condition)
            elif bool(condition) != neutral:
                return not neutral
        return total

    def negate(self, condition: Int) -> Int:
        return self.binary("xor", condition, 1) if isinstance(condition, Val) else not condition

    def select(self, condition: Int, a: Int | float, b: Int | float) -> Val:
        chooser = as_val(condition, I1)
        x, y = (self.splat(v, chooser.lanes) for v in self.pair(a, b))
        return self.emit(x.element, x.lanes, f"select {chooser}, {x}, {y}")

    def cast(self, opcode: str, value: Val, element: Type) -> Val:
        target = spell(element, value.lanes)
        return self.emit(element, value.lanes, f"{opcode} {value} to {target}")

    def resize(self, value: Val, element: Type, is_signed: bool = True) -> Val:
        """An integer at another width."""
        if value.element is element:
            return value
        if value.known is not None and is_signed and value.element is not I1:
            return constant(value.known, element, value.lanes)
        widen = "sext" if is_signed else "zext"
        return self.cast(widen if value.width < width_of(element) else "trunc", value, element)

    # Vectors.

    def splat(self, value: Val, lanes: int) -> Val:
        if value.lanes or not lanes:
            return value
        if lanes > HUGE_LANES:
            size = scalar_bytes(value.element)
            memory = self.scratch(lanes * size)
            with self.loop(0, lanes, rolled=True) as lane:
                self.store(self.advance(memory, lane, size), value)
            return self.load_at_home(memory, value.element, lanes)
        if value.known is not None:
            return constant(value.known, value.element, lanes)
        single = self.insert(Val("poison", value.element, 1), value, 0)
        return self.permute(single, single, Val("zeroinitializer", I32, lanes))

    def permute(self, first: Val, second: Val, lanes: Val) -> Val:
        return self.emit(first.element, lanes.lanes, f"shufflevector {first}, {second}, {lanes}")

    def extract(self, vector: Val, lane: Int) -> Val:
        return self.emit(vector.element, 0, f"extractelement {vector}, {as_val(lane)}")

    def insert(self, vector: Val, value: Val, lane: Int) -> Val:
        instruction = f"insertelement {vector}, {value}, {as_val(lane)}"
        return self.emit(vector.element, vector.lanes, instruction)

    def from_scalars(self, scalars: Sequence[Val]) -> Val:
        vector = Val("poison", scalars[0].element, len(scalars))
        for lane, scalar in enumerate(scalars):
            vector = self.insert(vector, scalar, lane)
        return vector

    def reduce(self, kind: str, vector: Val) -> Val:
        scalar = Val("", vector.element)
        return self.call(f"llvm.vector.reduce.{kind}.{vector.suffix}", scalar, vector)

    # Memory.

    def scratch(self, size: int, alignment: int = 64) -> Val:
        """Bytes in the function's frame."""
        return self.local(f"[{size} x i8], align {alignment}")

    def advance(self, pointer: Val, count: Int, size: int) -> Val:
        """The address `count` items of `size` bytes further on."""
        if count == 0:
            return pointer
        steps = as_val(count)
        return self.emit(POINTER, steps.lanes, f"getelementptr [{size} x i8], {pointer}, {steps}")

    def load(self, pointer: Val, element: Type, lanes: int = 0) -> Val:
        stored = stored_as(element)
        instruction = f"load {spell(stored, lanes)}, {pointer}, align 1"
        return self.resize(self.emit(stored, lanes, instruction), element)

    def store(self, pointer: Val, value: Val) -> None:
        if value.home is not None and value.lanes > HUGE_LANES:
            self.move(pointer, value.home, value.lanes * scalar_bytes(value.element))
        else:
            self.do(f"store {self.for_memory(value)}, {pointer}, align 1")

    def masked_load(self, access: MaskedAccess, pointer: Val, mask: Val, fallback: Val) -> Val:
        other = self.for_memory(fallback)
        name, address = _masked(access.value[0], access, other, pointer)
        return self.resize(self.call(name, other, address, mask, other), fallback.element)

    def masked_store(self, access: MaskedAccess, pointer: Val, mask: Val, value: Val) -> None:
        stored = self.for_memory(value)
        name, address = _masked(access.value[1], access, stored, pointer)
        self.call(name, None, stored, address, mask)

    def read_slot(self, slot: Val, like: Val) -> Val:
        return self.emit(like.element, like.lanes, f"load {like.type}, {slot}")

    def write_slot(self, slot: Val, value: Val) -> None:
        self.do(f"store {value}, {slot}")

    def move(self, target: Val, source: Val, size: Int) -> None:
        self.call("llvm.memmove.p0.p0.i64", None, target, source, as_val(size), "i1 false")

    def for_memory(self, value: Val) -> Val:
        return self.resize(value, stored_as(value.element), is_signed=False)

    def load_at_home(self, pointer: Val, element: Type, lanes: int) -> Val:
        """From memory that belongs to this value. A huge vector may then never be loaded."""
        return replace(self.load(pointer, element, lanes), home=pointer)

    def spill(self, value: Val) -> Val:
        """Memory that holds the value, for reading only."""
        if value.home is not None:
            return value.home
        pointer = self.scratch(scalar_bytes(value.element) * (value.lanes or 1))
        self.store(pointer, value)
        return pointer

    # Control flow.

    def jump(self, label: str) -> None:
        self.do(f"br label %{label}")

    def branch(self, condition: Int, then: str, otherwise: str) -> None:
        self.do(f"br {as_val(condition, I1)}, label %{then}, label %{otherwise}")

    @contextmanager
    def when(self, condition: Int) -> Iterator[None]:
        if condition is True:
            yield
            return
        then, after = self.label(), self.label()
        self.branch(condition, then, after)
        self.begin(then)
        yield
        self.jump(after)
        self.begin(after)

    def either(
        self, condition: Int, then: Callable[[], object], otherwise: Callable[[], object]
    ) -> None:
        """Only the side that can run is emitted."""
        if not isinstance(condition, Val):
            (then if condition else otherwise)()
            return
        first, second, after = self.label(), self.label(), self.label()
        self.branch(condition, first, second)
        for label, side in ((first, then), (second, otherwise)):
            self.begin(label)
            side()
            self.jump(after)
        self.begin(after)

    @contextmanager
    def loop(
        self, start: Int, stop: Int, step: Int = 1, less: str = "slt", rolled: bool = False
    ) -> Iterator[Int]:
        if isinstance(stop, int) and isinstance(step, int) and start == 0 and 0 < stop <= step:
            yield 0
            return
        first, limit = self.pair(start, stop)
        counter = Variable(self, first)
        counter.set(first)
        head, body, after = self.label(), self.label(), self.label()
        self.jump(head)
        self.begin(head)
        index = counter.get()
        self.branch(self.test(less, index, limit), body, after)
        self.begin(body)
        self._loop_count = number = self._loop_count + 1
        yield index
        counter.set(self.binary("add", index, step))
        hint = ""
        if self._are_loops_final:
            hint = FINAL_LOOP
        elif rolled or self._loop_count > number:  # Unrolling a nest can take LLVM seconds.
            hint = ROLLED_LOOP
        self.do(f"br label %{head}{hint}")
        self.begin(after)

    @contextmanager
    def loops(self, extents: Iterable[Int]) -> Iterator[list[Int]]:
        with ExitStack() as stack:
            yield [stack.enter_context(self.loop(0, extent)) for extent in extents]

    @contextmanager
    def final_loops(self) -> Iterator[None]:
        """Loops that LLVM must neither unroll nor vectorise, which would take it seconds."""
        outer, self._are_loops_final = self._are_loops_final, True
        yield
        self._are_loops_final = outer

    # Traps.

    def check(self, condition: Int, message: str, *values: Int) -> None:
        """As `require`, unless checks are off."""
        if self.module.checks and self.op not in self.proven:
            self.require(condition, message, *values)

    def require(self, condition: Int, message: str, *values: Int) -> None:
        """Stop the program unless this holds in every lane. `message` formats the values."""
        if isinstance(condition, Val) and condition.lanes:
            condition = self.reduce("and", condition)
        if not isinstance(condition, Val) and condition:
            return
        traps = self.module.traps
        number = traps.setdefault(Trap(self.op.source.start, message), len(traps))
        failed, passed = self.label(), self.label()
        self.branch(condition, passed, failed)
        self.begin(failed)
        padded = [number, *values, *[0] * (TRAP_VALUE_COUNT - len(values))]
        arguments = ", ".join(str(self.resize(as_val(value), I64)) for value in padded)
        self.do(f"call void @mlir.trap({arguments})")
        self.do("unreachable")
        self.begin(passed)


def _masked(verb: str, access: MaskedAccess, value: Val, pointer: Val) -> tuple[str, Val | str]:
    """The name of a masked intrinsic, and its operand for the address."""
    name = f"llvm.masked.{verb}.{value.suffix}"
    if access is MaskedAccess.CONTIGUOUS:
        return f"{name}.p0", f"ptr align 1 {pointer.ref}"
    return f"{name}.{pointer.suffix}" if pointer.lanes else name, pointer


class Variable:
    """A stack slot, which LLVM turns into registers and phis."""

    def __init__(self, code: Code, like: Val) -> None:
        self._code, self._like = code, like
        self._is_huge = like.lanes > HUGE_LANES
        self._slot = self._room() if self._is_huge else code.local(like.type)

    def _room(self) -> Val:
        return self._code.scratch(self._like.lanes * scalar_bytes(self._like.element))

    def get(self) -> Val:
        code, like = self._code, self._like
        if not self._is_huge:
            return code.read_slot(self._slot, like)
        snapshot = self._room()
        code.store(snapshot, code.load_at_home(self._slot, like.element, like.lanes))
        return code.load_at_home(snapshot, like.element, like.lanes)

    def set(self, value: Val) -> None:
        if self._is_huge:
            self._code.store(self._slot, value)
        else:
            self._code.write_slot(self._slot, value)
