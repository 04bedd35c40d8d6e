"""Steps a transform script op by op, although the compiler runs all of it in one pass.

A copy of the script gets a `transform.print` before and after each op, on the op's own lines. What
those print becomes dumps inside the interpreter's.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

from mlir_analysis.engine.document import Document
from mlir_analysis.findings import TextEdit, apply_edits
from mlir_analysis.history.log import Dump, Log
from mlir_analysis.ir.core import Op
from mlir_analysis.reader.spans import op_span
from mlir_analysis.settings import Settings
from mlir_analysis.syntax.masking import clean

_SEQUENCES = ("transform.named_sequence", "transform.sequence")
# The ops whose regions hold further steps. Those of others hold patterns or conversions.
_NESTING = (*_SEQUENCES, "transform.foreach", "transform.alternatives")
_MARK = "mlir-analyzer"
_PRINTED = re.compile(
    rf"\[\[\[ IR printer: ({_MARK} (Start|Before|After) (\S+) (\d+)) top-level \]\]\]\n".encode()
)
# The generic form is the only one that every release takes.
_PRINT = '"transform.print"() <{{name = "{name}"}}> : () -> ()'
_OUR_PRINT = re.compile(rf'\n *"?transform\.print[^\n]*"{_MARK} [^\n]*'.encode())
_INTERPRETER = re.compile(r"transform-.*interpreter")


def mentions_script(text: str) -> bool:
    return any(name in text for name in _SEQUENCES)


def with_prints(text: str, settings: Settings) -> str | None:
    """None if the text has no script."""
    edits: list[TextEdit] = []
    document, code = Document(text, settings), clean(text)
    for section in document.source.sections:
        part = code[slice(*op_span(section.root))]
        for sequence in section.root.walk():
            if sequence.name in _SEQUENCES and not _is_nested(sequence):
                found = re.match(r"[^@{]*@([\w$.-]+)", code[sequence.start : sequence.start + 300])
                name = re.escape(found[1]) if found else None
                if not (name and re.search(rf"@{name}\s*->|collect_matching @{name}\b", part)):
                    is_entry = not name or len(re.findall(rf"@{name}(?![\w$.-])", part)) == 1
                    edits += _prints(document, code, sequence, is_entry)
    return apply_edits(text, edits) if edits else None


def _is_nested(op: Op) -> bool:
    return any(parent.name in _NESTING for parent in op.ancestors())


def _prints(document: Document, code: str, holder: Op, is_entry: bool) -> Iterator[TextEdit]:
    for op in (op for region in holder.regions for block in region.blocks for op in block.ops):
        if op.length and op.name.startswith("transform.") and op.name != "transform.yield":
            line = document.lines.line_of(op.start) + 1
            start, end = op_span(op)
            end = start + len(code[start:end].rstrip())
            before, after = (
                _PRINT.format(name=f"{_MARK} {when} {op.name} {line}")
                for when in ("Start" if is_entry else "Before", "After")
            )
            is_entry = False
            # The first goes at the end of the line above, so that the op keeps its column.
            gap = start
            while code[gap - 1].isspace():
                gap -= 1
            yield TextEdit(gap, gap, f" {before} ")
            if op.name in _NESTING:
                yield from _prints(document, code, op, False)
            yield TextEdit(end, end, f" {after}")


class _Printed(NamedTuple):
    mark: bytes
    when: str
    op: str
    line: int
    text: bytes
    is_in_payload: bool  # The script stands in the module that it transforms.

    def as_dump(self, when: str, failed: bool = False) -> bytes:
        title = f"{when} {self.op}{' Failed' * failed} (line-{self.line})"
        return f"// -----// IR Dump {title} //----- //\n".encode() + self.text + b"\n"


def with_script_steps(log: Log, printed: bytes) -> Iterator[bytes]:
    """The log, with each run of a script placed after the dump before its interpreter."""
    runs, position = _runs(printed), 0
    for dump in log.dumps:
        if runs and dump.header.when == "Before" and _INTERPRETER.search(dump.header.flag or ""):
            own = log.data[dump.start : dump.end]
            if (
                runs[0][0].is_in_payload
                and b"\nmodule" in b"\n" + own
                and runs[0][0].mark not in own
            ):
                continue  # This part of a split file has no script that starts.
            # The interpreter's messages follow its dump, and belong to its last step.
            cut = dump.start + (own.find(b"\n\n") + 2 if b"\n\n" in own else len(own))
            yield _OUR_PRINT.sub(b"", log.data[position:cut])
            steps = runs.pop(0)
            yield from (step.as_dump(step.when) for step in steps)
            yield _OUR_PRINT.sub(b"", log.data[cut : dump.end])
            if _fails_next(log, dump) and (unfinished := _unfinished(steps)):
                yield unfinished._replace(text=steps[-1].text).as_dump("After", failed=True)
            position = dump.end
    yield _OUR_PRINT.sub(b"", log.data[position:])


def _runs(printed: bytes) -> list[list[_Printed]]:
    runs: list[list[_Printed]] = []
    pieces = _PRINTED.split(printed)[1:]
    for mark, when, op, line, text in zip(*[iter(pieces)] * 5, strict=True):
        if when == b"Start" or not runs:
            runs.append([])
        own = _OUR_PRINT.sub(b"", text.partition(b"[[[ IR printer")[0])
        side = when.decode().replace("Start", "Before")
        runs[-1].append(_Printed(mark + b'"', side, op.decode(), int(line), own, mark in text))
    return runs


def _fails_next(log: Log, dump: Dump) -> bool:
    same = (later for later in log.dumps[dump.index + 1 :] if later.header.flag == dump.header.flag)
    return next((later.header.failed for later in same), False)


def _unfinished(steps: list[_Printed]) -> _Printed | None:
    """The innermost op that started and never ended."""
    started: list[_Printed] = []
    for step in steps:
        if step.when == "Before":
            started.append(step)
        else:
            while started and started.pop().line != step.line:
                pass
    return started[-1] if started else None
