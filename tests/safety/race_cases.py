"""Cases for `parallel-race`. A comment marks each line that must be reported."""

from tests.safety.cases import SUMMED, VIEW, split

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
