"""The checks of an imported op that need the linked IR, and not just its own statement."""

from mlir_analysis.assembly.declaration import require
from mlir_analysis.ir.core import Op
from mlir_analysis.ir.registry import BUILT_IN
from mlir_analysis.ir.types import UNKNOWN
from mlir_analysis.ods.checks import check_types
from mlir_analysis.ods.inference import share_out
from mlir_analysis.ods.model import OpModel, Reading
from mlir_analysis.reader.guesses import has_guessed_type
from mlir_analysis.wording import counted


def check_in_context(model: OpModel, op: Op) -> None:
    if UNKNOWN in op.template.operand_types:
        _check_unstated_types(model, op)
    if "NoRegionArguments" in model.traits:
        entries = (block for region in op.regions for block in region.blocks[:1])
        require(not any(block.args for block in entries), "its regions take no arguments")
    limits = model.entry.get("most_blocks", {})
    # Regions are kept in the order of the text, so with different limits we can't match them up.
    if len(limits) == len(model.regions) and len(set(limits.values())) == 1:
        for (name, most), region in zip(limits.items(), op.regions, strict=False):
            message = f"'{name}' has {counted(most, 'block')}, not {len(region.blocks)}"
            require(len(region.blocks) <= most, message)


def _check_unstated_types(model: OpModel, op: Op) -> None:
    """Where we couldn't read an operand's type, it can only be that of its value."""
    reading = Reading(attrs=dict(op.attrs))
    for group in model.operands:
        reading.types[group.name] = [
            value.type if value.type.exact and not has_guessed_type(value) else UNKNOWN
            for value in op.group(group.name)
        ]
    reading.types |= share_out(model, "result", op.template.result_types, op.attrs) or {}
    check_types(model, reading, BUILT_IN)
