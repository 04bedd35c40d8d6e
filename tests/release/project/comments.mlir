// mlir-analyzer: target=iree-3 pipeline=cse, peel
func.func @scratch(%size: index, %x: f32) {
  %c0 = arith.constant 0 : index
  %c4 = arith.constant 4 : index
  // mlir-analyzer: ignore[unbounded-alloca, stack-limit] The caller keeps it small.
  %above = memref.alloca(%size) : memref<?xf32>
  %beside = memref.alloca(%size) : memref<?xf32> // mlir-analyzer: ignore[unbounded-alloca]
  %reported = memref.alloca(%size) : memref<?xf32>
  linalg.fill ins(%x : f32) outs(%above : memref<?xf32>)
  linalg.fill ins(%x : f32) outs(%beside : memref<?xf32>)
  linalg.fill ins(%x : f32) outs(%reported : memref<?xf32>)
  return
}
