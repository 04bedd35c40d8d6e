func.func private @printMemrefF32(tensor<*xf32>)
func.func private @printMemrefI32(tensor<*xi32>)

func.func @pattern(%rows: index, %columns: index) -> tensor<?x?xf32> {
  %empty = tensor.empty(%rows, %columns) : tensor<?x?xf32>
  %filled = linalg.generic {indexing_maps = [affine_map<(i, j) -> (i, j)>], iterator_types = ["parallel", "parallel"]} outs(%empty : tensor<?x?xf32>) {
  ^bb0(%unused: f32):
    %i = linalg.index 0 : index
    %j = linalg.index 1 : index
    %k = affine.apply affine_map<(i, j) -> ((i * 7 + j * 13) mod 23 - 11)>(%i, %j)
    %n = arith.index_cast %k : index to i32
    %x = arith.sitofp %n : i32 to f32
    %third = arith.constant 0.37 : f32
    %y = arith.mulf %x, %third : f32
    linalg.yield %y : f32
  } -> tensor<?x?xf32>
  return %filled : tensor<?x?xf32>
}

func.func @show(%t: tensor<?x?xf32>) {
  %u = tensor.cast %t : tensor<?x?xf32> to tensor<*xf32>
  func.call @printMemrefF32(%u) : (tensor<*xf32>) -> ()
  return
}

func.func @main() {
  %c7 = arith.constant 7 : index
  %c19 = arith.constant 19 : index
  %c35 = arith.constant 35 : index
  %a = func.call @pattern(%c7, %c35) : (index, index) -> tensor<?x?xf32>
  %b = func.call @pattern(%c35, %c19) : (index, index) -> tensor<?x?xf32>
  %c = func.call @pattern(%c7, %c19) : (index, index) -> tensor<?x?xf32>
  %product = linalg.matmul ins(%a, %b : tensor<?x?xf32>, tensor<?x?xf32>) outs(%c : tensor<?x?xf32>) -> tensor<?x?xf32>
  func.call @show(%product) : (tensor<?x?xf32>) -> ()

  %lowest = arith.constant dense<-1.0e30> : tensor<35xf32>
  %nowhere = arith.constant dense<-1> : tensor<35xi32>
  %static = tensor.cast %b : tensor<?x?xf32> to tensor<35x19xf32>
  %top, %where = linalg.generic {indexing_maps = [affine_map<(i, j) -> (i, j)>, affine_map<(i, j) -> (i)>, affine_map<(i, j) -> (i)>], iterator_types = ["parallel", "reduction"]} ins(%static : tensor<35x19xf32>) outs(%lowest, %nowhere : tensor<35xf32>, tensor<35xi32>) {
  ^bb0(%x: f32, %best: f32, %at: i32):
    %j = linalg.index 1 : index
    %i = linalg.index 0 : index
    %sum = arith.addi %i, %j : index
    %here = arith.index_cast %sum : index to i32
    %wins = arith.cmpf ogt, %x, %best : f32
    %0 = arith.select %wins, %x, %best : f32
    %1 = arith.select %wins, %here, %at : i32
    linalg.yield %0, %1 : f32, i32
  } -> (tensor<35xf32>, tensor<35xi32>)
  %wu = tensor.cast %where : tensor<35xi32> to tensor<*xi32>
  func.call @printMemrefI32(%wu) : (tensor<*xi32>) -> ()

  %empty = tensor.empty() : tensor<12xf32>
  %picked = linalg.generic {indexing_maps = [affine_map<(i) -> (i floordiv 3, 18 - i mod 4)>, affine_map<(i) -> (i)>], iterator_types = ["parallel"]} ins(%static : tensor<35x19xf32>) outs(%empty : tensor<12xf32>) {
  ^bb0(%x: f32, %unused: f32):
    linalg.yield %x : f32
  } -> tensor<12xf32>
  %pu = tensor.cast %picked : tensor<12xf32> to tensor<*xf32>
  func.call @printMemrefF32(%pu) : (tensor<*xf32>) -> ()
  return
}
