"""Writes the pages that come from the source: one for each rule, and the list of ops."""

import textwrap
from collections.abc import Iterable
from itertools import groupby
from pathlib import Path

from mlir_analysis.assembly.declaration import OLD_SPELLINGS, UNMODELLED
from mlir_analysis.ir.registry import all_definitions
from mlir_analysis.rules.catalog import all_rules, page_of

NOTICE = "<!-- Written by `make docs` from the source. -->"


def rule_index() -> str:
    rows = [
        f"| [`{rule.name}`]({rule.name}.md) | {rule.severity} | {rule.summary} |"
        for rule in all_rules().values()
    ]
    head = ["# Rules", "", "`mlir-analyzer explain RULE` prints a rule's page.", ""]
    return "\n".join([*head, "| Rule | Level | Reports |", "|---|---|---|", *rows])


def by_dialect(names: Iterable[str]) -> str:
    groups = groupby(sorted(names), key=lambda name: name.partition(".")[0])
    items = (
        f"- **{dialect}**: " + ", ".join(f"`{name.partition('.')[2]}`" for name in group)
        for dialect, group in groups
    )
    return "\n".join(textwrap.fill(item, 100, subsequent_indent="  ") for item in items)


def op_list() -> str:
    modelled = {definition.name for definition in all_definitions()}
    old = sorted(
        {
            f"| `{name}` | {spelling.advice or f'`{spelling.now}`'} | {spelling.changed_in} |"
            for name, spellings in OLD_SPELLINGS.items()
            for spelling in spellings
        }
    )
    sections = [
        "# Ops",
        "[Reading files](reading.md) says what it means for an op to be modelled or opaque.",
        f"## Modelled ({len(modelled)})",
        by_dialect(modelled),
        "## Opaque",
        "Every op of any other dialect, and these ops of the modelled ones:",
        by_dialect(UNMODELLED - modelled - OLD_SPELLINGS.keys()),
        "## Old spellings",
        "\n".join(["| Written | Today | Since MLIR |", "|---|---|---|", *old]),
    ]
    return "\n\n".join(sections)


def pages() -> dict[str, str]:
    texts = {f"rules/{name}.md": page_of(rule) for name, rule in all_rules().items()}
    texts |= {"rules/README.md": rule_index(), "ops.md": op_list()}
    return {name: f"{NOTICE}\n\n{text}\n" for name, text in texts.items()}


if __name__ == "__main__":
    for name, text in pages().items():
        path = Path(__file__).parent / name
        path.parent.mkdir(exist_ok=True)
        path.write_text(text, encoding="utf-8")
