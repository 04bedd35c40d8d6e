"""Calls from generated code to its host, and the only external functions that a program may use."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from typing import TypeAlias

from mlir_analysis.codegen.buffers import (
    Buffer,
    Lowered,
    bytes_of,
    dense_buffer,
    forget_rank,
    of_scalars,
)
from mlir_analysis.codegen.builder import Code
from mlir_analysis.codegen.observed import Observed
from mlir_analysis.codegen.program import HOST, Action, CannotLower, Event, Record
from mlir_analysis.codegen.sanitizer.records import PRINTED
from mlir_analysis.codegen.values import NULL, Val, constant
from mlir_analysis.ir.types import (
    BF16,
    F16,
    F32,
    F64,
    I8,
    I32,
    I64,
    INDEX,
    FunctionType,
    IntegerType,
    MemRefType,
    Type,
    VectorType,
)

External: TypeAlias = Callable[[Observed, Sequence[Lowered]], list[Lowered]]

UI64 = IntegerType(64, "u")
PUNCTUATION = {"newline": "\n", "comma": ", ", "open": "( ", "close": " )", "no_punctuation": ""}
_ELEMENTS: dict[str, Type] = {
    "I8": I8, "I16": IntegerType(16), "I32": I32, "I64": I64, "U64": UI64, "Ind": UI64,
    "F16": F16, "BF16": BF16, "F32": F32, "F64": F64,
}  # fmt: skip
_ELEMENT = f"({'|'.join(_ELEMENTS)})"
_LIBM_ARITY = {
    **dict.fromkeys(
        """acos acosh asin asinh atan atanh cbrt ceil cos cosh erf erfc exp exp2 expm1 fabs floor
        lgamma log log10 log1p log2 logb nearbyint rint round sin sinh sqrt tan tanh tgamma
        trunc""".split(),  # noqa: SIM905
        1,
    ),
    **dict.fromkeys(("atan2", "copysign", "fdim", "fmax", "fmin", "fmod", "hypot"), 2),
    **dict.fromkeys(("nextafter", "pow", "remainder"), 2),
    "fma": 3,
}


def notify(code: Code, event: Event, *records: Val) -> Val:
    events = code.module.events
    number = constant(events.setdefault(event, len(events)))
    first, second, *_ = (*records, NULL, NULL)
    return code.call(HOST, number, number, first, second)


def record_of(code: Code, value: Lowered, type_: Type) -> Val:
    """Describe a value to the host, as an array of scalars."""
    if isinstance(value, Val):
        shape = type_.shape if isinstance(type_, VectorType) else ()
        value = dense_buffer(code.spill(value), type_.element, shape)
    array = forget_rank(code, of_scalars(code, value) if isinstance(value, Buffer) else value)
    record = code.scratch(8 * Record.LENGTH, 8)
    for word, part in (
        (Record.DATA, array.data),
        (Record.OFFSET, array.offset),
        (Record.RANK, array.rank),
        (Record.SIZES, array.sizes),
        (Record.STRIDES, array.strides),
    ):
        code.store(code.advance(record, int(word), 8), part)
    return record


def call_libm(code: Code, name: str, *operands: Val) -> Val:
    """`nobuiltin` stops LLVM from folding it, perhaps to a result one bit from the library's."""
    traits = "nobuiltin nounwind willreturn memory(none)"
    return code.call(name, operands[0], *operands, traits=traits)


def _matches(name: str) -> list[re.Match[str]]:
    bare = name.removeprefix("_mlir_ciface_")
    return [match for pattern in _EXTERNALS if (match := re.fullmatch(pattern, bare))]


def is_external(name: str) -> bool:
    return bool(_matches(name))


def external(name: str, declared: FunctionType) -> External:
    """How to call a function that the program only declares."""
    match = _matches(name)[0]
    return _EXTERNALS[match.re.pattern](match, declared)


def _expect(declared: FunctionType, holds: bool, wanted: object) -> None:
    if not holds:
        raise CannotLower(f"it is declared as {declared}, but it is {wanted}")


def _expect_exactly(declared: FunctionType, wanted: FunctionType) -> None:
    def spelling(type_: FunctionType) -> str:
        return re.sub(r"\b(index|[su]i64)\b", "i64", type_.text)

    _expect(declared, spelling(declared) == spelling(wanted), wanted)


def _event(event: Event, declared: FunctionType) -> External:
    def call(code: Observed, arguments: Sequence[Lowered]) -> list[Lowered]:
        pairs = list(zip(arguments, declared.inputs, strict=True))
        for value, type_ in pairs if event.action is not Action.PRINT_SHAPE else ():
            code.inspect(value, type_, "is compared" if event.action is Action.VERIFY else PRINTED)
        answer = notify(code, event, *(record_of(code, value, type_) for value, type_ in pairs))
        return [answer] * len(declared.results)

    return call


def _print_punctuation(match: re.Match[str], declared: FunctionType) -> External:
    _expect_exactly(declared, FunctionType([], []))
    return _event(Event(Action.PRINT_TEXT, text=PUNCTUATION[match[1].lower()]), declared)


def _print_scalar(match: re.Match[str], declared: FunctionType) -> External:
    element = _ELEMENTS[match[1]]
    _expect_exactly(declared, FunctionType([element], []))
    return _event(Event(Action.PRINT_VALUE, element), declared)


def _print_flops(match: re.Match[str], declared: FunctionType) -> External:
    _expect_exactly(declared, FunctionType([F64], []))
    return _event(Event(Action.PRINT_FLOPS, F64), declared)


def _takes_memrefs(declared: FunctionType, count: int, element: Type | None) -> bool:
    return len(declared.inputs) == count and all(
        isinstance(type_, MemRefType)
        and (element is None or bytes_of(type_.element) == bytes_of(element))
        for type_ in declared.inputs
    )


def _print_memref(match: re.Match[str], declared: FunctionType) -> External:
    variant, element = match[1], _ELEMENTS[match[2]]
    fits = _takes_memrefs(declared, 1, None if variant == "Shape" else element)
    _expect(declared, fits and not declared.results, f"(memref<*x{element}>) -> ()")
    action = Action.PRINT_SHAPE if variant == "Shape" else Action.PRINT_MEMREF
    heading = "Memref " if variant.endswith("d") else "Unranked Memref "
    return _event(Event(action, element, heading), declared)


def _print_vectors(match: re.Match[str], declared: FunctionType) -> External:
    element = VectorType([4, 4], F32)
    fits = _takes_memrefs(declared, 1, None) and declared.inputs[0].element is element
    _expect(declared, fits and not declared.results, f"(memref<?x?x{element}>) -> ()")
    return _event(Event(Action.PRINT_MATRICES, F32, "Memref "), declared)


def _verify_memref(match: re.Match[str], declared: FunctionType) -> External:
    element = _ELEMENTS[match[1]]
    fits = _takes_memrefs(declared, 2, element) and declared.results in ((I64,), (INDEX,))
    _expect(declared, fits, f"(memref<*x{element}>, memref<*x{element}>) -> i64")
    return _event(Event(Action.VERIFY, element), declared)


def _nanoseconds(match: re.Match[str], declared: FunctionType) -> External:
    _expect_exactly(declared, FunctionType([], [I64]))
    return _event(Event(Action.CLOCK), declared)


def _seconds(match: re.Match[str], declared: FunctionType) -> External:
    _expect_exactly(declared, FunctionType([], [F64]))
    return lambda code, _: [
        code.binary("fdiv", code.cast("sitofp", notify(code, Event(Action.CLOCK)), F64), 1e9)
    ]


def _libm(match: re.Match[str], declared: FunctionType) -> External:
    element = F32 if match[2] else F64
    _expect_exactly(declared, FunctionType([element] * _LIBM_ARITY[match[1]], [element]))
    return lambda code, arguments: [
        call_libm(code, match[0], *(a for a in arguments if isinstance(a, Val)))
    ]


_EXTERNALS: dict[str, Callable[[re.Match[str], FunctionType], External]] = {
    "print(Newline|Comma|Open|Close)": _print_punctuation,
    "print(I64|U64|F16|BF16|F32|F64)": _print_scalar,
    "printFlops": _print_flops,
    rf"printMemref(Shape|\dd|){_ELEMENT}": _print_memref,
    "printMemrefVector4x4xf32": _print_vectors,
    f"verifyMemRef{_ELEMENT}": _verify_memref,
    "nanoTime": _nanoseconds,
    "rtclock": _seconds,
    f"({'|'.join(_LIBM_ARITY)})(f?)": _libm,
}
