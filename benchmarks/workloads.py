"""Valid IR of any size, for the speed benchmarks."""

import random
import re
from pathlib import Path

ROWS = "tensor<?x?xf32>"
# A tiled row reduction with a scratch buffer. Each copy has its own names, sizes and constants.
LAYER = """\
  %lo{n} = arith.constant 0 : index
  %tile{n} = arith.constant {tile} : index
  %bias{n} = arith.constant {bias} : f32
  %height{n} = tensor.dim %input, %lo{n} : {rows}
  %layer{n} = scf.for %y{n} = %lo{n} to %height{n} step %tile{n} iter_args(%so_far{n} = {init}) -> ({rows}) {{
    %h{n} = affine.min affine_map<(y)[h] -> ({tile}, h - y)>(%y{n})[%height{n}]
    %flags{n} = memref.alloca(%h{n}) : memref<?xi1>
    %band{n} = tensor.extract_slice %input[%y{n}, 0] [%h{n}, {width}] [1, 1] : {rows} to {band}
    %blank{n} = tensor.empty(%h{n}) : {band}
    %seed{n} = linalg.fill ins(%bias{n} : f32) outs(%blank{n} : {band}) -> {band}
    %mixed{n} = linalg.generic {{indexing_maps = [#each, #each], iterator_types = ["parallel", "parallel"]}} ins(%band{n} : {band}) outs(%seed{n} : {band}) {{
    ^bb0(%in: f32, %out: f32):
      %value{n} = arith.{combine} %in, %out : f32
      linalg.yield %value{n} : f32
    }} -> {band}
    %placed{n} = tensor.insert_slice %mixed{n} into %so_far{n}[%y{n}, 0] [%h{n}, {width}] [1, 1] : {band} into {rows}
    scf.yield %placed{n} : {rows}
  }}
"""  # noqa: E501
HEADER = "#each = affine_map<(i, j) -> (i, j)>\n"


def _layer(number: int, init: str, rng: random.Random) -> str:
    width = rng.randint(2, 256)
    return LAYER.format(
        n=number,
        init=init,
        rows=ROWS,
        width=width,
        band=f"tensor<?x{width}xf32>",
        tile=rng.randint(2, 4),
        bias=f"{rng.uniform(-5, 5):.5f}",
        combine=rng.choice(["addf", "mulf", "maximumf"]),
    )


def _function(name: str, body: str, result: str) -> str:
    signature = f"func.func @{name}(%input: {ROWS}, %output: {ROWS}) -> {ROWS}"
    return f"{signature} {{\n{body}  return {result} : {ROWS}\n}}\n"


def many_functions(lines: int) -> str:
    rng, count = random.Random(0), max(1, lines // (LAYER.count("\n") + 3))
    functions = (_function(f"f{n}", _layer(n, "%output", rng), f"%layer{n}") for n in range(count))
    return HEADER + "".join(functions)


def one_function(lines: int) -> str:
    rng, count = random.Random(0), max(1, lines // LAYER.count("\n"))
    body = "".join(_layer(n, f"%layer{n - 1}" if n else "%output", rng) for n in range(count))
    return HEADER + _function("network", body, f"%layer{count - 1}")


def with_probes(path: Path) -> str:
    """A file, or a folder's files joined, with small functions to edit spread through it."""
    files = sorted(path.glob("*.mlir")) if path.is_dir() else [path]
    text = "\n// -----\n".join(file.read_text(errors="replace") for file in files)
    chunks = re.split(r"(?m)^(?=// -----)", text)
    step = max(1, len(chunks) // 20)
    probe = f"// -----\n{many_functions(1)}"
    runs = ("".join(chunks[i : i + step]) for i in range(0, len(chunks), step))
    return "".join(f"{run}\n{probe}" for run in runs)
