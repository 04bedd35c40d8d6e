"""Snippets for the tensor, memref and bufferization dialects, one to a line.

`%a`, `%b` and `%c` have the first, second and third shaped type written on their line.
"""

import re

SCALARS = "%i: index, %j: index, %f: f32, %n: i32, %p: i1"
_SHAPED = re.compile(r"(?:tensor|memref)<(?:->|[^<>]|<(?:->|[^<>])*>)*>")
_GLOBALS = "memref.global @table : memref<4xf32>\n"


def wrap(snippet):
    """A file whose second line is the snippet."""
    if snippet.startswith(("memref.global", '"memref.global"', "func.func")):
        return f"// a symbol\n{snippet}\n"
    types = _SHAPED.findall(snippet)
    args = "".join(f", %{name}: {type_}" for name, type_ in zip("abc", types, strict=False))
    table = _GLOBALS if "@table" in snippet else ""
    return f"func.func @f({SCALARS}{args}) {{\n  {snippet}\n  return\n}}\n{table}"


def _lines(text):
    return [line for line in text.splitlines() if line]


VALID = _lines("""
%r = tensor.empty(%i, %j) {note} : tensor<?x3x?xf32>
%r = tensor.empty() : tensor<f32, "packed">
%r = tensor.splat %f : tensor<2x3xf32>
%r = tensor.splat %f[%i] : tensor<2x?xf32>
%r = tensor.from_elements %i, %j : tensor<1x2xindex>
%r = tensor.from_elements : tensor<0xf32>
%r = tensor.generate %i { ^bb0(%x: index, %y: index): tensor.yield %y : index } : tensor<?x2xindex>
%r = tensor.generate { tensor.yield %f : f32 } {note} : tensor<f32>
%r = tensor.pad %a low[1, %i] high[2, 0] { ^bb0(%x: index, %y: index): tensor.yield %f : f32 } : tensor<3x5xf32> to tensor<6x9xf32>
%r = tensor.pad %a nofold low[0] high[1] { ^bb0(%x: index): tensor.yield %f : f32 } {note} : tensor<?xf32> to tensor<?xf32>
%r = tensor.concat dim(1) %a, %b : (tensor<?x2xf32>, tensor<3x5xf32>) -> tensor<3x?xf32>
%r = tensor.dim {note} %a, %i : tensor<*xf32>
%r = tensor.rank %a : tensor<*xf32>
%r = tensor.extract %a[%i, %j] : tensor<2x?xcomplex<f32>>
%r = tensor.extract %a[] : tensor<f32>
%r = tensor.insert %f into %a[%i] : tensor<7xf32>
%r = tensor.gather %a[%b] gather_dims([0]) unique : (tensor<5x6xf32>, tensor<3x1xi32>) -> tensor<3x6xf32>
%r = tensor.gather %a[%b] gather_dims([1]) : (tensor<5x6xf32>, tensor<?x1xindex>) -> tensor<?x5x1xf32>
%r = tensor.scatter %a into %b[%c] scatter_dims([0]) unique : (tensor<3x6xf32>, tensor<5x6xf32>, tensor<3x1xindex>) -> tensor<5x6xf32>
%r = tensor.extract_slice %a[%i, 0, 1] [1, %j, 1] [1, %i, 2] : tensor<5x6x7xf32> to tensor<?x1xf32>
%r = tensor.extract_slice %a[] [] [] : tensor<f32> to tensor<f32>
%r = tensor.insert_slice %a into %b[%i, 2] [1, 3] [1, 1] {note} : tensor<3xf32> into tensor<?x9xf32>
%r = scf.forall (%t) in (3) shared_outs(%o = %a) -> tensor<3xf32> { scf.forall.in_parallel { tensor.parallel_insert_slice %b into %o[0] [3] [1] : tensor<3xf32> into tensor<3xf32> } }
%r = tensor.cast %a : tensor<?x3xf32> to tensor<2x?xf32>
%r = tensor.cast %a : tensor<*xf32> to tensor<*xf32>
%r = tensor.bitcast %a : tensor<?xui32> to tensor<3xf32>
%r = tensor.reshape %a(%b) : (tensor<2x3xf32>, tensor<1xi32>) -> tensor<6xf32>
%r = tensor.reshape %a(%b) : (tensor<2x3xf32>, tensor<?xindex>) -> tensor<*xf32>
%r = tensor.collapse_shape %a [[0, 1], [2, 3]] : tensor<2x3x?x5xf32> into tensor<6x?xf32>
%r = tensor.collapse_shape %a [] : tensor<1x1xf32> into tensor<f32>
%r = tensor.expand_shape %a [[0, 1, 2]] output_shape [%i, 2, %j] : tensor<?xf32> into tensor<?x2x?xf32>
%r = tensor.expand_shape %a [] output_shape [1] : tensor<f32> into tensor<1xf32>
%r = memref.alloc(%i) {alignment = 32} : memref<?x3xf32, 2>
%r = memref.alloc()[%i, %j] : memref<3xf32, strided<[?], offset: ?>>
%r = memref.alloca(%i)[%j] : memref<?xf32, affine_map<(d0)[s0] -> (d0 + s0)>>
%r = memref.realloc %a(%i) {alignment = 8} : memref<3xf32> to memref<?xf32>
%r = memref.realloc %a : memref<?xf32> to memref<3xf32>
memref.dealloc %a : memref<*xf32>
memref.alloca_scope { %r = memref.alloca() : memref<f32> }
%r:2 = memref.alloca_scope -> (f32, index) { memref.alloca_scope.return %f, %i : f32, index } {note}
%r = memref.load %a[%i] {nontemporal = true} : memref<3xvector<2xf32>>
memref.store %f, %a[] {alignment = 4} : memref<f32>
memref.copy %a, %b : memref<?xf32> to memref<3xf32, strided<[2]>, 1>
memref.prefetch %a[%i], write, locality<2>, instr : memref<3xf32>
memref.prefetch %a[%i], read, locality<0>, data : memref<3xf32>
%r = memref.dim %a, %i : memref<?xf32>
%r = memref.rank %a : memref<*xf32>
%r = memref.extract_aligned_pointer_as_index %a : memref<*xf32> -> index
%r:4 = memref.extract_strided_metadata %a : memref<?xf32, strided<[?]>, 3> -> memref<f32, 3>, index, index, index
%r = memref.atomic_rmw maxnumf %f, %a[%i] : (f32, memref<3xf32>) -> f32
%r = memref.atomic_rmw "xori" %n, %a[] : (i32, memref<i32>) -> i32
%r = memref.atomic_rmw assign %n, %a[] : (i32, memref<i32>) -> i32
%r = memref.generic_atomic_rmw %a[%i] : memref<3xf32> { ^bb0(%x: f32): memref.atomic_yield %x : f32 } {note}
memref.dma_start %a[%i, %j], %b[%i], %j, %c[%i] : memref<3x3xf32>, memref<9xf32, 1>, memref<1xi32>
memref.dma_start %a[], %b[%i], %j, %c[], %i, %j : memref<f32>, memref<9xf32, 1>, memref<i32>
memref.dma_wait %a[%i], %j : memref<1xi32>
memref.global @g : memref<2xf32>
memref.global "private" constant @g : memref<2xi8, 1> = dense<[1, -2]> {alignment = 16}
memref.global "private" @g : memref<index> = uninitialized
memref.global @g : memref<2x2xf32> = sparse<[[0, 1]], [2.5]>
%r = memref.get_global @table : memref<4xf32> {note}
%r = memref.cast %a : memref<3x5xf32> to memref<?x5xf32, strided<[?, 1], offset: ?>>
%r = memref.cast %a : memref<3xf32, affine_map<(d0) -> (d0 * 2 + 1)>> to memref<3xf32, strided<[2], offset: 1>>
%r = memref.cast %a : memref<*xf32, 1> to memref<3xf32, 1>
%r = memref.memory_space_cast %a : memref<?xf32> to memref<?xf32, #gpu.address_space<workgroup>>
%r = memref.subview %a[1, 2] [2, 3] [2, 1] : memref<8x9xf32> to memref<2x3xf32, strided<[18, 1], offset: 11>>
%r = memref.subview %a[0, 0] [1, %i] [1, 1] : memref<?x?xf32> to memref<?xf32, strided<[1]>>
%r = memref.subview %a[0, 0] [2, 9] [1, 1] : memref<8x9xf32> to memref<2x9xf32>
%r = memref.subview %a[%i, 0, 0] [1, 1, 2] [1, 1, 1] : memref<3x4x5xf32> to memref<1x2xf32, strided<[5, 1], offset: ?>>
%r = memref.reinterpret_cast %a to offset: [%i], sizes: [2, %j], strides: [%j, 1] : memref<*xf32> to memref<2x?xf32, strided<[?, 1], offset: ?>>
%r = memref.reinterpret_cast %a to offset: [0], sizes: [], strides: [] : memref<3xf32> to memref<f32>
%r = memref.collapse_shape %a [[0, 1], [2]] : memref<2x3x4xf32, strided<[24, 8, 1], offset: 5>> into memref<6x4xf32, strided<[8, 1], offset: 5>>
%r = memref.expand_shape %a [[0, 1]] output_shape [%i, 3] : memref<?xf32, strided<[2]>> into memref<?x3xf32, strided<[6, 2]>>
%r = memref.expand_shape %a [[0, 1]] output_shape [2, 3] : memref<6xf32, strided<[1]>> into memref<2x3xf32>
%r = memref.reshape %a(%b) : (memref<*xf32>, memref<2xindex>) -> memref<?x?xf32>
%r = memref.transpose %a (x, y) -> (y, x) {note} : memref<2x?xf32> to memref<?x2xf32, strided<[1, ?]>>
%r = memref.view %a[%i][%j] : memref<?xi8, 3> to memref<?x2xf32, 3>
%r = memref.assume_alignment %a, 16 : memref<3xf32>
%r:2 = memref.distinct_objects %a, %b : memref<3xf32>, memref<?xi8>
%r = bufferization.alloc_tensor(%i) size_hint=%j {memory_space = 1} : tensor<?xf32>
%r = bufferization.alloc_tensor() copy(%a) : tensor<?xf32>
bufferization.dealloc_tensor %a : tensor<?xf32>
%r = bufferization.clone %a : memref<?xf32> to memref<?xf32>
%r = bufferization.to_tensor %a restrict writable : memref<3xf32, strided<[2]>, 1> to tensor<3xf32>
%r = bufferization.to_buffer %a read_only : tensor<*xf32> to memref<*xf32>
%r = bufferization.materialize_in_destination %a in %b : (tensor<3xf32>, tensor<?xf32>) -> tensor<?xf32>
bufferization.materialize_in_destination %a in restrict writable %b : (tensor<3xf32>, memref<3xf32>) -> ()
%r = memref.alloc() {bufferization.manual_deallocation} : memref<f32>
func.func private @g(tensor<2xf32> {bufferization.access = "read"})
func.func @g(%a: tensor<2xf32> {bufferization.writable = false, bufferization.buffer_layout = affine_map<(d0) -> (d0)>}) { return }
bufferization.dealloc
bufferization.dealloc (%a : memref<3xf32>) if (%p) {note}
%r:2 = bufferization.dealloc (%a : memref<3xf32>) if (%p) retain (%b, %c : memref<*xi8>, memref<f32>)
""")

ONLY_19 = _lines("""
%r = tensor.extract_slice %a[3] [4] [1] : tensor<5xf32> to tensor<4xf32>
%r = memref.alloc() {alignment = 12} : memref<f32>
%r = "memref.atomic_rmw"(%f, %a) <{kind = 6}> : (f32, memref<f32>) -> f32
"memref.assume_alignment"(%a) <{alignment = 8 : i32}> : (memref<3xf32>) -> ()
""")

INVALID = _lines("""
%r = tensor.empty(%i) : tensor<3xf32>
%r = tensor.empty() : tensor<*xf32>
%r = tensor.splat %f : tensor<?xf32>
%r = "tensor.splat"(%n) : (i32) -> tensor<2xf32>
%r = tensor.from_elements %f, %f : tensor<1xf32>
%r = tensor.from_elements %f : tensor<2xf32>
%r = "tensor.from_elements"(%f) : (f32) -> tensor<?xf32>
%r = tensor.generate { ^bb0(%x: index): tensor.yield %f : f32 } : tensor<?xf32>
%r = tensor.generate { ^bb0(%x: index): tensor.yield %f : f32 } : tensor<2x2xf32>
%r = tensor.generate { ^bb0(%x: i32): tensor.yield %f : f32 } : tensor<2xf32>
%r = tensor.generate { ^bb0(%x: index): tensor.yield %n : i32 } : tensor<2xf32>
%r = tensor.generate { ^bb0(%x: index): scf.yield %f : f32 } : tensor<2xf32>
%r = tensor.generate { ^bb0(%x: index): } : tensor<2xf32>
%r = tensor.pad %a low[1] high[2] { ^bb0(%x: index): tensor.yield %f : f32 } : tensor<3xf32> to tensor<7xf32>
%r = tensor.pad %a low[1] high[2] { ^bb0(%x: index): tensor.yield %f : f32 } : tensor<3xf32> to tensor<?xf32>
%r = tensor.pad %a low[1, 0] high[2] { ^bb0(%x: index): tensor.yield %f : f32 } : tensor<3xf32> to tensor<6xf32>
%r = tensor.pad %a low[1] high[2] { tensor.yield %f : f32 } : tensor<3xf32> to tensor<6xf32>
%r = tensor.pad %a low[1] high[2] { ^bb0(%x: index): tensor.yield %n : i32 } : tensor<3xf32> to tensor<6xf32>
%r = tensor.concat dim(0) : () -> tensor<2xf32>
%r = tensor.concat dim(1) %a : (tensor<2xf32>) -> tensor<2xf32>
%r = tensor.concat dim(0) %a, %b : (tensor<2xf32>, tensor<3xf32>) -> tensor<6xf32>
%r = tensor.concat dim(0) %a, %b : (tensor<2x1xf32>, tensor<3x2xf32>) -> tensor<5x?xf32>
%r = tensor.concat dim(0) %a, %b : (tensor<2xf32>, tensor<3xf16>) -> tensor<5xf32>
%r = tensor.concat dim(0) %a, %b : (tensor<2xf32>, tensor<3x1xf32>) -> tensor<5xf32>
%r = tensor.dim %a, %i : tensor<f32>
%r = tensor.rank %a : memref<2xf32>
%r = tensor.extract %a[%i] : tensor<2x2xf32>
%r = tensor.insert %f into %a[] : tensor<2xf32>
%r = tensor.gather %a[%b] gather_dims([]) : (tensor<5x6xf32>, tensor<3x1xi32>) -> tensor<3x5x6xf32>
%r = tensor.gather %a[%b] gather_dims([2]) : (tensor<5x6xf32>, tensor<3x1xi32>) -> tensor<3x5x6xf32>
%r = tensor.gather %a[%b] gather_dims([1, 0]) : (tensor<5x6xf32>, tensor<3x2xi32>) -> tensor<3xf32>
%r = tensor.gather %a[%b] gather_dims([0]) : (tensor<5x6xf32>, tensor<3x1xi32>) -> tensor<3x5xf32>
%r = tensor.scatter %a into %b[%c] scatter_dims([0]) : (tensor<3x6xf32>, tensor<5x6xf32>, tensor<3x1xindex>) -> tensor<5x6xf32>
%r = tensor.extract_slice %a[0] [2] [1] : tensor<5x6xf32> to tensor<2xf32>
%r = tensor.extract_slice %a[-1] [2] [1] : tensor<5xf32> to tensor<2xf32>
%r = tensor.extract_slice %a[0] [%i] [1] : tensor<5xf32> to tensor<2xf32>
%r = tensor.extract_slice %a[0] [2] [1] : tensor<5xf32> to tensor<2xi32>
%r = tensor.insert_slice %a into %b[0] [2] [1] : tensor<1x2xf32> into tensor<5xf32>
tensor.parallel_insert_slice %a into %b[0] [2] [1] : tensor<2xf32> into tensor<5xf32>
%r = tensor.cast %a : tensor<2xf32> to tensor<3xf32>
%r = tensor.cast %a : tensor<2xf32> to tensor<2xi32>
%r = tensor.bitcast %a : tensor<2xf32> to tensor<2xi16>
%r = tensor.bitcast %a : tensor<2xindex> to tensor<2xi64>
%r = tensor.reshape %a(%b) : (tensor<2x3xf32>, tensor<1xi32>) -> tensor<7xf32>
%r = tensor.reshape %a(%b) : (tensor<2x3xf32>, tensor<?xi32>) -> tensor<6xf32>
%r = tensor.collapse_shape %a [[1, 0]] : tensor<2x3xf32> into tensor<6xf32>
%r = tensor.collapse_shape %a [[0], [1]] : tensor<2x3xf32> into tensor<6xf32>
%r = tensor.collapse_shape %a [[0, 1]] : tensor<2x3xf32> into tensor<?xf32>
%r = tensor.collapse_shape %a [[0, 1]] : tensor<2x?xf32> into tensor<6xf32>
%r = tensor.expand_shape %a [[0, 1]] output_shape [2, 2] : tensor<6xf32> into tensor<2x2xf32>
%r = tensor.expand_shape %a [[0, 1]] output_shape [6] : tensor<6xf32> into tensor<2x3xf32>
%r = "tensor.expand_shape"(%a) <{reassociation = [[0]], static_output_shape = array<i64: -9223372036854775808>}> : (tensor<?xf32>) -> tensor<?xf32>
%r = memref.alloc() : memref<?xf32>
%r = memref.alloc() : memref<2xf32, strided<[1], offset: ?>>
%r = memref.alloca()[%i] : memref<2xf32>
%r = memref.alloc() {alignment = -4} : memref<2xf32>
%r = memref.realloc %a : memref<2xf32> to memref<?xf32>
%r = memref.realloc %a : memref<2xf32> to memref<4xf32, 1>
%r = memref.realloc %a : memref<2xf32, strided<[2]>> to memref<4xf32>
%r = memref.realloc %a : memref<2x2xf32> to memref<4xf32>
%r = memref.alloca_scope -> (f32) { memref.alloca_scope.return %n : i32 }
%r = memref.alloca_scope -> (f32) { %s = memref.alloca() : memref<f32> }
%r = memref.load %a[] : memref<2xf32>
memref.store %f, %a[%i, %j] : memref<2xf32>
memref.copy %a, %b : memref<2xf32> to memref<3xf32>
memref.copy %a, %b : memref<2xf32> to memref<2xf16>
memref.prefetch %a[%i], read, locality<4>, data : memref<3xf32>
memref.prefetch %a[%i], fetch, locality<1>, data : memref<3xf32>
%r = memref.dim %a, %i : memref<f32>
%r:3 = memref.extract_strided_metadata %a : memref<2xf32> -> memref<f32>, index, index
%r = memref.atomic_rmw addi %f, %a[] : (f32, memref<f32>) -> f32
%r = memref.atomic_rmw addf %f, %a[%i] : (f32, memref<f32>) -> f32
%r = memref.generic_atomic_rmw %a[] : memref<f32> { ^bb0(%x: i32): memref.atomic_yield %f : f32 }
%r = memref.generic_atomic_rmw %a[] : memref<f32> { ^bb0(%x: f32): memref.atomic_yield %n : i32 }
%r = memref.generic_atomic_rmw %a[] : memref<f32> { ^bb0(%x: f32): %y = memref.load %a[] : memref<f32> memref.atomic_yield %y : f32 }
memref.dma_start %a[%i], %b[%i], %j, %c[%i] : memref<3x3xf32>, memref<9xf32, 1>, memref<1xi32>
memref.dma_start %a[], %b[], %j, %c[], %i : memref<f32>, memref<f32, 1>, memref<i32>
"memref.dma_start"(%a, %i) : (memref<2xf32>, index) -> ()
memref.dma_wait %a[], %j : memref<1xi32>
memref.global @g : memref<?xf32>
memref.global @g : tensor<2xf32>
memref.global "hidden" @g : memref<2xf32>
memref.global @g : memref<2xf32> = "text"
memref.global @g : memref<2xf32> = dense<[1.0, 2.0, 3.0]>
memref.global @g : memref<2xf32> = uninitialized {alignment = 6}
"memref.global"() <{sym_name = "g", type = memref<2xf32>, initial_value = dense<1> : tensor<2xi32>}> : () -> ()
%r = memref.get_global @table : memref<5xf32>
%r = memref.get_global @f : memref<5xf32>
%r = memref.cast %a : memref<*xf32> to memref<*xf32, 1>
%r = memref.cast %a : memref<2xf32> to memref<2xf32, 1>
%r = memref.cast %a : memref<2xf32, strided<[2]>> to memref<2xf32>
%r = memref.cast %a : memref<2xf32, strided<[1], offset: 3>> to memref<2xf32>
%r = memref.memory_space_cast %a : memref<2xf32> to memref<?xf32, 1>
%r = memref.subview %a[1] [2] [1] : memref<8xf32> to memref<2xf32>
%r = memref.subview %a[1] [2] [1] : memref<8xf32> to memref<2xf32, strided<[1], offset: ?>>
%r = memref.subview %a[0] [2] [2] : memref<8xf32> to memref<2xf32, strided<[1]>>
%r = memref.subview %a[0] [2] [1] : memref<8xf32, 1> to memref<2xf32>
%r = memref.subview %a[0] [2] [1] : memref<8xf32, affine_map<(d0) -> (d0 floordiv 2)>> to memref<2xf32>
%r = memref.reinterpret_cast %a to offset: [1], sizes: [2], strides: [1] : memref<3xf32> to memref<2xf32>
%r = memref.reinterpret_cast %a to offset: [0], sizes: [3], strides: [1] : memref<3xf32> to memref<2xf32>
%r = memref.reinterpret_cast %a to offset: [0, 0], sizes: [2, 1], strides: [1, 1] : memref<3xf32> to memref<2x1xf32>
%r = memref.collapse_shape %a [[0, 1]] : memref<2x3xf32, strided<[8, 1]>> into memref<6xf32, strided<[1]>>
%r = memref.collapse_shape %a [] : memref<2xf32> into memref<f32>
%r = memref.expand_shape %a [[0, 1]] output_shape [2, 3] : memref<6xf32, strided<[2]>> into memref<2x3xf32>
%r = memref.expand_shape %a [[0, 1]] output_shape [2, 4] : memref<6xf32> into memref<2x3xf32>
%r = memref.reshape %a(%b) : (memref<4xf32, strided<[2]>>, memref<1xindex>) -> memref<?xf32>
%r = memref.transpose %a (x, y) -> (x, x) : memref<2x2xf32> to memref<2x2xf32>
%r = memref.transpose %a (x, y) -> (y, x) : memref<2x3xf32> to memref<3x2xf32>
%r = memref.view %a[%i][] : memref<8xi8> to memref<?xf32>
%r = memref.view %a[%i][] : memref<8xf32> to memref<2xf32>
%r = memref.assume_alignment %a, 12 : memref<3xf32>
memref.assume_alignment %a, 0 : memref<3xf32>
"memref.distinct_objects"() : () -> ()
%r = bufferization.alloc_tensor() : tensor<?xf32>
%r = bufferization.alloc_tensor(%i) copy(%a) : tensor<?xf32>
%r = bufferization.to_tensor %a : memref<3xf32> to tensor<4xf32>
%r = bufferization.to_buffer %a : tensor<3xf32> to memref<3xi32>
%r = bufferization.materialize_in_destination %a in %b : (tensor<3xf32>, tensor<4xf32>) -> tensor<4xf32>
%r = bufferization.materialize_in_destination %a in restrict %b : (tensor<3xf32>, tensor<3xf32>) -> tensor<3xf32>
bufferization.materialize_in_destination %a in %b : (tensor<3xf32>, memref<3xf32>) -> ()
bufferization.materialize_in_destination %a in %b : (tensor<3xf32>, tensor<3xf32>) -> ()
bufferization.dealloc (%a : memref<3xf32>) if (%p, %p)
%r:2 = bufferization.dealloc retain (%a : memref<3xf32>)
%r = tensor.empty() {bufferization.manual_deallocation} : tensor<f32>
%r = tensor.empty() {bufferization.writable = true} : tensor<f32>
func.func private @g(tensor<2xf32> {bufferization.access = "all"})
func.func private @g(tensor<2xf32> {bufferization.writable = true})
func.func private @g(tensor<2xf32> {bufferization.buffer_layout = 3})
func.func private @g(tensor<2xf32> {bufferization.shared})
""")

# Each old spelling, and what its fix makes of it.
UPGRADES = [
    (
        "%r = tensor.expand_shape %a [[0, 1]] {note} : tensor<6xf32> into tensor<2x3xf32>",
        "%r = tensor.expand_shape %a [[0, 1]] output_shape [2, 3] {note} : tensor<6xf32> into tensor<2x3xf32>",
    ),
    (
        "%r = memref.expand_shape %a [] : memref<f32> into memref<1xf32>",
        "%r = memref.expand_shape %a [] output_shape [1] : memref<f32> into memref<1xf32>",
    ),
    (
        "%r = bufferization.to_tensor %a restrict : memref<?xf32, 1> // why",
        "%r = bufferization.to_tensor %a restrict : memref<?xf32, 1> to tensor<?xf32> // why",
    ),
    (
        "%t = tensor.splat %f : tensor<2xf32> %r = bufferization.to_memref %t : memref<2xf32>",
        "%t = tensor.splat %f : tensor<2xf32> %r = bufferization.to_buffer %t : tensor<2xf32> to memref<2xf32>",
    ),
    (
        "%r = bufferization.to_memref %a read_only : tensor<2xf32> to memref<2xf32>",
        "%r = bufferization.to_buffer %a read_only : tensor<2xf32> to memref<2xf32>",
    ),
    (
        '%r = "bufferization.to_memref"(%a) : (tensor<2xf32>) -> memref<2xf32>',
        '%r = "bufferization.to_buffer"(%a) : (tensor<2xf32>) -> memref<2xf32>',
    ),
    (
        "%t = tensor.splat %f : tensor<2xf32> memref.tensor_store %t, %b : memref<2xf32>",
        "%t = tensor.splat %f : tensor<2xf32> bufferization.materialize_in_destination %t in writable %b : (tensor<2xf32>, memref<2xf32>) -> ()",
    ),
    (
        "%r = memref.tensor_load %a : memref<*xf32>",
        "%r = bufferization.to_tensor %a : memref<*xf32> to tensor<*xf32>",
    ),
    (
        "%r = memref.clone %a : memref<2xf32> to memref<2xf32>",
        "%r = bufferization.clone %a : memref<2xf32> to memref<2xf32>",
    ),
    (
        "%r = memref.atomic_rmw maxf %f, %a[] : (f32, memref<f32>) -> f32",
        "%r = memref.atomic_rmw maximumf %f, %a[] : (f32, memref<f32>) -> f32",
    ),
]  # fmt: skip

# How IREE's newer LLVM spells what MLIR 22 keeps in the dictionary.
NEWER = {
    "%r = memref.alloca() alignment = 64 {note} : memref<f32>": "{alignment = 64 : i64, note}",
    "%r = memref.realloc %a alignment = 8 : memref<2xf32> to memref<3xf32>": "{alignment = 8 : i64}",
    "%r = memref.load %a[] alignment(4) nontemporal(true) : memref<f32>": "{alignment = 4 : i64, nontemporal = true}",
    "memref.store %f, %a[] nontemporal(true) : memref<f32>": "{nontemporal = true}",
    "memref.global @g : memref<i8> = dense<1> alignment = 16": "{alignment = 16 : i64}",
    "%r = bufferization.alloc_tensor() <{memory_space = 1 : i64}> : tensor<f32>": "{memory_space = 1 : i64}",
}  # fmt: skip
