"""The tensor, memref and bufferization dialects, judged by mlir-opt."""

import re
from bisect import bisect_right
from itertools import accumulate

import pytest

from mlir_analysis.ir.registry import all_definitions
from tests.dialects.shaped_snippets import INVALID, NEWER, ONLY_19, UPGRADES, VALID, wrap
from tests.support import fixed, lint, mlir_opt, mlir_runner, opt, reported, run_tool

VALIDITY = "syntax-error,undefined-value,type-mismatch,invalid-op,unknown-op,internal-error"
SPLIT = "// -----\n"
GENERIC = ("-split-input-file", "-mlir-print-op-generic")


def joined(snippets):
    return SPLIT.join(map(wrap, snippets))


def rejected(snippets, version):
    """The snippets in which mlir-opt finds an error."""
    ends = list(accumulate(wrap(snippet).count("\n") + 1 for snippet in snippets))
    errors = run_tool(f"mlir-opt-{version}", "-split-input-file", text=joined(snippets)).stderr
    places = re.findall(r"<stdin>:(?:(\d+) offset :)?(\d+):\d+: error", errors)
    lines = (int(split or 1) + int(line) - 1 for split, line in places)
    return {snippets[bisect_right(ends, line - 1)] for line in lines}


def test_mlir_opt_agrees_with_the_labels():
    assert rejected(VALID, 22) == set()
    assert rejected(ONLY_19, 19) == set()
    assert rejected(ONLY_19, 22) == set(ONLY_19)
    assert rejected(INVALID, 22) == set(INVALID)
    assert rejected(INVALID, 19) == set(INVALID)


def test_every_op_has_a_valid_snippet():
    dialects = ("tensor.", "memref.", "bufferization.")
    names = {d.name for d in all_definitions() if d.name.startswith(dialects)}
    assert names - set(re.findall(r"[\w.]+", "\n".join(VALID))) == set()


@pytest.mark.parametrize("snippet", VALID + ONLY_19)
def test_valid(snippet):
    assert [f.message for f in lint(wrap(snippet), select=f"{VALIDITY},outdated-syntax")] == []


@pytest.mark.parametrize("snippet", INVALID)
def test_invalid(snippet):
    found = reported(wrap(snippet), select=VALIDITY)
    assert {line for line, _ in found} == {2}
    assert "internal-error" not in {code for _, code in found}


@pytest.mark.parametrize("form", ["custom", "generic"])
def test_printing_keeps_the_ir(form):
    generic = mlir_opt(joined(VALID), *GENERIC)
    printed = opt(generic if form == "generic" else joined(VALID))
    assert not re.search(r'"(tensor|memref|bufferization)\.', printed)
    assert mlir_opt(printed, *GENERIC) == generic


def test_what_iree_prints_is_the_same_ir():
    generic = mlir_opt(joined(VALID), *GENERIC)
    newer = run_tool("iree-opt", "-split-input-file", text=generic)
    assert newer.returncode == 0, newer.stderr
    assert mlir_opt(opt(newer.stdout), *GENERIC) == generic


@pytest.mark.parametrize(("snippet", "dictionary"), NEWER.items())
def test_newer_spellings_print_as_dictionaries(snippet, dictionary):
    assert dictionary in opt(wrap(snippet))


def test_atomic_kinds_numbered_by_19_keep_their_meaning():
    generic = mlir_opt(
        wrap("%r = memref.atomic_rmw minimumf %f, %a[] : (f32, memref<f32>) -> f32"),
        "-mlir-print-op-generic",
        version=19,
    )
    assert "atomic_rmw minimumf" in opt(generic)


@pytest.mark.parametrize(("old", "new"), UPGRADES)
def test_upgrade(old, new):
    assert reported(wrap(old), select=f"{VALIDITY},outdated-syntax") == [(2, "outdated-syntax")]
    assert fixed(wrap(old), select="outdated-syntax", target="mlir-22") == wrap(old).replace(
        old, new
    )


def test_an_old_generic_expansion_takes_its_shape_from_its_type():
    old = '%r = "tensor.expand_shape"(%a) {reassociation = [[0, 1]]} : (tensor<6xf32>) -> tensor<2x3xf32>'
    assert "output_shape [2, 3]" in mlir_opt(opt(wrap(old)))


def test_mlir_opt_accepts_the_upgrades():
    upgraded = fixed(
        joined([old for old, _ in UPGRADES]), select="outdated-syntax", target="mlir-22"
    )
    assert mlir_opt(upgraded, "-split-input-file").count("func.func") == len(UPGRADES)


def test_an_old_assumption_passes_its_result_to_later_uses():
    old = """
        func.func @f(%0: memref<f32>, %f: f32) {
          memref.store %f, %0[] : memref<f32>
          memref.assume_alignment %0, 16 : memref<f32> // promised
          memref.assume_alignment %0, 64 : memref<f32>
          memref.store %f, %0[] : memref<f32>
          return
        }
        """
    new = fixed(old, select="outdated-syntax", target="mlir-22")
    assert [line.strip() for line in new.splitlines()[2:6]] == [
        "memref.store %f, %0[] : memref<f32>",
        "%v0_aligned = memref.assume_alignment %0, 16 : memref<f32> // promised",
        "%v0_aligned_aligned = memref.assume_alignment %v0_aligned, 64 : memref<f32>",
        "memref.store %f, %v0_aligned_aligned[] : memref<f32>",
    ]
    assert "assume_alignment" in mlir_opt(new, "-canonicalize")


@pytest.mark.parametrize("dialect", ["tensor", "memref"])
def test_an_old_dynamic_expansion_gets_its_sizes_computed(dialect):
    make = "tensor.empty" if dialect == "tensor" else "memref.alloc"
    old = f"""
        func.func @main() {{
          %c1 = arith.constant 1 : index
          %n = arith.constant 12 : index
          %flat = {make}(%n, %n) : {dialect}<?x?xf32>
          %wide = {dialect}.expand_shape %flat [[0], [1, 2]] : {dialect}<?x?xf32> into {dialect}<?x?x4xf32>
          %size = {dialect}.dim %wide, %c1 : {dialect}<?x?x4xf32>
          vector.print %size : index
          return
        }}
        """
    assert mlir_runner(fixed(old, select="outdated-syntax", target="mlir-22")) == "3\n"


@pytest.mark.parametrize(
    "snippet",
    [
        "memref.assume_alignment %a, 16 : memref<3xf32>",
        "%r = bufferization.to_tensor %a : memref<3xf32>",
        "%r = bufferization.to_memref %b : memref<3xf32> // tensor<3xf32>",
    ],
)
def test_spellings_of_19_are_current_for_that_target(snippet):
    mlir_opt(wrap(snippet), version=19)
    assert reported(wrap(snippet), select=f"{VALIDITY},outdated-syntax", target="mlir-19") == []


@pytest.mark.parametrize(
    "snippet",
    [
        "%r = tensor.generate { ^bb0(%x: index): other.yield %n : i32 } : tensor<2xf32>",
        "%r = tensor.pad %a low[1] high[1] { ... } : tensor<2xf32> to tensor<4xf32>",
        "%r = memref.alloca_scope -> (f32) { other.end }",
        "other.combine { tensor.parallel_insert_slice %a into %b[0] [2] [1] : tensor<2xf32> into tensor<5xf32> }",
        "%r = memref.subview %a[1] [2] [1] : memref<8xf32, #other.tiles<2>> to memref<2xf32, strided<[2]>>",
        "%r = memref.cast %a : memref<2x!other.t<1>> to memref<?x!other.t<0x1>>",
    ],
)
def test_other_dialects_leave_checks_silent(snippet):
    assert [f.message for f in lint(wrap(snippet), select=VALIDITY)] == []
