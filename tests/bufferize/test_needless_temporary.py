"""Fixes that remove a buffer, judged by mlir-opt's count of allocations and copies."""

import re

import pytest

from tests.bufferize.temporary_programs import PART, WHOLE, Program
from tests.support import fixed, lint, mlir_opt, mlir_runner

RULES = "needless-temporary,missed-empty-elimination,no-dominating-insertion-point,tensor-copy,internal-error"
PASSES = (
    "-eliminate-empty-tensors -one-shot-bufferize=bufferize-function-boundaries -cse -canonicalize"
)


def costs(texts, version):
    """The allocations and copies that each text ends up with."""
    output = mlir_opt(
        "// -----\n".join(texts), "-split-input-file", *PASSES.split(), version=version
    )
    return [len(re.findall(r"memref\.(?:alloc|copy)\b", part)) for part in output.split("// -----")]


def function(body, arguments="", result="!all"):
    returns = f"return %r : {result}" if result else "return"
    head = f"func.func @f(%all: !all, %in: !row, %x: f32, %i: index{arguments}) -> ({result})"
    text = f"{head} {{;{body};{returns};}};".replace(";", "\n")
    return text.replace("!all", "tensor<8x8xf32>").replace("!row", "tensor<8xf32>")


def fill(name, into, type_="!row"):
    return f"{name} = linalg.fill ins(%x : f32) outs({into} : {type_}) -> {type_};"


def exp(name, source, into):
    return f"{name} = linalg.exp ins({source} : !row) outs({into} : !row) -> !row;"


def put(name, row, into="%all", at="%i"):
    return (
        f"{name} = tensor.insert_slice {row} into {into}[{at}, 0] [1, 8] [1, 1] : !row into !all;"
    )


def materialize(flags):
    return (
        f"bufferization.materialize_in_destination %f in {flags} %m : (!row, memref<8xf32>) -> ()"
    )


EMPTY, MEMREF = "%e = tensor.empty() : !row;", ", %m: memref<8xf32>"
STEPS = (
    "%c0 = arith.constant 0 : index;%c1 = arith.constant 1 : index;%c8 = arith.constant 8 : index;"
)
ROW_OF_ALL = "%s = tensor.extract_slice %all[%j, 0] [1, 8] [1, 1] : !all to !row;"
ACCUMULATE = "%f = linalg.matvec ins(%w, %in : !all, !row) outs(%s : !row) -> !row;"
# Each program, with the reason of its finding and whether its fix is safe.
CASES = {
    "argument": (function(fill("%f", "%in") + put("%r", "%f")), "wrong-destination", True),
    "run-time size": (
        function(
            "%e = bufferization.alloc_tensor(%n) : tensor<?xf32>;" + fill("%f", "%e", "tensor<?xf32>")
            + "%r = tensor.insert_slice %f into %all[%i, 0] [1, %n] [1, 1] : tensor<?xf32> into !all",
            ", %n: index",
        ), "wrong-destination", True,
    ),
    "loop that fills it": (
        function(
            STEPS + "%e = bufferization.alloc_tensor() : !row;"
            "%f = scf.for %j = %c0 to %c8 step %c1 iter_args(%a = %e) -> !row {;"
            "%b = tensor.insert %x into %a[%j] : !row;scf.yield %b : !row;};" + put("%r", "%f")
        ), "wrong-destination", True,
    ),
    "offset from memory": (
        function(
            EMPTY + fill("%f", "%e") + "memref.store %i, %p[%i] : memref<?xindex>;"
            "%at = memref.load %p[%i] : memref<?xindex>;" + put("%r", "%f", at="%at"),
            ", %p: memref<?xindex>",
        ), "wrong-destination", True,
    ),
    "constant bias": (
        function("%s = arith.constant dense<1.0> : !row;" + ACCUMULATE + put("%r", "%f"), ", %w: !all"),
        "wrong-destination", True,
    ),
    "initial value in threads": (
        function(
            "%r = scf.forall (%j) in (8) shared_outs(%o = %all) -> !all {;" + ROW_OF_ALL + ACCUMULATE
            + "scf.forall.in_parallel {;tensor.parallel_insert_slice %f into %o[%j, 0] [1, 8] [1, 1] : !row into !all;};}",
            ", %w: !all",
        ), "wrong-destination", True,
    ),
    "initial value in a loop": (
        function(
            STEPS + "%r = scf.for %j = %c0 to %c8 step %c1 iter_args(%o = %all) -> !all {;" + ROW_OF_ALL
            + ACCUMULATE + put("%n", "%f", "%o", "%j") + "scf.yield %n : !all;}",
            ", %w: !all",
        ), "wrong-destination", False,
    ),
    "materialized in a tensor": (
        function(
            "%e = bufferization.alloc_tensor() : !row;" + fill("%f", "%e")
            + "%r = bufferization.materialize_in_destination %f in %in : (!row, !row) -> !row",
            result="!row",
        ), "wrong-destination", True,
    ),
    "materialized in a memref": (
        function(fill("%f", "%in") + materialize("restrict writable"), MEMREF, ""), "wrong-destination", True,
    ),
    "no promise": (function(EMPTY + exp("%f", "%in", "%e") + materialize("writable"), MEMREF, ""), "restrict", False),
    "reshaped fill": (
        function(
            "%e = tensor.empty() : tensor<2x4xf32>;" + fill("%b", "%e", "tensor<2x4xf32>")
            + "%f = tensor.collapse_shape %b [[0, 1]] : tensor<2x4xf32> into !row;" + put("%r", "%f")
        ), "reshape", True,
    ),
    "inserted on one path": (
        function(
            EMPTY + fill("%f", "%e") + "%r = scf.if %go -> !all {;" + put("%n", "%f")
            + "scf.yield %n : !all;} else {;scf.yield %all : !all;}",
            ", %go: i1",
        ), "conditional", True,
    ),
    "consumer's argument": (
        function(EMPTY + fill("%s", "%e") + ACCUMULATE + exp("%r", "%f", "%out"), ", %w: !all, %out: !row", "!row"),
        "consumer-output", True,
    ),
    "consumer's empty": (
        function(EMPTY + exp("%f", "%in", "%e") + "%d = tensor.empty() : !row;" + exp("%r", "%f", "%d"), result="!row"),
        "consumer-output", True,
    ),
    "consumer's slice": (
        function(
            EMPTY + exp("%f", "%in", "%e") + ROW_OF_ALL.replace("%j", "%i") + exp("%g", "%f", "%s") + put("%r", "%g")
        ), "consumer-output", True,
    ),
}  # fmt: skip


@pytest.mark.parametrize("version", [19, 22])
def test_each_fix_lowers_the_count_and_leaves_no_finding(version):
    options = {"target": f"mlir-{version}", "select": RULES}
    for name, (text, reason, safe) in CASES.items():
        (finding,) = (f for f in lint(text, **options) if "reason" in f.data)
        assert (finding.data["reason"], finding.fixes[0].safe) == (reason, safe), name
    before = [case[0] for case in CASES.values()]
    after = [fixed(text, unsafe=True, **options) for text in before]
    assert [lint(text, **options) for text in after] == [[]] * len(CASES)
    pairs = zip(CASES, costs(before, version), costs(after, version), strict=True)
    # A result that is a new tensor needs its one buffer.
    assert {name: new for name, old, new in pairs if new or not old} == {"consumer's empty": 1}


def test_a_shared_empty_is_split_and_then_eliminated():
    text = function(
        EMPTY
        + fill("%f", "%e")
        + exp("%g", "%in", "%e")
        + put("%h", "%f", at="0")
        + put("%r", "%g", "%h", "1")
    )
    old, new = costs([text, fixed(text, target="mlir-19", select=RULES)], 19)
    assert (old > 0, new) == (True, 0)


@pytest.mark.parametrize(
    "text",
    [
        function(fill("%f", "%in") + put("%h", "%f") + put("%r", "%f", "%h", "0")),
        function(EMPTY + fill("%f", "%e") + "%r = linalg.copy ins(%f : !row) outs(%in : !row) -> !row", result="!row"),
        function("%e = bufferization.alloc_tensor() {memory_space = 3} : !row;" + fill("%f", "%e") + put("%r", "%f")),
        function("%f = linalg.matvec ins(%all, %in : !all, !row) outs(%out : !row) -> !row;" + put("%r", "%f"), ", %out: !row"),
        function(EMPTY + exp("%f", "%in", "%e") + "%r = linalg.add ins(%f, %out : !row, !row) outs(%out : !row) -> !row", ", %out: !row", "!row"),
        function(EMPTY + exp("%f", "%in", "%e") + materialize("writable") + ";%r = bufferization.to_tensor %m restrict : memref<8xf32> to !row", MEMREF, "!row"),
    ],
)  # fmt: skip
def test_a_buffer_that_is_needed_is_not_reported(text):
    assert lint(text, target="mlir-22", select=RULES) == []


def test_an_elimination_that_saves_nothing_is_not_silent():
    product = "%f = linalg.matvec ins(%all, %in : !all, !row) outs(%e : !row) -> !row;"
    reads_its_destination = function(
        EMPTY + fill("%z", "%e") + product.replace("%e", "%z") + put("%r", "%f")
    )
    reads_it_at_once = function(EMPTY + product + put("%r", "%f"))
    texts = reads_its_destination, reads_it_at_once
    reasons = [[f.data["reason"] for f in lint(t, target="mlir-22", select=RULES)] for t in texts]
    assert reasons == [["later-read"], ["still-copied"]] and all(costs(texts, 22))


def test_ops_do_not_sink_past_a_name_of_their_own():
    mapped = "%f = linalg.map ins(%in : !row) outs(%out : !row) (%at: f32, %unused: f32) {;linalg.yield %at : f32;};"
    offset = "memref.store %i, %p[%i] : memref<?xindex>;%k = memref.load %p[%i] : memref<?xindex>;"
    text = function(mapped + offset + put("%r", "%f", at="%k"), ", %out: !row, %p: memref<?xindex>")
    assert [len(lint(t, select=RULES)) for t in (text, text.replace("%k", "%at"))] == [1, 0]


def driver(seeds):
    lines = [
        "func.func private @printMemrefI32(tensor<*xi32>)",
        "func.func @main() {",
        "%x = arith.constant 7 : i32",
        "%at = arith.constant 1 : index",
        "%log = memref.alloc() : memref<2xindex>",
        f"%whole = arith.constant dense<{list(range(100, 116))}> : {WHOLE}",
        *(f"%{n} = arith.constant dense<{[k, 2 * k, 3 * k, 5 * k]}> : {PART}" for n, k in (("a", 10), ("b", 3), ("c", 50))),
    ]  # fmt: skip
    types = f"({WHOLE}, {PART}, {PART}, {PART}, i32, index, memref<2xindex>) -> ({WHOLE}, i32)"
    for n in seeds:
        lines += (
            f"%r{n}, %p{n} = call @f{n}(%whole, %a, %b, %c, %x, %at, %log) : {types}",
            f"%u{n} = tensor.cast %r{n} : {WHOLE} to tensor<*xi32>",
            f"call @printMemrefI32(%u{n}) : (tensor<*xi32>) -> ()",
            f"vector.print %p{n} : i32",
        )
    return "\n".join([*lines, "return", "}"])


@pytest.mark.parametrize("version", [19, 22])
def test_generated_programs_get_cheaper_and_keep_their_results(version):
    seeds = range(version * 100, version * 100 + 25)
    before = [Program(seed).text for seed in seeds]
    after = [fixed(text, target=f"mlir-{version}", select=RULES) for text in before]
    counts = zip(before, after, costs(before, version), costs(after, version), strict=True)
    changes = [new - old for a, b, old, new in counts if a != b]
    assert len(changes) > 10 and max(changes) < 0

    def results(texts):
        return re.sub(r"base@ = \w+", "", mlir_runner("".join(texts) + driver(seeds)))

    assert results(after) == results(before)


@pytest.mark.parametrize(
    "source", ["util.unfoldable_constant dense<1.0> : !row", "util.global.load @table : !row"]
)
def test_inserting_a_tensor_that_comes_from_no_operand_is_no_fault(source):
    text = function(f"%row = {source};" + put("%r", "%row"))
    assert lint("util.global private @table : tensor<8xf32>\n" + text, select=RULES) == []


def test_a_loaded_global_is_not_said_to_lack_a_mark_that_it_cannot_have():
    text = function("%whole = util.global.load @table : !all;" + put("%r", "%in", "%whole"))
    (finding,) = lint("util.global private @table : tensor<8x8xf32>\n" + text, select="tensor-copy")
    assert "is read-only" in finding.message
