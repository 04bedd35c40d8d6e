"""The `bufferization.*` attributes, which sit on other dialects' ops and on function arguments."""

from mlir_analysis.assembly import kinds
from mlir_analysis.assembly.declaration import require
from mlir_analysis.ir.affine import AffineMap
from mlir_analysis.ir.attributes import ArrayAttr, DictAttr, StringAttr
from mlir_analysis.ir.base import Attribute, DialectAttr
from mlir_analysis.ir.core import Op
from mlir_analysis.ir.definition import Trait
from mlir_analysis.ir.interfaces import effects
from mlir_analysis.ir.types import StridedLayout

_PREFIX = "bufferization."
_ACCESSES = ("none", "read", "write", "read-write")


def verify_annotations(op: Op) -> None:
    """Checks those on the op itself, and on its arguments if it is a function."""
    for name in op.attrs:
        if name.startswith(_PREFIX):
            _verify_on_op(op, name)
    arguments = op.attrs.get("arg_attrs")
    for attrs in arguments.items if isinstance(arguments, ArrayAttr) else ():
        for name, value in attrs.entries.items() if isinstance(attrs, DictAttr) else ():
            if name.startswith(_PREFIX) and op.has(Trait.FUNCTION):
                _verify_on_argument(op, name, value)


def _verify_on_op(op: Op, name: str) -> None:
    if name == "bufferization.manual_deallocation":
        found = effects(op)
        manages_memory = found.allocates or found.unknown or op.definition.frees
        require(manages_memory, f"'{name}' is only for ops that allocate or free memory")
    else:
        # Releases before 18 have 'escape', which says nothing that matters today.
        require(name == "bufferization.escape", f"'{name}' can't be an attribute of an op")


def _verify_on_argument(function: Op, name: str, value: Attribute) -> None:
    if name == "bufferization.writable":
        require(kinds.BOOL.holds(value), f"'{name}' must be true or false, not {value}")
        has_body = any(region.blocks for region in function.regions)
        require(has_body, f"'{name}' is only for functions that have a body")
    elif name == "bufferization.access":
        choices = ", ".join(f'"{access}"' for access in _ACCESSES)
        is_access = isinstance(value, StringAttr) and value.value in _ACCESSES
        require(is_access, f"'{name}' must be one of {choices}, not {value}")
    else:
        require(name == "bufferization.buffer_layout", f"'{name}' is not an argument's attribute")
        is_layout = isinstance(value, AffineMap | StridedLayout | DialectAttr)
        require(is_layout, f"'{name}' must be a layout, not {value}")
