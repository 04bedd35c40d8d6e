"""The functions that sanitized code calls: the lives of buffers, their tags, and races."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from enum import IntEnum

from mlir_analysis.codegen import heap
from mlir_analysis.codegen.builder import Code, Variable
from mlir_analysis.codegen.host_calls import notify
from mlir_analysis.codegen.module_builder import ModuleBuilder
from mlir_analysis.codegen.program import Action, Event
from mlir_analysis.codegen.sanitizer.records import (
    MOST_BUFFERS,
    ON_TENSORS,
    REPORT_WORDS,
    SITE_BITS,
    SITE_MASK,
    TAG_BYTES,
    Fault,
    Memory,
    Owner,
    Parallel,
    Touch,
)
from mlir_analysis.codegen.values import NULL, POINTER, Int, Val, as_val, constant, spell
from mlir_analysis.ir.core import Op
from mlir_analysis.ir.types import I32, I64, Type

# Globals of one word each.
OWNERS, OWNER_COUNT, STACK_TOP, CLOCK, INNERMOST = (
    Val(f"@mlir.{name}", POINTER) for name in ("owners", "count", "top", "clock", "innermost")
)
_CONFLICTS = {
    Touch.READ: (Touch.WRITE, Touch.ATOMIC),
    Touch.WRITE: (Touch.WRITE, Touch.ATOMIC, Touch.READ),
    Touch.ATOMIC: (Touch.WRITE, Touch.READ),
}


def get(code: Code, record: Val, word: IntEnum, element: Type = I64) -> Val:
    return code.load(code.advance(record, int(word), 8), element)


def put(code: Code, record: Val, word: int, value: Int) -> None:
    code.store(code.advance(record, int(word), 8), as_val(value))


def report(code: Code, condition: Int, fault: Fault, *words: Int, text: str = "") -> None:
    """Stop the program if the condition holds."""
    with code.when(condition):
        record = code.local(f"[{REPORT_WORDS} x i64]")
        for number, word in enumerate([fault, *words]):
            put(code, record, number, word)
        notify(code, Event(Action.FAULT, text=text), record)
        code.require(False, "the sanitizer stopped the program")


def call(code: Code, name: str, result: Type | None, *arguments: Int) -> Val:
    """Call one of the functions below."""
    listed = ", ".join(str(as_val(argument)) for argument in arguments)
    if result is None:
        code.do(f"call void @mlir.{name}({listed})")
        return NULL
    return code.emit(result, 0, f"call {spell(result)} @mlir.{name}({listed})")


def define_support(module: ModuleBuilder, entry: Op) -> None:
    for word in (OWNERS, OWNER_COUNT, STACK_TOP, CLOCK, INNERMOST):
        module.definitions.append(f"{word.ref} = internal global i64 0")

    def define(name: str, body: Callable[..., Val | None], *types: Type, traits: str = "") -> None:
        code = Code(module, entry)
        parameters = [code.fresh(type_) for type_ in types]
        result = body(code, *parameters)
        code.do(f"ret {result or 'void'}")
        returns, listed = result.type if result else "void", ", ".join(map(str, parameters))
        code.finish(f"internal {returns} @mlir.{name}({listed}) {traits}")

    access, apart = (POINTER, POINTER, I64, I64, I64), "noinline"
    define("begin", _begin, POINTER, I64, I64, I64, I64, I32, POINTER, traits=apart)
    define("end", _end, POINTER, I64, traits=apart)
    define("dealloc", _dealloc, POINTER, I64, traits=apart)
    define("unwind", _unwind, POINTER, I64, traits=apart)
    define("refuse", _refuse, POINTER, I64, I64, I64, traits="cold noinline")
    define("race", _race, POINTER, I64, I64, I64, traits=apart)
    define("concurrent", _concurrent_loop, I64, I64, I64)
    define("read", _read, *access)
    define("write", _write, *access, I32)


def _zeros(code: Code, count: Int, size: int, site: Val) -> Val:
    memory = code.emit(POINTER, 0, f"call ptr @calloc({as_val(count)}, i64 {size})")
    report(code, code.test("eq", memory, 0), Fault.NO_ROOM, site)
    return memory


def _element_count(code: Code, owner: Val) -> Int:
    return code.add(
        code.binary("lshr", *(get(code, owner, w) for w in (Owner.BYTES, Owner.SHIFT))), 1
    )


def _unused_owner(code: Code, site: Val) -> Val:
    """Records are reused in rotation, so that a stale buffer finds its own for long."""
    with code.when(code.test("eq", code.load(OWNERS, POINTER), 0)):
        code.store(OWNERS, _zeros(code, MOST_BUFFERS, 8 * Owner.LENGTH, site))
    found, first = code.label(), code.load(OWNER_COUNT, I64)
    chosen = Variable(code, NULL)
    with code.loop(first, code.add(first, MOST_BUFFERS)) as count:
        slot = code.binary("urem", count, MOST_BUFFERS)
        owner = code.advance(code.load(OWNERS, POINTER), slot, 8 * Owner.LENGTH)
        chosen.set(owner)
        code.store(OWNER_COUNT, code.binary("add", count, 1))
        is_new = code.test("eq", get(code, owner, Owner.MEMORY), 0)
        is_dead, taken = code.test("ne", get(code, owner, Owner.ENDED_AT), 0), code.label()
        code.branch(code.any([is_new, is_dead]), found, taken)
        code.begin(taken)
    report(code, True, Fault.TOO_MANY, site)
    code.jump(found)
    code.begin(found)
    return chosen.get()


def _begin(
    code: Code, data: Val, size: Val, shift: Val, memory: Val, site: Val, tag: Val, block: Val
) -> Val:
    """The owner of a new buffer, whose elements all have this tag."""
    owner = _unused_owner(code, site)
    words: dict[Owner, Int] = {
        Owner.DATA: data, Owner.BYTES: size, Owner.SHIFT: shift, Owner.MEMORY: memory,
        Owner.ENDED_AT: 0, Owner.MADE_AT: site, Owner.HISTORY: NULL, Owner.BLOCK: block,
    }  # fmt: skip
    for word, value in words.items():
        put(code, owner, word, value)
    count = _element_count(code, owner)
    tags = _zeros(code, count, TAG_BYTES, site)
    put(code, owner, Owner.TAGS, tags)
    with code.when(code.test("ne", tag, 0)), code.loop(0, count) as element:
        code.store(code.advance(tags, element, TAG_BYTES), tag)
    with code.when(code.test("eq", memory, Memory.STACK)):
        put(code, owner, Owner.BELOW, code.load(STACK_TOP, POINTER))
        code.store(STACK_TOP, owner)
    return owner


def _end(code: Code, owner: Val, site: Val) -> None:
    put(code, owner, Owner.ENDED_AT, site)
    for word in (Owner.TAGS, Owner.HISTORY):
        code.do(f"call void @free({get(code, owner, word, POINTER)})")


def _dealloc(code: Code, owner: Val, site: Val) -> None:
    block = get(code, owner, Owner.BLOCK, POINTER)
    report(code, code.test("eq", block, 0), Fault.NOT_ON_HEAP, site, owner)
    is_dead = code.test("ne", get(code, owner, Owner.ENDED_AT), 0)
    report(code, is_dead, Fault.FREED_TWICE, site, owner)
    call(code, "end", None, owner, site)
    heap.free(code, block)


def _unwind(code: Code, kept: Val, site: Val) -> None:
    """End the stack buffers above `kept`."""
    head, body, done = code.label(), code.label(), code.label()
    code.jump(head)
    code.begin(head)
    top = code.load(STACK_TOP, POINTER)
    code.branch(code.test("ne", top, kept), body, done)
    code.begin(body)
    call(code, "end", None, top, site)
    code.store(STACK_TOP, get(code, top, Owner.BELOW, POINTER))
    code.jump(head)
    code.begin(done)


def _refuse(code: Code, owner: Val, offset: Val, touch: Val, site: Val) -> None:
    is_dead = code.test("ne", get(code, owner, Owner.ENDED_AT), 0)
    report(code, is_dead, Fault.DEAD, site, owner, code.binary("urem", touch, ON_TENSORS))
    report(code, True, Fault.OUTSIDE, site, owner, offset)


@contextmanager
def _each_tag(
    code: Code, owner: Val, pointer: Val, size: Val, touch: Val, site: Val
) -> Iterator[Val]:
    """Check an access, and loop over the addresses of the tags that it covers."""
    address = code.cast("ptrtoint", pointer, I64)
    first = code.binary("sub", address, get(code, owner, Owner.DATA))
    last = code.binary("add", first, code.sub(size, 1))
    limit, shift = get(code, owner, Owner.BYTES), get(code, owner, Owner.SHIFT)
    faults = [code.test("uge", end, limit) for end in (first, last)]
    with code.when(code.any([code.test("ne", get(code, owner, Owner.ENDED_AT), 0), *faults])):
        call(code, "refuse", None, owner, first, touch, site)
        code.do("unreachable")
        code.begin(code.label())
    start, stop = code.binary("lshr", first, shift), code.add(code.binary("lshr", last, shift), 1)
    with code.final_loops(), code.loop(start, stop) as element:
        with code.when(code.test("ne", code.load(INNERMOST, POINTER), 0)):
            call(code, "race", None, owner, element, touch, site)
        yield code.advance(get(code, owner, Owner.TAGS, POINTER), element, TAG_BYTES)


def _read(code: Code, owner: Val, pointer: Val, size: Val, touch: Val, site: Val) -> Val:
    worst = Variable(code, constant(0, I32))
    worst.set(constant(0, I32))
    with _each_tag(code, owner, pointer, size, touch, site) as place:
        worst.set(code.intrinsic("umax", worst.get(), code.load(place, I32)))
    return worst.get()


def _write(
    code: Code, owner: Val, pointer: Val, size: Val, touch: Val, site: Val, tag: Val
) -> None:
    with _each_tag(code, owner, pointer, size, touch, site) as place:
        code.store(place, tag)


def _concurrent_loop(code: Code, stamp: Val, touch: Val, site: Val) -> Val:
    """The running loop in one of whose earlier iterations a touch happened, or null."""
    time, current = code.binary("lshr", stamp, SITE_BITS), Variable(code, NULL)
    current.set(code.load(INNERMOST, POINTER))
    head, test, outward, done = (code.label() for _ in range(4))
    code.jump(head)
    code.begin(head)
    loop = current.get()
    code.branch(code.test("eq", loop, 0), done, test)
    code.begin(test)
    since = code.test("uge", time, get(code, loop, Parallel.LOOP_START))
    before = code.test("ult", time, get(code, loop, Parallel.ITERATION_START))
    counts = [
        code.test("ult", touch, ON_TENSORS),
        code.test("ne", get(code, loop, Parallel.SHARES_TENSORS), 0),
        code.test("eq", get(code, loop, Parallel.SITE), site),
    ]
    code.branch(code.all([since, before, code.any(counts)]), done, outward)
    code.begin(outward)
    current.set(get(code, loop, Parallel.OUTER, POINTER))
    code.jump(head)
    code.begin(done)
    return loop


def _race(code: Code, owner: Val, element: Val, touch: Val, site: Val) -> None:
    """One earlier touch of each kind is enough, if it is kept for as long as it is concurrent."""
    with code.when(code.test("ne", get(code, owner, Owner.MEMORY), Memory.SCRATCH)):
        with code.when(code.test("eq", get(code, owner, Owner.HISTORY, POINTER), 0)):
            history = _zeros(code, _element_count(code, owner), 8 * len(Touch), site)
            put(code, owner, Owner.HISTORY, history)
        stamps = code.advance(get(code, owner, Owner.HISTORY, POINTER), element, 8 * len(Touch))
        for kind, conflicts in _CONFLICTS.items():
            with code.when(code.test("eq", code.binary("urem", touch, ON_TENSORS), kind)):
                for other in conflicts:
                    stamp = get(code, stamps, other)
                    loop = call(code, "concurrent", POINTER, stamp, touch, site)
                    details = (
                        owner,
                        kind,
                        element,
                        other,
                        code.binary("and", stamp, SITE_MASK),
                        loop,
                    )
                    report(code, code.test("ne", loop, 0), Fault.RACE, site, *details)
                kept = call(code, "concurrent", POINTER, get(code, stamps, kind), touch, site)
                with code.when(code.test("eq", kept, 0)):
                    now = code.binary("shl", code.load(CLOCK, I64), SITE_BITS)
                    put(code, stamps, kind, code.binary("or", now, site))
