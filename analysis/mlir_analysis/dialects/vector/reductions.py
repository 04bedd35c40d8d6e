"""Ops that combine elements: contractions, reductions, scans and products."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

from mlir_analysis.assembly import kinds
from mlir_analysis.assembly.declaration import Signature, define, require
from mlir_analysis.assembly.format import parse_with
from mlir_analysis.assembly.parser import Parser
from mlir_analysis.dialects import iterators
from mlir_analysis.dialects.vector.common import (
    Extent,
    densify,
    extents,
    lane_type,
    require_dims,
    require_same_lanes,
    require_type,
    vector_of,
    vector_or_scalar,
    vector_type,
)
from mlir_analysis.errors import Invalid
from mlir_analysis.ir.affine import AffineMap
from mlir_analysis.ir.attributes import DictAttr
from mlir_analysis.ir.base import DialectAttr
from mlir_analysis.ir.core import Op
from mlir_analysis.ir.definition import Trait
from mlir_analysis.ir.types import INDEX, FloatType, IntegerType, Type, VectorType

if TYPE_CHECKING:
    from mlir_analysis.assembly.printer import Printer

_ON_INTEGERS = {"add": "addi", "mul": "muli", "and": "andi", "or": "ori", "xor": "xori"} | {
    name: name for name in ("minui", "minsi", "maxui", "maxsi")
}
_ON_FLOATS = {"add": "addf", "mul": "mulf"} | {
    name: name
    for name in ("minnumf", "maxnumf", "minimumf", "maximumf", "minimumnumf", "maximumnumf")
}
RETIRED_KINDS = {"minf": "minnumf", "maxf": "maxnumf"}
_CURRENT = kinds.dialect_enum("#vector.kind", *_ON_INTEGERS | _ON_FLOATS)
# A retired kind parses and is then refused, which lets its old spelling take over.
_KIND = replace(
    _CURRENT,
    parse=kinds.dialect_enum("#vector.kind", *_ON_INTEGERS | _ON_FLOATS | RETIRED_KINDS).parse,
)
_ADD = DialectAttr("#vector.kind", "add")
_FAST_MATH = ("none", "reassoc", "nnan", "ninf", "nsz", "arcp", "contract", "afn", "fast")
_FAST_MATH_FLAGS = kinds.optional(
    kinds.dialect_enum("#arith.fastmath", *_FAST_MATH, flags=True),
    DialectAttr("#arith.fastmath", "none"),
)


def combining_kind(op: Op) -> str:
    """Such as "add" or "maxsi"."""
    return iterators.enum_case(op.attrs.get("kind", _ADD))


def combining_op(kind: str, element: Type) -> str | None:
    """The arith op that combines two such elements; None if the kind doesn't apply to them."""
    if isinstance(element, FloatType):
        name = _ON_FLOATS.get(kind)
    else:
        name = (
            _ON_INTEGERS.get(kind) if isinstance(element, IntegerType) or element is INDEX else None
        )
    return name and f"arith.{name}"


def contraction_maps(op: Op) -> tuple[AffineMap, ...]:
    """For the left operand, the right one and the accumulator."""
    return iterators.maps_in(op.attrs["indexing_maps"])


def contraction_iterators(op: Op) -> tuple[str, ...]:
    return iterators.iterators_in(op.attrs["iterator_types"])


def contraction_extents(op: Op) -> list[Extent]:
    found: dict[int, Extent] = {}
    for affine_map, value in zip(contraction_maps(op), op.operands[:2], strict=False):
        for loop, extent in zip(affine_map.dim_positions() or (), extents(value.type), strict=True):
            if found.setdefault(loop, extent).size != extent.size:
                sizes = f"{found[loop].size} on the left, but {extent.size} on the right"
                raise Invalid(f"d{loop} has size {sizes}", "type-mismatch")
    loops = range(len(contraction_iterators(op)))
    return [found.get(loop, Extent(0)) for loop in loops]


def contraction_sizes(op: Op) -> list[int]:
    """The trip count of each loop."""
    return [extent.size for extent in contraction_extents(op)]


def _require_kind(op: Op) -> None:
    kind, element = combining_kind(op), lane_type(op.result.type)
    applies = combining_op(kind, element) or not element.exact
    require(applies, f"the kind '{kind}' doesn't apply to {element}", "type-mismatch")


def _verify_contraction_maps(op: Op) -> list[list[int]]:
    maps, loops = contraction_maps(op), len(contraction_iterators(op))
    require(len(maps) == 3, f"takes 3 indexing maps, not {len(maps)}")
    for index, (affine_map, value) in enumerate(zip(maps, op.operands, strict=True)):
        which = f"indexing map #{index}"
        require(not affine_map.num_symbols, f"{which} can't have symbols")
        require(affine_map.num_dims == loops, f"{which} needs a dim for each of {loops} iterators")
        has_rank = len(affine_map.results) == len(extents(value.type))
        require(has_rank, f"{which} needs a result for each dimension of {value.type}")
        require(affine_map.is_projected_permutation(), f"{which} must give distinct dims")
    return [affine_map.dim_positions() or [] for affine_map in maps]


def _verify_contract(op: Op) -> None:
    lhs, rhs, _ = op.operands
    require_dims(lhs, rhs)
    require_same_lanes(lhs.type, rhs.type)
    is_signless = not getattr(lhs.type.element, "sign", "")
    require(is_signless, f"takes signless integers, not {lhs.type.element}", "type-mismatch")
    left, right, kept = _verify_contraction_maps(op)
    loops, dims = contraction_iterators(op), contraction_extents(op)
    contracted = {d for d in left if d in right and loops[d] == iterators.REDUCTION}
    require(contracted, "needs a reduction dim that indexes both operands")
    result = op.result.type
    if contracted == {*left, *right}:
        is_scalar = not extents(result)  # Releases after 22 allow rank 0.
        require(is_scalar, f"contracts every dimension, so can't give {result}", "type-mismatch")
    else:
        require(len({*left, *right}) == len(loops), "each dim must index the left or right operand")
        wanted = vector_of((dims[d] for d in kept), lane_type(result))
        fits = isinstance(result, VectorType) and result.shape == wanted.shape
        require(fits, f"the accumulator must have type {wanted}, not {result}", "type-mismatch")
    _require_kind(op)


def _normalize_contract(parser: Parser) -> None:
    iterators.store_iterators("vector", parser.attrs)


def _parse_contract(parser: Parser) -> None:
    leading = parser.attribute()
    if not isinstance(leading, DictAttr):
        parser.fail("expected a dictionary with 'indexing_maps' and 'iterator_types'")
    parser.attrs.update(leading.entries)
    parse_with(parser, "vector.contract", "$lhs , $rhs , $acc @attrs : type($lhs) , type($rhs)")
    while parser.accept(","):
        parser.type()  # MLIR reads any further types, and ignores them.
    parse_with(parser, "vector.contract", "into type($result)")
    _normalize_contract(parser)


def _print_contract(out: Printer, op: Op) -> None:
    leading = {
        "indexing_maps": op.attrs["indexing_maps"],
        "iterator_types": iterators.iterator_strings(op.attrs["iterator_types"]),
        "kind": op.attrs.get("kind", _ADD),
    }
    out.word(out.dictionary(leading))
    out.values(op.operands)
    out.attr_dict(op, leading)
    out.word(
        f": {out.texts_of(v.type for v in op.operands[:2])} into {out.text_of(op.result.type)}"
    )


define(
    "vector.contract",
    "Combines into an accumulator the products of two vectors, over the dims they share.",
    "lhs:vector rhs:vector acc",
    "result",
    attrs={
        "indexing_maps": iterators.MAPS,
        "iterator_types": iterators.ITERATORS,
        "kind": kinds.optional(_KIND, _ADD),
    },
    types={"acc": "result"},
    parse=_parse_contract,
    print=_print_contract,
    normalize=_normalize_contract,
    verify=_verify_contract,
    unrolled_shape=contraction_sizes,
    traits=Trait.PURE,
)


def _verify_reduction(op: Op) -> None:
    source = vector_type(op.operands[0])
    require(source.rank <= 1, f"reduces one dimension, but {source} has more", "type-mismatch")
    require_same_lanes(source, op.result.type)
    _require_kind(op)
    require_type(op.result.type, source.element, "the result")


def _verify_multi_reduction(op: Op) -> None:
    require_dims(op.operands[0])
    source, reduced = op.operands[0].type, op.ints("reduction_dims")
    kept = [extent for dim, extent in enumerate(extents(source)) if dim not in reduced]
    require_type(op.result.type, vector_or_scalar(kept, source.element), "the result")


def _verify_scan(op: Op) -> None:
    source, initial = map(vector_type, op.operands)
    dim = op.int_attr("reduction_dim")
    require(0 <= dim < source.rank, f"{source} has no dimension {dim}")
    wanted = vector_of(extents(source)[:dim] + extents(source)[dim + 1 :], source.element)
    message = f"the initial value must have type {wanted}, not {initial}"
    require(initial.shape == wanted.shape, message, "type-mismatch")
    _require_kind(op)


define(
    "vector.reduction",
    "Combines all the elements of a one-dimensional vector, and an optional accumulator.",
    "vector:vector acc?",
    "dest",
    attrs={
        "kind": _KIND,
        "fastmath": _FAST_MATH_FLAGS,
    },
    types={"acc": "dest"},
    format="""$kind , $vector [| , $acc |] [| fastmath ~$fastmath |] @attrs
        : type($vector) into type($dest)""",
    verify=_verify_reduction,
    traits=Trait.PURE,
)
define(
    "vector.multi_reduction",
    "Combines the elements of a vector along some dimensions, into an accumulator.",
    "source:vector acc",
    "dest",
    attrs={"kind": _KIND, "reduction_dims": kinds.DENSE_I64S, "fastmath": _FAST_MATH_FLAGS},
    types={"acc": "dest"},
    format="""$kind , $source , $acc @newer_fastmath @attrs $reduction_dims
        : type($source) to type($dest)""",
    normalize=densify("reduction_dims"),
    verify=_verify_multi_reduction,
    traits=Trait.PURE,
)
define(
    "vector.scan",
    "The running combination along one dimension of a vector, and its last value.",
    "source:vector initial_value:vector",
    "dest:vector accumulated_value:vector",
    attrs={"kind": _KIND, "reduction_dim": kinds.I64, "inclusive": kinds.BOOL},
    types={"dest": "source", "accumulated_value": "initial_value"},
    format="""$kind , $source , $initial_value @bare(reduction_dim,inclusive) @attrs
        : type($source) , type($initial_value)""",
    verify=_verify_scan,
    traits=Trait.PURE,
)


def _outer_product(types: Signature) -> Type:
    lhs, rhs = types("lhs"), types("rhs")
    for side in (lhs, rhs):
        is_flat = len(extents(side)) == 1 or not isinstance(side, VectorType)
        require(is_flat, f"takes vectors of rank 1, not {side}", "type-mismatch")
    return vector_of(extents(lhs) + extents(rhs), lhs.element)


def _verify_outer_product(op: Op) -> None:
    require_same_lanes(op.operands[0].type, op.operands[1].type)
    scales = vector_type(op.result).scalable
    require(scales != (True, False), "the left vector may be scalable only if the right one is")
    _require_kind(op)


define(
    "vector.outerproduct",
    "Each element of a vector times each of another, or a scalar, combined with an accumulator.",
    "lhs:vector rhs acc:vector?",
    "result:vector",
    attrs={"kind": kinds.optional(_KIND, _ADD)},
    types={"result": _outer_product, "acc": "result"},
    format="$lhs , $rhs [| , $acc |] @attrs : type($lhs) , type($rhs)",
    verify=_verify_outer_product,
    traits=Trait.PURE,
)
define(
    "vector.fma",
    "Multiplies two vectors and adds a third, element by element, rounding once.",
    "lhs:vector(float) rhs acc",
    "result",
    types={"rhs": "lhs", "acc": "lhs", "result": "lhs"},
    format="$lhs , $rhs , $acc @attrs : type($lhs)",
    traits=Trait.PURE | Trait.ELEMENTWISE,
)
