"""Whether two types are different, given that a dialect may spell one type in several ways."""

import re

from mlir_analysis.ir.registry import Registry
from mlir_analysis.ir.types import UNKNOWN, DialectType, ShapedType, Type

_SCALAR = re.compile(r"(?:\b|(?<=[\d?]x))[su]?([if]\d+)\b")


def surely_differ(a: Type, b: Type, registry: Registry) -> bool:
    if a is b or UNKNOWN in (a, b):
        return False
    if isinstance(a, DialectType) and isinstance(b, DialectType):
        return _dialect_types_differ(a, b, registry)
    for each in (a, b):
        if isinstance(each, DialectType):
            return "." in each.name  # Otherwise it may be an alias that we couldn't read.
    if isinstance(a, ShapedType) and isinstance(b, ShapedType) and not (a.exact and b.exact):
        outlines = [(type(each), each.ranked, each.shape) for each in (a, b)]
        return outlines[0] != outlines[1] or surely_differ(a.element, b.element, registry)
    return type(a) is not type(b) or (a.exact and b.exact)


def _dialect_types_differ(a: DialectType, b: DialectType, registry: Registry) -> bool:
    """Only an import shows that two names are two types."""
    if a.name != b.name:
        return all(registry.type_interfaces(each.name) is not None for each in (a, b))
    if "." not in a.name or not registry.has_imported(a.name[1:].partition(".")[0]):
        return False
    # Texts that differ only in their scalar types, as `<4xi32>` and `<4xf32>` do.
    first, second = (_SCALAR.split(each.body or "") for each in (a, b))
    return first[::2] == second[::2] and first[1::2] != second[1::2]
