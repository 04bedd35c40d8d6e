func.func @firsts(%n: index, %x: f32, %out: memref<?xf32>) {
  %c0 = arith.constant 0 : index
  %c8 = arith.constant 8 : index
  scf.for %at = %c0 to %n step %c8 {
    %width = affine.min affine_map<(d0)[s0] -> (s0 - d0, 8)>(%at)[%n]
    %strip = memref.alloca(%width) : memref<?xf32>
    linalg.fill ins(%x : f32) outs(%strip : memref<?xf32>)
    %head = memref.load %strip[%c0] : memref<?xf32>
    memref.store %head, %out[%at] : memref<?xf32>
  }
  return
}
