func.func @functions(%x: vector<4xf32>) {
  %size = math.absf %x : vector<4xf32>
  %0 = math.exp %x : vector<4xf32>
  %1 = math.tanh %x : vector<4xf32>
  %2 = math.log %size : vector<4xf32>
  %3 = math.erf %x : vector<4xf32>
  %4 = math.round %x : vector<4xf32>
  %5 = math.roundeven %x : vector<4xf32>
  %6 = math.powf %size, %x : vector<4xf32>
  %7 = math.rsqrt %size : vector<4xf32>
  %8 = math.atan2 %x, %0 : vector<4xf32>
  %9 = math.fma %x, %0, %1 : vector<4xf32>
  %10 = arith.remf %0, %x : vector<4xf32>
  %11 = math.copysign %0, %x : vector<4xf32>
  vector.print %0 : vector<4xf32>
  vector.print %1 : vector<4xf32>
  vector.print %2 : vector<4xf32>
  vector.print %3 : vector<4xf32>
  vector.print %4 : vector<4xf32>
  vector.print %5 : vector<4xf32>
  vector.print %6 : vector<4xf32>
  vector.print %7 : vector<4xf32>
  vector.print %8 : vector<4xf32>
  vector.print %9 : vector<4xf32>
  vector.print %10 : vector<4xf32>
  vector.print %11 : vector<4xf32>
  return
}

func.func @halves(%x: f32) {
  %b = arith.truncf %x : f32 to bf16
  %bb = arith.mulf %b, %b : bf16
  %bn = arith.negf %bb : bf16
  %bs = arith.addf %bn, %b : bf16
  vector.print %bs : bf16
  %h = arith.truncf %x : f32 to f16
  %hh = arith.divf %h, %h : f16
  %hs = arith.subf %h, %hh : f16
  vector.print %hs : f16
  %less = arith.cmpf ult, %bs, %b : bf16
  %i = arith.fptosi %bs : bf16 to i64
  %three = arith.constant -3 : i32
  %power = math.fpowi %x, %three : f32, i32
  vector.print %i : i64
  vector.print %power : f32
  vector.print %less : i1
  return
}

// Public, so that LLVM can't fold what is computed from it.
memref.global @coarse : memref<6xbf16> = dense<[1.37, 2.913, -7.77, 0.3331, -1.19, 2.27]>

func.func @main() {
  %coarse = memref.get_global @coarse : memref<6xbf16>
  %a = affine.vector_load %coarse[0] : memref<6xbf16>, vector<6xbf16>
  %squares = vector.outerproduct %a, %a : vector<6xbf16>, vector<6xbf16>
  %b = vector.shuffle %a, %a [1, 2, 3, 4, 5, 0] : vector<6xbf16>, vector<6xbf16>
  %sums = vector.outerproduct %a, %b, %squares : vector<6xbf16>, vector<6xbf16>
  vector.print %sums : vector<6x6xbf16>
  %x = arith.constant dense<[-2.5, 0.3, 1.5, 17.25]> : vector<4xf32>
  func.call @functions(%x) : (vector<4xf32>) -> ()
  affine.for %i = 0 to 4 {
    %one = vector.extract %x[%i] : f32 from vector<4xf32>
    func.call @halves(%one) : (f32) -> ()
  }
  %special = arith.constant dense<[0x7FC00000, 0xFF800000, -0.0, 1.0e-40]> : vector<4xf32>
  %least = arith.minimumf %special, %x : vector<4xf32>
  %number = arith.maxnumf %special, %x : vector<4xf32>
  %finite = math.isfinite %special : vector<4xf32>
  %grown = math.exp %special : vector<4xf32>
  vector.print %special : vector<4xf32>
  vector.print %least : vector<4xf32>
  vector.print %number : vector<4xf32>
  vector.print %finite : vector<4xi1>
  vector.print %grown : vector<4xf32>
  vector.print str "parts:\n"
  vector.print punctuation <open>
  vector.print %x : vector<4xf32> punctuation <comma>
  %rankless = arith.constant dense<2.5> : vector<f64>
  vector.print %rankless : vector<f64> punctuation <close>
  vector.print
  return
}
