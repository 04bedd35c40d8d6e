"""What each toolchain can do. Passes and rules read these records, and never a target's name."""

from dataclasses import dataclass, replace
from enum import Enum, auto


class Moves(Enum):
    """How far empty-tensor elimination moves up the ops that a slice needs."""

    NOTHING = auto()
    WITHIN_BLOCK = auto()
    OUT_OF_REGIONS = auto()


@dataclass(frozen=True, kw_only=True)
class Toolchain:
    syntax_version: int  # The MLIR release whose spellings it takes.

    # Empty-tensor elimination
    moves: Moves
    replaces_every_use: bool = False  # One slice takes the place of all uses of an empty.
    splits_empties: bool = False  # It first gives each use an empty of its own.
    folds_first: bool = False  # It first folds static `dim`s, and reshapes that undo each other.
    follows_calls: bool = True
    computes_in_bindings: bool = False  # A dispatch's output can take the place of an empty.
    # The divisions that it moves only if the divisor is a safe constant.
    checked_divisions: frozenset[str] = frozenset()
    never_moved: frozenset[str] = frozenset()  # Ops with no effects that it won't speculate.

    # Bufferization
    lacks_models: frozenset[str] = frozenset()  # Of ops that MLIR 22 can bufferize.
    lowers_unmodelled_ops: bool = False  # It lowers what upstream can't bufferize, or models it.

    # The stack
    checks_stack: bool = False  # It puts tensors there, and refuses what it can't bound.
    may_overflow_stack: bool = True  # It accepts a stack buffer of any size.
    needs_stated_bounds: bool = False  # It finds a bound only where the size is computed.
    hides_sizes: frozenset[str] = frozenset()  # The ops through which it can't follow a size.
    # Those through which it follows one only if canonicalization has resolved the `dim` first.
    folds_sizes: frozenset[str] = frozenset()
    sizes_seen_late: frozenset[str] = frozenset()  # And those that must be bufferized first.
    sums_steps_of: frozenset[str] = frozenset()  # The loops whose results it bounds step by step.
    # Beside linalg's, the users of a dynamic alloca that don't stop it being hoisted.
    take_subviews: frozenset[str] = frozenset()


def _ops(dialect: str, names: str) -> frozenset[str]:
    return frozenset(f"{dialect}.{name}" for name in names.split())


MLIR_19 = Toolchain(
    syntax_version=19,
    moves=Moves.NOTHING,
    replaces_every_use=True,
    lacks_models=_ops("tensor", "concat"),
)
MLIR_22 = Toolchain(
    syntax_version=22,
    moves=Moves.WITHIN_BLOCK,
    checked_divisions=frozenset({"divui", "divsi", "ceildivui", "ceildivsi"}),
    never_moved=_ops("scf", "while forall parallel index_switch execute_region")
    | _ops("index", "divs divu ceildivs ceildivu floordivs rems remu")
    | _ops("bufferization", "alloc_tensor to_tensor materialize_in_destination"),
)
IREE_3 = Toolchain(
    syntax_version=23,  # IREE follows LLVM's main branch.
    moves=Moves.OUT_OF_REGIONS,
    splits_empties=True,
    folds_first=True,
    follows_calls=False,
    computes_in_bindings=True,
    checked_divisions=MLIR_22.checked_divisions | {"remui", "remsi", "floordivsi"},
    never_moved=MLIR_22.never_moved,
    lowers_unmodelled_ops=True,
    checks_stack=True,
    may_overflow_stack=False,
    hides_sizes=_ops("memref", "reinterpret_cast memory_space_cast transpose realloc"),
    folds_sizes=_ops("bufferization", "alloc_tensor to_tensor to_buffer")
    | {"memref.view", "tensor.generate"},
    sizes_seen_late=_ops("tensor", "splat"),
    sums_steps_of=_ops("scf", "for"),
    take_subviews=_ops("memref", "store dealloc subview"),
)
# Its passes act as MLIR 22's. Its stack fails wherever any one's would, the IREE of 2022's too.
ANY = replace(MLIR_22, checks_stack=True, needs_stated_bounds=True)
