"""What the editor shows of an imported op: its signature, and its form with blanks to fill in."""

from collections.abc import Iterator

from mlir_analysis.ide.markdown import code, prose, shorten
from mlir_analysis.ods.format import Element
from mlir_analysis.ods.model import OpModel, Variable

_MAX_CONSTRAINT = 120  # Characters.
_ARITIES = {"?": "optional", "*": "any number", "**": "lists"}
_TRAIT_NAMES = {
    "AlwaysSpeculatableImplTrait": "AlwaysSpeculatable",
    "RecursivelySpeculatableImplTrait": "RecursivelySpeculatable",
    "HasRecursiveMemoryEffects": "RecursiveMemoryEffects",
    "IsCommutative": "Commutative",
    "IsIsolatedFromAbove": "IsolatedFromAbove",
    "IsTerminator": "Terminator",
    "SymbolOpInterface": "Symbol",
}
_PURE = {"AlwaysSpeculatable", "ConditionallySpeculatable", "NoMemoryEffect"}


def describe(model: OpModel) -> list[str]:
    """The paragraphs that follow its summary."""
    entry = model.entry
    paragraphs = [prose(entry.get("description", ""))]
    for title, variables in (
        ("Operands", model.operands),
        ("Attributes", model.attributes),
        ("Results", model.results),
        ("Regions", model.regions),
        ("Successors", model.successors),
    ):
        if variables:
            paragraphs.append(f"**{title}:** {'; '.join(map(_variable, variables))}")
    traits = {_TRAIT_NAMES.get(name, name.rpartition("::")[2]) for name in model.traits}
    if traits := traits - _PURE | {"Pure"} if traits >= _PURE else traits:
        paragraphs.append(f"**Traits:** {', '.join(map(code, sorted(traits)))}")
    if model.format is None:
        paragraphs.append(
            "Its .td file gives no format, so only its generic form is checked in full."
        )
    elif model.directive_count:
        paragraphs.append("Part of its syntax is defined in C++, and may go unchecked.")
    return [each for each in paragraphs if each]


def _variable(variable: Variable) -> str:
    summary = prose(shorten(variable.constraint.get("summary", ""), _MAX_CONSTRAINT))
    notes = ", ".join(filter(None, [_ARITIES.get(variable.arity), summary]))
    return code(variable.name) + (f" ({notes})" if notes else "")


def outline(model: OpModel) -> Iterator[str]:
    """The required parts of its format, in the notation of `snippets`."""
    if model.format is not None:
        yield from _parts(model, model.format)


def _parts(model: OpModel, element: Element) -> Iterator[str]:
    name = element.name.lstrip("*")
    match element.kind:
        case "sequence":
            for child in element.children:
                yield from _parts(model, child)
        case "optional":
            yield from _parts(model, element.children[1])
        case "literal":
            yield element.name
        case "type":
            yield f"«{name} type»"
        case "functional-type":
            yield "(«operand types») -> «result type»"
        case "custom":
            yield f"«{name}»"
        case "variable":
            variable = model.variables[element.name]
            is_symbol = "symbol" in variable.constraint.get("summary", "") or name == "sym_name"
            sign = {"operand": "%", "successor": "^"}.get(variable.role, "@" * is_symbol)
            if variable.role == "region":
                yield "{\n\t«»\n}"
            elif variable.role != "attribute" or not variable.arity:
                yield f"{sign}«{name}»"
