"""An op's custom form with blanks to fill in, in the snippet syntax that editors share."""

from __future__ import annotations

import re
from collections.abc import Iterable
from functools import lru_cache

from mlir_analysis.assembly.declaration import Declaration
from mlir_analysis.ide.imported_ops import outline
from mlir_analysis.ir.definition import OpDef
from mlir_analysis.ods.op import ImportedOp

# Below, «text» is a blank, and blanks with equal text are filled in together.
_BODY = "{\n\t«»\n}"
_SCF_BOUNDS = "(%«i») = (%«lower») to (%«upper») step (%«step»)"
_INS_OUTS = "ins(%«inputs» : «input types») outs(%«init» : «type»)"
_TRANSFER = "%«base»[%«indices»]"
_WRITTEN = {
    "affine.for": f"%«i» = «0» to «upper» {_BODY}",
    "affine.parallel": f"(%«i») = («0») to («upper») {_BODY}",
    "arith.constant": "«0» : «index»",
    "arith.select": "%«condition», %«if_true», %«if_false» : «type»",
    "func.func": "@«name»(«arguments») {\n\t«»\n\treturn\n}",
    "linalg.broadcast": f"{_INS_OUTS} dimensions = [«0»]",
    "linalg.generic": '{indexing_maps = [«maps»], iterator_types = [«"parallel"»]} '
    f"{_INS_OUTS} {{\n^bb0(%«in»: «f32», %«out»: «f32»):\n"
    "\tlinalg.yield %«in» : «f32»\n} -> «type»",
    "linalg.map": f"{{ «arith.addf» }} {_INS_OUTS}",
    "linalg.reduce": f"{{ «arith.addf» }} {_INS_OUTS} dimensions = [«0»]",
    "linalg.transpose": f"{_INS_OUTS} permutation = [«1, 0»]",
    "linalg.yield": "%«values» : «types»",
    "scf.for": f"%«i» = %«lower» to %«upper» step %«step» {_BODY}",
    "scf.forall": f"(%«i») in (%«upper») {_BODY}",
    "scf.forall.in_parallel": _BODY,
    "scf.parallel": f"{_SCF_BOUNDS} {_BODY}",
    "scf.while": "(%«before» = %«init») : («type») -> «type» {\n\tscf.condition(%«condition») "
    "%«before» : «type»\n} do {\n^bb0(%«after»: «type»):\n\tscf.yield %«next» : «type»\n}",
    "vector.transfer_read": f"{_TRANSFER}, %«padding» : «base type», «vector type»",
    "vector.transfer_write": f"%«vector», {_TRANSFER} : «vector type», «base type»",
}
_DIRECTIVES = {
    "@mixed": "[«{0}»]",
    "@applied": "«{0}»(%«{1}»)",
    "@subscripts": "[%«{1}»]",
    "@successor": "^«block{0}»",
    "@signature": "(«operand types») -> «result type»",
    "@bare": "«{0}»",
    "@bare_map": "«{0}»",
    "@global_contents": "«type»",
    "@prefetch_hints": "«read», locality<«3»>, «data»",
}
_OPTIONAL = re.compile(r"\[\|(?:(?!\[\|).)*?(?:\|\|((?:(?!\[\|).)*?))?\|\]")
_BLANK = re.compile("«(.*?)»")


@lru_cache(maxsize=4096)
def snippet_for(definition: OpDef) -> str:
    """An op's name and its form with blanks, or the name alone if the form has no outline."""
    form = _WRITTEN.get(definition.name) or _outline(definition)
    numbers: dict[str, int] = {}

    def number(blank: re.Match[str]) -> str:
        if not blank[1]:
            return "$0"
        return f"${{{numbers.setdefault(blank[1], len(numbers) + 1)}:{blank[1]}}}"

    form = form.removeprefix("~") if form[:1] in ("", "~") else f" {form}"
    return definition.name + _BLANK.sub(number, form)


def _outline(definition: OpDef) -> str:
    if isinstance(definition, ImportedOp):
        return _joined((text, text in ("(", "[", "<")) for text in outline(definition.model))
    if not isinstance(definition, Declaration):
        return ""
    if definition.parse is not None:
        return f"{_INS_OUTS} -> «type»" if definition.structured else ""
    format_, replaced = definition.format, 1
    while replaced:
        format_, replaced = _OPTIONAL.subn(r"\1", format_)
    elements = format_.split()
    return _joined((_element(definition, e.removeprefix("~")), e[0] == "~") for e in elements)


def _joined(parts: Iterable[tuple[str, bool]]) -> str:
    """Each part is a text, and whether it follows the last with no space."""
    form = ""
    for text, is_tight in parts:
        if text:
            is_glued = is_tight or text[0] in ",)]>" or form[-1:] in ("(", "[", "<")
            form += text if is_glued and form else f"{'~' if is_glued else ' ' * bool(form)}{text}"
    # Only the last region gets the cursor.
    return form.replace("«»", "", form.count("«»") - 1)


def _element(declaration: Declaration, element: str) -> str:
    names = re.findall(r"\w+", element)
    if element[0] == "@":
        return _DIRECTIVES.get(f"@{names[0]}", "").format(*names[1:])
    if element.startswith("type("):
        return f"«{names[1]} type»"
    if element[0] != "$":
        return element
    if names[0] in declaration.group_index:
        return f"%«{names[0]}»"
    if names[0] in declaration.regions:
        return _BODY
    return "@" * (names[0] in (*declaration.references, "sym_name")) + f"«{names[0]}»"
