func.func @panels(%x: f32) {
  %left = memref.alloca() : memref<80x64xf32>
  %right = memref.alloca() : memref<80x64xf32>
  linalg.fill ins(%x : f32) outs(%left : memref<80x64xf32>)
  linalg.copy ins(%left : memref<80x64xf32>) outs(%right : memref<80x64xf32>)
  return
}
