"""The func dialect."""

from mlir_analysis.assembly import kinds
from mlir_analysis.assembly.declaration import Fields, Signature, define, require
from mlir_analysis.dialects import functions
from mlir_analysis.dialects.flow_checks import YIELD_FORMAT, differ
from mlir_analysis.ir.bufferization import IGNORES, READS
from mlir_analysis.ir.core import Op
from mlir_analysis.ir.definition import Trait
from mlir_analysis.ir.types import FunctionType


def _callee_type(types: Signature) -> FunctionType:
    callee = types("callee")
    assert isinstance(callee, FunctionType)
    return callee


def _verify_constant(op: Op, function: Op) -> None:
    if signature := functions.signature_of(function, "func.func"):
        message = f"{op.attrs['value']} has type {signature}, not {op.result.type}"
        require(not differ(signature, op.result.type), message, "type-mismatch")


define(
    "func.func",
    "A named function, or with no body the declaration of one that is defined elsewhere.",
    **functions.function_like(no_inline=kinds.FLAG) | Fields(bufferization=IGNORES),
)
define(
    "func.return",
    "Leaves the function, handing its operands to the caller.",
    "operands*",
    format=YIELD_FORMAT,
    parents=("func.func",),
    verify_context=functions.verify_return,
    traits=Trait.PURE | Trait.TERMINATOR | Trait.RETURN,
    bufferization=READS,
)
define(
    "func.call",
    "Calls a function by its name.",
    "operands*",
    "results*",
    attrs={"callee": functions.FLAT_SYMBOL, "no_inline": kinds.FLAG, **functions.SIGNATURE_ATTRS},
    format=functions.CALL_FORMAT,
    references={"callee": lambda op, callee: functions.verify_call(op, callee, "func.func")},
    callee="callee",
)
define(
    "func.call_indirect",
    "Calls the function that a value holds.",
    "callee:function callee_operands*",
    "results*",
    attrs=functions.SIGNATURE_ATTRS,
    types={
        "callee_operands": lambda types: _callee_type(types).inputs,
        "results": lambda types: _callee_type(types).results,
    },
    format="$callee ~( $callee_operands ) @attrs : type($callee)",
    verify=lambda op: require(
        len(op.operands) - 1 == len(getattr(op.operands[0].type, "inputs", ()))
        and len(op.results) == len(getattr(op.operands[0].type, "results", ())),
        f"the numbers of arguments and results don't fit {op.operands[0].type}",
    ),
)
define(
    "func.constant",
    "A function as a value, for use in indirect calls.",
    results="result",
    attrs={"value": functions.FLAT_SYMBOL},
    format="@attrs $value : type($result)",
    references={"value": _verify_constant},
    traits=Trait.PURE | Trait.CONSTANT,
    callee="value",
)
