func.func private @printMemrefF32(memref<*xf32>)
func.func private @printMemrefI64(memref<*xi64>)
func.func private @printMemrefInd(memref<*xindex>)
func.func private @printMemrefBF16(memref<*xbf16>) attributes {llvm.emit_c_interface}
func.func private @printMemrefI8(memref<*xi8>) attributes {llvm.emit_c_interface}
func.func private @printMemref1dF32(memref<?xf32>) attributes {llvm.emit_c_interface}
func.func private @printMemrefShapeF32(memref<*xf32>) attributes {llvm.emit_c_interface}
func.func private @printMemrefVector4x4xf32(memref<?x?xvector<4x4xf32>>) attributes {llvm.emit_c_interface}
func.func private @verifyMemRefF32(memref<*xf32>, memref<*xf32>) -> i64 attributes {llvm.emit_c_interface}

memref.global "private" constant @letters : memref<3xi8> = dense<[65, 66, 67]>
memref.global "private" constant @halves : memref<2x2xbf16> = dense<[[0.1, 300.7], [-1.0, 1.0e-3]]>
memref.global "private" @many : memref<3000xf32> = dense<1.25>
memref.global "private" @counter : memref<i64> = dense<40>

func.func @ramp(%n: index) -> memref<?xf32> {
  %m = memref.alloc(%n) {alignment = 128} : memref<?xf32>
  affine.for %i = 0 to %n {
    %k = arith.index_cast %i : index to i32
    %x = arith.sitofp %k : i32 to f32
    affine.store %x, %m[%i] : memref<?xf32>
  }
  return %m : memref<?xf32>
}

func.func @show(%m: memref<*xf32>) -> memref<*xf32> {
  func.call @printMemrefF32(%m) : (memref<*xf32>) -> ()
  %rank = memref.rank %m : memref<*xf32>
  %c1 = arith.constant 1 : index
  %last = arith.subi %rank, %c1 : index
  %size = memref.dim %m, %last : memref<*xf32>
  vector.print %size : index
  return %m : memref<*xf32>
}

func.func @views() {
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %c24 = arith.constant 24 : index
  %flat = func.call @ramp(%c24) : (index) -> memref<?xf32>
  %cube = memref.expand_shape %flat [[0, 1, 2]] output_shape [%c2, 3, 4] : memref<?xf32> into memref<?x3x4xf32>
  %plane = memref.subview %cube[%c1, 0, 1] [1, 3, 2] [1, 1, 2] : memref<?x3x4xf32> to memref<3x2xf32, strided<[4, 2], offset: ?>>
  %turned = memref.transpose %plane (i, j) -> (j, i) : memref<3x2xf32, strided<[4, 2], offset: ?>> to memref<2x3xf32, strided<[2, 4], offset: ?>>
  %u = memref.cast %turned : memref<2x3xf32, strided<[2, 4], offset: ?>> to memref<*xf32>
  %same = func.call @show(%u) : (memref<*xf32>) -> memref<*xf32>
  %dense = memref.alloca() : memref<2x3xf32>
  %du = memref.cast %dense : memref<2x3xf32> to memref<*xf32>
  memref.copy %same, %du : memref<*xf32> to memref<*xf32>
  func.call @printMemrefF32(%du) : (memref<*xf32>) -> ()
  %differ = func.call @verifyMemRefF32(%du, %du) : (memref<*xf32>, memref<*xf32>) -> i64
  vector.print %differ : i64
  %rows = memref.collapse_shape %cube [[0, 1], [2]] : memref<?x3x4xf32> into memref<?x4xf32>
  %backwards = memref.reinterpret_cast %rows to offset: [23], sizes: [2, 1, 3], strides: [-4, 7, -1] : memref<?x4xf32> to memref<2x1x3xf32, strided<[-4, 7, -1], offset: 23>>
  %bu = memref.cast %backwards : memref<2x1x3xf32, strided<[-4, 7, -1], offset: 23>> to memref<*xf32>
  func.call @printMemrefShapeF32(%bu) : (memref<*xf32>) -> ()
  func.call @printMemrefF32(%bu) : (memref<*xf32>) -> ()
  %base, %offset, %sizes:2, %strides:2 = memref.extract_strided_metadata %plane : memref<3x2xf32, strided<[4, 2], offset: ?>> -> memref<f32>, index, index, index, index, index
  vector.print %offset : index
  %shape = memref.alloca(%c2) : memref<?xindex>
  %c0 = arith.constant 0 : index
  %c12 = arith.constant 12 : index
  memref.store %c12, %shape[%c0] : memref<?xindex>
  memref.store %c2, %shape[%c1] : memref<?xindex>
  %su = memref.cast %shape : memref<?xindex> to memref<*xindex>
  func.call @printMemrefInd(%su) : (memref<*xindex>) -> ()
  %reshaped = memref.reshape %flat(%shape) : (memref<?xf32>, memref<?xindex>) -> memref<*xf32>
  func.call @printMemrefF32(%reshaped) : (memref<*xf32>) -> ()
  memref.dealloc %flat : memref<?xf32>
  return
}

func.func @updates() {
  %c0 = arith.constant 0 : index
  %c2 = arith.constant 2 : index
  %c3 = arith.constant 3 : index
  %c8 = arith.constant 8 : index
  %two = arith.constant 2 : i64
  %x = arith.constant 7.5 : f32
  %counter = memref.get_global @counter : memref<i64>
  %old = memref.atomic_rmw addi %two, %counter[] : (i64, memref<i64>) -> i64
  vector.print %old : i64
  %found = memref.generic_atomic_rmw %counter[] : memref<i64> {
  ^bb0(%current: i64):
    %doubled = arith.muli %current, %two : i64
    memref.atomic_yield %doubled : i64
  }
  vector.print %found : i64
  %cu = memref.cast %counter : memref<i64> to memref<*xi64>
  func.call @printMemrefI64(%cu) : (memref<*xi64>) -> ()
  %short = func.call @ramp(%c2) : (index) -> memref<?xf32>
  %long = memref.realloc %short(%c3) : memref<?xf32> to memref<?xf32>
  memref.store %x, %long[%c2] : memref<?xf32>
  %was = memref.atomic_rmw maximumf %x, %long[%c0] : (f32, memref<?xf32>) -> f32
  %kept = memref.alloca() : memref<1xmemref<?xf32>>
  memref.store %long, %kept[%c0] : memref<1xmemref<?xf32>>
  %again = memref.load %kept[%c0] : memref<1xmemref<?xf32>>
  func.call @printMemref1dF32(%again) : (memref<?xf32>) -> ()
  %bytes = memref.alloc() : memref<20xi8>
  %floats = memref.view %bytes[%c8][%c3] : memref<20xi8> to memref<?xf32>
  memref.copy %long, %floats : memref<?xf32> to memref<?xf32>
  func.call @printMemref1dF32(%floats) : (memref<?xf32>) -> ()
  %many = memref.get_global @many : memref<3000xf32>
  %last = affine.vector_load %many[2996] : memref<3000xf32>, vector<4xf32>
  vector.print %last : vector<4xf32>
  return
}

func.func @main() {
  func.call @views() : () -> ()
  func.call @updates() : () -> ()
  %matrices = memref.alloca() : memref<1x2xvector<4x4xf32>>
  %matrix = arith.constant dense<1.5> : vector<4x4xf32>
  affine.for %j = 0 to 2 {
    affine.store %matrix, %matrices[0, %j] : memref<1x2xvector<4x4xf32>>
  }
  %open = memref.cast %matrices : memref<1x2xvector<4x4xf32>> to memref<?x?xvector<4x4xf32>>
  func.call @printMemrefVector4x4xf32(%open) : (memref<?x?xvector<4x4xf32>>) -> ()
  %letters = memref.get_global @letters : memref<3xi8>
  %lu = memref.cast %letters : memref<3xi8> to memref<*xi8>
  func.call @printMemrefI8(%lu) : (memref<*xi8>) -> ()
  %halves = memref.get_global @halves : memref<2x2xbf16>
  %hu = memref.cast %halves : memref<2x2xbf16> to memref<*xbf16>
  func.call @printMemrefBF16(%hu) : (memref<*xbf16>) -> ()
  return
}
