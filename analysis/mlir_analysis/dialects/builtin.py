"""The builtin dialect."""

from mlir_analysis.assembly import kinds
from mlir_analysis.assembly.declaration import define, old_spelling, require
from mlir_analysis.dialects.flow_checks import only_block
from mlir_analysis.dialects.functions import VISIBILITY, verify_symbol_place
from mlir_analysis.ir.core import Op
from mlir_analysis.ir.definition import Trait

# Newer releases keep a data layout under `dlti`.
_MODULE_ATTRS = "sym_name", "sym_visibility", "dlti"


def _verify_module(op: Op) -> None:
    for name in op.attrs:
        require(
            "." in name or name in _MODULE_ATTRS, f"the attribute '{name}' needs a dialect's prefix"
        )


def _verify_module_body(op: Op) -> None:
    verify_symbol_place(op)
    if block := only_block(op.regions[0], "the region"):
        require(not block.args, "the region can't have arguments")


define(
    "builtin.module",
    "A container of functions and other symbols.",
    attrs={"sym_name": kinds.optional(kinds.SYMBOL_NAME), "sym_visibility": VISIBILITY},
    regions=("bodyRegion",),
    format="[| $sym_name |] @attributes $bodyRegion",
    verify=_verify_module,
    verify_context=_verify_module_body,
    traits=Trait.ISOLATED
    | Trait.SYMBOL_TABLE
    | Trait.GRAPH
    | Trait.NO_TERMINATOR
    | Trait.SINGLE_BLOCK,
)
define(
    "builtin.unrealized_conversion_cast",
    "A stand-in for a conversion that a later pass must remove.",
    "inputs*",
    "outputs*",
    format="[| $inputs : type($inputs) |] to type($outputs) @attrs",
    verify=lambda op: require(op.results, "needs at least one result"),
    traits=Trait.PURE,
)

# Names from before the standard dialect was split. A bare name loads this module.
for _old, _now in {
    "func": "func.func",
    "builtin.func": "func.func",
    "select": "arith.select",
    "assert": "cf.assert",
    "br": "cf.br",
    "cond_br": "cf.cond_br",
    "switch": "cf.switch",
}.items():
    old_spelling(_old, _now, 15)
