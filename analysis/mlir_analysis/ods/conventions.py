"""The syntax that an op with a parser in C++ is likely to have.

Text that doesn't fit is no error. Text that fits must leave no doubt of what it means.
"""

from mlir_analysis.ir.registry import BUILT_IN
from mlir_analysis.ir.types import I32, FunctionType
from mlir_analysis.ods.checks import admits
from mlir_analysis.ods.directives import CONSTANT, FUNCTION, TYPED_CALL
from mlir_analysis.ods.format import ALL_OPERANDS, ALL_RESULTS, Element
from mlir_analysis.ods.model import OpModel

_A_FUNCTION = FunctionType([I32], [I32])


def usual_format(name: str, model: OpModel) -> Element | None:
    attributes = [Element("variable", each.name) for each in model.attributes]
    if model.is_function:
        is_usual = len(model.regions) == 1 and "function_type" in model.variables
        arguments = (*(Element("variable", each.name) for each in model.regions), *attributes)
        return Element("custom", FUNCTION, arguments) if is_usual else None
    if model.regions or model.successors:
        return None
    if not model.operands:
        is_constant = "ConstantLike" in model.traits or name.lower().endswith("constant")
        results = [
            each for each in model.results if not (each.arity or "syntax" in each.constraint)
        ]
        if is_constant and len(results) == len(model.results) == 1:
            return Element("custom", CONSTANT, (Element("type", results[0].name), *attributes))
        return None
    # In `%a, %b : (A, B) -> R`, the type is the op's own unless one of its values can have it.
    if all(admits(each.constraint, _A_FUNCTION, BUILT_IN) is False for each in model.values):
        types = Element("type", ALL_OPERANDS), Element("type", ALL_RESULTS)
        return Element(
            "custom", TYPED_CALL, (Element("variable", ALL_OPERANDS), *types, *attributes)
        )
    return None
