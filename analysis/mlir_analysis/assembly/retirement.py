"""Ops that a release removed, and that have no equal among today's."""

from mlir_analysis.assembly.declaration import Declaration, old_spelling
from mlir_analysis.assembly.format import compile_format
from mlir_analysis.assembly.parser import Parser
from mlir_analysis.ir.registry import lookup


def retire(name: str, removed_in: int, advice: str) -> None:
    """Read a declared op as outdated, with no fix, unless an earlier `old_spelling` takes it."""
    declaration = lookup(name)
    assert isinstance(declaration, Declaration)
    own_parse = declaration.parse

    def parse(parser: Parser) -> None:
        (own_parse or compile_format(declaration, declaration.format).parse)(parser)
        parser.rewrites = None

    declaration.parse = lambda parser: parser.fail(f"`{name}` is no longer an op")
    old_spelling(name, name, removed_in, parse, advice)
