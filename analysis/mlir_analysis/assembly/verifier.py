"""Checks one op against its declaration, from types and attributes alone."""

from collections.abc import Mapping, Sequence

from mlir_analysis.assembly.constraints import constraint
from mlir_analysis.assembly.declaration import Declaration, Derivation, Signature
from mlir_analysis.errors import Invalid
from mlir_analysis.ir.base import Attribute
from mlir_analysis.ir.types import Type, show_types


def derive(derivation: Derivation, signature: Signature, count: int | None) -> list[Type]:
    """Raises KeyError if it depends on a type that isn't known."""
    found = signature.groups[derivation] if isinstance(derivation, str) else derivation(signature)
    types = [found] if isinstance(found, Type) else list(found)
    return types * count if count is not None and len(types) == 1 else types


def check_attributes(declaration: Declaration, attrs: Mapping[str, Attribute]) -> None:
    for name, kind in declaration.attrs.items():
        value = attrs.get(name)
        if value is None:
            if kind.required:
                raise Invalid(f"needs the attribute '{name}'")
        elif not kind.holds(value):
            raise Invalid(f"'{name}' must be {kind.description}, not {value.text[:80]}")


def check_constraints(declaration: Declaration, types: Mapping[str, Sequence[Type]]) -> None:
    """Groups whose types aren't known yet are passed over."""
    for name, spec, arity in declaration.groups:
        if name not in types:
            continue
        found = types[name]
        if len(found) != 1 and (not arity or (arity == "?" and found)):
            raise Invalid(f"takes one '{name}', not {len(found)}")
        if found and spec != "any":
            wanted = constraint(spec)
            for type_ in found:
                if not wanted.holds(type_):
                    message = f"'{name}' must be {wanted.description}, not {type_}"
                    raise Invalid(message, "type-mismatch")


def check_derived_types(declaration: Declaration, signature: Signature) -> None:
    for name, derivation in declaration.types.items():
        actual = list(signature.groups[name])
        if not actual and any(g.name == name and g.arity == "?" for g in declaration.groups):
            continue
        try:
            wanted = derive(derivation, signature, len(actual))
        except KeyError:
            continue
        if wanted != actual and all(type_.exact for type_ in wanted + actual):
            shown = [show_types(types) or "nothing" for types in (wanted, actual)]
            raise Invalid(f"'{name}' must have type {shown[0]}, not {shown[1]}", "type-mismatch")
