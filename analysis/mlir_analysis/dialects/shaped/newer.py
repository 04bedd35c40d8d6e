"""Spellings of attributes after MLIR 22. `dialects/releases.py` prints them."""

from mlir_analysis.assembly.format import Element, directive
from mlir_analysis.assembly.parser import Parser
from mlir_analysis.ir.types import I64


@directive("spelt_out")
def _spelt_out(*names: str) -> Element:
    """Any of these attributes, as `name = value` or `name(value)`, or inside `<{...}>`."""

    def parse(p: Parser) -> None:
        while p.word in names and p.peek() in ("=", "("):
            name, opener = p.advance(), p.advance()
            p.attrs[name] = p.attribute(I64 if p.word[:1].isdigit() else None)
            if opener == "(":
                p.expect(")")
        if p.accept("<"):
            p.attrs.update(p.dictionary())
            p.expect(">")

    return Element(parse, lambda out, op: None)
