import pytest

from tests.safety.cases import expected, findings, program, split, warnings, with_callees
from tests.support import mlir_opt

HELPERS = """
func.func private @external(M)
func.func private @set(%b: D, %i: index) {
  %zero = arith.constant 0 : i32
  memref.store %zero, %b[%i] : D
  return
}
func.func private @set_next(%b: D, %i: index) {
  %c1 = arith.constant 1 : index
  %j = arith.addi %i, %c1 : index
  func.call @set(%b, %j) : (D, index) -> ()
  return
}
func.func private @set_if(%b: D, %i: index, %really: i1) {
  %zero = arith.constant 0 : i32
  scf.if %really {
    memref.store %zero, %b[%i] : D
  }
  return
}
func.func private @clear(%b: D, %n: index) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %zero = arith.constant 0 : i32
  for %i to %n {
    memref.store %zero, %b[%i] : D
  }
  return
}
func.func private @bump(%b: M, %i: index) {
  %one = arith.constant 1 : i32
  %old = memref.load %b[%i] : M
  %new = arith.addi %old, %one : i32
  memref.store %new, %b[%i] : M
  return
}
func.func private @set_then_show(%b: M) {
  %c0 = arith.constant 0 : index
  %x = arith.constant 0 : i32
  write %b
  read %b
  return
}
func.func private @show_if(%b: M, %really: i1) {
  %c0 = arith.constant 0 : index
  scf.if %really {
    read %b
  }
  return
}
func.func private @make() -> M {
  %b = new
  return %b : M
}
func.func private @make_filled(%x: i32) -> M {
  %b = new
  fill %b
  return %b : M
}
func.func private @scratch(%n: index) {
  %b = memref.alloca() : M
  %any = memref.cast %b : M to D
  func.call @set(%any, %n) : (D, index) -> ()
  return
}
func.func private @twice(%v: T) -> T {
  %r = arith.addi %v, %v : T
  return %r : T
}
"""
VIEW = "memref<4xi32, strided<[1], offset: ?>>"
ALONG = 'indexing_maps = [affine_map<(i) -> (i)>, affine_map<(i) -> (i)>], iterator_types = ["parallel"]'
SUMMED = "indexing_maps = [affine_map<(i) -> (i)>, affine_map<(i) -> ()>], iterator_types"

BOUNDS = split(f"""
# a constant index
write %given
read %given[%c7]
read %given[%c8] // out-of-bounds
# one step too many
for %i to %c9 {{
  read %given[%i] // out-of-bounds
}}
# the element before the first
for %i to %n {{
  %j = arith.subi %i, %c1 : index
  read %dyn[%j] : D // out-of-bounds
}}
# one past a dynamic size
%size = memref.dim %dyn, %c0 : D
read %dyn[%size] : D // out-of-bounds
%end = arith.addi %size, %c1 : index
for %i to %end {{
  read %dyn[%i] : D // out-of-bounds
}}
# indices that only some inputs make bad
read %given[%n]
for %i to %n {{
  read %given[%i]
  read %dyn[%i] : D
}}
%size = memref.dim %dyn, %c0 : D
scf.for %i = %c0 to %size step %c4 {{
  %tile = memref.subview %dyn[%i] [4] [1] : D to {VIEW}
}}
# a guard keeps it in
for %i to %c100 {{
  %inside = arith.cmpi ult, %i, %c8 : index
  scf.if %inside {{
    read %given[%i]
  }}
}}
# a guard that is one off
for %i to %c100 {{
  %inside = arith.cmpi sle, %i, %c8 : index
  scf.if %inside {{
    read %given[%i] // out-of-bounds
  }}
}}
# a guard the wrong way round
%size = memref.dim %dyn, %c0 : D
%inside = arith.cmpi slt, %n, %size : index
scf.if %inside {{
  read %dyn[%n] : D
}} else {{
  read %dyn[%n] : D // out-of-bounds
}}
# guards that we can't see through
for %i to %c100 {{
  %u = unknown : i1
  scf.if %u {{
    read %given[%i]
  }}
  %inside = arith.cmpi slt, %i, %n : index
  scf.if %inside {{
    read %given[%i]
  }}
  "other.maybe"() ({{
    read %given[%i]
    "other.end"() : () -> ()
  }}) : () -> ()
}}
# an unknown test outside the loop
%u = unknown : i1
scf.if %u {{
  for %i to %c9 {{
    read %given[%i] // out-of-bounds
  }}
}}
# an assertion stops it
for %i to %c9 {{
  %inside = arith.cmpi slt, %i, %c8 : index
  cf.assert %inside, "outside"
  read %given[%i]
}}
# dead code
scf.if %false {{
  read %given[%c9]
}}
for %i to %c0 {{
  read %given[%c9]
}}
# the last tile is clamped
scf.for %i = %c0 to %c8 step %c3 {{
  %size = affine.min affine_map<(i) -> (3, 8 - i)>(%i)
  %tile = tensor.extract_slice %t[%i] [%size] [1] : T to tensor<?xi32>
}}
# the clamp is for another size
scf.for %i = %c0 to %c8 step %c3 {{
  %size = affine.min affine_map<(i) -> (3, 9 - i)>(%i)
  %tile = tensor.extract_slice %t[%i] [%size] [1] : T to tensor<?xi32> // out-of-bounds
}}
# a stride runs off the end
for %i to %c3 {{
  %tile = tensor.extract_slice %t[%i] [4] [2] : T to tensor<4xi32> // out-of-bounds
}}
# an empty slice at the end
%tile = tensor.extract_slice %t[%c8] [%c0] [1] : T to tensor<?xi32>
# past a view, though inside its buffer
%part = memref.subview %given[%c0] [4] [1] : M to {VIEW}
read %part[%c4] : {VIEW} // out-of-bounds
# a cast hides the size
%any = memref.cast %given : M to D
read %any[%c8] : D // out-of-bounds
%wrong = memref.cast %any : D to memref<16xi32>
read %wrong[%c9] : memref<16xi32> // out-of-bounds
# counters that depend on each other
for %i to %c8 {{
  %rest = arith.subi %c8, %i : index
  for %j to %rest {{
    %k = arith.addi %i, %j : index
    read %given[%k]
    %l = arith.addi %k, %c1 : index
    read %given[%l] // out-of-bounds
  }}
}}
# remainders and quotients
affine.for %i = 0 to 17 {{
  %a = affine.load %given[%i mod 8] : M
  %b = affine.load %given[%i floordiv 2] : M // out-of-bounds
  %e = affine.load %given[%i floordiv 3] : M
}}
# a cursor is carried
%r = for %i to %c4 iter_args(%at = %c0) -> index {{
  read %given[%at] // out-of-bounds
  %next = arith.addi %at, %c3 : index
  scf.yield %next : index
}}
# a cursor doubles
%r = for %i to %c4 iter_args(%at = %c1) -> index {{
  read %given[%at] // out-of-bounds
  %next = arith.muli %at, %c2 : index
  scf.yield %next : index
}}
# a cursor moves only on a test
%r = for %i to %c100 iter_args(%at = %c0) -> index {{
  read %given[%at]
  %u = unknown : i1
  %up = arith.addi %at, %c1 : index
  %next = arith.select %u, %up, %at : index
  scf.yield %next : index
}}
# a while loop
%r = scf.while (%i = %c0) : (index) -> index {{
  %go = arith.cmpi sle, %i, %c8 : index
  scf.condition(%go) %i : index
}} do {{
^bb0(%j: index):
  read %given[%j] // out-of-bounds
  %next = arith.addi %j, %c1 : index
  scf.yield %next : index
}}
# a loop of blocks
cf.br ^head(%c0 : index)
^head(%i: index):
%go = arith.cmpi ne, %i, %c8 : index
cf.cond_br %go, ^body, ^end
^body:
read %given[%i]
%next = arith.addi %i, %c1 : index
read %given[%next] // out-of-bounds
cf.br ^head(%next : index)
^end:
# vectors
%a = vector.transfer_read %given[%c7], %x : M, vector<4xi32>
%b = vector.transfer_read %t[%c7], %x {{in_bounds = [true]}} : T, vector<4xi32> // out-of-bounds
%mask = vector.create_mask %c1 : vector<4xi1>
%e = vector.transfer_read %given[%c7], %x, %mask {{in_bounds = [true]}} : M, vector<4xi32>
%g = vector.mask %mask {{ vector.transfer_read %given[%c7], %x {{in_bounds = [true]}} : M, vector<4xi32> }} : vector<4xi1> -> vector<4xi32>
vector.store %a, %given[%c7] : M, vector<4xi32> // out-of-bounds
# a vector runs into the next row
%grid = memref.expand_shape %given [[0, 1]] output_shape [2, 4] : M into memref<2x4xi32>
%a = vector.load %grid[%c0, %c2] : memref<2x4xi32>, vector<4xi32>
%b = vector.load %grid[%c1, %c2] : memref<2x4xi32>, vector<4xi32> // out-of-bounds
# an index inside a linalg op
%r = linalg.generic {{{ALONG}}} ins(%t : T) outs(%t : T) {{
^bb0(%in: i32, %out: i32):
  %i = linalg.index 0 : index
  %again = linalg.index 0 : index
  %same = arith.subi %i, %again : index
  %first = tensor.extract %t[%same] : T
  %j = arith.addi %i, %c1 : index
  %next = tensor.extract %t[%j] : T // out-of-bounds
  linalg.yield %next : i32
}} -> T
# operands differ in size
%short = memref.alloca(%c4) : D
%long = memref.cast %given : M to D
linalg.copy ins(%long : D) outs(%short : D) // out-of-bounds
memref.copy %long, %short : D to D // out-of-bounds
memref.copy %long, %dyn : D to D
# views of an allocation
%bytes = memref.alloca() : memref<32xi8>
%all = memref.view %bytes[%c0][] : memref<32xi8> to M
%over = memref.view %bytes[%c4][] : memref<32xi8> to M // out-of-bounds
%a = memref.alloca() : M
%grid = memref.reinterpret_cast %a to offset: [0], sizes: [3, 3], strides: [3, 1] : M to memref<3x3xi32> // out-of-bounds
%more = memref.reinterpret_cast %given to offset: [0], sizes: [3, 3], strides: [3, 1] : M to memref<3x3xi32>
# an insertion of a parallel loop
%r = scf.forall (%i) in (3) shared_outs(%out = %t) -> T {{
  %at = arith.muli %i, %c3 : index
  %part = tensor.splat %x : tensor<3xi32>
  scf.forall.in_parallel {{
    tensor.parallel_insert_slice %part into %out[%at] [3] [1] : tensor<3xi32> into T // out-of-bounds
  }}
}}
# a callee is given too much
%any = memref.cast %given : M to D
func.call @clear(%any, %c8) : (D, index) -> ()
func.call @clear(%any, %c9) : (D, index) -> () // out-of-bounds
func.call @clear(%any, %n) : (D, index) -> ()
for %i to %c8 {{
  func.call @set(%any, %i) : (D, index) -> ()
  func.call @set_next(%any, %i) : (D, index) -> () // out-of-bounds
}}
# a callee has its own buffer
func.call @scratch(%c7) : (index) -> ()
func.call @scratch(%c8) : (index) -> () // out-of-bounds
# a callee has a guard
%any = memref.cast %given : M to D
%u = unknown : i1
func.call @set_if(%any, %c9, %false) : (D, index, i1) -> ()
func.call @set_if(%any, %c9, %u) : (D, index, i1) -> ()
func.call @set_if(%any, %c9, %true) : (D, index, i1) -> () // out-of-bounds
""")

UNWRITTEN = split(f"""
# a load
%a = memref.alloca() : M
read %a // uninitialized-read
write %a
# through a view
%a = new
%part = memref.subview %a[%c4] [4] [1] : M to {VIEW}
read %part[%c0] : {VIEW} // uninitialized-read
# written on one path
%a = new
scf.if %c {{
  write %a
}}
read %a
# written only in the other branch
%a = new
scf.if %c {{
  write %a
}} else {{
  read %a // uninitialized-read
}}
# written in an earlier iteration
%a = new
for %i to %c8 {{
  %is_first = arith.cmpi eq, %i, %c0 : index
  %is_later = arith.cmpi ne, %i, %c0 : index
  scf.if %is_later {{
    read %a
  }}
  scf.if %is_first {{
    write %a
  }}
}}
# a sum that never starts at zero
%a = new
for %i to %n {{
  %old = memref.load %a[%c0] : M // uninitialized-read
  %sum = arith.addi %old, %x : i32
  memref.store %sum, %a[%c0] : M
}}
# a sum whose first value is dropped
%a = new
for %i to %n {{
  %old = memref.load %a[%c0] : M
  %sum = arith.addi %old, %x : i32
  %is_first = arith.cmpi eq, %i, %c0 : index
  %next = arith.select %is_first, %x, %sum : i32
  memref.store %next, %a[%c0] : M
}}
# earlier elements of a triangle
%a = new
for %i to %c8 {{
  for %j to %i {{
    read %a[%j]
  }}
  memref.store %x, %a[%i] : M
}}
# the write comes a loop too late
%a = new
for %i to %n {{
  for %j to %c8 {{
    read %a[%j] // uninitialized-read
  }}
  fill %a
}}
# a loop of blocks
%a = new
cf.br ^again
^again:
read %a // uninitialized-read
write %a
cf.cond_br %c, ^again, ^end
^end:
# written through another name, or by unknown code
%a = new
%b = new
%e = new
%p = arith.select %c, %a, %given : M
write %p
func.call @external(%b) : (M) -> ()
"other.op"(%e) : (M) -> ()
read %a
read %b
read %e
# an unknown region may run later
%a = new
"other.async"() ({{
  read %a
  "other.end"() : () -> ()
}}) : () -> ()
write %a
# other threads write shared memory
%a = memref.alloc() : memref<8xi32, 3>
scf.if %c {{
  read %a[%c0] : memref<8xi32, 3>
}} else {{
  memref.store %x, %a[%c0] : memref<8xi32, 3>
}}
# a copy
%a = new
memref.copy %a, %given : M to M // uninitialized-read
%b = bufferization.clone %given : M to M
read %b
# a copy that is overwritten, and one that is read
%a = new
%b = new
memref.copy %a, %b : M to M
fill %b
read %b
%e = new
%g = new
memref.copy %e, %g : M to M // uninitialized-read
read %g
# a loop carries it
%a = new
%r = for %i to %c8 iter_args(%p = %a) -> M {{
  read %p // uninitialized-read
  scf.yield %p : M
}}
# a callee returns it
%a = func.call @make() : () -> M
read %a // uninitialized-read
%b = func.call @make_filled(%x) : (i32) -> M
read %b
# some bits are set
%a = new
%old = memref.load %a[%c0] : M
%kept = arith.andi %old, %x : i32
memref.store %kept, %a[%c0] : M
# an atomic sum
%a = new
%b = new
%old = memref.atomic_rmw addi %x, %a[%c0] : (i32, M) -> i32 // uninitialized-read
%was = memref.atomic_rmw assign %x, %b[%c0] : (i32, M) -> i32
# the loop that writes stops early
%a = new
for %i to %c7 {{
  memref.store %x, %a[%i] : M
}}
for %i to %c7 {{
  read %a[%i]
}}
for %i to %c8 {{
  read %a[%i] // uninitialized-read
}}
# it stops early of a dynamic size
%a = memref.alloc(%n) : D
%last = arith.subi %n, %c1 : index
for %i to %last {{
  memref.store %x, %a[%i] : D
}}
for %i to %n {{
  read %a[%i] : D // uninitialized-read
}}
# it stops at an argument
%a = new
for %i to %n {{
  memref.store %x, %a[%i] : M
}}
read %a[%c7]
# only the other half is filled
%a = new
%part = memref.subview %a[%c0] [4] [1] : M to {VIEW}
linalg.fill ins(%x : i32) outs(%part : {VIEW})
read %a[%c3]
read %a[%c4] // uninitialized-read
# an unknown index is written
%a = new
%u = unknown : index
write %a
memref.store %x, %a[%u] : M
read %a[%c4]
# callees
%a = new
%b = new
%e = new
func.call @bump(%a, %c0) : (M, index) -> () // uninitialized-read
func.call @set_then_show(%b) : (M) -> ()
read %b
func.call @show_if(%e, %false) : (M, i1) -> ()
# a reduction into an empty tensor
%e = tensor.empty() : tensor<i32>
%r = linalg.dot ins(%t, %t : T, T) outs(%e : tensor<i32>) -> tensor<i32> // uninitialized-read
%v = tensor.extract %r[] : tensor<i32>
# a reduction into a new buffer
%a = memref.alloca() : memref<i32>
linalg.dot ins(%given, %given : M, M) outs(%a : memref<i32>) // uninitialized-read
# an empty tensor that only gives a shape
%e = tensor.empty() : T
%r = linalg.generic {{{ALONG}}} ins(%e : T) outs(%e : T) {{
^bb0(%in: i32, %out: i32):
  linalg.yield %x : i32
}} -> T
%v = tensor.extract %r[%c0] : T
vector.print %v : i32
# an empty tensor is moved, sliced and then read
%e = tensor.empty() : T
%moved = linalg.copy ins(%e : T) outs(%t : T) -> T
%part = tensor.extract_slice %moved[0] [4] [1] : T to tensor<4xi32>
%v = tensor.extract %part[%c0] : tensor<4xi32> // uninitialized-read
vector.print %v : i32
# an empty tensor starts a loop
%e = bufferization.alloc_tensor() : tensor<i32>
%r = for %i to %n iter_args(%sum = %e) -> tensor<i32> {{
  %next = linalg.dot ins(%t, %t : T, T) outs(%sum : tensor<i32>) -> tensor<i32> // uninitialized-read
  scf.yield %next : tensor<i32>
}}
# a loop fills an empty tensor, and reads it from its second iteration
%e = tensor.empty() : T
%r = for %i to %c8 iter_args(%so_far = %e) -> T {{
  %is_later = arith.cmpi ne, %i, %c0 : index
  scf.if %is_later {{
    %before = tensor.extract %so_far[%c0] : T
    vector.print %before : i32
  }}
  %next = tensor.insert %x into %so_far[%i] : T
  scf.yield %next : T
}}
%v = tensor.extract %r[%c7] : T
vector.print %v : i32
# another element of a tensor is inserted
%e = tensor.empty() : T
%one = tensor.insert %x into %e[%c0] : T
%v = tensor.extract %one[%c1] : T // uninitialized-read
vector.print %v : i32
# an empty tensor is passed
%e = tensor.empty() : T
%r = func.call @twice(%e) : (T) -> T // uninitialized-read
# a sparse tensor starts as zeros
%e = tensor.empty() : tensor<8xi32, #sparse_tensor.encoding<{{ map = (i) -> (i : compressed) }}>>
%v = tensor.extract %e[%c0] : tensor<8xi32, #sparse_tensor.encoding<{{ map = (i) -> (i : compressed) }}>>
vector.print %v : i32
""")

INDEX = "%v = arith.index_cast %i : index to i32"
RACES = split(f"""
# each has its own element
parallel %i to %c8 {{
  %old = memref.load %given[%i] : M
  memref.store %old, %given[%i] : M
}}
# all write one element
parallel %i to %n {{
  {INDEX}
  memref.store %v, %given[%c0] : M // parallel-race
}}
# all write the same value
parallel %i to %n {{
  write %given
}}
# one iteration
parallel %i to %c1 {{
  {INDEX}
  memref.store %v, %given[%c0] : M
}}
# a neighbour is read
affine.parallel (%i) = (1) to (symbol(%n)) {{
  %left = affine.load %dyn[%i - 1] : D
  affine.store %left, %dyn[%i] : D // parallel-race
}}
# even elements are read and odd ones written
affine.parallel (%i) = (0) to (3) {{
  %next = affine.load %given[%i * 2 + 2] : M
  affine.store %next, %given[%i * 2 + 1] : M
}}
# one half is read and the other written
affine.parallel (%i) = (0) to (4) {{
  %mirror = affine.load %given[7 - %i] : M
  affine.store %mirror, %given[%i] : M
}}
# pairs collide
affine.parallel (%i) = (0) to (8) {{
  {INDEX}
  affine.store %v, %given[%i floordiv 2] : M // parallel-race
}}
# only some inputs collide
affine.parallel (%i) = (0) to (symbol(%n)) {{
  {INDEX}
  affine.store %v, %given[%i mod 8] : M
}}
# a counter is left out
scf.forall (%i, %j) in (8, 2) {{
  %old = memref.load %given[%i] : M
  %sum = arith.addi %old, %x : i32
  memref.store %sum, %given[%i] : M // parallel-race
}}
# a counter is left out of the value too
scf.forall (%i, %j) in (8, 2) {{
  {INDEX}
  memref.store %v, %given[%i] : M
}}
# two counters make one index
affine.parallel (%i, %j) = (0, 0) to (2, 4) {{
  {INDEX}
  affine.store %v, %given[%i * 4 + %j] : M
  affine.store %v, %dyn[%i * 3 + %j] : D // parallel-race
}}
# a sequential loop inside
parallel %i to %c8 {{
  for %k to %n {{
    %old = memref.load %given[%i] : M
    %sum = arith.addi %old, %x : i32
    memref.store %sum, %given[%i] : M
  }}
}}
# one iteration is chosen
parallel %i to %c8 {{
  {INDEX}
  %is_chosen = arith.cmpi eq, %i, %n : index
  scf.if %is_chosen {{
    memref.store %v, %given[%c0] : M
  }}
  %u = unknown : i1
  scf.if %u {{
    memref.store %v, %dyn[%c0] : D
  }}
}}
# the index is loaded
parallel %i to %c8 {{
  %key = memref.load %dyn[%i] : D
  %at = arith.index_cast %key : i32 to index
  %old = memref.load %given[%at] : M
  memref.store %key, %given[%at] : M
}}
# atomic updates
parallel %i to %c8 {{
  %old = memref.atomic_rmw addi %x, %given[%c0] : (i32, M) -> i32
}}
# a barrier may order them
parallel %i to %c7 {{
  {INDEX}
  memref.store %v, %given[%i] : M
  gpu.barrier
  %j = arith.addi %i, %c1 : index
  read %given[%j]
}}
# each has its own buffer
parallel %i to %c8 {{
  {INDEX}
  %own = memref.alloca() : M
  memref.store %v, %own[%c0] : M
}}
# a scratch buffer was hoisted
%scratch = memref.alloca() : M
parallel %i to %c8 {{
  {INDEX}
  linalg.fill ins(%v : i32) outs(%scratch : M) // parallel-race
  read %scratch
}}
# each workgroup has its own stack
%scratch = memref.alloca() : M
scf.forall (%i) in (8) {{
  {INDEX}
  linalg.fill ins(%v : i32) outs(%scratch : M)
}} {{mapping = [#gpu.block<x>]}}
# tiles overlap
scf.parallel (%i) = (%c0) to (%c4) step (%c3) {{
  {INDEX}
  %tile = memref.subview %given[%i] [4] [1] : M to {VIEW}
  linalg.fill ins(%v : i32) outs(%tile : {VIEW}) // parallel-race
}}
# tiles meet
scf.parallel (%i) = (%c0) to (%n) step (%c4) {{
  {INDEX}
  %size = affine.min affine_map<(i)[n] -> (4, n - i)>(%i)[%n]
  %tile = memref.subview %dyn[%i] [%size] [1] : D to memref<?xi32, strided<[1], offset: ?>>
  linalg.fill ins(%v : i32) outs(%tile : memref<?xi32, strided<[1], offset: ?>>)
}}
# slices of a tensor overlap
%r = scf.forall (%i) in (3) shared_outs(%out = %t) -> T {{
  {INDEX}
  %part = tensor.splat %v : tensor<4xi32>
  %at = arith.muli %i, %c2 : index
  scf.forall.in_parallel {{
    tensor.parallel_insert_slice %part into %out[%at] [4] [1] : tensor<4xi32> into T // parallel-race
  }}
}}
# slices of a tensor interleave
%r = scf.forall (%i) in (2) shared_outs(%out = %t) -> T {{
  {INDEX}
  %part = tensor.splat %v : tensor<4xi32>
  scf.forall.in_parallel {{
    tensor.parallel_insert_slice %part into %out[%i] [4] [2] : tensor<4xi32> into T
  }}
}}
# all update one element of a tensor
%r = scf.forall (%i) in (2) shared_outs(%out = %t) -> T {{
  %slot = tensor.extract_slice %out[0] [1] [1] : T to tensor<1xi32>
  %old = tensor.extract %slot[%c0] : tensor<1xi32>
  %sum = arith.addi %old, %x : i32
  %next = tensor.insert %sum into %slot[%c0] : tensor<1xi32>
  scf.forall.in_parallel {{
    tensor.parallel_insert_slice %next into %out[0] [1] [1] : tensor<1xi32> into T // parallel-race
  }}
}}
# shared tensors are handed back whole
%r:3 = scf.forall (%i) in (2) shared_outs(%same = %t, %scattered = %t, %filled = %t) -> (T, T, T) {{
  %next = "other.scatter"(%scattered, %i) : (T, index) -> T
  %constant = linalg.fill ins(%x : i32) outs(%filled : T) -> T
  scf.forall.in_parallel {{
    tensor.parallel_insert_slice %same into %same[0] [8] [1] : T into T
    tensor.parallel_insert_slice %next into %scattered[0] [8] [1] : T into T
    tensor.parallel_insert_slice %constant into %filled[0] [8] [1] : T into T
  }}
}}
# through a call
parallel %i to %c8 {{
  func.call @bump(%given, %i) : (M, index) -> ()
}}
parallel %i to %c8 {{
  func.call @bump(%given, %c0) : (M, index) -> () // parallel-race
}}
# a reduction is called parallel
%sum = memref.subview %given[0] [1] [1] : M to memref<i32>
linalg.generic {{{SUMMED} = ["parallel"]}} ins(%given : M) outs(%sum : memref<i32>) {{ // parallel-race
^bb0(%in: i32, %out: i32):
  %r = arith.addi %in, %out : i32
  linalg.yield %r : i32
}}
linalg.generic {{{SUMMED} = ["reduction"]}} ins(%given : M) outs(%sum : memref<i32>) {{
^bb0(%in: i32, %out: i32):
  %r = arith.addi %in, %out : i32
  linalg.yield %r : i32
}}
""")
TABLES = {"bounds": BOUNDS, "unwritten": UNWRITTEN, "race": RACES}
CASES = {f"{kind}: {name}": body for kind in TABLES for name, body in TABLES[kind].items()}


@pytest.mark.parametrize("name", CASES)
def test_case(name):
    text = with_callees(CASES[name], HELPERS)
    assert warnings(text) == expected(text)


def test_mlir_opt_accepts_the_cases():
    functions = (program(body, name=f"f{n}") for n, body in enumerate(CASES.values()))
    mlir_opt(program("", HELPERS) + "".join(functions))


MESSAGES = {
    "bounds: one step too many": "`memref.load` reaches index 8 of `%given`, which has 8 elements, when `%i` is 8",
    "bounds: one past a dynamic size": "`memref.load` reaches index 4 of `%dyn`, which has 4 elements (for example, if dimension 0 of `%dyn` is 4)",
    "bounds: a callee is given too much": "in the call of `@clear`, `memref.store` reaches index 8 of `%b`, which has 8 elements, when `%i` is 8",
    "unwritten: a reduction into an empty tensor": "`linalg.dot` accumulates into `%e` before anything writes it",
    "unwritten: the loop that writes stops early": "`memref.load` reads element [7] of `%a`, which nothing writes, when `%i` is 7",
    "race: pairs collide": "iteration `%i = 0` writes element [0] of `%given`, which the parallel iteration `%i = 1` also writes",
}  # fmt: skip


@pytest.mark.parametrize("name", MESSAGES)
def test_the_message_has_the_evidence(name):
    assert findings(with_callees(CASES[name], HELPERS))[0][1].message == MESSAGES[name]
