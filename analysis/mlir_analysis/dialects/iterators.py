"""The `indexing_maps` and `iterator_types` that linalg ops and `vector.contract` share."""

from collections.abc import Iterable
from functools import lru_cache

from mlir_analysis.assembly.kinds import Kind
from mlir_analysis.ir.affine import AffineMap
from mlir_analysis.ir.attributes import ArrayAttr, StringAttr
from mlir_analysis.ir.base import Attribute, DialectAttr

PARALLEL, REDUCTION = "parallel", "reduction"


def enum_case(attribute: Attribute | None) -> str:
    """The `x` of `#dialect.name<x>` or of `"x"`; else empty."""
    if isinstance(attribute, DialectAttr):
        return (attribute.body or "").strip()
    return attribute.value if isinstance(attribute, StringAttr) else ""


@lru_cache(maxsize=1024)
def iterators_in(attribute: Attribute) -> tuple[str, ...]:
    return tuple(map(enum_case, attribute.items)) if isinstance(attribute, ArrayAttr) else ("",)


@lru_cache(maxsize=4096)
def maps_in(attribute: Attribute) -> tuple[AffineMap, ...]:
    items = attribute.items if isinstance(attribute, ArrayAttr) else ()
    return tuple(item for item in items if isinstance(item, AffineMap))


def iterator_enums(dialect: str, iterators: Iterable[str]) -> ArrayAttr:
    """As the generic form writes them, and as we store them."""
    return ArrayAttr(DialectAttr(f"#{dialect}.iterator_type", name) for name in iterators)


def iterator_strings(attribute: Attribute) -> ArrayAttr:
    """As the custom form writes them."""
    return ArrayAttr(map(StringAttr, iterators_in(attribute)))


def store_iterators(dialect: str, attrs: dict[str, Attribute]) -> None:
    written = attrs.get("iterator_types")
    if written is not None and ITERATORS.holds(written):
        attrs["iterator_types"] = iterator_enums(dialect, iterators_in(written))


MAPS = Kind(
    "an array of affine maps",
    lambda a: isinstance(a, ArrayAttr) and len(maps_in(a)) == len(a.items),
)
ITERATORS = Kind(
    'an array of "parallel" and "reduction"',
    lambda a: set(iterators_in(a)) <= {PARALLEL, REDUCTION},
)
