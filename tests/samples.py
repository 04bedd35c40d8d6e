"""IR that several tests edit, mangle or save in other forms."""

KERNELS = """\
#tile = affine_map<(d0)[s0] -> (8, s0 - d0)>
#same = affine_map<(d0) -> (d0)>
!row = tensor<?xf32>

func.func private @sink(f32)

// Scales a row, tile by tile: "{%not_code}".
func.func @scale(%row: !row, %gain: f32) -> !row {
  %c0 = arith.constant 0 : index
  %c8 = arith.constant 8 : index
  %n = tensor.dim %row, %c0 : !row
  %out = scf.for %i = %c0 to %n step %c8 iter_args(%acc = %row) -> (!row) {
    %len = affine.min #tile(%i)[%n]
    %scratch = memref.alloca(%len) : memref<?xf32>
    %part = tensor.extract_slice %acc[%i] [%len] [1]
        : !row to !row
    %blank = tensor.empty(%len) : !row
    %scaled = linalg.generic {
        indexing_maps = [#same, #same], iterator_types = ["parallel"]}
        ins(%part : !row) outs(%blank : !row) {
    ^bb0(%x: f32, %y: f32):
      %p = arith.mulf %x, %gain : f32
      linalg.yield %p : f32
    } -> !row
    %at = arith.addi %i, %c0 : index
    %next = tensor.insert_slice %scaled into %acc[%at] [%len] [1] : !row into !row
    scf.yield %next : !row
  }
  return %out : !row
}

func.func @caller(%t: !row, %v: f32, %go: i1, %k: index) -> (!row, f32) {
  %new = call @scale(%t, %v) : (!row, f32) -> !row
  %old = tensor.extract %t[%k] : !row
  %pair:2 = scf.if %go -> (f32, f32) {
    %x = arith.negf %old : f32
    scf.yield %x, %v : f32, f32
  } else {
    %x = arith.addf %old, %v : f32 // Same name, other scope.
    scf.yield %v, %x : f32, f32
  }
  scf.if %go {
    %big = memref.alloca(%k) : memref<?xi8>
    func.call @sink(%pair#1) : (f32) -> ()
  }
  return %new, %pair#0 : !row, f32
}

// -----

module @inner attributes {toy.note = "100%"} {
  func.func @branches(%a: i32, %c: i1) -> i32 {
    %w = toy.wrap %a {mode = #toy.mode<fast>} : i32
    %s = toy.scan (%e = %w) : i32 {
      toy.yield %e : i32
    }
    cf.cond_br %c, ^left(%s : i32), ^right
  ^left(%b: i32):
    %sum = arith.addi %a, %b : i32
    return %sum : i32
  ^right:
    %g = "toy.generic"(%a) : (i32) -> i32
    return %g : i32
  }
}
"""
