"""A log as people save it gives the same findings as a clean one, or says why not."""

import gzip
import subprocess

import pytest

from tests.blame.helpers import STATED, TAIL, TILED, analyzer, line_of, log
from tests.support import COMMAND, cli, document, run_tool

PASSES = (
    "--pass-pipeline=builtin.module(func.func(cse,scf-for-loop-peeling),symbol-dce,canonicalize)"
)


@pytest.fixture(scope="module")
def dumps():
    return run_tool("mlir-opt-22", PASSES, "--mlir-print-ir-after-all", text=TILED).stderr


def findings(path):
    done = analyzer("blame", path, "--select", "hidden-alloca-bound", "--format", "json")
    assert done.err == ""
    return done.json


def prefixed(prefix):
    def save(text):
        lines = (prefix(number) + line for number, line in enumerate(text.split("\n")))
        return "\n".join(line.rstrip() for line in lines).encode()

    return save


SAVED = {
    "github": prefixed(lambda n: f"2026-03-04T05:06:{n % 60:02}.{n:07}Z "),
    "gh run view": prefixed(lambda n: f"build\tRun tests\t2026-03-04T05:06:07.{n}Z "),
    "ctest": prefixed(lambda n: "17: "),
    "ctest in CI": prefixed(lambda n: f"2026-03-04T05:06:07.{n}Z 17: "),
    "jenkins": prefixed(lambda n: f"[05:06:{n % 60:02}] "),
    "docker": prefixed(lambda n: f"#12 {n * 0.37:6.2f} "),
    "lit": prefixed(lambda n: "# | "),
    "colours": prefixed(lambda n: "\x1b[0m"),
    "a web page": lambda text: text.replace("  ", "\xa0\xa0").encode(),
    "only no-break spaces": lambda text: text.replace(" ", "\xa0").encode(),
    "CR": lambda text: text.replace("\n", "\r").encode(),
    "CRLF": lambda text: text.replace("\n", "\r\n").encode(),
    "BOM": lambda text: text.encode("utf-8-sig"),
    "PowerShell": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "gzip": lambda text: gzip.compress(text.encode()),
    "gzip of CR": lambda text: gzip.compress(text.replace("\n", "\r").encode()),
}


@pytest.mark.parametrize("form", SAVED)
def test_a_saved_log_reads_as_the_clean_one(dumps, tmp_path, form):
    (tmp_path / "clean.log").write_text(dumps)
    (tmp_path / "saved.log").write_bytes(SAVED[form](dumps))
    (expected,) = findings(tmp_path / "clean.log")
    assert expected["appears_after"] == "SCFForLoopPeeling"
    assert findings(tmp_path / "saved.log") == [expected]


@pytest.mark.parametrize(
    "said", ["a.mlir:3:4: error: no room", "LLVM ERROR: no room", "UNREACHABLE executed at a.cpp:3"]
)
def test_an_error_with_no_break_spaces_is_reported(dumps, tmp_path, said):
    (tmp_path / "a.log").write_text(dumps + said.replace(" ", "\xa0") + "\n")
    found = analyzer("blame", tmp_path / "a.log", "--format", "json").json
    (error,) = (each for each in found if each["code"] == "compiler-error")
    assert said.split(": ")[-1] in error["message"]


def test_lint_reads_a_log_with_no_break_spaces(dumps):
    def seen(text):
        opened = document(text)
        return [(each.code, each.span) for each in opened.findings()]

    assert seen(dumps.replace(" ", "\xa0")) == seen(dumps) != []


def test_lines_of_another_test_are_passed_over(dumps, tmp_path):
    lines = [f"17: {line}\n" + "18: }\n" * (n % 5 == 4) for n, line in enumerate(dumps.split("\n"))]
    (tmp_path / "a.log").write_text("".join(lines))
    assert [each["appears_after"] for each in findings(tmp_path / "a.log")] == ["SCFForLoopPeeling"]


def test_gzip_on_standard_input(dumps):

    done = subprocess.run(
        [*COMMAND, "blame", "-"], input=gzip.compress(dumps.encode()), capture_output=True
    )
    assert (done.returncode, b"appears after SCFForLoopPeeling" in done.stdout) == (1, True)


@pytest.mark.parametrize(
    "flags",
    [
        [],
        ["--mlir-pretty-debuginfo"],
        ["--mlir-print-op-generic"],
        ["--mlir-print-ir-module-scope", "--mlir-disable-threading"],
    ],
)
def test_locations_lead_to_the_source_line(tmp_path, flags):
    source = tmp_path / "my kernel.mlir"
    called = 'memref<?xf32> loc(callsite("a.py":7:2 at callsite("g"("b.py":3:4) at "c.py":5:6)))\n'
    source.write_text(TILED.replace("memref<?xf32>) -> ()\n", "memref<?xf32>) -> ()" + called[13:]))
    printing = ["--mlir-print-ir-after-all", "--mlir-print-debuginfo", *flags]
    (tmp_path / "a.log").write_text(run_tool("mlir-opt-22", source, PASSES, *printing).stderr)
    (found,) = findings(tmp_path / "a.log")
    assert (found["code"], found["appears_after"]) == ("hidden-alloca-bound", "SCFForLoopPeeling")
    assert found["source"] == {"file": str(source), "line": line_of(TILED, "alloca"), "column": 10}


def test_a_folder_of_dumps(tmp_path):
    flags = "--mlir-print-ir-after-all", f"--mlir-print-ir-tree-dir={tmp_path / 'dumps'}"
    assert run_tool("mlir-opt-22", PASSES, *flags, text=TILED).returncode == 0
    (found,) = findings(tmp_path / "dumps")
    assert found["appears_after"] == "SCFForLoopPeeling"
    with open(found["file"]) as dump:
        assert "memref.alloca" in dump.readlines()[found["line"] - 1]
    steps = analyzer("blame", tmp_path / "dumps", "--steps", "--function=f", "--format=json").json
    assert [step["name"] for step in steps] == [
        "CSE",
        "SCFForLoopPeeling",
        "SymbolDCE",
        "Canonicalizer",
    ]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "no 'IR Dump' headers"),
        (gzip.compress(log(("Cse", TAIL)).encode())[:-20], "damaged gzip"),
        (b"\x28\xb5\x2f\xfd....", "zstd"),
        (log(("Cse", "define void @f() {")).encode(), "could not be read"),
        (log(("Cse", TAIL[:-30])).encode(), "cut short"),
        (
            log(
                ("Cse", "".join(f"{n:x}z| {row}\n" for n, row in enumerate(TAIL.split("\n"))))
            ).encode(),
            "holds no op",
        ),
    ],
)
def test_what_cannot_be_read_is_refused_with_its_cause(tmp_path, content, cause):
    (tmp_path / "a.log").write_bytes(content)
    done = analyzer("blame", tmp_path / "a.log")
    assert (done.status, done.out, cause in done.err) == (2, "", True)


def test_an_empty_folder_is_refused(tmp_path):
    assert cli("blame", tmp_path).returncode == 2


def test_a_dump_that_is_cut_short_is_not_counted(tmp_path):
    (tmp_path / "a.log").write_text(log(("Tile", STATED), ("Peel", TAIL[:-30])))
    done = analyzer("blame", tmp_path / "a.log")
    assert done.out == "0 findings in 1 dump; 1 more could not be read.\n"
    assert (done.status, "cut short" in done.err) == (2, True)


def test_lint_refuses_the_logs_that_only_blame_reads(dumps, tmp_path):
    pretty = "--mlir-print-ir-after-all", "--mlir-print-debuginfo", "--mlir-pretty-debuginfo"
    for content, cause in (
        (SAVED["ctest"](dumps), "a prefix"),
        (run_tool("mlir-opt-22", PASSES, *pretty, text=TILED).stderr.encode(), "pretty-debuginfo"),
    ):
        (tmp_path / "a.log").write_bytes(content)
        done = cli("lint", tmp_path / "a.log")
        assert (done.returncode, cause in done.stderr) == (2, True)
