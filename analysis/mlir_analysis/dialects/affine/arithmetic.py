"""The affine ops that compute indices."""

from mlir_analysis.assembly import kinds
from mlir_analysis.assembly.declaration import define, require
from mlir_analysis.assembly.parser import Parser
from mlir_analysis.dialects.affine.maps import check_inputs
from mlir_analysis.ir.affine import AffineMap, Binary, Const, Sym
from mlir_analysis.ir.attributes import FALSE, TRUE, UNIT, DenseArrayAttr
from mlir_analysis.ir.core import Op, Value
from mlir_analysis.ir.definition import Trait
from mlir_analysis.ir.interfaces import constant_int, mix
from mlir_analysis.ir.terms import add, extreme, from_affine, index_result, multiply, operand_term
from mlir_analysis.ir.types import DYNAMIC
from mlir_analysis.ir.views import Apply, Term
from mlir_analysis.wording import counted


def _normalize_disjoint(parser: Parser) -> None:
    """After MLIR 22 the generic form has a boolean."""
    if parser.attrs.get("disjoint") == FALSE:
        del parser.attrs["disjoint"]
    elif parser.attrs.get("disjoint") == TRUE:
        parser.attrs["disjoint"] = UNIT


def _verify_map(op: Op) -> None:
    map_ = op.attr("map", AffineMap)
    check_inputs(map_, len(op.operands))
    count = len(map_.results)
    if op.name == "affine.apply":
        require(count == 1, f"the map must have one result, not {count}")
    require(count, "the map needs at least one result")


def _divides_safely(op: Op) -> bool:
    """Whether every divisor in the map is a positive constant."""
    map_ = op.attr("map", AffineMap)
    if "div" not in map_.text and "mod" not in map_.text:
        return True
    inputs = [Sym(0) if (n := constant_int(v)) is None else Const(n) for v in op.operands]
    dims, symbols = inputs[: map_.num_dims], inputs[map_.num_dims :]
    divisors = (
        e.rhs.substitute(dims, symbols)
        for result in map_.results
        for e in result.walk()
        if isinstance(e, Binary) and e.kind not in "+*"
    )
    return all(isinstance(divisor, Const) and divisor.value > 0 for divisor in divisors)


def _map_term(op: Op, result: Value) -> Term:
    map_, inputs = op.attr("map", AffineMap), [operand_term(value) for value in op.operands]
    exact = (from_affine(expr, inputs, inputs[map_.num_dims :], True) for expr in map_.results)
    return extreme(op.definition.reduces_map, [index_result(term) for term in exact])


for _name, _group, _summary in (
    ("apply", "mapOperands", "The index that an affine map gives for these operands."),
    ("min", "operands", "The least of the results of an affine map."),
    ("max", "operands", "The greatest of the results of an affine map."),
):
    define(
        f"affine.{_name}",
        _summary,
        f"{_group}:index*",
        "result:index",
        attrs={"map": kinds.MAP},
        format=f"@applied($map,${_group}) @attrs",
        verify=_verify_map,
        speculatable=_divides_safely,
        reduces_map=_name,
        integer=_map_term,
        traits=Trait.PURE,
    )

_BASIS = "@mixed($dynamic_basis,$static_basis,paren)"
_INDICES = "index|vector(index)"  # Vectors are newer than MLIR 22.


def _verify_basis(op: Op, count: int, noun: str) -> None:
    basis, given = op.ints("static_basis"), len(op.group("dynamic_basis"))
    wanted = basis.count(DYNAMIC)
    require(wanted == given, f"the basis has {counted(wanted, 'dynamic size')}, not {given}")
    message = f"a basis of {len(basis)} takes that many {noun} or one more, not {count}"
    require(count - len(basis) in (0, 1), message)


def _verify_delinearize(op: Op) -> None:
    _verify_basis(op, len(op.results), "results")
    for size in op.ints("static_basis"):
        require(size > 0 or size == DYNAMIC, f"a size in the basis must be positive, not {size}")


def _add_static_basis(p: Parser) -> None:
    """Up to MLIR 19, every size was an operand."""
    p.attrs.setdefault("static_basis", DenseArrayAttr([DYNAMIC] * len(p.operands["dynamic_basis"])))


def _has_safe_basis(op: Op) -> bool:
    basis = mix(op.ints("static_basis"), op.group("dynamic_basis"))
    divisors = basis[len(basis) == len(op.results) :]
    return all((constant_int(size) or 0) > 0 for size in divisors)


def _basis(op: Op) -> list[Term]:
    return [operand_term(n) for n in mix(op.ints("static_basis"), op.group("dynamic_basis"))]


def _delinearize(op: Op, result: Value) -> Term | None:
    basis, inner_count = _basis(op), len(op.results) - 1 - result.index
    if len(basis) < len(op.results) - 1:
        return None
    term = operand_term(op.operands[0])
    for size in basis[len(basis) - inner_count :]:
        term = Apply("floordiv", (term, size))
    # The lowering does not reduce the first result, so its bound is advice that we can't trust.
    return Apply("mod", (term, basis[-inner_count - 1])) if result.index else term


def _linearize(op: Op, result: Value) -> Term | None:
    indices, basis = op.group("multi_index"), _basis(op)
    if not indices or len(basis) < len(indices) - 1:
        return None
    term = operand_term(indices[0])
    for index, size in zip(indices[1:], basis[len(basis) - len(indices) + 1 :], strict=True):
        term = add(multiply(term, size), operand_term(index))
    return index_result(term)


define(
    "affine.delinearize_index",
    "Splits a flat index into coordinates in a grid of the given sizes.",
    f"linear_index:{_INDICES} dynamic_basis:index*",
    f"multi_index:{_INDICES}*",
    attrs={"static_basis": kinds.DENSE_I64S},
    types={"linear_index": lambda types: types("multi_index")},
    format=f"$linear_index into {_BASIS} @attrs : type($multi_index)",
    normalize=_add_static_basis,
    verify=_verify_delinearize,
    speculatable=_has_safe_basis,
    traits=Trait.PURE,
    integer=_delinearize,
)
define(
    "affine.linearize_index",
    "Joins coordinates in a grid of the given sizes into one flat index.",
    f"multi_index:{_INDICES}* dynamic_basis:index*",
    f"linear_index:{_INDICES}",
    attrs={"static_basis": kinds.DENSE_I64S, "disjoint": kinds.FLAG},
    types={"multi_index": "linear_index"},
    format=f"[| disjoint $disjoint |] [ $multi_index ] by {_BASIS} @attrs : type($linear_index)",
    normalize=_normalize_disjoint,
    verify=lambda op: _verify_basis(op, len(op.group("multi_index")), "indices"),
    traits=Trait.PURE,
    integer=_linearize,
)
