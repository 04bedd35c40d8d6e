import itertools

import pytest

from mlir_analysis.reader import templates
from tests.support import reported

SEPARATOR = "// -----\n"
USER = """\
func.func @shared(%i: index, %t: !t) -> f32 {
  %at = affine.apply #m(%i)
  %x = tensor.extract %t[%at] : !t
  return %x : f32
}
"""
MAP, TYPE = "#m = affine_map<(d) -> (d + 1)>\n", "!t = tensor<8xf32>\n"
DEFINITIONS = {
    "valid": MAP + TYPE,
    "another map": "#m = affine_map<(d, e) -> (d + e)>\n" + TYPE,
    "another type": MAP + "!t = tensor<8xi32>\n",
    "no map": TYPE,
    "an empty map": "#m =\n" + TYPE,
    "a broken map": "#m = affine_map<(d) -> (e)>\n" + TYPE,
    "valid through an alias": MAP + "!e = f32\n!t = tensor<8x!e>\n",
    "another type through an alias": MAP + "!e = i32\n!t = tensor<8x!e>\n",
}


@pytest.fixture
def parsed(monkeypatch):
    """The statements that get parsed, starting from an empty cache."""
    texts, parse = [], templates.parse_statement
    monkeypatch.setattr(templates, "_by_registry", {})
    monkeypatch.setattr(
        templates, "parse_statement", lambda text, *rest: texts.append(text) or parse(text, *rest)
    )
    return texts


def test_sections_with_like_aliases_parse_a_statement_once(parsed):
    sections = [f"#other = {n} : i32\n{MAP}{TYPE}{USER}" for n in range(5)]
    assert reported(SEPARATOR.join(sections)) == []
    assert sum("affine.apply" in text for text in parsed) == 1
    assert sum("tensor.extract" in text for text in parsed) == 1


@pytest.mark.parametrize("name", DEFINITIONS)
def test_a_section_means_the_same_after_any_other(name, parsed):
    text = DEFINITIONS[name] + USER
    alone = reported(text)
    assert bool(alone) != name.startswith("valid")
    for other in DEFINITIONS.values():
        templates._by_registry.clear()
        reported(other + USER)
        assert reported(text) == alone


def test_one_file_keeps_its_sections_aliases_apart():
    for first, second in itertools.permutations(["valid", "another type"]):
        before = DEFINITIONS[first] + USER + SEPARATOR
        lines = [line for line, _ in reported(before + DEFINITIONS[second] + USER)]
        assert lines == [6 if second == "valid" else 6 + before.count("\n")]
