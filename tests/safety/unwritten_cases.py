"""Cases for `uninitialized-read`. A comment marks each line that must be reported."""

from tests.safety.cases import ALONG, VIEW, split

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
