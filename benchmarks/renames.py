"""Rename every symbol and a sample of values in a project's tests, and let its own tool judge.

    python benchmarks/renames.py FOLDER iree-opt

A rename is right if the tool accepts the result, and prints the same IR but for the new name.
Only the `// -----` parts that the tool accepts as they are get renamed.
"""

import argparse
import random
import re
import subprocess
from collections import Counter
from pathlib import Path

from mlir_analysis.engine.document import Document
from mlir_analysis.errors import UserError
from mlir_analysis.findings import apply_edits
from mlir_analysis.ide.names import name_at
from mlir_analysis.ide.words import words_in

MARKER = "// -----"
FRESH = "zzfresh"


def printed(tool: str, parts: list[str]) -> list[str]:
    """The generic form of each part, from one run. It is empty where the tool refuses the part."""
    flags = "--split-input-file", "--mlir-print-op-generic"
    text = f"\n{MARKER}\n".join(parts)
    done = subprocess.run([tool, *flags], input=text, capture_output=True, text=True, check=False)
    found = [part.strip() for part in done.stdout.split(MARKER)]
    return found if len(found) == len(parts) else [""] * len(parts)


def renames(text: str, values: int, tally: Counter[str]) -> list[tuple[str, str]]:
    """Each old name, with the text after its rename."""
    document, found = Document(text), []
    words = list(words_in(text, 0, len(text)))
    named = [word for word in words if word.kind == "value"]
    sample = random.Random(text).sample(named, min(values, len(named)))
    seen = set()
    for word in [word for word in words if word.kind == "symbol"] + sample:
        name = None if word.span in seen else name_at(document, word.span.start + 1)
        if name is not None:
            seen.update(each.span for each in name.occurrences())
            try:
                found.append((word.text, apply_edits(text, name.rename(FRESH))))
            except UserError as refusal:
                cause = re.sub(r".* in (.*), which.*|.*?: ", r"\1", str(refusal))
                tally[f"{word.kind}s refused: {cause}"] += 1
    return found


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("paths", type=Path, nargs="+")
    parser.add_argument("tool")
    parser.add_argument("--values", type=int, default=2, help="to rename in each part")
    args = parser.parse_args()
    tally: Counter[str] = Counter()
    for path in (p for top in args.paths for p in sorted(top.rglob("*.mlir")) or [top]):
        parts = re.split(rf"(?m)^{MARKER}.*", path.read_text(errors="replace"))
        before = printed(args.tool, parts)
        trials = [
            (old, text, expected)
            for part, expected in zip(parts, before, strict=True)
            if expected
            for old, text in renames(part, args.values, tally)
        ]
        after = printed(args.tool, [text for _, text, _ in trials]) if trials else []
        for (old, _, expected), found in zip(trials, after, strict=True):
            kind, bare = "symbols" if old[0] == "@" else "values", old[1:].strip('"')
            is_right = found.replace(FRESH, bare).replace('"', "") == expected.replace('"', "")
            verdict = "right" if is_right else "changed" if found else "rejected"
            tally[f"{kind} {verdict}"] += 1
            if not is_right:
                print(f"{path}: {old}: {verdict}", flush=True)
    print(*(f"{count:7,} {what}" for what, count in sorted(tally.items())), sep="\n")
    return int(any(what.endswith(("changed", "rejected")) for what in tally))


if __name__ == "__main__":
    raise SystemExit(main())
