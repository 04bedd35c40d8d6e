"""Generated programs give the same bits before and after every kind of safe fix."""

import random

import pytest

from mlir_analysis.engine.document import Document
from mlir_analysis.engine.fixing import Fixed
from mlir_analyzer.runner import session
from mlir_analyzer.runner.job import FailureKind
from tests.run.harness import run
from tests.support import cli, fixed, lint

CONSTANTS = "".join(f"%c{n} = arith.constant {n} : index\n" for n in range(8))


def index_math(generator, start="%i"):
    """Statements that define %at, which is below 8. %i is 1, 2 or 3."""
    steps = [
        "arith.addi X, %j : index",
        "arith.muli X, %c3 : index",
        "arith.xori X, %c5 : index",
        "arith.divui X, %c2 : index",
        "affine.apply affine_map<(d) -> (d * 5 + 1)>(X)",
    ]
    lines = []
    for number in range(generator.randint(0, 3)):
        lines.append(f"%s{number} = " + generator.choice(steps).replace("X", start))
        start = f"%s{number}"
    return "\n".join([*lines, f"%at = arith.andi {start}, %c7 : index"])


def function(body, results):
    names, types = (", ".join(column) for column in zip(*results.items(), strict=True))
    arguments = "%t: tensor<32xf32>, %m: memref<32xf32>, %i: index, %j: index, %x: f32, %k: i32"
    return f"func.func @main({arguments}) -> ({types}) {{\n{CONSTANTS}{body}\nreturn {names} : {types}\n}}\n"


def computed(generator, type_, empty="%e", name="%part"):
    """A value of a 1-D type, made in an empty."""
    op = generator.choice(["exp", "abs", "tanh"])
    return f"""{name}_0 = linalg.fill ins(%x : f32) outs({empty} : {type_}) -> {type_}
    {name} = linalg.{op} ins({name}_0 : {type_}) outs({name}_0 : {type_}) -> {type_}"""


def late_offset(generator):
    size = generator.randint(1, 9)
    part = f"tensor<{size}xf32>"
    body = f"""%e = tensor.empty() : {part}
    {computed(generator, part)}
    {index_math(generator)}
    %r = tensor.insert_slice %part into %t[%at] [{size}] [{generator.randint(1, 2)}] : {part} into tensor<32xf32>"""
    return function(body, {"%r": "tensor<32xf32>"})


def reshaped_empty(generator):
    rows, columns = generator.randint(2, 4), generator.randint(2, 5)
    block, flat = f"tensor<{rows}x{columns}xf32>", f"tensor<{rows * columns}xf32>"
    body = f"""{index_math(generator)}
    %e = tensor.empty() : {block}
    %part = linalg.fill ins(%x : f32) outs(%e : {block}) -> {block}
    %flat = tensor.collapse_shape %part [[0, 1]] : {block} into {flat}
    %r = tensor.insert_slice %flat into %t[%at] [{rows * columns}] [1] : {flat} into tensor<32xf32>"""
    return function(body, {"%r": "tensor<32xf32>"})


def shared_empty(generator):
    size = generator.randint(2, 9)
    part = f"tensor<{size}xf32>"
    body = f"""{index_math(generator)}
    %e = tensor.empty() : {part}
    {computed(generator, part)}
    %q = tensor.insert_slice %part into %t[%at] [{size}] [1] : {part} into tensor<32xf32>
    {computed(generator, part, name="%other")}
    %r = tensor.insert_slice %other into %q[%j] [{size}] [1] : {part} into tensor<32xf32>"""
    return function(body, {"%r": "tensor<32xf32>"})


def late_read(generator):
    body = f"""%r = tensor.insert %x into %t[%i] : tensor<32xf32>
    {index_math(generator)}
    %old = tensor.extract %t[{generator.choice(["%i", "%at"])}] : tensor<32xf32>"""
    return function(body, {"%r": "tensor<32xf32>", "%old": "f32"})


def fresh_yield(generator):
    whole = "tensor<32xf32>"
    body = f"""%r = scf.for %n = %c0 to %c{generator.randint(2, 7)} step %i iter_args(%acc = %t) -> {whole} {{
      %e = tensor.empty() : {whole}
      %next = linalg.{generator.choice(["add", "mul"])} ins(%acc, %acc : {whole}, {whole}) outs(%e : {whole}) -> {whole}
      scf.yield %next : {whole}
    }}"""
    return function(body, {"%r": whole})


def blocked_pad(generator):
    size, extra = generator.randint(1, 5), generator.randint(1, 3)
    small, padded = f"tensor<{size}xf32>", f"tensor<{size + extra}xf32>"
    body = f"""%zero = arith.constant 0.5 : f32
    %init = tensor.splat %x : {padded}
    %r = scf.for %n = %c0 to %c7 step %c{generator.randint(1, 3)} iter_args(%acc = %init) -> {padded} {{
      %first = arith.index_cast %k : i32 to index
      %start = arith.addi %first, %n : index
      %slice = tensor.extract_slice %t[%start] [{size}] [1] : tensor<32xf32> to {small}
      %pad = tensor.pad %slice low[0] high[{extra}] {{
      ^bb0(%unused: index):
        tensor.yield %zero : f32
      }} : {small} to {padded}
      %next = linalg.add ins(%acc, %pad : {padded}, {padded}) outs(%acc : {padded}) -> {padded}
      scf.yield %next : {padded}
    }}"""
    return function(body, {"%r": padded})


def uses_of(buffer, size):
    return f"""linalg.fill ins(%x : f32) outs({buffer} : memref<?xf32>)
    {buffer}_view = memref.subview %m[%j] [{size}] [1] : memref<32xf32> to memref<?xf32, strided<[1], offset: ?>>
    linalg.add ins({buffer}, {buffer}_view : memref<?xf32>, memref<?xf32, strided<[1], offset: ?>>) outs({buffer}_view : memref<?xf32, strided<[1], offset: ?>>)"""


def hidden_bound(generator):
    body = f"""{index_math(generator)}
    %slots = memref.alloca(%at) : memref<?xf32>
    {uses_of("%slots", "%at")}
    %size = memref.dim %slots, %c0 : memref<?xf32>"""
    return function(body, {"%size": "index"})


def alloca_in_a_loop(generator):
    step, end = generator.randint(2, 7), generator.randint(5, 25)
    body = f"""%end = affine.apply affine_map<()[s] -> (s + {end})>()[%i]
    scf.for %n = %c0 to %end step %c{step} {{
      %width = affine.min affine_map<(d)[s] -> (s - d, {step})>(%n)[%end]
      %strip = memref.alloca(%width) : memref<?xf32>
      {uses_of("%strip", "%width")}
      %head = memref.load %strip[%c0] : memref<?xf32>
      vector.print %head : f32
    }}"""
    return function(body, {"%end": "index"})


def large_stack(generator):
    body = ""
    for name in ("%a", "%b"):
        type_ = f"memref<{generator.randint(4200, 8000)}xf32>"
        body += f"""{name} = memref.alloca() : {type_}
        {name}_seed = memref.load %m[{generator.choice(["%i", "%j"])}] : memref<32xf32>
        linalg.fill ins({name}_seed : f32) outs({name} : {type_})
        linalg.exp ins({name} : {type_}) outs({name} : {type_})
        {name}_last = memref.load {name}[%j] : {type_}\n"""
    return function(body, {"%a_last": "f32", "%b_last": "f32"})


def old_syntax(generator):
    part = f"tensor<{(size := generator.randint(1, 9))}xf32>"
    body = f"""%e = linalg.init_tensor [{size}] : {part}
    %head = tensor.extract %t[%i] : tensor<32xf32>
    %top = arith.{generator.choice(["maxf", "minf"])} %head, %x : f32
    %r = linalg.fill(%top, %e) : f32, {part} -> {part}
    %v = vector.splat %top : vector<{size}xf32>"""
    return function(body, {"%r": part, "%v": f"vector<{size}xf32>"})


KINDS = [
    ("no-dominating-insertion-point", late_offset),
    ("missed-empty-elimination", reshaped_empty),
    ("missed-empty-elimination", shared_empty),
    ("tensor-copy", late_read),
    ("yield-not-in-place", fresh_yield),
    ("pad-not-hoistable", blocked_pad),
    ("hidden-alloca-bound", hidden_bound),
    ("alloca-in-loop", alloca_in_a_loop),
    ("stack-limit", large_stack),
    ("outdated-syntax", old_syntax),
]


@pytest.mark.parametrize(
    ("rule", "generate"), KINDS, ids=[generate.__name__ for _, generate in KINDS]
)
def test_safe_fixes_keep_every_bit(rule, generate):
    applied = []
    for seed in range(4):
        generator = random.Random(seed)
        text, target = generate(generator), generator.choice(["any", "any", "mlir-19", "iree-3"])
        pipeline = generator.choice(["", "", "canonicalize,cse", "hoist-pad,licm"])
        outcome = run(text, pipeline, target, check_fixes=True, seed=seed)
        assert outcome.failure is None, text
        applied += [note for note in outcome.notes if note.startswith("fixed:")]
    assert any(rule in note for note in applied)


def test_hoisting_a_late_definition_gives_the_program_that_was_meant():
    for seed in range(3):
        math, use = index_math(random.Random(seed)), "%r = tensor.extract %t[%at] : tensor<32xf32>"
        broken, meant = (
            function("\n".join(lines), {"%r": "f32"}) for lines in ((use, math), (math, use))
        )
        assert [finding.code for finding in lint(broken)] == ["use-before-definition"]
        assert run(fixed(broken), seed=seed).results == run(meant, seed=seed).results != []


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("return %x", "return %y", "result 0 differs"),
        ("vector.print %x", "vector.print %y", "the printed values differ"),
        ("memref.store %x", "memref.store %y", "argument 0 afterwards differs"),
        ("%m[%c0]", "%m[%c1]", "the program fails: out-of-bounds"),
    ],
)
def test_a_fix_that_changes_one_bit_is_caught(old, new, message, monkeypatch):
    text = f"""func.func @main(%m: memref<1xf32>) -> f32 {{
      {CONSTANTS}
      %x = arith.constant 1.0 : f32
      %y = arith.constant 1.0000001 : f32
      vector.print %x : f32
      memref.store %x, %m[%c0] : memref<1xf32>
      return %x : f32
    }}"""
    monkeypatch.setattr(
        session, "fix_document", lambda _: Fixed(Document(text.replace(old, new)), {"a-rule": 1})
    )
    failure = run(text, check_fixes=True).failure
    assert failure.kind is FailureKind.FIXES_DIFFER
    assert message in failure.message


def test_the_command_shows_what_was_saved():
    done = cli(
        "run",
        "-",
        "--check-fixes",
        "--target",
        "mlir-19",
        "--quiet",
        text=late_offset(random.Random(0)),
    )
    assert (done.returncode, done.stderr) == (0, "")
    assert done.stdout.startswith("the results are identical before and after the fixes\n")
    assert "saved:  1 allocation (28 bytes), 1 copy (28 bytes)" in done.stdout
