"""Each op's buffer form, run by mlir-runner."""

import re

import pytest

from mlir_analysis.engine.optimize import optimize
from tests.bufferize.judges import checked_output
from tests.support import document, mlir_opt, mlir_runner, opt

PRELUDE = """
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %c3 = arith.constant 3 : index
  %true = arith.constant true
  %false = arith.constant false
  %zero = arith.constant 0.0 : f32
  %nine = arith.constant 9.0 : f32
  %row = arith.constant dense<[1.0, 2.0, 3.0, 4.0]> : tensor<4xf32>
  %grid = arith.constant dense<[[1.0, 2.0, 3.0], [4.0, 5.0, 6.0]]> : tensor<2x3xf32>
  %open = tensor.cast %row : tensor<4xf32> to tensor<?xf32>
"""

# Each defines `%r`, of this shape, whose elements are listed in row-major order.
CASES = {
    "generate": ("2x2", [0, 2, 1, 3], """
        %r = tensor.generate {
        ^bb0(%i: index, %j: index):
          %at = affine.apply affine_map<(i, j) -> (i + 2 * j)>(%i, %j)
          %x = tensor.extract %row[%at] : tensor<4xf32>
          %one = arith.constant 1.0 : f32
          %y = arith.subf %x, %one : f32
          tensor.yield %y : f32
        } : tensor<2x2xf32>"""),
    "from_elements": ("2x2", [0, 9, 9, 9], """
        %r = tensor.from_elements %zero, %nine, %nine, %nine : tensor<2x2xf32>"""),
    "dynamic splat": ("?", [9, 9, 9], "%r = tensor.splat %nine[%c3] : tensor<?xf32>"),
    "dynamic pad": ("?", [9, 9, 1, 2, 3, 4, 9], """
        %r = tensor.pad %open low[%c2] high[1] {
        ^bb0(%i: index):
          tensor.yield %nine : f32
        } : tensor<?xf32> to tensor<?xf32>"""),
    "pad by index": ("6", [0, 1, 2, 3, 4, 5], """
        %r = tensor.pad %row low[1] high[1] {
        ^bb0(%i: index):
          %n = arith.index_cast %i : index to i32
          %x = arith.sitofp %n : i32 to f32
          tensor.yield %x : f32
        } : tensor<4xf32> to tensor<6xf32>"""),
    "concat": ("?", [1, 2, 3, 4, 9, 1, 2, 3, 4], """
        %s = tensor.splat %nine : tensor<1xf32>
        %r = tensor.concat dim(0) %open, %s, %open
            : (tensor<?xf32>, tensor<1xf32>, tensor<?xf32>) -> tensor<?xf32>"""),
    "collapse of a strided slice": ("4", [2, 3, 5, 6], """
        %s = tensor.extract_slice %grid[0, 1] [2, 2] [1, 1] : tensor<2x3xf32> to tensor<2x2xf32>
        %r = tensor.collapse_shape %s [[0, 1]] : tensor<2x2xf32> into tensor<4xf32>"""),
    "dynamic expand": ("?x2", [1, 2, 3, 4], """
        %r = tensor.expand_shape %open [[0, 1]] output_shape [%c2, 2]
            : tensor<?xf32> into tensor<?x2xf32>"""),
    "reshape of a column": ("1x2", [3, 6], """
        %s = tensor.extract_slice %grid[0, 2] [2, 1] [1, 1] : tensor<2x3xf32> to tensor<2xf32>
        %shape = tensor.from_elements %c1, %c2 : tensor<2xindex>
        %r = tensor.reshape %s(%shape) : (tensor<2xf32>, tensor<2xindex>) -> tensor<1x2xf32>"""),
    "elementwise": ("?", [1, 4, 3, 4], """
        %square = arith.mulf %open, %open : tensor<?xf32>
        %limit = tensor.splat %nine[%c3] : tensor<?xf32>
        %limits = tensor.pad %limit low[1] high[0] {
        ^bb0(%i: index):
          tensor.yield %nine : f32
        } : tensor<?xf32> to tensor<?xf32>
        %small = arith.cmpf olt, %square, %limits : tensor<?xf32>
        %r = arith.select %small, %square, %open : tensor<?xi1>, tensor<?xf32>"""),
    "bitcast": ("4", [1, 2, 3, 4], """
        %bits = tensor.bitcast %row : tensor<4xf32> to tensor<4xi32>
        %r = tensor.bitcast %bits : tensor<4xi32> to tensor<4xf32>"""),
    "pack": ("2x2x2", [1, 2, 4, 5, 3, 9, 6, 9], """
        %e = tensor.empty() : tensor<2x2x2xf32>
        %r = linalg.pack %grid padding_value(%nine : f32) outer_dims_perm = [1, 0]
            inner_dims_pos = [1] inner_tiles = [2] into %e : tensor<2x3xf32> -> tensor<2x2x2xf32>"""),
    "unpack": ("2x3", [1, 2, 3, 4, 5, 6], """
        %p = arith.constant dense<[[[1.0, 2.0], [4.0, 5.0]], [[3.0, 9.0], [6.0, 9.0]]]>
            : tensor<2x2x2xf32>
        %e = tensor.empty() : tensor<2x3xf32>
        %r = linalg.unpack %p outer_dims_perm = [1, 0] inner_dims_pos = [1] inner_tiles = [2]
            into %e : tensor<2x2x2xf32> -> tensor<2x3xf32>"""),
    "softmax": ("2x2", [0.5, 1, 0.5, 0], """
        %x = arith.constant dense<[[500.0, 300.0], [500.0, 0.0]]> : tensor<2x2xf32>
        %r = linalg.softmax dimension(0) ins(%x : tensor<2x2xf32>) outs(%x : tensor<2x2xf32>)
            -> tensor<2x2xf32>"""),
    "gather": ("2x2", [3, 6, 1, 4], """
        %at = arith.constant dense<[[2], [0]]> : tensor<2x1xi32>
        %r = tensor.gather %grid[%at] gather_dims([1])
            : (tensor<2x3xf32>, tensor<2x1xi32>) -> tensor<2x2xf32>"""),
    "scatter": ("4", [1, 9, 3, 0], """
        %at = arith.constant dense<[[3], [1]]> : tensor<2x1xindex>
        %new = tensor.from_elements %zero, %nine : tensor<2x1xf32>
        %r = tensor.scatter %new into %row[%at] scatter_dims([0]) unique
            : (tensor<2x1xf32>, tensor<4xf32>, tensor<2x1xindex>) -> tensor<4xf32>"""),
    "masked write": ("4", [9, 9, 3, 4], """
        %m = vector.create_mask %c2 : vector<4xi1>
        %v = vector.broadcast %nine : f32 to vector<4xf32>
        %r = vector.mask %m { vector.transfer_write %v, %row[%c0] : vector<4xf32>, tensor<4xf32> }
            : vector<4xi1> -> tensor<4xf32>"""),
    "write with a mask operand": ("4", [9, 9, 3, 4], """
        %m = vector.create_mask %c2 : vector<4xi1>
        %v = vector.broadcast %nine : f32 to vector<4xf32>
        %r = vector.transfer_write %v, %row[%c0], %m : vector<4xf32>, tensor<4xf32>"""),
    "vector gather": ("2", [4, 2], """
        %at = arith.constant dense<[3, 1]> : vector<2xi32>
        %m = arith.constant dense<true> : vector<2xi1>
        %rest = arith.constant dense<0.0> : vector<2xf32>
        %v = vector.gather %row[%c0] [%at], %m, %rest
            : tensor<4xf32>, vector<2xi32>, vector<2xi1>, vector<2xf32> into vector<2xf32>
        %e = tensor.empty() : tensor<2xf32>
        %r = vector.transfer_write %v, %e[%c0] : vector<2xf32>, tensor<2xf32>"""),
    "a switch aliases what it yields": ("4", [1, 2, 3, 13], """
        %own = bufferization.alloc_tensor() copy(%row) : tensor<4xf32>
        %chosen = scf.index_switch %c1 -> tensor<4xf32>
        case 0 {
          %s = tensor.splat %zero : tensor<4xf32>
          scf.yield %s : tensor<4xf32>
        }
        default { scf.yield %own : tensor<4xf32> }
        %new = tensor.insert %nine into %chosen[%c3] : tensor<4xf32>
        %old = tensor.extract %own[%c3] : tensor<4xf32>
        %sum = arith.addf %old, %nine : f32
        %r = tensor.insert %sum into %new[%c3] : tensor<4xf32>"""),
    "a loop that grows its tensor": ("?", [1, 2, 3, 4, 9, 9], """
        %s = tensor.splat %nine : tensor<1xf32>
        %r = scf.for %i = %c0 to %c2 step %c1 iter_args(%a = %open) -> tensor<?xf32> {
          %b = tensor.concat dim(0) %a, %s : (tensor<?xf32>, tensor<1xf32>) -> tensor<?xf32>
          scf.yield %b : tensor<?xf32>
        }"""),
    "an affine loop": ("4", [9, 9, 3, 4], """
        %r = affine.for %i = 0 to 2 iter_args(%a = %row) -> tensor<4xf32> {
          %b = tensor.insert %nine into %a[%i] : tensor<4xf32>
          affine.yield %b : tensor<4xf32>
        }"""),
    "one empty as a loop's start and its scratch": ("2", [1, 2], """
        %e = tensor.empty() : tensor<2xf32>
        %r = scf.for %i = %c0 to %c2 step %c1 iter_args(%a = %e) -> tensor<2xf32> {
          %x = tensor.extract %row[%i] : tensor<4xf32>
          %scratch = linalg.fill ins(%x : f32) outs(%e : tensor<2xf32>) -> tensor<2xf32>
          %y = tensor.extract %scratch[%c0] : tensor<2xf32>
          %b = tensor.insert %y into %a[%i] : tensor<2xf32>
          scf.yield %b : tensor<2xf32>
        }"""),
    "two threads' outputs are swapped": ("2", [9, 9], """
        %x = tensor.splat %zero : tensor<2xf32>
        %y = tensor.splat %nine : tensor<2xf32>
        %r, %other = scf.forall (%i) in (2) shared_outs(%a = %x, %b = %y)
            -> (tensor<2xf32>, tensor<2xf32>) {
          %p = tensor.extract_slice %a[%i] [1] [1] : tensor<2xf32> to tensor<1xf32>
          %q = tensor.extract_slice %b[%i] [1] [1] : tensor<2xf32> to tensor<1xf32>
          scf.forall.in_parallel {
            tensor.parallel_insert_slice %p into %b[%i] [1] [1] : tensor<1xf32> into tensor<2xf32>
            tensor.parallel_insert_slice %q into %a[%i] [1] [1] : tensor<1xf32> into tensor<2xf32>
          }
        }"""),
    "a region of several blocks": ("4", [9, 2, 3, 4], """
        %r = scf.execute_region -> tensor<4xf32> {
          %a = tensor.insert %nine into %row[%c0] : tensor<4xf32>
          cf.cond_br %true, ^done(%a : tensor<4xf32>), ^other
        ^other:
          scf.yield %row : tensor<4xf32>
        ^done(%b: tensor<4xf32>):
          scf.yield %b : tensor<4xf32>
        }"""),
    "through memrefs": ("4", [9, 2, 3, 1], """
        %m = memref.alloca() : memref<4xf32>
        bufferization.materialize_in_destination %row in writable %m
            : (tensor<4xf32>, memref<4xf32>) -> ()
        memref.store %nine, %m[%c0] : memref<4xf32>
        %t = bufferization.to_tensor %m : memref<4xf32> to tensor<4xf32>
        memref.store %zero, %m[%c1] : memref<4xf32>
        %twice = arith.addf %row, %row : tensor<4xf32>
        %half = arith.divf %row, %twice : tensor<4xf32>
        %view = bufferization.to_buffer %half read_only : tensor<4xf32> to memref<4xf32>
        %x = memref.load %view[%c3] : memref<4xf32>
        %y = arith.addf %x, %x : f32
        %r = tensor.insert %y into %t[%c3] : tensor<4xf32>"""),
}  # fmt: skip


def printing(name, shape, body):
    rank, type_ = shape.count("x") + 1, f"tensor<{shape}xf32>"
    loops = "".join(
        f"%dim{d} = arith.constant {d} : index\n%size{d} = tensor.dim %r, %dim{d} : {type_}\n"
        f"scf.for %at{d} = %c0 to %size{d} step %c1 {{\n"
        for d in range(rank)
    )
    at = ", ".join(f"%at{d}" for d in range(rank))
    show = f"%shown = tensor.extract %r[{at}] : {type_}\nvector.print %shown : f32\n"
    return f"func.func @{name}() {{{PRELUDE}{body}\n{loops}{show}{'}' * rank}\nreturn\n}}\n"


@pytest.fixture(scope="module")
def outputs():
    """All cases in one program, since the real tools start slowly."""
    functions = [
        printing(f"f{n}", shape, body) for n, (shape, _, body) in enumerate(CASES.values())
    ]
    calls = [f'call @f{n}() : () -> ()\nvector.print str "end\\n"\n' for n in range(len(CASES))]
    printed, left = checked_output(
        f"{''.join(functions)}func.func @main() {{\n{''.join(calls)}return\n}}"
    )
    numbers = ([float(word) for word in part.split()] for part in printed.split("end"))
    return dict(zip(CASES, numbers, strict=False)), left


@pytest.mark.parametrize("name", CASES)
def test_op_computes_its_result(outputs, name):
    assert outputs[0][name] == CASES[name][1]


def test_every_buffer_is_freed(outputs):
    assert outputs[1] == 0


def test_unranked_tensors_print_as_with_upstream():
    text = f"""
    func.func private @printMemrefF32(tensor<*xf32>)
    func.func @show(%t: tensor<*xf32>) {{
      call @printMemrefF32(%t) : (tensor<*xf32>) -> ()
      return
    }}
    func.func @main() {{{PRELUDE}
      %part = tensor.extract_slice %grid[0, 1] [2, 2] [1, 1] : tensor<2x3xf32> to tensor<2x2xf32>
      %any = tensor.cast %part : tensor<2x2xf32> to tensor<*xf32>
      call @show(%any) : (tensor<*xf32>) -> ()
      return
    }}"""
    before, after = (re.sub(r"0x\w+", "", mlir_runner(t)) for t in (text, opt(text, "bufferize")))
    assert after == before
    assert "[5,   6]" in after


def test_an_unranked_argument_is_copied_when_it_must_be():
    text = f"""
    func.func private @printMemrefF32(tensor<*xf32>)
    func.func @show(%t: tensor<*xf32> {{bufferization.writable = false}}) {{
      call @printMemrefF32(%t) : (tensor<*xf32>) -> ()
      return
    }}
    func.func @main() {{{PRELUDE}
      %any = tensor.cast %grid : tensor<2x3xf32> to tensor<*xf32>
      call @show(%any) : (tensor<*xf32>) -> ()
      return
    }}"""
    assert "[4,   5,   6]" in mlir_runner(opt(text, "bufferize"))


def test_recursion_returns_buffers_that_the_caller_frees():
    text = """
    func.func @ones(%t: tensor<3xi32>, %n: index) -> tensor<3xi32> {
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %one = arith.constant 1 : i32
      %done = arith.cmpi eq, %n, %c0 : index
      %r = scf.if %done -> tensor<3xi32> {
        scf.yield %t : tensor<3xi32>
      } else {
        %m = arith.subi %n, %c1 : index
        %u = tensor.insert %one into %t[%m] : tensor<3xi32>
        %v = func.call @ones(%u, %m) : (tensor<3xi32>, index) -> tensor<3xi32>
        scf.yield %v : tensor<3xi32>
      }
      return %r : tensor<3xi32>
    }
    func.func @main() {
      %c0 = arith.constant 0 : index
      %c2 = arith.constant 2 : index
      %pad = arith.constant 0 : i32
      %t = arith.constant dense<7> : tensor<3xi32>
      %r = call @ones(%t, %c2) : (tensor<3xi32>, index) -> tensor<3xi32>
      %v = vector.transfer_read %r[%c0], %pad : tensor<3xi32>, vector<3xi32>
      vector.print %v : vector<3xi32>
      return
    }"""
    assert checked_output(text) == ("( 1, 1, 7 )\n", 0)


TILED = """
func.func @tiles(%t: tensor<?xf32>, %n: index, %x: f32) -> tensor<?xf32> {
  %c0 = arith.constant 0 : index
  %c4 = arith.constant 4 : index
  %e = tensor.empty() : tensor<4xf32>
  %r = scf.for %i = %c0 to %n step %c4 iter_args(%acc = %t) -> tensor<?xf32> {
    %f = linalg.fill ins(%x : f32) outs(%e : tensor<4xf32>) -> tensor<4xf32>
    %next = tensor.insert_slice %f into %acc[%i] [4] [1] : tensor<4xf32> into tensor<?xf32>
    scf.yield %next : tensor<?xf32>
  }
  return %r : tensor<?xf32>
}"""


def test_an_eliminated_tile_is_computed_in_a_subview():
    after = mlir_opt(opt(TILED, "eliminate-empty-tensors,bufferize"))
    assert "memref.subview" in after
    assert not re.search("memref.alloc|memref.copy|iter_args", after)


def test_a_new_buffer_is_contiguous_and_freed_after_its_last_use():
    lines = [line.strip() for line in opt(TILED, "bufferize").splitlines()]
    assert any(re.fullmatch(r"%e = memref.alloc\(\).*: memref<4xf32>", line) for line in lines)
    assert lines[lines.index("memref.dealloc %e : memref<4xf32>") - 1] == "}"


def test_new_ops_remember_their_source():
    opened = document(TILED, pipeline="bufferize")
    opened.findings()
    (unit,) = (u for u in opened.units.values() if u.function.kind == "func.func")
    made = {op.kind: (op.source.kind, op.made_by) for op in unit.pipeline().before(1).walk()}
    assert made["memref.alloc"] == made["memref.dealloc"] == ("tensor.empty", "bufferize")
    assert made["memref.copy"] == ("tensor.insert_slice", "bufferize")


def test_a_function_without_tensors_is_unchanged():
    opened = document("func.func @f(%x: i32) -> i32 {\n  return %x : i32\n}", pipeline="bufferize")
    opened.findings()
    (unit,) = (u for u in opened.units.values() if u.function.kind == "func.func")
    assert unit.pipeline().before(1) is unit.function


def test_an_unknown_op_stops_only_its_own_function():
    text = """
    func.func @leaf(%t: tensor<4xf32>) -> tensor<4xf32> {
      %r = arith.negf %t : tensor<4xf32>
      return %r : tensor<4xf32>
    }
    func.func @odd(%t: tensor<4xf32>) -> tensor<4xf32> {
      %u = "my.op"(%t) : (tensor<4xf32>) -> tensor<4xf32>
      %r = call @leaf(%u) : (tensor<4xf32>) -> tensor<4xf32>
      return %r : tensor<4xf32>
    }
    func.func @top(%t: tensor<4xf32>) -> tensor<4xf32> {
      %r = call @odd(%t) : (tensor<4xf32>) -> tensor<4xf32>
      return %r : tensor<4xf32>
    }"""
    after, notes = optimize(document(text, pipeline="bufferize"))
    assert [note.message for note in notes] == ["`my.op` is an unknown op on tensors"]
    kinds = re.findall(r"func.func @(\w+)\(%\w+: (\w+)", mlir_opt(after))
    assert kinds == [("leaf", "memref"), ("odd", "tensor"), ("top", "memref")]


def test_a_stated_layout_is_kept_and_callers_copy_into_it():
    text = """
    func.func private @dense(tensor<2xf32> {bufferization.buffer_layout = affine_map<(i) -> (i)>})
    func.func @f(%t: tensor<2xf32>) {
      call @dense(%t) : (tensor<2xf32>) -> ()
      return
    }"""
    after = mlir_opt(opt(text, "bufferize"))
    assert "@dense(memref<2xf32> " in after
    assert "memref.copy" in after


def test_an_op_that_takes_only_tensors_is_bufferized_from_its_destinations():
    text = """
    func.func @f(%filter: tensor<2x3x3x5xf32>, %out: tensor<6x6x5x2xf32>) -> tensor<6x6x5x2xf32> {
      %r = linalg.winograd_filter_transform fmr(F_4_3) ins(%filter : tensor<2x3x3x5xf32>) outs(%out : tensor<6x6x5x2xf32>) -> tensor<6x6x5x2xf32>
      return %r : tensor<6x6x5x2xf32>
    }
    """
    printed = mlir_opt(opt(text, "bufferize"))
    assert "(%arg0: memref<" in printed and "in writable %arg1" in printed
    assert "memref.alloc" not in printed
