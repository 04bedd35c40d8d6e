"""Valid IR in which few statements are alike, as in a compiler's tests or its dumps."""

import random
from collections.abc import Callable

HEADER = "#each = affine_map<(i, j) -> (i, j)>\n"
FLOATS, INTEGERS = ("f16", "bf16", "f32", "f64"), ("i8", "i16", "i32", "i64")


def shaped(keyword: str, sizes: list[int], element: str, layout: str = "") -> str:
    return f"{keyword}<{''.join(f'{size}x' for size in sizes)}{element}{layout}>"


class Function:
    """Collects random pieces. Each piece adds the parameters that it needs."""

    def __init__(self, rng: random.Random) -> None:
        self.rng = rng
        self.parameters = ["%n: index"]
        self.lines: list[str] = []
        self.count = 0

    def sizes(self, rank: int) -> list[int]:
        return [self.rng.choice([self.rng.randint(2, 40), 16, 64]) for _ in range(rank)]

    def name(self) -> str:
        self.count += 1
        return f"%v{self.count}"

    def given(self, type_: str) -> str:
        self.parameters.append(f"{(name := self.name())}: {type_}")
        return name

    def add(self, text: str) -> str:
        self.lines += f"{(name := self.name())} = {text}".split("\n")
        return name

    def text(self, name: str) -> str:
        body = "".join(f"  {line}\n" for line in self.lines)
        return f"func.func @{name}({', '.join(self.parameters)}) {{\n{body}  return\n}}\n"


def scalars(f: Function) -> None:
    type_ = f.rng.choice(INTEGERS)
    value = f.add(f"arith.constant {f.rng.randint(-100, 100)} : {type_}")
    for op in f.rng.sample(["addi", "muli", "xori", "maxsi", "shrui", "subi"], 2):
        value = f.add(f"arith.{op} {value}, {value} : {type_}")
    f.add(f"arith.cmpi {f.rng.choice(['slt', 'eq', 'uge'])}, {value}, {value} : {type_}")


def index_math(f: Function) -> None:
    a, b, c = f.sizes(3)
    step = f.rng.choice(["floordiv", "mod", "ceildiv"])
    value = f.add(f"affine.apply affine_map<()[s] -> (s * {a} + s {step} {b})>()[%n]")
    f.add(f"arith.minsi {value}, {f.add(f'arith.constant {c} : index')} : index")


def pointwise(f: Function) -> None:
    own_map = "affine_map<(i, j) -> (j, i)>"
    (rows, columns), element = f.sizes(2), f.rng.choice(FLOATS)
    read, written = (shaped("tensor", s, element) for s in ([columns, rows], [rows, columns]))
    source, empty = f.given(read), f.add(f"tensor.empty() : {written}")
    f.add(
        f'linalg.generic {{indexing_maps = [{own_map}, #each], iterator_types = ["parallel", '
        f'"parallel"]}}\n    ins({source} : {read}) outs({empty} : {written}) {{\n'
        f"^bb0(%in: {element}, %out: {element}):\n"
        f"  %y = math.{f.rng.choice(['exp', 'tanh', 'sqrt', 'absf'])} %in : {element}\n"
        f"  linalg.yield %y : {element}\n}} -> {written}"
    )


def matmul(f: Function) -> None:
    (m, n, k), element = f.sizes(3), f.rng.choice(FLOATS)
    a, b, c = (shaped("tensor", sizes, element) for sizes in ([m, k], [k, n], [m, n]))
    f.add(
        f"linalg.matmul ins({f.given(a)}, {f.given(b)} : {a}, {b}) outs({f.given(c)} : {c}) -> {c}"
    )


def slices(f: Function) -> None:
    part, element = f.sizes(f.rng.randint(1, 3)), f.rng.choice(FLOATS + INTEGERS)
    small, large = (shaped("tensor", s, element) for s in (part, [2 * size for size in part]))
    place = f"{[f.rng.randint(0, 2) for _ in part]} {part} {[1] * len(part)}"
    piece = f.add(f"tensor.extract_slice {f.given(large)}{place} : {large} to {small}")
    f.add(f"tensor.insert_slice {piece} into {f.given(large)}{place} : {small} into {large}")


def views(f: Function) -> None:
    (rows, columns), element = f.sizes(2), f.rng.choice(FLOATS + INTEGERS)
    whole = shaped("memref", [rows + 1, columns], element)
    view = shaped(
        "memref", [rows, columns], element, f", strided<[{columns}, 1], offset: {columns}>"
    )
    place = f"{f.given(whole)}[1, 0] [{rows}, {columns}] [1, 1]"
    f.add(f"memref.load {f.add(f'memref.subview {place} : {whole} to {view}')}[%n, %n] : {view}")


def vectors(f: Function) -> None:
    sizes, element = f.sizes(2), f.rng.choice(FLOATS)
    buffer, vector = shaped("memref", sizes, element), shaped("vector", sizes[1:], element)
    padding = f.add(f"arith.constant {f.rng.randint(0, 9)}.5 : {element}")
    lanes = f.add(f"vector.transfer_read {f.given(buffer)}[%n, %n], {padding} : {buffer}, {vector}")
    f.add(f"vector.reduction <{f.rng.choice(['add', 'mul'])}>, {lanes} : {vector} into {element}")


def affine_loop(f: Function) -> None:
    (trips, shift), element = f.sizes(2), f.rng.choice(INTEGERS)
    buffer = f.given(type_ := shaped("memref", [trips + shift], element))
    f.lines += [
        f"affine.for %i = 0 to {trips} {{",
        f"  %x = affine.load {buffer}[%i + {shift}] : {type_}",
        f"  affine.store %x, {buffer}[%i] : {type_}",
        "}",
    ]


def scratch(f: Function, bound: str = "min") -> None:
    """A stack buffer, which has no bound once `min` is `max`."""
    size = f.add(f"affine.{bound} affine_map<(y)[] -> (y, {f.sizes(1)[0]})>(%n)")
    f.add(f"memref.alloca({size}) : memref<?x{f.rng.choice(INTEGERS)}>")


PIECES: list[Callable[[Function], None]] = [
    scalars, scalars, index_math, matmul, slices, views, vectors, affine_loop, scratch,
]  # fmt: skip


def varied(lines: int, is_split: bool = False, findings: int = 0) -> str:
    """Every function uses `#each`. The first `findings` have one unbounded stack buffer each."""
    rng, functions, count = random.Random(0), list[str](), 0
    while count < lines:
        function = Function(rng)
        for piece in [*rng.sample(PIECES, rng.randint(1, 3)), pointwise]:
            piece(function)
        if len(functions) < findings:
            scratch(function, "max")
        functions.append(function.text(f"f{len(functions)}"))
        count += functions[-1].count("\n") + 2 * is_split
    return (
        HEADER + f"// -----\n{HEADER}".join(functions) if is_split else HEADER + "".join(functions)
    )
