func.func @ring(%position: index, %x: f32) {
  %c31 = arith.constant 31 : index
  %used = arith.andi %position, %c31 : index
  %slots = memref.alloca(%used) : memref<?xf32>
  linalg.fill ins(%x : f32) outs(%slots : memref<?xf32>)
  return
}
