"""The sequential loops."""

from mlir_analysis.assembly import kinds
from mlir_analysis.assembly.declaration import define, require
from mlir_analysis.assembly.format import parse_with, print_with
from mlir_analysis.assembly.parser import Parser
from mlir_analysis.assembly.printer import Printer
from mlir_analysis.dialects import flow_checks as flow
from mlir_analysis.dialects.flow_checks import match_types, types_of
from mlir_analysis.ir.attributes import UNIT
from mlir_analysis.ir.bufferization import YIELDS
from mlir_analysis.ir.control import passed_on
from mlir_analysis.ir.core import Op, Value
from mlir_analysis.ir.definition import Trait
from mlir_analysis.ir.interfaces import constant_int, size_of
from mlir_analysis.ir.template import Argument
from mlir_analysis.ir.types import INDEX, ShapedType
from mlir_analysis.ir.views import DimOf, Edge, Loop, Size
from mlir_analysis.wording import counted

_RANGE = "= $lowerBound to $upperBound step $step"
_MAX_CHAIN = 256
_MAX_NESTING = 32


def _parse_for(p: Parser) -> None:
    if p.accept("unsigned"):
        p.attrs["unsignedCmp"] = UNIT
    variable = p.operand()
    parse_with(p, "scf.for", _RANGE)
    carried = flow.parse_carried(p, "initArgs") if p.accept("iter_args") else []
    type_ = p.type() if p.accept(":") else INDEX
    p.types["lowerBound"] = [type_]
    p.region([Argument(variable, type_), *carried])
    p.attr_dict()


def _print_for(out: Printer, op: Op) -> None:
    args = op.body.args
    out.word("unsigned" * ("unsignedCmp" in op.attrs))
    out.values(args[:1])
    print_with(out, op, _RANGE)
    flow.print_carried(out, op, "iter_args", args[1:], "initArgs")
    if args and args[0].type is not INDEX:
        out.word(f": {args[0].type}")
    out.region(op.regions[0], len(args))
    out.attr_dict(op, ["unsignedCmp"])


def _verify_inits(op: Op) -> None:
    match_types(types_of(op.operands[3:]), "starts with", types_of(op.results), "returns")


def _verify_for(op: Op) -> None:
    if body := flow.only_block(op.regions[0], "the body"):
        if not op.is_written or op.template.generic:
            passed = [op.operands[0].type, *types_of(op.results)]
            match_types(types_of(body.args), "the body takes", passed, "the loop passes")
        flow.check_yield(body, "the body", op)


def _for_loop(op: Op) -> Loop:
    lower, upper, step, *inits = op.operands
    args, last = op.body.args, op.body.last
    yielded = list(last.operands) if last and last.kind == "scf.yield" else []
    unsigned = "unsignedCmp" in op.attrs
    return Loop(args[:1], [[lower]], [[upper]], [step], inits, args[1:], yielded, False, unsigned)


def _keeps_size(op: Op, index: int, dim: int, depth: int = 0) -> bool:
    """Whether each iteration yields a value that is as long, in `dim`, as the one it was given."""
    loop = _for_loop(op)
    if index >= min(len(loop.yielded), len(loop.iter_args)) or depth > _MAX_NESTING:
        return False
    size: Size | None = DimOf(loop.yielded[index], dim)
    for _ in range(_MAX_CHAIN):
        if not isinstance(size, DimOf):
            break
        value: Value = size.value
        if value is loop.iter_args[index] or value is loop.inits[index]:
            return size.dim == dim
        if inner := value.defined_by("scf.for"):
            kept = _keeps_size(inner, value.index, size.dim, depth + 1)
            size = DimOf(inner.operands[3 + value.index], size.dim) if kept else None
        else:
            size = size_of(*size)
    return False


def _for_sizes(op: Op, index: int) -> list[Size | None]:
    """A carried tensor may change its size, so the result's is not always the initial one."""
    init = op.operands[3 + index]
    type_ = op.results[index].type
    sizes: list[Size | None] = []
    if isinstance(type_, ShapedType):
        sizes += type_.shape
        for dim in type_.dynamic_dims:
            sizes[dim] = DimOf(init, dim) if _keeps_size(op, index, dim) else None
    return sizes


define(
    "scf.for",
    "A counted loop, which may carry values from each iteration to the next.",
    "lowerBound:int|index upperBound:int|index step:int|index initArgs*",
    "results*",
    attrs={"unsignedCmp": kinds.FLAG},
    types={"upperBound": "lowerBound", "step": "lowerBound"},
    regions=("region",),
    parse=_parse_for,
    print=_print_for,
    verify=_verify_inits,
    verify_context=_verify_for,
    loop=_for_loop,
    destinations="initArgs",
    result_sizes=_for_sizes,
    # A longer step could wrap past the upper bound, and never end.
    speculatable=lambda op: constant_int(op.operands[2]) == 1,
    terminator="scf.yield",
    traits=Trait.RECURSIVE | Trait.REPEATS | Trait.SINGLE_BLOCK | Trait.CARRIES,
)


def _parse_while(p: Parser) -> None:
    names, p.operands["inits"] = p.assignments() if p.word == "(" else ([], [])
    p.expect(":")
    signature = p.function_type()
    message = f"has {counted(len(names), 'initial value')}, but its type lists "
    require(len(names) == len(signature.inputs), message + str(len(signature.inputs)))
    p.types["inits"], p.types["results"] = list(signature.inputs), list(signature.results)
    p.region(list(map(Argument, names, signature.inputs)) or None)
    p.expect("do")
    p.region()
    p.attr_dict(keyword=True)


def _print_while(out: Printer, op: Op) -> None:
    if op.operands:
        out.word(flow.assignments(out, op.body.args, op.operands))
    out.word(":")
    out.function_type(types_of(op.operands), types_of(op.results))
    out.region(op.regions[0], len(op.operands))
    print_with(out, op, "do $after @attributes")


def _verify_while(op: Op) -> None:
    inits, results = types_of(op.operands), types_of(op.results)
    if before := flow.only_block(op.regions[0], "the first region"):
        match_types(types_of(before.args), "the first region takes", inits, "the loop starts with")
        if condition := flow.ending(before, "scf.condition", "the first region"):
            passed = types_of(condition.operands[1:])
            match_types(passed, "the condition passes", results, "the loop returns")
    if after := flow.only_block(op.regions[1], "the `do` region"):
        match_types(types_of(after.args), "the `do` region takes", results, "the loop returns")
        if yield_ := flow.ending(after, "scf.yield", "the `do` region"):
            yielded = types_of(yield_.operands)
            match_types(yielded, "the `do` region yields", inits, "the loop starts with")


def _while_edges(op: Op) -> list[Edge]:
    before, after = (region.blocks[0] if region.blocks else None for region in op.regions)
    found = [Edge(op, before, passed_on(op), before.args)] if before else []
    if before and after and (test := before.last) and test.kind == "scf.condition":
        found.append(Edge(test, after, passed_on(test), after.args, flow.first_if_true(test, 0)))
        found.append(Edge(test, None, passed_on(test), op.results, flow.first_if_true(test, 1)))
    if before and after and (last := after.last):
        found.append(Edge(last, before, passed_on(last), before.args))
    return found


define(
    "scf.while",
    "A loop whose first region decides whether to run the second and go round again.",
    "inits*",
    "results*",
    regions=("before", "after"),
    parse=_parse_while,
    print=_print_while,
    verify_context=_verify_while,
    speculatable=lambda op: False,
    traits=Trait.RECURSIVE | Trait.REPEATS | Trait.SINGLE_BLOCK | Trait.CARRIES | Trait.KEPT,
    region_edges=_while_edges,
)
define(
    "scf.condition",
    "Passes values to a while loop's `do` region if the condition holds, or else out of the loop.",
    "condition:i1 args*",
    format="~( $condition ) @attrs [| $args : type($args) |]",
    parents=("scf.while",),
    traits=Trait.PURE | Trait.TERMINATOR,
    bufferization=YIELDS,
)
