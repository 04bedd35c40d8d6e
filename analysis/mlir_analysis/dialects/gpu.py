"""The gpu ops that ask where a thread is in its launch. The rest of the dialect is opaque."""

import re

from mlir_analysis.assembly import kinds
from mlir_analysis.assembly.declaration import define
from mlir_analysis.dialects.grids import grid_position, grid_size
from mlir_analysis.ir.base import Attribute, DialectAttr
from mlir_analysis.ir.definition import Trait

_AXES = ("x", "y", "z")
# MLIR 22 spells it the first way, and later releases the second.
_AXIS = re.compile(r"#gpu(?:<dim |\.dim<)\s*([xyz])\s*>")


def _axis_of(attribute: Attribute) -> str:
    found = _AXIS.fullmatch(attribute.text)
    return found[1] if found else ""


_DIMENSION = kinds.Kind(
    "x, y or z",
    lambda attribute: bool(_axis_of(attribute)),
    lambda p: DialectAttr("#gpu", f"dim {p.keyword(*_AXES)}"),
    _axis_of,
)
_BOUND = "[| upper_bound $upper_bound |] @attrs"


def _define(name: str, summary: str, format_: str = f"$dimension {_BOUND}") -> None:
    axis = {"dimension": _DIMENSION} if "$dimension" in format_ else {}
    define(
        f"gpu.{name}",
        summary,
        results="result:index",
        attrs={**axis, "upper_bound": kinds.optional(kinds.INDEX)},
        format=format_,
        integer=grid_position if name.endswith("_id") else grid_size,
        traits=Trait.PURE | Trait.GRID,
    )


_define("thread_id", "This thread's position in its block, along one axis.")
_define("block_id", "This block's position in the grid, along one axis.")
_define("global_id", "This thread's position in the whole grid, along one axis.")
_define("cluster_id", "This cluster's position in the grid, along one axis.")
_define("cluster_block_id", "This block's position in its cluster, along one axis.")
_define("block_dim", "How many threads a block has along one axis.")
_define("grid_dim", "How many blocks the grid has along one axis.")
_define("cluster_dim", "How many clusters the grid has along one axis.")
_define("cluster_dim_blocks", "How many blocks a cluster has along one axis.")
_define("lane_id", "This thread's position in its subgroup.", _BOUND)
_define("subgroup_id", "This subgroup's position in its block.", f"{_BOUND} : type($result)")
_define("num_subgroups", "How many subgroups a block has.", f"{_BOUND} : type($result)")
_define("subgroup_size", "How many threads a subgroup has.", f"{_BOUND} : type($result)")
