"""The four stack rules, and that IREE accepts what their fixes write."""

import pytest

from tests.bounds.iree_check import iree_errors
from tests.support import fixed, lint, mlir_opt, mlir_runner

STACK = "unbounded-alloca,hidden-alloca-bound,alloca-in-loop,stack-limit"
TARGETS = ("any", "iree-3", "mlir-22")


def function(body):
    closing = "}\n" * (body.count("{") - body.count("}"))
    constants = "".join(f"%c{n} = arith.constant {n} : index\n" for n in (0, 1, 6, 15, 150))
    arguments = "%n: index, %m: index, %w: i32, %flag: i1, %f: f32, %out: memref<?xf32>"
    statements = body.replace(";", "\n")
    return f"func.func @f({arguments}) {{\n{constants}{statements}\n{closing}return\n}}\n"


def alloca(sizes="%x", shape="?", name="%b"):
    type_ = f"memref<{shape}xf32>"
    return f"{name} = memref.alloca({sizes}) : {type_};linalg.fill ins(%f : f32) outs({name} : {type_});"


def codes(text, **options):
    return [finding.code for finding in lint(text, select=STACK + ",internal-error", **options)]


LOOP = "scf.for %i = %c0 to %n step %c6 {"
TILE = LOOP + "%x = affine.min affine_map<(d0)[s0] -> (s0 - d0, 6)>(%i)[%n];"
MASK = "%x = arith.andi %n, %c15 : index;"
LOAD = "%v = memref.load %b[%c0] : memref<?xf32>;memref.store %v, %out[%c0] : memref<?xf32>;"
SCRATCH = "%e = tensor.empty(%x) : tensor<?xf32>;%g = linalg.fill ins(%f : f32) outs(%e : tensor<?xf32>) -> tensor<?xf32>;%h = tensor.insert %f into %g[%c1] : tensor<?xf32>;%v = tensor.extract %h[%m] : tensor<?xf32>;memref.store %v, %out[%c0] : memref<?xf32>;"
SUMMED = (
    SCRATCH.partition("%v =")[0]
    + "%z = tensor.empty() : tensor<f32>;%d = linalg.dot ins(%h, %h : tensor<?xf32>, tensor<?xf32>) outs(%z : tensor<f32>) -> tensor<f32>;%v = tensor.extract %d[] : tensor<f32>;memref.store %v, %out[%c0] : memref<?xf32>;"
)
UNBOUNDED, HIDDEN, IN_LOOP, LIMIT = STACK.split(",")

# The finding on each of TARGETS.
CASES = {
    "tile": (TILE + alloca(), None, None, None),
    "argument": (alloca("%n"), UNBOUNDED, UNBOUNDED, UNBOUNDED),
    "only its type": ("%x = arith.index_cast %w : i32 to index;" + alloca(), UNBOUNDED, UNBOUNDED, UNBOUNDED),
    "mask": (MASK + alloca(), HIDDEN, HIDDEN, None),
    "remainder": ("%x = arith.remui %n, %c15 : index;" + alloca(), HIDDEN, None, None),
    "guard": ("%ok = arith.cmpi ult, %n, %c15 : index;scf.if %ok {" + alloca("%n"), HIDDEN, HIDDEN, None),
    "bounded barring overflow": ("%y = arith.minsi %n, %c6 : index;%x = arith.muli %y, %c6 : index;" + alloca(), None, None, None),
    "loaded in a loop": (TILE + alloca() + LOAD, IN_LOOP, IN_LOOP, None),
    "masked and loaded": (LOOP + MASK + alloca() + LOAD, HIDDEN, HIDDEN, None),
    "loaded in a parallel loop": ("scf.forall (%i) in (4) {%x = arith.minui %n, %c6 : index;" + alloca() + LOAD, IN_LOOP, IN_LOOP, None),
    "inner dimension": (TILE + alloca("%x, %x", "?x3x?") + "%d = memref.dim %b, %m : memref<?x3x?xf32>", IN_LOOP, IN_LOOP, None),
    "in an affine loop": ("affine.for %i = 0 to %n {%x = arith.andi %i, %c15 : index;" + alloca(), HIDDEN, HIDDEN, None),
    "at the limit": (alloca("", "8192"), None, None, None),
    "over the limit": (alloca("", "8193"), LIMIT, LIMIT, None),
    "loose clamp": (MASK + "%y = affine.min affine_map<(d0) -> (d0, 9000)>(%x);" + alloca("%y"), LIMIT, LIMIT, None),
    "sides that trade off": ("scf.for %i = %c1 to %c150 step %c1 {%j = arith.subi %c150, %i : index;%x = arith.minsi %i, %c150 : index;%y = arith.minsi %j, %c150 : index;" + alloca("%x, %y", "?x?"), LIMIT, LIMIT, None),
    "exclusive branches": ("scf.if %flag {" + alloca("", "5000") + "} else {" + alloca("", "60x100", "%other"), LIMIT, LIMIT, None),
    "exclusive branches of two types": ("scf.if %flag {" + alloca("", "5000") + "} else {%x = arith.minui %n, %c150 : index;%i = memref.alloca(%x) : memref<?x40xi32>;linalg.fill ins(%w : i32) outs(%i : memref<?x40xi32>)", LIMIT, LIMIT, None),
    "tensor of a chosen size": (LOOP + "%p = arith.cmpi sgt, %m, %c6 : index;%x = arith.select %p, %c6, %m : index;" + SUMMED, HIDDEN, None, None),
    "chosen size, read directly": (LOOP + "%p = arith.cmpi sgt, %m, %c6 : index;%x = arith.select %p, %c6, %m : index;" + SCRATCH, HIDDEN, HIDDEN, None),
    "size of a splat, read directly": (TILE.replace("%x", "%y") + "%s = tensor.splat %f[%y] : tensor<?xf32>;%x = tensor.dim %s, %c0 : tensor<?xf32>;" + SCRATCH, HIDDEN, HIDDEN, None),
    "tensor of a size cast back": (TILE.replace("%x", "%y") + "%z = arith.index_cast %y : index to i64;%x = arith.index_cast %z : i64 to index;" + SCRATCH, HIDDEN, None, None),
    "tensor in a loop": (LOOP + MASK + SCRATCH, HIDDEN, HIDDEN, None),
    "unbounded tensor in a loop": (LOOP + "%x = arith.subi %n, %i : index;" + SCRATCH, UNBOUNDED, UNBOUNDED, None),
}  # fmt: skip
WITHOUT_SAFE_FIX = ("argument", "only its type", "over the limit", "unbounded tensor in a loop")


@pytest.mark.parametrize("name", CASES)
def test_verdicts(name):
    body, *expected = CASES[name]
    assert [codes(function(body), target=t) for t in TARGETS] == [[c] * bool(c) for c in expected]


def test_verdicts_are_those_of_iree():
    errors = iree_errors([function(case[0]) for case in CASES.values()])
    assert [name for name, error in zip(CASES, errors, strict=True) if error] == [
        name for name, case in CASES.items() if case[2]
    ]


def test_iree_accepts_every_fix():
    texts = []
    for name, (body, code, *_) in CASES.items():
        text = function(body)
        has_safe_fix = fixed(text, select=STACK) != text
        assert has_safe_fix == (code is not None and name not in WITHOUT_SAFE_FIX), name
        texts.append(fixed(text, unsafe=not has_safe_fix, select=STACK))
        assert codes(texts[-1]) == [], name
    assert iree_errors(texts) == [None] * len(texts)
    for version in (19, 22):
        mlir_opt("// -----\n".join(texts), "--split-input-file", version=version)


def test_hoisting_and_sharing_keep_the_results():
    text = """
    func.func @main() {
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %c5 = arith.constant 5 : index
      scf.for %i = %c1 to %c5 step %c1 {
        %grid = memref.alloca(%i, %i) : memref<?x2x?xindex>
        scf.parallel (%a, %b) = (%c0, %c0) to (%i, %i) step (%c1, %c1) {
          %code = affine.apply affine_map<(d0, d1) -> (d0 * 10 + d1)>(%a, %b)
          memref.store %code, %grid[%a, %c1, %b] : memref<?x2x?xindex>
          memref.store %i, %grid[%a, %c0, %b] : memref<?x2x?xindex>
        }
        scf.for %a = %c0 to %i step %c1 {
          %got = memref.load %grid[%a, %c1, %c0] : memref<?x2x?xindex>
          vector.print %got : index
        }
      }
      %one = memref.alloca() : memref<3000xindex>
      memref.store %c5, %one[%c1] : memref<3000xindex>
      %first = memref.load %one[%c1] : memref<3000xindex>
      %two = memref.alloca() : memref<3000xindex>
      memref.store %c1, %two[%c1] : memref<3000xindex>
      %second = memref.load %two[%c1] : memref<3000xindex>
      vector.print %first : index
      vector.print %second : index
      return
    }
    """
    after = fixed(text, select=STACK, target="iree-3")
    assert after.count("memref.alloca") == 1 and codes(after, target="iree-3") == []
    assert mlir_runner(after) == mlir_runner(text)


def test_buffers_in_use_together_are_not_shared():
    text = function(
        alloca("", "5000")
        + alloca("", "5000", "%a")
        + "memref.copy %b, %a : memref<5000xf32> to memref<5000xf32>"
    )
    (finding,) = lint(text, select=STACK)
    assert [fix.safe for fix in finding.fixes] == [False]
    assert "40,000 bytes" in finding.message
    assert [note.message for note in finding.related] == [
        f"`{name}` counts for 20,000 bytes: 50% of the total" for name in ("%b", "%a")
    ]
    assert codes(text, stack_limit=40000) == []


def test_a_parallel_loop_keeps_a_buffer_for_each_iteration():
    after = fixed(function(CASES["loaded in a parallel loop"][0]), select=STACK)
    assert after.index("scf.forall") < after.index("memref.alloca()")


def test_the_chain_leads_to_the_value_to_blame():
    text = function(
        "%d = memref.dim %out, %c0 : memref<?xf32>;%x = arith.addi %d, %c6 : index;" + alloca()
    )
    (finding,) = lint(text, select=STACK, target="iree-3")
    assert finding.message.startswith("alloca without upper bound")
    assert "dimension 0 of `%out`" in finding.message
    assert finding.severity == "error"
    assert [text[slice(*note.span)] for note in finding.related] == ["%x", "%d", "%out"]


def test_a_hidden_bound_is_stated():
    (finding,) = lint(function(MASK + alloca()), select=STACK)
    assert "`%x` is at most 15" in finding.message and "60 bytes" in finding.message
    assert finding.data["targets"] == ["iree-3", "iree-2022"]


@pytest.mark.parametrize("target", TARGETS)
def test_an_unknown_op_causes_no_warning(target):
    assert codes(function('%x = "some.size"() : () -> index;' + alloca()), target=target) == []


def test_a_tensor_outside_loops_is_on_the_stack_only_in_a_dispatch():
    assert codes(function("%x = arith.addi %n, %c1 : index;" + SCRATCH)) == []
    assert codes(function("%x = hal.interface.workgroup.count[0] : index;" + SCRATCH)) == [
        UNBOUNDED
    ]


def test_the_alignment_keeps_its_spelling():
    text = function(TILE + "%b = memref.alloca(%x) {alignment = 32 : i64} : memref<?xf32>;" + LOAD)
    assert "memref.alloca() {alignment = 32 : i64} : memref<6xf32>" in fixed(text, select=STACK)


def test_a_bound_that_a_pass_hides_is_blamed_on_it():
    text = """
    func.func @twice(%in: tensor<?xf32>, %out: tensor<?xf32>, %n: index) -> tensor<?xf32> {
      %noise = tensor.empty(%n) : tensor<?xf32>
      %sum = linalg.add ins(%in, %noise : tensor<?xf32>, tensor<?xf32>) outs(%out : tensor<?xf32>) -> tensor<?xf32>
      return %sum : tensor<?xf32>
    }
    """
    assert codes(text, pipeline="tile{sizes=8}") == []
    (finding,) = lint(text, select=STACK, pipeline="tile{sizes=8},peel")
    assert (finding.code, finding.data["pass"], finding.data["bound"]) == (HIDDEN, "peel", 7)
    assert finding.fixes == ()


def test_whole_tensors_of_a_dispatch_are_left_to_tiling():
    large = "%x = arith.constant 9000 : index;" + SCRATCH
    untiled = function("%count = hal.interface.workgroup.count[0] : index;" + large)
    assert (codes(untiled), codes(untiled, target="iree-3")) == ([], [LIMIT])
    assert codes(function("%id = hal.interface.workgroup.id[0] : index;" + large)) == [LIMIT]


def test_a_static_alloca_over_the_limit_is_no_safe_fix():
    text = function(TILE.replace("d0, 6)", "d0, 50000000)") + alloca() + LOAD)
    assert codes(text, target="iree-3") == [LIMIT, IN_LOOP]
    assert fixed(text, select=STACK, target="iree-3") == text


def test_a_replaced_alloca_keeps_its_location_and_comments():
    spread = '%b = memref.alloca(%x) // one tile;: memref<?xf32> loc("a//b.py":3:4);'
    after = fixed(function(TILE + spread + LOAD), select=STACK)
    assert "// one tile\n%b = memref.subview" in after
    assert 'to memref<?xf32> loc("a//b.py":3:4)\n' in after
    assert after.count("b.py") == 1


def test_each_writer_of_an_empty_counts():
    type_ = "tensor<5000xf32>"
    text = f"""func.func @f(%n: index, %f: f32, %g: f32, %sum: tensor<f32>) -> tensor<f32> {{
      %c1 = arith.constant 1 : index
      %r = scf.for %i = %c1 to %n step %c1 iter_args(%acc = %sum) -> tensor<f32> {{
        %id = hal.interface.workgroup.id[0] : index
        %e = tensor.empty() : {type_}
        %a = linalg.fill ins(%f : f32) outs(%e : {type_}) -> {type_}
        %b = linalg.fill ins(%g : f32) outs(%e : {type_}) -> {type_}
        %d = linalg.dot ins(%a, %b : {type_}, {type_}) outs(%acc : tensor<f32>) -> tensor<f32>
        scf.yield %d : tensor<f32>
      }}
      return %r : tensor<f32>
    }}\n"""
    (finding,) = lint(text, select=STACK)
    assert "one buffer for each of its 2 uses" in finding.message
    assert "exceeded stack allocation limit" in iree_errors([text])[0]


def test_a_mask_that_is_defined_out_of_sight_may_be_the_limit():
    assert codes(function("...;%x = arith.andi %n, %mask : index;" + alloca())) == []
