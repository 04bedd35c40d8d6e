"""`affine.parallel`."""

from itertools import islice
from typing import TypeVar

from mlir_analysis.assembly import kinds
from mlir_analysis.assembly.declaration import define, old_spelling, require
from mlir_analysis.assembly.parser import Parser
from mlir_analysis.assembly.printer import Printer
from mlir_analysis.dialects import flow_checks as flow
from mlir_analysis.dialects.affine import maps, scope
from mlir_analysis.dialects.affine.control import verify_ending
from mlir_analysis.dialects.flow_checks import match_types, types_of
from mlir_analysis.ir.affine import AffineMap, Const, Expr
from mlir_analysis.ir.attributes import ArrayAttr, DenseElementsAttr, as_ints
from mlir_analysis.ir.core import Op, Value
from mlir_analysis.ir.definition import Trait
from mlir_analysis.ir.template import Slot
from mlir_analysis.ir.types import I32, INDEX, FloatType, IntegerType, TensorType, Type
from mlir_analysis.ir.views import Loop
from mlir_analysis.wording import counted

T = TypeVar("T")
# `reductions` holds positions in this list.
REDUCTIONS = (
    "addf", "addi", "andi", "assign", "maximumf", "maxnumf", "maxs", "maxu",
    "minimumf", "minnumf", "mins", "minu", "mulf", "muli", "ori", "xori",
)  # fmt: skip
_REDUCTIONS_OF_19 = (
    "addf", "addi", "assign", "maximumf", "maxs", "maxu", "minimumf", "mins",
    "minu", "mulf", "muli", "ori", "andi", "maxnumf", "minnumf",
)  # fmt: skip
_RENAMED = {"maxf": "maximumf", "minf": "minimumf"}
_SIDES = {"lower": "max", "upper": "min"}
_GROUPS = kinds.of_class("dense<...> integers", DenseElementsAttr)
_ATTRS = {
    "reductions": kinds.ARRAY_OF_I64,
    "lowerBoundsMap": kinds.MAP,
    "lowerBoundsGroups": _GROUPS,
    "upperBoundsMap": kinds.MAP,
    "upperBoundsGroups": _GROUPS,
    "steps": kinds.ARRAY_OF_I64,
}


def _parse_bounds(p: Parser, side: str) -> list[Slot]:
    dims: list[Slot] = []
    symbols: list[Slot] = []

    def bound() -> list[Expr]:
        if p.accept(_SIDES[side]):
            return p.enclosed("(", lambda: p.affine_expression(dims, symbols))
        return [p.affine_expression(dims, symbols)]

    groups = p.enclosed("(", bound)
    results = (expr for group in groups for expr in group)
    p.attrs[f"{side}BoundsMap"] = AffineMap(len(dims), len(symbols), results)
    counts = DenseElementsAttr.of(map(len, groups), TensorType([len(groups)], I32))
    p.attrs[f"{side}BoundsGroups"] = counts
    return dims + symbols


def _parse(p: Parser, renamed: dict[str, str] | None = None) -> None:
    def step() -> int:
        expr = p.affine_expression([], [])
        if not isinstance(expr, Const):
            p.fail("a step must be a constant")
        return expr.value

    def reduction() -> int:
        name = p.word.strip('"')
        if renamed and name in renamed:
            name = renamed[name]
            p.rewrite(p.stretch(p.position, p.position + 1), f'"{name}"')
        if name not in REDUCTIONS:
            p.expected(f"one of {', '.join(REDUCTIONS)}")
        p.string()
        return REDUCTIONS.index(name)

    variables = flow.parse_variables(p)
    p.expect("=")
    lower = _parse_bounds(p, "lower")
    p.expect("to")
    p.operands["mapOperands"] = lower + _parse_bounds(p, "upper")
    steps = p.enclosed("(", step) if p.accept("step") else [1] * len(variables)
    message = f"has {counted(len(variables), 'induction variable')}, but "
    require(len(steps) == len(variables), message + counted(len(steps), "step"))
    p.attrs["steps"] = ArrayAttr.of_ints(steps)
    reductions = p.enclosed("(", reduction) if p.accept("reduce") else []
    p.attrs["reductions"] = ArrayAttr.of_ints(reductions)
    p.types["results"] = p.arrow_types()
    p.region(variables)
    p.attr_dict()


def _bounds(op: Op, side: str) -> tuple[AffineMap, list[Value]]:
    split = op.attr("lowerBoundsMap", AffineMap).num_inputs
    values = op.operands[:split] if side == "lower" else op.operands[split:]
    return op.attr(f"{side}BoundsMap", AffineMap), values


def _grouped(op: Op, side: str, items: list[T]) -> list[list[T]]:
    rest = iter(items)
    return [list(islice(rest, count)) for count in op.ints(f"{side}BoundsGroups")]


def _print(out: Printer, op: Op) -> None:
    out.word(f"({out.names(op.body.args)})")
    for word, (side, combine) in zip(("=", "to"), _SIDES.items(), strict=True):
        groups = _grouped(op, side, maps.show_results(out, *_bounds(op, side)))
        shown = (g[0] if len(g) == 1 else f"{combine}({', '.join(g)})" for g in groups)
        out.word(f"{word} ({', '.join(shown)})")
    if set(steps := op.ints("steps")) - {1}:
        out.word(f"step ({', '.join(map(str, steps))})")
    if op.results:
        names = ", ".join(f'"{REDUCTIONS[number]}"' for number in op.ints("reductions"))
        out.word(f"reduce ({names}) -> ({out.texts_of(types_of(op.results))})")
    out.region(op.regions[0], len(op.body.args))
    out.attr_dict(op, _ATTRS)


def _can_reduce(number: int, type_: Type, names: tuple[str, ...] = REDUCTIONS) -> bool:
    if not 0 <= number < len(names):
        return False
    name = names[number]
    if name == "assign" or not type_.exact:
        return True
    if name.endswith("f"):
        return isinstance(type_, FloatType)
    sign = name[-1] if name.startswith(("max", "min")) else None
    return isinstance(type_, IntegerType) and sign in (None, type_.sign)


def _renumber_reductions(p: Parser) -> None:
    """The generic form doesn't say which release numbered them, but the types may."""
    numbers = as_ints(p.attrs.get("reductions", ArrayAttr(()))) or ()
    pairs = list(zip(numbers, p.types["results"], strict=False))
    is_older = not all(_can_reduce(*pair) for pair in pairs)
    if is_older and all(_can_reduce(*pair, _REDUCTIONS_OF_19) for pair in pairs):
        names = (_REDUCTIONS_OF_19[number] for number, _ in pairs)
        p.attrs["reductions"] = ArrayAttr.of_ints(map(REDUCTIONS.index, names))


def _verify(op: Op) -> None:
    rank = len(op.ints("steps"))
    for side in _SIDES:
        (bounds, values), groups = _bounds(op, side), op.ints(f"{side}BoundsGroups")
        message = f"has {counted(rank, 'step')}, but {counted(len(groups), f'{side} bound')}"
        require(len(groups) == rank, message)
        require(all(count > 0 for count in groups), f"each {side} bound needs an expression")
        message = f"the {side} bounds need a map with {counted(sum(groups), 'result')}"
        require(sum(groups) == len(bounds.results), message)
        maps.check_inputs(bounds, len(values), f"the map of {side} bounds")
    reductions = op.ints("reductions")
    message = f"has {counted(len(op.results), 'result')}, but "
    require(len(reductions) == len(op.results), message + counted(len(reductions), "reduction"))
    for number, result in zip(reductions, op.results, strict=True):
        require(0 <= number < len(REDUCTIONS), f"{number} is not the number of a reduction")
        message = f'"{REDUCTIONS[number]}" can\'t reduce {result.type}'
        require(_can_reduce(number, result.type), message, "type-mismatch")


def _verify_body(op: Op) -> None:
    for side in _SIDES:
        bounds, values = _bounds(op, side)
        scope.check_operands(op, values, bounds.num_dims)
    if body := flow.only_block(op.regions[0], "the body"):
        passed = [INDEX] * len(op.ints("steps"))
        match_types(types_of(body.args), "the body takes", passed, "the loop passes")
        verify_ending(op)


def _loop(op: Op) -> Loop:
    lower, upper = (_grouped(op, side, maps.as_sizes(*_bounds(op, side))) for side in _SIDES)
    return Loop(list(op.body.args), lower, upper, list(op.ints("steps")), [], [], [], parallel=True)


define(
    "affine.parallel",
    "A nest of affine loops whose iterations may run in any order, with optional reductions.",
    "mapOperands:index*",
    "results*",
    attrs=_ATTRS,
    regions=("region",),
    parse=_parse,
    print=_print,
    normalize=_renumber_reductions,
    verify=_verify,
    verify_context=_verify_body,
    loop=_loop,
    speculatable=lambda op: set(op.ints("steps")) <= {1},
    terminator="affine.yield",
    traits=Trait.RECURSIVE | Trait.REPEATS | Trait.SINGLE_BLOCK | Trait.PARALLEL,
)
old_spelling(
    "affine.parallel",
    "affine.parallel",
    18,
    lambda p: _parse(p, _RENAMED),
    'the reductions "maxf" and "minf" are now "maximumf" and "minimumf"',
)
