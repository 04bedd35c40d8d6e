"""Reuse is proved by counting the passes that run."""

from mlir_analysis.engine.document import Document
from mlir_analysis.passes import cse
from mlir_analysis.passes.framework import Pass
from tests.support import settings

PIPELINE = "tile{sizes=4},canonicalize"


def kernel(number, alias="#a"):
    return f"""
func.func @k{number}(%t: tensor<?xf32>, %v: f32, %i: index) -> (tensor<?xf32>, index) {{
  %j = affine.apply {alias}(%i)
  %r = linalg.fill ins(%v : f32) outs(%t : tensor<?xf32>) -> tensor<?xf32>
  return %r, %j : tensor<?xf32>, index
}}"""


CALLER = """
func.func @caller(%t: tensor<?xf32>, %v: f32, %i: index) -> (tensor<?xf32>, f32) {
  %r:2 = call @k7(%t, %v, %i) : (tensor<?xf32>, f32, index) -> (tensor<?xf32>, index)
  %old = tensor.extract %t[%i] : tensor<?xf32>
  return %r#0, %old : tensor<?xf32>, f32
}"""
ALIASES = "#a = affine_map<(d) -> (d + 1)>\n#b = affine_map<(d) -> (d + 2)>\n"


def settled(extra=""):
    kernels = "".join(kernel(n, "#b" if n in (3, 4) else "#a") for n in range(100))
    document = Document(ALIASES + kernels + extra, settings(pipeline=PIPELINE))
    document.settle()
    assert document.runs["tile"] == 100 + bool(extra)
    document.runs.clear()
    return document


def replace(document, old, new, after=""):
    start = document.text.index(old, document.text.index(after))
    document.edit(start, start + len(old), new)
    return document.findings()


def test_an_edit_to_one_function_of_100_reruns_one():
    document = settled()
    replace(document, "#a(%i)", "#b(%i)", after="@k50")
    assert document.runs["tile"] == document.runs["canonicalize"] == 1


def test_lines_inserted_at_the_top_rerun_nothing():
    document = settled()
    replace(document, "", "// A comment.\n\n")
    assert not document.runs


def test_an_alias_reruns_the_functions_that_use_it():
    document = settled()
    replace(document, "d + 2", "d + 3")
    assert document.runs["tile"] == 2


def test_a_callee_reruns_its_caller_and_changes_its_verdict():
    document = settled(CALLER)
    assert [finding.code for finding in document.findings()] == ["tensor-copy"]
    after = replace(
        document,
        "%r = linalg.fill ins(%v : f32) outs(%t : tensor<?xf32>) -> ",
        "%r = tensor.empty(%i) : ",
        "@k7(",
    )
    assert after == []
    assert document.runs["tile"] == 2


def test_a_longer_pipeline_keeps_the_passes_that_it_shares():
    document = settled()
    document.configure(settings(pipeline=f"{PIPELINE},cse"))
    document.settle()
    assert (document.runs["tile"], document.runs["cse"]) == (0, 100)


def test_a_fault_of_ours_costs_one_function(monkeypatch):
    def run(ctx, function):
        return 1 // (function.str_attr("sym_name") != "k7") == 0

    monkeypatch.setattr(cse, "PASS", Pass("cse", "", run))
    unbounded = "\nfunc.func @u(%n: index) {\n  %m = memref.alloca(%n) : memref<?xi8>\n  return\n}"
    document = Document(ALIASES + kernel(7) + unbounded, settings(pipeline="cse"))
    assert [finding.code for finding in document.findings()] == [
        "internal-error",
        "unbounded-alloca",
    ]
