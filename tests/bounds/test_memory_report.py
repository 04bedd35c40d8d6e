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
    assert mixed.totals == Totals(4, 1, 56, None, 40, (("3", 16),))
    assert in_place.totals == Totals(0, 0, 0, 0, 0)
    assert totals(parse(TEXT)[0]) == Totals(3, 0, 56, None, 0, (("3", 16),))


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


def test_spaces_have_their_names_and_their_own_totals():
    (report,) = functions(
        document("""
        func.func @kernel() {
          %a = memref.alloc() : memref<8xf32, #gpu.address_space<workgroup>>
          %b = memref.alloca() : memref<2xf32, #gpu.address_space<private>>
          %c = memref.alloc() : memref<4xi8, #spirv.storage_class<Workgroup>>
          %d = memref.alloc() : memref<5xi8>
          return
        }""")
    )
    assert report.totals == Totals(4, 0, 0, 5, 0, (("private", 8), ("workgroup", 36)))


TRITON = """\
#plain = #ttg.swizzled_shared<{vec = 8, perPhase = 1, maxPhase = 8, order = [1, 0]}>
#gappy = #ttg.padded_shared<[32:+4] {order = [1, 0], shape = [8, 16]}>
#smem = #ttg.shared_memory
tt.func @stage(%tile: tensor<8x16xf32>) {
  %ring = ttg.local_alloc : () -> !ttg.memdesc<3x64x32xbf16, #plain, #smem, mutable>
  %copy = ttg.local_alloc %tile {alignment = 16 : i32} : (tensor<8x16xf32>) -> !ttg.memdesc<8x16xf32, #gappy, #smem>
  %bytes = "ttg.local_alloc"() : () -> !ttg.memdesc<100xf8E4M3FN, #plain, #smem, mutable>
  %back = ttg.local_load %copy : !ttg.memdesc<8x16xf32, #gappy, #smem> -> tensor<8x16xf32>
  tt.return
}
"""


def test_tritons_shared_memory():
    opened = document(TRITON)
    assert [(b.space, b.max_bytes) for b in buffers(opened)] == [
        ("workgroup", 3 * 64 * 32 * 2),
        ("workgroup", (128 + 3 * 4) * 4),
        ("workgroup", 100),
    ]
    assert opened.findings() == []


def test_unknown_ops_are_not_passed_over_in_silence():
    text = "func.func @f() {\n%a = npu.reserve : memref<9xi8>\n%n = npu.count : i32\nreturn\n}"
    done = cli("memory", "-", text=text)
    assert done.stdout == "no buffers found, but not everything was judged\n"
    assert "@f is listed without what 1 unknown op may allocate (`npu.reserve`)" in done.stderr
    (outside,) = functions(document("npu.graph @g {\n%a = npu.reserve : !npu.bank\n}"))
    assert [op.name for op in outside.unseen] == ["npu.reserve"]


def doubt(body, size):
    text = (
        f"func.func @f(%v0: index) {{\n{body}\n%b = memref.alloc({size}) : memref<?xi8>\nreturn\n}}"
    )
    (buffer,) = buffers(document(text))
    return buffer.max_bytes, buffer.doubt


def test_a_search_that_gives_up_says_so():
    def chain(length):
        steps = [f"%v{i + 1} = arith.addi %v{i}, %one : index" for i in range(length)]
        gap = f"%gap = arith.subi %v{length}, %v0 : index"
        return doubt("\n".join(["%one = arith.constant 1 : index", *steps, gap]), "%gap")

    assert chain(3) == (3, None)
    assert chain(200) == (None, ("the search for a bound of dimension 0 gave up", True))


def test_a_missing_bound_has_its_cause():
    assert doubt("", "%v0")[1] == (
        "dimension 0 depends on `%v0`, which comes from the caller",
        False,
    )
    assert doubt("%n = npu.count : index", "%n")[1].is_gap
