"""The named ops with no reduction: fills, copies, elementwise functions and rearrangements."""

from __future__ import annotations

from collections.abc import Callable
from functools import lru_cache
from typing import TYPE_CHECKING

from mlir_analysis.assembly import kinds
from mlir_analysis.assembly.declaration import require
from mlir_analysis.assembly.parser import Parser
from mlir_analysis.dialects.iterators import MAPS, PARALLEL, enum_case, maps_in
from mlir_analysis.dialects.linalg import structure
from mlir_analysis.dialects.linalg.implied import (
    CAST,
    define_implied,
    output_rank,
    parse_with_maps,
    print_with_maps,
)
from mlir_analysis.dialects.linalg.notation import (
    Nest,
    broadcasting_nest,
    map_without,
    pointwise_nest,
    read_nest,
)
from mlir_analysis.dialects.linalg.payloads import ARITY
from mlir_analysis.errors import Invalid
from mlir_analysis.ir.affine import AffineMap
from mlir_analysis.ir.core import Op
from mlir_analysis.ir.definition import Trait
from mlir_analysis.ir.types import MemRefType, TensorType

if TYPE_CHECKING:
    from mlir_analysis.assembly.printer import Printer

_FUNCTIONS = {
    "abs": "the absolute value of each element",
    "ceil": "each element rounded up to a whole number",
    "erf": "the error function of each element",
    "exp": "e to the power of each element",
    "floor": "each element rounded down to a whole number",
    "log": "the natural logarithm of each element",
    "negf": "the negation of each element",
    "reciprocal": "one over each element",
    "round": "each element rounded to the nearest whole number, ties away from zero",
    "rsqrt": "one over the square root of each element",
    "sqrt": "the square root of each element",
    "square": "each element times itself",
    "tanh": "the hyperbolic tangent of each element",
    "add": "the sum of each pair of elements",
    "sub": "the difference of each pair of elements",
    "mul": "the product of each pair of elements",
    "div": "the quotient of each pair of elements, taking integers as signed",
    "div_unsigned": "the unsigned quotient of each pair of integers",
    "max_signed": "the greater of each pair of elements, taking integers as signed",
    "min_signed": "the lesser of each pair of elements, taking integers as signed",
    "powf": "each element of the first input to the power of the second's",
    "select": "the second input's element where the first's is true, else the third's",
}
ELEMENTWISE_KIND = kinds.dialect_enum("#linalg.elementwise_kind", *ARITY)


def same_shape_nest(op: Op) -> Nest:
    return pointwise_nest(output_rank(op), len(op.operands))


def scalar_broadcasting_nest(op: Op) -> Nest:
    has_dims = tuple(bool(structure.operand_shape(value.type)) for value in op.operands)
    return broadcasting_nest(output_rank(op), has_dims)


def _check_fill(op: Op) -> None:
    value = op.operands[0].type
    is_scalar = not isinstance(value, TensorType | MemRefType)
    require(is_scalar, f"fills with a scalar, not with {value}", "type-mismatch")


NAMED_FUNCTIONS = {function.removesuffix("_signed"): function for function in _FUNCTIONS}
for _name, _function in NAMED_FUNCTIONS.items():
    _summary = f"Writes {_FUNCTIONS[_function]}."
    define_implied(_name, _summary, ARITY[_function], scalar_broadcasting_nest, _function)
define_implied(
    "fill",
    "Writes one scalar to every element of its output.",
    1,
    scalar_broadcasting_nest,
    "convert",
    _check_fill,
)
define_implied(
    "fill_rng_2d",
    "Fills a matrix with pseudo-random numbers, given a minimum, a maximum and a seed.",
    3,
    lambda op: read_nest("mn: . . . mn"),
    "random",
)
define_implied(
    "copy",
    "Copies its input to its output, converting each element to the output's type.",
    1,
    scalar_broadcasting_nest,
    "convert",
    attrs={"cast": CAST},
    traits=Trait.COPIES,
)


def _function_of(op: Op) -> str:
    return enum_case(op.attrs["kind"])


def _elementwise_nest(op: Op) -> Nest:
    maps, iterators = same_shape_nest(op)
    given = op.attrs.get("indexing_maps")
    return (given and maps_in(given)) or maps, iterators


def _parse_elementwise(parser: Parser) -> None:
    # Releases after 22 write just `<exp>`.
    if parser.word != "<":
        parser.expect("kind", "=")
    parser.attrs["kind"] = ELEMENTWISE_KIND.parse(parser)
    parse_with_maps(parser)


def _print_elementwise(out: Printer, op: Op) -> None:
    out.word(f"kind={op.attrs['kind']}")
    print_with_maps(out, op, same_shape_nest(op)[0], "kind")


define_implied(
    "elementwise",
    "Applies the function that `kind` names to each element; `indexing_maps` may broadcast.",
    lambda op: ARITY[_function_of(op)],
    _elementwise_nest,
    _function_of,
    attrs={"kind": ELEMENTWISE_KIND, "indexing_maps": kinds.optional(MAPS)},
    parse=_parse_elementwise,
    print=_print_elementwise,
)


def _define_rearrangement(
    name: str, summary: str, attr: str, nest: Callable[[Op], Nest], check: Callable[[Op], None]
) -> None:
    def parse(parser: Parser) -> None:
        structure.parse_operands(parser, "input", "init")
        parser.expect(attr, "=")
        parser.attrs[attr] = kinds.DENSE_I64S.parse(parser)
        parser.attr_dict()
        parser.types["result"] = structure.tensors_among(parser.types["init"])

    def print_(out: Printer, op: Op) -> None:
        structure.print_operands(out, op)
        out.word(f"{attr} = {list(op.ints(attr))}")
        out.attr_dict(op, [attr])

    define_implied(
        name,
        summary,
        1,
        nest,
        "move",
        check,
        operands="input:tensor|memref init:tensor|memref",
        results="result:any_tensor*",
        attrs={attr: kinds.DENSE_I64S},
        parse=parse,
        print=print_,
        reads=("input",),
        writes=("init",),
        destinations="init",
        traits=Trait.SHAPES_ALIKE,
    )


@lru_cache(maxsize=256)
def _transposing_nest(permutation: tuple[int, ...]) -> Nest:
    rank = len(permutation)
    inverse = AffineMap.of_dims(rank, map(permutation.index, range(rank)))
    return (inverse, AffineMap.identity(rank)), (PARALLEL,) * rank


def _broadcast_nest(op: Op) -> Nest:
    (identity,), iterators = pointwise_nest(output_rank(op), 1)
    return (map_without(len(iterators), op.ints("dimensions")), identity), iterators


def _check_transpose(op: Op) -> None:
    source, order = op.operands[0].shaped, list(op.ints("permutation"))
    is_permutation = sorted(order) == list(range(source.rank))
    require(is_permutation, f"{order} is not a permutation of the dimensions of {source}")
    structure.require_shape(op.operands[1].type, [source.shape[dim] for dim in order], "the output")


def _check_broadcast(op: Op) -> None:
    target, added = op.operands[1].shaped, op.ints("dimensions")
    for dim in added:
        if not 0 <= dim < target.rank or added.count(dim) > 1:
            raise Invalid(f"{list(added)} must be distinct dimensions of {target}")
    kept = [size for dim, size in enumerate(target.shape) if dim not in added]
    structure.require_shape(op.operands[0].type, kept, "the input")


_define_rearrangement(
    "transpose",
    "Copies its input with the dimensions reordered: output dimension i is `permutation[i]`.",
    "permutation",
    lambda op: _transposing_nest(op.ints("permutation")),
    _check_transpose,
)
_define_rearrangement(
    "broadcast",
    "Copies its input to an output of higher rank, repeating it along the added `dimensions`.",
    "dimensions",
    _broadcast_nest,
    _check_broadcast,
)
