import json
import os
import re
from pathlib import Path

import jsonschema

from tests.support import ROOT, cli, fixed, missing_tool, run_tool

EXAMPLE = (ROOT / "examples/row_tiles.mlir").read_text()
AWKWARD = 'func.func @f() {\n  func.call @"50%0A::error::[x](y){0}"() : () -> ()\n  return\n}\n'


def sarif(folder):
    (folder / "a b#.mlir").write_text(EXAMPLE)
    (folder / "z.mlir").write_text(AWKWARD)
    return json.loads(cli("lint", "--format", "sarif", cwd=folder).stdout)


def test_sarif_fits_the_schema(tmp_path):
    schema = os.environ.get("SARIF_SCHEMA") or missing_tool(
        "the SARIF 2.1.0 schema ($SARIF_SCHEMA)"
    )
    jsonschema.validate(sarif(tmp_path), json.loads(Path(schema).read_text()))


def test_sarif_describes_each_rule_in_full(tmp_path):
    for rule in sarif(tmp_path)["runs"][0]["tool"]["driver"]["rules"]:
        short, full = (rule[f"{length}Description"]["text"] for length in ("short", "full"))
        assert full.startswith(short) and "```" not in full
        assert rule["id"] != "stack-limit" or len(full) > 2 * len(short)


def test_sarif_fixes_apply_and_user_text_stays_text(tmp_path):
    fixable, awkward = sarif(tmp_path)["runs"][0]["results"]
    (change,) = fixable["fixes"][0]["artifactChanges"]
    assert change["artifactLocation"]["uri"] == "a%20b%23.mlir"
    starts, text = [0, *(match.end() for match in re.finditer("\n", EXAMPLE))], EXAMPLE
    for replacement in reversed(change["replacements"]):
        region = replacement["deletedRegion"]
        start, end = (
            starts[region[f"{side}Line"] - 1] + region[f"{side}Column"] - 1
            for side in ("start", "end")
        )
        text = text[:start] + replacement["insertedContent"]["text"] + text[end:]
    assert text == fixed(EXAMPLE)
    assert r"\[x\](y){{0}}" in awkward["message"]["text"]


def test_a_github_annotation_is_one_escaped_line(tmp_path):
    (tmp_path / "a,b:c\n.mlir").write_text(AWKWARD)
    (line,) = cli("lint", "--format", "github", cwd=tmp_path).stdout.splitlines()
    assert line.startswith(
        "::error title=mlir-analyzer (undefined-value),file=a%2Cb%3Ac%0A.mlir,line=2,"
    )
    assert "50%250A" in line


def test_the_example_workflow_passes_actionlint():
    done = run_tool("actionlint", ROOT / "examples/github-workflow.yml")
    assert (done.returncode, done.stdout) == (0, "")
