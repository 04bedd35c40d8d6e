import pytest

from tests.safety.bounds_cases import BOUNDS
from tests.safety.cases import expected, findings, program, warnings, with_callees
from tests.safety.race_cases import RACES
from tests.safety.unwritten_cases import UNWRITTEN
from tests.support import mlir_opt

HELPERS = """
func.func private @external(M)
func.func private @set(%b: D, %i: index) {
  %zero = arith.constant 0 : i32
  memref.store %zero, %b[%i] : D
  return
}
func.func private @set_next(%b: D, %i: index) {
  %c1 = arith.constant 1 : index
  %j = arith.addi %i, %c1 : index
  func.call @set(%b, %j) : (D, index) -> ()
  return
}
func.func private @set_if(%b: D, %i: index, %really: i1) {
  %zero = arith.constant 0 : i32
  scf.if %really {
    memref.store %zero, %b[%i] : D
  }
  return
}
func.func private @clear(%b: D, %n: index) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %zero = arith.constant 0 : i32
  for %i to %n {
    memref.store %zero, %b[%i] : D
  }
  return
}
func.func private @bump(%b: M, %i: index) {
  %one = arith.constant 1 : i32
  %old = memref.load %b[%i] : M
  %new = arith.addi %old, %one : i32
  memref.store %new, %b[%i] : M
  return
}
func.func private @set_then_show(%b: M) {
  %c0 = arith.constant 0 : index
  %x = arith.constant 0 : i32
  write %b
  read %b
  return
}
func.func private @show_if(%b: M, %really: i1) {
  %c0 = arith.constant 0 : index
  scf.if %really {
    read %b
  }
  return
}
func.func private @make() -> M {
  %b = new
  return %b : M
}
func.func private @make_filled(%x: i32) -> M {
  %b = new
  fill %b
  return %b : M
}
func.func private @scratch(%n: index) {
  %b = memref.alloca() : M
  %any = memref.cast %b : M to D
  func.call @set(%any, %n) : (D, index) -> ()
  return
}
func.func private @twice(%v: T) -> T {
  %r = arith.addi %v, %v : T
  return %r : T
}
"""
TABLES = {"bounds": BOUNDS, "unwritten": UNWRITTEN, "race": RACES}
CASES = {f"{kind}: {name}": body for kind in TABLES for name, body in TABLES[kind].items()}


@pytest.mark.parametrize("name", CASES)
def test_case(name):
    text = with_callees(CASES[name], HELPERS)
    assert warnings(text) == expected(text)


def test_mlir_opt_accepts_the_cases():
    functions = (program(body, name=f"f{n}") for n, body in enumerate(CASES.values()))
    mlir_opt(program("", HELPERS) + "".join(functions))


MESSAGES = {
    "bounds: one step too many": "`memref.load` reaches index 8 of `%given`, which has 8 elements, when `%i` is 8",
    "bounds: one past a dynamic size": "`memref.load` reaches index 4 of `%dyn`, which has 4 elements (for example, if dimension 0 of `%dyn` is 4)",
    "bounds: a callee is given too much": "in the call of `@clear`, `memref.store` reaches index 8 of `%b`, which has 8 elements, when `%i` is 8",
    "unwritten: a reduction into an empty tensor": "`linalg.dot` accumulates into `%e` before anything writes it",
    "unwritten: the loop that writes stops early": "`memref.load` reads element [7] of `%a`, which nothing writes, when `%i` is 7",
    "race: pairs collide": "iteration `%i = 0` writes element [0] of `%given`, which the parallel iteration `%i = 1` also writes",
}  # fmt: skip


@pytest.mark.parametrize("name", MESSAGES)
def test_the_message_has_the_evidence(name):
    assert findings(with_callees(CASES[name], HELPERS))[0][1].message == MESSAGES[name]
