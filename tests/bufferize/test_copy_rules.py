"""The rules tensor-copy and yield-not-in-place."""

import textwrap

from tests.bufferize.judges import ONE_SHOT, real_verdicts
from tests.support import fixed, lint, mlir_opt, reported

COPY, YIELD = {"select": "tensor-copy"}, {"select": "yield-not-in-place"}


def function(body, results="f32", type_="tensor<16xf32>"):
    head = f"func.func @f(%t: T, %u: T, %m: memref<4xindex>, %i: index, %x: f32) -> ({results}) {{"
    return (head + textwrap.indent(textwrap.dedent(body), "  ") + "\n}\n").replace("T", type_)


def loop(body, type_="tensor<16xf32>"):
    inside = textwrap.indent(textwrap.dedent(body), "  ")
    head = "\n%r = scf.for %k = %i to %i step %i iter_args(%acc = %t) -> T {"
    return function(f"{head}{inside}\n  scf.yield %next : T\n}}\nreturn %r : T", "T", type_)


def noted(text, finding):
    return [text[note.span.start : note.span.end] for note in finding.related]


LATE_READ = function("""
    %new = tensor.insert %x into %t[%i] : T
    // The neighbour's old value.
    %j = arith.addi %i, %i : index
    %old = tensor.extract %t[%j] : T
    return %old, %new : f32, T""", "f32, T")  # fmt: skip


def test_a_copy_names_the_write_the_read_and_the_bytes():
    (finding,) = lint(LATE_READ, **COPY)
    assert "`%t` is copied to a new buffer (64 bytes)" in finding.message
    assert noted(LATE_READ, finding) == ["%new = tensor.insert", "%old = tensor.extract"]
    assert {"cause": "later-read", "copies": True, "bytes": 64}.items() <= finding.data.items()


def test_the_fix_moves_the_read_with_what_it_needs():
    after = fixed(LATE_READ, **COPY)
    assert (
        after.index("neighbour")
        < after.index("%j =")
        < after.index("%old =")
        < after.index("%new =")
    )
    assert real_verdicts(after) == []


def test_a_read_that_depends_on_the_write_stays():
    text = function("""
        %new = tensor.insert %x into %t[%i] : T
        %y = tensor.extract %new[%i] : T
        %n = arith.fptosi %y : f32 to i32
        %j = arith.index_cast %n : i32 to index
        %old = tensor.extract %t[%j] : T
        return %old : f32""")  # fmt: skip
    assert [finding.fixes for finding in lint(text, **COPY)] == [()]


def test_a_read_does_not_cross_a_store_to_its_index():
    text = function("""
        %new = tensor.insert %x into %t[%i] : T
        memref.store %i, %m[%i] : memref<4xindex>
        %j = memref.load %m[%i] : memref<4xindex>
        %old = tensor.extract %t[%j] : T
        return %old : f32""")  # fmt: skip
    assert [finding.fixes for finding in lint(text, **COPY)] == [()]


def test_no_fix_is_offered_if_another_reader_would_remain():
    text = LATE_READ.replace("return %old, %new", "return %old, %t")
    assert [finding.fixes for finding in lint(text, **COPY)] == [()]


def test_an_overwritten_tensor_is_allocated_but_not_copied():
    text = function("""
        %new = linalg.fill ins(%x : f32) outs(%t : T) -> T
        return %new, %t : T, T""", "T, T", "tensor<?xf32>")  # fmt: skip
    (finding,) = lint(text, **COPY)
    assert (finding.data["copies"], finding.data["bytes"]) == (False, None)
    assert "no copy" in finding.message


def test_a_constant_is_blamed():
    text = function("""
        %table = arith.constant dense<1.0> : T
        %new = tensor.insert %x into %table[%i] : T
        return %new : T""", "T")  # fmt: skip
    (finding,) = lint(text, **COPY)
    assert "`%table` is a constant" in finding.message
    assert "%table" in noted(text, finding)


def test_a_destination_that_cannot_be_written_is_reported():
    text = function("""
        %new = bufferization.materialize_in_destination %u in %t : (T, T) -> T
        return %new, %t : T, T""", "T, T")  # fmt: skip
    (finding,) = lint(text, **COPY)
    assert "which one-shot bufferization rejects" in finding.message


def test_an_op_that_needs_lowering_says_so():
    text = function("\n%e = math.exp %t : T\nreturn %e : T", "T")
    (finding,) = lint(text, **COPY)
    assert finding.data["cause"] == "no-model"
    assert "convert-elementwise-to-linalg" in finding.message


def test_an_unknown_op_causes_nothing_here_or_in_callers():
    callee = """
    func.func @odd(%t: tensor<16xf32>) -> tensor<16xf32> {
      %r = "my.op"(%t) : (tensor<16xf32>) -> tensor<16xf32>
      return %r : tensor<16xf32>
    }
    """
    caller = loop("""
        %next = func.call @odd(%acc) : (T) -> T
        %old = tensor.extract %acc[%k] : T""")  # fmt: skip
    assert reported(textwrap.dedent(callee) + caller) == []


FRESH = """
    %e = tensor.empty() : T
    %next = linalg.exp ins(%acc : T) outs(%e : T) -> T"""


def test_a_rejected_yield_points_at_the_new_buffer():
    text = loop(FRESH)
    (finding,) = lint(text, **YIELD)
    assert text[finding.span.start :].startswith("scf.yield")
    assert noted(text, finding) == ["%e"]
    assert "64 bytes" in finding.fixes[0].title


def test_materializing_satisfies_mlir_opt_and_leaves_no_finding():
    after = fixed(loop(FRESH), **YIELD)
    assert "%acc_next = bufferization.materialize_in_destination %next in %acc" in after
    assert "memref.copy" in mlir_opt(after, ONE_SHOT)
    assert reported(after, select="tensor-copy,yield-not-in-place") == []


def test_materializing_is_safe_only_for_equal_sizes():
    def is_safe(size):
        body = f"""
            %c0 = arith.constant 0 : index
            %n = tensor.dim %acc, %c0 : T
            %next = tensor.splat %x[{size}] : T"""
        (finding,) = lint(loop(body, "tensor<?xf32>"), **YIELD)
        return finding.fixes[0].safe

    assert is_safe("%n")
    assert not is_safe("%k")


def test_a_late_read_is_moved_rather_than_paid_for():
    text = loop("""
        %next = tensor.insert %x into %acc[%k] : T
        %old = tensor.extract %acc[%k] : T""")  # fmt: skip
    after = fixed(text, **YIELD)
    assert "materialize" not in after
    assert "memref.alloc(" not in mlir_opt(after, ONE_SHOT)


def test_swapped_arguments_are_reported_without_a_fix():
    text = function("""
        %r:2 = scf.for %k = %i to %i step %i iter_args(%a = %t, %b = %u) -> (T, T) {
          scf.yield %b, %a : T, T
        }
        return %r#0 : T""", "T")  # fmt: skip
    (finding,) = lint(text, **YIELD)
    assert (finding.data["operands"], finding.fixes) == ([0, 1], ())


def test_a_switch_whose_cases_all_update_the_argument_is_accepted():
    text = loop("""
        %next = scf.index_switch %k -> T
        case 0 {
          %new = tensor.insert %x into %acc[%k] : T
          scf.yield %new : T
        }
        default {
          scf.yield %acc : T
        }""")  # fmt: skip
    assert reported(text, **YIELD) == []
    assert "memref.store" in mlir_opt(text, ONE_SHOT)


def test_a_loop_that_is_not_lowered_yet_is_not_warned_about():
    assert reported(loop("\n%next = arith.addf %acc, %u : T"), **YIELD) == []


def test_a_function_for_iree_is_not_told_what_upstream_cannot_bufferize():
    text = "util.func @f(%t: tensor<4xf32>) -> tensor<4xf32> {\n  %e = math.exp %t : tensor<4xf32>\n  util.return %e : tensor<4xf32>\n}"
    assert reported(text, **COPY) == []
    assert reported(text, target="mlir-22", **COPY) != []
