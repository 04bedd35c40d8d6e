"""Ops that read or write a buffer's elements, or ask about its shape and address."""

from mlir_analysis.assembly import kinds
from mlir_analysis.assembly.declaration import define, require
from mlir_analysis.assembly.format import Element, directive
from mlir_analysis.assembly.parser import Parser
from mlir_analysis.assembly.printer import Printer
from mlir_analysis.dialects.memref.checks import ALIGNMENT, memref_type, require_strided
from mlir_analysis.dialects.memref.layouts import is_understood
from mlir_analysis.dialects.shaped import checks
from mlir_analysis.ir.attributes import FALSE, TRUE, IntegerAttr
from mlir_analysis.ir.core import Op
from mlir_analysis.ir.definition import Trait
from mlir_analysis.ir.types import I32, INDEX, MemRefType, Type, show_types

_HINTS = {"nontemporal": kinds.optional(kinds.BOOL, FALSE), "alignment": ALIGNMENT}
_ELEMENT = (
    "$memref ~[ $indices ] @spelt_out(alignment,nontemporal,invariant) @attrs : type($memref)"
)

define(
    "memref.load",
    "Reads the element of a buffer at the given indices.",
    "memref:memref indices:index*",
    "result",
    attrs=_HINTS,
    types={"result": checks.element_of("memref")},
    format=_ELEMENT,
    verify=lambda op: checks.require_indices(op, "memref"),
    reads=("memref",),
    accessed=checks.one_element("memref"),
)
define(
    "memref.store",
    "Writes a value to the element of a buffer at the given indices.",
    "value memref:memref indices:index*",
    attrs=_HINTS,
    types={"value": checks.element_of("memref")},
    format=f"$value , {_ELEMENT}",
    verify=lambda op: checks.require_indices(op, "memref"),
    writes=("memref",),
    accessed=checks.one_element("memref"),
)
define(
    "memref.copy",
    "Copies every element of a buffer into another of the same shape.",
    "source:any_memref target:any_memref",
    format="$source , $target @attrs : type($source) to type($target)",
    verify=lambda op: checks.require_alike(op.operands[0].shaped, op.operands[1].shaped),
    reads=("source",),
    writes=("target",),
    traits=Trait.COPIES,
)


@directive("prefetch_hints")
def _prefetch_hints(access: str, locality: str, cache: str) -> Element:
    """`read, locality<3>, data`"""

    def parse(p: Parser) -> None:
        p.attrs[access] = TRUE if p.keyword("read", "write") == "write" else FALSE
        p.expect(",", "locality", "<")
        p.attrs[locality] = IntegerAttr(p.integer(), I32)
        p.expect(">", ",")
        p.attrs[cache] = TRUE if p.keyword("data", "instr") == "data" else FALSE

    def print_(out: Printer, op: Op) -> None:
        out.word("write," if op.int_attr(access) else "read,")
        out.word(f"locality<{op.int_attr(locality)}>,")
        out.word("data" if op.int_attr(cache) else "instr")

    return Element(parse, print_)


def _verify_prefetch(op: Op) -> None:
    checks.require_indices(op, "memref")
    require(0 <= op.int_attr("localityHint") <= 3, "the locality must be 0, 1, 2 or 3")


define(
    "memref.prefetch",
    "Hints that an element of a buffer will soon be needed in the cache.",
    "memref:memref indices:index*",
    attrs={"isWrite": kinds.BOOL, "localityHint": kinds.I32, "isDataCache": kinds.BOOL},
    format="$memref ~[ $indices ] , @prefetch_hints($isWrite,$localityHint,$isDataCache) "
    "@attrs : type($memref)",
    verify=_verify_prefetch,
    writes=("memref",),  # As in MLIR, so that it is neither dropped nor moved.
    traits=Trait.HINT,
)
define(
    "memref.dim",
    "The size of one dimension of a buffer.",
    "source:any_memref index:index",
    "result:index",
    format="@attrs $source , $index : type($source)",
    traits=Trait.PURE | Trait.SHAPE_ONLY | Trait.DIM,
    verify=checks.verify_dim,
    speculatable=checks.dim_is_in_range,
)
define(
    "memref.rank",
    "The number of dimensions of a buffer.",
    "memref:any_memref",
    "result:index",
    format="$memref @attrs : type($memref)",
    traits=Trait.PURE | Trait.SHAPE_ONLY,
    integer=checks.rank_term,
)
define(
    "memref.extract_aligned_pointer_as_index",
    "The address of a buffer's storage, before its offset is added.",
    "source:any_memref",
    "aligned_pointer:index",
    format="$source : type($source) -> type($aligned_pointer) @attrs",
    traits=Trait.PURE,
)


def metadata_types(source: MemRefType) -> list[Type]:
    """The results of `memref.extract_strided_metadata`: storage, offset, sizes and strides."""
    return [MemRefType((), source.element, None, source.space), *[INDEX] * (1 + 2 * source.rank)]


def _verify_metadata(op: Op) -> None:
    source = memref_type(op.operand("source"))
    require_strided(source)
    wanted, given = metadata_types(source), [value.type for value in op.results]
    first = 0 if is_understood(source) else 1
    require(
        len(wanted) == len(given) and not any(map(checks.differ, wanted[first:], given[first:])),
        f"the results for {source} must have types {show_types(wanted)}",
        "type-mismatch",
    )


define(
    "memref.extract_strided_metadata",
    "Takes a buffer apart into its storage, its offset, its sizes and its strides.",
    "source:memref",
    "results*",
    format="$source : type($source) -> type($results) @attrs",
    traits=Trait.PURE,
    verify=_verify_metadata,
    view_of="source",
)
