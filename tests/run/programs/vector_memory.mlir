func.func private @printMemrefF32(memref<*xf32>)

func.func @transfers(%m: memref<?x?x?xf32, strided<[?, ?, ?], offset: ?>>, %i: index, %j: index) {
  %c1 = arith.constant 1 : index
  %pad = arith.constant -1.0 : f32
  %plain = vector.transfer_read %m[%c1, %i, %j], %pad : memref<?x?x?xf32, strided<[?, ?, ?], offset: ?>>, vector<2x3xf32>
  vector.print %plain : vector<2x3xf32>
  %turned = vector.transfer_read %m[%i, %c1, %j], %pad {permutation_map = affine_map<(a, b, c) -> (c, 0, a)>, in_bounds = [false, true, false]} : memref<?x?x?xf32, strided<[?, ?, ?], offset: ?>>, vector<3x2x2xf32>
  vector.print %turned : vector<3x2x2xf32>
  %column = vector.transfer_read %m[%c1, %i, %c1], %pad {permutation_map = affine_map<(a, b, c) -> (b)>} : memref<?x?x?xf32, strided<[?, ?, ?], offset: ?>>, vector<3xf32>
  vector.print %column : vector<3xf32>
  %mask = arith.constant dense<[[true, false, true], [false, true, true]]> : vector<2x3xi1>
  %masked = vector.transfer_read %m[%c1, %i, %j], %pad, %mask {permutation_map = affine_map<(a, b, c) -> (c, b)>} : memref<?x?x?xf32, strided<[?, ?, ?], offset: ?>>, vector<3x2xf32>
  vector.print %masked : vector<3x2xf32>
  %negated = arith.negf %plain : vector<2x3xf32>
  vector.mask %mask { vector.transfer_write %negated, %m[%i, %c1, %j] : vector<2x3xf32>, memref<?x?x?xf32, strided<[?, ?, ?], offset: ?>> } : vector<2x3xi1>
  vector.transfer_write %plain, %m[%c1, %j, %i] : vector<2x3xf32>, memref<?x?x?xf32, strided<[?, ?, ?], offset: ?>>
  return
}

func.func @main() {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c3 = arith.constant 3 : index
  %m = memref.alloc() : memref<4x4x8xf32>
  %flat = memref.collapse_shape %m [[0, 1, 2]] : memref<4x4x8xf32> into memref<128xf32>
  affine.for %i = 0 to 128 {
    %k = arith.index_cast %i : index to i32
    %x = arith.sitofp %k : i32 to f32
    affine.store %x, %flat[%i] : memref<128xf32>
  }
  %dense = memref.cast %m : memref<4x4x8xf32> to memref<?x?x?xf32, strided<[?, ?, ?], offset: ?>>
  %spaced = memref.subview %m[0, 0, 1] [4, 4, 4] [1, 1, 2] : memref<4x4x8xf32> to memref<4x4x4xf32, strided<[32, 8, 2], offset: 1>>
  %sparse = memref.cast %spaced : memref<4x4x4xf32, strided<[32, 8, 2], offset: 1>> to memref<?x?x?xf32, strided<[?, ?, ?], offset: ?>>
  func.call @transfers(%dense, %c0, %c1) : (memref<?x?x?xf32, strided<[?, ?, ?], offset: ?>>, index, index) -> ()
  func.call @transfers(%dense, %c3, %c3) : (memref<?x?x?xf32, strided<[?, ?, ?], offset: ?>>, index, index) -> ()
  func.call @transfers(%sparse, %c1, %c0) : (memref<?x?x?xf32, strided<[?, ?, ?], offset: ?>>, index, index) -> ()
  func.call @transfers(%sparse, %c3, %c3) : (memref<?x?x?xf32, strided<[?, ?, ?], offset: ?>>, index, index) -> ()

  %mask = arith.constant dense<[true, false, true, true]> : vector<4xi1>
  %other = arith.constant dense<0.5> : vector<4xf32>
  %where = arith.constant dense<[9, 1000, -2, 40]> : vector<4xi32>
  %gathered = vector.gather %flat[%c3][%where], %mask, %other : memref<128xf32>, vector<4xi32>, vector<4xi1>, vector<4xf32> into vector<4xf32>
  vector.print %gathered : vector<4xf32>
  %expanded = vector.expandload %m[%c1, %c0, %c3], %mask, %other : memref<4x4x8xf32>, vector<4xi1>, vector<4xf32> into vector<4xf32>
  vector.print %expanded : vector<4xf32>
  %loaded = vector.maskedload %m[%c3, %c3, %c3], %mask, %other : memref<4x4x8xf32>, vector<4xi1>, vector<4xf32> into vector<4xf32>
  vector.scatter %flat[%c3][%where], %mask, %loaded : memref<128xf32>, vector<4xi32>, vector<4xi1>, vector<4xf32>
  vector.compressstore %m[%c3, %c0, %c0], %mask, %gathered : memref<4x4x8xf32>, vector<4xi1>, vector<4xf32>
  vector.maskedstore %m[%c3, %c1, %c0], %mask, %expanded : memref<4x4x8xf32>, vector<4xi1>, vector<4xf32>
  %across = vector.load %m[%c0, %c0, %c3] : memref<4x4x8xf32>, vector<8xf32>
  vector.store %across, %m[%c3, %c3, %c0] : memref<4x4x8xf32>, vector<8xf32>
  %pad = arith.constant 0.0 : f32
  %single = vector.transfer_read %flat[%c3], %pad {permutation_map = affine_map<(a) -> ()>} : memref<128xf32>, vector<f32>
  vector.print %single : vector<f32>
  %u = memref.cast %m : memref<4x4x8xf32> to memref<*xf32>
  func.call @printMemrefF32(%u) : (memref<*xf32>) -> ()
  return
}
