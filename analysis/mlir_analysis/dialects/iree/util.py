"""IREE's functions, and its promises about integers."""

import re

from mlir_analysis.assembly import kinds
from mlir_analysis.assembly.declaration import Fields, define, require
from mlir_analysis.assembly.format import parse_with
from mlir_analysis.assembly.parser import Parser
from mlir_analysis.assembly.printer import Printer
from mlir_analysis.dialects import functions
from mlir_analysis.dialects.flow_checks import YIELD_FORMAT, match_types, types_of
from mlir_analysis.dialects.shaped.checks import sized_like_operand
from mlir_analysis.errors import Unmodelled
from mlir_analysis.ir.attributes import ArrayAttr, as_ints
from mlir_analysis.ir.base import Attribute, DialectAttr
from mlir_analysis.ir.bufferization import (
    OUR_READS,
    OURS_ONLY,
    PASSES_THROUGH,
    Bufferization,
    ignores,
)
from mlir_analysis.ir.core import Op, Value
from mlir_analysis.ir.definition import Trait
from mlir_analysis.ir.views import Assumption
from mlir_analysis.wording import counted

_ASSUMPTION = "#util.int.assumption"


def _parse_assume(p: Parser) -> None:
    def fact() -> str:
        name = p.keyword("umin", "umax", "udiv")
        p.expect("=")
        return f"{name} = {p.number()}"

    def assumption() -> Attribute:
        return DialectAttr(_ASSUMPTION, ", ".join(p.enclosed("<", fact)))

    def row() -> Attribute:
        p.operands.setdefault("operands", []).append(p.operand())
        return ArrayAttr(p.enclosed("[", assumption) if p.word == "[" else [assumption()])

    p.attrs["assumptions"] = ArrayAttr(p.separated(row))
    parse_with(p, "util.assume.int", ": type($operands) @attrs")


def _rows(op: Op) -> list[tuple[Attribute, ...]]:
    rows = op.attr("assumptions", ArrayAttr).items
    return [row.items if isinstance(row, ArrayAttr) else (row,) for row in rows]


def _print_assume(out: Printer, op: Op) -> None:
    shown = []
    for value, row in zip(op.operands, _rows(op), strict=True):
        listed = ", ".join(item.text.removeprefix(_ASSUMPTION) for item in row)
        shown.append(out.name(value) + (listed if len(row) == 1 else f"[{listed}]"))
    out.word(f"{', '.join(shown)} :")
    out.types(types_of(op.operands))
    out.attr_dict(op, ["assumptions"])


def _verify_assume(op: Op) -> None:
    rows = _rows(op)
    message = f"has {counted(len(op.operands), 'operand')}, but assumptions for {len(rows)}"
    require(len(rows) == len(op.operands), message)
    match_types(types_of(op.operands), "takes", types_of(op.results), "returns")


_ASSUMED = re.compile(r"(umin|umax|udiv)\s*=\s*(\d+)")


def _assumed(result: Value) -> Assumption:
    assert result.op is not None
    rows = result.op.attrs.get("assumptions")
    if not isinstance(rows, ArrayAttr) or result.index >= len(rows.items):
        return Assumption()
    row = rows.items[result.index]
    # Each entry describes one call site, and any of them may be the one that holds.
    cases = [
        {key: int(number) for key, number in _ASSUMED.findall(entry.text)}
        for entry in (row.items if isinstance(row, ArrayAttr) else [row])
    ] or [{}]
    greatest = max(case["umax"] for case in cases) if all("umax" in c for c in cases) else None
    divisors = {case.get("udiv") or 1 for case in cases}
    least = min(case.get("umin", 0) for case in cases)
    return Assumption(least, greatest, divisors.pop() if len(divisors) == 1 else 1)


define(
    "util.assume.int",
    "Passes integers through, with a promise of their unsigned range and divisibility.",
    "operands:any_int|index*",
    "results:any_int|index*",
    attrs={"assumptions": kinds.ARRAY},
    types={"results": "operands"},
    parse=_parse_assume,
    print=_print_assume,
    verify=_verify_assume,
    # The promise may hold only under the guard that it sits in.
    speculatable=lambda op: False,
    traits=Trait.PURE,
    assumes=_assumed,
)


def _refuse_tied_results(p: Parser) -> None:
    """A result may be spelt as the argument that it reuses, whose name masking has hidden."""
    if "->" in p.words and "%" in p.words[p.words.index("->") :]:
        raise Unmodelled


def _drop_absent_ties(p: Parser) -> None:
    ties = p.attrs.pop("tied_operands", None)
    if ties is not None and set(as_ints(ties) or ()) - {-1}:
        raise Unmodelled


def _parse_function(p: Parser) -> None:
    _refuse_tied_results(p)
    functions.parse_function(p, lists_bare_results=True)


def _parse_call(p: Parser) -> None:
    _refuse_tied_results(p)
    parse_with(p, "util.call", functions.CALL_FORMAT)


define(
    "util.func",
    "A named function of an IREE program.",
    **functions.function_like(_parse_function)
    | Fields(
        normalize=_drop_absent_ties, bufferization=Bufferization(role=ignores, upstream=False)
    ),
)
define(
    "util.call",
    "Calls a `util.func` by its name.",
    "operands*",
    "results*",
    attrs={"callee": functions.FLAT_SYMBOL, **functions.SIGNATURE_ATTRS},
    format=functions.CALL_FORMAT,
    parse=_parse_call,
    normalize=_drop_absent_ties,
    references={"callee": lambda op, callee: functions.verify_call(op, callee, "util.func")},
    callee="callee",
    bufferization=OURS_ONLY,
)
define(
    "util.return",
    "Leaves an IREE function or initializer, handing its operands to the caller.",
    "operands*",
    format=YIELD_FORMAT,
    verify_context=functions.verify_return,
    traits=Trait.PURE | Trait.TERMINATOR | Trait.RETURN,
    bufferization=OUR_READS,
)


# Its effects stay unknown, which is what keeps passes from moving or dropping it.
define(
    "util.optimization_barrier",
    "Passes values through, and hides from the compiler where they come from.",
    "operands*",
    "results*",
    types={"results": "operands"},
    format=YIELD_FORMAT,
    result_sizes=sized_like_operand,
    bufferization=PASSES_THROUGH,
)
