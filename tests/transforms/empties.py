"""Small programs in which an empty tensor may or may not be eliminated."""

PART, WHOLE = "tensor<4xf32>", "tensor<32xf32>"
EMPTY = f"%e = tensor.empty() : {PART}"


def fill(name="%f", into="%e"):
    return f"{name} = linalg.fill ins(%x : f32) outs({into} : {PART}) -> {PART}"


def insert(value="%f", at="%at", name="%r", into="%t"):
    return f"{name} = tensor.insert_slice {value} into {into}[{at}] [4] [1] : {PART} into {WHOLE}"


def function(*statements, name="f"):
    arguments = (
        f"%t: {WHOLE}, %u: {PART}, %i: index, %n: index, %x: f32, %b: i1, %m: memref<8xindex>"
    )
    body = "".join(f"  {line}\n" for statement in statements for line in statement.split("\n"))
    return f"func.func @{name}({arguments}) -> {WHOLE} {{\n{body}  return %r : {WHOLE}\n}}\n"


def late(*statements):
    return function(EMPTY, fill(), *statements, insert())


def guarded(*statements):
    inner = "\n".join([*statements, insert(name="%g")])
    branches = f"{{\n{inner}\nscf.yield %g : {WHOLE}\n}} else {{\nscf.yield %t : {WHOLE}\n}}"
    return function(EMPTY, fill(), f"%r = scf.if %b -> {WHOLE} {branches}")


def _loop(step, *body):
    head = f"%l = scf.for %k = %i to %n step {step} iter_args(%a = %e) -> {PART} {{"
    return "\n".join([head, *body, f"scf.yield %y : {PART}", "}"])


def _counted(step):
    return (
        f"%s = arith.constant {step} : index\n"
        "%at = scf.for %k = %i to %n step %s iter_args(%a = %i) -> index {\nscf.yield %k : index\n}"
    )


def _nested(between, at):
    """The outer empty gains an earlier use when the inner one becomes a slice of it."""
    return function(
        EMPTY,
        "%small = tensor.empty() : tensor<2xf32>",
        "%half = linalg.fill ins(%x : f32) outs(%small : tensor<2xf32>) -> tensor<2xf32>",
        between,
        f"%f = tensor.insert_slice %half into %e[1] [2] [1] : tensor<2xf32> into {PART}",
        insert(at=at),
    )


ALL = {"mlir-19", "mlir-22", "iree-3"}
# Each program, and the toolchains on which op order keeps its empty.
PROGRAMS = {
    "in_order": (function(EMPTY, "%at = arith.addi %i, %n : index", fill(), insert()), set()),
    "late_sum": (late("%at = arith.addi %i, %n : index"), {"mlir-19"}),
    "late_load": (late("%at = memref.load %m[%i] : memref<8xindex>"), ALL),
    "late_division": (late("%at = arith.divsi %i, %n : index"), ALL),
    "late_remainder": (late("%at = arith.remsi %i, %n : index"), {"mlir-19", "iree-3"}),
    "late_division_by_constant": (
        late("%s = arith.constant 3 : index", "%at = arith.divui %i, %s : index"),
        {"mlir-19"},
    ),
    "late_unit_loop": (late(_counted(1)), {"mlir-19"}),
    "late_strided_loop": (late(_counted(3)), ALL),
    "offset_from_contents": (
        late(
            f"%v = tensor.extract %f[%i] : {PART}",
            "%w = arith.fptosi %v : f32 to i32",
            "%at = arith.index_cast %w : i32 to index",
        ),
        ALL,
    ),
    "offset_under_guard": (guarded("%at = arith.addi %i, %n : index"), {"mlir-19", "mlir-22"}),
    "insert_under_guard": (guarded().replace("%at", "%i"), set()),
    "through_loop": (function(EMPTY, _loop("%n", fill("%y", "%a")), insert("%l", "%i")), set()),
    "made_in_branch": (
        function(
            f"%p = scf.if %b -> {PART} {{",
            EMPTY,
            fill(),
            f"scf.yield %f : {PART}",
            f"}} else {{\nscf.yield %u : {PART}\n}}",
            insert("%p", "%i"),
        ),
        set(),
    ),
    "offset_after_branch": (
        function(
            f"%p = scf.if %b -> {PART} {{",
            EMPTY,
            fill(),
            f"scf.yield %f : {PART}",
            f"}} else {{\nscf.yield %u : {PART}\n}}",
            "%at = arith.addi %i, %n : index",
            insert("%p"),
        ),
        ALL,
    ),
    "nested_in_order": (_nested("", "%i"), set()),
    "nested_offset_between": (_nested("%at = arith.addi %i, %n : index", "%at"), {"mlir-19"}),
    "through_select": (
        function(EMPTY, fill(), f"%p = arith.select %b, %f, %u : {PART}", insert("%p", "%i")),
        set(),
    ),
    "inserted_twice": (
        function(EMPTY, fill(), insert(at="0", name="%q"), insert(at="8", into="%q")),
        set(),
    ),
    "shared_by_two": (
        function(
            EMPTY, fill(), insert(at="0", name="%q"), fill("%h"), insert("%h", "8", into="%q")
        ),
        set(),
    ),
    "through_insert": (
        function(EMPTY, f"%f = tensor.insert %x into %e[%i] : {PART}", insert(at="%n")),
        set(),
    ),
    "behind_slice": (
        function(
            "%big = tensor.empty() : tensor<6xf32>",
            f"%e = tensor.extract_slice %big[1] [4] [1] : tensor<6xf32> to {PART}",
            fill(),
            insert(at="%i"),
        ),
        set(),
    ),
}
# IREE rejects this loop outright.
LOOP_SWAPS_BUFFER = function(EMPTY, _loop("%n", fill("%y", "%u")), insert("%l", "%i"))
