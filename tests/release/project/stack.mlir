func.func @scratch(%i: index, %x: f32) -> f32 {
    %buffer = memref.alloca() : memref<8xf32>
  memref.store %x, %buffer[%i] : memref<8xf32>
  %y = memref.load %buffer[%i] : memref<8xf32>
  return %y : f32
}
