"""Loads and stores of vectors, other than transfers, and printing."""

from mlir_analysis.assembly import kinds
from mlir_analysis.assembly.declaration import define, require
from mlir_analysis.dialects.iterators import enum_case
from mlir_analysis.dialects.shaped.checks import consecutive_elements
from mlir_analysis.dialects.vector.common import (
    require_dims,
    require_indices,
    require_type,
    vector_type,
)
from mlir_analysis.errors import Invalid
from mlir_analysis.ir.attributes import IntegerAttr
from mlir_analysis.ir.base import DialectAttr
from mlir_analysis.ir.bufferization import READS, Bufferization, update
from mlir_analysis.ir.core import Op, Value
from mlir_analysis.ir.types import MemRefType
from mlir_analysis.ir.views import Access

# MLIR 22 wants a power of two, but 19 doesn't.
_ALIGNMENT = kinds.Kind("an integer", lambda a: isinstance(a, IntegerAttr), required=False)
_ATTRS = "@bare(alignment,nontemporal) @attrs"


def _moved(op: Op) -> Value:
    """The vector that is loaded or stored."""
    return op.operand("valueToStore") if op.definition.writes else op.result


def _verify_plain(op: Op) -> None:
    base, vector = op.operand("base").type, vector_type(_moved(op))
    assert isinstance(base, MemRefType)
    if base.element is not vector:
        require_type(base.element, vector.element, "the buffer's element")
    require_indices(op)
    is_single = vector.num_elements == 1 and not any(vector.scalable)
    if base.layout is not None and base.exact and not is_single:
        layout = base.strided()
        is_dense = layout is not None and layout.strides[-1:] in ((), (1,))
        require(is_dense, f"the last dimension of {base} must have stride 1", "type-mismatch")


def _verify_masked(op: Op) -> None:
    vector, mask = _moved(op), op.operand("mask")
    require_dims(vector, mask)
    require_type(op.operand("base").type.element, vector.type.element, "the buffer's element")
    is_indexed = "offsets" in op.definition.group_index
    require_indices(op, "offsets" if is_indexed else "indices")
    # These two treat their vectors as flat, and upstream compares only the first size.
    compared = 1 if op.name in ("vector.expandload", "vector.compressstore") else None
    for other in (mask, op.operand("indices")) if is_indexed else (mask,):
        if other.shaped.shape[:compared] != vector.shaped.shape[:compared]:
            raise Invalid(f"{other.type} must have the shape of {vector.type}", "type-mismatch")


def _accessed(op: Op) -> Access | None:
    return consecutive_elements(op.operand("base"), op.group("indices"), _moved(op).type)


_PLAIN = {"nontemporal": kinds.optional(kinds.BOOL), "alignment": _ALIGNMENT}
define(
    "vector.load",
    "Reads a vector from consecutive elements of a buffer.",
    "base:memref indices:index*",
    "result:vector",
    attrs=_PLAIN,
    format=f"$base ~[ $indices ] {_ATTRS} : type($base) , type($result)",
    verify=_verify_plain,
    accessed=_accessed,
    reads=("base",),
)
define(
    "vector.store",
    "Writes a vector to consecutive elements of a buffer.",
    "valueToStore:vector base:memref indices:index*",
    attrs=_PLAIN,
    format=f"$valueToStore , $base ~[ $indices ] {_ATTRS} : type($base) , type($valueToStore)",
    verify=_verify_plain,
    accessed=_accessed,
    writes=("base",),
)

# The operands that give the addresses, and their parts of the format.
_CONSECUTIVE = ("base:memref indices:index*", "$base ~[ $indices ]", "type($base)")
_INDEXED = (
    "base:memref|tensor offsets:index* indices:vector(any_int|index)",
    "$base ~[ $offsets ] [ $indices ]",
    "type($base) , type($indices)",
)


def _define_load(name: str, addresses: tuple[str, str, str], summary: str) -> None:
    operands, values, types = addresses
    define(
        name,
        summary,
        f"{operands} mask:vector(i1) pass_thru:vector",
        "result:vector",
        attrs={"alignment": _ALIGNMENT},
        types={"pass_thru": "result"},
        format=f"""{values} , $mask , $pass_thru {_ATTRS}
            : {types} , type($mask) , type($pass_thru) into type($result)""",
        verify=_verify_masked,
        reads=("base",),
        bufferization=READS,
    )


def _define_store(name: str, addresses: tuple[str, str, str], summary: str) -> None:
    operands, values, types = addresses
    takes_tensors = addresses is _INDEXED
    define(
        name,
        summary,
        f"{operands} mask:vector(i1) valueToStore:vector",
        "result:tensor?" * takes_tensors,
        attrs={"alignment": _ALIGNMENT},
        format=f"{values} , $mask , $valueToStore {_ATTRS} : {types} , type($mask) , "
        + "type($valueToStore)"
        + " [| -> type($result) |]" * takes_tensors,
        verify=_verify_masked,
        writes=("base",),
        destinations="base" if takes_tensors else "",
        # The lanes that it leaves alone keep their old contents.
        bufferization=Bufferization(role=lambda op, *_: update(op)),
    )


_define_load(
    "vector.maskedload",
    _CONSECUTIVE,
    "Reads the consecutive elements that a mask selects, and takes the rest from a default.",
)
_define_load(
    "vector.expandload",
    _CONSECUTIVE,
    "Reads consecutive elements into the lanes that a mask selects; the rest take a default.",
)
_define_load(
    "vector.gather",
    _INDEXED,
    "Reads each lane that a mask selects from its own offset; the rest take a default.",
)
_define_store(
    "vector.maskedstore",
    _CONSECUTIVE,
    "Writes the lanes that a mask selects, leaving the elements under the others alone.",
)
_define_store(
    "vector.compressstore",
    _CONSECUTIVE,
    "Writes the lanes that a mask selects to consecutive elements, with no gaps.",
)
_define_store("vector.scatter", _INDEXED, "Writes each lane that a mask selects to its own offset.")

_PUNCTUATION = "#vector.punctuation"


def _verify_print(op: Op) -> None:
    if "stringLiteral" in op.attrs:
        is_alone = not op.operands and enum_case(op.attrs.get("punctuation")) in ("", "newline")
        require(is_alone, "a string is printed with no value and no punctuation")


define(
    "vector.print",
    "Prints a scalar, a vector, a string or punctuation to standard output.",
    "source:vector|any_int|index|float?",
    attrs={
        "punctuation": kinds.optional(
            kinds.dialect_enum(_PUNCTUATION, "no_punctuation", "newline", "comma", "open", "close"),
            DialectAttr(_PUNCTUATION, "newline"),
        ),
        "stringLiteral": kinds.optional(kinds.STRING),
    },
    format="""[| $source : type($source) |] [| str $stringLiteral |]
        [| punctuation $punctuation |] @attrs""",
    verify=_verify_print,
)
