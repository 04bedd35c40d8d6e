"""The `ub` dialect's poison, which vectorization uses as padding. Its other ops are opaque."""

from mlir_analysis.assembly.declaration import define
from mlir_analysis.assembly.format import parse_with
from mlir_analysis.assembly.parser import Parser
from mlir_analysis.errors import Unmodelled
from mlir_analysis.ir.definition import Trait
from mlir_analysis.ir.types import TensorType

_FORMAT = "@attrs : type($result)"


def _refuse_tensors(p: Parser) -> None:
    """Bufferization knows nothing of the op."""
    if any(isinstance(type_, TensorType) for types in p.types.values() for type_ in types):
        raise Unmodelled


def _parse(p: Parser) -> None:
    if p.word != ":":  # Another dialect's kind of poison.
        raise Unmodelled
    parse_with(p, "ub.poison", _FORMAT)
    _refuse_tensors(p)


def _drop_default(p: Parser) -> None:
    if str(p.attrs.pop("value", "#ub.poison")) != "#ub.poison":
        raise Unmodelled
    _refuse_tensors(p)


define(
    "ub.poison",
    "A value that may be anything, and that nothing may depend on.",
    results="result",
    format=_FORMAT,
    parse=_parse,
    normalize=_drop_default,
    traits=Trait.PURE,
)
