"""Parses each shape of statement once."""

from dataclasses import replace
from weakref import WeakKeyDictionary

from mlir_analysis.assembly.attribute_reader import Aliases, remember
from mlir_analysis.assembly.statement import parse_statement
from mlir_analysis.errors import describe_fault
from mlir_analysis.ir.registry import BUILT_IN, Registry
from mlir_analysis.ir.template import Problem, Template, opaque_definition
from mlir_analysis.syntax.masking import REGION

# With its aliases' definitions, a statement means the same wherever the same ops are known.
_by_registry: WeakKeyDictionary[Registry, dict[str, Template]] = WeakKeyDictionary()


class Templates:
    """The shapes met in one section, where aliases have one meaning."""

    def __init__(self, aliases: Aliases, registry: Registry = BUILT_IN) -> None:
        self.aliases = aliases
        self.registry = registry
        self._shared = _by_registry.setdefault(registry, {})
        self.known: dict[str, Template] = {}
        self._foreign: dict[str, Template] = {}

    def get(self, masked: str) -> Template:
        if found := self.known.get(masked):
            return found
        if (key := self.aliases.with_definitions(masked)) is None:
            found = self.parse(masked)
        elif (found := self._shared.get(key)) is None:
            remember(self._shared, key, found := self.parse(masked))
        remember(self.known, masked, found)
        return found

    def foreign(self, masked: str, dialect: str) -> Template:
        """A statement inside an op whose dialect needs no prefix there. Empty if it is unknown."""
        found = self._foreign.get(key := f"{dialect} {masked}")
        if found is None:
            remember(self._foreign, key, found := self.parse(masked, dialect))
        return found

    def parse(self, masked: str, default_dialect: str | None = None) -> Template:
        try:
            return parse_statement(masked, self.aliases, default_dialect, self.registry)
        except Exception as fault:
            return self._contain(masked, fault)

    def with_quoted_names(self, template: Template, parts: list[str]) -> Template:
        """Read it again with the names inside dialects' types and attributes left in."""
        kept = {2 * slot + 1 for slot in template.quoted_slots}
        text = "".join("%" if i % 2 and i not in kept else part for i, part in enumerate(parts))
        return replace(self.get(text), text=template.text)

    def _contain(self, masked: str, fault: Exception) -> Template:
        """A fault of ours costs one statement, whose results and regions are still read."""
        results, equals, rest = masked.partition("=") if masked[:1] == "%" else ("", "", masked)
        skeleton = "".join(c if c in ("%", REGION) else " " for c in rest[2:])
        found = parse_statement(f"{results}{equals}??{skeleton}", self.aliases)
        found.definition = opaque_definition("")
        found.problems = (Problem("internal-error", describe_fault(fault)),)
        return found
