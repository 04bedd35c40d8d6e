"""The part of the runtime that is compiled with each program: allocation, counters and traps."""

from __future__ import annotations

from mlir_analysis.codegen.builder import Code
from mlir_analysis.codegen.program import OUT_OF_MEMORY, RELEASE, START, STATE, STATE_WORDS, State
from mlir_analysis.codegen.values import POINTER, Int, Val, as_val, constant
from mlir_analysis.ir.types import I1, I64

RUN = "mlir.run"  # The function that `START` guards.
ALIGNMENT = 64
BORROWED = Val("@mlir.borrowed", POINTER)  # The owner of the entry's arguments.
_HEADER_BYTES = 32
_LIVE_MARK = 0x4D4C49524C495645


def _word(index: int) -> str:
    return f"ptr getelementptr (i64, ptr @{STATE}, i64 {int(index)})"


# A heap block starts with {previous, next, size, mark}. The ring of live blocks lets the host
# free what a program leaks, or holds when it traps.
SUPPORT = f"""
@{STATE} = global [{STATE_WORDS} x i64] zeroinitializer
@mlir.live = internal global [2 x ptr] [ptr @mlir.live, ptr @mlir.live]
{BORROWED.ref} = internal global i8 0
@mlir.escape = internal global [128 x i64] zeroinitializer, align 16

declare ptr @malloc(i64)
declare ptr @calloc(i64, i64)
declare void @free(ptr)
declare i32 @_setjmp(ptr) returns_twice
declare void @_longjmp(ptr, i32) noreturn

define i32 @{START}(ptr %records) noinline optnone {{
  %trapped = call i32 @_setjmp(ptr @mlir.escape) returns_twice
  %first = icmp eq i32 %trapped, 0
  br i1 %first, label %run, label %done
run:
  call void @{RUN}(ptr %records)
  br label %done
done:
  ret i32 %trapped
}}

define internal void @mlir.trap(i64 %trap, i64 %a, i64 %b, i64 %c, i64 %d) cold noinline noreturn {{
  store i64 %trap, {_word(State.TRAP)}
  store i64 %a, {_word(State.TRAP_VALUES)}
  store i64 %b, {_word(State.TRAP_VALUES + 1)}
  store i64 %c, {_word(State.TRAP_VALUES + 2)}
  store i64 %d, {_word(State.TRAP_VALUES + 3)}
  call void @_longjmp(ptr @mlir.escape, i32 1)
  unreachable
}}

define internal ptr @mlir.allocate(i64 %size, i64 %extra, i1 %zeroed) noinline {{
  %limit = load i64, {_word(State.MEMORY_LIMIT)}
  %live = load i64, {_word(State.LIVE_BYTES)}
  %globals = load i64, {_word(State.GLOBAL_BYTES)}
  %held = add i64 %live, %globals
  %room = sub i64 %limit, %held
  %fits = icmp ule i64 %size, %room
  %total = add i64 %size, %extra
  br i1 %fits, label %choose, label %refuse
choose:
  br i1 %zeroed, label %clean, label %dirty
clean:
  %cleared = call ptr @calloc(i64 %total, i64 1)
  br label %got
dirty:
  %raw = call ptr @malloc(i64 %total)
  br label %got
got:
  %block = phi ptr [%cleared, %clean], [%raw, %dirty]
  %failed = icmp eq ptr %block, null
  br i1 %failed, label %refuse, label %link
link:
  %last = load ptr, ptr @mlir.live
  %last.next = getelementptr ptr, ptr %last, i64 1
  %block.next = getelementptr ptr, ptr %block, i64 1
  %block.size = getelementptr i64, ptr %block, i64 2
  %block.mark = getelementptr i64, ptr %block, i64 3
  store ptr %last, ptr %block
  store ptr @mlir.live, ptr %block.next
  store i64 %size, ptr %block.size
  store volatile i64 {_LIVE_MARK}, ptr %block.mark
  store ptr %block, ptr %last.next
  store ptr %block, ptr @mlir.live
  %more = add i64 %live, %size
  store i64 %more, {_word(State.LIVE_BYTES)}
  ret ptr %block
refuse:
  ret ptr null
}}

define internal i1 @mlir.free(ptr %block) noinline {{
  %block.mark = getelementptr i64, ptr %block, i64 3
  %mark = load volatile i64, ptr %block.mark
  %is.live = icmp eq i64 %mark, {_LIVE_MARK}
  br i1 %is.live, label %unlink, label %done
unlink:
  store volatile i64 0, ptr %block.mark
  %block.next = getelementptr ptr, ptr %block, i64 1
  %block.size = getelementptr i64, ptr %block, i64 2
  %previous = load ptr, ptr %block
  %next = load ptr, ptr %block.next
  %size = load i64, ptr %block.size
  %previous.next = getelementptr ptr, ptr %previous, i64 1
  store ptr %next, ptr %previous.next
  store ptr %previous, ptr %next
  %live = load i64, {_word(State.LIVE_BYTES)}
  %less = sub i64 %live, %size
  store i64 %less, {_word(State.LIVE_BYTES)}
  call void @free(ptr %block)
  br label %done
done:
  ret i1 %is.live
}}

define void @{RELEASE}() {{
  br label %test
test:
  %last = load ptr, ptr @mlir.live
  %empty = icmp eq ptr %last, @mlir.live
  br i1 %empty, label %done, label %free
free:
  %freed = call i1 @mlir.free(ptr %last)
  br i1 %freed, label %test, label %done
done:
  ret void
}}
"""


def _state(code: Code, word: State) -> Val:
    return code.advance(Val(f"@{STATE}", POINTER), int(word), 8)


def _bump(code: Code, word: State, amount: Int) -> None:
    counter = _state(code, word)
    code.store(counter, code.binary("add", code.load(counter, I64), amount))


def count_allocation(code: Code, size: Int) -> None:
    _bump(code, State.ALLOCATIONS, 1)
    _bump(code, State.ALLOCATED_BYTES, size)
    peak, live = _state(code, State.PEAK_BYTES), _state(code, State.LIVE_BYTES)
    code.store(peak, code.intrinsic("umax", code.load(peak, I64), code.load(live, I64)))


def count_copy(code: Code, size: Int) -> None:
    _bump(code, State.COPIES, 1)
    _bump(code, State.COPIED_BYTES, size)


def allocate(code: Code, size: Int, zeroed: bool, alignment: int = ALIGNMENT) -> tuple[Val, Val]:
    """The block to free, and the aligned memory inside it."""
    slack = _HEADER_BYTES + alignment
    arguments = f"{as_val(size)}, i64 {slack}, {constant(zeroed, I1)}"
    block = code.emit(POINTER, 0, f"call ptr @mlir.allocate({arguments})")
    limit = code.load(_state(code, State.MEMORY_LIMIT), I64)
    code.require(code.test("ne", block, 0), OUT_OF_MEMORY, size, limit)
    unaligned = code.advance(block, slack - 1, 1)
    return block, code.call("llvm.ptrmask.p0.i64", block, unaligned, constant(-alignment))


def free(code: Code, block: Val) -> None:
    code.require(code.test("ne", block, 0), "this frees a buffer that is not on the heap")
    with code.when(code.test("ne", block, BORROWED)):
        was_live = code.emit(I1, 0, f"call i1 @mlir.free({block})")
        code.require(was_live, "this frees a buffer that was already freed")


def clear(code: Code, pointer: Val, size: Int) -> None:
    code.call("llvm.memset.p0.i64", None, pointer, "i8 0", as_val(size), "i1 false")
