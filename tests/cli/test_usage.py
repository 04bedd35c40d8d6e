"""What users type by mistake, or by habit from other tools."""

import pytest

from tests.support import ROOT, cli, opt

EXAMPLE = (ROOT / "examples/row_tiles.mlir").read_text()


@pytest.mark.parametrize("command", ["opt", "memory", "run"])
def test_a_misspelt_pipeline_comment_is_not_passed_over(command):
    done = cli(command, "-", text="// mlir-analyzer: pipeline=pele\n" + EXAMPLE)
    assert (done.returncode, done.stdout) == (2, "")
    assert "-:1:1" in done.stderr and "unknown pass 'pele'" in done.stderr


def test_an_empty_selection_does_not_pass_for_a_clean_file():
    done = cli("lint", "-", "--select", "", text=EXAMPLE)
    assert (done.returncode, "names no rule" in done.stderr) == (2, True)


def test_a_wrong_flag_shows_the_flags_of_its_command():
    done = cli("run", "-", "--function", "main", text=EXAMPLE)
    assert (done.returncode, "--entry" in done.stderr) == (2, True)
    assert "unrecognized arguments: --early" in cli("--early", "lint").stderr


def test_paths_may_stand_on_both_sides_of_a_flag(tmp_path):
    for name in "abc":
        (tmp_path / f"{name}.mlir").write_text(EXAMPLE)
    done = cli("lint", "a.mlir", "--select", "stack-limit", "b.mlir", cwd=tmp_path)
    assert done.stdout == "No findings in 2 files.\n"


def test_a_pipeline_may_be_nested_as_for_mlir_opt():
    nested = opt(EXAMPLE, "builtin.module(func.func(tile{sizes=5}, peel),cse)")
    assert nested == opt(EXAMPLE, "tile{sizes=5},peel,cse") != opt(EXAMPLE)


def test_memory_does_not_vouch_for_text_that_is_not_ir():
    assert cli("memory", "-", text="int main() { return 0; }\n").returncode == 2


def test_memory_explains_an_op_that_conflicts_with_itself():
    text = """func.func @f(%t: tensor<4x4xf32>) -> tensor<4x4xf32> {
      %r = linalg.transpose ins(%t : tensor<4x4xf32>) outs(%t : tensor<4x4xf32>) permutation = [1, 0]
      return %r : tensor<4x4xf32>
    }"""
    assert "writes the buffer in which it still needs `%t`" in cli("memory", "-", text=text).stdout
