"""IREE's real transient memory, read from the dumps around `iree-stream-layout-slices`.

Before that pass, each submission lists the slices that it needs. After it, they lie in one slab,
where slices that are never needed together share room.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from mlir_analysis.bounds.polynomials import Polynomial
from mlir_analysis.engine.peak import amount_of
from mlir_analysis.engine.timeline import (
    HeldBuffer,
    Location,
    Move,
    Peak,
    Timeline,
    bytes_by_step,
)
from mlir_analysis.history.printed import position_of, trailing_location
from mlir_analysis.history.size_formulas import SizeFormulas, total
from mlir_analysis.history.tracking import History

LAYOUT_PASS = "iree-stream-layout-slices"

_NAME = r"%[\w$.#-]+"
_PACK = re.compile(rf"({_NAME}):\d+ = stream\.resource\.pack [^\n]*slices\(\{{([^}}]*)\}}")
_SLICE = re.compile(rf"\] = ({_NAME})")
_ALLOCA = re.compile(
    rf"({_NAME}), {_NAME} = stream\.resource\.alloca .*!stream\.resource<(\w+)>\{{({_NAME})\}}"
)
_DEALLOCA = re.compile(rf"stream\.resource\.dealloca .*?({_NAME}) : !stream\.resource")
_CAPTURE = re.compile(rf"({_NAME}) as ({_NAME})")
_ACCESS = re.compile(rf"(?:\b(ro|wo|rw) )?({_NAME})\[({_NAME})(?: for ({_NAME}))?\]")
_COMMAND = re.compile(r"stream\.cmd\.(\w+)(?: \{?@[^ ]*?::@([\w$.-]+)[ ,(\[}])?")
# IREE names a dispatch after its dearest op. These do no arithmetic.
_ONLY_MOVES = re.compile(
    r"(?:_dispatch|^_encoding)_\d+_(slow_memcpy|transpose|copy|pack|unpack|(?:un)?set_encoding|encode)(?:_[\dD]\w*)?$"
)
_MOVE_WORDS = {
    "slow_memcpy": "copy",
    "encode": "pack",
    "set_encoding": "pack",
    "unset_encoding": "unpack",
}


class _Access(NamedTuple):
    resource: str
    offset: str
    length: str | None
    writes: bool


class _Command(NamedTuple):
    step: int
    kind: str
    callee: str | None
    location: Location | None
    accesses: list[_Access]


@dataclass
class _Allocation:
    lifetime: str
    size: str
    location: Location | None
    first: int
    end: int | None = None
    users: list[tuple[_Command, _Access]] = field(default_factory=list)


def read_transients(history: History) -> list[Timeline]:
    """One for each function that submits work."""
    found = []
    for function in history.functions():
        last = {version.dump.header.when: version for version in function.versions}
        if len(last) == 2 and "stream.cmd.execute" in (before := last["Before"].text):
            name = (function.latest.part.name or "initializer").removesuffix("$async")
            found.append(_Function(before, last["After"].text).timeline(name))
    # IREE runs the `jit_eval` functions while it compiles, to fold constants.
    kept = (each for each in found if not re.fullmatch(r"jit_eval(?:_\d+)?", each.function))
    return [each for each in kept if each.buffers or each.moves]


def _location(line: str) -> Location | None:
    position = position_of(trailing_location(line), or_caller=True)
    return position and Location(position.line, position.column, position.file)


class _Function:
    def __init__(self, before: str, after: str) -> None:
        self._sizes, self._laid_out = SizeFormulas(before), SizeFormulas(after)
        self._slices = {
            f"{name}#0": _SLICE.findall(listed) for name, listed in _PACK.findall(before)
        }
        self._final_sizes = [found[3] for found in _ALLOCA.finditer(after)]
        self._has_branches = re.search(r"\b(?:cf\.|scf\.)\w+", before) is not None
        self._steps: list[Location | None] = []
        self._commands: list[_Command] = []
        self._allocations: list[_Allocation] = []
        self._read(iter(before.split("\n")))

    def _read(self, lines: Iterator[str]) -> None:
        by_name: dict[str, _Allocation] = {}
        for line in lines:
            if found := _ALLOCA.search(line):
                by_name[found[1]] = _Allocation(
                    found[2], found[3], _location(line), len(self._steps)
                )
                self._allocations.append(by_name[found[1]])
            elif (found := _DEALLOCA.search(line)) and found[1] in by_name:
                by_name[found[1]].end = len(self._steps)
            elif "stream.cmd.execute" in line and line.endswith("{"):
                captured = {inner: by_name.get(outer) for outer, inner in _CAPTURE.findall(line)}
                for command in self._submission(line, lines):
                    self._commands.append(command)
                    for access in command.accesses:
                        if allocation := captured.get(access.resource):
                            allocation.users.append((command, access))

    def _submission(self, head: str, lines: Iterator[str]) -> Iterator[_Command]:
        """Commands that run concurrently make one step."""
        indent = head[: len(head) - len(head.lstrip())]
        for line in lines:
            if line.startswith(f"{indent}}}"):
                return
            found = _COMMAND.search(line)
            if found and line.startswith(f"{indent}  stream."):
                self._steps.append(None)
            if found is None or found[1] in ("concurrent", "serial"):
                continue
            text = [line]
            while line.endswith("{") and not text[-1].lstrip().startswith("}"):
                text.append(next(lines, "}"))
            accesses = [
                _Access(resource, offset, length or None, mode != "ro")
                for mode, resource, offset, length in _ACCESS.findall("\n".join(text))
            ]
            if found[1] == "copy" and len(accesses) == 2:
                length = re.search(rf"\], ({_NAME}) :", line)
                accesses = [
                    accesses[0]._replace(writes=False),
                    accesses[1]._replace(length=length and length[1]),
                ]
            location = _location(text[-1])
            self._steps[-1] = self._steps[-1] or location
            yield _Command(len(self._steps) - 1, found[1], found[2], location, accesses)

    def timeline(self, name: str) -> Timeline:
        steps = self._steps or [None]
        buffers: list[HeldBuffer] = []
        taken: list[tuple[range, Polynomial]] = []
        for allocation, final in zip(self._allocations, self._final_sizes, strict=True):
            span = range(allocation.first, len(steps) if allocation.end is None else allocation.end)
            taken.append((span, self._laid_out.of(final)))
            buffers += self._buffers(allocation, span)
        needed = bytes_by_step(buffers, len(steps))
        # Memory is taken only where a submission starts.
        starts = sorted({0, *(span.start for span, _ in taken if span)})
        held = {start: total(size for span, size in taken if start in span) for start in starts}
        start = max(starts, key=lambda start: held[start].sample)
        end = min((span.stop for span, _ in taken if start in span), default=len(steps))
        peak = Peak(max(range(start, end), key=needed.__getitem__), amount_of(held[start]))
        notes = list(self._notes(peak, needed, taken))
        return Timeline(name, steps, buffers, peak, notes, list(self._moves()))

    def _buffers(self, allocation: _Allocation, span: range) -> Iterator[HeldBuffer]:
        slices = self._slices.get(allocation.size)
        if slices is None:
            name = (
                "a result" if allocation.lifetime == "external" else "a value between submissions"
            )
            size = amount_of(self._sizes.of(allocation.size))
            yield HeldBuffer(name, allocation.location, size, (span,), allocation.lifetime)
            return
        users: dict[str | None, list[tuple[_Command, _Access]]] = {}
        pack = allocation.size.removesuffix("0")
        for command, access in allocation.users:
            users.setdefault(self._sizes.base_of(access.offset, pack), []).append((command, access))
        for number, size_name in enumerate(slices, 1):
            if own := users.get(f"{pack}{number}"):
                writers = [command for command, access in own if access.writes] or [own[0][0]]
                maker = next((command for command in writers if command.callee), writers[0])
                yield HeldBuffer(
                    _short_name(maker),
                    maker.location,
                    amount_of(self._sizes.of(size_name)),
                    (range(own[0][0].step, own[-1][0].step + 1),),
                    allocation.lifetime,
                )

    def _notes(
        self, peak: Peak, needed: list[int], taken: list[tuple[range, Polynomial]]
    ) -> Iterator[str]:
        if peak.size.formula is not None:
            yield "the formula leaves out alignment"
            if re.search(r"(?<!dim\()%", peak.size.formula):
                yield "a bare `%name` in a formula is a size that IREE computes at run time"
        elif (gaps := peak.size.bytes - needed[peak.step]) > 0:
            yield f"{gaps:,} bytes of the peak are gaps and padding in IREE's slab"
        whole = amount_of(total(size for _, size in taken))
        if whole != peak.size:
            yield f"IREE's `transient-memory-size` adds up every submission's allocations: {whole}"
        if self._has_branches:
            yield "branches and loops are taken in text order"
        yield "inputs, weights and each dispatch's own stack are not counted"

    def _moves(self) -> Iterator[Move]:
        for command in self._commands:
            named = _ONLY_MOVES.search(command.callee or "")
            if named or command.kind == "copy":
                kind = _MOVE_WORDS.get(named[1], named[1]) if named else "copy"
                lengths = (access.length for access in command.accesses if access.writes)
                size = total(self._sizes.of(length) for length in lengths if length)
                yield Move(kind, _short_name(command), command.location, amount_of(size))


def _short_name(command: _Command) -> str:
    """`main_dispatch_3_matmul_8x8_f32` becomes `dispatch_3_matmul_8x8_f32`."""
    return re.sub(r"^.*?_(?=dispatch_\d)", "", command.callee) if command.callee else command.kind
