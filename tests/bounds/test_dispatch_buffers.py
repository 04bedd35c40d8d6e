"""In a CPU dispatch every new buffer is on the stack, and a huge size has a named cause."""

import re

import pytest

from mlir_analysis.engine.memory import buffers
from tests.bounds.iree_check import BUFFERIZE, CHECK, errors_of
from tests.bounds.test_stack_rules import LIMIT, STACK, UNBOUNDED, alloca, function
from tests.support import document, lint

SOURCE = "!iree_tensor_ext.dispatch.tensor<readonly:tensor<4x9000xf32>>"
SINK = "!iree_tensor_ext.dispatch.tensor<readwrite:tensor<4xf32>>"
ROW = "tensor<9000xf32>"
YIELD = "{;^bb0(%j: index):;tensor.yield %z : f32;}"


def dispatch(body, type_):
    """The body makes `%u` from the row `%t`, and its sum is stored."""
    bindings = (
        "#hal.pipeline.binding<storage_buffer, ReadOnly>, #hal.pipeline.binding<storage_buffer>"
    )
    layout = f"layout(<constants = 1, bindings = [{bindings}]>)"
    cell = "%out, offsets = [%i], sizes = [1], strides = [1] :"
    return f"""func.func @k() {{
      %c0 = arith.constant 0 : index;%c1 = arith.constant 1 : index;%c4 = arith.constant 4 : index
      %z = arith.constant 1.0 : f32
      %n = hal.interface.constant.load {layout} ordinal(0) : index
      %in = hal.interface.binding.subspan {layout} binding(0) flags(ReadOnly) : {SOURCE}
      %out = hal.interface.binding.subspan {layout} binding(1) : {SINK}
      scf.for %i = %c0 to %c4 step %c1 {{
        %t = iree_tensor_ext.dispatch.tensor.load %in, offsets = [%i, 0], sizes = [1, 9000], strides = [1, 1] : {SOURCE} -> {ROW}
        %o = iree_tensor_ext.dispatch.tensor.load {cell} {SINK} -> tensor<f32>
        {body}
        %r = linalg.reduce {{ arith.addf }} ins(%u : {type_}) outs(%o : tensor<f32>) dimensions = [0]
        iree_tensor_ext.dispatch.tensor.store %r, {cell} tensor<f32> -> {SINK}
      }}
      return
    }}\n""".replace(";", "\n")


def part(size, type_):
    return f"%p = tensor.extract_slice %t[0] [{size}] [1] : {ROW} to {type_};"


ANY, SMALL = "tensor<?xf32>", "tensor<100xf32>"
CLAMP = "%m = affine.min affine_map<(d0) -> (d0, 8500)>(%n);"
CASES = [
    (f"%u = tensor.pad %t low[3] high[5] {YIELD} : {ROW} to tensor<9008xf32>", "tensor<9008xf32>"),
    (f"%u = tensor.pad %t low[0] high[0] {YIELD} : {ROW} to {ROW}", ROW),
    (f"%u = tensor.pad %t low[0] high[%n] {YIELD} : {ROW} to {ANY}", ANY),
    (part(100, SMALL) + f"%u = tensor.pad %p low[0] high[8] {YIELD} : {SMALL} to tensor<108xf32>", "tensor<108xf32>"),
    (CLAMP + part("%m", ANY) + f"%u = tensor.pad %p low[1] high[1] {YIELD} : {ANY} to {ANY}", ANY),
    (f"%u = tensor.generate {YIELD} : {ROW}", ROW),
    (f"%u = tensor.generate %n {YIELD} : {ANY}", ANY),
    (CLAMP + f"%u = tensor.generate %m {YIELD} : {ANY}", ANY),
    (f"%u = tensor.splat %z[%n] : {ANY}", ANY),
    (f"%u = tensor.splat %z : {ROW}", ROW),
    (f"%u = tensor.concat dim(0) %t, %t : ({ROW}, {ROW}) -> tensor<18000xf32>", "tensor<18000xf32>"),
    (f"%u = tensor.insert %z into %t[%n] : {ROW}", ROW),
    (f"%u = linalg.fill ins(%z : f32) outs(%t : {ROW}) -> {ROW}", ROW),
    (part(100, SMALL) + f"%u = tensor.insert %z into %p[%n] : {SMALL}", SMALL),
    (part("%n", ANY) + f"%u = tensor.insert %z into %p[%c0] : {ANY}", ANY),
    (f"%u = scf.for %j = %c0 to %n step %c1 iter_args(%a = %t) -> {ROW} {{;%b = tensor.insert %z into %a[%j] : {ROW};scf.yield %b : {ROW};}}", ROW),
    (f"%u = tensor.cast %t : {ROW} to {ANY}", ANY),
]  # fmt: skip


def test_pads_generates_and_copies_count_as_in_iree():
    texts = [dispatch(*case) for case in CASES]
    errors = errors_of(texts, BUFFERIZE + CHECK)

    def theirs(error):
        got = re.search(r"Got (\d+) bytes", error or "")
        return [(LIMIT, int(got[1]))] if got else [(UNBOUNDED, None)] * bool(error)

    def ours(text):
        found = lint(text, target="iree-3", select=STACK + ",internal-error")
        return [(finding.code, finding.data.get("bytes")) for finding in found]

    assert list(map(ours, texts)) == list(map(theirs, errors))
    assert sum(map(bool, errors)) > len(CASES) // 2


def test_memory_puts_them_on_the_stack():
    text = dispatch(*CASES[0])
    assert [b.space for b in buffers(document(text))] == ["stack", ""]
    assert [b.space for b in buffers(document(text, target="mlir-22"))] == ["heap", ""]


def test_a_pipeline_that_is_still_to_run_may_remove_them():
    info = "translation_info = #iree_codegen.translation_info<pipeline = #iree_cpu.pipeline<DoubleTilingExpert>>"
    text = dispatch(*CASES[0]).replace("@k()", f"@k() attributes {{{info}}}")
    assert lint(text, target="iree-3", select=STACK) == []


SMALL_OR_NEGATIVE = "%t = arith.minsi %n, %c15 : index;"


@pytest.mark.parametrize("space", ["", ", #gpu.address_space<private>"])
@pytest.mark.parametrize(
    ("body", "words"),
    [
        (SMALL_OR_NEGATIVE + "%x = arith.divui %t, %c6 : index;", "`arith.divui` reads `%t` as unsigned, though it may be negative"),
        ("%t = gpu.lane_id upper_bound 32;%s = arith.subi %c6, %t : index;%y = index.shru %s, %c1;%x = arith.addi %y, %c1 : index;", "`index.shru` reads `%s` as unsigned, though it may be as low as -25"),
        ("%x = util.assume.int %n<umin = 0, umax = 9007199254740991> : index;", "`util.assume.int` gives `%x` only IREE's default index range"),
        ("%x = arith.index_castui %w : i32 to index;", "`arith.index_castui` widens `%w`, which only the width of `i32` limits"),
        ("%x = gpu.block_dim x;", "`gpu.block_dim` has no `upper_bound`"),
    ],
)  # fmt: skip
def test_the_op_at_fault_is_named(body, words, space):
    text = function(body + alloca().replace("xf32>", f"xf32{space}>"))
    (finding,) = lint(text, target="iree-3", select=STACK)
    assert words in finding.message
