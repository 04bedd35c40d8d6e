"""Answers `isa<Class>` for types and attributes: True, False, or None where only C++ can tell.

A class is a builtin one's name, a dialect's `!d.name` or `#d.name`, or a lone `!` or `#` for some
class of a dialect whose spelling is unknown.
"""

from collections.abc import Callable

from mlir_analysis.ir import attributes as attrs
from mlir_analysis.ir import types as ty
from mlir_analysis.ir.affine import AffineMap, IntegerSet
from mlir_analysis.ir.base import Attribute, DialectAttr
from mlir_analysis.ir.registry import Registry

Test = Callable[[Attribute], bool | None]


def _instance(kind: type, **fields: object) -> Test:
    return lambda a: isinstance(a, kind) and all(getattr(a, k) == v for k, v in fields.items())


def _vector(scalable: bool) -> Test:
    return lambda t: isinstance(t, ty.VectorType) and any(t.scalable) == scalable


def _dense(*elements: type) -> Test:
    def test(a: Attribute) -> bool:
        return isinstance(a, attrs.DenseElementsAttr) and isinstance(a.type.element, elements)

    return test


def _float_class(name: str) -> str:
    if name in ("bf16", "tf32"):
        return "BFloat16Type" if name == "bf16" else "FloatTF32Type"
    return f"Float{name[1:]}Type"


BUILTIN_CLASSES: dict[str, Test] = {
    "Type": _instance(ty.Type),
    "IntegerType": _instance(ty.IntegerType),
    "IndexType": lambda t: t is ty.INDEX,
    "NoneType": lambda t: t is ty.NONE,
    "FloatType": _instance(ty.FloatType),
    "ComplexType": _instance(ty.ComplexType),
    "TupleType": _instance(ty.TupleType),
    "FunctionType": _instance(ty.FunctionType),
    "ShapedType": _instance(ty.ShapedType),
    "TensorType": _instance(ty.TensorType),
    "RankedTensorType": _instance(ty.TensorType, ranked=True),
    "UnrankedTensorType": _instance(ty.TensorType, ranked=False),
    "BaseMemRefType": _instance(ty.MemRefType),
    "MemRefType": _instance(ty.MemRefType, ranked=True),
    "UnrankedMemRefType": _instance(ty.MemRefType, ranked=False),
    "VectorType": _instance(ty.VectorType),
    "ValueSemantics": lambda t: isinstance(t, ty.TensorType | ty.VectorType),  # A trait.
    "FixedVectorType": _vector(scalable=False),
    "ScalableVectorType": _vector(scalable=True),
    **{_float_class(name): _instance(ty.FloatType, text=name) for name in ty.FLOAT_WIDTHS},
    "Attribute": lambda _: True,
    "TypeAttr": _instance(ty.Type),
    "UnitAttr": lambda a: a == attrs.UNIT,
    "IntegerAttr": _instance(attrs.IntegerAttr),
    "BoolAttr": _instance(attrs.IntegerAttr, type=ty.I1),
    "FloatAttr": _instance(attrs.FloatAttr),
    "StringAttr": _instance(attrs.StringAttr),
    "ArrayAttr": _instance(attrs.ArrayAttr),
    "DictionaryAttr": _instance(attrs.DictAttr),
    "SymbolRefAttr": _instance(attrs.SymbolRefAttr),
    "FlatSymbolRefAttr": lambda a: isinstance(a, attrs.SymbolRefAttr) and len(a.path) == 1,
    "AffineMapAttr": _instance(AffineMap),
    "IntegerSetAttr": _instance(IntegerSet),
    "ElementsAttr": _instance(attrs.DenseElementsAttr),
    "DenseElementsAttr": _instance(attrs.DenseElementsAttr),
    "DenseIntElementsAttr": _dense(ty.IntegerType, ty.KeywordType),
    "DenseFPElementsAttr": _dense(ty.FloatType),
    "DenseBoolArrayAttr": _instance(attrs.DenseArrayAttr, element=ty.I1),
    **{
        f"DenseI{width}ArrayAttr": _instance(attrs.DenseArrayAttr, element=ty.IntegerType(width))
        for width in (8, 16, 32, 64)
    },
}


def is_a(value: Attribute, kind: str, registry: Registry) -> bool | None:
    if isinstance(value, ty.DialectType | DialectAttr):
        return _dialects_is_a(value, kind, registry)
    if value is ty.UNKNOWN or (isinstance(value, attrs.VerbatimAttr) and value != attrs.UNIT):
        return None
    if kind[0] in "!#":
        return False
    return BUILTIN_CLASSES[kind](value) if kind in BUILTIN_CLASSES else None


def _dialects_is_a(
    value: ty.DialectType | DialectAttr, kind: str, registry: Registry
) -> bool | None:
    # A name with no dot is an undefined alias, or has its mnemonic inside the brackets.
    if "." not in value.name or kind in ("!", "#", "ShapedType", "ValueSemantics", "ElementsAttr"):
        return None
    if kind[0] not in "!#":
        interfaces = registry.type_interfaces(value.name) or ()
        return kind in interfaces or BUILTIN_CLASSES.get(kind, lambda _: None)(value)
    if value.name == kind:
        return True
    # A dialect's own parser may know a class by a second name.
    is_foreign = value.name.partition(".")[0] != kind.partition(".")[0]
    return False if is_foreign or registry.type_interfaces(value.name) is not None else None
