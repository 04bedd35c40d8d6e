import json

from mlir_analysis.engine.memory import Totals, buffers, functions, totals
from tests.support import cli, document, parse

TEXT = """\
func.func @mixed(%t: tensor<10xf32>, %n: index, %x: f32) -> (f32, f32) {
  %c7 = arith.constant 7 : index
  %few = arith.andi %n, %c7 : index
  %near = memref.alloca(%few) : memref<?xf64>
  %far = memref.alloc(%n) : memref<?xi8>
  %shared = memref.alloc() : memref<4xi32, 3>
  %new = tensor.insert %x into %t[%few] : tensor<10xf32>
  %a = tensor.extract %new[%n] : tensor<10xf32>
  %b = tensor.extract %t[%n] : tensor<10xf32>
  return %a, %b : f32, f32
}
func.func @in_place(%t: tensor<10xf32>, %x: f32) -> tensor<10xf32> {
  %e = tensor.empty() : tensor<2xf32>
  %f = linalg.fill ins(%x : f32) outs(%e : tensor<2xf32>) -> tensor<2xf32>
  %r = tensor.insert_slice %f into %t[3] [2] [1] : tensor<2xf32> into tensor<10xf32>
  return %r : tensor<10xf32>
}
"""


def test_every_buffer_is_listed_at_its_source_op():
    found = buffers(document(TEXT))
    assert [(b.line, b.op, b.kind, b.space, b.max_bytes) for b in found] == [
        (4, "memref.alloca", "allocation", "stack", 56),
        (5, "memref.alloc", "allocation", "heap", None),
        (6, "memref.alloc", "allocation", "3", 16),
        (7, "tensor.insert", "added", "heap", 40),
        (7, "tensor.insert", "copy", "", 40),
    ]
    assert "`tensor.extract` still reads `%t`" in found[-1].cause


def test_totals():
    mixed, in_place = functions(document(TEXT))
    assert mixed.totals == Totals(4, 1, 56, None, 40)
    assert in_place.totals == Totals(0, 0, 0, 0, 0)
    assert totals(parse(TEXT)[0]) == Totals(3, 0, 56, None, 0)


def test_the_pipeline_decides_what_is_listed():
    kept = functions(document(TEXT, pipeline="bufferize"))[1]
    assert [(b.line, b.kind, b.max_bytes) for b in kept.buffers] == [
        (13, "allocation", 8),
        (15, "copy", 8),
    ]
    promoted = functions(document(TEXT, pipeline="bufferize,promote-to-stack"))[1]
    assert promoted.totals == Totals(1, 1, 8, 0, 8)


def test_json():
    done = cli("memory", "-", "--format", "json", text=TEXT)
    first = json.loads(done.stdout)[0]
    expected = {
        "function": "mixed",
        "line": 4,
        "op": "memref.alloca",
        "space": "stack",
        "max_bytes": 56,
    }
    assert done.returncode == 0 and expected.items() <= first.items()


def test_a_function_with_an_error_keeps_its_own_allocations():
    done = cli("memory", "-", text=TEXT.replace("%a, %b :", "%a, %typo :"))
    assert "@mixed is not bufferized" in done.stderr
    assert (done.returncode, "`%typo` is not defined" in done.stderr) == (2, True)
    assert "3 allocations, 0 copies, stack ≤ 56 bytes, heap without bound" in done.stdout
