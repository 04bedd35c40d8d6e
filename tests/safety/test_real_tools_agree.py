"""Seeded random programs, judged by valgrind and by mlir-opt's runtime verification."""

import os
import random
import re
import subprocess
from itertools import count

from tests.safety.cases import expand, program, warnings
from tests.safety.native import build, valgrind
from tests.support import mlir_opt

SCALE = int(os.environ.get("MLIR_ANALYZER_FUZZ_SEEDS", 0)) // 100 + 1
HELPERS = """
func.func private @hide(i1) -> i1
func.func private @drop_if(%b: M, %really: i1) {
  scf.if %really {
    free %b
  }
  return
}
func.func private @either(%a: M, %b: M, %first: i1) -> M {
  %r = arith.select %first, %a, %b : M
  return %r : M
}
"""


class Lifetimes:
    """Code that allocates, uses and frees at random. `%hidden` is `%c` or its opposite."""

    def __init__(self, seed):
        self.rng, self.serial, self.lines = random.Random(seed), count(), []
        self.hides = seed % 4 == 0
        self.lines += [
            "%not = arith.xori %c, %true : i1",
            "%both = arith.andi %c, %d : i1",
            "%few = arith.cmpi slt, %n, %c2 : index",
            f"%hidden = func.call @hide({self.rng.choice(['%c', '%not'])}) : (i1) -> i1",
        ]
        self.block([], ["%c", "%not", "%d", "%both", "%few"], 0, self.rng.randint(3, 6))

    def name(self):
        return f"%b{next(self.serial)}"

    def block(self, buffers, flags, depth, length=None):
        buffers = list(buffers)
        for _ in range(length or self.rng.randint(1, 2)):
            self.statement(buffers, flags, depth)
        return buffers

    def statement(self, buffers, flags, depth):
        rng, add, new = self.rng, self.lines.append, self.name()
        kinds = "new use use free free view select call" + " if if for while" * (depth < 2)
        kind = rng.choice(kinds.split()) if buffers else "new"
        a, b = (rng.choice(buffers or [None]) for _ in "ab")
        flag = rng.choice(flags)
        if kind == "if" and self.hides and not depth:
            flag, flags = "%hidden", ["%d"]  # Tests of `%c` inside would be dead code.
        if kind == "use":
            return add(f"{rng.choice(['read', 'write'])} {a}")
        if kind == "free":
            return add(
                rng.choice([f"free {a}", f"func.call @drop_if({a}, {flag}) : (M, i1) -> ()"])
            )
        if kind == "new":
            add(f"{new} = new")
            add(f"memref.prefetch {new}[%c0], read, locality<0>, data : M")  # Else it may be dead.
        elif kind == "view":
            add(f"{new} = memref.subview {a}[0] [8] [1] : M to M")
        elif kind == "select":
            add(f"{new} = arith.select {flag}, {a}, {b} : M")
        elif kind == "call":
            add(f"{new} = func.call @either({a}, {b}, {flag}) : (M, M, i1) -> M")
        elif kind == "if":
            for head in f"{new} = scf.if {flag} -> M {{", "} else {":
                add(head)
                add(f"scf.yield {rng.choice(self.block(buffers, flags, depth + 1))} : M")
            add("}")
        else:
            self.loop(kind, new, a, buffers, flags, depth)
        buffers.append(new)

    def loop(self, kind, result, first, buffers, flags, depth):
        add, trips = self.lines.append, self.rng.choice(["%c1", "%c2", "%c9", "%n"])
        i, j, old, carried, test = (self.name() for _ in range(5))
        if kind == "for":
            add(f"{result} = for {i} to {trips} iter_args({carried} = {first}) -> M {{")
        else:
            add(
                f"{result}x, {result} = scf.while ({j} = %c0, {old} = {first}) : (index, M) -> (index, M) {{"
            )
            add(f"{test}go = arith.cmpi slt, {j}, {trips} : index")
            add(f"scf.condition({test}go) {j}, {old} : index, M")
            add(f"}} do {{ ^bb0({i}: index, {carried}: M):")
        add(f"{test} = arith.cmpi eq, {i}, %c1 : index")
        last = self.rng.choice(self.block([*buffers, carried], [*flags, test], depth + 1)[-3:])
        add(f"{test}next = arith.addi {i}, %c1 : index")
        add(
            f"scf.yield {last} : M" if kind == "for" else f"scf.yield {test}next, {last} : index, M"
        )
        add("}")


RULE_OF_ERROR = {
    "InvalidRead": "use-after-free",
    "InvalidWrite": "use-after-free",
    "InvalidFree": "double-free",
    "UninitCondition": "uninitialized-read",
}


def by_function(text, found):
    """The rules that each function is warned of."""
    starts = {
        n: m[1]
        for n, row in enumerate(text.split("\n"), 1)
        if (m := re.search(r"func\.func @(f\d+)", row))
    }
    return {(starts[max(n for n in starts if n <= line)], rule) for line, rule in found}


def test_valgrind_sees_each_lifetime_fault_that_we_report(tmp_path):
    programs = {f"f{seed}": Lifetimes(seed) for seed in range(40 * SCALE)}
    signature = "%c: i1, %d: i1, %n: index"
    text = expand(HELPERS)
    text += "".join(
        program("\n".join(p.lines), "", name, signature) for name, p in programs.items()
    )
    driver = "_Bool hide(_Bool flag) { return flag; }\n"
    driver += "".join(f"void {name}(_Bool, _Bool, int64_t);\n" for name in programs)
    calls = "".join(f"{name}(i & 1, i >> 1 & 1, sizes[i / 4]);" for name in programs)
    driver += f"int main() {{ int sizes[] = {{0, 1, 2, 3, 4}}; for (int i = 0; i < 20; i++) {{ {calls} }} }}"
    errors = valgrind(build(tmp_path, text, driver), "--leak-check=full", "--show-leak-kinds=all")
    real = {
        (line, RULE_OF_ERROR.get(kind, "memory-leak"))
        for kind, name, line in errors
        if name in programs
    }
    ours = set(warnings(text))
    # Valgrind takes what a freed buffer holds to be defined.
    assert {
        (line, rule) for line, rule in ours - real if (line, "use-after-free") not in real
    } == set()
    assert len({rule for _, rule in ours}) == 4

    faulty = {pair for pair in by_function(text, real) if pair[1].endswith("-free")}
    plain = {pair for pair in faulty if not programs[pair[0]].hides}
    assert len(plain) > 10 and len(plain - by_function(text, ours)) <= len(plain) // 20

    as_blocks = mlir_opt(text, "--convert-scf-to-cf")
    in_blocks = {
        pair for pair in by_function(as_blocks, warnings(as_blocks)) if pair[1].endswith("-free")
    }
    assert in_blocks <= faulty and len(plain - in_blocks) <= len(plain) // 20


def subscript(rng, counters):
    terms = [f"{name} * {rng.choice([1, 1, 2, 3, -1])}" for name in counters if rng.random() < 0.8]
    total = " + ".join([*terms, str(rng.randint(0, 4))])
    return rng.choice(
        [total, total, f"({total}) floordiv 2", f"({total}) mod {rng.randint(2, 11)}"]
    )


def index_line(name, expression, counters):
    dims, operands = ", ".join(counters), ", ".join(f"%{counter}" for counter in counters)
    return f"{name} = affine.apply affine_map<({dims}) -> ({expression})>({operands})"


def nest(seed):
    rng = random.Random(seed)
    access = rng.choice(
        [
            "read %a[%at]",
            f"%s = memref.subview %a[%at] [{(n := rng.randint(1, 3))}] [1] : M to memref<{n}xi32, strided<[1], offset: ?>>",
        ]
    )
    return f"""
    %a = memref.alloca() : M
    fill %a
    scf.for %i = %c{rng.randint(0, 1)} to %c{rng.choice([3, 4, 7, 9])} step %c{rng.randint(1, 3)} {{
      scf.for %j = %c0 to {rng.choice(["%c1", "%c3", "%i"])} step %c{rng.randint(1, 2)} {{
        {index_line("%at", subscript(rng, "ij"), "ij")}
        {index_line("%key", subscript(rng, "ij"), "ij")}
        %go = arith.cmpi {rng.choice(["slt", "ule", "ne", "sge"])}, {rng.choice(["%at", "%key"])}, %c{rng.choice([4, 7, 8, 9])} : index
        scf.if %go {{
          {access}
        }}
      }}
    }}"""


def test_runtime_verification_fails_exactly_where_we_report_out_of_bounds(tmp_path):
    names = [f"f{seed}" for seed in range(60 * SCALE)]
    text = "".join(program(nest(seed), "", name, "") for seed, name in enumerate(names))
    driver = "#include <setjmp.h>\n#include <stdio.h>\nstatic jmp_buf back;\n"
    driver += "void abort(void) { longjmp(back, 1); }\n" + "".join(
        f"void {name}(void);" for name in names
    )
    calls = "".join(f'if (setjmp(back)) puts("failed {name}"); else {name}();' for name in names)
    built = build(
        tmp_path, text, f"{driver} int main() {{ {calls} }}", "--generate-runtime-verification"
    )
    printed = subprocess.run([built], capture_output=True, text=True, check=True).stdout
    failed = {(name, "out-of-bounds") for name in re.findall(r"failed (f\d+)", printed)}
    assert by_function(text, warnings(text)) == failed
    assert len(names) // 10 < len(failed) < len(names) * 4 // 5


def iteration(seed):
    rng = random.Random(seed)
    return f"""
      {index_line("%from", f"12 + {subscript(rng, 'i')}", "i")}
      {index_line("%to", f"12 + {subscript(rng, 'i')}", "i")}
      %go = arith.cmpi {rng.choice(["ne", "slt", "sge"])}, %i, %c{rng.choice([1, 2, 4])} : index
      scf.if %go {{
        %old = memref.load {rng.choice(["%a", "%b"])}[%from] : memref<32xindex>
        %sum = arith.addi %old, %i : index
        memref.store %sum, %a[%to] : memref<32xindex>
      }}"""


def test_helgrind_sees_a_race_exactly_where_we_report_one(tmp_path):
    names = [f"f{seed}" for seed in range(30 * SCALE)]
    signature = "%a: memref<32xindex>, %b: memref<32xindex>"
    loops = (f"parallel %i to %c4 {{{iteration(seed)}\n}}" for seed in range(len(names)))
    text = "".join(
        program(loop, "", name, signature) for loop, name in zip(loops, names, strict=True)
    )
    # Each iteration becomes a call, on a thread of its own.
    bodies = (
        program(iteration(seed), "", name, f"{signature}, %i: index")
        for seed, name in enumerate(names)
    )
    driver = "#include <pthread.h>\n#define BUFFER(p) p, p, 0L, 32L, 1L\n"
    driver += "".join(f"void {name}();" for name in names)
    driver += f"""
    static void (*bodies[])() = {{{", ".join(names)}}};
    static int64_t a[{len(names)}][32], b[32];
    static void *iterate(void *i) {{
      for (int n = 0; n < {len(names)}; n++) bodies[n](BUFFER(a[n]), BUFFER(b), (int64_t)i);
      return 0;
    }}
    int main() {{
      pthread_t threads[4];
      for (long i = 0; i < 4; i++) pthread_create(threads + i, 0, iterate, (void *)i);
      for (long i = 0; i < 4; i++) pthread_join(threads[i], 0);
    }}"""
    errors = valgrind(build(tmp_path, "".join(bodies), driver), "--tool=helgrind")
    racing = {
        (name, "parallel-race") for kind, name, _ in errors if kind == "Race" and name in names
    }
    assert by_function(text, warnings(text)) == racing
    assert len(names) // 5 < len(racing) < len(names) * 4 // 5
