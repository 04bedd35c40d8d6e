"""How the releases before and after MLIR 22 write an op, and which ops they lack."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

from mlir_analysis.assembly.format import print_with
from mlir_analysis.assembly.printer import Printer, Spelling, Spellings
from mlir_analysis.dialects.iterators import enum_case, maps_in
from mlir_analysis.dialects.linalg import structure
from mlir_analysis.dialects.linalg.composite import WINOGRAD_SIZES, winograd_operands
from mlir_analysis.dialects.linalg.history import TRANSPOSED
from mlir_analysis.dialects.linalg.implied import print_named, print_with_maps
from mlir_analysis.dialects.linalg.named import MATMULS
from mlir_analysis.dialects.linalg.notation import read_nest
from mlir_analysis.dialects.linalg.payloads import ARITY
from mlir_analysis.dialects.linalg.pointwise import (
    NAMED_FUNCTIONS,
    same_shape_nest,
    scalar_broadcasting_nest,
)
from mlir_analysis.dialects.linalg.shorthand import print_with_payload
from mlir_analysis.ir.base import DialectAttr
from mlir_analysis.ir.core import Op
from mlir_analysis.ir.types import MemRefType

CURRENT = 22  # The release that the declarations print.

# These ops have no other spelling in that release.
_LACKING = {
    19: """affine.linearize_index arith.scaling_extf arith.scaling_truncf linalg.contract
        linalg.conv_2d_nchw_fchw_q linalg.conv_2d_nhwgc_gfhwc linalg.conv_2d_nhwgc_gfhwc_q
        linalg.elementwise math.clampf math.erfc math.isfinite math.isinf math.isnan math.isnormal
        math.sincos memref.distinct_objects vector.to_elements""",
    22: "linalg.elemwise_binary linalg.elemwise_unary vector.extractelement vector.insertelement",
}
_LACKING[23] = _LACKING[22]


def spellings_of(release: int) -> Spellings:
    table = _BEFORE if release < CURRENT else _AFTER if release > CURRENT else {}
    return lambda op: table[op.kind](op) if op.kind in table else None


def lacks(release: int, op: Op) -> bool:
    """Whether the release can't state the op in any spelling that we know."""
    if spellings_of(release)(op) is not None:
        return False
    if release < CURRENT and op.kind.removeprefix("linalg.") in MATMULS:
        return _own_maps(op, MATMULS[op.kind.removeprefix("linalg.")][0])
    return op.kind in _LACKING[release].split()


def _by_format(name: str, format_: str) -> Spelling:
    return Spelling(name, lambda out, op: print_with(out, op, format_))


def _own_maps(op: Op, notation: str) -> bool:
    given = op.attrs.get("indexing_maps")
    return given is not None and maps_in(given) != read_nest(notation)[0]


def _broadcasts_only_scalars(op: Op) -> bool:
    given = op.attrs.get("indexing_maps")
    return (maps_in(given) if given else same_shape_nest(op)[0]) == scalar_broadcasting_nest(op)[0]


# MLIR 19


def _transposed_matmul(op: Op) -> Spelling | None:
    for name, notation in TRANSPOSED.items():
        is_its_own = op.kind == f"linalg.{name.partition('_transpose')[0]}"
        if is_its_own and "indexing_maps" in op.attrs and not _own_maps(op, notation):
            return Spelling(f"linalg.{name}", lambda out, op: print_named(out, op, "indexing_maps"))
    return None


def _elemwise(op: Op) -> Spelling | None:
    function = enum_case(op.attrs["kind"])
    arity = {1: "unary", 2: "binary"}.get(ARITY[function])

    def print_(out: Printer, op: Op) -> None:
        attrs = {name: op.attrs[name] for name in op.attrs.keys() - {"kind", "indexing_maps"}}
        attrs |= {"fun": DialectAttr(f"#linalg.{arity}_fn", function)} if arity else {}
        out.word(out.dictionary(attrs) if attrs else "")
        structure.print_operands(out, op)
        out.arrow_types([value.type for value in op.results])

    name = f"linalg.elemwise_{arity}" if arity else "linalg.select"
    return Spelling(name, print_) if _broadcasts_only_scalars(op) else None


def _winograd(operand: str, op: Op) -> Spelling:
    m, r = list(WINOGRAD_SIZES.values())[op.int_attr("fmr")]

    def print_(out: Printer, op: Op) -> None:
        out.attr_dict(op, ["fmr"])
        out.word(f"m({m}) r({r})")
        print_with(out, op, winograd_operands(operand))

    return Spelling(op.name, print_)


def _assumption(op: Op) -> Spelling:
    def print_(out: Printer, op: Op) -> None:
        print_with(out, op, "$memref , $alignment @attrs : type($memref)")
        out.alias(op.result, op.operands[0])

    return Spelling(op.name, print_, names_results=False)


def _pack(name: str, op: Op) -> Spelling | None:
    return None if isinstance(op.operands[0].type, MemRefType) else Spelling(name)


def _of_rank_0(spelling: Spelling, group: str, op: Op) -> Spelling | None:
    is_scalar_access = not op.operand(group).shaped.rank and op.operands[0].type != op.result.type
    return spelling if is_scalar_access else None


_Respelling = Callable[[Op], Spelling | None]
_TO_MEMREF = _by_format(
    "bufferization.to_memref", "$tensor [| read_only $read_only |] @attrs : type($buffer)"
)
_TO_TENSOR = _by_format(
    "bufferization.to_tensor",
    "$buffer [| restrict $restrict |] [| writable $writable |] @attrs : type($buffer)",
)
_EXTRACT_ELEMENT = _by_format("vector.extractelement", "$source ~[ ] : type($source)")
_INSERT_ELEMENT = _by_format("vector.insertelement", "$valueToStore , $dest ~[ ] : type($dest)")
_MAP = Spelling("linalg.map", partial(print_with_payload, names_output=False))
_BEFORE: dict[str, _Respelling] = {
    "bufferization.to_buffer": lambda _: _TO_MEMREF,
    "bufferization.to_tensor": lambda _: _TO_TENSOR,
    "linalg.batch_matmul": _transposed_matmul,
    "linalg.elementwise": _elemwise,
    "linalg.map": lambda _: _MAP,
    "linalg.matmul": _transposed_matmul,
    "linalg.pack": partial(_pack, "tensor.pack"),
    "linalg.unpack": partial(_pack, "tensor.unpack"),
    "linalg.winograd_filter_transform": partial(_winograd, "filter"),
    "linalg.winograd_input_transform": partial(_winograd, "input"),
    "linalg.winograd_output_transform": partial(_winograd, "value"),
    "memref.assume_alignment": _assumption,
    "vector.extract": partial(_of_rank_0, _EXTRACT_ELEMENT, "source"),
    "vector.insert": partial(_of_rank_0, _INSERT_ELEMENT, "dest"),
}


# After MLIR 22, an op's own attributes stand before its dictionary, and may not be in it.


def _clauses(form: str, names: str, separator: str = " ") -> _Respelling:
    """`form` shows one attribute, from its name and value."""

    def spelling(op: Op) -> Spelling | None:
        values = {name: op.attrs[name] for name in names.split() if name in op.attrs}
        shown = separator.join(
            form.format(name, value.text if "<" in form else value.text.replace(" : i64", ""))
            for name, value in values.items()
        )
        return Spelling(op.name, before_dictionary=shown, shown=tuple(values)) if values else None

    return spelling


def _elementwise(function: str | None, op: Op) -> Spelling:
    """The named ops, such as `linalg.add`, have become functions of `linalg.elementwise`."""
    same_shape = same_shape_nest(op)[0]

    def print_(out: Printer, op: Op) -> None:
        out.word(f"<{function or enum_case(op.attrs['kind'])}>")
        if function and (maps := scalar_broadcasting_nest(op)[0]) != same_shape:
            out.word(f"indexing_maps = [{out.texts_of(maps)}]")
        print_with_maps(out, op, same_shape, "kind")

    return Spelling("linalg.elementwise", print_)


_VECTOR_ACCESSES = "load store maskedload maskedstore gather scatter expandload compressstore"
_AFTER: dict[str, _Respelling] = {
    "bufferization.alloc_tensor": _clauses("<{{{} = {}}}>", "memory_space"),
    "linalg.elementwise": partial(_elementwise, None),
    **{f"linalg.{name}": partial(_elementwise, kind) for name, kind in NAMED_FUNCTIONS.items()},
    **{
        f"memref.{name}": _clauses("{} = {}", "alignment")
        for name in ("alloc", "alloca", "realloc", "global")
    },
    "memref.load": _clauses("{}({})", "alignment nontemporal"),
    "memref.store": _clauses("{}({})", "alignment nontemporal"),
    **{
        f"vector.{name}": _clauses("{} = {}", "alignment nontemporal")
        for name in _VECTOR_ACCESSES.split()
    },
    "vector.extract_strided_slice": _clauses("{} = {}", "offsets sizes strides", ", "),
    "vector.insert_strided_slice": _clauses("{} = {}", "offsets strides", ", "),
    "vector.scan": _clauses("{} = {}", "reduction_dim inclusive", ", "),
}
