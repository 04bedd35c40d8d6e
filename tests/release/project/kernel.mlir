// mlir-analyzer: target=mlir-19
func.func @store_row(%table: tensor<64xf32>, %x: f32, %k: index) -> tensor<64xf32> {
  %blank = tensor.empty() : tensor<16xf32>
  %row = linalg.fill ins(%x : f32) outs(%blank : tensor<16xf32>) -> tensor<16xf32>
  %offset = affine.apply affine_map<()[k] -> ((k mod 4) * 16)>()[%k]
  %updated = tensor.insert_slice %row into %table[%offset] [16] [1] : tensor<16xf32> into tensor<64xf32>
  return %updated : tensor<64xf32>
}
