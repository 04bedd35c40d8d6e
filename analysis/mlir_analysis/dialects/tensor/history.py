"""What the tensor dialect gave to linalg, and took from it."""

from dataclasses import replace

from mlir_analysis.assembly.declaration import old_spelling
from mlir_analysis.ir.core import Op
from mlir_analysis.ir.registry import lookup
from mlir_analysis.ir.template import Outdated, Rewrite

old_spelling("tensor.pack", "linalg.pack", 21)
old_spelling("tensor.unpack", "linalg.unpack", 21)


def adopt_linalg_yield(pad: Op) -> None:
    """The body of `linalg.pad_tensor` ended in `linalg.yield`: read that as an old spelling."""
    blocks = pad.regions[0].blocks
    last = blocks[0].last if blocks else None
    if last is None or last.kind != "linalg.yield" or len(last.operands) != 1:
        return
    definition = lookup("tensor.yield")
    assert definition is not None
    template = last.template
    spelt = f'"{definition.name}"' if template.generic else definition.name
    rename = Rewrite(template.name_offset, template.name_end, (spelt,))
    outdated = Outdated(last.name, 14, None, (rename,))
    last.template = replace(template, definition=definition, outdated=outdated)
    last.definition, last.kind = definition, definition.name
