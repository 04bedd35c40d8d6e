"""Reshapes that merge or split runs of dimensions. A *group* lists the dimensions of one run."""

from collections.abc import Callable, Iterable, Sequence
from math import prod

from mlir_analysis.assembly import kinds
from mlir_analysis.assembly.declaration import define, old_spelling, require
from mlir_analysis.assembly.format import parse_with, print_with
from mlir_analysis.assembly.parser import Parser
from mlir_analysis.assembly.printer import Printer
from mlir_analysis.dialects.shaped.checks import require_filled, require_same_element
from mlir_analysis.dialects.shaped.slices import show_sizes
from mlir_analysis.ir.affine import Const, Expr, Sym
from mlir_analysis.ir.attributes import ArrayAttr, DenseArrayAttr, as_ints
from mlir_analysis.ir.base import Attribute
from mlir_analysis.ir.bufferization import SAME_BUFFER, Alias, Bufferization, Role
from mlir_analysis.ir.core import Op
from mlir_analysis.ir.definition import Trait
from mlir_analysis.ir.interfaces import mixed
from mlir_analysis.ir.types import DYNAMIC, ShapedType
from mlir_analysis.ir.views import Computed, DimOf, Size
from mlir_analysis.wording import counted

Groups = Sequence[Sequence[int]]

_WITHOUT_SHAPE = "$src $reassociation @attrs : type($src) into type($result)"
_WITH_SHAPE = (
    "$src $reassociation output_shape @mixed($output_shape,$static_output_shape) "
    "@attrs : type($src) into type($result)"
)


def reassociation(op: Op) -> list[list[int]]:
    """The groups of a `collapse_shape` or `expand_shape`."""
    return [list(as_ints(group) or ()) for group in op.attr("reassociation", ArrayAttr).items]


def reassociation_attr(groups: Iterable[Iterable[int]]) -> ArrayAttr:
    return ArrayAttr(map(ArrayAttr.of_ints, groups))


def collapsed_shape(shape: Sequence[int], groups: Groups) -> list[int]:
    runs = ([shape[dim] for dim in group] for group in groups)
    return [DYNAMIC if DYNAMIC in run else prod(run) for run in runs]


def output_sizes(op: Op, _: int = 0) -> list[Size]:
    """The sizes of an `expand_shape`'s result. The old spelling has no operands for them."""
    if not _lacks_sizes(op):
        return list(mixed(op, "output_shape"))
    shape = op.result.shaped.shape
    sizes: list[Size] = list(shape)
    for source_dim, group in enumerate(reassociation(op)):
        rest = prod(shape[dim] for dim in group if shape[dim] != DYNAMIC)
        whole = DimOf(op.operand("src"), source_dim)
        for dim in group:
            if shape[dim] == DYNAMIC:
                sizes[dim] = Computed(Sym(0) // rest, (whole,)) if rest > 1 else whole
    return sizes


def _lacks_sizes(op: Op) -> bool:
    return not op.group("output_shape") and DYNAMIC in op.ints("static_output_shape")


def _collapsed_sizes(op: Op, _: int) -> list[Size]:
    source = op.operand("src")
    if not isinstance(source.type, ShapedType):
        return []
    sizes: list[Size] = []
    for group in reassociation(op):
        product: Expr = Const(1)
        for position in range(len(group)):
            product *= Sym(position)
        dims = tuple(DimOf(source, dim) for dim in group)
        sizes.append(dims[0] if len(dims) == 1 else Computed(product, dims))
    return sizes


def _is_reassociation(attribute: Attribute) -> bool:
    return isinstance(attribute, ArrayAttr) and all(
        kinds.ARRAY_OF_I64.holds(group) for group in attribute.items
    )


_REASSOCIATION = kinds.Kind("an array of arrays of integers", _is_reassociation)


def _verify_groups(op: Op, narrow: ShapedType, wide: ShapedType) -> None:
    groups = reassociation(op)
    require(narrow.ranked and wide.ranked, "needs ranked types", "type-mismatch")
    require(narrow.rank <= wide.rank, f"{narrow} can't have more dimensions than {wide}")
    require(
        len(groups) == narrow.rank,
        f"needs {counted(narrow.rank, 'group')}, one for each dimension of {narrow}, "
        f"but has {len(groups)}",
    )
    require(
        not groups or [dim for group in groups for dim in group] == list(range(wide.rank)),
        f"the groups must list each of the {wide.rank} dimensions of {wide} once, in order",
    )
    shape = collapsed_shape(wide.shape, groups)
    require(
        tuple(shape) == narrow.shape,
        f"these groups of {wide} have sizes {show_sizes(shape)}, which don't match {narrow}",
        "type-mismatch",
    )
    require_same_element(narrow, wide)


def _verify_output_shape(op: Op) -> None:
    result, static = op.result.shaped, op.ints("static_output_shape")
    message = f"'output_shape' needs {counted(result.rank, 'size')} for {result}, not {len(static)}"
    require(len(static) == result.rank, message)
    if not _lacks_sizes(op):
        require_filled(op, "output_shape")
        return
    for group in reassociation(op):
        require(
            sum(result.shape[dim] == DYNAMIC for dim in group) <= 1,
            "needs 'output_shape' values where one dimension splits into several dynamic ones",
        )


def _take_shape_from_result(parser: Parser) -> tuple[int, ...]:
    result = parser.types["result"][0]
    shape = result.shape if isinstance(result, ShapedType) else ()
    parser.attrs["static_output_shape"] = DenseArrayAttr(shape)
    return shape


def _normalize_output_shape(parser: Parser) -> None:
    """Before MLIR 19 the generic form has none. If it has one, it must be complete."""
    listed = parser.attrs.get("static_output_shape")
    if listed is None:
        _take_shape_from_result(parser)
    elif DYNAMIC in (as_ints(listed) or ()):
        require(parser.operands["output_shape"], "'output_shape' lacks its values")


def _read_without_shape(name: str) -> Callable[[Parser], None]:
    def parse(parser: Parser) -> None:
        parse_with(parser, name, "$src $reassociation")
        _, end = parser.stretch(parser.position - 1)
        parse_with(parser, name, "@attrs : type($src) into type($result)")
        shape = _take_shape_from_result(parser)
        parser.rewrite((end, end), f" output_shape {list(shape)}")
        if DYNAMIC in shape:
            parser.rewrites = None

    return parse


def _print_expand(printer: Printer, op: Op) -> None:
    print_with(printer, op, _WITHOUT_SHAPE if _lacks_sizes(op) else _WITH_SHAPE)


def define_reshapes(
    dialect: str,
    collapse: Callable[[Op], None] = lambda op: None,
    expand: Callable[[Op], None] = lambda op: None,
) -> None:
    """Declare a dialect's `collapse_shape` and `expand_shape`, with its further checks."""

    def verify_collapse(op: Op) -> None:
        _verify_groups(op, op.result.shaped, op.operand("src").shaped)
        collapse(op)

    def verify_expand(op: Op) -> None:
        _verify_groups(op, op.operand("src").shaped, op.result.shaped)
        _verify_output_shape(op)
        expand(op)

    traits = Trait.PURE | Trait.RESHAPE
    define(
        f"{dialect}.collapse_shape",
        f"Merges each listed run of a {dialect}'s dimensions into one, moving no data.",
        f"src:{dialect}",
        f"result:{dialect}",
        attrs={"reassociation": _REASSOCIATION},
        format=_WITHOUT_SHAPE,
        verify=verify_collapse,
        result_sizes=_collapsed_sizes,
        traits=traits,
        view_of="src",
        # It reads, because a buffer that is not contiguous has to be copied.
        bufferization=Bufferization(
            role=lambda op, *_: Role(True, False, (Alias(op.result),)), may_copy=True
        ),
    )
    name = f"{dialect}.expand_shape"
    define(
        name,
        f"Splits each dimension of a {dialect} into a run of dimensions, moving no data.",
        f"src:{dialect} output_shape:index*",
        f"result:{dialect}",
        attrs={"reassociation": _REASSOCIATION, "static_output_shape": kinds.DENSE_I64S},
        format=_WITH_SHAPE,
        print=_print_expand,
        normalize=_normalize_output_shape,
        verify=verify_expand,
        result_sizes=output_sizes,
        traits=traits,
        view_of="src",
        bufferization=SAME_BUFFER,
    )
    advice = "list the result's sizes after the groups, as `output_shape [...]`"
    old_spelling(name, name, 19, _read_without_shape(name), advice)


def verify_reshape_by_shape(op: Op) -> None:
    """For `reshape`, whose second operand holds the new shape."""
    source, shape, result = (
        op.operand("source").shaped,
        op.operand("shape").shaped,
        op.result.shaped,
    )
    require(shape.rank == 1, f"the shape must have one dimension, unlike {shape}", "type-mismatch")
    require_same_element(source, result)
    if result.ranked:
        require(
            shape.shape[0] == result.rank,
            f"{result} needs a shape of exactly {counted(result.rank, 'size')}, not {shape}",
            "type-mismatch",
        )
