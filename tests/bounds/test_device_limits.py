"""The limits in the IR's target, judged by IREE's own checks."""

import re

import pytest

from mlir_analysis.devices import Device, Processor
from tests.bounds.iree_check import errors_of, iree_errors
from tests.bounds.test_stack_rules import (
    HIDDEN,
    LIMIT,
    LOAD,
    LOOP,
    MASK,
    STACK,
    TILE,
    alloca,
    codes,
    function,
)
from tests.support import document, lint, run_tool

SHARED = "#gpu.address_space<workgroup>"
CHIP = (
    '#chip = #iree_gpu.target<arch = "gfx942", features = "", wgp = <compute = fp32, storage = b32, '
    "subgroup = none, subgroup_size_choices = [64], max_workgroup_sizes = [256, 256, 256], "
    "max_thread_count_per_workgroup = 256, max_workgroup_memory_bytes = 4096, "
    "max_workgroup_counts = [99, 99, 99]>>\n"
)
GPU = '<"rocm", "rocm-hsaco-fb", {iree_codegen.target_info = #chip}>'
VMVX = '<"vmvx", "vmvx-bytecode-fb">'


def cpu(config=""):
    return f'<"llvm-cpu", "embedded-elf-x86_64", {{{config}}}>'


def on(target, text):
    attribute = f"hal.executable.target = #hal.executable.target{target}"
    return CHIP + text.replace(" {\n", f" attributes {{{attribute}}} {{\n", 1)


def in_variant(target, text):
    variant = (
        f"hal.executable.variant public @v target({target}) {{\nbuiltin.module {{\n{text}}}\n}}"
    )
    return f"{CHIP}hal.executable private @e {{\n{variant}\n}}\n"


def shared(shape, sizes="", more="", name="%s"):
    return f"{name} = memref.alloc({sizes}) {more} : memref<{shape}, {SHARED}>;"


WORKGROUP_CASES = [
    shared("1024xf32"),
    shared("1025xf32"),
    shared("600xf32") + "scf.if %flag {" + shared("30x30xf16", name="%t"),
    shared("32768xi1"),
    shared("9000xi4"),
    shared("513xindex"),
    shared("65xvector<4x4xf32>"),
    shared("4000xi8") + shared("1xi8", more="alignment = 128", name="%t"),
    shared("4000xi8") + shared("97xi8", name="%t").replace("alloc(", "alloca("),
    shared("4000xi8") + "%heap = memref.alloc() : memref<9000xf32>;",
    TILE + shared("?x170xf32", "%x"),
    TILE + shared("?x171xf32", "%x"),
    MASK + shared("?x68xf32", "%x"),
    MASK + shared("?x69xf32", "%x"),
    shared("?xf32", "%n"),
    "%ok = arith.cmpi ult, %n, %c15 : index;scf.if %ok {" + shared("?xf32", "%n"),
]


def test_shared_memory_is_counted_as_iree_counts_it():
    texts = [on(GPU, function(body)) for body in WORKGROUP_CASES]
    texts += [function(shared(f"{n}xi8")) for n in (65536, 65537)]
    errors = errors_of(
        texts, "iree-codegen-pad-dynamic-alloc,iree-codegen-gpu-check-resource-usage"
    )
    assert sum(map(bool, errors)) == 11
    for text, error in zip(texts, errors, strict=True):
        found = lint(text, target="iree-3", select="shared-memory-limit,internal-error")
        used = re.search(r"uses (\d+) bytes", error or "")
        assert [f.data["bytes"] for f in found] == [used and int(used[1])] * bool(error), text


def test_each_workgroup_buffer_is_related_with_its_share():
    tensor = f"%t = bufferization.alloc_tensor() {{memory_space = {SHARED}}} : tensor<900xf32>;"
    text = in_variant(
        GPU, function(shared("300xf32") + tensor + '"use.it"(%t) : (tensor<900xf32>) -> ()')
    )
    (finding,) = lint(text, select="shared-memory-limit")
    assert [note.message for note in finding.related] == [
        "`%t` counts for 3,600 bytes: 75% of the total",
        "`%s` counts for 1,200 bytes: 25% of the total",
    ]
    assert lint(text, select="shared-memory-limit", target="mlir-22") == []


def test_an_index_has_32_bits_in_spirv():
    vulkan = GPU.replace('"rocm"', '"vulkan-spirv"')
    assert lint(on(vulkan, function(shared("1024xindex"))), select="shared-memory-limit") == []


@pytest.mark.parametrize(
    "above",
    [
        "// RUN: iree-opt --iree-gpu-test-target=sm_80 %s\n",
        "// -----// IR Dump After SomePass (some-pass) //----- //\n",
    ],
)
def test_a_limit_that_is_out_of_sight_is_not_guessed(above):
    text = above + function(shared("20000xf32"))
    assert lint(text, select="shared-memory-limit", target="iree-3") == []
    given = Device().with_target(f"#hal.executable.target{GPU}", {"#chip": CHIP}.get)
    (finding,) = lint(text, select="shared-memory-limit", target="iree-3", device=given)
    assert finding.data["limit"] == 4096


def splat(shape):
    return f"%v = vector.broadcast %f : f32 to vector<{shape}xf32>;"


def contract(m, n, k):
    maps = ", ".join(f"affine_map<(m, n, k) -> ({dims})>" for dims in ("m, k", "k, n", "m, n"))
    a, b, c = (f"vector<{x}x{y}xf32>" for x, y in ((m, k), (k, n), (m, n)))
    return "".join(
        f"%{v} = vector.broadcast %f : f32 to {t};" for v, t in zip("abc", (a, b, c), strict=True)
    ) + (
        f'%d = vector.contract {{indexing_maps = [{maps}], iterator_types = ["parallel", "parallel", "reduction"]}} %a, %b, %c : {a}, {b} into {c};'
    )


def test_vectors_are_measured_as_iree_measures_them():
    bodies = [
        splat("2047"),
        splat("2048"),
        splat("8x[256]"),
        splat("32x32") + "%u = arith.extf %v : vector<32x32xf32> to vector<32x32xf64>;",
        "%v = vector.broadcast %flag : i1 to vector<65528xi1>;",
        "%v = vector.broadcast %flag : i1 to vector<65529xi1>;",
        "%v = vector.broadcast %n : index to vector<1024xindex>;",
        contract(8, 16, 15),
        contract(8, 16, 16),
    ]
    texts = [on(cpu("native_vector_size = 16"), function(body)) for body in bodies]
    texts += [on(cpu(), function(splat(n))) for n in (1023, 1024)]
    errors = errors_of(texts, "iree-llvmcpu-verify-vector-size-legality")
    assert sum(map(bool, errors)) == 7
    for text, error in zip(texts, errors, strict=True):
        limits = [f.data["limit"] for f in lint(text, select="large-vector,internal-error")]
        assert limits == [int(n) for n in re.findall(r"\((\d+) bytes", error or "")], text


def test_a_large_vector_is_reported_once_where_it_is_made():
    loop = "%r = scf.for %i = %c0 to %n step %c1 iter_args(%a = %v) -> vector<8x300xf32> {"
    body = "%u = arith.addf %a, %a : vector<8x300xf32>;scf.yield %u : vector<8x300xf32>;"
    (finding,) = lint(on(cpu(), function(splat("8x300") + loop + body)), select="large-vector")
    assert finding.message.endswith("dimension 1 is 300 long, where at most 127 would fit")
    assert len(finding.related) == 3


def test_vectors_are_judged_only_for_a_known_cpu():
    text = function(splat("99999"))
    unchecked = "// RUN: iree-opt --iree-llvmcpu-fail-on-large-vector=false\n" + on(cpu(), text)
    for each in text, on(GPU, text), on(VMVX, text), unchecked:
        assert lint(each, select="large-vector", target="iree-3") == []


def test_the_stack_limit_is_the_targets_unless_the_user_sets_one():
    small, large = (cpu(f"max_stack_allocation_size = {n} : i64") for n in (4096, 65536))
    texts = [on(t, function(alloca("", n))) for t, n in ((small, 1025), (large, 16384))]
    assert [bool(error) for error in iree_errors(texts)] == [True, False]
    assert [codes(text) for text in texts] == [[LIMIT], []]
    assert [codes(text, stack_limit=32768) for text in texts] == [[], [LIMIT]]
    assert codes(in_variant(small, function(alloca("", 1025)))) == [LIMIT]


def test_an_edit_to_the_target_reaches_the_functions_inside():
    text = in_variant("#t", function(shared("2000xf32")))
    text = text.replace(
        "hal.executable private", f"#t = #hal.executable.target{GPU}\nhal.executable"
    )
    opened = document(text, select="shared-memory-limit")
    for old, new, count in ("4096", "8192", 0), ("8192", "4096", 1), ("(#t)", f"({VMVX})", 0):
        opened.findings()
        opened.replace_text(opened.text.replace(old, new))
        assert len(opened.findings()) == count


def test_vmvx_has_no_stack_rules():
    text = function(alloca("", 9000) + alloca("%n", name="%other"))
    run = "// RUN: iree-compile --iree-hal-local-target-device-backends=vmvx %s\n"
    assert codes(on(VMVX, text)) == codes(in_variant(VMVX, text)) == codes(run + text) == []
    assert len(codes(on(cpu(), text))) == 2


def test_a_gpu_pads_what_the_cpu_cannot_bound_or_hoist():
    bodies = MASK + LOOP + alloca(), TILE + alloca() + LOAD, LOOP + MASK + alloca()
    texts = [function(b).replace("xf32>", "xf32, #gpu.address_space<private>>") for b in bodies]
    assert [codes(text, target="iree-3") for text in texts] == [[], [], [HIDDEN]]
    errors = errors_of(texts, "iree-codegen-pad-dynamic-alloc")
    assert list(map(bool, errors)) == [False, False, True]


STEPS = """func.func @steps(%n: index, %all: tensor<9x100x100xf32>, %start: !t) -> !t {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %end = scf.for %i = %c0 to %n step %c1 iter_args(%old = %start) -> !t {
    %one = tensor.extract_slice %all[%i, 0, 0] [1, 100, 100] [1, 1, 1] : tensor<9x100x100xf32> to !t
    %room = tensor.empty() : !t
    %zero = arith.constant 0.0 : f32
    %zeros = linalg.fill ins(%zero : f32) outs(%room : !t) -> !t
    %new = linalg.matmul ins(%old, %one : !t, !t) outs(%zeros : !t) -> !t
    scf.yield %new : !t
  }
  return %end : !t
}
""".replace("!t", "tensor<100x100xf32>")


def test_a_programs_own_loop_is_host_code():
    flags = "--iree-hal-target-device=local --iree-hal-local-target-device-backends=llvm-cpu"
    assert (
        run_tool("iree-compile", "-", *flags.split(), "--compile-to=hal", text=STEPS).returncode
        == 0
    )
    assert lint(STEPS, select=STACK, target="iree-3") == []
    assert codes(on(cpu(), STEPS)) == [LIMIT]
    tiled = STEPS.replace("step %c1", "step %n")
    assert codes(tiled) == [LIMIT]
    assert codes(tiled.replace("func.func", "util.func").replace("return", "util.return")) == []


def test_flags_give_the_device():
    words = ["--iree-hal-target-device=a=hip[0]", "--iree-llvmcpu-stack-allocation-limit=64KiB"]
    device = Device().with_flags(words)
    assert (device.processor, device.stack_bytes) == (Processor.GPU, 65536)
    both = Device().with_flags([*words, "--iree-hal-target-backends=vmvx,llvm-cpu"])
    assert both.processor is Processor.CPU
