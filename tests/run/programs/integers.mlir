func.func @pair(%a: i32, %b: i32) {
  %0 = arith.divsi %a, %b : i32
  %1 = arith.divui %a, %b : i32
  %2 = arith.remsi %a, %b : i32
  %3 = arith.remui %a, %b : i32
  %4 = arith.ceildivsi %a, %b : i32
  %5 = arith.floordivsi %a, %b : i32
  %6 = arith.ceildivui %a, %b : i32
  %7, %8 = arith.mulsi_extended %a, %b : i32
  %9, %10 = arith.mului_extended %a, %b : i32
  %11, %carry = arith.addui_extended %a, %b : i32, i1
  %12 = arith.extui %carry : i1 to i32
  %13 = arith.minui %a, %b : i32
  %14 = arith.maxsi %a, %b : i32
  %15 = math.ctlz %a : i32
  %16 = math.cttz %a : i32
  %17 = math.ctpop %a : i32
  %18 = math.absi %a : i32
  %all = vector.from_elements %0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14, %15, %16, %17, %18 : vector<19xi32>
  vector.print %all : vector<19xi32>
  %x = index.casts %a : i32 to index
  %y = index.castu %b : i32 to index
  %q = index.floordivs %x, %y
  %less = index.cmp ult(%x, %y)
  %size = index.sizeof
  vector.print %q : index
  vector.print %less : i1
  %m = affine.apply affine_map<(d)[s] -> (d mod 5 + (d floordiv 3) * 10 + (d ceildiv 4) * 100 + s)>(%x)[%size]
  %mi = arith.index_cast %m : index to i64
  vector.print %mi : i64
  return
}

func.func @odd_widths(%seed: i32) {
  %n = arith.trunci %seed : i32 to i5
  %square = arith.muli %n, %n : i5
  %cell = memref.alloca() : memref<2xi5>
  %c1 = arith.constant 1 : index
  memref.store %square, %cell[%c1] : memref<2xi5>
  %back = memref.load %cell[%c1] : memref<2xi5>
  vector.print %back : i5
  %wide = arith.extsi %seed : i32 to i200
  %c150 = arith.constant 150 : i200
  %huge = arith.shli %wide, %c150 : i200
  %prime = arith.constant 1000003 : i200
  %rest = arith.remsi %huge, %prime : i200
  %small = arith.trunci %rest : i200 to i64
  vector.print %small : i64
  return
}

memref.global "private" @numbers : memref<5xi32> = dense<[7, -7, 2, -3, 2147483647]>

func.func @main() {
  %numbers = memref.get_global @numbers : memref<5xi32>
  affine.for %i = 0 to 5 {
    %a = affine.load %numbers[%i] : memref<5xi32>
    func.call @odd_widths(%a) : (i32) -> ()
    affine.for %j = 0 to 5 {
      %b = affine.load %numbers[%j] : memref<5xi32>
      func.call @pair(%a, %b) : (i32, i32) -> ()
    }
  }
  return
}
