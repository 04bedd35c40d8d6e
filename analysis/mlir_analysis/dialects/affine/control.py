"""Affine loops and branches."""

from collections.abc import Sequence

from mlir_analysis.assembly import kinds
from mlir_analysis.assembly.declaration import define, require
from mlir_analysis.assembly.parser import Parser
from mlir_analysis.assembly.printer import Printer
from mlir_analysis.dialects import flow_checks as flow
from mlir_analysis.dialects.affine import maps, scope
from mlir_analysis.dialects.flow_checks import match_types, types_of
from mlir_analysis.ir.affine import AffineMap, Const, IntegerSet, Sym
from mlir_analysis.ir.attributes import IntegerAttr
from mlir_analysis.ir.bufferization import OUR_YIELDS, Bufferization
from mlir_analysis.ir.core import Op, Value
from mlir_analysis.ir.definition import Trait
from mlir_analysis.ir.terms import from_affine, index_result, operand_term
from mlir_analysis.ir.types import INDEX
from mlir_analysis.ir.views import Apply, Loop, Term, Test

_PARENTS = ("affine.for", "affine.if", "affine.parallel")
_SIDES = {"lower": "max", "upper": "min"}
_ONE_SYMBOL = AffineMap(0, 1, [Sym(0)])
_FOR_ATTRS = {"lowerBoundMap": kinds.MAP, "upperBoundMap": kinds.MAP, "step": kinds.INDEX}

_LOWERED = Bufferization(upstream=False, lowering="run `lower-affine` first")


def _parse_bound(p: Parser, side: str) -> None:
    has_prefix, slots = p.accept(_SIDES[side]), []
    if p.word == "%":
        bound, slots = _ONE_SYMBOL, [p.operand()]
    elif isinstance(written := p.attribute(INDEX), IntegerAttr):
        bound = AffineMap(0, 0, [Const(written.value)])
    elif isinstance(written, AffineMap):
        bound, slots = written, maps.parse_inputs(p, written)
        message = f"the {side} bound has several results, and so needs `{_SIDES[side]}` before it"
        require(has_prefix or len(bound.results) < 2, message)
    else:
        p.fail(f"the {side} bound must be a number, a value or an affine map")
    p.attrs[f"{side}BoundMap"], p.operands[f"{side}BoundOperands"] = bound, slots


def _parse_for(p: Parser) -> None:
    variable = flow.parse_variable(p)
    p.expect("=")
    _parse_bound(p, "lower")
    p.expect("to")
    _parse_bound(p, "upper")
    p.attrs["step"] = IntegerAttr(p.integer() if p.accept("step") else 1, INDEX)
    carried = flow.parse_carried(p, "inits") if p.accept("iter_args") else []
    p.region([variable, *carried])
    p.attr_dict()


def _bound(op: Op, side: str) -> tuple[AffineMap, Sequence[Value]]:
    return op.attr(f"{side}BoundMap", AffineMap), op.group(f"{side}BoundOperands")


def _show_bound(out: Printer, op: Op, side: str) -> str:
    bound, values = _bound(op, side)
    if bound == _ONE_SYMBOL:
        return out.name(values[0])
    if len(bound.results) > 1:
        return f"{_SIDES[side]} {maps.show_applied(out, bound, values)}"
    is_number = not values and isinstance(bound.results[0], Const)
    return bound.results[0].show() if is_number else maps.show_applied(out, bound, values)


def _print_for(out: Printer, op: Op) -> None:
    args, step = op.body.args, op.int_attr("step")
    out.values(args[:1])
    out.word(f"= {_show_bound(out, op, 'lower')} to {_show_bound(out, op, 'upper')}")
    out.word(f"step {step}" * (step != 1))
    flow.print_carried(out, op, "iter_args", args[1:], "inits")
    out.region(op.regions[0], len(args))
    out.attr_dict(op, _FOR_ATTRS)


def _verify_for(op: Op) -> None:
    for side in _SIDES:
        bound, values = _bound(op, side)
        maps.check_inputs(bound, len(values), f"the {side} bound")
        require(bound.results, f"the {side} bound needs at least one result")
    require(op.int_attr("step") >= 0, f"the step must be positive, not {op.int_attr('step')}")
    match_types(types_of(op.group("inits")), "starts with", types_of(op.results), "returns")


def _verify_for_body(op: Op) -> None:
    for side in _SIDES:
        bound, values = _bound(op, side)
        scope.check_operands(op, values, bound.num_dims)
    if body := flow.only_block(op.regions[0], "the body"):
        passed = [INDEX, *types_of(op.results)]
        match_types(types_of(body.args), "the body takes", passed, "the loop passes")
        verify_ending(op)


def verify_ending(op: Op) -> None:
    """A written yield checks its own values, so only the lack of one is the op's fault."""
    for block in (block for region in op.regions for block in region.blocks[:1]):
        last = flow.ending(block, "affine.yield", "the region")
        if last and not last.length:
            require(not op.results, "has results, and so must end in an `affine.yield` of them")


def _for_loop(op: Op) -> Loop:
    args, last = op.body.args, op.body.last
    lower, upper = (maps.as_sizes(*_bound(op, side)) for side in _SIDES)
    yielded = list(last.operands) if last and last.kind == "affine.yield" else []
    step = op.int_attr("step")
    return Loop(args[:1], [lower], [upper], [step], op.group("inits"), args[1:], yielded)


define(
    "affine.for",
    "A counted loop with affine bounds and a constant step, which may carry values.",
    "lowerBoundOperands:index* upperBoundOperands:index* inits*",
    "results*",
    attrs=_FOR_ATTRS,
    regions=("region",),
    parse=_parse_for,
    print=_print_for,
    verify=_verify_for,
    verify_context=_verify_for_body,
    loop=_for_loop,
    speculatable=lambda op: op.int_attr("step") == 1,
    terminator="affine.yield",
    traits=Trait.RECURSIVE | Trait.REPEATS | Trait.SINGLE_BLOCK | Trait.CARRIES,
    bufferization=_LOWERED,
)


def _verify_if(op: Op) -> None:
    scope.check_operands(op, op.operands, op.attr("condition", IntegerSet).num_dims)
    flow.only_block(op.regions[0], "the first branch")
    require(op.regions[1].blocks or not op.results, "has results, and so needs an else branch")
    for block in (block for region in op.regions for block in region.blocks[:1]):
        require(not block.args, "a branch can't have arguments")
    verify_ending(op)


def _in_set(op: Op, position: int) -> Test:
    set_, inputs = op.attr("condition", IntegerSet), [operand_term(value) for value in op.operands]
    holds: Term = 1
    for expr, is_equality in set_.constraints:
        side = index_result(from_affine(expr, inputs, inputs[set_.num_dims :], True))
        test = Apply("eq" if is_equality else "le", (0, side))
        holds = test if holds == 1 else Apply("and", (holds, test))
    return Test(holds, position == 0)


define(
    "affine.if",
    "Runs the first region if its operands lie in an integer set, and otherwise the second.",
    "operands:index*",
    "results*",
    attrs={"condition": kinds.SET},
    regions=("thenRegion", "elseRegion"),
    format="@applied($condition,$operands) @results($results) $thenRegion [| else $elseRegion |]"
    " @attrs",
    verify=lambda op: maps.check_inputs(
        op.attr("condition", IntegerSet), len(op.operands), "the set"
    ),
    verify_context=_verify_if,
    terminator="affine.yield",
    traits=Trait.RECURSIVE | Trait.SINGLE_BLOCK | Trait.CHOICE,
    entered_if=_in_set,
    bufferization=_LOWERED,
)


def _verify_yield(op: Op) -> None:
    parent = op.parent
    if op.length and parent and parent.kind in _PARENTS:
        taker = f"the `{parent.name}` returns"
        match_types(types_of(op.operands), "yields", types_of(parent.results), taker)


define(
    "affine.yield",
    "Ends an affine region, passing values to the next iteration or to the enclosing op.",
    "operands*",
    format=flow.YIELD_FORMAT,
    parents=_PARENTS,
    verify_context=_verify_yield,
    traits=Trait.PURE | Trait.TERMINATOR,
    bufferization=OUR_YIELDS,
)
