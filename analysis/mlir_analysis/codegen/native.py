"""Optimises LLVM IR for the CPU that we run on."""

from __future__ import annotations

from functools import cache

import llvmlite.binding as llvm

from mlir_analysis.codegen.program import Machine, Program


@cache
def _features() -> llvm.FeatureMap:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    try:
        return llvm.get_host_cpu_features()
    except RuntimeError:  # Some systems can't tell; the CPU's name then implies them.
        return llvm.FeatureMap()


def host_machine() -> Machine:
    features = _features()
    if llvm.get_process_triple().startswith(("aarch64", "arm64")):
        return Machine(16, 32, has_fma=True)
    if features.get("avx512f"):
        return Machine(64, 32, has_fma=True)
    return Machine(32 if features.get("avx") else 16, 16, bool(features.get("fma")))


@cache
def _target_machine() -> llvm.TargetMachine:
    features = _features().flatten()
    return llvm.Target.from_triple(llvm.get_process_triple()).create_target_machine(
        llvm.get_host_cpu_name(), features, opt=3, reloc="pic", codemodel="small"
    )


def optimize(program: Program, target: llvm.TargetMachine | None = None) -> llvm.ModuleRef:
    target = target or _target_machine()
    module = llvm.parse_assembly(
        f'target datalayout = "{target.target_data}"\n'
        f'target triple = "{target.triple}"\n{program.llvm}',
        llvm.create_context(),
    )
    module.verify()
    # Level 3 adds loop unswitching, whose time grows with the square of a function's size.
    options = llvm.create_pipeline_tuning_options(speed_level=2)
    options.loop_vectorization = options.slp_vectorization = True
    passes = llvm.create_pass_builder(target, options)
    passes.getModulePassManager().run(module, passes)
    return module


def object_code(program: Program) -> bytes:
    return bytes(_target_machine().emit_object(optimize(program)))
