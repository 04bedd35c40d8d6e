"""Words for the moves that fixes make, and for those that they can't."""

from collections.abc import Sequence

from mlir_analysis.ir.control import is_call
from mlir_analysis.ir.core import Op, Value
from mlir_analysis.ir.definition import Trait
from mlir_analysis.ir.interfaces import effects
from mlir_analysis.passes.hoisting import Obstacle, Plan, Reason
from mlir_analysis.rules.framework import show


def listed(words: Sequence[str], most: int = 3) -> str:
    if len(words) > most:
        words = [*words[: most - 1], f"{len(words) - most + 1} more"]
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def move_title(plan: Plan) -> str:
    return f"Move {listed([show(op.result) for op in plan.ops])} above {show(plan.anchor)}"


def explain_obstacle(obstacle: Obstacle) -> str:
    value = show(obstacle.value)
    other = show(obstacle.other) if obstacle.other else "its region"
    maker = obstacle.value.op
    match obstacle.reason:
        case Reason.BLOCK_ARGUMENT:
            block = obstacle.value.owner_block
            if block and block.region and block is not block.region.blocks[0]:
                return f"{value} is an argument of a later block"
            return f"{value} exists only inside the {other}"
        case Reason.DEPENDS_ON_ANCHOR:
            return f"the slice needs {value}, which the {other} itself produces"
        case Reason.SIDE_EFFECT:
            sure = maker is not None and not maker.has(Trait.UNMODELLED) and not is_call(maker)
            return f"the op that defines {value} {'has' if sure else 'may have'} side effects"
        case Reason.CROSSES_WRITE:
            return f"{value} is read from memory that the {other} in between may write"
        case Reason.CROSSES_EFFECT:
            return f"{value} may trap, and would do so before the effects of the {other}"
        case Reason.GUARDED:
            risk = "is read from memory" if maker and effects(maker).reads else "may trap"
            return f"{value} {risk}, and the {other} guards it"
        case Reason.OUT_OF_SCOPE:
            return f"{value} can't leave the {other}"


def obstacle_notes(obstacle: Obstacle) -> list[tuple[Op | Value, str]]:
    notes: list[tuple[Op | Value, str]] = [(obstacle.value, f"{show(obstacle.value)} can't move")]
    if obstacle.other is not None and obstacle.other is not obstacle.value.op:
        notes.append((obstacle.other, f"this op keeps {show(obstacle.value)} in place"))
    return notes
