"""The packaged extension, installed in code-server and driven in Chromium."""

import json
import os
import re
import shutil
import subprocess
from contextlib import contextmanager
from pathlib import Path

from tests.editors import harness
from tests.support import ROOT, missing_tool, real_tool

EXTENSION = ROOT / "vscode-extension"
PACKAGE = EXTENSION / "mlir-analyzer.vsix"
QUIET_WORKBENCH = {
    "chat.disableAIFeatures": True,
    "editor.minimap.enabled": False,
    "extensions.autoCheckUpdates": False,
    "extensions.autoUpdate": False,
    "files.autoSave": "off",
    "telemetry.telemetryLevel": "off",
    "update.mode": "none",
    "workbench.enableExperiments": False,
    "workbench.reduceMotion": "on",
    "workbench.secondarySideBar.defaultVisibility": "hidden",
    "workbench.startupEditor": "none",
}

_CONSTANT = """\
func.func @f(%{name}: i32) -> i32 {{
  %c = arith.constant {number} : i32
  return %c : i32
}}
"""
SPLIT = "// -----\n".join(
    _CONSTANT.format(name=name, number=number) for name, number in (("first", 11), ("second", 22))
)
SPIN = """\
func.func @spin() {
  %n = arith.constant 1234 : i32
  vector.print %n : i32
  cf.br ^again
^again:
  cf.br ^again
}
func.func @long() -> tensor<400x3xi32> {
  %t = arith.constant dense<7> : tensor<400x3xi32>
  return %t : tensor<400x3xi32>
}
"""
BUFFERS = """\
func.func @stages(%x: f32) {
  %small = memref.alloc() : memref<64xf32>
  linalg.fill ins(%x : f32) outs(%small : memref<64xf32>)
  %large = memref.alloc() : memref<4x64xf32>
  linalg.broadcast ins(%small : memref<64xf32>) outs(%large : memref<4x64xf32>) dimensions = [0]
  memref.dealloc %small : memref<64xf32>
  linalg.fill ins(%x : f32) outs(%large : memref<4x64xf32>)
  memref.dealloc %large : memref<4x64xf32>
  return
}
"""
IREE = (
    "iree-compile %s --iree-hal-target-device=local --iree-llvmcpu-target-cpu=x86-64-v3 "
    "--iree-hal-local-target-device-backends=llvm-cpu -o /dev/null"
)


def dump_log():
    peeled = (ROOT / "examples/peeled_tail.mlir").read_text().partition("\n")[2]
    tiled = peeled.replace(
        "apply affine_map<(i)[n] -> (n - i)>", "min affine_map<(i)[n] -> (n - i, 8)>"
    )
    dumps = {"Tile": tiled, "Peel": peeled, "CSE": peeled.replace("%scratch", "%renamed")}
    return "".join(
        f"// -----// IR Dump After {name} ({name.lower()}) //----- //\n{text}\n"
        for name, text in dumps.items()
    )


@contextmanager
def serving(code_server, folder, env):
    """Gives the address of a code-server that has the extension installed."""
    settings = folder / "vscode/User/settings.json"
    settings.parent.mkdir(parents=True)
    settings.write_text(json.dumps(QUIET_WORKBENCH))
    command = [
        code_server,
        "--user-data-dir",
        folder / "vscode",
        "--extensions-dir",
        folder / "extensions",
    ]
    harness.output_of([*command, "--install-extension", shutil.copy(PACKAGE, folder)], env)
    command += ["--bind-addr", "127.0.0.1:0", "--auth", "none"]
    command += [
        f"--disable-{what}" for what in ("telemetry", "update-check", "proxy", "workspace-trust")
    ]
    log = folder / "code-server.log"
    with (
        log.open("w") as file,
        harness.started(command, env=env, stdout=file, stderr=subprocess.STDOUT),
    ):
        yield harness.wait_for(
            lambda: re.search(r"listening on http://([\d.:]+)", log.read_text()), log.read_text
        )[1]


def take_session(tmp_path):
    """Screenshots land in tmp_path. MLIR_ANALYZER_STEPS may name the only steps to take."""
    code_server, chromium = real_tool("code-server"), real_tool("chromium")
    if not (PACKAGE.exists() and (EXTENSION / "node_modules/playwright-core").exists()):
        missing_tool("the extension (npm ci && npm run package, in vscode-extension)")
    # code-server runs the first `node` on PATH, and its extension host needs the one it came with.
    node = shutil.which("node", path=Path(code_server).parent) or real_tool("node")
    env = {**harness.environment(tmp_path, node), "EXTENSIONS_GALLERY": "{}"}
    workspace = tmp_path / "kernels"
    # VS Code takes PATH from a login shell, so the server is found as the workspace's own.
    (workspace / ".venv/bin").mkdir(parents=True)
    (workspace / ".venv/bin/mlir-analyzer").symlink_to(harness.server())
    harness.example(workspace)
    (workspace / "passes.log").write_text(dump_log())
    (workspace / "split.mlir").write_text(SPLIT)
    (workspace / "spin.mlir").write_text(SPIN)
    (workspace / "buffers.mlir").write_text(BUFFERS)
    # Only this file has a `compiler`, so that saving the others compiles nothing.
    (workspace / "iree").mkdir()
    (workspace / "iree/mlir-analyzer.toml").write_text(
        f'compiler = "{IREE}"\nselect = ["stack-limit"]'
    )
    oversized = (ROOT / "examples/oversized_tile.mlir").read_text()
    (workspace / "iree/oversized.mlir").write_text(f"// RUN: {IREE}\n{oversized}")
    (workspace / ".venv/bin/iree-compile").symlink_to(real_tool("iree-compile"))

    with serving(code_server, tmp_path, env) as address:
        command = [node, harness.HERE / "session.mjs", chromium, address, workspace, tmp_path]
        command += os.environ.get("MLIR_ANALYZER_STEPS", "").split()
        return workspace, json.loads(harness.output_of(command, env, 6 * harness.PATIENCE))


def check_the_basics(workspace, seen):
    file = workspace / "row_tiles.mlir"
    assert seen["message"].startswith(harness.MESSAGE)
    assert ["eliminate-empty-tensors", "no change"] in seen["passes"]
    assert any(label.startswith(harness.MESSAGE) for label, _ in seen["passes"])
    assert ["bufferize", "+1 copy"] in seen["passes"]
    assert "memref.copy" in seen["diff"]

    assert "`%offset`" in seen["fix"]
    harness.assert_hoisted(file)
    assert ["eliminate-empty-tensors", "−1 allocation"] in seen["passesAfterFix"]
    assert "memref.subview" in seen["diffAfterFix"]
    assert "memref.copy" not in seen["diffAfterFix"]

    assert len(re.findall(r"\b10\.(?!\d)", seen["output"])) == 16
    assert "allocations: 0" in seen["output"]
    assert "// mlir-analyzer: target=iree-3\n" in file.read_text(encoding="utf-8")

    assert [label for label, description in seen["dumps"] if "to blame" in description] == [
        "After Peel"
    ]
    assert "%left = affine.apply" in seen["blamedDiff"]
    assert "%renamed = memref.alloca" in seen["nextDiff"]


def check_following(workspace, seen):
    assert "23" in seen["diffAfterLines"]
    for moment in "headingAfterRename", "headingOnReturn", "headingAfterReload":
        assert seen[moment].startswith("@g in split.mlir"), moment
    assert "'pel'" in seen["pipelineProblem"] and seen["pipelineText"] == "cse,pel"
    settings = json.loads((workspace / ".vscode/settings.json").read_text())
    assert settings == {"mlir-analyzer.pipeline": "cse"}
    assert "any (default)" in seen["origin"]
    assert "arith.ad" not in seen["suggestions"]
    assert "[2, :] 7 7 7" in seen["whole"]
    assert "1234" in seen["cancelled"].split()


def check_explaining(seen):
    verdict = seen["verdict"].replace("\u200b", "")
    (blamed,) = (label for label, description in seen["realPasses"] if "to blame" in description)
    assert f"iree-compile failed. To blame: {blamed}." in verdict and "Tile" in blamed
    assert any(re.fullmatch(r"\d+ passes", label) for label, _ in seen["realPasses"])
    assert seen["compileError"].startswith("iree-compile: ")
    assert sum("it then compiles" in title for title in seen["cures"]) >= 2
    assert "iree-compile succeeded" in seen["verdictOnSave"]
    assert "1,280 bytes" in seen["plot"]
    assert seen["cursor"] == "4"


def test_a_session_in_vscode(tmp_path):
    """One test, since starting the editor takes most of the time."""
    workspace, seen = take_session(tmp_path)
    check_the_basics(workspace, seen)
    check_following(workspace, seen)
    check_explaining(seen)
