"""Ops that run a region at most once, and the yield that ends most scf regions."""

from mlir_analysis.assembly import kinds
from mlir_analysis.assembly.declaration import define, require
from mlir_analysis.assembly.format import parse_with, print_with
from mlir_analysis.assembly.parser import Parser
from mlir_analysis.assembly.printer import Printer
from mlir_analysis.dialects.flow_checks import (
    check_yield,
    ending,
    first_if_true,
    has_known_arguments,
    only_block,
)
from mlir_analysis.ir.attributes import DenseArrayAttr
from mlir_analysis.ir.bufferization import YIELDS, Bufferization
from mlir_analysis.ir.core import Op, Region
from mlir_analysis.ir.definition import Trait
from mlir_analysis.ir.terms import operand_term
from mlir_analysis.ir.views import Apply, Test
from mlir_analysis.wording import counted

define(
    "scf.yield",
    "Ends a region, passing values to the next iteration or to the enclosing op's results.",
    "results*",
    format="@attrs [| $results : type($results) |]",
    parents=(
        "scf.execute_region",
        "scf.for",
        "scf.if",
        "scf.index_switch",
        "scf.while",
        "scf.parallel",
    ),
    traits=Trait.PURE | Trait.TERMINATOR,
    bufferization=YIELDS,
)


def _verify_branch(op: Op, region: Region, name: str) -> None:
    if block := only_block(region, name):
        require(not block.args, f"{name} can't have arguments")
        check_yield(block, name, op)


def _verify_if(op: Op) -> None:
    then, otherwise = op.regions
    _verify_branch(op, then, "the first branch")
    if otherwise.blocks:
        _verify_branch(op, otherwise, "the else branch")
    else:
        require(not op.results, "has results, and so needs an else branch")


define(
    "scf.if",
    "Runs the first region if the condition holds, and otherwise the second.",
    "condition:i1",
    "results*",
    regions=("thenRegion", "elseRegion"),
    format="$condition @results($results) $thenRegion [| else $elseRegion |] @attrs",
    verify_context=_verify_if,
    terminator="scf.yield",
    traits=Trait.RECURSIVE | Trait.SINGLE_BLOCK | Trait.CHOICE,
    entered_if=first_if_true,
)


def _verify_execute_region(op: Op) -> None:
    blocks = op.regions[0].blocks
    require(blocks, "the region needs a block")
    require(not (blocks[0].args and has_known_arguments(blocks[0])), "the region has no arguments")
    for block in blocks:
        if block.last and block.last.kind == "scf.yield":
            check_yield(block, "the region", op)


define(
    "scf.execute_region",
    "Runs its region once, which lets several blocks stand where only one may.",
    results="results*",
    attrs={"no_inline": kinds.FLAG},
    regions=("region",),
    format="@results($results) [| no_inline $no_inline |] $region @attrs",
    verify_context=_verify_execute_region,
    speculatable=lambda op: False,
    traits=Trait.RECURSIVE | Trait.CHOICE,
)


def _parse_switch(p: Parser) -> None:
    parse_with(p, "scf.index_switch", "$arg @attrs")
    p.types["results"] = p.type_list() if p.accept("->") else []
    cases = []
    while p.accept("case"):
        cases.append(p.integer())
        p.region()
    p.expect("default")
    p.region()
    p.regions.insert(0, p.regions.pop())  # The default is written last, but is region 0.
    p.attrs["cases"] = DenseArrayAttr(cases)


def _print_switch(out: Printer, op: Op) -> None:
    out.values(op.operands)
    out.attr_dict(op, ["cases"])
    print_with(out, op, "[| -> type($results) |]")
    labels = [f"case {case}" for case in op.ints("cases")] + ["default"]
    for label, region in zip(labels, op.regions[1:] + op.regions[:1], strict=False):
        out.newline()
        out.word(label)
        out.region(region, elide=False)  # Only the default region implies its yield.


def _verify_switch(op: Op) -> None:
    cases, regions = op.ints("cases"), len(op.regions) - 1
    message = f"has {counted(len(cases), 'case')}, but {counted(regions, 'case region')}"
    require(len(cases) == regions, message)
    _verify_branch(op, op.regions[0], "the default region")
    seen = set()
    for case, region in zip(cases, op.regions[1:], strict=True):
        require(case not in seen, f"case {case} is given twice")
        seen.add(case)
        _verify_branch(op, region, f"case {case}")
        last = ending(region.blocks[0], "scf.yield", f"case {case}")
        require(last is None or last.length, f"case {case} must end in a written `scf.yield`")


def _case_test(op: Op, position: int) -> Test | None:
    cases = op.ints("cases")
    if not 0 < position <= len(cases):
        return None
    return Test(Apply("eq", (operand_term(op.operands[0]), cases[position - 1])), True)


define(
    "scf.index_switch",
    "Runs the region whose case equals the index, or else the default.",
    "arg:index",
    "results*",
    attrs={"cases": kinds.DENSE_I64S},
    regions=("defaultRegion", "caseRegions*"),
    parse=_parse_switch,
    print=_print_switch,
    verify_context=_verify_switch,
    speculatable=lambda op: False,
    terminator="scf.yield",
    traits=Trait.RECURSIVE | Trait.SINGLE_BLOCK | Trait.CHOICE,
    entered_if=_case_test,
    bufferization=Bufferization(backward_only=True),
)
