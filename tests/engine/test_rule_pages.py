import importlib.util
import re

import pytest

from mlir_analysis.rules.catalog import all_rules
from tests.support import ROOT, cli, lint


@pytest.mark.parametrize(
    "name", sorted(all_rules().keys() - {"compiler-error", "internal-error", "result-changed"})
)
def test_a_pages_example_shows_its_rule(name):
    example = re.search(r"```mlir\n(.*?)```", all_rules()[name].page, re.DOTALL)[1]
    assert name in {finding.code for finding in lint(example)}


def test_generated_pages_are_current():
    spec = importlib.util.spec_from_file_location("generate", ROOT / "docs/generate.py")
    generate = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(generate)
    stale = [
        name
        for name, text in generate.pages().items()
        if (ROOT / "docs" / name).read_text() != text
    ]
    assert not stale, "run `make docs`"


def test_explain_prints_the_page():
    assert cli("explain", "stack-limit").stdout in (ROOT / "docs/rules/stack-limit.md").read_text()
    done = cli("explain", "stack-limt")
    assert (done.returncode, "did you mean 'stack-limit'" in done.stderr) == (2, True)


def test_links_between_pages_lead_somewhere():
    for page in [ROOT / "README.md", *ROOT.glob("docs/**/*.md")]:
        prose = re.sub(r"(?s)```.*?```|`[^`\n]*`", "", page.read_text())
        for target in re.findall(r"\]\((?!https?:)([^)#]+)", prose):
            assert (page.parent / target).exists(), f"{page.name} links to {target}"
