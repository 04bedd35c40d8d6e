from tests.support import lint, reported


def allocas(first="", above=""):
    return f"""func.func @f(%n: index) {{
  {above}
  %a = memref.alloca(%n)
      : memref<?xi8> {first}
  %b = memref.alloca(%n) : memref<?xi8>
  return
}}"""


def test_a_comment_silences_one_op_for_one_rule():
    ignore = "// mlir-analyzer: ignore[unbounded-alloca] The caller clamps it."
    assert reported(allocas()) == [(3, "unbounded-alloca"), (5, "unbounded-alloca")]
    assert (
        reported(allocas(first=ignore))
        == reported(allocas(above=ignore))
        == [(5, "unbounded-alloca")]
    )
    assert len(reported(allocas(above="// mlir-analyzer: ignore[stack-limit, tensor-copy]"))) == 2


def test_a_comment_sets_the_files_target():
    assert {f.severity for f in lint(allocas(), target="mlir-22")} == {"warning"}
    assert {
        f.severity for f in lint(allocas(above="// mlir-analyzer: target=iree-3"), target="mlir-22")
    } == {"error"}


def test_a_bad_comment_names_its_fault():
    for comment, cause in [
        ("ignore[unbounded-aloca]", "did you mean 'unbounded-alloca'"),
        ("target=mlir-20", "the targets are"),
        ("pipeline=tile{size=4}", "its options are sizes"),
        ("pipeline=fuse", "the passes are"),
        ("disable", "expected ignore[RULE]"),
    ]:
        assert cause in lint(allocas(above=f"// mlir-analyzer: {comment}"))[0].message


def test_a_directive_inside_a_string_is_only_text():
    text = allocas().replace(
        "%b = memref.alloca(%n)",
        '%b = memref.alloca(%n) {x.s = "// mlir-analyzer: ignore[unbounded-alloca]"}',
    )
    assert len(reported(text)) == 2
