"""Draws timelines as SVG: the bytes held at each op, above each buffer's lifetime."""

from __future__ import annotations

import re
from collections.abc import Sequence
from itertools import groupby
from xml.etree.ElementTree import Element, SubElement, tostring

from mlir_analysis.bounds.polynomials import SAMPLE_SIZE
from mlir_analysis.engine.timeline import (
    HeldBuffer,
    Location,
    Timeline,
    bytes_by_step,
)
from mlir_analysis.wording import counted, show_bytes

WIDTH = 1000
MAX_FUNCTIONS = 12
MAX_ROWS = 40  # With more buffers, only the largest get a row with a name.
_NAMED_OF_MANY = 12
_MARGIN, _LEFT, _RIGHT_MARGIN = 16, 290, 24
_CURVE_HEIGHT, _ROW_HEIGHT, _OVERVIEW_HEIGHT = 130, 18, 260
_CHARACTER = 7.3  # The width of one, in the 12-pixel monospace font.
# Both stand out on white and on near-black, and differ for every kind of colour vision.
_AT_PEAK, _OTHER = "#d9730d", "#4a8fd1"
_PAGE_STYLE = """
svg { color: #1f2328; background: #ffffff }
@media (prefers-color-scheme: dark) { svg { color: #e6edf3; background: #16191d } }
g[data-line]:hover { font-weight: bold }
"""
_NOT_IN_XML = re.compile("[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


def plot(timelines: Sequence[Timeline], embedded: bool = False, width: int = WIDTH) -> str:
    """One picture of the functions that hold buffers.

    Each buffer, and the peak's mark, is a `<g>` with `data-line`, `data-column` and, if it is in
    another file, `data-file`. An `embedded` picture has no style sheet: it takes the text colour
    and background of the page around it.
    """
    svg = Element("svg", {"xmlns": "http://www.w3.org/2000/svg", "fill": "currentColor"})
    _set(svg, font_family="ui-monospace, Menlo, Consolas, monospace", font_size=12)
    if not embedded:
        SubElement(svg, "style").text = _PAGE_STYLE
    holding = [timeline for timeline in timelines if timeline.buffers]
    largest = sorted(range(len(holding)), key=lambda i: -holding[i].peak.size.bytes)
    y = 0.0
    for index in sorted(largest[:MAX_FUNCTIONS]):
        y = _Panel(svg, holding[index], y, width).draw()
    if not holding or len(holding) > MAX_FUNCTIONS:
        left_out = counted(len(holding) - MAX_FUNCTIONS, "function")
        remark = f"Not drawn: {left_out} with a lower peak." if holding else "No buffers."
        _text(svg, _MARGIN, y := y + 24, remark)
    height = round(y + _MARGIN)
    _set(svg, width=width, height=height, viewBox=f"0 0 {width} {height}")
    return tostring(svg, encoding="unicode") + "\n"


class _Panel:
    """One function. `y` is the bottom of what has been drawn."""

    def __init__(self, svg: Element, timeline: Timeline, y: float, width: int) -> None:
        self.group = _add(svg, "g", data_function=timeline.function)
        self.timeline = timeline
        self.y = y
        self.right, self.room = width - _RIGHT_MARGIN, width - 2 * _MARGIN

    def x(self, step: float) -> float:
        return _LEFT + (self.right - _LEFT) * step / len(self.timeline.steps)

    def draw(self) -> float:
        timeline = self.timeline
        self._heading()
        top = self.y
        self._curve()
        self._line_numbers()
        buffers = sorted(timeline.buffers, key=lambda b: b.spans[0].start if b.spans else 0)
        if len(buffers) <= MAX_ROWS:
            self._rows(buffers)
        else:
            named = timeline.live[:_NAMED_OF_MANY]
            self._caption(f"The largest {len(named)} of the {len(timeline.live):,} at the peak")
            self._rows(named)
            self._caption(f"All {len(buffers):,} buffers, in order of allocation")
            self._overview(buffers)
        self._mark_peak(top)
        self._legend()
        return self.y + 12

    def _heading(self) -> None:
        timeline, at = self.timeline, self.timeline.peak_location
        self.y += 28
        _text(self.group, _MARGIN, self.y, timeline.title, self.room, font_weight="bold")
        where = f" at line {at.line}" if at else ""
        summary = f"Peak{where}, in {counted(len(timeline.live), 'buffer')}: {timeline.peak.size}"
        self.y += 18
        _text(self.group, _MARGIN, self.y, summary, self.room)
        self.y += 26

    def _curve(self) -> None:
        totals = bytes_by_step(self.timeline.buffers, len(self.timeline.steps))
        most, floor = max(*totals, 1), self.y + _CURVE_HEIGHT
        for level in range(0, most + 1, _byte_step(most)):
            y = floor - _CURVE_HEIGHT * level / most
            _line(self.group, _LEFT, y, self.right, y, stroke_opacity=0.15)
            _text(self.group, _LEFT - 8, y + 4, show_bytes(level, short=True), text_anchor="end")
        _text(self.group, _MARGIN, self.y + 12, "Bytes held", opacity=0.75)
        # Steps that share a pixel show their highest total, so that no spike is lost.
        outline = [f"M{_LEFT} {floor:.1f}"]
        for _, column in groupby(range(len(totals)), lambda step: int(self.x(step))):
            steps = list(column)
            y = floor - _CURVE_HEIGHT * max(totals[step] for step in steps) / most
            outline.append(f"V{y:.1f}H{self.x(steps[-1] + 1):.1f}")
        shape = "".join(outline) + f"V{floor:.1f}Z"
        _add(self.group, "path", d=shape, fill=_OTHER, fill_opacity=0.35, stroke=_OTHER)
        self.y = floor

    def _line_numbers(self) -> None:
        steps, last_x, last_line = self.timeline.steps, -100.0, 0
        _text(self.group, _MARGIN, self.y + 18, "Program order, by line", opacity=0.75)
        for step, at in enumerate(steps):
            x = self.x(step + 0.5)
            if at is not None and at.line != last_line and x - last_x >= 56:
                _line(self.group, x, self.y, x, self.y + 5)
                _text(self.group, x, self.y + 18, str(at.line), text_anchor="middle")
                last_x, last_line = x, at.line
        self.y += 28

    def _caption(self, caption: str) -> None:
        _text(self.group, _MARGIN, self.y + 16, caption, opacity=0.75)
        self.y += 24

    def _rows(self, buffers: Sequence[HeldBuffer]) -> None:
        for buffer in buffers:
            row = self._bars(buffer, self.y + 3, _ROW_HEIGHT - 6)
            # The whole row takes the click, however short the bar is.
            size = {"width": self.right - _MARGIN, "height": _ROW_HEIGHT}
            _add(row, "rect", x=_MARGIN, y=self.y, fill_opacity=0, **size)
            base, amount = self.y + 13, buffer.size
            shown = _fit(amount.formula or show_bytes(amount.bytes, short=True), 150)
            room = _LEFT - _MARGIN - 20 - len(shown) * _CHARACTER
            _text(row, _MARGIN, base, _fit(buffer.name, room))
            _text(row, _LEFT - 8, base, shown, text_anchor="end")
            self.y += _ROW_HEIGHT
            _line(self.group, _MARGIN, self.y, self.right, self.y, stroke_opacity=0.07)

    def _overview(self, buffers: Sequence[HeldBuffer]) -> None:
        pitch, step = min(_OVERVIEW_HEIGHT / len(buffers), 4), self.timeline.peak.step
        # Thin rows overlap, so those at the peak are drawn last.
        for row, buffer in sorted(enumerate(buffers), key=lambda pair: pair[1].is_held_at(step)):
            self._bars(buffer, self.y + row * pitch, max(pitch - 1, 1.5))
        self.y += pitch * len(buffers) + 2

    def _bars(self, buffer: HeldBuffer, y: float, height: float) -> Element:
        facts = [buffer.name, str(buffer.size), buffer.space, buffer.detail]
        facts += [f"line {buffer.location.line}"] if buffer.location else []
        group = _link(self.group, buffer.location, ", ".join(filter(None, facts)), "buffer")
        colour = _AT_PEAK if buffer.is_held_at(self.timeline.peak.step) else _OTHER
        for span in buffer.spans:
            x, width = self.x(span.start), max(self.x(span.stop) - self.x(span.start), 2)
            _add(group, "rect", x=x, y=y, width=width, height=height, fill=colour)
        return group

    def _mark_peak(self, top: float) -> None:
        peak = self.timeline.peak
        x = self.x(peak.step + 0.5)
        mark = _link(self.group, self.timeline.peak_location, f"Peak: {peak.size}", "peak")
        # The line leaves a gap for the line numbers.
        for start, end in (top - 4, top + _CURVE_HEIGHT), (top + _CURVE_HEIGHT + 26, self.y):
            _line(mark, x, start, x, end, stroke_dasharray="4 3")
        _text(mark, x, top - 9, "peak", text_anchor="middle", font_weight="bold")

    def _legend(self) -> None:
        self.y += 22
        for x, colour, label in (_LEFT, _AT_PEAK, "held at the peak"), (460, _OTHER, "others"):
            _add(self.group, "rect", x=x, y=self.y - 10, width=12, height=12, fill=colour)
            _text(self.group, x + 18, self.y, label, opacity=0.75)
        notes = list(self.timeline.notes)
        if any(buffer.size.formula for buffer in self.timeline.buffers):
            notes.append(f"the curve takes each unknown of a formula to be {SAMPLE_SIZE:,}")
        for note in notes:
            self.y += 18
            _text(self.group, _MARGIN, self.y, f"Note: {note}", self.room, opacity=0.75)


def _byte_step(most: int) -> int:
    """A power of two that gives two to four grid lines above zero."""
    return 1 << max(most.bit_length() - 2, 0)


def _fit(text: str, width: float) -> str:
    room = int(width / _CHARACTER)
    return text if len(text) <= room else text[: room - 1] + "…"


def _clean(text: str) -> str:
    return _NOT_IN_XML.sub("\ufffd", text)


def _set(element: Element, **attributes: str | float) -> None:
    for name, value in attributes.items():
        shown = _clean(value) if isinstance(value, str) else f"{round(value, 2):g}"
        element.set(name.replace("_", "-"), shown)


def _add(parent: Element, tag: str, **attributes: str | float) -> Element:
    element = SubElement(parent, tag)
    _set(element, **attributes)
    return element


def _line(parent: Element, x1: float, y1: float, x2: float, y2: float, **more: str | float) -> None:
    _add(parent, "line", x1=x1, y1=y1, x2=x2, y2=y2, stroke="currentColor", **more)


def _text(
    parent: Element, x: float, y: float, text: str, room: float = WIDTH, /, **more: str | float
) -> None:
    """Text that is too long for the picture is cut, and is whole in its tooltip."""
    element = _add(parent, "text", x=x, y=y, **more)
    shown = _fit(text, room)
    element.text = _clean(shown)
    if shown != text:
        SubElement(element, "title").text = _clean(text)


def _link(parent: Element, at: Location | None, tooltip: str, kind: str) -> Element:
    group = SubElement(parent, "g", {"class": kind})
    if at is not None:
        _set(group, data_line=str(at.line), data_column=str(at.column))
        if at.file is not None:
            _set(group, data_file=at.file)
    SubElement(group, "title").text = _clean(tooltip)
    return group
