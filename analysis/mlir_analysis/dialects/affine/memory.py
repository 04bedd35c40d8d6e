"""The affine ops that access a memref."""

from collections.abc import Sequence
from functools import partial
from typing import Unpack

from mlir_analysis.assembly import kinds
from mlir_analysis.assembly.declaration import Fields, define, require
from mlir_analysis.assembly.format import parse_with, print_with
from mlir_analysis.assembly.parser import Parser
from mlir_analysis.assembly.printer import Printer
from mlir_analysis.dialects.affine import maps, scope
from mlir_analysis.dialects.flow_checks import differ
from mlir_analysis.dialects.shaped.checks import consecutive_elements
from mlir_analysis.ir.affine import AffineMap
from mlir_analysis.ir.attributes import FALSE, TRUE
from mlir_analysis.ir.core import Op, Value
from mlir_analysis.ir.template import Slot
from mlir_analysis.ir.types import INDEX, MemRefType
from mlir_analysis.ir.views import Access
from mlir_analysis.wording import counted

_ACCESS = "$memref ~@subscripts($map,$indices)"
_OPERANDS = "memref:memref indices:index*"


def _check_subscripts(map_: AffineMap, memref: Value, indices: Sequence[Value]) -> None:
    maps.check_inputs(map_, len(indices))
    rank, count = memref.shaped.rank, len(map_.results)
    require(rank == count, f"{memref.type} takes {counted(rank, 'subscript')}, not {count}")


def _verify_access(op: Op) -> None:
    _check_subscripts(op.attr("map", AffineMap), op.operand("memref"), op.group("indices"))
    if "vector" in op.name:
        vector = (op.results or op.operands)[0].shaped
        element = op.operand("memref").type.element
        require(vector.rank, "the vector can't have rank 0", "type-mismatch")
        message = f"the vector holds {vector.element}, but the memref holds {element}"
        require(not differ(vector.element, element), message, "type-mismatch")


def _verify_indices(op: Op) -> None:
    # Up to MLIR 19, even the symbols of a subscript need only be valid as dims.
    indices = op.group("indices")
    scope.check_operands(op, indices, len(indices))


def _accessed(op: Op) -> Access | None:
    starts = maps.as_sizes(op.attr("map", AffineMap), op.group("indices"))
    return consecutive_elements(op.operand("memref"), starts, (op.results or op.operands)[0].type)


def _access(
    name: str, summary: str, operands: str, results: str = "", **more: Unpack[Fields]
) -> None:
    usual = Fields(attrs={"map": kinds.MAP}, verify=_verify_access, verify_context=_verify_indices)
    define(f"affine.{name}", summary, operands, results, **usual | more)


_access(
    "load",
    "Reads one element of a memref, at affine subscripts.",
    _OPERANDS,
    "result",
    types={"result": lambda types: types("memref").element},
    format=f"{_ACCESS} @attrs : type($memref)",
    reads=("memref",),
    accessed=_accessed,
)
_access(
    "store",
    "Writes one element of a memref, at affine subscripts.",
    f"value {_OPERANDS}",
    types={"value": lambda types: types("memref").element},
    format=f"$value , {_ACCESS} @attrs : type($memref)",
    writes=("memref",),
    accessed=_accessed,
)
_access(
    "vector_load",
    "Reads a vector from a memref, starting at affine subscripts.",
    _OPERANDS,
    "result:vector",
    format=f"{_ACCESS} @attrs : type($memref) , type($result)",
    reads=("memref",),
    accessed=_accessed,
)
_access(
    "vector_store",
    "Writes a vector to a memref, starting at affine subscripts.",
    f"value:vector {_OPERANDS}",
    format=f"$value , {_ACCESS} @attrs : type($memref) , type($value)",
    writes=("memref",),
    accessed=_accessed,
)


def _parse_prefetch(p: Parser) -> None:
    parse_with(p, "affine.prefetch", f"{_ACCESS} ,")
    p.attrs["isWrite"] = TRUE if p.keyword("read", "write") == "write" else FALSE
    parse_with(p, "affine.prefetch", ", locality < $localityHint > ,")
    p.attrs["isDataCache"] = TRUE if p.keyword("data", "instr") == "data" else FALSE
    parse_with(p, "affine.prefetch", "@attrs : type($memref)")


def _print_prefetch(out: Printer, op: Op) -> None:
    print_with(out, op, f"{_ACCESS} ,")
    out.word("write," if op.int_attr("isWrite") else "read,")
    out.word(f"locality<{op.int_attr('localityHint')}>,")
    out.word("data" if op.int_attr("isDataCache") else "instr")
    out.attr_dict(op, _PREFETCH_ATTRS)
    print_with(out, op, ": type($memref)")


def _verify_prefetch(op: Op) -> None:
    _verify_access(op)
    require(0 <= op.int_attr("localityHint") <= 3, "the locality must be from 0 to 3")


_PREFETCH_ATTRS = {
    "map": kinds.MAP,
    "isWrite": kinds.BOOL,
    "localityHint": kinds.I32,
    "isDataCache": kinds.BOOL,
}
_access(
    "prefetch",
    "Hints that an element of a memref will soon be used.",
    _OPERANDS,
    attrs=_PREFETCH_ATTRS,
    parse=_parse_prefetch,
    print=_print_prefetch,
    verify=_verify_prefetch,
)

# The DMA ops have one flat list of operands, which their maps divide.

_DMA_MAPS = {"affine.dma_start": ("src_map", "dst_map", "tag_map"), "affine.dma_wait": ("tag_map",)}


def _dma_parts(op: Op) -> tuple[list[tuple[AffineMap, Value, list[Value]]], list[Value]]:
    """Each access, and the operands that follow them."""
    accesses, rest = [], op.operands
    for name in _DMA_MAPS[op.name]:
        map_ = op.attr(name, AffineMap)
        require(len(rest) > map_.num_inputs, f"has too few operands for '{name}'")
        accesses.append((map_, rest[0], rest[1 : 1 + map_.num_inputs]))
        rest = rest[1 + map_.num_inputs :]
    return accesses, rest


def _parse_dma(p: Parser, name: str) -> None:
    slots: list[Slot] = []
    memrefs = []
    for attribute in _DMA_MAPS[name]:
        memrefs.append(len(slots))
        slots.append(p.operand())
        p.attrs[attribute], indices = p.affine_of_values()
        slots += indices
        p.expect(",")
    slots.append(p.operand())
    if p.accept(","):  # MLIR takes the comma even where no stride follows.
        slots += p.operand_list()
    p.attr_dict()
    p.expect(":")
    listed = p.type_list()
    require(len(listed) == len(memrefs), f"needs {counted(len(memrefs), 'memref type')}")
    types = dict(zip(memrefs, listed, strict=True))
    p.operands["operands"] = slots
    p.types["operands"] = [types.get(i, INDEX) for i in range(len(slots))]


def _print_dma(out: Printer, op: Op) -> None:
    accesses, rest = _dma_parts(op)
    for map_, memref, indices in accesses:
        out.word(f"{out.name(memref)}[{', '.join(maps.show_results(out, map_, indices))}],")
    out.values(rest)
    out.attr_dict(op, _DMA_MAPS[op.name])
    out.word(":")
    out.types(memref.type for _, memref, _ in accesses)


def _verify_dma(op: Op) -> None:
    accesses, rest = _dma_parts(op)
    for _, memref, indices in accesses:
        is_memref = isinstance(memref.type, MemRefType)
        require(is_memref, f"needs a memref, not {memref.type}", "type-mismatch")
        require(all(i.type is INDEX for i in indices), "subscripts must be index", "type-mismatch")
    if op.name == "affine.dma_start":
        message = "ends in a count, and optionally a stride and the elements per stride"
        require(len(rest) in (1, 3), message)
    else:
        require(len(rest) == 1, "ends in one count of elements")


def _verify_dma_indices(op: Op) -> None:
    for _, _, indices in _dma_parts(op)[0]:
        scope.check_operands(op, indices, len(indices))


for _name, _summary in (
    ("affine.dma_start", "Starts copying elements between memrefs, without waiting for the end."),
    ("affine.dma_wait", "Waits until the copy that was started with this tag has ended."),
):
    define(
        _name,
        _summary,
        "operands*",
        attrs=dict.fromkeys(_DMA_MAPS[_name], kinds.MAP),
        parse=partial(_parse_dma, name=_name),
        print=_print_dma,
        verify=_verify_dma,
        verify_context=_verify_dma_indices,
        reads=("operands",),
        writes=("operands",),
    )
