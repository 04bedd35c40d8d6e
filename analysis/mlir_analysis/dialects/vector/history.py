"""The vector ops and spellings of other releases."""

import re

from mlir_analysis.assembly.declaration import (
    Declaration,
    define,
    old_spelling,
    require,
    unmodelled,
)
from mlir_analysis.assembly.format import compile_format, parse_with
from mlir_analysis.assembly.parser import Parser
from mlir_analysis.assembly.retirement import retire
from mlir_analysis.dialects.iterators import enum_case
from mlir_analysis.dialects.vector.common import extents, require_type, vector_or_scalar
from mlir_analysis.dialects.vector.elements import POSITION
from mlir_analysis.dialects.vector.reductions import RETIRED_KINDS
from mlir_analysis.ir.attributes import DenseArrayAttr, as_ints
from mlir_analysis.ir.base import DialectAttr
from mlir_analysis.ir.core import Op
from mlir_analysis.ir.definition import Trait
from mlir_analysis.ir.registry import lookup
from mlir_analysis.ir.types import DYNAMIC, INDEX, Type

unmodelled(
    "vector",
    """extract_map extract_slices flat_transpose insert_map insert_slices matrix_multiply reshape
    tuple tuple_get warp_execute_on_lane_0""",
)


def _type_after(parser: Parser, group: str) -> tuple[Type, tuple[int, int]]:
    """`{attributes} : type`. With the type, the empty stretch just before it."""
    parser.attr_dict()
    parser.expect(":")
    before = (parser.offset, parser.offset)
    parser.types[group] = [parser.type()]
    return parser.types[group][0], before


def _parse_splat(parser: Parser) -> None:
    parser.operands["source"] = [parser.operand()]
    vector, before = _type_after(parser, "vector")
    parser.types["source"] = [vector.element]
    parser.rewrite(before, f"{vector.element} to ")


old_spelling("vector.splat", "vector.broadcast", 22, _parse_splat)
old_spelling("vector.splat", "vector.broadcast", 22)  # For the generic form.


def _parse_extract_without_result(parser: Parser) -> None:
    parse_with(parser, "vector.extract", f"$source {POSITION}")
    source, before = _type_after(parser, "source")
    rest = extents(source)[len(as_ints(parser.attrs["static_position"]) or ()) :]
    parser.types["result"] = [result := vector_or_scalar(rest, source.element)]
    parser.rewrite(before, f"{result} from ")


old_spelling(
    "vector.extract",
    "vector.extract",
    18,
    _parse_extract_without_result,
    "state the result's type, followed by `from`",
)


def _parse_element_access(parser: Parser, vector: str, scalar: str, joint: str) -> None:
    """`%v[%i : index] : vector<4xf32>`, or `%v[]` for rank 0."""
    parser.operands[vector] = [parser.operand()]
    parser.expect("[")
    parser.operands["dynamic_position"] = slots = parser.operand_list()
    parser.attrs["static_position"] = DenseArrayAttr([DYNAMIC] * len(slots))
    if slots:
        start = parser.stretch(parser.position - 1)[1]
        parser.expect(":")
        require_type(parser.type(), INDEX, "the position")
        parser.rewrite((start, parser.offset))
    parser.expect("]")
    type_, before = _type_after(parser, vector)
    parser.types[scalar] = [type_.element]
    parser.rewrite(before, f"{type_.element} {joint} ")


def _parse_insert_element(parser: Parser) -> None:
    parser.operands["valueToStore"] = [parser.operand()]
    parser.expect(",")
    _parse_element_access(parser, "dest", "valueToStore", "into")


def _verify_element_access(op: Op) -> None:
    vector, positions = op.operands[op.name == "vector.insertelement"].shaped, op.segments[-1]
    require(vector.rank == positions, f"needs one position for each dimension of {vector}")


_POSITION = "~[ [| $position : type($position) |] ] @attrs"
# With a position that is not an index, these have no equal among today's ops.
define(
    "vector.extractelement",
    "One element of a vector of rank 0 or 1.",
    "vector:vector position:index|int?",
    "result",
    types={"result": lambda types: types("vector").element},
    format=f"$vector {_POSITION} : type($vector)",
    verify=_verify_element_access,
    traits=Trait.PURE,
)
define(
    "vector.insertelement",
    "A copy of a vector of rank 0 or 1 with one element replaced.",
    "source dest:vector position:index|int?",
    "result",
    types={"source": lambda types: types("dest").element, "result": "dest"},
    format=f"$source , $dest {_POSITION} : type($dest)",
    verify=_verify_element_access,
    traits=Trait.PURE,
)
old_spelling(
    "vector.extractelement",
    "vector.extract",
    21,
    lambda parser: _parse_element_access(parser, "source", "result", "from"),
)
old_spelling("vector.insertelement", "vector.insert", 21, _parse_insert_element)
for _name in ("vector.extract", "vector.insert"):
    retire(f"{_name}element", 21, f"cast the position to `index`, and use `{_name}`")


def _read_retired_kinds(name: str) -> None:
    def parse(parser: Parser) -> None:
        declaration = lookup(name)
        assert isinstance(declaration, Declaration)
        (declaration.parse or compile_format(declaration, declaration.format).parse)(parser)
        old = enum_case(parser.attrs.get("kind"))
        if old not in RETIRED_KINDS:
            return
        parser.attrs["kind"] = DialectAttr("#vector.kind", RETIRED_KINDS[old])
        written = re.search(rf"<\s*({old})\s*>", parser.text)
        if written is None:
            parser.rewrites = None  # It is in an alias, which other ops may share.
        else:
            parser.rewrite(written.span(1), RETIRED_KINDS[old])

    old_spelling(name, name, 18, parse, "the kinds `minf` and `maxf` are `minnumf` and `maxnumf`")


for _name in ("contract", "multi_reduction", "outerproduct", "reduction", "scan"):
    _read_retired_kinds(f"vector.{_name}")
