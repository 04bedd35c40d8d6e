"""Files as people save them, and the limits on what is read."""

import codecs
import json

import pytest

from mlir_analysis.syntax.scanner import MAX_NESTING
from mlir_analyzer.files import MAX_BYTES
from tests.support import ROOT, cli, fixed, reported

TEXT = (ROOT / "examples/row_tiles.mlir").read_text().replace("Computes", "Café: computes")
FORMS = {
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "cr": lambda text: text.replace("\n", "\r").encode(),
    "bom": lambda text: text.encode("utf-8-sig"),
    "powershell": lambda text: codecs.BOM_UTF16_LE + text.replace("\n", "\r\n").encode("utf-16-le"),
    "big-endian": lambda text: codecs.BOM_UTF16_BE + text.encode("utf-16-be"),
    "latin-1": lambda text: text.encode("latin-1"),
    "tabs": lambda text: text.replace("  ", "\t").encode(),
    "no final newline": lambda text: text.rstrip().encode(),
    "名前 é": lambda text: text.replace("@main", '@"名前😀"').encode(),
}


def test_each_form_gives_the_clean_result_and_survives_a_fix(tmp_path):
    for name, save in FORMS.items():
        (tmp_path / f"{name}.mlir").write_bytes(save(TEXT))
    (tmp_path / "empty.mlir").touch()
    findings = json.loads(cli("lint", tmp_path, "--format", "json").stdout)
    assert [(f["line"], f["code"]) for f in findings] == reported(TEXT) * len(FORMS)
    assert cli("lint", tmp_path, "--fix").returncode == 0
    for name, save in FORMS.items():
        assert (tmp_path / f"{name}.mlir").read_bytes() == save(fixed(TEXT)), name


def test_a_log_may_hold_messages_and_colour():
    dump = "func.func @f(%n: index) {\n  %m = memref.alloca(%n) : memref<?xi8>\n  return\n}\n"
    log = (
        "ninja: Entering directory `build'\n"
        "\x1b[1mf.mlir:1:1: \x1b[0;35mwarning: \x1b[0msomething {\nfunc.func @f(%n: index) {\n^\n"
        f"\x1b[0m// -----// IR Dump After CSE (cse) //----- //\n{dump}\n"
        'f.mlir:2:8: error: failed\n  %m = memref.alloca(%n) : memref<?xi8>\n       ^\nf.mlir:2:8: note: see current operation: \n"func.func"() ({\n'
        f"// -----// IR Dump After Broken Failed (broken) //----- //\n\x1b[32m{dump}\x1b[0mSegmentation fault\n"
    )
    assert reported(log) == [(7, "unbounded-alloca"), (18, "unbounded-alloca")]


def nested(depth):
    return (
        "func.func @f(%c: i1) {\n"
        + "scf.if %c {\n" * (depth - 1)
        + "scf.yield\n"
        + "}\n" * (depth - 1)
        + "return\n}\n"
    )


def test_nesting_works_up_to_its_limit():
    assert cli("lint", "-", text=nested(MAX_NESTING)).returncode == 0
    done = cli("opt", "-", "--pipeline", "cse,bufferize", text=nested(MAX_NESTING))
    assert (done.stderr, done.stdout.count("scf.if")) == ("", MAX_NESTING - 1)
    done = cli("lint", "-", text=nested(MAX_NESTING + 1))
    assert (done.returncode, "nest more than 1,000 deep" in done.stderr) == (2, True)


@pytest.mark.parametrize(
    ("head", "size", "cause"),
    [
        (b"ML\xefR\x0b", 5, "mlir-opt"),
        (b"// " * 999, MAX_BYTES + 1, "256 MiB"),
        (b"\x7fELF", 999, "binary"),
    ],
    ids=["bytecode", "huge", "binary"],
)
def test_what_is_not_read_is_refused_with_the_cause(tmp_path, head, size, cause):
    with open(tmp_path / "a.mlir", "wb") as stream:
        stream.write(head)
        stream.truncate(size)
    done = cli("lint", tmp_path)
    assert (done.returncode, cause in done.stderr) == (2, True)
