"""Cases for `out-of-bounds`. A comment marks each line that must be reported."""

from tests.safety.cases import ALONG, VIEW, split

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
