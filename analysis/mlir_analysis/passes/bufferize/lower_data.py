"""The buffer forms of ops that make, view, read and update tensors."""

from __future__ import annotations

import hashlib
from itertools import product

from mlir_analysis.buffers.aliases import Aliases
from mlir_analysis.dialects.emit import Emitter
from mlir_analysis.dialects.memref import layouts
from mlir_analysis.dialects.shaped.reshapes import output_sizes, reassociation
from mlir_analysis.ir.affine import Sym
from mlir_analysis.ir.attributes import (
    UNIT,
    DenseArrayAttr,
    DenseElementsAttr,
    StringAttr,
    SymbolRefAttr,
)
from mlir_analysis.ir.bufferization import is_tensor
from mlir_analysis.ir.core import Block, Op, Value
from mlir_analysis.ir.definition import Trait
from mlir_analysis.ir.interfaces import (
    constant_int,
    destination_indices,
    mix,
    mixed,
    slice_of,
    tied_destination,
    unmix,
)
from mlir_analysis.ir.types import DYNAMIC, INDEX, MemRefType, TensorType
from mlir_analysis.ir.views import Index, Slice
from mlir_analysis.passes.bufferize.loop_nests import fill, loop_indices, pointwise
from mlir_analysis.passes.bufferize.lowering import (
    ALIGNED,
    Lowering,
    Rule,
    buffer_type,
    common_type,
    drop,
    set_last_operands,
)
from mlir_analysis.passes.bufferize.ownership import Buffer, Site
from mlir_analysis.passes.framework import BUFFERIZE


def on_buffers(state: Lowering, b: Emitter, op: Op) -> None:
    """For an op that takes memrefs as it takes tensors, and then has no result for them."""
    uses = [(i, state.facts.model.role(op, i)) for i, v in enumerate(op.operands) if is_tensor(v)]
    buffers = [state.operand(b, op, index) for index, _ in uses]
    for (index, role), buffer in zip(uses, buffers, strict=True):
        op.set_operand(index, buffer.value)
        for alias in role.aliases:
            state.bind(alias.value, buffer)
    drop([result for result in op.results if is_tensor(result)])
    state.regions(op)


def keep_tensors(state: Lowering, b: Emitter, op: Op) -> None:
    """For an op that has no buffer form here, such as IREE's loads and stores."""
    passed: dict[Value, Buffer] = {}
    for index, value in enumerate(op.operands):
        if is_tensor(value):
            aliases = state.facts.model.role(op, index).aliases
            buffer = state.operand(b, op, index) if aliases else state.buffer(b, value)
            passed.update((alias.value, buffer) for alias in aliases if alias.equivalent)
            if op.has(Trait.TERMINATOR):
                buffer.release()
            op.set_operand(index, as_tensor(b, buffer.value, value))
    for result in filter(is_tensor, op.results):
        after = Emitter.after(op, BUFFERIZE)
        read_only = not state.facts.model.is_writable(result)
        state.buffers[result] = passed.get(result) or state.from_tensor(after, result, read_only)


def in_destinations(state: Lowering, b: Emitter, op: Op) -> None:
    """For a destination-style op that takes only tensors: it works on views of the buffers."""
    buffers = {i: state.operand(b, op, i) for i, v in enumerate(op.operands) if is_tensor(v)}
    regions, op.regions = op.regions, ()
    made = b.clone(op)
    for region in regions:
        state.region(made.add_region(region))
    before, writes = Emitter.before(made, BUFFERIZE), destination_indices(op)
    for index, buffer in buffers.items():
        made.set_operand(
            index, as_tensor(before, buffer.value, op.operands[index], index in writes)
        )
    results: list[Buffer | Value] = []
    for result in made.results:
        if (tied := tied_destination(result)) is not None:
            name, attrs = "bufferization.materialize_in_destination", {"writable": UNIT}
            b.op(name, (), attrs, source=result, dest=buffers[tied].value)
            results.append(buffers[tied])
        elif is_tensor(result):
            results.append(state.duplicate(b, state.from_tensor(b, result, read_only=True)))
        else:
            results.append(result)
    state.replace(op, *results)


def as_tensor(b: Emitter, memref: Value, like: Value, writable: bool = False) -> Value:
    attrs = {"restrict": UNIT, "writable": UNIT} if writable else {"restrict": UNIT}
    return b.op("bufferization.to_tensor", [like.type], attrs, buffer=memref).result


def _allocate_result(state: Lowering, b: Emitter, op: Op) -> Buffer:
    assert op.definition.result_sizes is not None
    shape = op.result.shaped.shape
    sizes = [
        state.size(b, size) if static == DYNAMIC and size is not None else static
        for static, size in zip(shape, op.definition.result_sizes(op, 0), strict=True)
    ]
    return state.allocate(b, op.result.type, sizes)


def empty(state: Lowering, b: Emitter, op: Op) -> None:
    state.replace(op, _allocate_result(state, b, op))


def _alloc_tensor(state: Lowering, b: Emitter, op: Op) -> None:
    original = op.optional("copy")
    source = original and state.buffer(b, original)
    type_ = op.result.shaped
    sizes = state.sizes(b, source) if source else mix(type_.shape, op.group("dynamic_sizes"))
    made = state.allocate(b, type_, sizes, op.attrs.get("memory_space"))
    if source:
        state.copy(b, source, made)
    state.replace(op, made)


def _constant(state: Lowering, b: Emitter, op: Op) -> None:
    value, type_ = op.attrs["value"], buffer_type(op.result.type)
    if value not in state.globals:
        contents = value
        if isinstance(value, DenseElementsAttr):
            contents = DenseElementsAttr(value.literal, TensorType(type_.shape, type_.element))
        digest = hashlib.sha256(contents.text.encode(errors="replace")).hexdigest()[:12]
        shape = "".join(f"{size}x" for size in type_.shape)
        element = "".join(filter(str.isalnum, type_.element.text))
        name = state.globals[value] = f"__constant_{shape}{element}_{digest}"
        attrs = {"sym_name": StringAttr(name), "sym_visibility": StringAttr("private")}
        more = {"type": type_, "initial_value": contents, "constant": UNIT, **ALIGNED}
        declaration = b.at(Block()).op("memref.global", (), {**attrs, **more})
        declaration.detach()
        state.ctx.new_globals.append(declaration)
    symbol = {"name": SymbolRefAttr(state.globals[value])}
    state.replace(op, Buffer(b.op("memref.get_global", [type_], symbol).result))


def _splat(state: Lowering, b: Emitter, op: Op) -> None:
    made = _allocate_result(state, b, op)
    fill(b, op.operands[0], made.value)
    state.replace(op, made)


def _from_elements(state: Lowering, b: Emitter, op: Op) -> None:
    shape = op.result.shaped.shape
    made = state.allocate(b, op.result.type, shape)
    numbers = [b.index(n) for n in range(max(shape, default=0))]
    for element, at in zip(op.operands, product(*map(range, shape)), strict=True):
        b.op("memref.store", value=element, memref=made.value, indices=[numbers[i] for i in at])
    state.replace(op, made)


def _generate_into(state: Lowering, b: Emitter, op: Op, target: Buffer) -> None:
    """Store what the op's body yields for each index."""
    body, terminator = op.body, op.body.terminator
    element = terminator.operands[0]
    if not any(argument.users for argument in body.args) and all(
        inner is terminator or (inner.has(Trait.CONSTANT) and not is_tensor(inner.result))
        for inner in body.ops
    ):
        for inner in body.ops[:-1]:
            inner.move_before(op)
        fill(b, element, target.value)
        return
    nest, inside = pointwise(b, [], [target.value])
    for argument, index in zip(body.args, loop_indices(inside, len(body.args)), strict=True):
        argument.replace_uses(index)
    for inner in body.ops[:-1]:
        inner.detach()
        nest.body.insert(inner)
    inside.op("linalg.yield", values=terminator.operands)
    state.regions(nest)


def _generate(state: Lowering, b: Emitter, op: Op) -> None:
    made = _allocate_result(state, b, op)
    _generate_into(state, b, op, made)
    state.replace(op, made)


def _place(state: Lowering, b: Emitter, part: Buffer, whole: Buffer, offsets: list[Index]) -> None:
    shape, known = part.type.shape, state.sizes(b, part)
    sizes = [b.index(n) if static == DYNAMIC else n for static, n in zip(shape, known, strict=True)]
    state.copy_into(b, part, whole, Slice(offsets, sizes, [1] * len(sizes)))


def _pad(state: Lowering, b: Emitter, op: Op) -> None:
    made = _allocate_result(state, b, op)
    _generate_into(state, b, op, made)
    _place(state, b, state.operand(b, op, 0), made, mixed(op, "low"))
    state.replace(op, made)


def _concat(state: Lowering, b: Emitter, op: Op) -> None:
    made, axis = _allocate_result(state, b, op), op.int_attr("dim")
    offsets: list[Index] = [0] * made.type.rank
    for index in range(len(op.operands)):
        part = state.operand(b, op, index)
        _place(state, b, part, made, list(offsets))
        if index + 1 < len(op.operands):
            ends = [offsets[axis], state.dim(b, part, axis)]
            offsets[axis] = b.affine("apply", [Sym(0) + Sym(1)], ends)
    state.replace(op, made)


def size_query(state: Lowering, b: Emitter, op: Op) -> None:
    source, dim = state.operand(b, op, 0), constant_int(op.operands[1])
    if dim is not None and 0 <= dim < source.type.rank and source.sizes is not None:
        state.replace(op, b.index(state.dim(b, source, dim)))
    else:
        size = b.op("memref.dim", [INDEX], source=source.value, index=op.operands[1])
        state.replace(op, size.result)


def rank(state: Lowering, b: Emitter, op: Op) -> None:
    state.replace(op, b.op("memref.rank", [INDEX], memref=state.operand(b, op, 0).value).result)


def _extract(state: Lowering, b: Emitter, op: Op) -> None:
    source = state.operand(b, op, 0).value
    load = b.op("memref.load", [op.result.type], memref=source, indices=op.operands[1:])
    state.replace(op, load.result)


def _insert(state: Lowering, b: Emitter, op: Op) -> None:
    dest = state.operand(b, op, 1)
    b.op("memref.store", value=op.operands[0], memref=dest.value, indices=op.operands[2:])
    state.replace(op, dest)


def slice_at(op: Op) -> Slice:
    slice_ = slice_of(op)
    assert slice_ is not None
    return slice_


def extract_slice(state: Lowering, b: Emitter, op: Op) -> None:
    """Out of place, it copies the slice and not the whole source."""
    view = state.subview(b, state.buffer(b, op.operands[0]), slice_at(op), op.result.shaped.shape)
    copy = state.facts.copy_at(op, 0)
    state.replace(op, view if copy is None else state.duplicate(b, view, copy.copies))


def insert_slice(state: Lowering, b: Emitter, op: Op) -> None:
    source, dest = state.operand(b, op, 0), state.operand(b, op, 1)
    state.copy_into(b, source, dest, slice_at(op))
    state.replace(op, dest)


def cast(state: Lowering, b: Emitter, op: Op) -> None:
    source, shaped = state.operand(b, op, 0), op.result.shaped
    known = (source.ranked or source).type
    type_ = buffer_type(shaped, source.type.space)
    if shaped.ranked and known.ranked and known.rank == shaped.rank:
        type_ = MemRefType(shaped.shape, shaped.element, known.layout, known.space)
    else:
        type_ = layouts.with_dynamic_layout(type_)
    state.replace(op, state.cast(b, source, type_))


def _expand(state: Lowering, b: Emitter, op: Op) -> None:
    source, shape = state.operand(b, op, 0), op.result.shaped.shape
    sizes = [
        b.index(state.size(b, size)) if static == DYNAMIC else static
        for static, size in zip(shape, output_sizes(op), strict=True)
    ]
    type_ = layouts.expanded_type(source.type, shape, reassociation(op))
    assert type_ is not None
    static_sizes, dynamic = unmix(sizes)
    attrs = {
        "reassociation": op.attrs["reassociation"],
        "static_output_shape": DenseArrayAttr(static_sizes),
    }
    view = b.op("memref.expand_shape", [type_], attrs, src=source.value, output_shape=dynamic)
    state.replace(op, source.seen_as(view.result, sizes))


def _collapse(state: Lowering, b: Emitter, op: Op) -> None:
    source, groups = state.operand(b, op, 0), reassociation(op)
    if layouts.collapsed_type(source.type, groups, strict=True) is None:
        source = state.duplicate(b, source)
    type_ = layouts.collapsed_type(source.type, groups)
    assert type_ is not None
    attrs = {"reassociation": op.attrs["reassociation"]}
    view = b.op("memref.collapse_shape", [type_], attrs, src=source.value)
    state.replace(op, source.seen_as(view.result))


def _reshape(state: Lowering, b: Emitter, op: Op) -> None:
    source, shape = state.operand(b, op, 0), state.operand(b, op, 1)
    known = (source.ranked or source).type
    if known.layout is not None or not known.ranked:
        source = state.duplicate(b, source)
    type_ = buffer_type(op.result.type, source.type.space)
    view = b.op("memref.reshape", [type_], source=source.value, shape=shape.value)
    state.replace(op, source.seen_as(view.result))


def select_buffer(state: Lowering, b: Emitter, op: Op) -> None:
    choices = [state.operand(b, op, index) for index in (1, 2)]
    type_ = common_type(choices)
    yes, no = (state.cast(b, choice, type_) for choice in choices)
    values = {"true_value": yes.value, "false_value": no.value}
    chosen = b.op("arith.select", [type_], condition=op.operands[0], **values).result
    site = yes.site if yes.site is no.site else Site()
    state.replace(op, Buffer(chosen, site, yes.roots | no.roots))


def mask(state: Lowering, b: Emitter, op: Op) -> None:
    """Its region holds one op, so any copy goes before the mask."""
    *masked, terminator = op.body.ops
    for inner in masked:
        on_buffers(state, b, inner)
    for result, value in zip(op.results, terminator.operands, strict=True):
        if is_tensor(result):
            state.bind(result, state.buffer(b, value))
    set_last_operands(terminator, [v for v in terminator.operands if not is_tensor(v)])
    drop([result for result in op.results if is_tensor(result)])


def materialize(state: Lowering, b: Emitter, op: Op) -> None:
    source, dest = state.operand(b, op, 0), op.operands[1]
    target = state.operand(b, op, 1) if is_tensor(dest) else state.of_memref(dest)
    state.copy(b, source, target)
    state.replace(op, *[target] * len(op.results))


def _to_tensor(state: Lowering, b: Emitter, op: Op) -> None:
    source = state.of_memref(op.operands[0])
    # Without `restrict`, a later store could change what the tensor holds.
    is_promised = "restrict" in op.attrs or "writable" in op.attrs
    usable = is_promised and layouts.strides_of(source.type) is not None
    state.replace(op, source if usable else state.duplicate(b, source))


def _to_buffer(state: Lowering, b: Emitter, op: Op) -> None:
    assert isinstance(op.result.type, MemRefType)
    buffer = state.conform(b, state.operand(b, op, 0), op.result.type)
    reach = Aliases().reach(op.result)
    # What a branch or a loop passes on may outlive the region that frees the buffer.
    if reach.escapes or any(use.frees or use.flows for _, _, use in reach.uses):
        buffer.release()
    for allocation in buffer.roots:
        allocation.memref_users += [user for user, _, _ in reach.uses]
    state.replace(op, buffer.value)


RULES: dict[str, Rule] = {
    "arith.constant": _constant,
    "bufferization.alloc_tensor": _alloc_tensor,
    "bufferization.dealloc_tensor": lambda state, b, op: state.replace(op),
    "bufferization.to_buffer": _to_buffer,
    "bufferization.to_tensor": _to_tensor,
    "tensor.collapse_shape": _collapse,
    "tensor.concat": _concat,
    "tensor.expand_shape": _expand,
    "tensor.extract": _extract,
    "tensor.from_elements": _from_elements,
    "tensor.generate": _generate,
    "tensor.insert": _insert,
    "tensor.pad": _pad,
    "tensor.reshape": _reshape,
    "tensor.splat": _splat,
}
