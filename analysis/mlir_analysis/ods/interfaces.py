"""What an imported op's traits tell the analyses. Whatever ODS doesn't state stays unknown."""

from functools import partial

from mlir_analysis.assembly.declaration import Fields
from mlir_analysis.ir.definition import Trait
from mlir_analysis.ir.template import opaque_definition
from mlir_analysis.ods.context import check_in_context
from mlir_analysis.ods.model import OpModel

_STRUCTURE = {
    "IsTerminator": Trait.TERMINATOR,
    "SymbolTable": Trait.SYMBOL_TABLE,
    "SymbolOpInterface": Trait.KEPT,
    "RegionKindInterface": Trait.GRAPH,
    "HasOnlyGraphRegion": Trait.GRAPH,
    "FunctionOpInterface": Trait.FUNCTION,
}
# These hold only of an op whose operands and regions have been told apart.
_DETAILS = {
    "IsIsolatedFromAbove": Trait.ISOLATED,
    "IsCommutative": Trait.COMMUTATIVE,
    "NoTerminator": Trait.NO_TERMINATOR,
    "SingleBlock": Trait.SINGLE_BLOCK,
}
_SPECULATABLE = {"AlwaysSpeculatableImplTrait", "RecursivelySpeculatableImplTrait"}


def _bits(model: OpModel, table: dict[str, int]) -> int:
    return sum({bit for name, bit in table.items() if name in model.traits})


def _shared_fields(model: OpModel) -> Fields:
    fields: Fields = {"parents": tuple(model.entry.get("parents", ()))}
    fields["regions"] = tuple(each.name + each.arity for each in model.regions)
    if not model.traits & _SPECULATABLE:
        fields["speculatable"] = lambda _: False
    return fields


def _has_no_effects(model: OpModel) -> bool:
    return "NoMemoryEffect" in model.traits and "effects" not in model.entry


def opaque_fields(name: str, model: OpModel, with_effects: bool) -> Fields:
    """For a statement that was read only in part."""
    traits = (
        opaque_definition(name, bool(model.results)).traits
        | Trait.IMPORTED
        | _bits(model, _STRUCTURE)
    )
    if with_effects and _has_no_effects(model) and not (model.regions or model.successors):
        traits |= Trait.PURE
    return _shared_fields(model) | {"traits": traits}


def whole_fields(model: OpModel, with_effects: bool) -> Fields:
    """Without `with_effects`, what the op does to its operands' memory is left unknown."""
    entry, fields = model.entry, _shared_fields(model)
    traits = Trait.IMPORTED | _bits(model, _STRUCTURE) | _bits(model, _DETAILS)
    effects = entry.get("effects", {})
    if model.regions and not model.is_function:
        traits |= Trait.REPEATS
    if _has_no_effects(model) and not model.regions:
        traits |= Trait.PURE
    elif _has_no_effects(model) or ("HasRecursiveMemoryEffects" in model.traits and not effects):
        # With the effects interface as well, C++ adds effects of the op's own.
        traits |= Trait.RECURSIVE * ("MemoryEffectOpInterface" not in model.traits)
    elif with_effects and effects and _are_all_effects(model):
        fields["reads"], fields["writes"] = (tuple(effects.get(k, ())) for k in ("reads", "writes"))
        fields["frees"] = tuple(effects.get("frees", ()))
        traits |= Trait.ALLOCATES * ("allocates" in effects)
    if "SingleBlockImplicitTerminator" in model.traits and "terminator" not in entry:
        traits |= Trait.NO_TERMINATOR  # The text may leave out an op that we couldn't name.
    fields["verify_context"] = partial(check_in_context, model)
    fields["terminator"] = entry.get("terminator")
    if entry.get("destinations") in model.expand("*operands"):
        fields["destinations"] = entry["destinations"]
    return fields | {"traits": traits}


def _are_all_effects(model: OpModel) -> bool:
    """Whether the effects are on operands, or allocate every result, and nothing adds to them."""
    effects, results = model.entry["effects"], model.expand("*results")
    touched = {name for kind in ("reads", "writes", "frees") for name in effects.get(kind, ())}
    return (
        not ("unknown" in effects or model.regions or "MemoryEffectOpInterface" in model.traits)
        and touched <= set(model.expand("*operands"))
        and effects.get("allocates", results) == results
    )
