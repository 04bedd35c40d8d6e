"""IR for the server's tests. `é😀` stands before what is asked about, so that columns differ."""

HEADLINES = """\
// mlir-analyzer: target=any
func.func @store_row(%table: tensor<64xf32>, %x: f32, %k: index) -> tensor<64xf32> {
  %mark = arith.constant {note = "é😀"} 0 : index %blank = tensor.empty() : tensor<16xf32>
  %row = linalg.fill ins(%x : f32) outs(%blank : tensor<16xf32>) -> tensor<16xf32>
  %offset = affine.apply affine_map<()[k] -> ((k mod 4) * 16)>()[%k] {note = "é😀"}
  %updated = tensor.insert_slice %row into %table[%offset] [16] [1] : tensor<16xf32> into tensor<64xf32>
  return %updated : tensor<64xf32>
}
func.func @tail(%size: index, %x: f32) {
  %c4 = arith.constant 4 : index
  %whole = affine.apply affine_map<()[n] -> (n - n mod 4)>()[%size]
  scf.for %i = %whole to %size step %c4 {
    %left = affine.apply affine_map<(i)[n] -> (n - i)>(%i)[%size]
    %mark = arith.constant {note = "é😀"} 0 : index %scratch = memref.alloca(%left) : memref<?xf32>
    linalg.fill ins(%x : f32) outs(%scratch : memref<?xf32>)
  }
  return
}
"""
HEADLINE_CODES = ["no-dominating-insertion-point", "hidden-alloca-bound"]

KERNEL = """\
#tail = affine_map<(d0)[s0] -> (s0 - d0, 3)>
!row = tensor<?xf32>
// Two lines
// of comment.
func.func private @scale(f32) -> f32
func.func @"é😀"(%src: !row, %dst: !row, %gain: f32) -> !row {
  %c0 = arith.constant 0 : index
  %c3 = arith.constant 3 : index
  %size = tensor.dim {note = "é😀 %src #tail"} %src, %c0 : !row
  %scaled = func.call @scale(%gain) : (f32) -> f32
  // typo
  %out = scf.for %i = %c0 to %size step %c3 iter_args(%acc = %dst) -> (!row) {
    // The last tile is short: #tail, %n.
    %n = affine.min #tail(%i)[%size]
    %tile = tensor.extract_slice %acc[%i] [%n] [1] : !row to !row
    %full = linalg.fill {note = "é😀"} ins(%scaled : f32) outs(%tile : !row) -> !row // Fill it.
    %next = tensor.insert_slice %full into %acc[%i] [%n] [1] : !row into !row
    scf.yield %next : !row
  }
  return %out : !row
}
"""

COPYING = """\
func.func @both(%t: tensor<8xf32>, %x: f32, %i: index) -> (tensor<8xf32>, f32) {
  %new = tensor.insert %x into %t[%i] {note = "é😀"} : tensor<8xf32>
  %old = tensor.extract %t[%i] : tensor<8xf32>
  %stack = memref.alloca() : memref<4xf32>
  return %new, %old : tensor<8xf32>, f32
}
"""

SQUARE = """\
func.func @square(%x: tensor<10xf32>, %out: tensor<10xf32>) -> tensor<10xf32> {
  // Squares each element.
  %y = linalg.mul ins(%x, %x : tensor<10xf32>, tensor<10xf32>) outs(%out : tensor<10xf32>) -> tensor<10xf32>
  return %y : tensor<10xf32>
}
"""

_DUMP = """\
// -----// IR Dump After {name} ({flag}) //----- //
func.func @f(%n: index) {{
  %size = {size}
  %buffer = memref.alloca(%size) : memref<?xf32>
  return
}}

"""
_BOUNDED = "affine.min affine_map<()[s0] -> (s0, 4)>()[%n]"
LOG = (
    _DUMP.format(name="Canonicalizer", flag="canonicalize", size=_BOUNDED)
    + "warning: some output of the compiler\n"
    + _DUMP.format(name="CSE", flag="cse", size=_BOUNDED)
    + _DUMP.format(name="Loosen", flag="loosen", size="arith.addi %n, %n : index")
)


def many_functions(count):
    """Enough text for the server to treat it as large."""
    return "".join(HEADLINES.replace("func.func @", f"func.func @f{n}_") for n in range(count))
