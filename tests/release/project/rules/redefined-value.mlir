func.func @square(%x: i32) -> i32 {
  %x = arith.muli %x, %x : i32
  return %x : i32
}
