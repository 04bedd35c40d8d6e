"""`linalg.map` and `linalg.reduce`, whose payload may be just the name of an op."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, TypeVar

from mlir_analysis.assembly import kinds
from mlir_analysis.assembly.declaration import define, old_spelling, require
from mlir_analysis.assembly.parser import Parser
from mlir_analysis.assembly.statement import parse_statement
from mlir_analysis.dialects.iterators import PARALLEL, REDUCTION
from mlir_analysis.dialects.linalg import structure
from mlir_analysis.dialects.linalg.generic import PAYLOAD_TRAITS, verify_payload, with_region
from mlir_analysis.dialects.linalg.implied import output_rank
from mlir_analysis.dialects.linalg.notation import Nest, map_without, pointwise_nest
from mlir_analysis.errors import Invalid
from mlir_analysis.ir.affine import AffineMap
from mlir_analysis.ir.base import Attribute
from mlir_analysis.ir.core import Block, Op, Value
from mlir_analysis.ir.definition import Trait
from mlir_analysis.ir.template import Argument, Template
from mlir_analysis.ir.types import FunctionType

if TYPE_CHECKING:
    from mlir_analysis.assembly.printer import Printer

T = TypeVar("T")
_SHORT_PAYLOAD = "<payload>"  # An attribute that lasts only until the op is linked.


class _ShortPayload(Attribute):
    """The two statements that `{ arith.addf }` stands for."""

    __slots__ = ("computation", "yield_")

    def __init__(self, computation: Template, yield_: Template) -> None:
        self.computation, self.yield_, self.text = computation, yield_, computation.text


def _passed(name: str, args: Sequence[T]) -> list[T]:
    """What a short payload's op takes: a map's inputs, or a reduction's init and then the rest."""
    return [*args[:-1]] if name == "linalg.map" else [*args[-1:], *args[:-1]]


def _parse_head(parser: Parser, name: str, outputs: str) -> bool:
    """Whether the payload is short."""
    word = parser.peek()
    is_short = parser.word == "{" and "." in word and parser.peek(2) in ("{", "}")
    dictionary = ""
    if is_short:
        parser.position += 2
        first = parser.position
        if parser.word == "{":
            parser.dictionary()
        dictionary = parser.text[slice(*parser.stretch(first))]
        parser.expect("}")
    structure.parse_operands(parser, "inputs", outputs)
    require(parser.types[outputs], "needs an output")
    parser.types["result"] = structure.tensors_among(parser.types[outputs])
    if is_short:
        scalars = [structure.scalar_type(t) for t in parser.types["inputs"] + parser.types[outputs]]
        signature = FunctionType(_passed(name, scalars), scalars[-1:])
        operands = ", ".join("%" * len(signature.inputs))
        texts = (
            f'"{word}"({operands}) {dictionary} : {signature}',
            f"linalg.yield % : {scalars[-1]}",
        )
        computation, yield_ = (parse_statement(text, parser.aliases) for text in texts)
        for problem in computation.problems:
            raise Invalid(problem.message, problem.code)
        parser.attrs[_SHORT_PAYLOAD] = _ShortPayload(computation, yield_)
    return is_short


def _parse_region(parser: Parser) -> list[Argument]:
    args = parser.enclosed("(", parser.argument)
    parser.region(args)
    return args


def _append(block: Block, template: Template, operands: Sequence[Value]) -> Op:
    op = Op(template.definition, operands, template.result_types, template.attrs, template.segments)
    op.template = replace(template, operand_slots=())  # No text names its operands.
    return block.insert(op)


def _complete(op: Op) -> None:
    short, region = op.attrs.get(_SHORT_PAYLOAD), op.regions[0]
    scalars = [structure.scalar_type(type_) for type_ in op.template.operand_types]
    if isinstance(short, _ShortPayload):
        op.set_attr(_SHORT_PAYLOAD, None)
        block = region.add_block(Block(scalars))
        computed = _append(block, short.computation, _passed(op.name, block.args))
        _append(block, short.yield_, computed.results)
    elif op.name == "linalg.map" and region.blocks and len(op.body.args) == len(scalars) - 1:
        op.body.add_arg(scalars[-1])  # Before 22, the output had no argument.


def _short_payload(op: Op) -> Op | None:
    first = op.body.first
    last = first and first.next
    if not (first and first.kind and last and last.next is None) or first.regions:
        return None
    is_direct = first.operands == _passed(op.name, op.body.args) and last.operands == first.results
    is_plain = len(first.results) == 1 and len(first.definition.variable_groups) < 2
    return first if is_direct and is_plain and not last.attrs else None


def print_with_payload(out: Printer, op: Op, names_output: bool = True) -> None:
    short = _short_payload(op) if op.regions[0].blocks else None
    if short:
        out.word(f"{{ {short.name}")
        out.attr_dict(short)
        out.word("}")
    structure.print_operands(out, op)
    if op.name == "linalg.reduce":
        out.word(f"dimensions = {list(op.ints('dimensions'))}")
    out.attr_dict(op, ["dimensions"] if op.name == "linalg.reduce" else [])
    if not short:
        args = op.body.args if op.regions[0].blocks else []
        named = args if names_output else args[:-1]
        out.word(f"({', '.join(f'{out.name(a)}: {out.text_of(a.type)}' for a in named)})")
        out.region(op.regions[0], len(args))


def _parse_map(parser: Parser, names_output: bool = True) -> None:
    is_short = _parse_head(parser, "linalg.map", "init")
    parser.attr_dict()
    if is_short:
        return
    opening = parser.position
    args = _parse_region(parser)
    wanted = len(parser.types["inputs"]) + names_output
    if len(args) != wanted:
        raise Invalid(f"its payload needs an argument for each operand, but has {len(args)}")
    if not names_output:
        closing = max(i for i in range(opening, parser.position) if parser.words[i] == ")")
        end = parser.stretch(closing - 1, closing)[1]
        element = parser.types["init"][0].element
        parser.rewrite((end, end), f"{', ' * bool(args)}%unused_init: {element}")


def _map_nest(op: Op) -> Nest:
    return pointwise_nest(output_rank(op), len(op.operands))


def _verify_map(op: Op) -> None:
    for value in op.operands:
        structure.require_shape(value.type, op.operands[-1].shaped.shape, "each input")
    structure.verify_structure(op, _map_nest(op)[0], output_rank(op))


define(
    "linalg.map",
    "Computes each element of its output from the inputs' elements at the same index.",
    "inputs:tensor|memref* init:tensor|memref",
    "result:any_tensor*",
    regions=("mapper",),
    parse=_parse_map,
    print=print_with_payload,
    complete=_complete,
    verify=_verify_map,
    verify_context=verify_payload,
    traits=PAYLOAD_TRAITS | Trait.SHAPES_ALIKE,
    reads=("inputs", "init"),
    writes=("init",),
    destinations="init",
    structured=with_region(_map_nest),
)
old_spelling(
    "linalg.map",
    "linalg.map",
    22,
    lambda parser: _parse_map(parser, names_output=False),
    "the payload of `linalg.map` takes an argument for the output too",
)


def _parse_reduce(parser: Parser) -> None:
    is_short = _parse_head(parser, "linalg.reduce", "inits")
    parser.expect("dimensions", "=")
    parser.attrs["dimensions"] = kinds.DENSE_I64S.parse(parser)
    if not parser.at_region():
        parser.attr_dict()
    if not is_short:
        _parse_region(parser)


def _reduce_nest(op: Op) -> Nest:
    rank, reduced = len(structure.operand_shape(op.operands[0].type)), op.ints("dimensions")
    inputs, inits = op.segments
    maps = (AffineMap.identity(rank),) * inputs + (map_without(rank, reduced),) * inits
    return maps, tuple(REDUCTION if dim in reduced else PARALLEL for dim in range(rank))


def _verify_reduce(op: Op) -> None:
    inputs, inits = structure.split_operands(op)
    require(inputs and len(inputs) == len(inits), "needs one output for each input")
    source, reduced = inputs[0].shaped, list(op.ints("dimensions"))
    is_sorted = reduced == [dim for dim in range(source.rank) if dim in reduced]
    require(is_sorted, f"{reduced} must be dimensions of {source}, in increasing order")
    kept = [size for dim, size in enumerate(source.shape) if dim not in reduced]
    for value, init in zip(inputs, inits, strict=True):
        structure.require_shape(value.type, source.shape, "each input")
        structure.require_shape(init.type, kept, "each output")
    structure.verify_structure(op, _reduce_nest(op)[0], source.rank)


define(
    "linalg.reduce",
    "Folds the elements of its inputs along some dimensions into its outputs.",
    "inputs:tensor|memref* inits:tensor|memref*",
    "result:any_tensor*",
    attrs={"dimensions": kinds.DENSE_I64S},
    regions=("combiner",),
    even_groups=True,
    parse=_parse_reduce,
    print=print_with_payload,
    complete=_complete,
    verify=_verify_reduce,
    verify_context=verify_payload,
    traits=PAYLOAD_TRAITS | Trait.SHAPES_ALIKE,
    reads=("inputs", "inits"),
    writes=("inits",),
    destinations="inits",
    structured=with_region(_reduce_nest),
)
