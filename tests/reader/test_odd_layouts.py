"""Valid text that a line-based reader could misjudge, and typos that could cascade."""

import random

import pytest

from mlir_analysis.engine.document import Document
from mlir_analysis.ir.dominance import DominatorTree
from tests.reader.mangling import snapshot
from tests.reader.test_validity import ERRORS, errors, function
from tests.support import lint, mlir_opt, opt, parse, run_tool

VALID = [
    "module attributes {\n  toy.flag\n} {\n}\n",
    "func.func private @f(i32 {\n  toy.flag\n}, i32 {toy.yield}) attributes {toy.end}\n",
    "func.func private @f(i32 {toy.size\n  = 1})\n",
    function("%x = arith.addi %a, %a {\n toy.flag\n} : i32", "%y = arith.addi %x, %x {end} : i32"),
    function("scf.if %c { gpu.barrier }"),
    function("affine.for", "%i = max affine_map<() -> (0, 1)>() to 4 {}", "affine.for %j =", "0 to 2 {}"),
    function("linalg.map { math.absi {a = {b}} } ins(%m : memref<i32>) outs(%m : memref<i32>)"),
    function("%x = arith.addi %a, %a : i32 %g = constant @f : (i32, memref<i32>, i1) -> ()"),
    function("return", "^dead:", "%x = arith.addi %y, %y : i32", "%y = arith.addi %a, %a : i32"),
    '#a = "#b = 1" #b = 2 !t = i32 func.func private @f(!t) attributes {a = #a, b = #b}\n',
    "module {} !t = i32\nfunc.func private @f(!t) #n = 3\nfunc.func private @g() attributes {a.n = #n}\n",
    "func.func @f() {\n  return loc(#here)\n} #here = loc(unknown)\n",
    "!none = () -> ()\nfunc.func @f() {\n  call @f() : !none\n  return\n}\n",
    '"toy.op"() {list = [loc("here"), {at, to = 1}]} : () -> ()\n',
    function("%x = arith.addi %a, %a {overflowFlags = #arith<overflow<nsw>>} : i32"),
    function('%x = "arith.addi"(%a, %a) {operandSegmentSizes = array<i32: 1, 0, 1>} : (i32, i32) -> i32'),
    function("%x = index.bool.constant 1"),
    function("affine.dma_start %m[], %m[], %m[], %n, : memref<i32>, memref<i32>, memref<i32>").replace("%c: i1", "%n: index"),
    function("%x =", '"bare"() : () -> i32'),
    function("%x = arith.addi %a, %a : i32 loc(callsite(", '"leaf"("a.py":3:1) at', '"root"(unknown)))'),
    function("%x:2 = arith.mului_extended %a, %a : i32", "%y = arith.addi %x #0, %x\t#1 : i32"),
    function('"toy.get"() {at = #toy.url<file://a/b>, s = "%z"} : () -> () // > %q {'),
    function("%x = arith.constant dense<((1, 2), (3, (4, (5, 6))))> : tensor<3x2xi8>"),
    """module attributes {gpu.container_module} {
      gpu.module @m { gpu.func @k() kernel { gpu.return } }
      func.func @f(%n: index) {
        %0 = gpu.launch_func async @m::@k blocks in (%n, %n, %n) threads in (%n, %n, %n)
        gpu.wait [%0]
        return
      }
    }""",
    """emitc.func @f(%p: !emitc.ptr<i1>, %a: i1) {
      %v = "emitc.variable"() <{value = true}> : () -> !emitc.lvalue<i1>
      %x = load %v : <i1>
      assign %x : i1 to %v : <i1>
      if %x {
        assign %a : i1 to %v : <i1>
      }
      return
    }""",
]  # fmt: skip
NEWER = [
    function("%x = util.unfoldable_constant @f : (f32) -> ()"),
    "util.func @f(%n: index) -> index, index {\n  util.return %n, %n : index, index\n}\n",
    "func.func @f() {\n  call @f() <no_inline> : () -> ()\n  return\n}\n",
    """func.func @f(%v: vector<2xf32>, %x: f32, %i: index) {
      %0 = vector.multi_reduction <add>, %v, %x fastmath<nnan> [0] : vector<2xf32> to f32
      %1 = "affine.linearize_index"(%i, %i) <{disjoint = false, static_basis = array<i64: 2, 2>,
        operandSegmentSizes = array<i32: 2, 0>}> : (index, index) -> index
      return
    }""",
    "func.func private @f(token, f8E5M3FNU, memref<4xf32, [1]>)\n",
    "%0 = arith.constant dense<tensor<2xi8> : [1 : i8, 2 : i8]>\n",
    "func.func @f(%m: memref<*xi8>) {\n  %0 = memref.cast %m : memref<*xi8> to memref<*xi8>\n  return\n}\n",
]  # fmt: skip


@pytest.mark.parametrize("text", VALID)
def test_valid_text_has_no_error_and_prints_as_the_same_ir(text):
    assert errors(text) == []
    assert mlir_opt(opt(text)) == mlir_opt(text)


@pytest.mark.parametrize("text", NEWER)
def test_what_only_iree_accepts_has_no_error(text):
    assert errors(text) == []
    assert errors(opt(text)) == []
    assert run_tool("iree-opt", text=text).returncode == 0


@pytest.mark.parametrize(
    "typo",
    [
        "sum = arith.addi %a, %a : i32",
        "$sum = arith.addi %a, %a : i32",
        "%sum %carry = arith.addui_extended %a, %a : i32, i1",
        "%sum = arith.addi %a, %a : i64",
    ],
)
def test_a_mistyped_definition_is_one_error(typo):
    found = errors(function(typo, "%twice = arith.addi %sum, %sum : i32"))
    assert [line for line, _ in found] == [2]


def test_an_unknown_loop_may_name_the_arguments_of_two_regions():
    use = "%x = arith.addi %i, %i : i32"
    assert errors(function("toy.while(%i = %a) cond {", use, "} do {", use, "}")) == []
    assert errors(function("toy.while(%i = %a) {", use, "} do {", "^bb0(%i: i32):", use, "}")) == []


def test_the_ports_of_unknown_ops_keep_their_names():
    text = "toy.unit @a(in %p : i1) {\n  toy.use %p\n}\ntoy.extern @b(in %p : i1)\n"
    assert opt(text) == text


@pytest.mark.parametrize("line", ["% = arith.constant 1 : i32", '"toy.op"() {"" = 1} : () -> ()'])
def test_an_empty_name_is_an_error(line):
    assert errors(function(line)) == [(2, "syntax-error")]


def test_mlir_19_lets_any_op_be_masked():
    masked = "vector.mask %k { arith.negf %v : vector<2xf32> } : vector<2xi1> -> vector<2xf32>"
    text = function(f"%x = {masked}").replace("%c: i1", "%k: vector<2xi1>, %v: vector<2xf32>")
    assert errors(text) == []
    assert mlir_opt(opt(text), version=19) == mlir_opt(text, version=19)


@pytest.mark.parametrize("passed", ["%y, %x", "%x, %x", "%next, %x"])
def test_a_loop_of_blocks_may_feed_its_own_arguments(passed):
    text = function(
        "%four = arith.constant 4 : index",
        "cf.br ^head(%four, %four : index, index)",
        "^head(%x: index, %y: index):",
        "%buffer = memref.alloca(%x) : memref<?xi8>",
        "%next = arith.addi %y, %four : index",
        f"cf.cond_br %c, ^head({passed} : index, index), ^exit",
        "^exit:",
    )
    assert {finding.code for finding in lint(text)} <= {"unbounded-alloca", "alloca-in-loop"}


def test_a_dialects_type_is_not_a_builtin_one():
    assert errors(function('"toy.use"(%a) : (!toy.word) -> ()')) == [(2, "type-mismatch")]


@pytest.mark.parametrize("head", ["toy.scope", "scf.if %c", "arith.addi %a, %a"])
def test_an_edit_that_leaves_one_name_in_braces_equals_a_cold_read(head):
    text = function(f"{head} {{ toy.first", "toy.second", "} : i32")
    edited, at = Document(text), text.index("toy.second")
    edited.edit(at, at + len("toy.second"), "")
    assert snapshot(edited) == snapshot(Document(edited.text))


def test_locations_that_share_aliases_stay_small():
    fusions = (f"#l{i + 1} = loc(fused[#l{i}, #l{i}])\n" for i in range(80))
    text = '#l0 = loc("a":1:1)\n' + "".join(fusions) + '"toy.op"() : () -> () loc(#l80)\n'
    assert errors(text) == []
    assert len(opt(text)) < 200 * len(text)


@pytest.mark.parametrize("pair", ["#a{} = [#a{}, #a{}]", "!a{} = tuple<!a{}, !a{}>"])
@pytest.mark.parametrize("is_defined", [True, False])
def test_aliases_that_double_stay_small(pair, is_defined):
    lines = [pair.format(i + 1, i, i) for i in range(80)]
    use = f'"toy.op"() {{tag = {pair[0]}a80}} : () -> ()'
    text = "\n".join([f"{pair[0]}a0 = i8" * is_defined, *lines, use])
    assert bool(errors(text)) != is_defined
    if is_defined:
        assert len(opt(text)) < 2 * len(text)


def test_every_error_of_thousands_is_reported():
    found = lint(function(*(f"arith.addi %a, %gone{i} : i32" for i in range(2000))), select=ERRORS)
    assert len(found) == 2000


def test_thousands_of_ops_may_share_a_line():
    line = "scf.if %c { vector.print %a : i32 } vector.print %c : i1 " * 1000
    assert len(parse(function(line))[0].body.ops) == 2001


@pytest.mark.parametrize("seed", range(20))
def test_the_dominator_tree_agrees_with_a_search(seed):
    rng = random.Random(seed)
    jumps = [f"cf.cond_br %c, ^b{rng.randrange(9)}, ^b{rng.randrange(9)}" for _ in range(9)]
    body = [line for i, jump in enumerate(jumps) for line in (jump, f"^b{i}:")]
    region = parse(function(*body))[0].regions[0]
    tree = DominatorTree(region)

    def every_path_passes(a, b):
        reached = [] if a is region.blocks[0] else region.blocks[:1]
        for block in reached:
            reached += {s for s in block.last.successors if s is not a and s not in reached}
        return b not in reached

    for a in region.blocks:
        assert [tree.dominates(a, b) for b in region.blocks] == [
            every_path_passes(a, b) for b in region.blocks
        ]
