"""Prints IR in custom form, keeping names, unknown ops and attributes."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import NamedTuple

from mlir_analysis.assembly.declaration import Declaration
from mlir_analysis.assembly.format import compile_format
from mlir_analysis.assembly.imported import UNREAD
from mlir_analysis.assembly.naming import assign_names
from mlir_analysis.cancellation import checkpoint
from mlir_analysis.ir.attributes import UNIT, ArrayAttr, DictAttr, quote, show_name
from mlir_analysis.ir.base import Attribute
from mlir_analysis.ir.core import Block, Op, Region, Value
from mlir_analysis.ir.definition import Trait
from mlir_analysis.ir.template import PROPERTIES, Template
from mlir_analysis.ir.types import FunctionType, Type
from mlir_analysis.syntax.masking import REGION, STRING, reveal

# By the op's name and its parent's: a dialect's prefix is optional only directly inside its ops.
_SHORT_NAMES = {
    ("builtin.module", "builtin.module"): "module",
    ("func.return", "func.func"): "return",
    ("func.call", "func.func"): "call",
}
_OPAQUE_PART = re.compile(rf"(%|{REGION}|{STRING}|\s+)")


class Spelling(NamedTuple):
    """How another release writes an op."""

    name: str
    print: Callable[[Printer, Op], None] | None = None  # By default, as the op is declared.
    before_dictionary: str = ""
    shown: tuple[str, ...] = ()  # The attributes that `before_dictionary` states.
    names_results: bool = True


Spellings = Callable[[Op], Spelling | None]


class Printer:
    """`word` spaces its text from what came before, except where punctuation makes that ugly."""

    def __init__(
        self,
        root: Op,
        aliases: Mapping[Attribute, str] | None = None,
        taken: Collection[str] = (),
        spellings: Spellings = lambda _: None,
    ) -> None:
        self._spellings = spellings
        self._aliases = aliases or {}
        self._names = assign_names(root, taken)
        self._labels: dict[Block, str] = {}
        self._parts: list[str] = []
        self._depth = 0
        self._glued = True

    def text(self) -> str:
        return "".join(self._parts)

    def glue(self) -> None:
        self._glued = True

    def word(self, text: str) -> None:
        if text:
            if not self._glued and text[0] not in ",)]>":
                self._parts.append(" ")
            self._parts.append(text)
            self._glued = text[-1] in "([<"

    def newline(self, outdent: int = 0) -> None:
        self._parts.append("\n" + "  " * (self._depth - outdent))
        self._glued = True

    def name(self, value: Value) -> str:
        return self._names.get(value, value.name)

    def alias(self, value: Value, same: Value) -> None:
        """From here on, print a value by the name of another."""
        self._names[value] = self.name(same)

    def names(self, values: Iterable[Value]) -> str:
        return ", ".join(map(self.name, values))

    def label(self, block: Block) -> str:
        return self._labels.get(block, block.name)

    def text_of(self, attribute: Attribute) -> str:
        """A type or attribute, by its alias if it has one."""
        if not self._aliases:
            return attribute.text
        items = attribute.items if isinstance(attribute, ArrayAttr) else ()
        if attribute not in self._aliases and any(item in self._aliases for item in items):
            return f"[{self.texts_of(items)}]"
        return self._aliases.get(attribute, attribute.text)

    def texts_of(self, attributes: Iterable[Attribute]) -> str:
        return ", ".join(map(self.text_of, attributes))

    def values(self, values: Iterable[Value]) -> None:
        self.word(self.names(values))

    def types(self, types: Iterable[Type]) -> None:
        self.word(self.texts_of(types))

    def typed_values(self, values: Sequence[Value]) -> None:
        """`%a, %b : i32, f32`, or nothing."""
        if values:
            self.word(f"{self.names(values)} : {self.texts_of(v.type for v in values)}")

    def arrow_types(self, types: Sequence[Type], always: bool = False) -> None:
        if len(types) == 1 and not isinstance(types[0], FunctionType):
            self.word(f"-> {self.text_of(types[0])}")
        elif types or always:
            self.word(f"-> ({self.texts_of(types)})")

    def function_type(self, inputs: Iterable[Type], results: Sequence[Type]) -> None:
        self.word(f"({self.texts_of(inputs)})")
        self.arrow_types(results, always=True)

    def dictionary(self, entries: Mapping[str, Attribute]) -> str:
        shown = (
            show_name(key) + ("" if value == UNIT else f" = {self.text_of(value)}")
            for key, value in sorted(entries.items())
        )
        return f"{{{', '.join(shown)}}}"

    def attr_dict(self, op: Op, shown: Collection[str] = (), keyword: bool = False) -> None:
        """The attributes that aren't in `shown` and don't have their default value."""
        if spelling := self._spellings(op):
            self.word(spelling.before_dictionary)
            shown = (*shown, *spelling.shown)
        kinds = op.definition.attrs if isinstance(op.definition, Declaration) else {}
        entries = {
            key: value
            for key, value in op.attrs.items()
            if key not in shown and not (key in kinds and kinds[key].default == value)
        }
        if entries:
            self.word("attributes " * keyword + self.dictionary(entries))

    def region(self, region: Region, named_args: int | None = None, elide: bool = True) -> None:
        """`named_args` counts the entry block's arguments that the op's own text has named."""
        self.word("{")
        self._depth += 1
        self._name_blocks(region)
        owner = region.op
        implied = owner.definition.terminator if owner and len(region.blocks) == 1 else None
        last = region.blocks[0].last if implied else None
        if owner and owner.has(Trait.IMPORTED) and last and last.template.text:
            implied = None  # It was written out, and the op's own parser may need that.
        for index, block in enumerate(region.blocks):
            args = block.args if index else block.args[named_args or 0 :]
            is_bare = block.first is None and named_args is None and not implied
            if index or args or (is_bare and owner and not owner.has(Trait.SYMBOL_TABLE)):
                self.newline(outdent=1)
                listed = ", ".join(f"{self.name(a)}: {self.text_of(a.type)}" for a in args)
                self.word(self.label(block) + (f"({listed}):" if args else ":"))
            ops = block.ops
            if elide and ops and ops[-1].name == implied and _says_nothing(ops[-1]):
                ops.pop()
            self.statements(ops)
        self._depth -= 1
        self.newline()
        self.word("}")

    def statements(self, ops: Iterable[Op]) -> None:
        checkpoint()
        for op in ops:
            if self._parts:
                self.newline()
            self.op(op)

    def op(self, op: Op, named: bool = True) -> None:
        spelling = self._spellings(op)
        if op.results and named and (spelling is None or spelling.names_results):
            self.word(f"{self._result_names(op)} =")
        declaration, template = op.definition, op.template
        if isinstance(declaration, Declaration) and not op.has(Trait.IMPORTED):
            around = "builtin.module" if (parent := op.parent) is None else parent.kind
            self.word(spelling.name if spelling else _SHORT_NAMES.get((op.name, around), op.name))
            print_ = (spelling and spelling.print) or declaration.print
            (print_ or compile_format(declaration, declaration.format).print)(self, op)
        elif template.generic:
            self._generic(op)
        else:
            self._verbatim(op, template)
            return
        if template.location is not None:
            alias = self._aliases.get(template.location)
            self.word(f"loc({alias})" if alias else template.location.text)

    def _result_names(self, op: Op) -> str:
        counts: dict[str, int] = {}
        for value in op.results:
            base = self.name(value).partition("#")[0]
            counts[base] = counts.get(base, 0) + 1
        return ", ".join(base if n == 1 else f"{base}:{n}" for base, n in counts.items())

    def _name_blocks(self, region: Region) -> None:
        taken = {block.name for block in region.blocks}
        free = (name for n in range(2 * len(region.blocks)) if (name := f"^bb{n}") not in taken)
        self._labels.update({block: block.name or next(free) for block in region.blocks})

    def _generic(self, op: Op) -> None:
        self.word(f"{quote(op.name)}({self.names(op.operands)})")
        if op.successors:
            self.glue()
            self.word(f"[{', '.join(map(self.label, op.successors))}]")
        if PROPERTIES in op.attrs:
            self.word(f"<{op.attrs[PROPERTIES]}>")
        for index, region in enumerate(op.regions):
            self.word("," if index else "(")
            self.region(region)
        self.word(")" * bool(op.regions))
        properties = op.attrs.get(PROPERTIES)
        is_merged = op.has(Trait.IMPORTED)  # Its properties are among its attributes too.
        merged = properties.entries if is_merged and isinstance(properties, DictAttr) else {}
        self.attr_dict(op, [PROPERTIES, UNREAD, *merged])
        self.word(":")
        self.function_type((v.type for v in op.operands), [v.type for v in op.results])

    def _verbatim(self, op: Op, template: Template) -> None:
        """An unknown or imported op: its own text, with today's names and regions."""
        values = dict(zip(template.operand_slots, op.operands, strict=True))
        paired = zip(template.regions, op.regions, strict=True)
        written = [(shape, region) for shape, region in paired if shape.text is not None]
        for shape, region in written:
            slots = (argument.slot for argument in shape.args or ())
            values.update(zip(slots, region.blocks[0].args, strict=False))
        regions = iter(written)
        slot = template.text.count("%", 0, template.name_offset)
        text = template.text[template.name_offset : template.split].rstrip()
        if template.undotted and op.has(Trait.IMPORTED):  # A pass may have moved it.
            text = op.name + text[template.name_end - template.name_offset :]
        for part in _OPAQUE_PART.split(text):
            if part == "%":
                self.word(self.name(values[slot]) if slot in values else template.names[slot])
                slot += 1
            elif part == REGION:
                shape, region = next(regions)
                self.region(region, len(shape.args or ()) if shape.args or not op.kind else None)
            elif part.isspace():
                self._parts.append(" ")
            else:
                self.word(reveal(part))
            self._glued |= bool(part)
        self._glued = False


def _says_nothing(terminator: Op) -> bool:
    is_empty = all(b.first is None for r in terminator.regions for b in r.blocks)
    return is_empty and not terminator.operands and not terminator.attrs


def print_op(
    op: Op, aliases: Mapping[Attribute, str] | None = None, spellings: Spellings = lambda _: None
) -> str:
    printer = Printer(op, aliases, spellings=spellings)
    printer.op(op)
    return printer.text()
