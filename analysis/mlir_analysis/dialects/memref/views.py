"""Ops whose result shares the memory of an operand."""

from mlir_analysis.assembly import kinds
from mlir_analysis.assembly.declaration import define, old_spelling, require
from mlir_analysis.assembly.format import Element, directive, parse_with
from mlir_analysis.assembly.parser import Parser
from mlir_analysis.dialects.memref import layouts
from mlir_analysis.dialects.memref.checks import (
    memref_type,
    require_identity_layout,
    require_same_space,
    require_strided,
)
from mlir_analysis.dialects.shaped import checks, reshapes, slices
from mlir_analysis.errors import Invalid
from mlir_analysis.ir.affine import AffineMap
from mlir_analysis.ir.core import Op
from mlir_analysis.ir.definition import Trait
from mlir_analysis.ir.interfaces import mix, mixed, slice_of
from mlir_analysis.ir.terms import add, linear, multiply, operand_term, product
from mlir_analysis.ir.types import DYNAMIC, MemRefType, bit_width, show_size
from mlir_analysis.ir.views import DimOf, Size, Term

_CAST = "$source @attrs : type($source) to type($dest)"


def _types(op: Op) -> tuple[MemRefType, MemRefType]:
    """The viewed buffer's, and the view's."""
    return memref_type(op.operands[0]), memref_type(op.result)


def _is_comparable(source: MemRefType, result: MemRefType) -> bool:
    """Releases disagree on the strides of an empty buffer."""
    return layouts.is_understood(source, result) and 0 not in source.shape + result.shape


def _require_layout(result: MemRefType, inferred: MemRefType) -> None:
    if layouts.strides_of(result) != layouts.strides_of(inferred):
        raise Invalid(f"the result must have type {inferred}, not {result}", "type-mismatch")


def _verify_cast(op: Op) -> None:
    source, result = _types(op)
    obstacle = layouts.cast_obstacle(source, result)
    require(obstacle is None, f"can't cast {source} to {result}: {obstacle}", "type-mismatch")


define(
    "memref.cast",
    "The same buffer, with more or less of its shape and layout stated in the type.",
    "source:any_memref",
    "dest:any_memref",
    format=_CAST,
    traits=Trait.PURE | Trait.CAST,
    verify=_verify_cast,
    view_of="source",
)


def _verify_space_cast(op: Op) -> None:
    source, result = _types(op)
    checks.require_same_element(source, result)
    same_layout = source.layout == result.layout or not layouts.is_understood(source, result)
    require(
        (source.ranked, source.shape) == (result.ranked, result.shape) and same_layout,
        f"{source} and {result} may differ only in their memory space",
        "type-mismatch",
    )


define(
    "memref.memory_space_cast",
    "The same buffer, addressed through another memory space.",
    "source:any_memref",
    "dest:any_memref",
    format=_CAST,
    traits=Trait.PURE,
    verify=_verify_space_cast,
    view_of="source",
    result_sizes=checks.sized_like("source"),
)


def _verify_subview(op: Op) -> None:
    source, result = _types(op)
    slices.verify_slice(op, source, result)
    require_same_space(source, result)
    require_strided(source, result)
    slice_, layout = slice_of(op), layouts.strides_of(result)
    if slice_ is None or layout is None or not _is_comparable(source, result):
        return
    # Which dimensions of size 1 were dropped shows only in the strides that remain.
    whole = layouts.subview_type(source, slice_)
    inferred = layouts.strides_of(whole)
    assert inferred is not None
    wanted = list(zip(result.shape, layout.strides, strict=True))
    fits = layout.offset == inferred.offset
    for size, stride in zip(whole.shape, inferred.strides, strict=True):
        if wanted and wanted[0] == (size, stride):
            wanted.pop(0)
        else:
            fits &= size == 1
    if wanted or not fits:
        _require_layout(result, layouts.subview_type(source, slice_, result.shape))


define(
    "memref.subview",
    "A view of the part of a buffer at the given offsets, sizes and strides.",
    f"source:memref {slices.OPERANDS}",
    "result:memref",
    attrs=slices.ATTRS,
    format=f"$source {slices.FORMAT} @attrs : type($source) to type($result)",
    traits=Trait.PURE,
    verify=_verify_subview,
    view_of="source",
    extracts_from="source",
    result_sizes=slices.slice_sizes,
)


def _verify_reinterpret(op: Op) -> None:
    source, result = _types(op)
    slices.verify_lists(op, result, offsets=1)
    checks.require_same_element(source, result)
    require_same_space(source, result)
    require_strided(result)
    stated = {"sizes": result.shape}
    layout = layouts.strides_of(result)
    if layout is not None and _is_comparable(source, result):
        stated |= {"offsets": (layout.offset,), "strides": layout.strides}
    for group, numbers in stated.items():
        for in_type, given in zip(numbers, op.ints(f"static_{group}"), strict=True):
            message = f"{result} has {group[:-1]} {in_type}, but the op gives {show_size(given)}"
            require(checks.sizes_agree(in_type, given), message, "type-mismatch")


def _strided_span(op: Op) -> Term:
    offsets, sizes, strides = (map(operand_term, part) for part in slice_of(op) or ((), (), ()))
    reaches = (multiply(add(size, -1), stride) for size, stride in zip(sizes, strides, strict=True))
    return linear(((term, 1) for term in (*offsets, *reaches)), 1)


define(
    "memref.reinterpret_cast",
    "A view of a buffer's storage with a new offset, sizes and strides, ignoring the old ones.",
    f"source:any_memref {slices.OPERANDS}",
    "result:memref",
    attrs=slices.ATTRS,
    format="$source to offset ~: @mixed($offsets,$static_offsets) , "
    "sizes ~: @mixed($sizes,$static_sizes) , strides ~: @mixed($strides,$static_strides) "
    "@attrs : type($source) to type($result)",
    traits=Trait.PURE,
    verify=_verify_reinterpret,
    view_of="source",
    view_span=_strided_span,
    result_sizes=lambda op, _: mixed(op, "sizes"),
)


def _verify_regrouped(source: MemRefType, result: MemRefType, inferred: MemRefType | None) -> None:
    require_strided(source, result)
    require_same_space(source, result)
    narrow, wide = sorted((source, result), key=lambda type_: type_.rank)
    message = f"{wide} must have only sizes of 1 to match {narrow}"
    require(narrow.rank or set(wide.shape) <= {1}, message, "type-mismatch")
    if _is_comparable(source, result):
        require(inferred, f"the merged dimensions of {source} are not contiguous", "type-mismatch")
        message = f"the result must have type {inferred}, not {result}"
        require(inferred and inferred.layout == result.layout, message, "type-mismatch")


def _verify_collapse(op: Op) -> None:
    source, result = _types(op)
    _verify_regrouped(source, result, layouts.collapsed_type(source, reshapes.reassociation(op)))


def _verify_expand(op: Op) -> None:
    source, result = _types(op)
    listed = op.ints("static_output_shape")
    require(
        all(size in (DYNAMIC, given) for size, given in zip(result.shape, listed, strict=True)),
        f"the output shape {slices.show_sizes(listed)} doesn't match {result}",
        "type-mismatch",
    )
    inferred = layouts.expanded_type(source, result.shape, reshapes.reassociation(op))
    _verify_regrouped(source, result, inferred)


reshapes.define_reshapes("memref", _verify_collapse, _verify_expand)


def _verify_reshape(op: Op) -> None:
    reshapes.verify_reshape_by_shape(op)
    require_identity_layout(*_types(op))


define(
    "memref.reshape",
    "A view of a contiguous buffer with the shape that a second buffer holds.",
    "source:any_memref shape:memref(int|index)",
    "result:any_memref",
    format="$source ~( $shape ) @attrs : @signature($source,$shape,$result)",
    traits=Trait.RESHAPE,
    verify=_verify_reshape,
    reads=("shape",),
    view_of="source",
)


@directive("bare_map")
def _bare_map(name: str) -> Element:
    """`(i, j) -> (j, i)`"""
    opener = "affine_map<"

    def parse(p: Parser) -> None:
        first = p.position
        if p.word != "(":
            p.expected("a map, such as (i, j) -> (j, i)")
        p.skip_brackets()
        if p.word == "[":
            p.skip_brackets()
        p.expect("->")
        p.skip_brackets() if p.word == "(" else p.expected("'('")
        start, end = p.stretch(first)
        p.attrs[name] = p.read(f"{p.text[start:end]}>", first, implied=opener)

    return Element(parse, lambda out, op: out.word(op.attrs[name].text[len(opener) : -1]))


def _verify_transpose(op: Op) -> None:
    (source, result), permutation = _types(op), op.attr("permutation", AffineMap)
    require(
        permutation.is_permutation() and permutation.num_inputs == source.rank,
        f"the map must be a permutation of the {source.rank} dimensions of {source}",
    )
    require_strided(source, result)
    require_same_space(source, result)
    checks.require_same_element(source, result)
    order = permutation.dim_positions() or []
    shape = tuple(source.shape[dim] for dim in order)
    message = f"transposing {source} gives sizes {slices.show_sizes(shape)}, unlike {result}"
    require(shape == result.shape, message, "type-mismatch")
    if _is_comparable(source, result):
        _require_layout(result, layouts.transposed_type(source, order))


def _transposed_sizes(op: Op, _: int) -> list[Size]:
    order = op.attr("permutation", AffineMap).dim_positions() or []
    return [DimOf(op.operand("in"), dim) for dim in order]


define(
    "memref.transpose",
    "A view of a buffer with its dimensions in another order.",
    "in:memref",
    "result:memref",
    attrs={"permutation": kinds.MAP},
    format="$in @bare_map($permutation) @attrs : type($in) to type($result)",
    traits=Trait.PURE,
    verify=_verify_transpose,
    view_of="in",
    result_sizes=_transposed_sizes,
)


def _verify_view(op: Op) -> None:
    source, result = _types(op)
    require(source.rank == 1, f"{source} must have one dimension", "type-mismatch")
    require_identity_layout(source, result)
    require_same_space(source, result)
    checks.require_dynamic_sizes(op, "sizes")


def _bytes_spanned(op: Op) -> Term | None:
    type_ = op.result.shaped
    bits = bit_width(type_.element)
    if not bits or bits % 8:
        return None
    sizes = map(operand_term, mix(type_.shape, op.group("sizes")))
    return add(operand_term(op.operand("byte_shift")), product([*sizes, bits // 8]))


define(
    "memref.view",
    "A view of a flat buffer of bytes, from a byte offset, as any contiguous memref.",
    "source:memref(i8) byte_shift:index sizes:index*",
    "result:memref",
    format="$source ~[ $byte_shift ] ~[ $sizes ] @attrs : type($source) to type($result)",
    traits=Trait.PURE,
    verify=_verify_view,
    view_of="source",
    view_span=_bytes_spanned,
    result_sizes=checks.sized_by("sizes"),
)

_ASSUME = "$memref , $alignment @attrs : type($memref)"


def _parse_assumption(parser: Parser, named: bool = True) -> None:
    if (parser.words[0] == "%") != named:
        parser.fail("expected a name for the result")
    parse_with(parser, "memref.assume_alignment", _ASSUME)


def _parse_old_assumption(parser: Parser) -> None:
    _parse_assumption(parser, named=False)
    parser.rewrites = None


def _add_result(parser: Parser) -> None:
    """Before MLIR 21, the generic form has none."""
    parser.types["result"] = parser.types["result"] or parser.types["memref"]


def _verify_assumption(op: Op) -> None:
    alignment = op.int_attr("alignment")
    is_power = alignment > 0 and alignment.bit_count() == 1
    require(is_power, f"the alignment must be a power of two, not {alignment}")


define(
    "memref.assume_alignment",
    "The same buffer, with the promise that its storage is aligned to this many bytes.",
    "memref:memref",
    "result:memref?",
    attrs={"alignment": kinds.I32},
    types={"result": "memref"},
    format=_ASSUME,
    parse=_parse_assumption,
    normalize=_add_result,
    traits=Trait.PURE,
    verify=_verify_assumption,
    view_of="memref",
    result_sizes=checks.sized_like("memref"),
)
old_spelling(
    "memref.assume_alignment",
    "memref.assume_alignment",
    21,
    _parse_old_assumption,
    "the promise now holds only for the op's result, so name it and use it in place of the operand",
)


def _verify_distinct(op: Op) -> None:
    require(op.operands, "needs at least one buffer")
    require(len(op.results) == len(op.operands), "needs one result for each buffer")


define(
    "memref.distinct_objects",
    "The same buffers, with the promise that no two of them overlap.",
    "operands:memref*",
    "results:memref*",
    types={"results": "operands"},
    format="$operands @attrs : type($operands)",
    traits=Trait.PURE,
    verify=_verify_distinct,
    view_of="operands",
    result_sizes=lambda op, i: [
        DimOf(op.operands[i], dim) for dim in range(op.results[i].shaped.rank)
    ],
)
