func.func @twice(%x: i32) -> i64 {
  %y = arith.addi %x, %x : i64
  return %y : i64
}
