// An int8 matmul that is scaled and rounded in the same dispatch. Its tile of sums stays on the stack.
#tiles = #iree_codegen.compilation_info<
  lowering_config = #iree_cpu.lowering_config<distribution = [128, 192, 0]>,
  translation_info = #iree_codegen.translation_info<pipeline = #iree_cpu.pipeline<Default>>>
#each = affine_map<(row, column) -> (row, column)>
func.func @project(%x: tensor<384x96xi8>, %w: tensor<96x768xi8>) -> tensor<384x768xi8> {
  %zero = arith.constant 0.0 : f32
  %scale = arith.constant 0.03125 : f32
  %blank = tensor.empty() : tensor<384x768xf32>
  %start = linalg.fill ins(%zero : f32) outs(%blank : tensor<384x768xf32>) -> tensor<384x768xf32>
  %sums = linalg.matmul {compilation_info = #tiles}
      ins(%x, %w : tensor<384x96xi8>, tensor<96x768xi8>)
      outs(%start : tensor<384x768xf32>) -> tensor<384x768xf32>
  %out = tensor.empty() : tensor<384x768xi8>
  %y = linalg.generic {indexing_maps = [#each, #each], iterator_types = ["parallel", "parallel"]}
      ins(%sums : tensor<384x768xf32>) outs(%out : tensor<384x768xi8>) {
  ^bb0(%sum: f32, %old: i8):
    %scaled = arith.mulf %sum, %scale : f32
    %rounded = arith.fptosi %scaled : f32 to i8
    linalg.yield %rounded : i8
  } -> tensor<384x768xi8>
  return %y : tensor<384x768xi8>
}
