func.func @next(%x: i32) -> i32 {
  %y = arith.addi %x, %one : i32
  %one = arith.constant 1 : i32
  return %y : i32
}
