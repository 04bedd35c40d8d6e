"""Lists what a user can rely on in the installed mlir-analyzer, as sets of facts.

`released.json` holds the facts of version 0.1.0, at commit 45140ca. Running this file wrote it, with
that commit's `analysis/` and `server/` on PYTHONPATH. Write it again only from a release.
"""

import argparse
import json
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from mlir_analysis.rules.catalog import all_rules
from mlir_analyzer.cli.main import COMMANDS, build_parser

HERE = Path(__file__).parent
PROGRAM = [sys.executable, "-m", "mlir_analyzer"]
RELEASED_RULES = ",".join(sorted(path.stem for path in (HERE / "project/rules").iterdir()))
ALL_PASSES = (
    "tile{sizes=4},pad,hoist-pad,peel,licm,hoist-index-math,canonicalize,cse,"
    "eliminate-empty-tensors,bufferize,promote-to-stack"
)
COMMAND_LINES = [
    f"lint rules --format json --select {RELEASED_RULES} --jobs 1",
    "lint kernel.mlir --format sarif",
    "lint kernel.mlir --diff",
    "lint kernel.mlir --fix --unsafe-fixes --statistics --color never --format github",
    "lint stack.mlir --target iree-3 --stack-limit 16 --ignore tensor-copy --format json",
    "lint comments.mlir --select unbounded-alloca --format json",
    "lint configured via_pyproject configured/a.gen.mlir --force-exclude --format json",
    "lint missing.mlir",
    "lint stack.mlir --select no-such-rule",
    "explain stack-limit",
    "memory kernel.mlir --format json",
    f"opt kernel.mlir --print-after-all --pipeline '{ALL_PASSES}'",
    "blame lasting.log --target iree-3 --format json",
    "blame cured.log --target iree-3 --format json",
    "run kernel.mlir --entry store_row --input 64xf32=0 --input f32=1.5 --output @r.npy --seed 1 "
    "--dynamic-size 4 --stats --check-fixes --timeout 0 --memory-limit 1G",
    "run stack.mlir --input 8 --quiet",
    "format stack.mlir --check",
    "format stack.mlir",
    "completion bash",
]
# Fields whose values are promised too, and not only their types.
FIXED_VALUES = {"code", "ruleId", "applicability", "kind", "appears_after", "goes_after"}
EDITOR_SETTINGS = {
    "target": "iree-3", "pipeline": "cse", "select": ["stack-limit", "unbounded-alloca"],
    "ignore": ["unbounded-alloca"], "severity": {"stack-limit": "hint"}, "stackLimit": 16,
    "inlayHints": {"bounds": False, "buffers": False, "copies": False}, "codeLens": False,
}  # fmt: skip


def shape(value, path="$"):
    """Each field of a JSON value, with its type. A finding's fields are listed under its rule."""
    if isinstance(value, dict):
        owner = f"{path}({value['code']})" if isinstance(value.get("code"), str) else path
        return {path} | {fact for key in value for fact in shape(value[key], f"{owner}.{key}")}
    if isinstance(value, list):
        inner = {fact for item in value for fact in shape(item, f"{path}[]")}
        return {path, f"{path}: list", *inner}
    if value is None:
        return {path}
    is_fixed = path.rpartition(".")[2] in FIXED_VALUES
    kind = "number" if type(value) in (int, float) else type(value).__name__
    return {path, f"{path} = {value}" if is_fixed else f"{path}: {kind}"}


def flags():
    facts = set()
    (commands,) = (
        action
        for action in build_parser(COMMANDS)._actions
        if isinstance(action, argparse._SubParsersAction)
    )
    for name, parser in commands.choices.items():
        facts.add(name)
        for action in parser._actions:
            for flag in action.option_strings:
                facts.add(f"{name} {flag}" + (" VALUE" if action.nargs != 0 else ""))
                facts |= {f"{name} {flag} {choice}" for choice in action.choices or ()}
    return facts


def rules():
    return set(all_rules())


def make_project(folder):
    project = Path(shutil.copytree(HERE / "project", Path(folder) / "project"))
    faulty = (project / "stack.mlir").read_text() + (
        project / "rules/unbounded-alloca.mlir"
    ).read_text()
    for configured in project / "configured", project / "via_pyproject":
        (configured / "third_party").mkdir(exist_ok=True)
        (configured / "kept.mlir").write_text(faulty)
        for excluded in "a.gen.mlir", "third_party/b.mlir":
            (configured / excluded).write_text("func.func (")
    return project


def outcome(line, project):
    """A command's exit status, the files that it changed, and the fields of its JSON."""
    before = {path: path.read_bytes() for path in project.rglob("*") if path.is_file()}
    command = [*PROGRAM, *shlex.split(line)]
    done = subprocess.run(command, cwd=project, capture_output=True, text=True, timeout=300)
    files = (path for path in project.rglob("*") if path.is_file())
    changed = sorted(path.name for path in files if before.get(path) != path.read_bytes())
    facts = {f"status {done.returncode}", f"changes {changed}"}
    if "--format json" in line or "--format sarif" in line:
        printed = json.loads(done.stdout)
        facts |= shape(printed)
        if line.startswith(("lint comments", "lint configured")):
            found = [(f["file"], f["line"], f["code"], f["severity"]) for f in printed]
            facts.add(f"reports just {found}")
    return facts


class Editor:
    """A client that applies every edit and shows every document."""

    def __init__(self, process, options):
        self.process, self.heard = process, []
        capabilities = {
            "workspace": {"applyEdit": True},
            "window": {"showDocument": {"support": True}},
            "textDocument": {"publishDiagnostics": {"relatedInformation": True}},
        }
        hello = {"capabilities": capabilities, "initializationOptions": options}
        self.capabilities = self.ask("initialize", hello)["result"]["capabilities"]

    def send(self, **message):
        body = json.dumps({"jsonrpc": "2.0", **message}).encode()
        self.process.stdin.write(b"Content-Length: %d\r\n\r\n%b" % (len(body), body))
        self.process.stdin.flush()

    def ask(self, method, params):
        self.send(id=0, method=method, params=params)
        while True:
            length = int(self.process.stdout.readline().split()[1])
            message = json.loads(self.process.stdout.read(length + 2))
            if "method" not in message:
                return message
            self.heard.append(message)
            if "id" in message:
                self.send(id=message["id"], result={"applied": True, "success": True})

    def open(self, path):
        text = path.read_text()
        item = {"uri": f"untitled:{path.name}", "languageId": "mlir", "version": 1, "text": text}
        self.send(method="textDocument/didOpen", params={"textDocument": item})
        return item["uri"]

    def command(self, name, uri, **argument):
        params = {"command": f"mlir-analyzer.{name}", "arguments": [{"uri": uri, **argument}]}
        reply = self.ask("workspace/executeCommand", params)
        if "error" in reply:
            return {f"{name} {argument}: error {reply['error']['code']}"}
        return shape(reply["result"], name)

    def last(self, method):
        return [message["params"] for message in self.heard if message["method"] == method][-1]


def server(options):
    pipe = subprocess.PIPE
    process = subprocess.Popen([*PROGRAM, "serve", "--stdio"], stdin=pipe, stdout=pipe)
    return process, Editor(process, options)


def lsp_commands(project):
    process, editor = server(None)
    with process:
        facts = {f"capability {name}" for name in editor.capabilities}
        facts |= set(editor.capabilities["executeCommandProvider"]["commands"])
        kernel, stack, log = (
            editor.open(project / name) for name in ("kernel.mlir", "stack.mlir", "lasting.log")
        )
        place = {"function": "store_row", "line": 2}
        facts |= editor.command("showPipeline", kernel, **place)
        facts |= editor.command("showPipeline", log)
        facts |= editor.command("showIR", kernel, **place, step="bufferize", side="before")
        facts |= editor.command("showIR", kernel, step=0)
        facts |= editor.command("showIR", kernel, function="absent")
        facts |= editor.command("run", kernel, **place, checkFixes=True, timeout=300)
        facts |= editor.command("run", stack, inputs=["8"])
        facts |= editor.command("fixAll", kernel, unsafe=True)
        lenses = editor.ask("textDocument/codeLens", {"textDocument": {"uri": kernel}})["result"]
        facts |= {f"lens {lens['command']['command']}" for lens in lenses} | shape(lenses, "lenses")
        facts |= {f"sends {message['method']}" for message in editor.heard}
        published = [m["params"] for m in editor.heard if m["method"].endswith("Diagnostics")]
        facts |= shape(published[0], "diagnostics")
        editor.ask("shutdown", None)
        editor.send(method="exit")
    return facts | {f"status {process.returncode}"}


def lsp_settings(project):
    process, editor = server({**EDITOR_SETTINGS, "allowRun": False, "clientShowsResults": True})
    with process:
        uri = editor.open(project / "configured/kept.mlir")
        document = {"textDocument": {"uri": uri}}
        everything = {"start": {"line": 0, "character": 0}, "end": {"line": 99, "character": 0}}
        facts = editor.command("run", uri)
        for feature in "codeLens", "inlayHint":
            reply = editor.ask(f"textDocument/{feature}", document | {"range": everything})
            facts.add(f"{feature} {reply['result']}")
        found = editor.last("textDocument/publishDiagnostics")["diagnostics"]
        facts.add(f"reports just {[(each['code'], each['severity']) for each in found]}")
        facts |= {f"status {item}" for item in editor.last("mlir-analyzer/status").items()}
        facts.add(f"lists commands: {'executeCommandProvider' in editor.capabilities}")
    return facts


def observe(subject, folder):
    if subject in ("flags", "rules"):
        return globals()[subject]()
    project = make_project(folder)
    return globals()[subject](project) if subject.startswith("lsp") else outcome(subject, project)


if __name__ == "__main__":
    record = {}
    for name in ["flags", "rules", *COMMAND_LINES, "lsp_commands", "lsp_settings"]:
        with tempfile.TemporaryDirectory() as scratch:
            found = observe(name, scratch)
        # A bare field need not be listed if another fact about it is.
        implied = {
            fact[:end] for fact in found for end in range(1, len(fact)) if fact[end] in ".:("
        } | {fact.partition(" = ")[0] for fact in found if " = " in fact}
        record[name] = sorted(fact for fact in found if " " in fact or fact not in implied)
    (HERE / "released.json").write_text(json.dumps(record, indent=1) + "\n")
