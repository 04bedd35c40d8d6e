func.func @twice(%x: i32) -> i32 {
  %y = arith.adddi %x, %x : i32
  return %y : i32
}
