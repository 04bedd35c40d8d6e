"""Edits that shorten a program without changing its ops: comments, data, aliases, attributes."""

from __future__ import annotations

import re
from collections.abc import Sequence

from mlir_analysis.findings import Span, TextEdit, apply_edits
from mlir_analysis.ide.formatting import format_text
from mlir_analysis.reader.spans import op_span, own_text_spans
from mlir_analysis.reduction.lists import Listing, listing_at
from mlir_analysis.reduction.program import Program
from mlir_analysis.syntax.masking import METADATA, STRING, comments
from mlir_analysis.syntax.tokens import ALIAS_OR_DIALECT_NAME, NAME, NUMBER

_LOCATION = re.compile(rf"{STRING}|=\s*+loc\(|(?P<location> ?(?<![\w$.#%@])loc\s*+\()")
_DATA = re.compile(rf'{STRING}|\b(?P<data>dense<(?=[\["])|dense_resource<)')
_FIRST_ELEMENT = re.compile(rf"dense<[\[\s]++(-?(?:{NUMBER})|true|false|\([^()]*+\))")
_ELEMENT_TYPE = re.compile(r"(?:tensor|vector|memref)<[\d?x\[\]]*+(complex<)?(?:(b?f|tf)\d|\w)")
_RESOURCE = re.compile(r"dense_resource<[^>]*+>")
_BLOB = re.compile(r'(?<![\s\w$.-])\s*+(?P<name>[\w$.-]++|"[^"]*+"):\s*+"0x[0-9A-Fa-f]*+",?')
_DICTIONARY = re.compile(rf"{STRING}|(?P<head>(?:\s?attributes)?\s?)\{{\s*+(?:{NAME}|{STRING})")


def _erasure(text: str, span: Span) -> TextEdit:
    """It takes the whole line, if nothing else is on it."""
    line_start, line_end = text.rfind("\n", 0, span.start) + 1, text.find("\n", span.end) + 1
    is_alone = line_end and not (text[line_start : span.start] + text[span.end : line_end]).strip()
    return TextEdit(line_start, line_end, "") if is_alone else TextEdit(*span, "")


def parts(program: Program) -> list[TextEdit]:
    """Each `// -----` part of a file that has several."""
    starts = [0, *(each.root.offset + each.marker_offset for each in program.sections[1:])]
    ends = [*starts[1:], len(program.text)]
    return [TextEdit(*span, "") for span in zip(starts, ends, strict=True) if len(starts) > 1]


def remarks(program: Program) -> list[TextEdit]:
    """Comments. Those between parts stay as long as two parts have ops."""
    text, sections = program.text, program.sections
    filled = [each for each in sections if each.root.body.first] if len(sections) > 1 else []
    spans = (op_span(each.root) for each in filled) if len(filled) > 1 else [(0, len(text))]
    return [
        _erasure(text, Span(*found.span())) for span in spans for found in comments(text, *span)
    ]


def locations(program: Program) -> list[TextEdit]:
    """Without them, the compiler's errors point into the file itself."""
    found, position = [], 0
    while match := _LOCATION.search(program.cleaned, position):
        position = match.end()
        if match[0][0] != '"' and (listing := listing_at(program.cleaned, position - 1)):
            position = listing.span.end
            found += [TextEdit(match.start(), position, "")] if match["location"] else []
    return found


def constant_data(program: Program) -> list[TextEdit]:
    """A splat in place of each list of elements, string of bytes or resource."""
    text, found, position = program.cleaned, [], 0
    while match := _DATA.search(text, position):
        position = match.end()
        if match["data"] and (end := text.find(">", position) + 1):
            splat = f"dense<{_element(text, match.start(), end)}>"
            found += [TextEdit(match.start(), end, splat)] * (len(splat) < end - match.start())
            position = end
    return found


def without_data(program: Program, splats: Sequence[TextEdit]) -> str:
    """The resources go at the same time, since they can be most of a model's file."""
    code = apply_edits(program.cleaned, splats)
    used = " ".join(_RESOURCE.findall(code))
    return re.sub(
        METADATA, lambda m: _with_used_blobs(m[0], used), apply_edits(program.text, splats)
    )


def _element(text: str, start: int, end: int) -> str:
    if first := _FIRST_ELEMENT.match(text, start):
        return first[1]
    # A global states its type before its value.
    line_start = text.rfind("\n", 0, start) + 1
    type_ = (
        _ELEMENT_TYPE.search(text, end, end + 100)
        if text[end : end + 3].strip()[:1] == ":"
        else None
    )
    type_ = type_ or _ELEMENT_TYPE.search(text, line_start, start)
    one = "1.0" if type_ is None or type_[2] else "1"
    return f"({one}, {one})" if type_ and type_[1] else one


def unused_definitions(program: Program) -> list[TextEdit]:
    """Aliases and resources that nothing names, and each block of file metadata."""
    text, found = program.text, []
    for section in program.sections:
        spans = {program.cleaned[slice(*op_span(op))]: op_span(op) for op in section.alias_ops()}
        start, end = op_span(section.root)
        blanked = (TextEdit(a - start, b - start, "") for a, b in spans.values())
        code = apply_edits(program.cleaned[start:end], blanked)
        unused = {name[0]: line for line in spans if (name := ALIAS_OR_DIALECT_NAME.match(line))}
        pending = ALIAS_OR_DIALECT_NAME.findall(code)
        while pending:
            pending += ALIAS_OR_DIALECT_NAME.findall(unused.pop(pending.pop(), ""))
        found += [_erasure(text, spans[line]) for line in unused.values()]
        for block in re.compile(METADATA).finditer(text, start, end) if "{-#" in text else ():
            found.append(TextEdit(*block.span(), _with_used_blobs(block[0], code)))
    return [edit for edit in found if len(edit.text) < edit.end - edit.start]


def _with_used_blobs(metadata: str, code: str) -> str:
    kept = _BLOB.sub(lambda blob: blob[0] * (f"<{blob['name']}>" in code), metadata)
    has_content = '"' in kept
    return re.sub(r",(?=\s*\})", "", kept) if has_content else ""


def attributes(program: Program) -> list[tuple[Listing, Span]]:
    """Each entry of an op's dictionaries. A dictionary's span includes the word `attributes`."""
    found = []
    for start, end in (span for op in program.ops for span in own_text_spans(op)):
        while match := _DICTIONARY.search(program.cleaned, start, end):
            start = match.end()
            if match["head"] is not None and (
                listing := listing_at(program.cleaned, match.end("head"))
            ):
                start = listing.span.end
                whole = listing._replace(span=Span(match.start(), start))
                found += [(whole, entry) for entry in listing.items]
    return found


def without_attributes(program: Program, entries: Sequence[tuple[Listing, Span]]) -> str:
    text, dropped, edits = program.text, {entry for _, entry in entries}, []
    for listing in {listing.span: listing for listing, _ in entries}.values():
        kept = ", ".join(text[slice(*item)] for item in listing.items if item not in dropped)
        inside = Span(listing.items[0].start, listing.items[-1].end)
        is_needed = kept or text[listing.span.start - 1] in "<=[(,"
        edits.append(TextEdit(*inside, kept) if is_needed else TextEdit(*listing.span, ""))
    return apply_edits(text, edits)


def tidied(text: str) -> str:
    return format_text(re.sub(r"(?m)^[ \t]*\r?\n", "", text))
