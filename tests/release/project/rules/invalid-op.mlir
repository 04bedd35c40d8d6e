func.func @scratch() -> tensor<?xf32> {
  %t = tensor.empty() : tensor<?xf32>
  return %t : tensor<?xf32>
}
