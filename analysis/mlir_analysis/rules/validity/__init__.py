"""The rules for what the real verifier rejects. One walk checks them all."""

from mlir_analysis.rules.validity.checker import check_op
from mlir_analysis.rules.validity.names import ANY_SYMBOL
from mlir_analysis.rules.validity.pages import PAGES
from mlir_analysis.rules.validity.review import Review

VALIDITY_RULES = frozenset(PAGES)

__all__ = ["ANY_SYMBOL", "VALIDITY_RULES", "Review", "check_op"]
