func.func @main() {
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %a = arith.constant dense<[[1.5, -2.0, 3.0], [4.0, 0.5, -6.0]]> : vector<2x3xf32>
  %row = arith.constant dense<[10.0, 20.0, 30.0]> : vector<3xf32>
  %column = arith.constant dense<[100.0, -100.0]> : vector<2xf32>
  %one = arith.constant 1.0 : f32
  %cube = vector.broadcast %a : vector<2x3xf32> to vector<2x2x3xf32>
  %put = vector.insert %row, %cube[1, 0] : vector<3xf32> into vector<2x2x3xf32>
  %turned = vector.transpose %put, [2, 0, 1] : vector<2x2x3xf32> to vector<3x2x2xf32>
  vector.print %turned : vector<3x2x2xf32>
  %window = vector.extract_strided_slice %turned {offsets = [1, 1], sizes = [2, 1], strides = [1, 1]} : vector<3x2x2xf32> to vector<2x1x2xf32>
  vector.print %window : vector<2x1x2xf32>
  %patched = vector.insert_strided_slice %column, %put {offsets = [0, 1, 1], strides = [1]} : vector<2xf32> into vector<2x2x3xf32>
  vector.print %patched : vector<2x2x3xf32>
  %mixed = vector.shuffle %row, %column [4, 0, 3, 2] : vector<3xf32>, vector<2xf32>
  %even, %odd = vector.deinterleave %mixed : vector<4xf32> -> vector<2xf32>
  %woven = vector.interleave %odd, %even : vector<2xf32> -> vector<4xf32>
  %bits = vector.bitcast %woven : vector<4xf32> to vector<8xi16>
  vector.print %bits : vector<8xi16>
  %steps = vector.step : vector<5xindex>
  vector.print %steps : vector<5xindex>

  %sums = vector.multi_reduction <add>, %patched, %column [0, 2] : vector<2x2x3xf32> to vector<2xf32>
  vector.print %sums : vector<2xf32>
  %top = vector.multi_reduction <maximumf>, %a, %one [0, 1] : vector<2x3xf32> to f32
  vector.print %top : f32
  %running, %end = vector.scan <add>, %a, %column {inclusive = true, reduction_dim = 1} : vector<2x3xf32>, vector<2xf32>
  vector.print %running : vector<2x3xf32>
  vector.print %end : vector<2xf32>
  %before, %last = vector.scan <mul>, %a, %row {inclusive = false, reduction_dim = 0} : vector<2x3xf32>, vector<3xf32>
  vector.print %before : vector<2x3xf32>
  vector.print %last : vector<3xf32>
  %outer = vector.outerproduct %column, %row, %a {kind = #vector.kind<maxnumf>} : vector<2xf32>, vector<3xf32>
  vector.print %outer : vector<2x3xf32>
  %axpy = vector.outerproduct %row, %top, %row : vector<3xf32>, f32
  vector.print %axpy : vector<3xf32>
  %acc = arith.constant dense<[[1.0, 2.0], [3.0, 4.0]]> : vector<2x2xf32>
  %product = vector.contract {indexing_maps = [affine_map<(i, j, k) -> (i, k)>, affine_map<(i, j, k) -> (j, k)>, affine_map<(i, j, k) -> (j, i)>], iterator_types = ["parallel", "parallel", "reduction"]} %a, %outer, %acc : vector<2x3xf32>, vector<2x3xf32> into vector<2x2xf32>
  vector.print %product : vector<2x2xf32>
  %dot = vector.contract {indexing_maps = [affine_map<(i, j) -> (i, j)>, affine_map<(i, j) -> (i, j)>, affine_map<(i, j) -> ()>], iterator_types = ["reduction", "reduction"]} %a, %a, %one : vector<2x3xf32>, vector<2x3xf32> into f32
  vector.print %dot : f32

  %mask = vector.create_mask %c1, %c2 : vector<2x3xi1>
  vector.print %mask : vector<2x3xi1>
  %some = vector.mask %mask { vector.multi_reduction <mul>, %a, %column [1] : vector<2x3xf32> to vector<2xf32> } : vector<2x3xi1> -> vector<2xf32>
  vector.print %some : vector<2xf32>
  %two = vector.constant_mask [2] : vector<3xi1>
  %partial = vector.mask %two { vector.reduction <add>, %row, %one : vector<3xf32> into f32 } : vector<3xi1> -> f32
  vector.print %partial : f32
  %ints = arith.constant dense<[5, -3, -9]> : vector<3xi8>
  %least = vector.mask %two { vector.reduction <minsi>, %ints : vector<3xi8> into i8 } : vector<3xi1> -> i8
  vector.print %least : i8
  return
}
