func.func @twice(%t: tensor<64xf32>, %n: index) -> tensor<64xf32> {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %r = scf.for %i = %c0 to %n step %c1 iter_args(%acc = %t) -> tensor<64xf32> {
    %e = tensor.empty() : tensor<64xf32>
    %sum = linalg.add ins(%acc, %acc : tensor<64xf32>, tensor<64xf32>)
        outs(%e : tensor<64xf32>) -> tensor<64xf32>
    scf.yield %sum : tensor<64xf32>
  }
  return %r : tensor<64xf32>
}
