"""Short programs for the rules about memory faults, in a compact notation.

A case is a function's body. A line that ends in `// RULE` must get that warning, and no other line
may get any. `M` stands for `memref<8xi32>`, `D` for `memref<?xi32>` and `T` for `tensor<8xi32>`.
"""

import re
import textwrap

from tests.support import document

RULES = "use-after-free,double-free,memory-leak,uninitialized-read,out-of-bounds,parallel-race"
TYPES = {"M": "memref<8xi32>", "D": "memref<?xi32>", "T": "tensor<8xi32>"}
SIGNATURE = "%c: i1, %d: i1, %n: index, %m: index, %given: M, %dyn: D, %t: T"
CONSTANTS = [f"%c{n} = arith.constant {n} : index" for n in (0, 1, 2, 3, 4, 7, 8, 9, 50, 100)] + [
    "%true = arith.constant true",
    "%false = arith.constant false",
    "%x = arith.constant 5 : i32",
]
SHORTHAND = {
    r"(%\w+) = new$": r"\1 = memref.alloc() : M",
    r"free (%\S+)$": r"memref.dealloc \1 : M",
    r"write (%\S+)$": r"memref.store %x, \1[%c0] : M",
    r"fill (%\S+)$": r"linalg.fill ins(%x : i32) outs(\1 : M)",
    r"read (%[^\s\[]+)$": r"%v@ = memref.load \1[%c0] : M vector.print %v@ : i32",
    r"read (%\S+\])$": r"%v@ = memref.load \1 : M vector.print %v@ : i32",
    r"read (%\S+\]) : (.*)$": r"%v@ = memref.load \1 : \2 vector.print %v@ : i32",
    r"for (%\w+) to (%\w+)(.*)$": r"scf.for \1 = %c0 to \2 step %c1\3",
    r"parallel (%\w+) to (%\w+)(.*)$": r"scf.parallel (\1) = (%c0) to (\2) step (%c1)\3",
    r"(%\w+) = unknown : (.*)$": r'\1 = "other.op"() : () -> \2',
}
VIEW = "memref<4xi32, strided<[1], offset: ?>>"
ALONG = 'indexing_maps = [affine_map<(i) -> (i)>, affine_map<(i) -> (i)>], iterator_types = ["parallel"]'
SUMMED = "indexing_maps = [affine_map<(i) -> (i)>, affine_map<(i) -> ()>], iterator_types"


def expand(text):
    lines = []
    for number, line in enumerate(textwrap.dedent(text).strip("\n").split("\n")):
        code, mark, comment = line.partition(" // ")
        code = code.strip()
        for short, full in SHORTHAND.items():
            code = re.sub(rf"(?:^|(?<== )){short}", full.replace("@", str(number)), code)
        lines.append(re.sub(r"\b[MDT]\b", lambda name: TYPES[name[0]], code) + mark + comment)
    return "\n".join(lines)


def program(body, helpers="", name="f", signature=SIGNATURE):
    head = f"func.func @{name}({signature}) {{\n" + "\n".join(CONSTANTS)
    return f"{expand(helpers)}\n{expand(head)}\n{expand(body)}\nreturn\n}}\n"


def with_callees(body, helpers):
    """The program, with only those of the helper functions that it needs."""
    needed = ""
    for helper in reversed(re.split(r"(?m)^(?=func\.func)", helpers)[1:]):
        if re.search(r"@\w+\(", helper)[0] in body + needed:
            needed = helper + needed
    return program(body, needed)


def expected(text):
    marks = enumerate(text.split("\n"), 1)
    return [(n, rule) for n, line in marks for rule in line.partition(" // ")[2].split()]


def findings(text):
    """Also the errors, so that a broken case can't pass as a healthy one."""
    opened = document(text, select=f"{RULES},internal-error")
    assert [error.message for error in opened.errors()] == []
    return [(opened.lines.line_of(f.span.start) + 1, f) for f in opened.findings()]


def warnings(text):
    return [(line, finding.code) for line, finding in findings(text)]


def split(table):
    """Cases from text in which each starts with a line `# its name`."""
    parts = re.split(r"(?m)^# (.*)\n", table)[1:]
    return dict(zip(parts[::2], parts[1::2], strict=True))
