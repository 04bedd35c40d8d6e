"""All rules. A module of this package registers its rule by being imported."""

import importlib
import pkgutil
from collections.abc import Iterable
from difflib import get_close_matches
from functools import cache

import mlir_analysis.rules
from mlir_analysis.errors import UserError
from mlir_analysis.rules.framework import RULES, Rule


@cache
def all_rules() -> dict[str, Rule]:
    for module in pkgutil.iter_modules(mlir_analysis.rules.__path__):
        importlib.import_module(f"mlir_analysis.rules.{module.name}")
    return dict(sorted(RULES.items()))


def find_rule(name: str) -> Rule:
    rules = all_rules()
    if name not in rules:
        close = get_close_matches(name, rules, n=1)
        hint = f"did you mean '{close[0]}'?" if close else f"the rules are {', '.join(rules)}"
        raise UserError(f"unknown rule '{name}'; {hint}")
    return rules[name]


def rule_names(names: Iterable[str]) -> frozenset[str]:
    """Checked names, from a user's list."""
    return frozenset(find_rule(name.strip()).name for name in names if name.strip())


def page_of(rule: Rule) -> str:
    return f"# {rule.name}\n\nDefault level: {rule.severity}.\n\n{rule.page}"
