"""Reads the tables in `snippets/`, which hold one op to a paragraph, and has real tools judge them.

A snippet becomes the body of a function. `%(type)` is a new argument of that type, and so is each
bare type in `ins(...)` or `outs(...)`. `map(ij, ji)` is `affine_map<(i, j) -> (j, i)>`.
"""

import re
from pathlib import Path

from tests.support import document, run_tool

VALIDITY = "syntax-error,undefined-value,type-mismatch,invalid-op,unknown-op,internal-error"
SEPARATOR = "\n// -----\n"
GENERIC = ("-mlir-print-op-generic", "-mlir-print-local-scope")


def table(name):
    text = (Path(__file__).parent / "snippets" / f"{name}.txt").read_text()
    return [part.strip() for part in re.split(r"\n(?=\S)", text) if part.strip() and part[0] != "#"]


def function(snippet):
    types = []

    def argument(type_):
        types.append(type_)
        return f"%v{len(types)}"

    def operands(match):
        return f"{match[1]}({', '.join(map(argument, match[2].split('; ')))} : {match[2]})".replace(
            ";", ","
        )

    def affine_map(match):
        return f"affine_map<({', '.join(match[1])}) -> ({', '.join(match[2])})>"

    body = re.sub(r"\b(ins|outs)\(([^%()]+)\)", operands, snippet)
    body = re.sub(r"%\(([^()]+)\)", lambda match: argument(match[1]), body)
    body = re.sub(r"\bmap\((\w*), (\w*)\)", affine_map, body)
    arguments = ", ".join(f"%v{n}: {type_}" for n, type_ in enumerate(types, 1))
    return f"func.func @f({arguments}) {{\n  {body}\n  return\n}}\n"


def judge(texts, *flags, tool="mlir-opt-22"):
    """What the tool prints for each text; empty for one that it rejects."""
    done = run_tool(tool, "-split-input-file", *flags, text=SEPARATOR.join(texts))
    outputs = [part.strip() for part in done.stdout.split("// -----")]
    assert len(outputs) == len(texts), done.stderr[-2000:]
    return outputs


def errors(text):
    return [(f.code, f.message) for f in document(text, select=VALIDITY).findings()]
