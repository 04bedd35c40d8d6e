"""Print a rule's page: why it matters, an example and the fix. With no rule, list them all.

examples:
  mlir-analyzer explain hidden-alloca-bound
"""

import argparse

from mlir_analysis.rules.catalog import all_rules, find_rule, page_of


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("rule", metavar="RULE", nargs="?")


def execute(args: argparse.Namespace) -> int:
    if args.rule:
        print(page_of(find_rule(args.rule)))
        return 0
    width = max(map(len, all_rules()))
    for name, rule in all_rules().items():
        print(f"{name:{width}}  {rule.severity:7}  {rule.summary}")
    return 0
