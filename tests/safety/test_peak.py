import json
import re
from xml.etree.ElementTree import fromstring

import pytest

from mlir_analysis.engine.peak import timelines
from tests.safety.cases import expand, program, split, with_callees
from tests.safety.native import build
from tests.support import cli, document, run_tool

HELPERS = """
func.func private @scratch(%n: index) {
  %a = memref.alloc(%n) : D
  memref.dealloc %a : D
  return
}
func.func private @make() -> M {
  %a = new
  %b = new
  free %a
  return %b : M
}
func.func private @square(%n: index) -> D {
  %area = arith.muli %n, %n : index
  %a = memref.alloc(%area) : D
  return %a : D
}
func.func private @drop(%b: M) {
  free %b
  return
}
"""
# Each name ends in the peak. `M` takes 32 bytes.
CASES = split("""
# one after another: 32
%a = new
free %a
%b = new
free %b
# never freed: 64
%a = new
%b = new
# one in each branch: 64
%r = scf.if %c -> M {
  %a = new
  scf.yield %a : M
} else {
  %b = new
  scf.yield %b : M
}
%e = new
free %r
free %e
# freed early in both branches: 32
%a = new
scf.if %c {
  free %a
  %b = new
  free %b
} else {
  free %a
}
%e = new
free %e
# the last trip's is still held: 64
%r = for %i to %c9 iter_args(%old = %given) -> M {
  %next = new
  %is_ours = arith.cmpi ne, %i, %c0 : index
  scf.if %is_ours {
    free %old
  }
  scf.yield %next : M
}
%e = new
free %r
free %e
# a leak on every trip: 3200
for %i to %c100 {
  %a = new
}
# blocks: 64
%a = new
cf.cond_br %c, ^left, ^right
^left:
%b = new
cf.br ^join(%b : M)
^right:
%e = new
cf.br ^join(%e : M)
^join(%p: M):
free %p
free %a
# realloc holds both: 96
%a = new
%b = memref.realloc %a : M to memref<16xi32>
memref.dealloc %b : memref<16xi32>
# a callee's peak adds: 96
%a = new
%b = func.call @make() : () -> M
free %a
free %b
# a callee's result is held, and another frees it: 96
%b = func.call @make() : () -> M
%e = memref.alloc() : memref<16xi32>
func.call @drop(%b) : (M) -> ()
%g = new
free %g
memref.dealloc %e : memref<16xi32>
# a tile is bounded: 16
scf.for %i = %c0 to %n step %c4 {
  %size = affine.min affine_map<(i)[n] -> (4, n - i)>(%i)[%n]
  %a = memref.alloc(%size) : D
  memref.dealloc %a : D
}
# a product: 4 * %m * %n + 32
%a = memref.alloc(%n, %m) : memref<?x?xi32>
%b = new
# either may be larger: max(8 * %n, 4 * %m + 32)
%a = memref.alloc(%n) : memref<?xi64>
memref.dealloc %a : memref<?xi64>
%b = memref.alloc(%m) : D
%e = new
# rounded up: 32 * ceildiv(%n, 8)
%size = affine.apply affine_map<()[n] -> ((n ceildiv 8) * 8)>()[%n]
%a = memref.alloc(%size) : D
# the largest trip: 4 * %n - 4
for %i to %n {
  %a = memref.alloc(%i) : D
  memref.dealloc %a : D
}
# a leak on dynamic trips: 32 * %n
for %i to %n {
  %a = new
}
# a callee's formula: 8 * %m
%twice = arith.muli %m, %c2 : index
func.call @scratch(%twice) : (index) -> ()
""")
ONLY_OURS = split("""
# a callee's result, and a buffer of its size: 8 * %m * %m
%a = func.call @square(%m) : (index) -> D
%b = bufferization.clone %a : D to D
# a dimension: 4 * dim(%dyn, 0)
%a = bufferization.clone %dyn : D to D
# a loaded size: 4 * %size
%size = unknown : index
%a = memref.alloc(%size) : D
# stack that a scope gives back: 32
for %i to %c100 {
  memref.alloca_scope {
    %a = memref.alloca() : M
    write %a
  }
}
%b = new
# stack that piles up: 3200
for %i to %c100 {
  %a = memref.alloca() : M
  write %a
}
""")


def peak(text, **options):
    return timelines(document(text, **options))[-1]


@pytest.mark.parametrize("name", [*CASES, *ONLY_OURS])
def test_case(name):
    size = peak(with_callees((CASES | ONLY_OURS)[name], HELPERS)).peak.size
    assert (size.formula or str(size.exact)) == name.partition(": ")[2]


def test_the_peaks_are_what_the_real_program_asks_of_malloc(tmp_path):
    keep = r"\g<0>\n\1_0 = arith.constant 0 : index\nmemref.prefetch \1[\1_0], read, locality<0>, data : \2"
    bodies = [body for name, body in CASES.items() if "realloc" not in name]
    text = "".join(program(body, name=f"f{n}") for n, body in enumerate(bodies))
    text = expand(HELPERS) + text.replace(", %dyn: memref<?xi32>, %t: tensor<8xi32>", "")
    # An allocation with no user would be dropped.
    text = re.sub(r"(%\w+) = memref.alloc\(%?\w*\) : (.*)", keep, text)
    text = text.replace(
        "memref<?x?xi32>",
        "memref<?x?xi32>\nmemref.prefetch %a[%c0, %c0], read, locality<0>, data : memref<?x?xi32>",
    )
    driver = """
    #include <stdio.h>
    static char arena[1 << 20]; static size_t top, held, most;
    void *malloc(size_t n) {
      size_t *block = (size_t *)(arena + top);
      top += (n + 31) & ~15UL; *block = n; held += n; most = held > most ? held : most;
      return block + 2;
    }
    void free(void *p) { if (p) held -= ((size_t *)p)[-2]; }
    """ + "".join(f"void f{n}();" for n in range(len(bodies)))
    runs = "".join(
        f"most = 0; for (long c = 0; c < 2; c++) {{ held = 0; f{n}(c, c, 13L, 21L, 0L, 0L, 0L, 8L, 1L); }} peaks[{n}] = most;"
        for n in range(len(bodies))
    )
    driver += f'int main() {{ size_t peaks[99]; {runs} for (int n = 0; n < {len(bodies)}; n++) printf("%zu ", peaks[n]); }}'
    real = run_tool(str(build(tmp_path, text, driver))).stdout.split()
    ours = [t.peak.size for t in timelines(document(text)) if re.fullmatch(r"f\d+", t.function)]
    names = {"n": 13, "m": 21, "ceildiv": lambda a, b: -(-a // b)}
    assert [eval((a.formula or str(a.bytes)).replace("%", ""), names) for a in ours] == [
        *map(int, real)
    ]


CHAIN = """\
func.func @chain(%in: tensor<?x16xf32>, %x: f32) -> tensor<?x16xf32> {
  %c0 = arith.constant 0 : index
  %rows = tensor.dim %in, %c0 : tensor<?x16xf32>
  %first = tensor.empty(%rows) : tensor<?x16xf32>
  %squares = linalg.square ins(%in : tensor<?x16xf32>) outs(%first : tensor<?x16xf32>) -> tensor<?x16xf32>
  %second = tensor.empty(%rows) : tensor<?x16xf32>
  %sums = linalg.add ins(%in, %squares : tensor<?x16xf32>, tensor<?x16xf32>) outs(%second : tensor<?x16xf32>) -> tensor<?x16xf32>
  return %sums : tensor<?x16xf32>
}
"""


def test_tensors_count_as_they_are_bufferized(tmp_path):
    done = cli("memory", "-", "--plot", tmp_path / "out.svg", "--format", "json", text=CHAIN)
    (found,) = json.loads(done.stdout)
    assert (found["function"], found["peak_bytes"], found["line"]) == ("chain", None, 6)
    assert found["formula"] == "128 * dim(%in, 0)"
    assert [(b["line"], b["bytes"], b["name"]) for b in found["live"]] == [
        (4, None, "%first"),
        (6, None, "%second"),
    ]
    assert "%second" in "".join(fromstring((tmp_path / "out.svg").read_text()).itertext())


def test_a_plot_never_replaces_another_kind_of_file(tmp_path):
    (kernel := tmp_path / "kernel.mlir").write_text(CHAIN)
    done = cli("memory", kernel, "--plot", kernel)
    assert (done.returncode, kernel.read_text()) == (2, CHAIN) and "must end in .svg" in done.stderr


def test_what_is_left_out_is_said():
    recursive = program("%a = new\nfunc.call @f() : () -> ()", signature="")
    assert peak(recursive).notes == ["the peak leaves out a call of @f, which is recursive"]
    opaque = peak(
        CHAIN.replace("  return", '  "other.op"(%sums) : (tensor<?x16xf32>) -> ()\n  return')
    )
    assert "not bufferized" in opaque.notes[0] and opaque.peak.size.formula == "128 * dim(%in, 0)"


def test_iree_uses_the_same_stack_again():
    text = program(ONLY_OURS["stack that piles up: 3200"])
    assert peak(text, target="iree-3").peak.size.exact == 32


def test_code_beside_functions_has_a_peak_of_its_own():
    text = "%a = memref.alloc() : memref<6xi8>\nfunc.func @f() {\n  return\n}\n"
    assert [each.peak.size.exact for each in timelines(document(text))] == [6, 0]
