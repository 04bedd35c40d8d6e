"""The modules and functions of one dump, found by the printer's layout and without parsing."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from mlir_analysis.syntax.masking import STRING

_SYMBOL = rf"@(?P<name>[\w$.-]+|{STRING})"
_HEAD = re.compile(
    rf"""^(?P<indent>[ \t]*+)(?:
        (?P<kind>[a-z_][\w.]*+)(?:[ ][a-z_]++)*+[ ]{_SYMBOL}(?P<signature>[(<])?
      | (?P<unnamed>(?:builtin\.)?module|\w+\.initializer)(?=[ ](?:attributes|\{{))
      | "(?P<generic>[\w.]++)"\(\)(?=.*\(\{{$)
    )""",
    re.MULTILINE | re.VERBOSE,
)
# An op that holds the whole dump but is no symbol, such as `firrtl.circuit "Top" {`.
_OTHER_TOP = re.compile(
    r"^(?P<indent>)(?:%\S+ = )?\"?(?P<kind>[a-z_]\w*\.[\w.]+).*\{$", re.MULTILINE
)
_GENERIC_NAME = re.compile(rf"sym_name = ({STRING})")
_SIGNATURE_END = re.compile(r"(?:[ \t]*+(?![a-z_]+\.|\}|//)[^\n{]++\n)*?[^\n]*\{[ \t]*\n")
_MESSAGE = re.compile(r"\n(?:[^\s/][^\n\"]*?: |/[^/\n][^\n\"]*?: )?(?:error|warning|note|remark): ")


class Unreadable(Exception):
    """The dump holds no whole op. The message says why."""


@dataclass(eq=False, slots=True)
class Part:
    """An op with a body: whole lines, from `start` up to `end`."""

    kind: str
    name: str | None
    is_function: bool
    start: int
    end: int
    indent: str
    children: list[Part] = field(default_factory=list)

    @property
    def is_implied(self) -> bool:
        """Whether it is the module around functions that stand side by side."""
        return bool(self.children) and self.children[0].start == self.start

    def walk(self) -> Iterator[Part]:
        yield self
        for child in self.children:
            yield from child.walk()


def outline(dump: str) -> Part:
    """The op that was dumped. Several functions side by side count as one module."""
    message = _MESSAGE.search(f"\n{dump[:2000]}")
    first = _HEAD.search(dump)
    if first is None or first["indent"]:
        other = _OTHER_TOP.search(dump, 0, first.start() if first else len(dump))
        if other and not (message and message.start() < other.start()):
            end = _end_of_body(dump, other.end(), "", len(dump))
            inside = list(_parts(dump, other.end(), end))
            return Part(other["kind"], None, False, other.start(), end, "", inside)
    tops: list[Part] = []
    for part in _parts(dump, 0, len(dump), stop_at_message=True):
        if tops and part.kind == "module":
            break  # The tool's own output follows its last dump.
        tops.append(part)
        if part.kind == "module":
            break
    if not tops and first and not dump[: first.start()].strip():
        end = dump.find("\n", first.end()) + 1 or len(dump)
        name = first["name"] and first["name"].strip('"')
        return Part(first["kind"] or "", name, False, first.start(), end, "")  # A declaration.
    if not tops:
        shown = next((line for line in dump[:5000].split("\n") if line.strip()), None)
        raise Unreadable(
            f"it holds no op, but starts with {shown[:60]!r}" if shown else "it is empty"
        )
    if len(tops) == 1:
        return tops[0]
    return Part("module", None, False, tops[0].start, tops[-1].end, "", tops)


def _parts(text: str, start: int, end: int, stop_at_message: bool = False) -> Iterator[Part]:
    position = start
    while head := _HEAD.search(text, position, end):
        if stop_at_message and _MESSAGE.search(f"\n{text[position : head.start()]}"):
            return
        position = text.find("\n", head.end(), end) + 1 or end
        first_line = text[head.start() : position].rstrip()
        if not first_line.endswith("{"):
            is_open = first_line.count("(") > first_line.count(")")
            rest = _SIGNATURE_END.match(text, position, end) if is_open else None
            if rest is None:
                continue  # A declaration.
            position = rest.end()
        body, position = position, _end_of_body(text, position - 1, head["indent"], end)
        kind = (head["kind"] or head["unnamed"] or head["generic"]).removeprefix("builtin.")
        name, is_function = head["name"], bool(head["signature"]) or kind.endswith("initializer")
        if head["generic"]:
            own = first_line + text[text.rfind("\n", 0, position - 1) : position]
            named = _GENERIC_NAME.search(own)
            name, is_function = named and named[1], "function_type = " in own
        children = [] if is_function else list(_parts(text, body, position))
        name = name.strip('"') if name else None
        yield Part(kind, name, is_function, head.start(), position, head["indent"], children)


def _end_of_body(text: str, position: int, indent: str, end: int) -> int:
    """Past the line that closes an op's last region."""
    while (found := text.find(f"\n{indent}}}", position, end)) >= 0:
        position = text.find("\n", found + 1, end)
        if position < 0:
            return end
        if text[position - 1] != "{":
            return position + 1
    raise Unreadable("it is cut short")
