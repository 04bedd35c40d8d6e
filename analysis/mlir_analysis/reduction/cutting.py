"""Takes ops, regions and blocks out of a program, and mends the uses that are left."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto

from mlir_analysis.findings import Span, TextEdit, apply_edits
from mlir_analysis.ide.values import base_name, result_group
from mlir_analysis.ir.core import Block, Op, Region, Value
from mlir_analysis.ir.definition import Trait
from mlir_analysis.ir.types import INDEX, UNKNOWN, FloatType, IntegerType, MemRefType, TensorType
from mlir_analysis.reader.spans import op_span, operand_spans, value_span
from mlir_analysis.reduction.program import Program, ends_block
from mlir_analysis.reduction.signatures import Signature, Typed, signature_of


class Repair(Enum):
    """What takes the place of a value whose definition is cut out."""

    # An argument of the function, which also returns what lost its last use: a compiler would
    # drop that as dead.
    SLICE = auto()
    ARGUMENT = auto()
    STAND_IN = auto()  # An operand of the same type, or else a new op with no operands.


@dataclass
class Hole:
    """A stretch of text that goes, with the values that it defined."""

    span: Span
    lost: Sequence[Value] = ()


@dataclass
class Cut:
    holes: list[Hole] = field(default_factory=list)
    gone: set[Op] = field(default_factory=set)
    forwarded: dict[Value, Value] = field(default_factory=dict)  # To the value that it stood for.
    moved: list[Value] = field(default_factory=list)  # Those that a wider scope now sees.

    def drop(self, op: Op) -> None:
        self.holes.append(Hole(op_span(op), op.results))
        self.gone.update(op.walk())


def without_ops(program: Program, ops: Iterable[Op]) -> Cut:
    """An op stays if what remains needs its symbol, or a result whose type we can't state."""
    roots = {inner: op for op in ops for inner in op.walk()}
    pending = [op for op in program.ops if op not in roots]
    while pending:
        user = pending.pop()
        untyped = (value.op for value in user.operands if value.type is UNKNOWN)
        for needed in (*untyped, *program.symbols_needed_by(user)):
            if needed is not None and needed in roots:
                for inner in roots[needed].walk():
                    del roots[inner]
                    pending.append(inner)
    cut = Cut()
    for op in dict.fromkeys(roots.values()):
        cut.drop(op)
    return cut


def flattened(region: Region) -> Cut:
    """The ops of a region of one block, in place of the op that holds it."""
    holder, block = region.op, region.blocks[0]
    assert holder is not None
    body = [op for op in block.ops if op.length and not ends_block(op)]
    start, end = op_span(holder)
    cut = Cut(gone=set(holder.walk()) - {inner for op in body for inner in op.walk()})
    cut.moved = [value for op in body for value in op.results]
    yielded = block.last.operands if block.last and block.last in cut.gone else []
    # A terminator may have operands of its own, such as a condition, before those that it yields.
    pairs = zip(reversed(holder.results), reversed(yielded), strict=False)
    cut.forwarded = {result: value for result, value in pairs if result.type == value.type}
    first, last = (body[0].start, op_span(body[-1]).end) if body else (end, end)
    cut.holes = [Hole(Span(start, first), [*block.args, *holder.results]), Hole(Span(last, end))]
    return cut


def straightened(region: Region) -> Cut | None:
    """The ops of all blocks in one, with no branches."""
    lasts = [block.last for block in region.blocks if block.last and block.last.length]
    exit_ = next((op for op in reversed(lasts) if not op.template.successors), None)
    if exit_ is None:
        return None
    cut = Cut()
    for block in region.blocks[1:]:
        assert block.label is not None
        cut.holes.append(Hole(op_span(block.label), block.args))
    for op in lasts:
        if op is not exit_:
            cut.drop(op)
    if exit_ is not lasts[-1]:
        # What follows the exit would be unreachable in one block.
        assert exit_.block is not None
        for block in region.blocks[region.blocks.index(exit_.block) + 1 :]:
            for op in block.ops:
                if op not in cut.gone:
                    cut.drop(op)
    return cut


def without_blocks(blocks: Iterable[Block]) -> Cut:
    cut = Cut()
    for block in blocks:
        assert block.label is not None
        cut.holes.append(Hole(op_span(block.label), block.args))
        for op in block.ops:
            cut.drop(op)
    return cut


def mended(program: Program, cut: Cut, repair: Repair) -> str | None:
    """The text after the cut. None if a value that is still used has no type that we know."""
    return _Mender(program, cut, repair).text() if cut.holes else None


class _Mender:
    def __init__(self, program: Program, cut: Cut, repair: Repair) -> None:
        self._program, self._cut, self._repair = program, cut, repair
        self._fresh = program.fresh_names()
        self._holes = {value: hole for hole in cut.holes for value in hole.lost}
        self._names: dict[Value, str] = {}
        self._stand_ins: dict[Span, list[str]] = defaultdict(list)
        self._signatures: dict[Op, Signature | None] = {}
        self._arguments: dict[Op, list[Typed]] = defaultdict(list)
        self._edits: list[TextEdit] = []
        self._is_possible = True

    def text(self) -> str | None:
        text, cut = self._program.text, self._cut
        for value in cut.moved:
            self._avoid_clash(value)
        exits = self._return_what_is_left() if self._repair is Repair.SLICE else set()
        changed = [*self._holes, *cut.moved]
        for user in dict.fromkeys(user for value in changed for user in value.users):
            if user not in cut.gone and user not in exits:
                for span, value in zip(operand_spans(text, user), user.operands, strict=False):
                    if (name := self._name_of(value)) != value.name:
                        self._edits.append(TextEdit(*span, name))
        for function, added in self._arguments.items():
            signature = self._signatures[function]
            assert signature is not None
            self._edits += signature.with_parameters((), added)
        self._edits += map(self._filled, cut.holes)
        return apply_edits(text, self._edits) if self._is_possible else None

    def _filled(self, hole: Hole) -> TextEdit:
        """A hole that has a line to itself takes the line along."""
        text, (start, end) = self._program.text, hole.span
        line_start, line_end = text.rfind("\n", 0, start) + 1, text.find("\n", end) + 1
        filling = "".join(f"{statement}\n" for statement in self._stand_ins[hole.span])
        if line_end and not (text[line_start:start].strip() or text[end:line_end].strip()):
            return TextEdit(line_start, line_end, filling)
        return TextEdit(start, end, filling)

    def _avoid_clash(self, value: Value) -> None:
        span = value_span(self._program.text, value)
        if span and value not in self._names and not self._program.has_own_name(value):
            name, old = next(self._fresh), base_name(value)
            self._edits.append(TextEdit(*span, name))
            self._names.update({v: name + v.name.removeprefix(old) for v in result_group(value)})

    def _name_of(self, value: Value) -> str:
        """What a remaining use calls the value. This makes its replacement, if it needs one."""
        while (source := self._source_of(value)) is not None:
            value = source
        if value in self._holes and value not in self._names:
            self._is_possible &= value.type is not UNKNOWN
            can_keep = self._program.has_own_name(value) and "#" not in value.name
            name = self._names[value] = value.name if can_keep else next(self._fresh)
            signature = self._open_signature(value) if self._repair is not Repair.STAND_IN else None
            if signature is not None:
                self._arguments[signature.function].append(Typed(name, str(value.type)))
            else:
                self._stand_ins[self._holes[value].span].append(f"{name} = {self._stand_in(value)}")
        return self._names.get(value, value.name)

    def _source_of(self, value: Value) -> Value | None:
        if value in self._cut.forwarded:
            return self._cut.forwarded[value]
        owner = value.owner
        if self._repair is not Repair.STAND_IN or value not in self._holes or owner is None:
            return None
        # In a graph region, an operand that comes later may depend on the value itself.
        earlier = (v for v in owner.operands if v.owner and v.owner.start < owner.start)
        return next((each for each in earlier if each.type == value.type), None)

    def _stand_in(self, value: Value) -> str:
        """The plainest op of a dialect that the file has, so that it causes no error of its own."""
        type_, text = value.type, self._program.text
        if (type_ is INDEX or isinstance(type_, IntegerType | FloatType)) and "arith." in text:
            return f"arith.constant {'1.0' if isinstance(type_, FloatType) else '1'} : {type_}"
        if isinstance(type_, TensorType) and type_.is_static and "tensor." in text:
            return f"tensor.empty() : {type_}"
        if isinstance(type_, MemRefType) and type_.is_static and type_.layout is None:
            return f"memref.alloc() : {type_}"
        return f"builtin.unrealized_conversion_cast to {type_}"

    def _open_signature(self, value: Value) -> Signature | None:
        """That of the function around the value, unless a remaining op relies on it."""
        holder = value.block.parent if value.block else None
        while holder is not None:
            if holder not in self._signatures:
                self._signatures[holder] = signature_of(self._program, holder)
            if self._signatures[holder] is not None:
                users = [holder, *self._program.symbol_users.get(holder, ())]
                is_open = [op for op in users if op not in self._cut.gone] == [holder]
                return self._signatures[holder] if is_open else None
            holder = None if holder.has(Trait.ISOLATED) else holder.parent
        return None

    def _return_what_is_left(self) -> set[Op]:
        """Make each function return what lost its last use, instead of what is cut out."""
        gone = self._cut.gone
        used = dict.fromkeys(v for op in self._program.ops if op in gone for v in op.operands)
        orphans = [v for v in used if v.op and v.op not in gone and gone.issuperset(v.users)]
        results: dict[Op, list[Value]] = {}
        for value in (*orphans, *self._holes):
            signature = self._open_signature(value)
            exit_ = signature and signature.exit
            if signature and exit_ and exit_ not in gone and value.block is exit_.block:
                kept = results.setdefault(signature.function, list(exit_.operands))
                if value not in self._holes:
                    kept.append(value)
                elif value not in self._cut.forwarded and exit_ in value.users:
                    kept[:] = [each for each in kept if each is not value]
        exits = set()
        for function, values in results.items():
            signature = self._signatures[function]
            assert signature is not None and signature.exit is not None
            if values != signature.exit.operands and UNKNOWN not in [v.type for v in values]:
                typed = [Typed(self._name_of(value), str(value.type)) for value in values]
                self._edits += signature.with_results(typed)
                exits.add(signature.exit)
        return exits
