import json
import os
import signal
import subprocess
import sys

import pytest

from mlir_analysis.engine import fixing
from mlir_analysis.findings import Fix, TextEdit
from tests.support import COMMAND, ROOT, cli, fixed, mlir_opt, settings

EXAMPLE = (ROOT / "examples/row_tiles.mlir").read_text()
UNBOUNDED = "func.func @f(%n: index) {\n  %m = memref.alloca(%n) : memref<?xi8>\n  return\n}\n"


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def found(*args, cwd):
    return json.loads(cli("lint", "--format", "json", *args, cwd=cwd).stdout)


def test_json_has_the_promised_fields():
    done = cli("lint", "-", "--format", "json", text=EXAMPLE)
    (finding,) = json.loads(done.stdout)
    assert done.returncode == 1
    assert list(finding) == [
        "file",
        "line",
        "column",
        "end_line",
        "end_column",
        "code",
        "severity",
        "message",
        "related",
        "fix",
        "data",
    ]
    assert (finding["line"], finding["column"], finding["fix"]["applicability"]) == (8, 3, "safe")


def test_text_quotes_the_source_and_colours_on_request():
    plain = cli("lint", "-", text=UNBOUNDED).stdout
    assert "2 |   %m = memref.alloca(%n) : memref<?xi8>\n  |   ^^^^^^^^^^^^^^^^^^\n" in plain
    assert "\x1b" not in plain
    assert "\x1b[1;33mwarning" in cli("lint", "-", "--color", "always", text=UNBOUNDED).stdout


def test_a_missing_path_is_status_2_and_the_rest_is_checked(tmp_path):
    write(tmp_path, {"a.mlir": UNBOUNDED})
    done = cli("lint", "nope.mlir", "a.mlir", cwd=tmp_path)
    assert (done.returncode, done.stderr) == (2, "error: nope.mlir: No such file or directory\n")
    assert "unbounded-alloca" in done.stdout


def test_diff_writes_nothing_and_fix_writes_the_same_change(tmp_path):
    write(tmp_path, {"a.mlir": EXAMPLE, "b.mlir": EXAMPLE})
    (tmp_path / "a.mlir").chmod(0o750)
    (tmp_path / "link").symlink_to("a.mlir")
    diff = cli("lint", "b.mlir", "--diff", cwd=tmp_path)
    assert (diff.returncode, (tmp_path / "b.mlir").read_text()) == (1, EXAMPLE)
    subprocess.run(["git", "apply", "-p0"], input=diff.stdout, text=True, cwd=tmp_path, check=True)
    assert cli("lint", "link", "--fix", cwd=tmp_path).returncode == 0
    assert (tmp_path / "a.mlir").read_text() == (tmp_path / "b.mlir").read_text() != EXAMPLE
    assert (tmp_path / "a.mlir").stat().st_mode & 0o777 == 0o750
    assert (tmp_path / "link").is_symlink()
    assert sorted(os.listdir(tmp_path)) == ["a.mlir", "b.mlir", "link"]
    assert cli("lint", "-", "--fix", text=EXAMPLE).stdout == (tmp_path / "a.mlir").read_text()


def test_a_fix_that_would_cause_an_error_is_not_applied(monkeypatch):
    at = EXAMPLE.index("%one =")
    breaks = Fix("Break it", (TextEdit(at, at + 4, "%two"),))
    rounds = iter([breaks])
    monkeypatch.setattr(
        fixing, "independent_fixes", lambda found, _: list(zip(found, rounds, strict=False))
    )
    result = fixing.fix_text(EXAMPLE, settings())
    assert (result.text, "`%one` is not defined" in result.refusal) == (EXAMPLE, True)


def test_folders_honour_gitignore_and_exclude_in_a_stable_order(tmp_path):
    names = [
        "z.mlir",
        "a/b.mlir",
        "a/x.gen.mlir",
        "a/keep.gen.mlir",
        "build/c.mlir",
        "vendor/d.mlir",
        "t.ttir",
        "notes.txt",
    ]
    write(tmp_path, dict.fromkeys(names, UNBOUNDED))
    write(
        tmp_path,
        {
            ".git/HEAD": "",
            ".gitignore": "build/\n*.gen.mlir\n",
            "a/.gitignore": "!keep.gen.mlir\n",
            "mlir-analyzer.toml": 'exclude = ["vendor"]',
        },
    )
    for jobs in "1", "3":
        assert [f["file"] for f in found("--jobs", jobs, cwd=tmp_path)] == [
            "a/b.mlir",
            "a/keep.gen.mlir",
            "t.ttir",
            "z.mlir",
        ]
    assert len(found(".", cwd=tmp_path / "a")) == 2
    assert len(found("vendor/d.mlir", cwd=tmp_path)) == 1
    assert found("vendor/d.mlir", "--force-exclude", cwd=tmp_path) == []
    assert cli("lint", "--statistics", cwd=tmp_path).stdout.split()[:2] == ["4", "unbounded-alloca"]


def test_the_nearest_settings_file_wins_and_flags_override_it(tmp_path):
    write(tmp_path, {
        "mlir-analyzer.toml": 'target = "iree-3"',
        "a.mlir": UNBOUNDED,
        "other/pyproject.toml": "[project]\nname = 'other'",
        "other/b.mlir": UNBOUNDED,
        "own/pyproject.toml": '[tool.mlir-analyzer.severity]\nunbounded-alloca = "info"',
        "own/c.mlir": UNBOUNDED,
    })  # fmt: skip
    assert [f["severity"] for f in found(cwd=tmp_path)] == ["error", "error", "info"]
    assert [f["severity"] for f in found("--target", "any", cwd=tmp_path)] == [
        "warning",
        "warning",
        "info",
    ]
    assert cli("lint", "own", cwd=tmp_path).returncode == 0
    assert found("--ignore", "unbounded-alloca", cwd=tmp_path) == []


@pytest.mark.parametrize(
    ("setting", "cause"),
    [
        ("taget = 'any'", "unknown setting 'taget'"),
        ("select = ['stack']", "unknown rule 'stack'"),
        ("select = 'stack-limit'", "must be a list"),
        ("stack-limit = '32k'", "number of bytes"),
        ("severity = {stack-limit = 'fatal'}", "one of error, warning, info, hint"),
        ("pipeline = 'tile'", "needs an option"),
        ("target = ", "line 1"),
    ],
)
def test_a_bad_setting_names_its_file_and_cause(tmp_path, setting, cause):
    write(tmp_path, {"mlir-analyzer.toml": setting + "\n", "a.mlir": UNBOUNDED})
    done = cli("lint", cwd=tmp_path)
    assert done.returncode == 2
    assert "mlir-analyzer.toml" in done.stderr and cause in done.stderr


def test_a_closed_pipe_and_an_interrupt_end_quietly(tmp_path):
    write(
        tmp_path,
        {
            f"{n}.mlir": "".join(UNBOUNDED.replace("@f", f"@f{i}") for i in range(50))
            for n in range(60)
        },
    )
    for stop, status in (
        (lambda p: p.stdout.close(), 141),
        (lambda p: os.killpg(p.pid, signal.SIGINT), 130),
    ):
        process = subprocess.Popen(
            [*COMMAND, "lint", "-j2"], cwd=tmp_path, stdout=subprocess.PIPE, stderr=subprocess.PIPE, start_new_session=True,
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        )  # fmt: skip
        process.stdout.readline()
        stop(process)
        assert (process.communicate(timeout=60)[1], process.returncode) == (b"", status)


def test_lint_imports_nothing_heavy():
    script = "import sys; from mlir_analyzer.cli.main import main; main(['lint', '-']); print(*sys.modules)"
    modules = subprocess.run(
        [sys.executable, "-c", script], input=EXAMPLE, capture_output=True, text=True
    ).stdout.split()
    assert "lark" in modules
    assert not {"pygls", "lsprotocol", "llvmlite", "numpy", "islpy"} & set(modules)


def test_version_help_and_completion():
    assert cli("--version").stdout.startswith("mlir-analyzer 0.")
    assert "examples:" in cli("lint", "--help").stdout
    script = cli("completion", "bash").stdout
    assert "--unsafe-fixes" in script and "hidden-alloca-bound" in script
    subprocess.run(["bash", "-n"], input=script, text=True, check=True)


def test_one_large_file_gives_the_same_findings_on_several_cores():
    padding = f"// {'-' * 8000}\n"
    text = "// mlir-analyzer: nonsense\n" + "".join(
        padding + UNBOUNDED.replace("@f", f"@f{n}") for n in range(60)
    )
    alone, shared = (
        cli("lint", "-", "--format", "json", "-j", jobs, text=text).stdout for jobs in "12"
    )
    assert len(json.loads(alone)) == 61
    assert shared == alone


def test_the_example_saves_its_buffer_in_the_real_tool_too():
    flags = "-eliminate-empty-tensors", "-canonicalize"
    assert "tensor.empty" in mlir_opt(EXAMPLE, *flags, version=19)
    assert "tensor.empty" not in mlir_opt(fixed(EXAMPLE), *flags, version=19)
