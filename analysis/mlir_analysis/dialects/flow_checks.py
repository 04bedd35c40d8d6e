"""Checks on the values that flow into and out of regions and blocks."""

from collections.abc import Iterable, Sequence

from mlir_analysis.assembly.declaration import require
from mlir_analysis.assembly.parser import Parser
from mlir_analysis.assembly.printer import Printer
from mlir_analysis.errors import Invalid
from mlir_analysis.ir.core import Block, Op, Region, Value
from mlir_analysis.ir.definition import Trait
from mlir_analysis.ir.template import Argument
from mlir_analysis.ir.terms import operand_term
from mlir_analysis.ir.types import INDEX, Type
from mlir_analysis.ir.views import Test
from mlir_analysis.wording import counted

YIELD_FORMAT = "@attrs [| $operands : type($operands) |]"


def types_of(values: Iterable[Value]) -> list[Type]:
    return [value.type for value in values]


def differ(a: Type, b: Type) -> bool:
    """Whether they are certainly two types."""
    return a is not b and a.exact and b.exact


def match_types(given: Sequence[Type], giver: str, wanted: Sequence[Type], taker: str) -> None:
    """`giver` and `taker` are a subject and its verb, as in "the body yields"."""
    if tuple(given) == tuple(wanted):
        return
    if len(given) != len(wanted):
        raise Invalid(f"{giver} {counted(len(given), 'value')}, but {taker} {len(wanted)}")
    for index, (a, b) in enumerate(zip(given, wanted, strict=True)):
        if differ(a, b):
            place = f" at position {index}" if len(given) > 1 else ""
            raise Invalid(f"{giver} {a}{place}, but {taker} {b}", "type-mismatch")


def only_block(region: Region, name: str) -> Block | None:
    """None if there are several, or if its arguments couldn't be read."""
    require(region.blocks, f"{name} needs a block")
    block = region.blocks[0]
    return block if len(region.blocks) == 1 and has_known_arguments(block) else None


def has_known_arguments(block: Block) -> bool:
    return block.label is None or not block.label.template.broken


def ending(block: Block, kind: str, name: str) -> Op | None:
    """The block's terminator, which must be a `kind`. None where an opaque op may be the real one.

    A block that has no terminator at all is reported for every op alike, by the reader.
    """
    last = block.last
    if last is None or not last.has(Trait.TERMINATOR):
        return None
    is_implied = not last.length
    if is_implied and last.prev is not None and last.prev.has(Trait.OPAQUE | Trait.TERMINATOR):
        return None
    if last.kind != kind:
        # A terminator that may not be here at all says so itself.
        parents = getattr(last.definition, "parents", ())
        is_misplaced = parents and block.parent and block.parent.kind not in parents
        require(is_misplaced, f"{name} must end in `{kind}`, not `{last.name}`")
        return None
    return last


def check_yield(block: Block, name: str, op: Op) -> None:
    """The block ends in an `scf.yield` of the op's results."""
    if terminator := ending(block, "scf.yield", name):
        yielded = types_of(terminator.operands)
        match_types(yielded, f"{name} yields", types_of(op.results), "the op returns")


def parse_variable(p: Parser) -> Argument:
    """An induction variable, with an optional location."""
    variable = Argument(p.operand(), INDEX)
    p.location()
    return variable


def parse_variables(p: Parser) -> list[Argument]:
    return p.enclosed("(", lambda: parse_variable(p))


def parse_carried(p: Parser, group: str) -> list[Argument]:
    """`(%arg = %init) -> (types)`, for the operands in `group` and the op's results."""
    names, p.operands[group] = p.assignments()
    p.expect("->")
    types = p.types[group] = p.types["results"] = p.result_types()
    if len(names) != len(types):
        carried, listed = counted(len(names), "value"), counted(len(types), "result type")
        raise Invalid(f"carries {carried}, but lists {listed}")
    return list(map(Argument, names, types))


def assignments(out: Printer, args: Iterable[Value], inits: Iterable[Value]) -> str:
    pairs = zip(args, inits, strict=False)
    return f"({', '.join(f'{out.name(arg)} = {out.name(init)}' for arg, init in pairs)})"


def print_carried(out: Printer, op: Op, keyword: str, args: Sequence[Value], group: str) -> None:
    if op.results:
        out.word(keyword + assignments(out, args, op.group(group)))
        out.word(f"-> ({out.texts_of(types_of(op.results))})")


def first_if_true(op: Op, position: int) -> Test:
    """For an op whose first operand decides between two regions or successors."""
    return Test(operand_term(op.operands[0]), position == 0)
