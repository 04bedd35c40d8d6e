func.func @flatten(%all: tensor<64xf32>, %at: index, %x: f32) -> tensor<64xf32> {
  %empty = tensor.empty() : tensor<2x4xf32>
  %block = linalg.fill ins(%x : f32) outs(%empty : tensor<2x4xf32>) -> tensor<2x4xf32>
  %flat = tensor.collapse_shape %block [[0, 1]] : tensor<2x4xf32> into tensor<8xf32>
  %new = tensor.insert_slice %flat into %all[%at] [8] [1] : tensor<8xf32> into tensor<64xf32>
  return %new : tensor<64xf32>
}
