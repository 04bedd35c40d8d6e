"""One independent piece of a file: a `// -----` chunk, or one dump of a log."""

from __future__ import annotations

import re
from collections.abc import Iterable

from mlir_analysis.assembly.attribute_reader import Aliases
from mlir_analysis.errors import ParseError, describe_fault
from mlir_analysis.ir.attributes import SymbolRefAttr
from mlir_analysis.ir.base import Attribute
from mlir_analysis.ir.core import Op, Region
from mlir_analysis.ir.definition import Trait
from mlir_analysis.ir.interfaces import symbol_name
from mlir_analysis.ir.registry import Registry, lookup
from mlir_analysis.ir.template import ALIAS, ELIDED, RegionShape, Template
from mlir_analysis.reader.linker import Linker, adopt_type
from mlir_analysis.reader.spans import op_span
from mlir_analysis.reader.templates import Templates
from mlir_analysis.syntax.masking import STRING, clean
from mlir_analysis.syntax.scanner import RegionText, scan
from mlir_analysis.syntax.sections import SectionText
from mlir_analysis.syntax.tokens import SUFFIX_NAME

_ALIAS_HEAD = re.compile(rf"([#!]{SUFFIX_NAME})\s*=")
_HEAD_OR_STRING = re.compile(rf"(?<!\S){_ALIAS_HEAD.pattern}|{STRING}")


class Section:
    """`root` is an implied module over the section's statements, alias definitions included.

    If it is read `lazily`, its functions have only their headers until `read_body` is called.
    """

    def __init__(
        self, text: str, place: SectionText, registry: Registry, lazily: bool = False
    ) -> None:
        self.registry = registry
        self.dump, self.in_log, self.is_whole = place.dump, place.in_log, place.is_whole
        self.marker_offset = place.marker - place.start  # Relative to `root`.
        self.refusal: ParseError | None = None  # Why it was not read; its offset is relative too.
        self._symbols: dict[Op, dict[str, Op]] = {}
        self._hiding: dict[Op, bool] = {}
        if place.refusal:
            self.refusal = ParseError(place.refusal)
        try:
            self._read(clean(text[place.start : place.end]), lazily)
        except Exception as fault:
            self._read("")
            self.balanced = False
            ours = ParseError(describe_fault(fault), code="internal-error")
            self.refusal = fault if isinstance(fault, ParseError) else ours
        self.root.offset = place.start
        self.root.length = self.region.length = place.end - place.start

    def _read(
        self, cleaned: str, lazily: bool = False, texts: dict[str, str] | None = None
    ) -> None:
        """`texts` are those of the aliases, if they are known already."""
        module, shape = lookup("builtin.module"), RegionShape(0, None)
        assert module is not None
        self.root = Op(module)
        self.root.template = Template(module, "", regions=(shape,))
        found, body = scan(cleaned), RegionText(0)
        body.statements, self.balanced = found.statements, found.balanced
        aliases = (cleaned[s.start : s.end] for s in body.statements if cleaned[s.start] in "#!")
        self.templates = Templates(Aliases(texts or alias_texts(aliases)), self.registry)
        self.functions: dict[Op, None] = {}  # In no particular order.
        linker = Linker(cleaned, self.templates, defers_bodies=lazily and self.balanced)
        linker.link_region(self.root, self.root.add_region(), shape, body, [], 0)
        if linker.has_cut and texts is None:
            # An alias may share its line with an op, which only reading that op shows.
            written = alias_texts(cleaned[slice(*op_span(op))] for op in self.alias_ops())
            if not written.items() <= self.aliases.texts.items():
                return self._read(cleaned, lazily, self.aliases.texts | written)
        self._adopt(linker)
        # Each with the text that its offsets refer to, which is freed with the last of them.
        self.headers = {header.op: (header, cleaned) for header in linker.headers}

    def read_body(self, function: Op) -> list[Op]:
        """Returns the function and those nested in it, or nothing if it was read before."""
        if function not in self.headers:
            return []
        header, cleaned = self.headers[function]
        linker = Linker(cleaned, self.templates)
        linker.link_body(header)
        self._adopt(linker)
        del self.headers[function]  # Only now, so that a fault can't leave a gap.
        return linker.functions

    def _adopt(self, linker: Linker) -> None:
        for value in linker.untyped:
            adopt_type(value)
        self.functions.update(dict.fromkeys(linker.functions))

    @property
    def aliases(self) -> Aliases:
        return self.templates.aliases

    @property
    def region(self) -> Region:
        return self.root.regions[0]

    def alias_ops(self) -> list[Op]:
        return [op for block in self.region.blocks for op in block.ops if op.name == ALIAS]

    def alias_names(self) -> dict[Attribute, str]:
        """The first alias for each value, for printing."""
        values = ((self.aliases.value(name), name) for name in reversed(self.aliases.texts))
        return {value: name for value, name in values if value is not None}

    def symbols_in(self, table: Op) -> dict[str, Op]:
        """The first op of each name directly inside an op."""
        if table not in self._symbols:
            ops = [op for region in table.regions for block in region.blocks for op in block.ops]
            self._symbols[table] = {name: op for op in reversed(ops) if (name := symbol_name(op))}
        return self._symbols[table]

    def may_hide_symbols(self, table: Op) -> bool:
        """Whether a statement that we can't read might define any name."""
        if table not in self._hiding:
            self._hiding[table] = any(
                op.name == ELIDED or (op.template.broken and not symbol_name(op))
                for op in table.body.ops
            )
        return self._hiding[table]

    def forget_symbols(self) -> None:
        self._hiding.clear()
        self._symbols.clear()

    def resolve(self, reference: SymbolRefAttr, user: Op) -> Op | None:
        """An op that we don't know may be a symbol table, so it is searched and then passed."""
        for table in user.ancestors():
            is_table = table.has(Trait.SYMBOL_TABLE)
            if is_table or not (table.kind or table.has(Trait.FUNCTION)):
                found: Op | None = table
                for name in reference.path:
                    found = found and self.symbols_in(found).get(name)
                if found is not None or is_table:
                    return found
        return None


def alias_texts(definitions: Iterable[str]) -> dict[str, str]:
    """One statement may hold several, where they share a line."""
    texts = {}
    for text in filter(_ALIAS_HEAD.match, definitions):
        heads = [match for match in _HEAD_OR_STRING.finditer(text) if match[1]]
        for head, end in zip(heads, [*(h.start() for h in heads[1:]), len(text)], strict=True):
            texts[head[1]] = text[head.end() : end].strip()
    return texts
