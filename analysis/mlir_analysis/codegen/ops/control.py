"""The `scf` and `cf` dialects. Parallel loops run in order, on one thread."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, nullcontext
from functools import partial

from mlir_analysis.codegen.buffers import Lowered
from mlir_analysis.codegen.loop_checks import innermost_loop
from mlir_analysis.codegen.lowering import Lowering, Results, Slots, lowers
from mlir_analysis.codegen.values import NULL, Int, Val, constant_like
from mlir_analysis.ir.core import Op, Value
from mlir_analysis.ir.interfaces import as_loop, mix
from mlir_analysis.ir.types import MemRefType

_CARRIED_FROM = {"scf.for": "initArgs", "affine.for": "inits"}


@contextmanager
def stack_scope(code: Lowering, op: Op) -> Iterator[None]:
    """Give back the stack that the ops inside take."""
    if not any(inner.kind == "memref.alloca" for inner in op.walk()):
        yield
        return
    top = code.call("llvm.stacksave.p0", NULL)
    # Upstream's lowering keeps a loop's stack buffers alive, so a loop may hand one on.
    hands_on = as_loop(op) is not None and any(isinstance(r.type, MemRefType) for r in op.results)
    with nullcontext() if hands_on else code.stack_lifetime(op):
        yield
    code.call("llvm.stackrestore.p0", None, top)


def _origin(value: Value) -> Value:
    """Through the loops that hand a buffer on untouched."""
    while (op := value.op) is not None and op.kind in _CARRIED_FROM:
        if not _is_handed_on(op, value.index):
            break
        value = op.group(_CARRIED_FROM[op.kind])[value.index]
    return value


def _is_handed_on(loop: Op, index: int) -> bool:
    return _origin(loop.body.terminator.operands[index]) is loop.body.args[index + 1]


def counted_loop(
    code: Lowering, op: Op, lower: Int, upper: Int, step: Int, is_unsigned: bool = False
) -> list[Lowered]:
    """A buffer that every iteration hands on keeps what is known of its sizes and strides."""
    inits = code.get_all(op.group(_CARRIED_FROM[op.kind]))
    fixed = [isinstance(r.type, MemRefType) and _is_handed_on(op, r.index) for r in op.results]
    carried = Slots(code, (result.type for result in op.results))

    def current() -> list[Lowered]:
        values = zip(fixed, inits, carried.get(), strict=True)
        return [init if is_fixed else latest for is_fixed, init, latest in values]

    def body(index: Int) -> None:
        with stack_scope(code, op):
            carried.set(code.inline_block(op.body, [index, *current()]))

    carried.set(inits)
    if is_unsigned:
        with code.loop(lower, upper, step, "ult") as index:
            body(index)
    else:
        innermost_loop(code, op, op.body.args[0], (lower, upper, step), body)
    return current()


def _check_step(code: Lowering, step: Int) -> None:
    known = step.known if isinstance(step, Val) else step
    if known is None or known <= 0:
        code.check(
            code.compare("sgt", step, 0), "the loop's step is {}, which is not positive", step
        )


@lowers("scf.for")
def _for(code: Lowering, op: Op) -> Results:
    lower, upper, step = map(code.val, op.operands[:3])
    if "unsignedCmp" in op.attrs:
        code.check(code.test("ne", step, 0), "the loop's step is 0")
        return counted_loop(code, op, lower, upper, step, is_unsigned=True)
    with code.when(code.test("slt", lower, upper)):
        _check_step(code, step)
    return counted_loop(code, op, lower, upper, step)


def loop_nest(
    code: Lowering,
    op: Op,
    ranges: Iterable[tuple[Int, Int, Int]],
    take: Callable[[list[Lowered]], None] = lambda _: None,
) -> None:
    """Run the op's body at each point. `take` gets what each iteration yields."""
    indices: list[Int] = []

    def body(*innermost: Int) -> None:
        start_iteration([*indices, *innermost])
        with stack_scope(code, op):
            yielded = code.inline_block(op.body, [*indices, *innermost])
            with code.atomically():
                take(yielded)

    with ExitStack() as stack:
        start_iteration = stack.enter_context(code.parallel_loop(len(op.body.args)))
        for variable, bounds in zip(op.body.args, ranges, strict=True):
            _check_step(code, bounds[2])
            if variable is op.body.args[-1]:
                innermost_loop(code, op, variable, bounds, body)
                return
            indices.append(stack.enter_context(code.loop(*bounds)))
            code.bind([variable], indices[-1:])
        body()


@lowers("scf.parallel")
def _parallel(code: Lowering, op: Op) -> Results:
    lower, upper, steps = (code.indices(op.group(g)) for g in ("lowerBound", "upperBound", "step"))
    totals = Slots(code, (result.type for result in op.results))
    totals.set(code.get_all(op.group("initVals")))

    def take(terms: list[Lowered]) -> None:
        reductions = zip(op.body.terminator.regions, totals.get(), terms, strict=True)
        totals.set([code.inline_block(r.blocks[0], pair)[0] for r, *pair in reductions])

    loop_nest(code, op, zip(lower, upper, steps, strict=True), take)
    return totals.get()


@lowers("scf.forall")
def _forall(code: Lowering, op: Op) -> Results:
    lower, upper, steps = (
        code.indices(mix(op.ints(f"static{part}"), op.group(f"dynamic{part}")))
        for part in ("LowerBound", "UpperBound", "Step")
    )
    loop_nest(code, op, zip(lower, upper, steps, strict=True))
    return None


def conditional(code: Lowering, op: Op, condition: Int) -> list[Lowered]:
    results = Slots(code, (result.type for result in op.results))

    def side(index: int) -> None:
        if index < len(op.regions) and op.regions[index].blocks:
            results.set(code.inline_block(op.regions[index].blocks[0]))

    # Both sides are lowered, so that what can't run is reported whatever the condition.
    chooser = condition if isinstance(condition, Val) else code.test("ne", int(condition), 0)
    code.either(chooser, partial(side, 0), partial(side, 1))
    return results.get()


@lowers("scf.if")
def _if(code: Lowering, op: Op) -> Results:
    return conditional(code, op, code.val(op.operands[0]))


@lowers("scf.while")
def _while(code: Lowering, op: Op) -> Results:
    before, after = (region.blocks[0] for region in op.regions)
    carried = Slots(code, (value.type for value in op.operands))
    carried.set(code.get_all(op.operands))
    head, body, done = code.label(), code.label(), code.label()
    code.jump(head)
    code.begin(head)
    condition, *forwarded = code.inline_block(before, carried.get())
    assert isinstance(condition, Val)
    code.branch(condition, body, done)
    code.begin(body)
    carried.set(code.inline_block(after, forwarded))
    code.jump(head)
    code.begin(done)
    return forwarded


@lowers("scf.execute_region", "flow.dispatch.region")
def _execute_region(code: Lowering, op: Op) -> Results:
    return code.inline_region(op.regions[0], (), (result.type for result in op.results))


@lowers("memref.alloca_scope")
def _alloca_scope(code: Lowering, op: Op) -> Results:
    with stack_scope(code, op):
        return _execute_region(code, op)


def _dispatch(code: Lowering, flag: Val, cases: Sequence[int], arm: Callable[[int], None]) -> None:
    """`arm(0)` emits the default, and `arm(n)` case `n - 1`. Each must end its block."""
    default, *labels = (code.label() for _ in range(len(cases) + 1))
    pairs = zip(cases, labels, strict=True)
    table = " ".join(f"{constant_like(case, flag)}, label %{label}" for case, label in pairs)
    code.decide(flag)
    code.do(f"switch {flag}, label %{default} [{table}]")
    for number, label in enumerate([default, *labels]):
        code.begin(label)
        arm(number)


@lowers("scf.index_switch")
def _index_switch(code: Lowering, op: Op) -> Results:
    results, after = Slots(code, (result.type for result in op.results)), code.label()

    def arm(number: int) -> None:
        results.set(code.inline_block(op.regions[number].blocks[0]))
        code.jump(after)

    _dispatch(code, code.val(op.operands[0]), op.ints("cases"), arm)
    code.begin(after)
    return results.get()


def _take_edge(code: Lowering, op: Op, number: int, first_operand: int = 1) -> None:
    """Every branch lists its successors' arguments in order, after its condition."""
    start = first_operand + sum(len(block.args) for block in op.successors[:number])
    target = op.successors[number]
    code.go_to(target, code.get_all(op.operands[start : start + len(target.args)]))


@lowers("cf.br")
def _branch(code: Lowering, op: Op) -> Results:
    _take_edge(code, op, 0, first_operand=0)
    return None


@lowers("cf.cond_br", "cf.switch")
def _conditional_branch(code: Lowering, op: Op) -> Results:
    cases = (0,) if op.kind == "cf.cond_br" else op.ints("case_values")
    _dispatch(code, code.val(op.operands[0]), cases, partial(_take_edge, code, op))
    return None


@lowers("cf.assert")
def _assert(code: Lowering, op: Op) -> Results:
    message = (op.str_attr("msg") or "").replace("{", "{{").replace("}", "}}")
    code.check(code.val(op.operands[0]), f"assertion failed: {message}")
    return None
