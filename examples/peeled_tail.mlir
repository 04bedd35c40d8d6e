// The remainder of a peeled loop. `%left` is at most 7, but nothing says so where it is computed.
func.func @tail(%data: memref<?xf32>, %value: f32) {
  %c0 = arith.constant 0 : index
  %c8 = arith.constant 8 : index
  %size = memref.dim %data, %c0 : memref<?xf32>
  %whole = affine.apply affine_map<()[n] -> (n - n mod 8)>()[%size]
  scf.for %i = %whole to %size step %c8 {
    %left = affine.apply affine_map<(i)[n] -> (n - i)>(%i)[%size]
    %scratch = memref.alloca(%left) : memref<?xf32>
    linalg.fill ins(%value : f32) outs(%scratch : memref<?xf32>)
    %tail = memref.subview %data[%i] [%left] [1] : memref<?xf32> to memref<?xf32, strided<[1], offset: ?>>
    linalg.copy ins(%scratch : memref<?xf32>) outs(%tail : memref<?xf32, strided<[1], offset: ?>>)
  }
  return
}
