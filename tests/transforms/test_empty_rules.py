"""no-dominating-insertion-point and missed-empty-elimination."""

import pytest

from mlir_analysis.settings import BufferizationOptions
from tests.support import fixed, lint, mlir_opt
from tests.transforms.empties import (
    ALL,
    EMPTY,
    PART,
    PROGRAMS,
    WHOLE,
    fill,
    function,
    guarded,
    insert,
    late,
)  # fmt: skip

NO_POINT, MISSED = "no-dominating-insertion-point", "missed-empty-elimination"
LOAD = "%at = memref.load %m[%i] : memref<8xindex>"


@pytest.mark.parametrize("name", PROGRAMS)
def test_says_on_which_toolchains_op_order_blocks(name):
    text, blocked = PROGRAMS[name]
    assert {t for f in lint(text, select=NO_POINT) for t in f.data["targets"]} == blocked
    assert {target for target in ALL if lint(text, select=NO_POINT, target=target)} == blocked


def test_message_names_the_value_the_bytes_and_the_places():
    text = PROGRAMS["late_sum"][0]
    [finding] = lint(text, select=NO_POINT)
    assert finding.message.startswith("no dominating insertion point: `%at`")
    assert "16 bytes" in finding.message
    lines = [text.count("\n", 0, note.span.start) + 1 for note in finding.related]
    assert lines == [4, 3, 5]


def test_fix_moves_the_chain_and_nothing_else():
    chain = ["%j = arith.muli %i, %n : index  // scaled", "%at = arith.addi %j, %n : index"]
    other = "%z = arith.subi %i, %n : index"
    assert fixed(late(chain[0], other, chain[1]), select=NO_POINT) == function(
        EMPTY, *chain, fill(), other, insert()
    )


def test_fixes_let_mlir_19_eliminate():
    curable = [
        text for name, (text, blocked) in PROGRAMS.items() if blocked and "contents" not in name
    ]
    after = "// -----\n".join(fixed(text, select=NO_POINT) for text in curable)
    flags = "--split-input-file", "--eliminate-empty-tensors", "--canonicalize"
    assert "tensor.empty" not in mlir_opt(after, *flags, version=19)


@pytest.mark.parametrize(
    ("text", "obstacle"),
    [
        (late("memref.store %n, %m[%n] : memref<8xindex>", LOAD), "crosses-write"),
        (late('"my.effect"() : () -> ()', LOAD), "crosses-write"),
        (late('cf.assert %b, "zero"', "%at = arith.divui %i, %n : index"), "guarded"),
        (late('"my.effect"() : () -> ()', "%at = arith.divui %i, %n : index"), "may-trap"),
        (late('%at = "my.next"() : () -> index'), "side-effect"),
        (guarded("%at = arith.divui %i, %n : index"), "guarded"),
        (guarded(LOAD), "guarded"),
        (PROGRAMS["offset_from_contents"][0], "depends-on-result"),
    ],
)
def test_an_unsafe_move_is_explained_and_not_offered(text, obstacle):
    [finding] = lint(text, select=NO_POINT)
    assert (finding.data["obstacle"], finding.fixes) == (obstacle, ())


def test_a_load_crosses_a_store_to_another_buffer():
    other = "%own = memref.alloc() : memref<8xindex>\nmemref.store %n, %own[%n] : memref<8xindex>"
    after = fixed(late(other, LOAD), select=NO_POINT)
    assert after.index("memref.load") < after.index("linalg.fill")


def test_a_size_read_from_the_inserted_value_becomes_the_empty_s_size():
    text = """\
func.func @f(%t: tensor<?xf32>, %n: index, %end: index, %x: f32) -> tensor<?xf32> {
  %c0 = arith.constant 0 : index
  %e = tensor.empty(%n) : tensor<?xf32>
  %f = linalg.fill ins(%x : f32) outs(%e : tensor<?xf32>) -> tensor<?xf32>
  %size = tensor.dim %f, %c0 : tensor<?xf32>
  %at = arith.subi %end, %size : index
  %r = tensor.insert_slice %f into %t[%at] [%size] [1] : tensor<?xf32> into tensor<?xf32>
  return %r : tensor<?xf32>
}
"""
    after = fixed(text, select=NO_POINT)
    assert "%size" not in after
    assert "tensor.empty" not in mlir_opt(after, "--eliminate-empty-tensors", version=19)


MISSES = {
    "reshape": function(
        "%e = tensor.empty() : tensor<2x2xf32>",
        "%s = linalg.fill ins(%x : f32) outs(%e : tensor<2x2xf32>) -> tensor<2x2xf32>",
        f"%f = tensor.collapse_shape %s [[0, 1]] : tensor<2x2xf32> into {PART}",
        insert(at="%i"),
    ),
    "second-use": function(
        EMPTY,
        f"%p = scf.if %b -> {PART} {{\n{fill()}\nscf.yield %f : {PART}\n}} else {{",
        f"%h = linalg.exp ins(%u : {PART}) outs(%e : {PART}) -> {PART}\nscf.yield %h : {PART}\n}}",
        insert("%p", "%i"),
    ),
    "later-read": function(
        EMPTY,
        fill(),
        f"%old = tensor.extract %t[%n] : {WHOLE}",
        "vector.print %old : f32",
        insert(at="%i"),
    ),
}


@pytest.mark.parametrize("reason", MISSES)
def test_a_missed_elimination_is_named_and_its_fix_saves_the_buffer(reason):
    def allocations(text):
        flags = (
            "--eliminate-empty-tensors",
            "--cse",
            "--one-shot-bufferize=bufferize-function-boundaries function-boundary-type-conversion=identity-layout-map",
        )
        return mlir_opt(text, *flags).count("memref.alloc")

    text = MISSES[reason]
    assert [f.data["reason"] for f in lint(text, select=f"{MISSED},{NO_POINT}")] == [reason]
    after = fixed(text, select=MISSED)
    assert lint(after, select=f"{MISSED},{NO_POINT}") == []
    assert allocations(after) == 0 < allocations(text)


def test_a_slice_is_expanded_only_where_collapsing_it_copies_nothing():
    text = MISSES["reshape"].replace("fill ins(%x : f32)", "exp ins(%e2 : tensor<2x2xf32>)")
    text = text.replace("%u:", "%e2: tensor<2x2xf32>, %u:")
    assert fixed(text, select=MISSED) == text
    layout = BufferizationOptions(function_boundary_type_conversion="identity-layout-map")
    assert "tensor.expand_shape" in fixed(text, select=MISSED, bufferization=layout)
    own = text.replace("%t[", "%own[").replace(
        "  %e =", f"  %own = bufferization.alloc_tensor() : {WHOLE}\n  %e ="
    )
    flags = "--eliminate-empty-tensors", "--one-shot-bufferize=bufferize-function-boundaries"
    counts = [mlir_opt(t, *flags).count("memref.alloc") for t in (own, fixed(own, select=MISSED))]
    assert counts == [2, 1]


@pytest.mark.parametrize(
    "name", ["in_order", "late_sum", "inserted_twice", "behind_slice", "through_loop"]
)
def test_nothing_is_missed(name):
    assert lint(PROGRAMS[name][0], select=MISSED) == []
