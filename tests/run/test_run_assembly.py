"""Kernels keep their sums in whole registers on each kind of CPU, whichever this machine is."""

import random
import re
from functools import cache
from typing import NamedTuple

import llvmlite.binding as llvm
import pytest

from mlir_analysis.codegen.native import optimize
from mlir_analysis.codegen.program import Machine
from tests.run.harness import lowered, named


class Cpu(NamedTuple):
    triple: str
    name: str
    machine: Machine
    register: str  # A pattern for a whole one.


CPUS = {
    "avx2": Cpu("x86_64-linux-gnu", "haswell", Machine(32, 16, True), "%ymm"),
    "avx512": Cpu("x86_64-linux-gnu", "skylake-avx512", Machine(64, 32, True), "%zmm"),
    "neon": Cpu("aarch64-linux-gnu", "neoverse-n1", Machine(16, 32, True), r"\.4s"),
}
SHUFFLE = re.compile(
    r"\t(v?(perm|shuf|unpck|insert|extract|align|blend)\w*|zip.|uzp.|trn.|ext|tbl)\t"
)
SPILL = re.compile(r"(16|32|64)-byte (Folded )?(Spill|Reload)")


@cache
def target_machine(cpu):
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    target = llvm.Target.from_triple(cpu.triple).create_target_machine(cpu.name, opt=3)
    target.set_asm_verbosity(True)
    return target


def kernel_blocks(text, cpu):
    """The instructions of each basic block of an innermost loop."""
    (program, _), target = lowered(text, machine=cpu.machine), target_machine(cpu)
    assembly = target.emit_assembly(optimize(program, target))
    blocks = re.split(r"(?m)^(?:\.LBB\w+:|(?:#|//) %bb)", assembly)
    return [block for block in blocks if "Inner Loop Header" in block]


def contractions(generator):
    """Any number of columns, and those for which a tile of three registers is the best."""
    for n in (520, 208, 84, 80, *(generator.randrange(16, 700) for _ in range(4))):
        m, k = generator.randrange(8, 300), generator.randrange(16, 300)
        yield "linalg.matmul", [(m, k), (k, n), (m, n)], False
    yield "linalg.matmul", [(1, 1)] * 3, True
    yield "linalg.batch_matmul", [(3, 50, 64), (3, 64, 44), (3, 50, 44)], False
    yield "linalg.matvec", [(333, 777), (777,), (333,)], False
    side, c, f = (
        generator.randrange(20, 57),
        8 * generator.randrange(2, 12),
        generator.randrange(16, 97),
    )
    wide = side + 2
    yield "linalg.conv_2d_nhwc_hwcf", [(1, wide, wide, c), (3, 3, c, f), (1, side, side, f)], False
    yield "linalg.conv_2d_nchw_fchw", [(1, c, wide, wide), (f, c, 3, 3), (1, f, side, side)], False
    shapes = [(1, wide, wide, 4 * c), (3, 3, 4 * c), (1, side, side, 4 * c)]
    yield "linalg.depthwise_conv_2d_nhwc_hwc", shapes, False


@pytest.mark.parametrize("name", CPUS)
@pytest.mark.slow
def test_sums_stay_in_whole_registers(name):
    cpu = CPUS[name]
    for op, shapes, dynamic in contractions(random.Random(name)):
        blocks = kernel_blocks(named(op, shapes, dynamic=dynamic), cpu)
        multiplies = re.compile(rf"\t(vmulps|fmul)\t.*{cpu.register}")
        summing = [block for block in blocks if multiplies.search(block)]
        assert summing, (op, shapes)
        for block in summing:
            assert not SHUFFLE.search(block), (op, shapes, block)
            assert not SPILL.search(block), (op, shapes, block)


@pytest.mark.parametrize("name", CPUS)
def test_activations_are_vector_code_without_calls(name):
    for function in ("tanh", "erf", "exp", "log"):
        blocks = kernel_blocks(named(f"linalg.{function}", [(37, 1001)] * 2), CPUS[name])
        assert any(re.search(CPUS[name].register, block) for block in blocks), function
        assert not any(re.search(r"\t(callq|bl)\t", block) for block in blocks), function
