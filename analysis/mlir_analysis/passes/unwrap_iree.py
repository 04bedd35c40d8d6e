"""Turns IREE's host code into plain ops, so that `run` can bufferize and compile it.

A buffer view becomes the tensor that is imported from it, or a memref if a result is stored to
it. Work is done in order on one thread, so fences and devices become numbers that nothing uses.
"""

from __future__ import annotations

from collections.abc import Callable

from mlir_analysis.dialects.emit import Emitter
from mlir_analysis.ir.attributes import (
    UNIT,
    DenseElementsAttr,
    IntegerAttr,
    StringAttr,
    SymbolRefAttr,
    type_of,
)
from mlir_analysis.ir.base import Attribute
from mlir_analysis.ir.control import callee_name, is_call
from mlir_analysis.ir.core import Block, Op, Value
from mlir_analysis.ir.definition import Trait
from mlir_analysis.ir.interfaces import mix
from mlir_analysis.ir.types import (
    DYNAMIC,
    INDEX,
    DialectType,
    FloatType,
    FunctionType,
    MemRefType,
    ShapedType,
    TensorType,
    Type,
    bit_width,
)
from mlir_analysis.passes.framework import UNWRAP_IREE, Pass, PassContext
from mlir_analysis.passes.one_shot.calls import has_body


class _Unsupported(Exception):
    """Why the current op has no plain form."""


def _is_handle(type_: Type) -> bool:
    return isinstance(type_, DialectType) and type_.name.startswith("!hal.")


def _returns(function: Op) -> list[Op]:
    return [op for op in function.walk(skip=Trait.FUNCTION) if op.has(Trait.RETURN)]


def _callee(ctx: PassContext, op: Op) -> Op | None:
    callee = ctx.symbols.symbol(callee_name(op) or "") if is_call(op) else None
    return callee if callee and has_body(callee) else None


def _plain_type(ctx: PassContext, value: Value, seen: frozenset[Value] = frozenset()) -> Type:
    """What a handle stands for, from where it is made or used, through calls."""
    if not _is_handle(value.type):
        return value.type

    found: list[Type] = []
    linked: list[Value] = []
    if export := value.defined_by("hal.tensor.export"):
        return export.operands[0].type
    if value.op and (callee := _callee(ctx, value.op)):
        linked += [op.operands[value.index] for op in _returns(callee)]
    for user, index in value.uses():
        if user.kind == "hal.tensor.import" and index == 0:
            found.append(user.result.type)
        elif user.kind == "hal.tensor.alias" and user.operand("storage") is value:
            found.append(MemRefType(user.result.shaped.shape, user.result.type.element))
        elif callee := _callee(ctx, user):
            linked.append(callee.body.args[index])
    found += [_plain_type(ctx, other, seen | {value}) for other in linked if other not in seen]
    return next(
        (t for kind in (MemRefType, TensorType) for t in found if isinstance(t, kind)), INDEX
    )


def run(ctx: PassContext, function: Op) -> bool:
    if not function.has(Trait.FUNCTION) or not has_body(function):
        return False
    ops = function.walk(skip=Trait.FUNCTION)
    blocks = [block for op in ops for region in op.regions for block in region.blocks]
    values = [*(a for block in blocks for a in block.args), *(r for op in ops for r in op.results)]
    plain = {value: _plain_type(ctx, value) for value in values if _is_handle(value.type)}
    for value, type_ in plain.items():
        value.type = type_
    for op in ops:
        if rule := _call if is_call(op) else _RULES.get(op.kind):
            try:
                results = rule(ctx, Emitter.before(op, UNWRAP_IREE), op)
            except _Unsupported as reason:
                ctx.skip(op, f"can't run '{op.name}': {reason}")
                return False
            if results is not None:
                op.replace_with(results)
    for op in ops:
        if op.kind == "util.global.address" and not op.result.users:
            op.erase()
    written = function.attr("function_type", FunctionType)
    returned = next(([v.type for v in op.operands] for op in _returns(function)), written.results)
    function.set_attr("function_type", FunctionType((a.type for a in function.body.args), returned))
    return True


def _converted(b: Emitter, value: Value, type_: Type) -> Value:
    """A memref is copied, since a result may later be stored to it."""
    if isinstance(value.type, MemRefType) and isinstance(type_, TensorType):
        whole = TensorType(value.type.shape, value.type.element)
        value = b.op("bufferization.to_tensor", [whole], buffer=value).result
    if value.type is type_:
        return value
    is_castable = isinstance(type_, ShapedType) and type(value.type) is type(type_)
    if not is_castable or _dynamic(value.type) is not _dynamic(type_):
        raise _Unsupported(f"one buffer is used both as {value.type} and as {type_}")
    return b.cast(value, type_)


def _dynamic(type_: Type) -> Type:
    assert isinstance(type_, ShapedType)
    return TensorType([DYNAMIC] * type_.rank, type_.element)


def _call(ctx: PassContext, b: Emitter, op: Op) -> None:
    if callee := _callee(ctx, op):
        for index, parameter in enumerate(callee.body.args):
            if _is_handle(parameter.type):
                wanted = _plain_type(ctx, parameter)
                passed = (
                    b.index(0) if wanted is INDEX else _converted(b, op.operands[index], wanted)
                )
                op.set_operand(index, passed)


def _import(ctx: PassContext, b: Emitter, op: Op) -> list[Value]:
    outside, inside = op.attr("target_encoding", TensorType), op.result.shaped
    if op.optional("byte_offset") is not None:
        raise _Unsupported("an offset into a buffer is not supported")
    are_alike = outside.shape == inside.shape and (
        bit_width(outside.element) == bit_width(inside.element)
        and isinstance(outside.element, FloatType) == isinstance(inside.element, FloatType)
    )
    if not are_alike:
        raise _Unsupported(f"{outside} can't be seen as {inside}")
    return [_converted(b, op.operands[0], inside)]


def _dim(ctx: PassContext, b: Emitter, op: Op) -> list[Value]:
    view, dim = op.operands[0], op.int_attr("index")
    if view.type is INDEX or not 0 <= dim < view.shaped.rank:
        raise _Unsupported("no tensor with that dimension is imported from the buffer")
    return [b.index(b.dim(view, dim))]


def _store(b: Emitter, tensor: Value, memref: Value) -> None:
    name, attrs = "bufferization.materialize_in_destination", {"writable": UNIT}
    source = _converted(b, tensor, TensorType(memref.shaped.shape, memref.type.element))
    b.op(name, (), attrs, source=source, dest=memref)


def _alias(ctx: PassContext, b: Emitter, op: Op) -> list[Value]:
    if not isinstance(op.operand("storage").type, MemRefType):
        raise _Unsupported("its storage is not an argument")
    _store(b, op.operands[0], op.operand("storage"))
    return op.operands[:1]


def _passed_through(ctx: PassContext, b: Emitter, op: Op) -> list[Value]:
    return op.operands[: len(op.results)]


def _zeros(ctx: PassContext, b: Emitter, op: Op) -> list[Value]:
    if any(isinstance(result.type, DialectType) for result in op.results):
        raise _Unsupported(f"values of type {op.result.type} are not supported")
    return [b.constant(IntegerAttr(0, result.type)) for result in op.results]


def _known(b: Emitter, value: Attribute, type_: Type) -> Value:
    if type_of(value) is None:
        raise _Unsupported(f"the file has no data for {value.text[:80]}")
    return _converted(b, b.constant(value), type_)


def _constant(ctx: PassContext, b: Emitter, op: Op) -> list[Value]:
    return [_known(b, op.attrs["value"], op.result.type)]


def _reshape(ctx: PassContext, b: Emitter, op: Op) -> list[Value]:
    sizes = [b.index(size) for size in mix(op.result.shaped.shape, op.group("result_dims"))]
    shape = b.op("tensor.from_elements", [TensorType([len(sizes)], INDEX)], elements=sizes).result
    return b.op("tensor.reshape", [op.result.type], source=op.operands[0], shape=shape).results


def _expectation(ctx: PassContext, b: Emitter, op: Op) -> list[Value]:
    """`check.expect_eq` and its kin take memrefs when they run."""
    name, [lhs, *others] = op.kind.removesuffix("_const"), op.operands
    if not isinstance(lhs.type, TensorType):
        raise _Unsupported("it needs tensors")
    rhs = others[0] if others else _known(b, op.attrs["value"], lhs.type)
    type_, read_only = MemRefType(lhs.type.shape, lhs.type.element), {"read_only": UNIT}
    lhs, rhs = (
        b.op("bufferization.to_buffer", [type_], read_only, tensor=t).result for t in (lhs, rhs)
    )
    b.op(name, (), {k: v for k, v in op.attrs.items() if k != "value"}, lhs=lhs, rhs=rhs)
    return []


# Globals


def _declaration(ctx: PassContext, op: Op) -> Op:
    is_indirect = op.kind.endswith(".indirect")
    naming = op.operand("global").defined_by("util.global.address") if is_indirect else op
    found = naming and ctx.symbols.symbol(naming.attr("global", SymbolRefAttr).path[0])
    if not found or found.kind != "util.global":
        raise _Unsupported("it can't be told which `util.global` this is")
    return found


def _memory(ctx: PassContext, b: Emitter, declaration: Op) -> Value:
    """A `memref.global` that stands for the declaration. A scalar's has rank 0."""
    held, initial = declaration.attr("type", Type), declaration.attrs.get("initial_value")
    tensor = held if isinstance(held, TensorType) else TensorType((), held)
    if tensor.num_elements is None or isinstance(held, DialectType):
        raise _Unsupported(f"a global of type {held} can't change")
    if initial is None or initial.text.startswith("#util.uninitialized"):
        initial = DenseElementsAttr.of([0], tensor)
    elif type_of(initial) is None:
        raise _Unsupported(f"the file has no data for {initial.text[:80]}")
    type_, name = (
        MemRefType(tensor.shape, tensor.element),
        f"{declaration.str_attr('sym_name')}.data",
    )
    attrs = {"sym_name": StringAttr(name), "type": type_, "initial_value": initial}
    made = Emitter(Block(), None, declaration, UNWRAP_IREE).op("memref.global", (), attrs)
    made.detach()
    ctx.new_globals.append(made)
    return b.op("memref.get_global", [type_], {"name": SymbolRefAttr(name)}).result


def _load_global(ctx: PassContext, b: Emitter, op: Op) -> list[Value]:
    declaration, type_ = _declaration(ctx, op), op.result.type
    initial, is_mutable = declaration.attrs.get("initial_value"), "is_mutable" in declaration.attrs
    if _is_handle(declaration.attr("type", Type)):
        return _only_a_device(ctx, b, op, type_)
    if initial is not None and not is_mutable:
        return [_known(b, initial, type_)]
    memory = _memory(ctx, b, declaration)
    if not isinstance(type_, TensorType):
        return b.op("memref.load", [type_], memref=memory).results
    whole = TensorType(memory.shaped.shape, type_.element)
    attrs = {} if is_mutable else {"restrict": UNIT}  # Without it, the tensor is a copy.
    return [
        _converted(b, b.op("bufferization.to_tensor", [whole], attrs, buffer=memory).result, type_)
    ]


def _store_global(ctx: PassContext, b: Emitter, op: Op) -> list[Value]:
    declaration, value = _declaration(ctx, op), op.operands[0]
    if _is_handle(declaration.attr("type", Type)):
        return _only_a_device(ctx, b, op, value.type)
    if isinstance(value.type, TensorType):
        _store(b, value, _memory(ctx, b, declaration))
    else:
        b.op("memref.store", value=value, memref=_memory(ctx, b, declaration))
    return []


def _only_a_device(ctx: PassContext, b: Emitter, op: Op, type_: Type) -> list[Value]:
    if type_ is not INDEX:
        raise _Unsupported("a global can't hold a buffer view")
    return _zeros(ctx, b, op)


_Rule = Callable[[PassContext, Emitter, Op], "list[Value] | None"]
_RULES: dict[str, _Rule] = {
    name: rule
    for rule, names in {
        _import: "hal.tensor.import",
        _dim: "hal.buffer_view.dim",
        _alias: "hal.tensor.alias",
        _passed_through: """hal.tensor.export hal.tensor.barrier hal.tensor.transients
            util.optimization_barrier flow.tensor.tie_shape""",
        _zeros: "util.null hal.devices.get hal.fence.create hal.fence.signal hal.fence.await",
        _constant: "util.unfoldable_constant flow.tensor.constant flow.tensor.dynamic_constant",
        _reshape: "flow.tensor.reshape",
        _expectation: """check.expect_eq check.expect_eq_const check.expect_almost_eq
            check.expect_almost_eq_const""",
        _load_global: "util.global.load util.global.load.indirect",
        _store_global: "util.global.store util.global.store.indirect",
    }.items()
    for name in names.split()
}

PASS = Pass(UNWRAP_IREE, "Turn IREE's host code into plain ops, for `run`.", run)
