"""Times our kernels beside mlir-runner's and single-thread IREE's, and checks that all agree.

    python benchmarks/kernels.py [--seconds 1] [NAME...]

Needs mlir-opt-22, mlir-runner-22 and IREE's Python packages. Exits with 1 if a kernel takes over
twice IREE's time, or is slower than mlir-runner's.
"""

import argparse
import shutil
import subprocess
import sys
import time
from collections.abc import Callable
from math import prod
from pathlib import Path
from typing import Any, NamedTuple

import iree.compiler
import iree.runtime
import numpy as np

from mlir_analysis.codegen.program import Options
from mlir_analysis.engine.document import Document
from mlir_analyzer.runner.building import build
from mlir_analyzer.runner.jit import Executable
from mlir_analyzer.runner.runtime import Runtime

Shape = tuple[int, ...]
Timing = tuple[float, Any]  # Seconds, and the result.

ROUNDS = 3  # The contenders take turns, so that a busy spell can't favour one.
LOWERING = """--one-shot-bufferize=bufferize-function-boundaries --buffer-deallocation-pipeline
    --convert-bufferization-to-memref --convert-linalg-to-loops --convert-vector-to-scf
    --expand-strided-metadata --lower-affine --convert-scf-to-cf --convert-vector-to-llvm
    --arith-expand --convert-math-to-llvm --convert-math-to-libm --convert-to-llvm
    --reconcile-unrealized-casts"""
IREE_FLAGS = [
    "--iree-hal-target-device=local",
    "--iree-hal-local-target-device-backends=llvm-cpu",
    "--iree-llvmcpu-target-cpu=host",
]
IREE_VARIANTS = ([], ["--iree-opt-level=O3", "--iree-opt-data-tiling"])  # The faster one counts.


class Kernel(NamedTuple):
    inputs: list[Shape]
    result: Shape
    body: str  # From %a0, %a1, ... to %r.
    is_dynamic: bool = False

    def type(self, shape: Shape) -> str:
        return tensor(shape, self.is_dynamic)

    def text(self) -> str:
        arguments = ", ".join(f"%a{i}: {self.type(s)}" for i, s in enumerate(self.inputs))
        result = self.type(self.result)
        return (
            f"func.func @kernel({arguments}) -> {result} {{\n{self.body}\nreturn %r : {result}\n}}"
        )


def tensor(shape: Shape, is_dynamic: bool = False) -> str:
    return f"tensor<{''.join('?x' if is_dynamic else f'{n}x' for n in shape)}f32>"


def contraction(op: str, a: Shape, b: Shape, result: Shape, is_dynamic: bool = False) -> Kernel:
    lhs, rhs, out = (tensor(shape, is_dynamic) for shape in (a, b, result))
    sizes = f"""%c0 = arith.constant 0 : index
        %c1 = arith.constant 1 : index
        %m = tensor.dim %a0, %c0 : {lhs}
        %n = tensor.dim %a1, %c1 : {rhs}"""
    body = f"""{sizes * is_dynamic}
        %zero = arith.constant 0.0 : f32
        %empty = tensor.empty({"%m, %n" * is_dynamic}) : {out}
        %init = linalg.fill ins(%zero : f32) outs(%empty : {out}) -> {out}
        %r = {op} ins(%a0, %a1 : {lhs}, {rhs}) outs(%init : {out}) -> {out}"""
    return Kernel([a, b], result, body, is_dynamic)


def rowwise(name: str, shape: Shape, operands: dict[str, bool], steps: str) -> str:
    """A generic over a matrix. Operands marked false have one element for each row."""
    maps = [f"affine_map<(i, j) -> ({'i, j' if full else 'i'})>" for full in operands.values()]
    *ins, out = operands
    *in_types, out_type = (tensor(shape if full else shape[:1]) for full in operands.values())
    inner = "parallel" if operands[out] else "reduction"
    return f"""{name} = linalg.generic
        {{indexing_maps = [{", ".join(maps)}], iterator_types = ["parallel", "{inner}"]}}
        ins({", ".join(ins)} : {", ".join(in_types)}) outs({out} : {out_type}) {{
        ^bb0({", ".join(f"%x{i}: f32" for i in range(len(operands)))}):
          {steps}
          linalg.yield %y : f32
        }} -> {out_type}\n"""


def softmax(shape: Shape) -> Kernel:
    """Spelt out, since mlir-opt has no pass that lowers `linalg.softmax`."""
    column = tensor(shape[:1])
    exponential = "%d = arith.subf %x0, %x1 : f32\n%y = math.exp %d : f32"
    body = f"""%zero = arith.constant 0.0 : f32
        %lowest = arith.constant 0xFF800000 : f32
        %column = tensor.empty() : {column}
        %matrix = tensor.empty() : {tensor(shape)}
        %lows = linalg.fill ins(%lowest : f32) outs(%column : {column}) -> {column}
        {rowwise("%top", shape, {"%a0": True, "%lows": False}, "%y = arith.maxnumf %x0, %x1 : f32")}
        {rowwise("%e", shape, {"%a0": True, "%top": False, "%matrix": True}, exponential)}
        %zeros = linalg.fill ins(%zero : f32) outs(%column : {column}) -> {column}
        {rowwise("%sum", shape, {"%e": True, "%zeros": False}, "%y = arith.addf %x0, %x1 : f32")}
        {rowwise("%r", shape, {"%sum": False, "%e": True}, "%y = arith.divf %x1, %x0 : f32")}"""
    return Kernel([shape], shape, body)


def elementwise_chain(shape: Shape) -> Kernel:
    """`max((a * b + c) * a, b)`, in one buffer."""

    def step(name: str, op: str, *operands: str) -> str:
        return rowwise(
            name, shape, dict.fromkeys(operands, True), f"%y = arith.{op} %x0, %x1 : f32"
        )

    body = f"""%empty = tensor.empty() : {tensor(shape)}
        {step("%0", "mulf", "%a0", "%a1", "%empty")}
        {step("%1", "addf", "%a2", "%0")}
        {step("%2", "mulf", "%a0", "%1")}
        {step("%r", "maximumf", "%a1", "%2")}"""
    return Kernel([shape] * 3, shape, body)


def activation(shape: Shape, function: str) -> Kernel:
    """`x * function(x)`, the costly part of either form of GELU."""
    steps = f"%t = math.{function} %x0 : f32\n%y = arith.mulf %t, %x0 : f32"
    body = rowwise("%r", shape, {"%a0": True, "%empty": True}, steps)
    return Kernel([shape], shape, f"%empty = tensor.empty() : {tensor(shape)}\n{body}")


def transpose(shape: Shape) -> Kernel:
    given, turned = tensor(shape), tensor(shape[::-1])
    body = f"""%empty = tensor.empty() : {turned}
        %r = linalg.transpose ins(%a0 : {given}) outs(%empty : {turned}) permutation = [1, 0]"""
    return Kernel([shape], shape[::-1], body)


TRANSPOSED = """linalg.matmul indexing_maps = [affine_map<(m, n, k) -> (m, k)>,
    affine_map<(m, n, k) -> (n, k)>, affine_map<(m, n, k) -> (m, n)>]"""
KERNELS = {
    "matmul 512": contraction("linalg.matmul", *[(512, 512)] * 3),
    "matmul 1024": contraction("linalg.matmul", *[(1024, 1024)] * 3),
    "matmul 400x520x300": contraction("linalg.matmul", (400, 300), (300, 520), (400, 520)),
    "matmul 509x501x515, dynamic": contraction(
        "linalg.matmul", (509, 515), (515, 501), (509, 501), is_dynamic=True
    ),
    "matmul 512, B transposed": contraction(TRANSPOSED, *[(512, 512)] * 3),
    "batch matmul 16x128": contraction("linalg.batch_matmul", *[(16, 128, 128)] * 3),
    "convolution 56x56x64, 3x3": contraction(
        "linalg.conv_2d_nhwc_hwcf", (1, 58, 58, 64), (3, 3, 64, 64), (1, 56, 56, 64)
    ),
    "depthwise convolution 56x56x144": contraction(
        "linalg.depthwise_conv_2d_nhwc_hwc", (1, 58, 58, 144), (3, 3, 144), (1, 56, 56, 144)
    ),
    "matvec 1000x1200": contraction("linalg.matvec", (1000, 1200), (1200,), (1000,)),
    "transpose 1000x1200": transpose((1000, 1200)),
    "tanh 1024x1024": activation((1024, 1024), "tanh"),
    "erf 1024x1024": activation((1024, 1024), "erf"),
    "softmax 1024x1024": softmax((1024, 1024)),
    "elementwise chain 1024x1024": elementwise_chain((1024, 1024)),
}


def pattern(shape: Shape, number: int) -> Any:
    values = (np.arange(prod(shape)) * (7 + number) % 23 - 11) / 16
    return values.astype(np.float32).reshape(shape)


def ours(kernel: Kernel, arrays: list[Any]) -> Callable[[], Timing]:
    built = build(Document(kernel.text()), None, Options())
    executable = Executable(built.program, built.lowered.inputs)
    placed = executable.place(arrays)

    def call() -> Timing:
        runtime = Runtime(print)
        return executable.call(placed, runtime).seconds, runtime.results[0]

    return call


def with_iree(kernel: Kernel, arrays: list[Any], flags: list[str]) -> Callable[[], Timing]:
    binary = iree.compiler.compile_str(kernel.text(), extra_args=IREE_FLAGS + flags)
    config = iree.runtime.Config("local-sync")
    module = iree.runtime.load_vm_module(
        iree.runtime.VmModule.copy_buffer(config.vm_instance, binary), config
    )
    placed = [iree.runtime.asdevicearray(config.device, array) for array in arrays]

    def call() -> Timing:
        started = time.perf_counter()
        result = module.kernel(*placed)
        return time.perf_counter() - started, np.array(result.to_host())

    return call


def timing_main(kernel: Kernel, seconds: float) -> str:
    """Prints the time of each call, and the result's last element."""
    lines = []
    for i, shape in enumerate(kernel.inputs):
        dims = ", ".join(f"d{d}" for d in range(len(shape)))
        flat = " + ".join(f"d{d} * {prod(shape[d + 1 :])}" for d in range(len(shape)))
        lines.append(f"""%g{i} = tensor.empty() : {tensor(shape)}
            %p{i} = linalg.map outs(%g{i} : {tensor(shape)}) (%unused: f32) {{
              {" ".join(f"%d{d} = linalg.index {d} : index" for d in range(len(shape)))}
              %k = affine.apply affine_map<({dims}) -> ((({flat}) * {7 + i}) mod 23 - 11)>
                  ({dims.replace("d", "%d")})
              %n = arith.index_cast %k : index to i32
              %x = arith.sitofp %n : i32 to f32
              %y = arith.divf %x, %sixteen : f32
              linalg.yield %y : f32
            }}
            %a{i} = tensor.cast %p{i} : {tensor(shape)} to {kernel.type(shape)}""")
    arguments = ", ".join(f"%a{i}" for i in range(len(kernel.inputs)))
    types, result = ", ".join(map(kernel.type, kernel.inputs)), kernel.type(kernel.result)
    last = [f"%l{d} = arith.constant {n - 1} : index" for d, n in enumerate(kernel.result)]
    return f"""func.func private @rtclock() -> f64
    func.func @main() {{
      %sixteen = arith.constant 16.0 : f32
      %budget = arith.constant {seconds:f} : f64
      {" ".join(lines + last)}
      %first = func.call @rtclock() : () -> f64
      scf.while : () -> () {{
        %start = func.call @rtclock() : () -> f64
        %r = func.call @kernel({arguments}) : ({types}) -> {result}
        %end = func.call @rtclock() : () -> f64
        %taken = arith.subf %end, %start : f64
        %sample = tensor.extract %r[{", ".join(line.split()[0] for line in last)}] : {result}
        vector.print %taken : f64
        vector.print %sample : f32
        %spent = arith.subf %end, %first : f64
        %more = arith.cmpf olt, %spent, %budget : f64
        scf.condition(%more)
      }} do {{
        scf.yield
      }}
      return
    }}"""


def with_mlir_runner(kernel: Kernel, seconds: float) -> Callable[[], Timing]:
    def tool(*command: str, text: str) -> str:
        return subprocess.run(
            command, input=text, stdout=subprocess.PIPE, text=True, check=True
        ).stdout

    text = f"{kernel.text()}\n{timing_main(kernel, seconds)}"
    lowered = tool("mlir-opt-22", *LOWERING.split(), text=text)
    folder = Path(shutil.which("mlir-runner-22") or "").resolve().parent.parent / "lib"
    library = max(folder.glob("libmlir_c_runner_utils.so*"))

    def call() -> Timing:
        flags = ["-O3", "-entry-point-result=void", f"-shared-libs={library}"]
        numbers = [float(word) for word in tool("mlir-runner-22", *flags, text=lowered).split()]
        return min(numbers[::2]), numbers[-1]

    return call


def fastest(call: Callable[[], Timing], seconds: float) -> Timing:
    deadline, best = time.perf_counter() + seconds, call()
    while time.perf_counter() < deadline:
        best = min(best, call(), key=lambda timing: timing[0])
    return best


def measure(kernel: Kernel, seconds: float) -> tuple[float, float, float]:
    """The least times of ours, IREE and mlir-runner."""
    arrays = [pattern(shape, number) for number, shape in enumerate(kernel.inputs)]
    calls = [
        ours(kernel, arrays),
        *(with_iree(kernel, arrays, flags) for flags in IREE_VARIANTS),
        with_mlir_runner(kernel, seconds),
    ]
    rounds = [[fastest(call, seconds) for call in calls] for _ in range(ROUNDS)]
    mine, *theirs, sample = (result for _, result in rounds[0])
    for result in theirs:
        np.testing.assert_allclose(mine, result, rtol=1e-4, atol=1e-6)
    np.testing.assert_allclose(mine.flat[-1], sample, rtol=1e-5)
    least = [min(taken for taken, _ in column) for column in zip(*rounds, strict=True)]
    return least[0], min(least[1:-1]), least[-1]


def main() -> int:
    parser = argparse.ArgumentParser(description=(__doc__ or "").partition("\n")[0])
    parser.add_argument("names", nargs="*", metavar="NAME", help="part of a kernel's name")
    parser.add_argument("--seconds", type=float, default=0.5, help="for each turn")
    args = parser.parse_args()
    print("| Kernel (f32) | Ours, ms | IREE, ms | mlir-runner, ms | Ours ÷ IREE |")
    print("|---|---:|---:|---:|---:|")
    is_short = False
    for name, kernel in KERNELS.items():
        if not args.names or any(part in name for part in args.names):
            mine, iree_time, runner_time = times = measure(kernel, args.seconds)
            shown = " | ".join(f"{seconds * 1000:.2f}" for seconds in times)
            print(f"| {name} | {shown} | {mine / iree_time:.2f} |", flush=True)
            is_short |= mine > runner_time or mine > 2 * iree_time
    return int(is_short)


if __name__ == "__main__":
    sys.exit(main())
