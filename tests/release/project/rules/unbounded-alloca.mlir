func.func @scratch(%count: index, %x: f32) {
  %line = memref.alloca(%count) : memref<?xf32>
  linalg.fill ins(%x : f32) outs(%line : memref<?xf32>)
  return
}
