func.func @stripe(%rows: tensor<64xf32>, %n: index, %x: f32) -> tensor<64xf32> {
  %empty = tensor.empty() : tensor<8xf32>
  %part = linalg.fill ins(%x : f32) outs(%empty : tensor<8xf32>) -> tensor<8xf32>
  %start = affine.apply affine_map<(d0) -> (d0 * 8)>(%n)
  %new = tensor.insert_slice %part into %rows[%start] [8] [1]
      : tensor<8xf32> into tensor<64xf32>
  return %new : tensor<64xf32>
}
