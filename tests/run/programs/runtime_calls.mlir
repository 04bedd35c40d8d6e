func.func private @printF32(f32)
func.func private @printF64(f64)
func.func private @printI64(i64)
func.func private @printU64(i64)
func.func private @printOpen()
func.func private @printClose()
func.func private @printComma()
func.func private @printNewline()
func.func private @rtclock() -> f64
func.func private @hypot(f64, f64) -> f64
func.func private @cbrtf(f32) -> f32

func.func @main() {
  %start = func.call @rtclock() : () -> f64
  %side = arith.constant 1234567.0 : f64
  %volume = arith.constant 1.0e-20 : f32
  %negative = arith.constant -2 : i64
  %length = func.call @hypot(%side, %side) : (f64, f64) -> f64
  %root = func.call @cbrtf(%volume) : (f32) -> f32
  %end = func.call @rtclock() : () -> f64
  %in_order = arith.cmpf oge, %end, %start : f64
  %flag = arith.extui %in_order : i1 to i64
  func.call @printOpen() : () -> ()
  func.call @printI64(%flag) : (i64) -> ()
  func.call @printComma() : () -> ()
  func.call @printU64(%negative) : (i64) -> ()
  func.call @printComma() : () -> ()
  func.call @printF64(%length) : (f64) -> ()
  func.call @printComma() : () -> ()
  func.call @printF32(%root) : (f32) -> ()
  func.call @printClose() : () -> ()
  func.call @printNewline() : () -> ()
  return
}
