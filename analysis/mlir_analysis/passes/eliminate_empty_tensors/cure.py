"""What would let a blocked elimination through, for the fix and for `hoist-index-math`."""

from __future__ import annotations

from typing import NamedTuple

from mlir_analysis.ir.core import Op, Value
from mlir_analysis.ir.definition import Trait
from mlir_analysis.ir.interfaces import constant_int, mix, values_used
from mlir_analysis.ir.types import TensorType
from mlir_analysis.ir.views import Index
from mlir_analysis.passes.eliminate_empty_tensors.routes import Route
from mlir_analysis.passes.eliminate_empty_tensors.search import (
    Attempt,
    common_anchor,
    needed_values,
)
from mlir_analysis.passes.hoisting import Plan, plan_hoist


class Cure(NamedTuple):
    plan: Plan
    # Results of `tensor.dim` that can't move, each with the size of the empty that it equals.
    sizes: dict[Value, Index]


def find_cure(empty: Op, tried: Attempt) -> Cure:
    insert = tried.route.insert
    needed, known = needed_values(insert), _known_sizes(empty, tried.route)
    plan = plan_hoist(needed, common_anchor(empty, [tried.anchor, insert]), known)
    used = needed + [value for op in plan.ops for value in values_used(op)]
    return Cure(plan, {value: known[value] for value in used if value in known})


def _known_sizes(empty: Op, route: Route) -> dict[Value, Index]:
    type_ = empty.result.type
    if not isinstance(type_, TensorType):
        return {}
    sizes, choices = mix(type_.shape, empty.operands), route.choices()
    known: dict[Value, Index] = {}
    for value in (empty.result, *(link.value for link in route.links())):
        if value in choices:
            break
        for user in value.users:
            dim = constant_int(user.operands[1]) if user.has(Trait.DIM) else None
            if dim is not None and 0 <= dim < len(sizes):
                known[user.result] = sizes[dim]
    return known
