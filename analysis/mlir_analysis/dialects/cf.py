"""The cf dialect."""

from collections.abc import Callable
from itertools import accumulate, pairwise

from mlir_analysis.assembly import kinds
from mlir_analysis.assembly.declaration import define, require
from mlir_analysis.assembly.format import Element, directive, parse_with, print_with
from mlir_analysis.assembly.parser import Parser
from mlir_analysis.assembly.printer import Printer
from mlir_analysis.dialects import flow_checks as flow
from mlir_analysis.ir.attributes import DenseArrayAttr, DenseElementsAttr, as_ints
from mlir_analysis.ir.bufferization import OUR_READS, READ, Alias, Bufferization, Role
from mlir_analysis.ir.control import edges
from mlir_analysis.ir.core import Block, Op, Value
from mlir_analysis.ir.definition import Trait
from mlir_analysis.ir.template import Slot
from mlir_analysis.ir.terms import operand_term, type_range, wrap
from mlir_analysis.ir.types import I32, Type, VectorType
from mlir_analysis.ir.views import Apply, Test
from mlir_analysis.wording import counted

_BRANCH = Trait.PURE | Trait.TERMINATOR
_I32S = kinds.Kind(
    "array<i32: ...>",
    lambda a: isinstance(a, DenseArrayAttr) and a.element is I32,
    lambda p: DenseArrayAttr(p.integers(), I32),
    lambda a: str(list(as_ints(a) or ())),
)


def successor_operands(op: Op) -> list[list[Value]]:
    """What a branch passes to each of its successors."""
    assert op.definition.successor_operands is not None
    return [op.operands[span.start : span.stop] for span in op.definition.successor_operands(op)]


def _groups(*names: str) -> Callable[[Op], list[range]]:
    return lambda op: [op.group_range(name) for name in names]


def _role(op: Op, index: int, upstream: bool) -> Role:
    """In our own rewrite a block owns its arguments' buffers, so they alias nothing."""
    if not upstream:
        return READ
    targets = (target for edge in edges(op) or () for i, target in edge.passes() if i == index)
    return Role(False, False, tuple(Alias(target, True, False) for target in targets))


def _parse_target(p: Parser, group: str) -> int:
    """`^bb1(%a : i32)`. Adds to `group`, and returns how many."""
    p.successor()
    slots: list[Slot] = []
    types: list[Type] = []
    if p.accept("("):
        slots, types = p.typed_operands()
        p.expect(")")
    message = f"passes {counted(len(slots), 'value')}, but lists "
    require(len(slots) == len(types), message + counted(len(types), "type"))
    p.operands.setdefault(group, []).extend(slots)
    p.types.setdefault(group, []).extend(types)
    return len(slots)


def _show_target(out: Printer, block: Block, values: list[Value]) -> str:
    passed = f"({out.names(values)} : {out.texts_of(flow.types_of(values))})"
    return out.label(block) + passed * bool(values)


@directive("successor")
def _successor(index: str, group: str) -> Element:
    return Element(
        lambda p: _parse_target(p, group),
        lambda out, op: out.word(_show_target(out, op.successors[int(index)], op.group(group))),
    )


def _verify_targets(op: Op) -> None:
    passed = successor_operands(op)
    written = len(op.template.successors if op.is_written else op.successors)
    require(written == len(passed), f"needs {counted(len(passed), 'successor')}")
    if len(op.successors) != written:
        return
    for block, values in zip(op.successors, passed, strict=True):
        if block.region is not None and flow.has_known_arguments(block):
            taken = flow.types_of(block.args)
            flow.match_types(flow.types_of(values), "passes", taken, f"{block.name} takes")


def _verify_weights(op: Op) -> None:
    if weights := op.ints("branch_weights"):
        require(len(weights) == 2, f"needs 2 weights, not {len(weights)}")
        require(any(weights), "the weights can't all be zero")


define(
    "cf.assert",
    "Stops the program with a message unless the condition holds.",
    "arg:i1",
    attrs={"msg": kinds.STRING},
    format="$arg , $msg @attrs",
    traits=Trait.ASSERT,
)
define(
    "cf.br",
    "Jumps to a block, passing it arguments.",
    "destOperands*",
    format="@successor(0,$destOperands) @attrs",
    verify_context=_verify_targets,
    traits=_BRANCH,
    successor_operands=_groups("destOperands"),
    bufferization=Bufferization(role=_role),
)
define(
    "cf.cond_br",
    "Jumps to the first block if the condition holds, and otherwise to the second.",
    "condition:i1 trueDestOperands* falseDestOperands*",
    attrs={"branch_weights": kinds.optional(_I32S)},
    format="$condition [| weights ~( $branch_weights ) |] , @successor(0,$trueDestOperands) ,"
    " @successor(1,$falseDestOperands) @attrs",
    verify=_verify_weights,
    verify_context=_verify_targets,
    traits=_BRANCH,
    successor_operands=_groups("trueDestOperands", "falseDestOperands"),
    entered_if=flow.first_if_true,
    bufferization=Bufferization(role=_role),
)

_SWITCH_HEAD = "$flag : type($flag) , ["
_SWITCH_ATTRS = {
    "case_values": kinds.optional(kinds.of_class("dense<...> integers", DenseElementsAttr)),
    "case_operand_segments": _I32S,
}


def _parse_switch(p: Parser) -> None:
    parse_with(p, "cf.switch", f"{_SWITCH_HEAD} default :")
    _parse_target(p, "defaultOperands")
    cases, counts = [], []
    while p.accept(","):
        cases.append(p.integer())
        p.expect(":")
        counts.append(_parse_target(p, "caseOperands"))
    p.expect("]")
    if cases:
        type_ = VectorType([len(cases)], p.types["flag"][0])
        p.attrs["case_values"] = DenseElementsAttr.of(cases, type_)
    p.attrs["case_operand_segments"] = DenseArrayAttr(counts, I32)
    p.attr_dict()


def _print_switch(out: Printer, op: Op) -> None:
    print_with(out, op, _SWITCH_HEAD)
    labels = ["default", *op.ints("case_values")]
    for label, block, values in zip(labels, op.successors, successor_operands(op), strict=False):
        out.word("," * (label != "default"))
        out.newline(outdent=-1)
        out.word(f"{label}: {_show_target(out, block, values)}")
    out.newline()
    out.word("]")
    out.attr_dict(op, _SWITCH_ATTRS)


def _verify_switch(op: Op) -> None:
    counts, values = op.ints("case_operand_segments"), op.attrs.get("case_values")
    fits = sum(counts) == len(op.group("caseOperands")) and min(counts, default=0) >= 0
    require(fits, "'case_operand_segments' doesn't add up to the cases' operands")
    cases = counted(len(op.ints("case_values")), "case value")
    message = f"has {cases}, but {counted(len(counts), 'case')}"
    require(len(op.ints("case_values")) == len(counts), message)
    if isinstance(values, DenseElementsAttr):
        flag = [op.operands[0].type]
        flow.match_types(flag, "the flag is", [values.type.element], "the cases are")


def _switch_operands(op: Op) -> list[range]:
    default = op.group_range("defaultOperands")
    ends = accumulate(op.ints("case_operand_segments"), initial=default.stop)
    return [default, *(range(start, stop) for start, stop in pairwise(ends))]


def _case_test(op: Op, position: int) -> Test | None:
    cases, flag = op.ints("case_values"), op.operands[0]
    if not 0 < position <= len(cases):
        return None
    case = wrap(cases[position - 1], type_range(flag.type))
    return Test(Apply("eq", (operand_term(flag), case)), True)


define(
    "cf.switch",
    "Jumps to the block whose case equals the flag, or else to the default.",
    "flag:any_int defaultOperands* caseOperands*",
    attrs=_SWITCH_ATTRS,
    parse=_parse_switch,
    print=_print_switch,
    verify=_verify_switch,
    verify_context=_verify_targets,
    traits=_BRANCH,
    successor_operands=_switch_operands,
    entered_if=_case_test,
    bufferization=OUR_READS,
)
