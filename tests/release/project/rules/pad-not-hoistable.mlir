func.func @windows(%data: tensor<32xf32>, %skip: i32, %out: tensor<4xf32>) -> tensor<4xf32> {
  %c0 = arith.constant 0 : index
  %c3 = arith.constant 3 : index
  %c24 = arith.constant 24 : index
  %zero = arith.constant 0.0 : f32
  %sum = scf.for %i = %c0 to %c24 step %c3 iter_args(%acc = %out) -> tensor<4xf32> {
    %first = arith.index_cast %skip : i32 to index
    %start = arith.addi %first, %i : index
    %three = tensor.extract_slice %data[%start] [3] [1] : tensor<32xf32> to tensor<3xf32>
    %four = tensor.pad %three low[0] high[1] {
    ^bb0(%j: index):
      tensor.yield %zero : f32
    } : tensor<3xf32> to tensor<4xf32>
    %next = linalg.add ins(%acc, %four : tensor<4xf32>, tensor<4xf32>)
        outs(%acc : tensor<4xf32>) -> tensor<4xf32>
    scf.yield %next : tensor<4xf32>
  }
  return %sum : tensor<4xf32>
}
