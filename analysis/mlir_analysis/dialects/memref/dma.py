"""Ops for transfers that run in the background."""

from mlir_analysis.assembly.declaration import define, require
from mlir_analysis.assembly.parser import Parser
from mlir_analysis.assembly.printer import Printer
from mlir_analysis.dialects.shaped import checks
from mlir_analysis.ir.core import Op, Value
from mlir_analysis.ir.types import INDEX, MemRefType, Type
from mlir_analysis.wording import counted

_ROLES = ("source", "destination", "tag")


def _parse_start(p: Parser) -> None:
    def indexed() -> list[int]:
        return [p.operand(), *p.enclosed("[", p.operand)]

    source = indexed()
    p.expect(",")
    destination = indexed()
    p.expect(",")
    count = p.operand()
    p.expect(",")
    tag = indexed()
    stride = p.operand_list() if p.accept(",") else []
    p.attr_dict()
    p.expect(":")
    listed = p.type_list()
    if len(listed) != len(_ROLES):
        p.fail("expected three types: the source's, the destination's and the tag's")
    parts = (source, [*destination, count], [*tag, *stride])
    types: list[Type] = []
    for role, type_, slots, indexed_ in zip(
        _ROLES, listed, parts, (source, destination, tag), strict=True
    ):
        if isinstance(type_, MemRefType):
            wanted, given = counted(type_.rank, "index", "indices"), len(indexed_) - 1
            require(given == type_.rank, f"the {role}, {type_}, takes {wanted}, not {given}")
        types += [type_, *[INDEX] * (len(slots) - 1)]
    p.operands["operands"], p.types["operands"] = [s for part in parts for s in part], types


def _split(op: Op) -> tuple[list[list[Value]], Value, list[Value]]:
    """Each buffer with its indices, the number of elements, and the operands for a stride."""
    rest, accesses, count = list(op.operands), [], None
    for role in _ROLES:
        require(rest, f"has no operand for the {role}")
        type_ = rest[0].type
        is_buffer = isinstance(type_, MemRefType) and type_.ranked
        require(is_buffer, f"the {role} must be a ranked memref, not {type_}", "type-mismatch")
        length = 1 + rest[0].shaped.rank
        wanted = length + (role == "destination")
        require(len(rest) >= wanted, f"has too few operands after the {role}, {type_}")
        accesses.append(rest[:length])
        count = rest[length] if role == "destination" else count
        rest = rest[wanted:]
    assert count is not None
    return accesses, count, rest


def _verify_start(op: Op) -> None:
    accesses, count, stride = _split(op)
    require(len(stride) in (0, 2), "a stride needs two operands: its length and its element count")
    for value in (*(index for access in accesses for index in access[1:]), count, *stride):
        message = f"indices, counts and strides must have type index, not {value.type}"
        require(value.type is INDEX, message, "type-mismatch")


def _print_start(out: Printer, op: Op) -> None:
    accesses, count, stride = _split(op)
    source, destination, tag = (f"{out.name(a[0])}[{out.names(a[1:])}]" for a in accesses)
    out.word(", ".join([source, destination, out.name(count), tag, *map(out.name, stride)]))
    out.attr_dict(op)
    out.word(":")
    out.types(access[0].type for access in accesses)


# Their effects stay unknown: the transfer happens at some time between the two.
define(
    "memref.dma_start",
    "Starts copying elements between two buffers in the background, under a tag.",
    "operands*",
    parse=_parse_start,
    print=_print_start,
    verify=_verify_start,
)
define(
    "memref.dma_wait",
    "Waits until the background copy with this tag is complete.",
    "tagMemRef:memref tagIndices:index* numElements:index",
    format="$tagMemRef ~[ $tagIndices ] , $numElements @attrs : type($tagMemRef)",
    verify=lambda op: checks.require_indices(op, "tagMemRef", "tagIndices"),
)
