from xml.etree.ElementTree import fromstring

import pytest

from mlir_analysis.engine.timeline import Amount, HeldBuffer, Location, Timeline, highest_step
from mlir_analyzer.report.plot import MAX_FUNCTIONS, WIDTH, plot

SVG = "{http://www.w3.org/2000/svg}"


def staircase(count, function="f", name="%b", scale=1):
    """Each buffer is held for three steps, and the one in the middle is the largest."""
    steps = [Location(line) for line in range(1, count + 4)]
    sizes = [scale * (1000 if i == count // 2 else 10) for i in range(count)]
    buffers = [
        HeldBuffer(f"{name}{i}", steps[i], Amount(size), (range(i, i + 3),))
        for i, size in enumerate(sizes)
    ]
    return Timeline(function, steps, buffers, highest_step(buffers, len(steps)))


def groups(svg, kind):
    return [g for g in fromstring(svg).iter(f"{SVG}g") if g.get("class") == kind]


def test_the_peak_is_the_first_step_that_holds_the_most():
    timeline = staircase(10)
    assert timeline.peak == (5, Amount(1020))
    assert [buffer.name for buffer in timeline.live] == ["%b5", "%b3", "%b4"]


@pytest.mark.parametrize("count", [10, 2000])
def test_every_buffer_is_drawn_inside_the_picture_and_leads_to_its_line(count):
    svg = plot([staircase(count)])
    assert {int(g.get("data-line")) for g in groups(svg, "buffer")} == set(range(1, count + 1))
    assert [g.get("data-line") for g in groups(svg, "peak")] == [str(count // 2 + 1)]
    height = float(fromstring(svg).get("height"))
    assert height < 800
    for rect in fromstring(svg).iter(f"{SVG}rect"):
        x, y, width, tall = (float(rect.get(name)) for name in ("x", "y", "width", "height"))
        assert width >= 2 and tall >= 1.5 and x + width <= WIDTH and y + tall <= height


def test_names_stay_text():
    name = '</text><script>alert("&")</script>\x1b\x00\ud800'
    root = fromstring(plot([staircase(3, function=name, name=name)]).encode())
    assert not [element for element in root.iter() if "script" in element.tag]
    assert '@</text><script>alert("&")</script>\ufffd\ufffd\ufffd' in root.itertext()


def test_an_embedded_picture_takes_its_colours_from_the_page():
    assert "prefers-color-scheme: dark" in plot([staircase(3)])
    assert "style" not in plot([staircase(3)], embedded=True)


def test_only_the_highest_peaks_of_many_functions_are_drawn():
    svg = plot([staircase(3, f"f{n}", scale=n + 1) for n in range(MAX_FUNCTIONS + 2)])
    drawn = [g.get("data-function") for g in fromstring(svg) if g.get("data-function")]
    assert drawn == [f"f{n}" for n in range(2, MAX_FUNCTIONS + 2)]
    assert "Not drawn: 2 functions" in svg
    assert "No buffers" in plot([])
