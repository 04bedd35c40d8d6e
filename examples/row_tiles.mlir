// Computes x * x + 1 for a row of 16 numbers, and stores it as row `%k` of a 4x16 table.
// The result could be written straight into the table. But the offset is computed one op too
// late, so on MLIR 19 `%blank` stays: one more buffer, and a copy.
// mlir-analyzer: target=mlir-19
#each = affine_map<(i) -> (i)>
func.func @main(%table: tensor<64xf32>, %row: tensor<16xf32>, %k: index) -> tensor<64xf32> {
  %one = arith.constant 1.0 : f32
  %blank = tensor.empty() : tensor<16xf32>
  %squares = linalg.generic {indexing_maps = [#each, #each], iterator_types = ["parallel"]}
      ins(%row : tensor<16xf32>) outs(%blank : tensor<16xf32>) {
  ^bb0(%x: f32, %old: f32):
    %sum = math.fma %x, %x, %one : f32
    linalg.yield %sum : f32
  } -> tensor<16xf32>
  %offset = affine.apply affine_map<()[k] -> ((k mod 4) * 16)>()[%k]
  %updated = tensor.insert_slice %squares into %table[%offset] [16] [1]
      : tensor<16xf32> into tensor<64xf32>
  return %updated : tensor<64xf32>
}
