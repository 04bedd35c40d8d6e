func.func @replace(%t: tensor<1024xf32>, %i: index, %x: f32) -> (tensor<1024xf32>, f32) {
  %new = tensor.insert %x into %t[%i] : tensor<1024xf32>
  %old = tensor.extract %t[%i] : tensor<1024xf32>
  return %new, %old : tensor<1024xf32>, f32
}
