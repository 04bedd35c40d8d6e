"""What each toolchain makes of the size of a stack buffer."""

from __future__ import annotations

from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property
from math import prod

from mlir_analysis.bounds.analysis import Bounds
from mlir_analysis.bounds.causes import NOMINAL, Culprit, explain_large, trail
from mlir_analysis.bounds.iree_view import IreeView, Sight
from mlir_analysis.bounds.stated import stated_upper, written_upper
from mlir_analysis.devices import Processor
from mlir_analysis.ir.bufferization import is_tensor
from mlir_analysis.ir.control import is_uncounted_loop
from mlir_analysis.ir.core import Op, Value
from mlir_analysis.ir.definition import Trait
from mlir_analysis.ir.interfaces import size_of, tied_destination
from mlir_analysis.ir.terms import value_of
from mlir_analysis.ir.types import DYNAMIC, INDEX, ShapedType, VectorType, bit_width
from mlir_analysis.ir.views import DimOf, Variable
from mlir_analysis.settings import Target
from mlir_analysis.toolchains import IREE_3

# Past this, a bound that only the width of some integer sets is no use for a stack buffer.
TYPE_WIDE = 2**24
_TENSOR_ALIGNMENT = 64
_MAX_ALIASES = 32


class Fault(Enum):
    UNBOUNDED = auto()
    HIDDEN = auto()
    NOT_HOISTED = auto()


@dataclass(slots=True)
class Extent:
    """One dynamic dimension of a buffer."""

    size: Variable
    upper: int | None  # What we prove.
    sight: Sight  # What IREE 3 finds.
    is_stated: bool  # Older compilers find no other bounds.


@dataclass(slots=True)
class Verdict:
    fault: Fault
    blamed: list[Extent]


def dynamic_sizes(op: Op) -> list[Variable]:
    type_ = op.results[0].type if len(op.results) == 1 else None
    if not isinstance(type_, ShapedType) or DYNAMIC not in type_.shape:
        return []
    count = type_.shape.count(DYNAMIC)
    if op.has(Trait.EMPTY | Trait.ALLOCATES) and op.segments and op.segments[0] == count:
        return list(op.operands[:count])
    stated = ((dim, size_of(op.result, dim)) for dim in type_.dynamic_dims)
    return [size if isinstance(size, Value) else DimOf(op.result, dim) for dim, size in stated]


def is_at_entry(op: Op) -> bool:
    parent = op.parent
    return parent is None or (parent.has(Trait.FUNCTION) and parent.body is op.block)


def unhoistable_users(op: Op) -> list[Op]:
    """IREE hoists a dynamic alloca only if all its users take a subview in its place."""
    if not op.has(Trait.ON_STACK) or is_at_entry(op):
        return []
    return [
        user
        for user in op.result.users
        if user.name not in IREE_3.take_subviews
        and not (user.definition.structured or (not user.kind and user.name.startswith("linalg.")))
    ]


def _is_read_directly(tensor: Value) -> bool:
    """Whether its buffer will have a load or a vector transfer among its users."""
    aliases = [tensor]
    for value in aliases:
        for user, index in value.uses():
            gives_elements = user.results and not any(map(is_tensor, user.results))
            if gives_elements and not user.has(Trait.SHAPE_ONLY | Trait.UNMODELLED):
                return True
            if len(aliases) < _MAX_ALIASES:
                aliases += (r for r in user.results if tied_destination(r) == index)
    return False


def has_known_frame(op: Op) -> bool:
    """False inside an op that we don't model, which may well have a stack of its own."""
    parent = op.parent
    while parent is not None and not parent.has(Trait.FUNCTION | Trait.SYMBOL_TABLE):
        if parent.has(Trait.UNMODELLED) and parent.parent is not None:
            return False
        parent = parent.parent
    return True


def counted_bytes(op: Op, elements: int) -> int:
    """As IREE's stack check counts them."""
    alignment = op.int_attr("alignment") if op.has(Trait.ON_STACK) else _TENSOR_ALIGNMENT
    return packed_bytes(op.result, elements, alignment)


def tensor_bytes(tensor: Value) -> int:
    """The same for a tensor of static size, and 0 for any other."""
    return packed_bytes(tensor, tensor.shaped.num_elements or 0, _TENSOR_ALIGNMENT)


def packed_bytes(buffer: Value, elements: int, alignment: int, index_bits: int = 64) -> int:
    """IREE's checks pack the bits of a buffer, and then fill its alignment."""
    element = buffer.type.element
    if isinstance(element, VectorType):
        element = VectorType(element.shape, element.element)
    bits = elements * (bit_width(element) or 0)
    if element.element is INDEX:
        bits = bits // 64 * index_bits
    return (bits + -bits % (8 * alignment)) // 8 if alignment > 0 else bits // 8


def static_elements(op: Op) -> int:
    return prod(n for n in op.result.shaped.shape if n != DYNAMIC)


def is_plainly_fine(op: Op) -> bool:
    """The common case, which needs no analysis."""
    sizes = dynamic_sizes(op)
    for size in sizes:
        upper = written_upper(size) if isinstance(size, Value) else None
        if upper is None or upper > NOMINAL:
            return False
    return not (sizes and unhoistable_users(op))


class StackModel:
    def __init__(self, target: Target, processor: Processor = Processor.CPU) -> None:
        self.target = target
        self.checks_stack = target.toolchain.checks_stack and processor is not Processor.OTHER
        # For a GPU, IREE pads each buffer to its bound in place, and knows integer ranges too.
        self._pads = processor is Processor.GPU
        self._needs_stated_bounds = (
            target.toolchain.needs_stated_bounds and processor is Processor.CPU
        )
        self._chains: dict[Variable, list[Variable]] = {}

    @cached_property
    def bounds(self) -> Bounds:
        return Bounds()

    @cached_property
    def _ideal_bounds(self) -> Bounds:
        return Bounds(wraps=False, definitions=self.bounds.definitions)

    @cached_property
    def _iree(self) -> IreeView:
        return IreeView(self.bounds)

    def judge(self, op: Op) -> Verdict | None:
        """For a buffer that is known to be on the stack."""
        gave_up = self.bounds.gave_up
        # A GPU has no stack check, which would refuse such a buffer by its size.
        sizes = dynamic_sizes(op) if self._pads else []
        if huge := [size for size in sizes if (self.seen_upper(op, size) or 0) > NOMINAL]:
            return Verdict(Fault.UNBOUNDED, [self.extent(op, size) for size in huge])
        unseen = [size for size in dynamic_sizes(op) if not self._is_seen(op, size)]
        doubtful = [self.extent(op, size) for size in unseen if not self._uses_vscale(size)]
        unbounded = [extent for extent in doubtful if extent.upper is None]
        if blamed := [extent for extent in unbounded if self._is_unbounded(extent, op, gave_up)]:
            return Verdict(Fault.UNBOUNDED, blamed)
        if not self.checks_stack:
            return None
        blamed = [e for e in doubtful if e.upper is not None and self.blind_targets([e])]
        if blamed and all(extent.sight.upper is not None for extent in unbounded):
            return Verdict(Fault.HIDDEN, blamed)
        is_stuck = not self._pads and unhoistable_users(op) and has_known_frame(op)
        if is_stuck and not self.is_scalable(op) and self.seen_elements(op) is not None:
            return Verdict(Fault.NOT_HOISTED, [self.extent(op, s) for s in dynamic_sizes(op)])
        return None

    def is_scalable(self, op: Op) -> bool:
        return any(map(self._uses_vscale, dynamic_sizes(op)))

    def needs_vscale_range(self, op: Op) -> bool:
        """IREE hoists a scalable buffer at a size that depends on the CPU, which we don't know."""
        return not is_at_entry(op) and self.is_scalable(op)

    def _uses_vscale(self, size: Variable) -> bool:
        if isinstance(size, Value) and written_upper(size) is not None:
            return False
        makers = (value_of(variable).op for variable in self._inputs(size))
        return any(op and op.definition.is_vscale for op in makers)

    def _inputs(self, size: Variable) -> set[Variable]:
        return self.bounds.slice_of(self.bounds.definitions.term(size)).variables

    def extent(self, op: Op, size: Variable) -> Extent:
        upper = self.bounds.range(size, op).upper
        if upper is not None and upper > TYPE_WIDE and upper == self.bounds.range(size).upper:
            upper = None if self.chain(size) else upper
        stated = stated_upper(size, self.bounds.definitions.dimensions)
        return Extent(size, upper, self._sight(op, size), stated is not None)

    def blind_targets(self, extents: list[Extent]) -> list[str]:
        on_iree = any(e.sight.upper is None and e.sight.certain for e in extents)
        on_older = self._needs_stated_bounds and not all(e.is_stated for e in extents)
        return [
            name for name, is_blind in (("iree-3", on_iree), ("iree-2022", on_older)) if is_blind
        ]

    def chain(self, size: Variable) -> list[Variable]:
        """From the size back to the value that nothing limits."""
        if size not in self._chains:
            term = self.bounds.definitions.term(size)
            self._chains[size] = trail(self.bounds.intervals, term, TYPE_WIDE)
        return self._chains[size]

    def culprit(self, size: Variable, beyond: int = TYPE_WIDE) -> Culprit | None:
        return explain_large(self.bounds.intervals, self.bounds.definitions.term(size), beyond)

    def upper_without_overflow(self, size: Variable, at: Op) -> int | None:
        upper = self._ideal_bounds.range(size, at).upper
        return upper if upper is not None and upper <= TYPE_WIDE else None

    def seen_upper(self, op: Op, size: Variable) -> int | None:
        return self._sight(op, size).upper

    def seen_elements(self, op: Op) -> int | None:
        """IREE multiplies the maxima of the dimensions."""
        count = static_elements(op)
        for size in dynamic_sizes(op):
            upper = self.seen_upper(op, size)
            if upper is None:
                return None
            count *= max(upper, 0)
        return count

    def _sight(self, op: Op, size: Variable) -> Sight:
        for_tensor = is_tensor(op.result)
        sight = self._iree.upper(size, folded=for_tensor)
        if self._pads:
            maker = value_of(size).op
            if maker is None or not is_at_entry(maker):  # Its ranges don't enter regions.
                return sight
            ranged = self.bounds.intervals.of(self.bounds.definitions.term(size))[1]
            is_tighter = ranged <= (TYPE_WIDE if sight.upper is None else sight.upper)
            return Sight(ranged) if is_tighter else sight
        # Too late for bufferization, which hoists any buffer; the later pass minds the users.
        if for_tensor and sight.late_at and not is_at_entry(op) and _is_read_directly(op.result):
            return Sight(None, sight.certain, sight.late_at)
        return sight

    def _is_seen(self, op: Op, size: Variable) -> bool:
        dimensions = self.bounds.definitions.dimensions
        if self._needs_stated_bounds and stated_upper(size, dimensions) is None:
            return False
        return self.seen_upper(op, size) is not None

    def _is_unbounded(self, extent: Extent, op: Op, gave_up: int) -> bool:
        """Failing to find a bound is not enough: something must be sure to go wrong."""
        if extent.sight.upper is not None or not extent.sight.certain:
            return False
        inputs = self._inputs(extent.size)
        if self.checks_stack:  # In a fragment, a value from elsewhere may be the very limit.
            makers = (value_of(variable).op for variable in inputs if self._pads)
            may_have_range = any(maker and maker.has(Trait.UNMODELLED) for maker in makers)
            return not may_have_range and all(value_of(v).owner is not None for v in inputs)
        if self.upper_without_overflow(extent.size, op) is not None:
            return False
        return self.bounds.gave_up == gave_up and all(map(self._is_understood, inputs))

    def _is_understood(self, variable: Variable) -> bool:
        value = value_of(variable)
        owner = value.owner
        if owner is None or owner.has(Trait.UNMODELLED):
            return False
        if variable in self.bounds.definitions.approximate:
            return False
        if value.op is None and owner.has(Trait.FUNCTION):
            return owner.body is value.owner_block
        return not is_uncounted_loop(owner) and (not owner.regions or owner.has(Trait.SINGLE_BLOCK))
