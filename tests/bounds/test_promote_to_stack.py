import pytest

from tests.support import mlir_opt, mlir_runner, opt

PROGRAM = """
func.func @main() {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c4 = arith.constant 4 : index
  %total = memref.alloc() : memref<index>
  memref.store %c0, %total[] : memref<index>
  scf.for %i = %c1 to %c4 step %c1 {
    %rest = arith.subi %c4, %i : index
    %row = memref.alloc(%i) : memref<?x2xindex>
    %grid = memref.alloc(%i, %rest) : memref<?x3x?xindex>
    scf.for %j = %c0 to %i step %c1 {
      memref.store %j, %row[%j, %c1] : memref<?x2xindex>
      memref.store %rest, %grid[%j, %c1, %c0] : memref<?x3x?xindex>
      memref.store %j, %grid[%j, %c0, %c0] : memref<?x3x?xindex>
    }
    scf.for %j = %c0 to %i step %c1 {
      %a = memref.load %row[%j, %c1] : memref<?x2xindex>
      %b = memref.load %grid[%j, %c1, %c0] : memref<?x3x?xindex>
      %old = memref.load %total[] : memref<index>
      %product = arith.muli %a, %b : index
      %new = arith.addi %old, %product : index
      memref.store %new, %total[] : memref<index>
      vector.print %new : index
    }
    memref.dealloc %grid : memref<?x3x?xindex>
    memref.dealloc %row : memref<?x2xindex>
  }
  memref.dealloc %total : memref<index>
  return
}
"""


def test_bounded_buffers_become_static_allocas_at_the_entry():
    after = opt(PROGRAM, "promote-to-stack")
    assert "memref.alloc(" not in after and "dealloc" not in after
    assert after.rindex("memref.alloca()") < after.index("scf.for")
    assert "memref<3x2xindex>" in after and "memref<12xindex>" in after
    mlir_opt(after)
    assert mlir_runner(after) == mlir_runner(PROGRAM)


def test_the_limit_is_for_the_whole_function():
    after = opt(PROGRAM, "promote-to-stack", stack_limit=100)
    assert "%grid = memref.alloc(" in after and after.count("memref.alloca") == 2


NEW = "%b = memref.alloc() : memref<4xf32>\n"
STAYS = {
    "unbounded": "%b = memref.alloc(%n) : memref<?xf32>",
    "too large": "%b = memref.alloc() : memref<9000xf32>",
    "other memory space": "%b = memref.alloc() : memref<4xf32, 3>",
    "passed to a call": NEW + "func.call @keep(%b) : (memref<4xf32>) -> ()",
    "stored": NEW + "memref.store %b, %slot[] : memref<memref<4xf32>>",
    "maybe freed": NEW + "%s = arith.select %flag, %b, %given : memref<4xf32>\nmemref.dealloc %s : memref<4xf32>",
    "in a parallel loop": "scf.forall (%i) in (2) {\n" + NEW + "}",
    "recursive": NEW + "func.call @f(%n, %flag, %given, %slot) : (index, i1, memref<4xf32>, memref<memref<4xf32>>) -> ()",
    "carried to the next iteration": "%r = scf.for %i = %n to %n step %n iter_args(%a = %given) -> memref<4xf32> {\n" + NEW + "scf.yield %b : memref<4xf32>\n}",
    "freed by a while loop": NEW + "scf.while (%a = %b) : (memref<4xf32>) -> () {\nmemref.dealloc %a : memref<4xf32>\nscf.condition(%flag)\n} do {\nscf.yield %given : memref<4xf32>\n}",
    "carried round a cycle of blocks": "cf.br ^again(%given : memref<4xf32>)\n^again(%a: memref<4xf32>):\n" + NEW + "cf.cond_br %flag, ^again(%b : memref<4xf32>), ^end\n^end:",
    "freed by a callee": NEW + "func.call @drop(%b) : (memref<4xf32>) -> ()",
    "returned by a callee and stored": NEW + "%r = func.call @same(%b) : (memref<4xf32>) -> memref<4xf32>\nmemref.store %r, %slot[] : memref<memref<4xf32>>",
    "freed on a condition": NEW + "bufferization.dealloc (%b : memref<4xf32>) if (%flag)",
}  # fmt: skip
MOVES = {
    "lent to a callee": NEW + "%r = func.call @same(%b) : (memref<4xf32>) -> memref<4xf32>\nmemref.copy %r, %given : memref<4xf32> to memref<4xf32>\nmemref.dealloc %b : memref<4xf32>",
    "read by a while loop": NEW + "scf.while (%a = %b) : (memref<4xf32>) -> () {\nmemref.copy %a, %given : memref<4xf32> to memref<4xf32>\nscf.condition(%flag)\n} do {\nscf.yield %given : memref<4xf32>\n}\nmemref.dealloc %b : memref<4xf32>",
    "used in later blocks": NEW + "cf.cond_br %flag, ^use(%b : memref<4xf32>), ^use(%given : memref<4xf32>)\n^use(%a: memref<4xf32>):\nmemref.copy %a, %given : memref<4xf32> to memref<4xf32>\nmemref.dealloc %b : memref<4xf32>",
    "with no rows": "%zero = arith.constant 0 : index\n%b = memref.alloc(%zero) : memref<?x4xf32>",
}  # fmt: skip


def promoted(body):
    text = f"""
    func.func private @keep(memref<4xf32>)
    func.func private @drop(%m: memref<4xf32>) {{
      memref.dealloc %m : memref<4xf32>
      return
    }}
    func.func private @same(%m: memref<4xf32>) -> memref<4xf32> {{
      return %m : memref<4xf32>
    }}
    func.func @f(%n: index, %flag: i1, %given: memref<4xf32>, %slot: memref<memref<4xf32>>) {{
    {body}
    return
    }}"""
    return opt(text, "promote-to-stack")


@pytest.mark.parametrize("name", STAYS)
def test_what_stays_on_the_heap(name):
    after = promoted(STAYS[name])
    assert "memref.alloc(" in after and "memref.alloca" not in after


@pytest.mark.parametrize("name", MOVES)
def test_what_moves_to_the_stack(name):
    after = promoted(MOVES[name])
    assert "memref.alloc(" not in after and "memref.dealloc %b" not in after
    mlir_opt(after)


def test_a_buffer_that_a_while_loop_frees_stays_on_the_heap():
    text = """
    func.func @main() {
      %c0 = arith.constant 0 : index
      %c3 = arith.constant 3 : index
      %c40 = arith.constant 40 : index
      %start = tensor.from_elements %c3, %c0 : tensor<2xindex>
      %last = scf.while (%pair = %start) : (tensor<2xindex>) -> index {
        %head = tensor.extract %pair[%c0] : tensor<2xindex>
        %small = arith.cmpi ult, %head, %c40 : index
        scf.condition(%small) %head : index
      } do {
      ^bb0(%head: index):
        %tripled = arith.muli %head, %c3 : index
        %next = tensor.from_elements %tripled, %head : tensor<2xindex>
        scf.yield %next : tensor<2xindex>
      }
      vector.print %last : index
      return
    }"""
    assert mlir_runner(opt(text, "bufferize,promote-to-stack")) == "81\n"
