"""Random edits, for the incremental and fuzzing tests."""

import re

SNIPPETS = [
    "%", "%c0", "%x", "%len", "%fresh", " ", "\n", "\n\n", "{", "}", "(", ")", "<", ">", ",", ":", "=",
    '"', "// ", "...", "^bb1", "^bb0:", "#same", "index", "i64", "8", "?", "max", "\r\n", "é", "\n// -----\n",
    "\n    %extra = arith.constant 1 : index\n", "\n  %c8 = arith.constant 9 : index\n", "\n    scf.yield\n",
    "\n    %e2 = tensor.empty() : tensor<4xf32>\n", "\n  scf.execute_region {\n    scf.yield\n  }\n",
    "\n#same = affine_map<(d0) -> (d0 + 1)>\n", "\nfunc.func @sink() {\n  return\n}\n",
    " // mlir-analyzer: ignore[unbounded-alloca]", "\n// mlir-analyzer: target=iree-3\n",
]  # fmt: skip
_TOKEN = re.compile(r"[%^#!@]?[\w.]+|\S")


def random_edit(rng, text):
    """A (start, end, replacement) of the kind that people make."""
    tokens = [match.span() for match in _TOKEN.finditer(text)] or [(0, 0)]
    lines = [match.span() for match in re.finditer(r".*\n", text)] or [(0, 0)]
    start, end = rng.choice(tokens)
    choice = rng.randrange(8)
    if choice == 0:
        return start, end, ""
    if choice == 1:
        return start, end, text[slice(*rng.choice(tokens))]
    if choice == 2:
        alike = [span for span in tokens if text[span[0] : span[0] + 1] == text[start : start + 1]]
        return start, end, text[slice(*rng.choice(alike))]
    if choice == 3:
        return (*rng.choice(lines), "")
    if choice == 4:
        at = rng.choice(lines)[0]
        return at, at, text[slice(*rng.choice(lines))]
    if choice == 5:
        at = rng.choice(lines)[1] - bool(text)
        return max(at, 0), max(at, 0), rng.choice(SNIPPETS)
    at = rng.randint(0, len(text))
    return at, min(len(text), at + rng.choice([0, 0, 1, 3, 40])), rng.choice([*SNIPPETS, ""])


def snapshot(document):
    """All that the reader knows, in a form that compares across documents."""

    def value(v):
        owner = v.op or (v.owner_block and (v.owner_block.label or v.owner_block.parent))
        return v.name, v.type.text, owner and owner.start, v.index, len(v.users)

    def op(o):
        regions = [
            (
                r.offset,
                r.length,
                sorted(r.names or ()),
                [(b.name, [value(a) for a in b.args]) for b in r.blocks],
            )
            for r in o.regions
        ]
        operands, results = [value(v) for v in o.operands], [value(v) for v in o.results]
        return o.name, o.kind, o.start, o.length, operands, results, dict(o.attrs), regions

    return [op(o) for section in document.source.sections for o in section.root.walk()]
