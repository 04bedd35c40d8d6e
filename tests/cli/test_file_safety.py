"""Which files are found, which are refused, and what a write may not lose."""

import gzip
import os
import random
import signal
import subprocess
import sys

import pytest

from mlir_analysis.errors import UserError
from mlir_analyzer.cli import ignoring
from mlir_analyzer.cli.discovery import Discovery
from mlir_analyzer.cli.main import main
from mlir_analyzer.configuration import Configurations
from mlir_analyzer.files import read_file

CROOKED = "func.func @f() {\nreturn\n}\n"
FOLDERS = ["", "a/", "a/b/", "a/b/a/", "gen/", "a/gen/", "x.mlir/"]
PATTERNS = [
    *[
        r"*",
        r"**",
        r"*/",
        r"*.mlir",
        r"a",
        r"a/",
        r"/a",
        r"a/b",
        r"a/*",
        r"a/**",
        r"**/gen",
        r"gen/",
        r"a/**/k.mlir",
        r"/k.mlir",
        r"?.mlir",
        r"x.mlir/",
    ],
    *[
        r"[k-m]*",
        r"[^k]*",
        r"[[:digit:]]*",
        r"\#1.mlir",
        r"#1.mlir",
        r"*/k.mlir",
        r"**/",
        r"a/*/",
        r"a**",
    ],
    "gen  ",
]


def git(folder, *words):
    command = ["git", "-c", "core.excludesFile=", *words]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, check=True).stdout


def discovered(folder):
    names = Discovery(Configurations(), pytest.fail).files([str(folder)])
    return sorted(os.path.relpath(name, folder) for name in names)


@pytest.fixture
def repository(tmp_path):
    git(tmp_path, "init")
    for folder in FOLDERS:
        (tmp_path / folder).mkdir(parents=True, exist_ok=True)
        for name in "k.mlir", "#1.mlir", "7z.mlir":
            (tmp_path / folder / name).touch()
    return tmp_path


@pytest.mark.parametrize("has_git", [True, False])
def test_discovery_agrees_with_git(repository, monkeypatch, has_git):
    if not has_git:
        monkeypatch.setattr(ignoring, "_ask_git", lambda folder: None)
    rng = random.Random(has_git)
    for trial in range(int(os.environ.get("MLIR_ANALYZER_FUZZ_SEEDS", 40))):
        for folder in "", "a":
            lines = [rng.choice(["", "!"]) + each for each in rng.sample(PATTERNS, 4)]
            lines = lines if trial else ["*", "!*/", "!*.mlir"]
            (repository / folder / ".gitignore").write_text("\n".join(lines))
        seen = git(repository, "ls-files", "--others", "--exclude-standard", "*.mlir").split()
        assert discovered(repository) == sorted(seen), trial


def test_tracked_files_and_inner_repositories_are_not_ignored(repository):
    (repository / ".gitignore").write_text("*.mlir\n")
    (repository / ".git/info/exclude").write_text("/gen\n")
    git(repository, "add", "--force", "a/k.mlir", "gen/7z.mlir")
    git(repository / "a/b/a", "init")
    inner = ["b/a/#1.mlir", "b/a/7z.mlir", "b/a/k.mlir"]
    assert discovered(repository / "a") == [*inner, "k.mlir"]
    assert discovered(repository / "gen") == ["7z.mlir"]


def test_a_search_that_finds_nothing_says_so(repository, capsys):
    (repository / ".gitignore").write_text("*.mlir\n")
    assert main(["lint", str(repository)]) == 0
    assert "ignored or excluded" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.mlir.gz", gzip.compress(CROOKED.encode())),
        ("a.py", b"def f():\n    return {1}\n"),
        ("b.py", b'import os\nIR = """\n' + CROOKED.encode() + b'"""\n'),
        ("c.py", b"sys.exit(main({\n    1,\n}))\n"),
        ("Makefile", b"%.o: %.c\n\tcc -c $<\n"),
        ("a.ll", b"define i32 @f(i32 %a) {\n    %b = add i32 %a, 1\n    ret i32 %b\n}\n"),
        ("a.md", b"# Notes\n\n```\n" + CROOKED.encode() + b"```\n"),
        ("d.py", b"# CHECK: // -----// IR Dump After A (a) //----- //\n" + CROOKED.encode()),
        ("a.sv", b"  // Only a comment.\n"),
        ("a.h", b"// Only a comment.\n  int x;\n"),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_format_refuses_what_is_not_mlir(tmp_path, capsys, name, content):
    (tmp_path / name).write_bytes(content)
    assert main(["format", str(tmp_path / name)]) == 2
    assert (tmp_path / name).read_bytes() == content
    assert ("gzip" if name.endswith("gz") else "not MLIR") in capsys.readouterr().err


@pytest.mark.parametrize(
    "head",
    ["", "#m = affine_map<(i) -> (i)>\n", "starting\n// -----// IR Dump After A (a) //----- //\n"],
)
def test_mlir_under_another_suffix_is_formatted(tmp_path, head):
    (tmp_path / "a.txt").write_text(head + CROOKED)
    assert main(["format", str(tmp_path / "a.txt")]) == 0
    assert (tmp_path / "a.txt").read_text() == head + CROOKED.replace("return", "  return")


@pytest.mark.parametrize(
    ("step", "in_place"), [("fsync", True), ("fsync", False), ("replace", True)]
)
def test_a_save_during_the_write_is_kept(tmp_path, monkeypatch, step, in_place):
    path, real = tmp_path / "a.mlir", getattr(os, step)
    path.write_text("old")
    file = read_file(str(path))

    def save_first(*arguments):
        monkeypatch.undo()
        if not in_place:
            path.unlink()
        path.write_text("saved")
        real(*arguments)

    monkeypatch.setattr(os, step, save_first)
    with pytest.raises(UserError, match="changed while"):
        file.write("fixed")
    assert (path.read_text(), os.listdir(tmp_path)) == ("saved", ["a.mlir"])


def test_sigterm_during_the_write_leaves_no_scratch_file(tmp_path):
    (tmp_path / "a.mlir").write_text("old")
    script = (
        "import os, signal; from mlir_analyzer.files import read_file\n"
        "os.fsync = lambda _: os.kill(os.getpid(), signal.SIGTERM)\n"
        "read_file('a.mlir').write('fixed')"
    )
    done = subprocess.run([sys.executable, "-c", script], cwd=tmp_path)
    assert (done.returncode, os.listdir(tmp_path)) == (-signal.SIGTERM, ["a.mlir"])
    assert (tmp_path / "a.mlir").read_text() == "fixed"
