import pytest

from tests.lsp.programs import KERNEL, SQUARE, many_functions
from tests.support import document, mlir_opt, opt

pytestmark = pytest.mark.asyncio(loop_scope="session")

PADDING = """\
func.func @sum(%src: tensor<10xf32>, %init: tensor<4xf32>) -> tensor<4xf32> {
  %c0 = arith.constant 0 : index
  %c4 = arith.constant 4 : index
  %c10 = arith.constant {note = "é😀"}   10 : index
  %zero = arith.constant 0.0 : f32
  %total = scf.for %i = %c0 to %c10 step %c4 iter_args(%acc = %init) -> (tensor<4xf32>) {
    %n = affine.min affine_map<(d0) -> (10 - d0, 4)>(%i)
    %tile = tensor.extract_slice %src[%i] [%n] [1] : tensor<10xf32> to tensor<?xf32>
    %gap = affine.apply affine_map<(d0) -> (4 - d0)>(%n)
    %padded = tensor.pad %tile low[0] high[%gap] {
    ^bb0(%at: index):
      tensor.yield %zero : f32
    } : tensor<?xf32> to tensor<4xf32>
    // Add it up.
    %next = arith.addf   %acc, %padded : tensor<4xf32>
    scf.yield %next : tensor<4xf32>
  }
  return %total : tensor<4xf32>
}
"""
WHOLE_KERNEL = KERNEL.replace("  // typo\n", "")


async def refactor(buffer, where, title):
    (action,) = (a for a in await buffer.actions(where, only=["refactor"]) if a.title == title)
    if action.edit is None:
        action = await buffer.client.code_action_resolve_async(action)
    buffer.apply(action.edit)


@pytest.mark.parametrize(
    ("text", "where", "title", "pipeline"),
    [
        (WHOLE_KERNEL, "|scf.for", "Peel this loop", "peel"),
        (
            WHOLE_KERNEL,
            "|  %out =",
            "Peel this loop, keeping the remainder's bounds stated",
            "peel{keep-bounds}",
        ),
        (PADDING, "|tensor.pad", "Hoist this pad out of its loop", "hoist-pad"),
        (SQUARE, "|linalg.mul", "Tile this op with sizes 8,8", "tile{sizes=8,8}"),
    ],
    ids=["peel", "keep-bounds", "hoist-pad", "tile"],
)
async def test_a_refactoring_does_what_its_pass_does(open_either, text, where, title, pipeline):
    buffer = open_either(text)
    await refactor(buffer, where, title)
    result = buffer.text.partition("func.func @typo")[0]
    assert document(result).errors() == []
    for line in text.splitlines():
        if "//" in line or "arith.constant" in line:
            assert line[max(0, line.find("//")) :] in result
    assert mlir_opt(result) == mlir_opt(opt(text, pipeline))


async def test_peeling_keeps_line_ends_and_copies_comments(open_text):
    buffer = open_text(WHOLE_KERNEL.replace("\n", "\r\n"))
    await refactor(buffer, "|scf.for", "Peel this loop")
    assert buffer.text.count("\n") == buffer.text.count("\r\n")
    assert buffer.text.count("// Fill it.") == 2


async def test_in_a_large_document_the_edit_comes_when_it_is_chosen(open_text):
    buffer = open_text(many_functions(30) + SQUARE)
    assert [a.edit for a in await buffer.actions("|linalg.mul", only=["refactor"])] == [None]
    await refactor(buffer, "|linalg.mul", "Tile this op with sizes 8,8")
    assert "%y = scf.for" in buffer.text


async def test_a_function_with_errors_is_not_refactored(open_text):
    buffer = open_text(KERNEL.replace("// typo", "%oops = arith.addf"))
    assert await buffer.actions("|scf.for", only=["refactor"]) == []
