"""The builtin dialect."""

from mlir_analysis.assembly import kinds
from mlir_analysis.assembly.declaration import define, old_spelling
from mlir_analysis.ir.definition import Trait

define(
    "builtin.module",
    "A container of functions and other symbols.",
    attrs={"sym_name": kinds.optional(kinds.SYMBOL_NAME)},
    regions=("bodyRegion",),
    format="[| $sym_name |] @attributes $bodyRegion",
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
