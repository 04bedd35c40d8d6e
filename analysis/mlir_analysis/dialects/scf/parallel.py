"""The parallel loops and their terminators."""

from mlir_analysis.assembly import kinds
from mlir_analysis.assembly.declaration import define, old_spelling, require
from mlir_analysis.assembly.format import parse_with, print_with
from mlir_analysis.assembly.parser import Parser
from mlir_analysis.assembly.printer import Printer
from mlir_analysis.dialects import flow_checks as flow
from mlir_analysis.dialects.flow_checks import match_types, types_of
from mlir_analysis.errors import Unmodelled
from mlir_analysis.ir.attributes import ArrayAttr, DenseArrayAttr
from mlir_analysis.ir.base import DialectAttr
from mlir_analysis.ir.core import Op
from mlir_analysis.ir.definition import Trait
from mlir_analysis.ir.interfaces import constant_int, mix
from mlir_analysis.ir.types import DYNAMIC, INDEX
from mlir_analysis.ir.views import Loop
from mlir_analysis.wording import counted

_LOOP = Trait.PARALLEL | Trait.RECURSIVE | Trait.REPEATS | Trait.SINGLE_BLOCK
_PARTS = {"LowerBound": "lower bound", "UpperBound": "upper bound", "Step": "step"}
_LOWER, _UPPER, _STEP = (f"@mixed($dynamic{part},$static{part},paren)" for part in _PARTS)
_FORALL_RANGE = f"= {_LOWER} to {_UPPER} step {_STEP}"
_STATIC = [f"static{part}" for part in _PARTS]


def _check_rank(rank: int, count: int, noun: str) -> None:
    message = f"has {counted(rank, 'induction variable')}, but {counted(count, noun)}"
    require(rank == count, message)


def _parse_forall(p: Parser) -> None:
    variables = flow.parse_variables(p)
    if p.accept("in"):
        parse_with(p, "scf.forall", _UPPER)
        p.attrs["staticLowerBound"] = DenseArrayAttr([0] * len(variables))
        p.attrs["staticStep"] = DenseArrayAttr([1] * len(variables))
    else:
        parse_with(p, "scf.forall", _FORALL_RANGE)
    for part, noun in _PARTS.items():
        _check_rank(len(variables), len(getattr(p.attrs[f"static{part}"], "values", ())), noun)
    shared = []
    if p.accept("shared_outs") and not p.accept("(", ")"):
        shared = flow.parse_carried(p, "outputs")
    p.region(variables + shared)
    p.attr_dict()


def _print_forall(out: Printer, op: Op) -> None:
    args, rank = op.body.args, len(op.ints("staticStep"))
    out.word(f"({out.names(args[:rank])})")
    is_normal = set(op.ints("staticLowerBound")) <= {0} and set(op.ints("staticStep")) <= {1}
    print_with(out, op, f"in {_UPPER}" if is_normal else _FORALL_RANGE)
    flow.print_carried(out, op, "shared_outs", args[rank:], "outputs")
    out.region(op.regions[0], len(args))
    out.attr_dict(op, _STATIC)


def _verify_forall(op: Op) -> None:
    rank = len(op.ints("staticUpperBound"))
    for part, noun in _PARTS.items():
        static, given = op.ints(f"static{part}"), len(op.group(f"dynamic{part}"))
        _check_rank(rank, len(static), noun)
        wanted = static.count(DYNAMIC)
        require(wanted == given, f"needs {counted(wanted, f'dynamic {noun}')}, but has {given}")
    match_types(types_of(op.group("outputs")), "shares", types_of(op.results), "returns")
    mapping = op.attrs.get("mapping")
    if isinstance(mapping, ArrayAttr) and mapping.items:
        names = [item.name for item in mapping.items if isinstance(item, DialectAttr)]
        require(len(names) == len(mapping.items), "'mapping' must list device mapping attributes")
        _check_rank(rank, sum("mask" not in name for name in names), "mapping attribute")
        require(sum("mask" in name for name in names) < 2, "'mapping' can have only one mask")


def _verify_forall_body(op: Op) -> None:
    if body := flow.only_block(op.regions[0], "the body"):
        passed = [INDEX] * len(op.ints("staticStep")) + types_of(op.results)
        match_types(types_of(body.args), "the body takes", passed, "the loop passes")
        flow.ending(body, "scf.forall.in_parallel", "the body")


def _forall_loop(op: Op) -> Loop:
    lower, upper, steps = (mix(op.ints(f"static{p}"), op.group(f"dynamic{p}")) for p in _PARTS)
    args, rank = op.body.args, len(steps)
    return Loop(
        args[:rank],
        [[bound] for bound in lower],
        [[bound] for bound in upper],
        steps,
        op.group("outputs"),
        args[rank:],
        [],
        parallel=True,
    )


define(
    "scf.forall",
    "Runs its body once for each point of a grid, in any order, filling shared tensors by slices.",
    "dynamicLowerBound:index* dynamicUpperBound:index* dynamicStep:index* outputs:tensor*",
    "results*",
    attrs={**dict.fromkeys(_STATIC, kinds.DENSE_I64S), "mapping": kinds.optional(kinds.ARRAY)},
    regions=("region",),
    parse=_parse_forall,
    print=_print_forall,
    verify=_verify_forall,
    verify_context=_verify_forall_body,
    loop=_forall_loop,
    destinations="outputs",
    speculatable=lambda op: False,
    terminator="scf.forall.in_parallel",
    traits=_LOOP | Trait.CARRIES,
)


def _parse_in_parallel(p: Parser) -> None:
    p.region(())
    p.attr_dict()


def _print_in_parallel(out: Printer, op: Op) -> None:
    out.region(op.regions[0], 0)
    out.attr_dict(op)


def _verify_in_parallel(op: Op) -> None:
    if block := flow.only_block(op.regions[0], "the region"):
        for inner in block.ops:
            message = f"can hold only parallel insertions, not `{inner.name}`"
            require(
                inner.has(Trait.UNMODELLED) or inner.kind == "tensor.parallel_insert_slice", message
            )


define(
    "scf.forall.in_parallel",
    "Ends a forall's body with the insertions that this iteration makes into the shared tensors.",
    regions=("region",),
    parse=_parse_in_parallel,
    print=_print_in_parallel,
    parents=("scf.forall",),
    verify_context=_verify_in_parallel,
    traits=Trait.PURE
    | Trait.TERMINATOR
    | Trait.GRAPH
    | Trait.NO_TERMINATOR
    | Trait.SINGLE_BLOCK
    | Trait.WRAPS,
)
old_spelling("scf.foreach_thread", "scf.forall", 17)
old_spelling("scf.foreach_thread.perform_concurrently", "scf.forall.in_parallel", 17)

_UNSIGNED = "[| unsigned $unsignedCmp |]"  # Newer than MLIR 22.
_PARALLEL_RANGE = "= ( $lowerBound ) to ( $upperBound ) step ( $step ) [| init ( $initVals ) |]"


def _parse_parallel(p: Parser) -> None:
    parse_with(p, "scf.parallel", _UNSIGNED)
    variables = flow.parse_variables(p)
    parse_with(p, "scf.parallel", _PARALLEL_RANGE)
    _check_rank(len(variables), len(p.operands["step"]), "step")
    p.types["initVals"] = p.types["results"] = p.arrow_types()
    p.region(variables)
    p.attr_dict()


def _print_parallel(out: Printer, op: Op) -> None:
    print_with(out, op, _UNSIGNED)
    out.word(f"({out.names(op.body.args)})")
    print_with(out, op, f"{_PARALLEL_RANGE} @results($results)")
    out.region(op.regions[0], len(op.body.args))
    out.attr_dict(op, ["unsignedCmp"])


def _verify_parallel(op: Op) -> None:
    lower, upper, rank, _ = op.segments
    require(rank, "needs at least one induction variable")
    _check_rank(rank, lower, "lower bound")
    _check_rank(rank, upper, "upper bound")
    match_types(types_of(op.group("initVals")), "starts with", types_of(op.results), "returns")


def _verify_parallel_body(op: Op) -> None:
    steps = op.group("step")
    for step in steps:
        number = constant_int(step)
        is_valid = number is None or number > 0 or (number and "unsignedCmp" in op.attrs)
        require(is_valid, f"a step must be positive, not {number}")
    if body := flow.only_block(op.regions[0], "the body"):
        match_types(types_of(body.args), "the body takes", [INDEX] * len(steps), "the loop passes")
        if body.last and body.last.kind == "scf.yield":
            # A bare yield is how MLIR 17 ended the body, which `outdated-syntax` reports.
            is_old = any(inner.name == "scf.reduce" for inner in body.ops) or not op.results
            require(is_old and not body.last.operands, "the body must end in `scf.reduce`")
        elif reduce := flow.ending(body, "scf.reduce", "the body"):
            reduced, results = counted(len(reduce.operands), "value"), len(op.results)
            require(len(reduce.operands) == results, f"reduces {reduced}, but returns {results}")


def _parallel_loop(op: Op) -> Loop:
    return Loop(
        list(op.body.args),
        [[bound] for bound in op.group("lowerBound")],
        [[bound] for bound in op.group("upperBound")],
        list(op.group("step")),
        op.group("initVals"),
        [],
        [],
        parallel=True,
        unsigned="unsignedCmp" in op.attrs,
    )


define(
    "scf.parallel",
    "A nest of loops whose iterations may run in any order, with optional reductions.",
    "lowerBound:index* upperBound:index* step:index* initVals*",
    "results*",
    attrs={"unsignedCmp": kinds.FLAG},
    regions=("region",),
    parse=_parse_parallel,
    print=_print_parallel,
    verify=_verify_parallel,
    verify_context=_verify_parallel_body,
    loop=_parallel_loop,
    speculatable=lambda op: False,
    terminator="scf.reduce",
    traits=_LOOP,
)

_REDUCED = "[| ~( $operands : type($operands) ) |]"


def _parse_reduce(p: Parser) -> None:
    parse_with(p, "scf.reduce", _REDUCED)
    if p.at_region():
        p.separated(p.region)
    p.attr_dict()


def _print_reduce(out: Printer, op: Op) -> None:
    print_with(out, op, _REDUCED)
    for index, region in enumerate(op.regions):
        out.word("," * bool(index))
        out.region(region)
    out.attr_dict(op)


def _verify_reduce(op: Op) -> None:
    reduced, loop = types_of(op.operands), op.parent
    message = f"has {counted(len(reduced), 'operand')}, but {counted(len(op.regions), 'region')}"
    require(len(reduced) == len(op.regions), message)
    if loop and loop.kind == "scf.parallel" and len(loop.results) == len(reduced):
        match_types(reduced, "reduces", types_of(loop.results), "the loop returns")
    for type_, region in zip(reduced, op.regions, strict=True):
        if block := flow.only_block(region, "a reduction"):
            match_types(types_of(block.args), "a reduction takes", [type_] * 2, "is given")
            flow.ending(block, "scf.reduce.return", "a reduction")


def _verify_reduce_return(op: Op) -> None:
    block, parent = op.block, op.parent
    if block and block.args and parent and parent.kind == "scf.reduce":
        match_types(types_of(op.operands), "returns", [block.args[0].type], "the reduction is of")


define(
    "scf.reduce",
    "Ends a parallel loop's body, with a region for each value that says how to combine two.",
    "operands*",
    regions=("reductions*",),
    parse=_parse_reduce,
    print=_print_reduce,
    parents=("scf.parallel",),
    verify_context=_verify_reduce,
    traits=Trait.RECURSIVE | Trait.TERMINATOR | Trait.SINGLE_BLOCK,
)


def _skip_old_reduce(p: Parser) -> None:
    """It was no terminator, so it can't stand for today's op. Its loop is upgraded as a whole."""
    p.expect("(", "%", ")", ":")
    raise Unmodelled


old_spelling("scf.reduce", "scf.reduce", 18, _skip_old_reduce)
define(
    "scf.reduce.return",
    "Gives the combination of a reduction's two arguments.",
    "result",
    format="$result @attrs : type($result)",
    parents=("scf.reduce",),
    verify_context=_verify_reduce_return,
    traits=Trait.PURE | Trait.TERMINATOR,
)
