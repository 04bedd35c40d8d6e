func.func @factorial(%n: i64) -> i64 {
  %one = arith.constant 1 : i64
  %done = arith.cmpi sle, %n, %one : i64
  cf.cond_br %done, ^exit(%one : i64), ^recurse
^exit(%result: i64):
  return %result : i64
^recurse:
  %less = arith.subi %n, %one : i64
  %rest = func.call @factorial(%less) : (i64) -> i64
  %product = arith.muli %n, %rest : i64
  cf.br ^exit(%product : i64)
}

// Named like a function of the C library, on purpose.
func.func private @abs(%n: i64) -> i64 {
  %0 = arith.addi %n, %n : i64
  return %0 : i64
}

func.func @classify(%i: index) {
  %flag = arith.index_cast %i : index to i32
  %ten = arith.constant 10 : i32
  %picked = scf.execute_region -> i32 {
    cf.switch %flag : i32, [default: ^one(%flag : i32), 1: ^two(%ten, %flag : i32, i32), 3: ^one(%ten : i32)]
  ^one(%a: i32):
    scf.yield %a : i32
  ^two(%b: i32, %c: i32):
    %d = arith.subi %b, %c : i32
    cf.br ^one(%d : i32)
  }
  %other = scf.index_switch %i -> i32
  case 2 {
    scf.yield %ten : i32
  }
  default {
    scf.yield %picked : i32
  }
  vector.print %other : i32
  return
}

func.func @main() {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %c5 = arith.constant 5 : index
  %zero = arith.constant 0 : i64
  %one = arith.constant 1 : i64
  %f = func.constant @factorial : (i64) -> i64
  %g = func.constant @abs : (i64) -> i64
  %a, %b = scf.for %i = %c0 to %c5 step %c1 iter_args(%x = %zero, %y = %one) -> (i64, i64) {
    func.call @classify(%i) : (index) -> ()
    %early = arith.cmpi ult, %i, %c2 : index
    %callee = arith.select %early, %g, %f : (i64) -> i64
    %n = arith.index_cast %i : index to i64
    %term = func.call_indirect %callee(%n) : (i64) -> i64
    %sum = arith.addi %x, %term : i64
    scf.yield %y, %sum : i64, i64
  }
  vector.print %a : i64
  vector.print %b : i64
  %sum, %top = scf.parallel (%i, %j) = (%c0, %c1) to (%c5, %c5) step (%c2, %c1) init (%c1, %c0) -> (index, index) {
    %p = arith.muli %i, %j : index
    scf.reduce(%p, %p : index, index) {
    ^bb0(%l: index, %r: index):
      %s = arith.addi %l, %r : index
      scf.reduce.return %s : index
    }, {
    ^bb0(%l: index, %r: index):
      %s = arith.maxui %l, %r : index
      scf.reduce.return %s : index
    }
  }
  vector.print %sum : index
  vector.print %top : index
  %steps:2 = scf.while (%n = %sum, %count = %c0) : (index, index) -> (index, index) {
    %more = arith.cmpi ugt, %n, %c1 : index
    scf.condition(%more) %count, %n : index, index
  } do {
  ^bb0(%count: index, %n: index):
    %half = arith.divui %n, %c2 : index
    %next = arith.addi %count, %c1 : index
    scf.yield %half, %next : index, index
  }
  vector.print %steps#0 : index
  scf.forall (%i, %j) = (1, 0) to (4, %c2) step (2, 1) {
    %k = affine.linearize_index [%i, %j] by (4, 7) : index
    %parts:3 = affine.delinearize_index %k into (3, 2) : index, index, index
    %all = vector.from_elements %k, %parts#0, %parts#1, %parts#2 : vector<4xindex>
    vector.print %all : vector<4xindex>
  }
  %total, %product = affine.parallel (%i, %j) = (0, max(1, symbol(%c2))) to (3, min(9, symbol(%c5))) reduce ("addi", "mulf") -> (i64, f32) {
    %n = arith.index_cast %j : index to i64
    %x = arith.sitofp %n : i64 to f32
    affine.yield %n, %x : i64, f32
  }
  vector.print %total : i64
  vector.print %product : f32
  affine.for %i = 0 to 7 step 2 {
    %v = affine.if affine_set<(d)[s] : (d - s >= 0, d mod 4 == 0)>(%i)[%c2] -> index {
      affine.yield %i : index
    } else {
      affine.yield %c1 : index
    }
    vector.print %v : index
  }
  return
}
