// mlir-analyzer: target=mlir-22
func.func @larger(%a: f32, %b: f32) -> f32 {
  %m = arith.maxf %a, %b : f32
  return %m : f32
}
