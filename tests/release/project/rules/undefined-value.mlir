func.func @twice(%count: i32) -> i32 {
  %y = arith.addi %count, %cuont : i32
  return %y : i32
}
