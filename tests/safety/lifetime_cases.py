"""Cases for the lifetime rules. A comment marks each line that must be reported."""

from tests.safety.cases import split

HELPERS = """
func.func private @external(M)
func.func private @printMemrefI32(memref<*xi32>)
func.func private @abort()
func.func private @drop(%b: M) {
  free %b
  return
}
func.func private @drop_if(%b: M, %really: i1) {
  scf.if %really {
    free %b
  }
  return
}
func.func private @drop_later(%b: M) {
  func.call @drop(%b) : (M) -> ()
  return
}
func.func private @clear(%b: D) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %zero = arith.constant 0 : i32
  %n = memref.dim %b, %c0 : D
  for %i to %n {
    memref.store %zero, %b[%i] : D
  }
  return
}
func.func private @size(%b: D) -> index {
  %c0 = arith.constant 0 : index
  %n = memref.dim %b, %c0 : D
  return %n : index
}
func.func private @make() -> M {
  %b = new
  return %b : M
}
func.func private @same(%b: M) -> M {
  return %b : M
}
func.func private @replace(%b: M) -> M {
  %other = new
  free %b
  return %other : M
}
func.func private @local() -> M {
  %b = memref.alloca() : M
  return %b : M
}
func.func private @lend_or_make(%b: M, %make: i1) -> (M, i1) {
  %r = scf.if %make -> M {
    %fresh = new
    scf.yield %fresh : M
  } else {
    scf.yield %b : M
  }
  return %r, %make : M, i1
}
func.func private @recur(%b: M, %again: i1) {
  scf.if %again {
    func.call @recur(%b, %again) : (M, i1) -> ()
  }
  return
}
"""

CASES = split("""
# use through a reshape
%a = new
%grid = memref.expand_shape %a [[0, 1]] output_shape [2, 4] : M into memref<2x4xi32>
free %a
memref.store %x, %grid[%c0, %c0] : memref<2x4xi32> // use-after-free
write %a
# only the size is asked
%a = memref.alloc(%n) : D
memref.dealloc %a : D
%size = memref.dim %a, %c0 : D
%again = func.call @size(%a) : (D) -> index
memref.prefetch %a[%c0], read, locality<3>, data : D
# an argument is freed and used
free %given
write %given // use-after-free
# freed in one branch
%a = new
scf.if %c {
  free %a
}
write %a // use-after-free
"other.keep"(%a) : (M) -> ()
# freed in a branch on an unknown test
%u = unknown : i1
scf.if %u {
  free %given
}
write %given // use-after-free
# opposite branches
%a = new
%not = arith.xori %c, %true : i1
scf.if %c {
  free %a
}
scf.if %not {
  write %a
  free %a
}
# opposite comparisons
%a = new
%low = arith.cmpi slt, %n, %c50 : index
%high = arith.cmpi sge, %n, %c50 : index
scf.if %low {
  free %a
}
scf.if %high {
  write %a
  free %a
}
# comparisons that overlap
%a = new
%low = arith.cmpi sle, %n, %c50 : index
%high = arith.cmpi sge, %n, %c50 : index
scf.if %low {
  free %a
}
scf.if %high {
  free %a // double-free
}
# comparisons that leave a gap
%a = new // memory-leak
%low = arith.cmpi slt, %n, %c50 : index
%high = arith.cmpi sgt, %n, %c50 : index
scf.if %low {
  free %a
}
scf.if %high {
  free %a
}
# two unknown tests may be opposites
%a = new
%u = unknown : i1
%w = unknown : i1
scf.if %u {
  free %a
}
scf.if %w {
  write %a
  free %a
}
# an unknown test may be the opposite of an argument
%a = new
%u = unknown : i1
scf.if %c {
  free %a
}
scf.if %u {
  free %a
}
# an unknown test may always hold
%a = new
%u = unknown : i1
scf.if %u {
  free %a
}
# one unknown test twice
%u = unknown : i1
scf.if %u {
  free %given
}
scf.if %u {
  write %given // use-after-free
}
# dead code
%u = unknown : index
%low = arith.cmpi slt, %u, %c4 : index
%high = arith.cmpi sgt, %u, %c8 : index
scf.if %low {
  scf.if %high {
    free %given
  }
}
scf.if %false {
  free %given
}
for %i to %c0 {
  free %given
}
write %given
# an assertion rules the path out
scf.if %c {
  free %given
}
%not = arith.xori %c, %true : i1
cf.assert %not, "gone"
write %given
# a branch that never returns
%a = new
scf.if %c {
  free %a
  func.call @abort() : () -> ()
}
write %a
free %a
# an abort is no leak
%a = new
cf.cond_br %c, ^fail, ^go
^fail:
func.call @abort() : () -> ()
return
^go:
free %a
# freed in each iteration
%a = new
for %i to %c100 {
  write %a // use-after-free
  free %a // double-free
}
# freed in a loop of one iteration
%a = new
for %i to %c1 {
  write %a
  free %a
}
# freed in the last iteration
%a = new
%last = arith.subi %n, %c1 : index
for %i to %n {
  write %a
  %is_last = arith.cmpi eq, %i, %last : index
  scf.if %is_last {
    free %a
  }
}
# freed in a middle iteration
%a = new
for %i to %c100 {
  write %a // use-after-free
  %is_middle = arith.cmpi eq, %i, %c50 : index
  scf.if %is_middle {
    free %a
  }
}
# freed in an iteration that we can't tell
%a = new
for %i to %c100 {
  write %a
  %u = unknown : i1
  scf.if %u {
    free %a
  }
}
# freed in each iteration of a parallel nest
scf.forall (%i, %j) in (1, 2) {
  free %given // double-free
}
# each iteration replaces the buffer
%a = new
%r = for %i to %n iter_args(%old = %a) -> M {
  %next = new
  write %old
  free %old
  scf.yield %next : M
}
write %r
free %r
# the first buffer is used after its loop
%a = new
%r = for %i to %c100 iter_args(%old = %a) -> M {
  %next = new
  free %old
  scf.yield %next : M
}
write %a // use-after-free
free %r
# the old buffers are dropped
%a = new // memory-leak
%r = for %i to %c3 iter_args(%old = %a) -> M {
  %next = new // memory-leak
  scf.yield %next : M
}
free %r
# a freed buffer is yielded
%r = for %i to %c3 iter_args(%old = %given) -> M {
  write %old // use-after-free
  %next = new
  free %next
  scf.yield %next : M
}
# two buffers swap
%a = new
%b = new
%r:2 = for %i to %n iter_args(%p = %a, %q = %b) -> (M, M) {
  write %q
  scf.yield %q, %p : M, M
}
free %r#0
free %r#1
# two buffers swap an even number of times
%a = new
%b = new
%r:2 = for %i to %c100 iter_args(%p = %a, %q = %b) -> (M, M) {
  scf.yield %q, %p : M, M
}
free %r#0
free %b
# two buffers swap an odd number of times
%a = new // memory-leak
%b = new
%r:2 = for %i to %c9 iter_args(%p = %a, %q = %b) -> (M, M) {
  scf.yield %q, %p : M, M
}
free %r#0
free %b // double-free
# an ownership flag goes round a loop
%r:2 = for %i to %n iter_args(%old = %given, %owned = %false) -> (M, i1) {
  %next = new
  write %old
  scf.if %owned {
    free %old
  }
  scf.yield %next, %true : M, i1
}
scf.if %r#1 {
  free %r#0
}
write %given
# a while loop frees its argument, and the function again
%a = new
%r = scf.while (%p = %a, %i = %c0) : (M, index) -> M {
  %go = arith.cmpi slt, %i, %c0 : index
  scf.condition(%go) %p : M
} do {
^bb0(%q: M):
  scf.yield %q, %c1 : M, index
}
free %r
free %a // double-free
# a while loop of unknown length
%a = new
scf.while : () -> () {
  %u = unknown : i1
  scf.condition(%u)
} do {
  %each = new // memory-leak
  scf.yield
}
free %a
write %a // use-after-free
# a long loop of blocks before the fault
%a = new
cf.br ^head(%c0 : index)
^head(%i: index):
%go = arith.cmpi slt, %i, %n : index
cf.cond_br %go, ^body, ^end
^body:
write %a
%next = arith.addi %i, %c1 : index
cf.br ^head(%next : index)
^end:
free %a
write %a // use-after-free
# a loop of blocks that allocates
cf.br ^again
^again:
%a = new // memory-leak
%u = unknown : i1
cf.cond_br %u, ^again, ^end
^end:
# an early return
%a = new // memory-leak
%u = unknown : i1
cf.cond_br %u, ^early, ^late
^early:
return
^late:
free %a
# a loop of blocks goes back above the free
%a = new
cf.br ^again
^again:
write %a // use-after-free
cf.br ^drop
^drop:
free %a // double-free
cf.cond_br %c, ^again, ^end
^end:
# block arguments
%a = new
%b = new
cf.cond_br %c, ^join(%a, %b : M, M), ^join(%b, %a : M, M)
^join(%p: M, %q: M):
free %p
write %q
write %a // use-after-free
free %q
# a switch of blocks on a constant
%a = new
cf.switch %x : i32, [ default: ^end, 5: ^drop ]
^drop:
free %a
cf.br ^end
^end:
# a switch of regions
%a = new // memory-leak
scf.index_switch %n
case 2 {
  free %a
  scf.yield
}
default {
}
# selects on one condition
%a = new
%b = new
%p = arith.select %c, %a, %b : M
%q = arith.select %c, %b, %a : M
free %p
write %q
free %q
# a select that may be the freed one
%a = new
%p = arith.select %c, %a, %given : M
free %a
write %p // use-after-free
# a select that avoids the freed one
%a = new
%u = unknown : i1
scf.if %u {
  free %a
}
%p = arith.select %u, %given, %a : M
write %p
"other.keep"(%p) : (M) -> ()
# realloc ends its operand
%a = new
%b = memref.realloc %a : M to memref<16xi32>
write %a // use-after-free
memref.dealloc %b : memref<16xi32>
# a clone is another buffer
%a = new
%b = bufferization.clone %a : M to M // memory-leak
free %a
write %b
# a conditional free spares what it retains
%a = new
%b = new
%p = arith.select %c, %a, %b : M
%owned = bufferization.dealloc (%a, %b : M, M) if (%true, %true) retain (%p : M)
write %p
bufferization.dealloc (%p, %p : M, M) if (%owned, %owned)
# a conditional free of what is used later
%a = new
bufferization.dealloc (%a : M) if (%true) retain (%given : M)
write %a // use-after-free
# addresses are compared
%a = new
%r = scf.execute_region -> M {
  scf.yield %a : M
}
%here = memref.extract_aligned_pointer_as_index %a : M -> index
%there = memref.extract_aligned_pointer_as_index %r : M -> index
%differ = arith.cmpi ne, %here, %there : index
scf.if %differ {
  free %a
}
free %r
# a scope's stack buffer
%r = memref.alloca_scope -> M {
  %a = memref.alloca() : M
  write %a
  memref.alloca_scope.return %a : M
}
write %r // use-after-free
# a callee's stack buffer
%r = func.call @local() : () -> M
write %r // use-after-free
# a callee frees
%a = new
func.call @drop_later(%a) : (M) -> ()
write %a // use-after-free
func.call @drop(%a) : (M) -> () // double-free
# a callee frees on a condition
%a = new
func.call @drop_if(%a, %false) : (M, i1) -> ()
write %a
%u = unknown : i1
%not = arith.xori %u, %true : i1
func.call @drop_if(%a, %u) : (M, i1) -> ()
func.call @drop_if(%a, %not) : (M, i1) -> ()
# a callee uses
%a = new
%any = memref.cast %a : M to D
free %a
func.call @clear(%any) : (D) -> () // use-after-free
# a freed buffer is printed
%any = memref.cast %given : M to memref<*xi32>
free %given
func.call @printMemrefI32(%any) : (memref<*xi32>) -> () // use-after-free
# a callee returns its parameter
%a = new
%b = func.call @same(%a) : (M) -> M
free %b
free %a // double-free
# a callee's buffer is dropped
%a = func.call @make() : () -> M
%b = func.call @replace(%a) : (M) -> M // memory-leak
write %b
# a callee says whether it allocated
%r:2 = func.call @lend_or_make(%given, %c) : (M, i1) -> (M, i1)
scf.if %r#1 {
  free %r#0
}
write %given
# unknown code may free it, and need not read it
%a = new
%b = new
%e = new
%g = new
%slot = memref.alloca() : memref<M>
func.call @external(%a) : (M) -> ()
"other.op"(%b) : (M) -> ()
memref.store %e, %slot[] : memref<M>
func.call @recur(%g, %c) : (M, i1) -> ()
free %given
func.call @external(%given) : (M) -> ()
"other.op"(%given) : (M) -> ()
# an unknown region may not run
%a = new
"other.maybe"() ({
  free %a
  "other.end"() : () -> ()
}) : () -> ()
write %a
free %a
# a fault inside an unknown region
"other.launch"() ({
  %a = new
  free %a
  write %a // use-after-free
  "other.end"() : () -> ()
}) : () -> ()
# nothing is freed yet
%a = new
write %a
# shared memory is not freed
for %i to %n {
  %a = memref.alloc() : memref<8xi32, #gpu.address_space<workgroup>>
}
""")
