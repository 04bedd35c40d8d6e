"""Runs jobs in the test's own process, which is much quicker than a child for each."""

import textwrap

import numpy as np

from mlir_analysis.codegen.encoding import decode, encode
from mlir_analysis.codegen.module import Entry, functions_of, lower_module, signature
from mlir_analysis.codegen.native import host_machine
from mlir_analysis.codegen.program import Options
from mlir_analysis.engine.optimize import assemble
from mlir_analyzer.runner.jit import Executable
from mlir_analyzer.runner.job import Job
from mlir_analyzer.runner.runtime import Runtime
from mlir_analyzer.runner.session import execute
from tests.support import document, settings


def run(text, pipeline="", target="any", **options):
    printed = []
    job = Job(textwrap.dedent(text), settings(target, pipeline), **options)
    outcome = execute(job, printed.append)
    outcome.output = "".join(printed)
    return outcome


def lowered(text, pipeline="", machine=None):
    """The program for the first function, and that function's type."""
    opened = document(text, pipeline=pipeline)
    assert [finding.message for finding in opened.errors()] == []
    function = functions_of(assemble(opened, opened.source.sections[0], opened.steps, []))[0]
    entry = Entry(function, signature(function.source))
    return lower_module(entry, machine or host_machine(), Options()), signature(function)


def compiled(text, pipeline="", machine=None):
    """The first function, as one from arrays to its results followed by its arguments."""
    program, type_ = lowered(text, pipeline, machine)
    executable = Executable(program, type_.inputs)

    def call(*arrays):
        runtime = Runtime(print)
        stored = [
            encode(np.asarray(a), t.element) for a, t in zip(arrays, type_.inputs, strict=True)
        ]
        placed = executable.place(stored)
        executable.call(placed, runtime)
        pairs = zip([*runtime.results, *placed.arrays], type_.results + type_.inputs, strict=True)
        return [decode(array, t.element) for array, t in pairs]

    return call


def memref(shape, element, dynamic=False):
    sizes = "".join("?x" if dynamic else f"{n}x" for n in shape)
    layout = f", strided<[{', '.join('?' * len(shape))}], offset: ?>" if dynamic and shape else ""
    return f"memref<{sizes}{element}{layout}>"


def named(op, shapes, element="f32", dynamic=False, suffix=""):
    types = [memref(shape, element, dynamic) for shape in shapes]
    names = [f"%a{i}" for i in range(len(types))]
    return f"""
    func.func @f({", ".join(f"{n}: {t}" for n, t in zip(names, types, strict=True))}) {{
      {op} ins({", ".join(names[:-1])} : {", ".join(types[:-1])}) outs({names[-1]} : {types[-1]}) {suffix}
      return
    }}"""
