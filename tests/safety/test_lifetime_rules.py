import re

import pytest

from tests.safety.cases import expected, findings, program, warnings, with_callees
from tests.safety.lifetime_cases import CASES, HELPERS
from tests.support import document, mlir_opt


@pytest.mark.parametrize("name", CASES)
def test_case(name):
    text = with_callees(CASES[name], HELPERS)
    assert warnings(text) == expected(text)


def test_mlir_opt_accepts_the_cases():
    functions = (program(body, name=f"f{n}") for n, body in enumerate(CASES.values()))
    mlir_opt(program("", HELPERS) + "".join(functions))


def evidence(name):
    text = with_callees(CASES[name], HELPERS)
    _, finding = findings(text)[0]
    return finding.message, [(text[slice(*r.span)].split()[0], r.message) for r in finding.related]


def test_a_use_shows_the_allocation_and_the_free():
    assert evidence("use through a reshape") == (
        "`memref.store` uses `%a`, through `%grid`, after it is freed",
        [("%a", "`%a` is allocated here"), ("memref.dealloc", "it is freed here")],
    )


def test_a_fault_on_some_arguments_names_them():
    message, _ = evidence("comparisons that overlap")
    assert message == "`memref.dealloc` frees `%a` a second time, when `%n` is 50"


def test_a_leak_shows_the_path_that_skips_the_free():
    assert evidence("an early return") == (
        "`%a` is not freed on every path",
        [
            ("cf.cond_br", "here `%u` is true"),
            ("return", "nothing has freed it when this ends"),
            ("memref.dealloc", "it doesn't reach this free"),
        ],
    )


def test_returning_a_freed_buffer_is_a_use():
    text = """func.func @f(%a: memref<2xi8>) -> memref<2xi8> {
      memref.dealloc %a : memref<2xi8>
      return %a : memref<2xi8>
    }"""
    assert warnings(text) == [(3, "use-after-free")]


def test_a_test_of_a_deallocation_pass_has_no_leaks():
    text = program(CASES["the old buffers are dropped"])
    assert warnings(text) != []
    assert warnings(f"// RUN: mlir-opt %s --buffer-deallocation-pipeline\n{text}") == []


def test_what_the_real_deallocation_pass_makes_is_healthy():
    kinds = "each iteration replaces the buffer", "two buffers swap", "block arguments"
    bodies = (re.sub(r"(?m)^ *free .*\n", "", CASES[k]) for k in kinds)
    text = "".join(program(body, name=f"f{n}") for n, body in enumerate(bodies))
    for flag in "--ownership-based-buffer-deallocation", "--buffer-deallocation-pipeline":
        freed = mlir_opt(text, flag)
        assert "dealloc" in freed and warnings(freed) == []


def test_an_edit_to_a_callee_reaches_its_callers():
    opened = document(with_callees(CASES["a callee frees"], HELPERS))
    assert {f.code for f in opened.findings()} == {"use-after-free", "double-free"}
    opened.replace_text(opened.text.replace("memref.dealloc %b : memref<8xi32>", ""))
    assert opened.findings() == []


def test_many_unknown_flags_hide_no_plain_fault():
    flags = "".join(f"%u{n} = unknown : i1\n" for n in range(16))
    writes = "".join(f"scf.if %u{n % 16} {{\nwrite %given\n}}\n" for n in range(32))
    text = program(flags + writes + "free %given\nwrite %given // use-after-free")
    assert warnings(text) == expected(text)


def test_buffers_that_plainly_live_across_blocks_use_up_no_work():
    lives = "".join(
        f"%a{n} = new\ncf.br ^b{n}\n^b{n}:\nwrite %a{n}\nfree %a{n}\n" for n in range(200)
    )
    text = program(lives + "%last = new // memory-leak")
    assert warnings(text) == expected(text)
