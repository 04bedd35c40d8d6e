"""`mlir-analyzer dialects`, the file that it writes, and the ways to name that file."""

import json
import pickle
import shutil

import pytest

from mlir_analysis.errors import UserError
from mlir_analyzer.cli.main import build_parser
from mlir_analyzer.configuration import Configurations
from mlir_analyzer.dialects import importer
from mlir_analyzer.dialects.loading import load_dialects
from tests.ods.loom import (
    LOOM,
    errors,
    import_dialects,
    in_function,
    registry_from,
    upstream_includes,
)
from tests.support import cli

WRONG = in_function("%r = loom.row %i")


@pytest.fixture
def project(tmp_path, monkeypatch):
    upstream_includes()
    shutil.copytree(LOOM, tmp_path / "my project/include")
    monkeypatch.chdir(tmp_path / "my project")
    return tmp_path / "my project"


def dialects(*words):
    args = build_parser(["dialects"]).parse_args(["dialects", *words])
    return args.execute(args)


def test_a_folder_imports_with_no_flags_and_the_file_is_the_same_anywhere(
    project, tmp_path, capsys
):
    assert dialects("include", "-o", "ops.json") == 0
    assert capsys.readouterr().err == "Wrote 23 ops of 1 dialect to ops.json: loom\n"
    text = (project / "ops.json").read_text()
    assert tmp_path.name not in text
    assert "usr" not in text
    elsewhere = shutil.copytree(project, tmp_path / "a/deeper/checkout")
    again = import_dialects(elsewhere / "ops.json", elsewhere / "include/loom/LoomOps.td")
    assert again.read_text() == text


def test_a_file_that_fails_is_named_and_its_ops_are_not_called_unknown(project, capsys):
    (project / "include/loom/More.td").write_text(
        'include "loom/LoomBase.td"\ninclude "gone/Gone.td"\ndef Loom_HemOp : Loom_Op<"hem">;'
    )
    assert dialects("include", "-o", "ops.json") == 0
    said = capsys.readouterr().err
    assert "skipped include/loom/More.td: can't find the included file 'gone/Gone.td'" in said
    assert "-I DIR" in said
    registry = registry_from(project / "ops.json")
    assert errors("loom.hem", registry) == []
    assert "did you mean `loom.rest`" in errors("loom.restt", registry)[0]


def test_a_dialect_is_incomplete_when_a_file_beside_the_named_one_adds_to_it(project):
    (project / "include/loom/Base2.td").write_text(
        'include "loom/LoomBase.td"\nclass Loom_FancyOp<string name> : Loom_Op<name>;'
    )
    (project / "include/loom/Fancy.td").write_text(
        'include "Base2.td"\ndef A : Loom_FancyOp<"hem">;'
    )
    ops = project / "include/loom/LoomOps.td"
    ops.write_text('include "loom/Base2.td"\n' + ops.read_text())
    assert errors("loom.hem", registry_from(import_dialects(project / "a.json", ops))) == []


def test_files_that_cannot_define_ops_are_not_run(project, monkeypatch):
    (project / "include/Passes.td").write_text('include "mlir/Pass/PassBase.td"')
    ran, dump = [], importer.dump_records
    monkeypatch.setattr(
        importer, "dump_records", lambda *args: ran.append(args[1].name) or dump(*args)
    )
    import_dialects(project / "a.json", project)
    assert ran == ["LoomOps.td"]


def test_another_projects_ops_are_left_out(project):
    (project / "include/Uses.td").write_text('include "mlir/Dialect/UB/IR/UBOps.td"')
    assert list(load_dialects(import_dialects(project / "a.json", project)).dialects) == ["loom"]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["missing"], "missing: no such file or folder"),
        (["include", "-I", "missing"], "missing: no such folder"),
        (["include", "--tblgen", "no-such-tblgen"], "--tblgen names LLVM's llvm-tblgen"),
        (["include", "--tblgen", "true"], "wrote no TableGen records"),
        (["include", "--tblgen", "mlir-tblgen"], "give the llvm-tblgen that is beside it"),
        (["include/loom/LoomBase.td"], "no file there defines an op"),
        (["include/loom/LoomParts.td"], "Couldn't find class 'Loom_Op'"),
        (["include", "-o", "include/loom/LoomOps.td"], "-o names the JSON file"),
    ],
)
def test_a_failed_import_names_its_cause_and_keeps_the_old_file(project, words, message):
    (project / "ops.json").write_text("old")
    with pytest.raises(UserError, match=message):
        dialects("-o", "ops.json", *words)
    assert (project / "ops.json").read_text() == "old"


def test_a_missing_tool_names_the_cure(project, monkeypatch):
    monkeypatch.setenv("PATH", str(project))
    with pytest.raises(UserError, match="apt install llvm-22 libmlir-22-dev"):
        dialects("include", "-o", "ops.json")


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"version": 1', '"version": 2', "upgrade mlir-analyzer"),
        ('"roots"', '<<<<<<< ours\n"roots"', "it is not JSON"),
        ("mlir-analyzer-dialects", "other", "is not a dialect file"),
        ('"Index": ', '"Gone": ', "is damaged"),
        ('"complete"', '"whole"', "is damaged"),
    ],
)
def test_a_file_that_cannot_be_used_is_refused(loom_file, tmp_path, old, new, message):
    (tmp_path / "ops.json").write_text(loom_file.read_text().replace(old, new))
    with pytest.raises(UserError, match=message):
        load_dialects(tmp_path / "ops.json")


def test_a_file_may_be_saved_by_an_editor(loom_file, tmp_path):
    text = json.dumps(json.loads(loom_file.read_text()), indent=2).replace("\n", "\r\n")
    (tmp_path / "ops.json").write_bytes(text.encode("utf-8-sig"))
    assert len(errors(WRONG, registry_from(tmp_path / "ops.json"))) == 1


def test_the_setting_is_relative_to_its_file_and_applies_only_below_it(loom_file, tmp_path):
    for name in "ours", "theirs":
        (tmp_path / name).mkdir()
        (tmp_path / name / "a.mlir").write_text(WRONG)
    shutil.copy(loom_file, tmp_path / "ours/ops.json")
    (tmp_path / "ours/mlir-analyzer.toml").write_text('dialects = ["ops.json"]')
    found = json.loads(cli("lint", "--format", "json", "--jobs", "2", ".", cwd=tmp_path).stdout)
    assert [(each["file"], each["code"]) for each in found] == [("ours/a.mlir", "type-mismatch")]
    (tmp_path / "ours/ops.json").unlink()
    with pytest.raises(UserError, match="no such dialect file"):
        Configurations().for_folder(tmp_path / "ours")


@pytest.mark.parametrize("command", ["lint", "opt", "memory", "blame", "run", "format"])
def test_every_command_that_reads_ir_takes_the_flag(command):
    words = [command, "a.mlir", "--dialects", "a.json", "--dialects", "b.json"]
    assert build_parser([command]).parse_args(words).dialects == ["a.json", "b.json"]


def test_a_registry_can_go_to_another_process(loom):
    wanted = errors(WRONG, loom)
    assert errors(WRONG, pickle.loads(pickle.dumps(loom))) == wanted != []


def test_a_type_with_no_summary_is_named_in_messages(tmp_path):
    (tmp_path / "Dock.td").write_text("""
        include "mlir/IR/AttrTypeBase.td"
        include "mlir/IR/OpBase.td"
        def Dock : Dialect { let name = "dock"; }
        def Boat : TypeDef<Dock, "Boat"> { let mnemonic = "boat"; }
        def Raft : TypeDef<Dock, "Raft"> { let mnemonic = "raft"; }
        def Moor : Op<Dock, "moor"> {
          let arguments = (ins AnyTypeOf<[Boat, I1, RankedTensorOf<[Raft, Boat]>]>:$craft);
        }
    """)
    registry = registry_from(import_dialects(tmp_path / "dock.json", tmp_path / "Dock.td"))
    assert errors(in_function('"dock.moor"(%f) : (f32) -> ()'), registry) == [
        "`dock.moor`: 'craft' must be !dock.boat or 1-bit signless integer or "
        "ranked tensor of !dock.raft or !dock.boat values, not f32"
    ]
