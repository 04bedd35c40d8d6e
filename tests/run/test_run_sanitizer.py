"""`--sanitize` finds each fault at its line, and passes the healthy program beside it.

In a case, `{bad|good}` gives the two programs. A line that ends in `// fault` takes the blame, and
those that end in `// note` are the related ones.
"""

import re

import pytest

from mlir_analyzer.runner.job import FailureKind, Job
from mlir_analyzer.runner.launch import run_job
from tests.run.harness import run

PRELUDE = """
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %c4 = arith.constant 4 : index
  %one = arith.constant 1 : i32
"""
CASES = {
    "a callee frees what its caller then writes": ("use after free: this writes", """
        func.func private @drop(%m: memref<?xi32>) {
          memref.dealloc %m : memref<?xi32> // note
          return
        }
        func.func @main() { PRELUDE
          %m = memref.alloc(%c4) : memref<?xi32> // note
          {func.call @drop(%m) : (memref<?xi32>) -> ()|}
          %other = memref.alloca(%c4) : memref<?xi32>
          linalg.fill ins(%one : i32) outs(%m : memref<?xi32>) // fault
          {|func.call @drop(%m) : (memref<?xi32>) -> ()}
          return
        }"""),
    "the old buffer of a realloc": ("use after free: this reads", """
        func.func @main() -> i32 { PRELUDE
          %old = memref.alloc() : memref<1xi32> // note
          memref.store %one, %old[%c0] : memref<1xi32>
          %new = memref.realloc %old : memref<1xi32> to memref<99999xi32> // note
          %x = memref.load {%old[%c0] : memref<1xi32>|%new[%c0] : memref<99999xi32>} // fault
          memref.dealloc %new : memref<99999xi32>
          return %x : i32
        }"""),
    "a freed result": ("use after free: what is returned", """
        func.func @main(%a: memref<4xi32>) -> memref<4xi32> {
          %m = bufferization.clone %a : memref<4xi32> to memref<4xi32> // note
          {memref.dealloc %m : memref<4xi32>|} // note
          return %m : memref<4xi32> // fault
        }"""),
    "a stack buffer outlives its function": ("use after scope", """
        func.func private @make() -> memref<i32> { // note
          %m = memref.{alloca|alloc}() : memref<i32> // note
          return %m : memref<i32>
        }
        func.func @main() -> memref<i32> { PRELUDE
          %m = func.call @make() : () -> memref<i32>
          memref.store %one, %m[] : memref<i32> // fault
          return %m : memref<i32>
        }"""),
    "a second free after the address is reused": ("double free", """
        func.func @main() {
          %a = memref.alloc() : memref<4xi32> // note
          memref.dealloc %a : memref<4xi32> // note
          %b = memref.alloc() : memref<4xi32>
          memref.dealloc {%a|%b} : memref<4xi32> // fault
          return
        }"""),
    "a branch skips the free": ("memory leak: nothing frees 2 buffers (32 bytes)", """
        func.func @main() { PRELUDE
          scf.for %i = %c0 to %c4 step %c1 {
            %m = memref.alloc() : memref<4xi32> // fault
            %early = arith.cmpi ult, %i, {%c2|%c4} : index
            scf.if %early {
              memref.dealloc %m : memref<4xi32>
            }
          }
          return
        }"""),
    "a global keeps only the last buffer": ("memory leak: nothing frees 1 buffer", """
        memref.global "private" @kept : memref<memref<4xi32>>
        func.func @main() { PRELUDE
          %kept = memref.get_global @kept : memref<memref<4xi32>>
          scf.for %i = %c0 to {%c2|%c1} step %c1 {
            %m = memref.alloc() : memref<4xi32> // fault
            memref.store %m, %kept[] : memref<memref<4xi32>>
          }
          return
        }"""),
    "iterations share a memref, but never a tensor": ("parallel race", """
        func.func @main(%x: tensor<4xf32>, %out: memref<4xf32>) { // note
          PRELUDE
          %scratch = tensor.empty() : tensor<4xf32>
          scf.parallel (%i) = (%c0) to (%c4) step (%c1) { // note
            %all = linalg.exp ins(%x : tensor<4xf32>) outs(%scratch : tensor<4xf32>) -> tensor<4xf32>
            %own = tensor.extract %all[%i] : tensor<4xf32>
            memref.store %own, %out[{%c0|%i}] : memref<4xf32> // fault // note
          }
          return
        }"""),
    "through a call, a copy and a loop to a branch": ("decides a branch", """
        func.func private @first(%m: memref<2xi32>, %i: index) -> i32 {
          %x = memref.load %m[%i] : memref<2xi32> // fault
          return %x : i32
        }
        func.func @main() { PRELUDE
          %a = memref.alloca() : memref<2xi32> // note
          %b = memref.alloca() : memref<2xi32>
          memref.store %one, %a[%c0] : memref<2xi32>
          memref.copy %a, %b : memref<2xi32> to memref<2xi32>
          %sum = scf.for %i = %c0 to {%c2|%c1} step %c1 iter_args(%s = %one) -> i32 {
            %x = func.call @first(%b, %i) : (memref<2xi32>, index) -> i32
            %t = arith.addi %s, %x : i32
            scf.yield %t : i32
          }
          %same = arith.cmpi eq, %sum, %one : i32
          cf.cond_br %same, ^done, ^done // note
        ^done:
          return
        }"""),
    "an unwritten global as an index": ("used as an index", """
        memref.global "private" @at : memref<index> = {uninitialized|dense<0>} // note
        func.func @main(%a: memref<4xi32>) -> i32 {
          %at = memref.get_global @at : memref<index>
          %i = memref.load %at[] : memref<index> // fault
          %x = memref.load %a[%i] : memref<4xi32> // note
          return %x : i32
        }"""),
    "padding lanes go through a computation": ("is printed", """
        func.func @main() { PRELUDE
          %m = memref.alloca() : memref<4xf32> // note
          %half = arith.constant dense<0.5> : vector<4xf32>
          %on = vector.create_mask %c2 : vector<4xi1>
          vector.maskedstore %m[%c0], %on, %half : memref<4xf32>, vector<4xi1>, vector<4xf32>
          %v = vector.load %m[%c0] : memref<4xf32>, vector<4xf32> // fault
          %s = math.sin %v : vector<4xf32>
          %chosen = arith.select %on, %s, %half : vector<4xi1>, vector<4xf32>
          vector.print %chosen : vector<4xf32>
          %bits = vector.bitcast %s : vector<4xf32> to vector<2xi64>
          %turned = vector.shuffle %bits, %bits [1, 0] : vector<2xi64>, vector<2xi64>
          %x = vector.extract %turned[{0|1}] : i64 from vector<2xi64>
          vector.print %x : i64 // note
          return
        }"""),
    "a gather reaches an unwritten element": ("is returned", """
        func.func @main() -> i32 { PRELUDE
          %m = memref.alloca() : memref<4xi32> // note
          memref.store %one, %m[%c2] : memref<4xi32>
          %at = arith.constant dense<[2, 3]> : vector<2xi32>
          %on = vector.create_mask {%c2|%c1} : vector<2xi1>
          %v = vector.gather %m[%c0] [%at], %on, %at : memref<4xi32>, vector<2xi32>, vector<2xi1>, vector<2xi32> into vector<2xi32> // fault
          %sum = vector.reduction <add>, %v : vector<2xi32> into i32
          return %sum : i32 // note
        }"""),
    "a huge vector": ("is left in an argument", """
        func.func @main(%out: memref<600xi32>) { PRELUDE
          %m = memref.alloca() : memref<600xi32> // note
          {|linalg.fill ins(%one : i32) outs(%m : memref<600xi32>)}
          %v = vector.load %m[%c0] : memref<600xi32>, vector<600xi32> // fault
          %w = arith.addi %v, %v : vector<600xi32>
          vector.store %w, %out[%c0] : memref<600xi32>, vector<600xi32>
          return // note
        }"""),
    "part of a word is unwritten, and not masked away": ("is returned", """
        func.func @main() -> i32 { PRELUDE
          %bytes = memref.alloca() : memref<8xi8> // note
          %byte = arith.constant 7 : i8
          memref.store %byte, %bytes[%c4] : memref<8xi8>
          %words = memref.view %bytes[%c4][] : memref<8xi8> to memref<1xi32>
          %x = memref.load %words[%c0] : memref<1xi32> // fault
          %mask = arith.constant {-1|0} : i32
          %y = arith.andi %x, %mask : i32
          return %y : i32 // note
        }"""),
    "a result with a gap": ("an element, [1, 0], that nothing wrote is returned", """
        func.func @main(%row: tensor<3xf32>) -> tensor<2x3xf32> {
          %e = tensor.empty() : tensor<2x3xf32> // note
          %a = tensor.insert_slice %row into %e[0, 0] [1, 3] [1, 1] : tensor<3xf32> into tensor<2x3xf32>
          %b = tensor.insert_slice %row into %a[{0|1}, 0] [1, 3] [1, 1] : tensor<3xf32> into tensor<2x3xf32>
          return %b : tensor<2x3xf32> // fault
        }"""),
    "a printed memref": ("that nothing wrote is printed", """
        func.func private @printMemrefI32(memref<*xi32>)
        func.func @main() { PRELUDE
          %m = memref.alloca() : memref<4xi32> // note
          memref.store %one, %m[%c2] : memref<4xi32>
          %part = memref.subview %m[{%c1|%c2}] [1] [1] : memref<4xi32> to memref<1xi32, strided<[1], offset: ?>>
          %any = memref.cast %part : memref<1xi32, strided<[1], offset: ?>> to memref<*xi32>
          func.call @printMemrefI32(%any) : (memref<*xi32>) -> () // fault
          return
        }"""),
    "a neighbour is read": ("iteration (1) writes element 1 of a buffer, which an earlier iteration reads", """
        func.func @main(%m: memref<5xi32>) { // note
          affine.parallel (%i) = (0) to (4) { // note
            %x = affine.load %m[%i + {1|0}] : memref<5xi32> // note
            %shared = affine.load %m[4] : memref<5xi32>
            %y = arith.addi %x, %shared : i32
            affine.store %y, %m[%i] : memref<5xi32> // fault
          }
          return
        }"""),
    "only the outer iterations share their scratch": ("iteration (1) writes element 0", """
        func.func @main() { PRELUDE
          {%m = memref.alloca() : memref<4xi32>|} // note
          scf.forall (%i) in (2) { // note
            {|%m = memref.alloca() : memref<4xi32>}
            scf.for %round = %c0 to %c2 step %c1 {
              scf.forall (%j) in (4) {
                %k = affine.apply affine_map<(j, r) -> ((j + r) mod 4)>(%j, %round)
                memref.store %one, %m[%k] : memref<4xi32> // fault // note
              }
            }
          }
          return
        }"""),
    "atomics race only with plain accesses": ("atomically updates element 0", """
        func.func @main(%m: memref<2xi32>) { // note
          PRELUDE
          scf.parallel (%i) = (%c0) to (%c4) step (%c1) { // note
            %x = memref.load %m[{%c0|%c1}] : memref<2xi32> // note
            %old = memref.atomic_rmw addi %x, %m[%c0] : (i32, memref<2xi32>) -> i32 // fault
          }
          return
        }"""),
    "slices of a forall overlap": ("parallel race", """
        func.func @main(%t: tensor<8xi32>) -> tensor<8xi32> { // note
          PRELUDE
          %scratch = tensor.empty() : tensor<2xi32>
          %r = scf.forall (%i) in (4) shared_outs(%o = %t) -> tensor<8xi32> { // note
            %at = arith.muli %i, {%c1|%c2} : index
            %ones = linalg.fill ins(%one : i32) outs(%scratch : tensor<2xi32>) -> tensor<2xi32> // fault // note
            scf.forall.in_parallel {
              tensor.parallel_insert_slice %ones into %o[%at] [2] [1] : tensor<2xi32> into tensor<8xi32>
            }
          }
          return %r : tensor<8xi32>
        }"""),
    "a reduction is called parallel": ("parallel race", """
        func.func @main(%a: memref<3x3xi32>, %sums: memref<3xi32>) { // note
          linalg.generic {indexing_maps = [affine_map<(i, j) -> (i, j)>, affine_map<(i, j) -> (j)>], // fault // note
              iterator_types = [{"parallel"|"reduction"}, "parallel"]} ins(%a : memref<3x3xi32>) outs(%sums : memref<3xi32>) {
          ^bb0(%x: i32, %s: i32):
            %t = arith.subi %x, %s : i32
            linalg.yield %t : i32
          }
          return
        }"""),
}  # fmt: skip


def variant(text, side):
    chosen = re.sub(r"\{([^{}|\n]*)\|([^{}|\n]*)\}", rf"\{side}", text)
    return chosen.replace("PRELUDE", PRELUDE)


def lines_with(mark, text):
    return {number for number, line in enumerate(text.split("\n")) if mark in line}


@pytest.mark.parametrize("name", CASES)
def test_a_fault_is_found_at_its_line(name):
    message, text = CASES[name]
    text = variant(text, 1)
    failure = run(text, sanitize=True).failure
    assert message in failure.message
    assert {failure.line} == lines_with("// fault", text)
    assert {remark.line for remark in failure.related} == lines_with("// note", text)


@pytest.mark.parametrize("name", CASES)
def test_its_healthy_twin_runs_as_it_does_unwatched(name):
    text = variant(CASES[name][1], 2)
    watched, plain = run(text, sanitize=True), run(text)
    assert (watched.failure, watched.results) == (None, plain.results)


def test_a_leak_crosses_from_the_child_with_the_results():
    text = """func.func @main() -> index {
      %a = memref.alloc() : memref<1xi8>
      %b = memref.alloc() : memref<2xi8>
      %n = memref.rank %a : memref<1xi8>
      return %n : index
    }"""
    outcome = run_job(Job(text, sanitize=True))
    assert (outcome.failure.kind, outcome.failure.line) == (FailureKind.LEAK, 1)
    assert [remark.line for remark in outcome.failure.related] == [2]
    assert outcome.results == ["result 0: index\n1"]
