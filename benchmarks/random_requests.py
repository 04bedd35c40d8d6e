"""Make every kind of request at random positions of each file, and fail on any fault of ours.

The server runs in this process. Each file is asked about as it is, and again after random edits.
Renames and refactorings are applied, and must add no error.
"""

import argparse
import logging
import random
import re
import sys
from collections import Counter
from pathlib import Path

from in_process import InProcess

from mlir_analysis.engine.document import Document
from mlir_analysis.findings import TextEdit, apply_edits
from mlir_analyzer.files import read_file
from mlir_analyzer.lsp.protocol import converter

URI = "untitled:random.mlir"
DOCUMENT = {"textDocument": {"uri": URI}}
REQUEST_FAILED = -32803  # A refusal with a reason, which is no fault.
AT_A_POSITION = ("hover", "definition", "documentHighlight", "completion", "prepareRename")
WHOLE = ("documentSymbol", "foldingRange", "codeLens", "semanticTokens/full")
INTERESTING = re.compile(r"[%@#!^]|scf\.for |tensor\.pad|linalg\.")
CAPABILITIES = {
    "textDocument": {
        "codeAction": {"codeActionLiteralSupport": {"codeActionKind": {"valueSet": []}}},
        "completion": {"completionItem": {"snippetSupport": True}},
        "documentSymbol": {"hierarchicalDocumentSymbolSupport": True},
    }
}


class Prober:
    def __init__(self) -> None:
        self.process = InProcess()
        self.counts = Counter()
        self.faults = []
        self.file = ""
        options = {"clientShowsResults": True}
        self.ask("initialize", {"capabilities": CAPABILITIES, "initializationOptions": options})

    @property
    def document(self):
        return self.process.server.documents[URI]

    def send(self, message):
        self.process.queue(message)
        self.process.finish()

    def ask(self, method, params):
        self.counts[method] += 1
        reply = self.process.ask(method, converter().unstructure(params))
        if "error" in reply and reply["error"]["code"] != REQUEST_FAILED:
            self.fault(f"{method} {params}: {reply['error']['message']}")
        return reply.get("result")

    def fault(self, message):
        self.faults.append(message)
        print(f"{self.file}: {message}", flush=True)

    def probe(self, path, rng, positions, edits):
        self.file = str(path)
        opened = {"uri": URI, "version": 0, "text": read_file(self.file).text}
        self.send({"method": "textDocument/didOpen", "params": {"textDocument": opened}})
        for version in range(edits + 1):
            if version:
                self.edit(rng, version)
            self.ask_about_all(rng)
            places = [match.end() for match in INTERESTING.finditer(self.document.text)]
            for _ in range(positions):
                anywhere = rng.randint(0, len(self.document.text))
                offset = rng.choice(places) if places and rng.random() < 0.7 else anywhere
                self.ask_at(offset, rng, checks_edits=not version)
        self.send({"method": "textDocument/didClose", "params": DOCUMENT})
        self.process.server.scheduler.heap.collect_young()

    def edit(self, rng, version):
        text = self.document.text
        start = rng.randint(0, len(text))
        span = start, min(len(text), start + rng.choice([0, 1, 5, 40]))
        typed = rng.choice(["", "%", "@", "^", "#", "{", "}", "\n", '"', "é😀", " = "])
        range_ = converter().unstructure(self.document.positions.range(span))
        change = {"range": range_, "text": typed}
        params = {"textDocument": {"uri": URI, "version": version}, "contentChanges": [change]}
        self.send({"method": "textDocument/didChange", "params": params})
        if self.document.text != text[:start] + typed + text[span[1] :] and "\r" not in text:
            self.fault(f"the text differs after {change}")

    def ask_about_all(self, rng):
        everything = {"range": self.document.positions.range((0, len(self.document.text)))}
        for feature in WHOLE:
            self.ask(f"textDocument/{feature}", DOCUMENT)
        for feature in "inlayHint", "semanticTokens/range":
            self.ask(f"textDocument/{feature}", DOCUMENT | everything)
        options = {"tabSize": 2, "insertSpaces": True}
        self.ask("textDocument/formatting", DOCUMENT | {"options": options})
        self.ask("workspace/symbol", {"query": rng.choice(["", "a"])})
        context = {"diagnostics": [], "only": ["source.fixAll"]}
        self.ask("textDocument/codeAction", DOCUMENT | everything | {"context": context})
        for name in "showPipeline", "showIR":
            argument = {"uri": URI, "line": rng.randint(0, self.document.text.count("\n"))}
            params = {"command": f"mlir-analyzer.{name}", "arguments": [argument]}
            self.ask("workspace/executeCommand", params)

    def ask_at(self, offset, rng, checks_edits):
        position = self.document.positions.position(offset)
        at = DOCUMENT | {"position": position}
        for feature in AT_A_POSITION:
            self.ask(f"textDocument/{feature}", at)
        self.ask("textDocument/references", at | {"context": {"includeDeclaration": True}})
        self.ask("textDocument/selectionRange", DOCUMENT | {"positions": [position]})
        # A name that the file already has tries the search for collisions.
        name = rng.choice(["fresh_name", *re.findall(r"[%@#^](\w+)", self.document.text)[:3]])
        made = {f"rename to {name}": self.ask("textDocument/rename", at | {"newName": name})}
        here = {"range": {"start": position, "end": position}, "context": {"diagnostics": []}}
        for action in self.ask("textDocument/codeAction", DOCUMENT | here) or ():
            if action["kind"].startswith("refactor"):
                self.counts["refactorings"] += 1
                made[action["title"]] = action["edit"]
        for title, edit in made.items():
            if edit and checks_edits:
                self.check_edit(f"{title} at {position}", edit["changes"][URI])

    def check_edit(self, title, edits):
        def offset(position):
            return self.document.positions.offset(position["line"], position["character"])

        spans = [(offset(e["range"]["start"]), offset(e["range"]["end"])) for e in edits]
        changes = [TextEdit(*span, e["newText"]) for span, e in zip(spans, edits, strict=True)]
        errors = Document(apply_edits(self.document.text, changes)).errors()
        if len(errors) > len(self.document.analysis.errors()):
            self.fault(f"{title} adds an error: {errors[0].message}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="or one file")
    parser.add_argument("--positions", type=int, default=6, help="for each version of a file")
    parser.add_argument("--edits", type=int, default=1)
    parser.add_argument("--sample", type=int, help="try only so many files")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    paths = sorted(args.folder.rglob("*.mlir")) if args.folder.is_dir() else [args.folder]
    if args.sample:
        paths = random.Random(args.seed).sample(paths, min(args.sample, len(paths)))
    logging.getLogger("pygls").setLevel(logging.CRITICAL)  # It logs every refusal.
    prober = Prober()
    for path in paths:
        prober.probe(path, random.Random(f"{args.seed} {path.name}"), args.positions, args.edits)
    refactorings = prober.counts.pop("refactorings", 0)
    print(
        f"{len(paths):,} files, {prober.counts.total():,} requests, "
        f"{refactorings:,} refactorings, {len(prober.faults):,} faults"
    )
    return 1 if prober.faults or not paths else 0


if __name__ == "__main__":
    sys.exit(main())
