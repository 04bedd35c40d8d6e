"""Why a pass left something alone."""

from typing import NamedTuple

from mlir_analysis.ir.core import Op


class Skip(NamedTuple):
    """An op that made a pass leave something alone."""

    op: Op  # In the user's text.
    reason: str
