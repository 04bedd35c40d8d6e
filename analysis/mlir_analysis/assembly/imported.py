"""What the reader, printer and checker ask of an op that comes from a dialect file."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass

from mlir_analysis.assembly.declaration import Declaration
from mlir_analysis.assembly.parser import Parser
from mlir_analysis.ir.template import Slot, Template
from mlir_analysis.ir.types import FunctionType

# An op with text that only its C++ can read keeps all its text in this attribute. No pass can then
# take two such ops for equal because the difference went unread.
UNREAD = "<unread>"


@dataclass(eq=False, kw_only=True)
class Imported(Declaration, ABC):
    """It reads itself, and has the trait OPAQUE in a statement that it could read only in part."""

    default_dialect: str = ""  # Whose ops may drop their prefix directly inside this one.

    @abstractmethod
    def read_custom(self, parser: Parser, template: Template) -> Template:
        """The parser stands just after the op's name."""

    @abstractmethod
    def read_generic(
        self, parser: Parser, template: Template, slots: list[Slot], signature: FunctionType
    ) -> Template:
        """The parser has read the whole statement."""
