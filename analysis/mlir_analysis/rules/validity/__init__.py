"""The rules for what the real verifier rejects. One walk checks them all."""

from mlir_analysis.rules.validity import pages
from mlir_analysis.rules.validity.checker import Validator

VALIDITY_RULES = frozenset(pages.PAGES)

__all__ = ["VALIDITY_RULES", "Validator"]
