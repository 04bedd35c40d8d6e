"""Users' text can't give orders to a terminal or a CI runner, whichever command prints it."""

import io
import json
import re
import subprocess

import pytest

from mlir_analyzer.cli.main import main
from mlir_analyzer.cli.terminal import GuardedStream, harmless
from tests.support import COMMAND, mlir_opt

ORDER = re.compile(r"^\s*::|##\w*\[|\x1b|\r(?!\n)|\x9b", re.MULTILINE)
NAME = r'@"a\0A::error::x\0D ::error::y ##[error]z \1B[2J"'
UNDEFINED = f"func.func @f() {{\n  func.call {NAME}() : () -> ()\n  return\n}}\n"
VALID = f"func.func {NAME}(%n: index) {{\n  %m = memref.alloca(%n) : memref<?xi8>\n  return\n}}\n"
FAILING = f"func.func @main() {{\n%f = arith.constant false\ncf.assert %f, {NAME[1:]}\nreturn\n}}\n"
RAW = "func.func @f() {\nreturn // \x1b]0;title\x07 ##[error]x\n}\n"


@pytest.mark.parametrize(
    ("words", "text"),
    [
        ("lint", UNDEFINED),
        ("lint --format json", UNDEFINED),
        ("lint --format sarif", UNDEFINED),
        ("opt", UNDEFINED),
        ("opt", VALID),
        ("memory", VALID),
        ("run", FAILING),
        ("format --diff", RAW),
    ],
    ids=lambda each: each[:20],
)
def test_no_command_prints_an_order(tmp_path, capsys, words, text):
    (tmp_path / "a.mlir").write_text(text)
    main([*words.split(), str(tmp_path / "a.mlir")])
    printed = "".join(capsys.readouterr())
    assert re.search(r"error\\*\]", printed)
    assert not ORDER.search(printed)


def test_json_and_ir_keep_their_meaning(tmp_path, capsys):
    (tmp_path / "a.mlir").write_text(UNDEFINED)
    main(["lint", "--format", "json", str(tmp_path)])
    assert "##[error]z" in json.loads(capsys.readouterr().out)[0]["message"]
    (tmp_path / "a.mlir").write_text(VALID)
    main(["opt", str(tmp_path / "a.mlir")])
    assert mlir_opt(capsys.readouterr().out) == mlir_opt(VALID)


def test_our_own_colours_and_annotations_pass(tmp_path, capsys):
    (tmp_path / "a.mlir").write_text(UNDEFINED)
    main(["lint", "--color", "always", str(tmp_path)])
    assert capsys.readouterr().out.startswith("\x1b[1;31merror")
    main(["lint", "--format", "github", str(tmp_path)])
    assert [line[:8] for line in capsys.readouterr().out.splitlines()] == ["::error "]


def test_an_order_is_seen_however_the_writes_cut_it():
    text = "a::b\n \t::error::x\n: :\n###vso[task]y ##teamcity[z] #[fine]\n::"
    for size in range(1, 12):
        guarded = GuardedStream(out := io.StringIO())
        for at in range(0, len(text), size):
            guarded.write(text[at : at + size])
        assert out.getvalue() == harmless(text)
    assert harmless(text).startswith("a::b\n") and not ORDER.search(harmless(text))


def test_a_patch_in_a_file_is_exact(tmp_path):
    (tmp_path / "a.mlir").write_text(RAW)
    with open(tmp_path / "patch", "wb") as patch:
        subprocess.run([*COMMAND, "format", "--diff", "a.mlir"], cwd=tmp_path, stdout=patch)
    subprocess.run(["git", "apply", "-p0", "patch"], cwd=tmp_path, check=True)
    assert (tmp_path / "a.mlir").read_text() == RAW.replace("return", "  return")
