"""Checks the names of ops, aliases and symbols, and reports what the parser found."""

import re
from itertools import islice, zip_longest

from mlir_analysis.assembly.declaration import OLD_SPELLINGS, UNMODELLED, Declaration
from mlir_analysis.assembly.forms import END_OF_STATEMENT
from mlir_analysis.dialects import CORE_DIALECTS
from mlir_analysis.findings import Span
from mlir_analysis.ir.attributes import SymbolRefAttr
from mlir_analysis.ir.core import Op
from mlir_analysis.ir.definition import Trait
from mlir_analysis.ir.interfaces import symbol_name
from mlir_analysis.ir.registry import lookup
from mlir_analysis.ir.template import ALIAS, ELIDED
from mlir_analysis.reader.spans import name_span
from mlir_analysis.rules.validity.review import Review

# Asking for this name makes a function depend on which symbols and aliases exist.
ANY_SYMBOL = ""
_MAX_OFFERED_SYMBOLS = 1000  # Each function of a file may search them.
_EXTRA_KEYWORD = re.compile(rf"expected {END_OF_STATEMENT}, found '[a-z_]+'")
_DISTINCT = re.compile(r"distinct\[\w+\]")


def check_problems(review: Review, op: Op) -> None:
    review.has_gaps = True
    template = op.template
    is_imported = template.broken and not (lookup(op.name) or op.name in OLD_SPELLINGS)
    if is_imported and (_is_of_another_release(review, op) or _has_new_clause(review, op)):
        return
    for code, message, offset, alias in template.problems:
        span = None if offset is None else review.word_at(op, offset)
        if alias is None or span is None:
            review.ctx.report(op, message, span=span, code=code)
        elif _should_define(review, op, alias) and review.is_first(alias):
            review.ctx.symbols.depend_on(ANY_SYMBOL)
            review.misspelt(op, message, alias, review.section.aliases.texts, [span])


def _should_define(review: Review, op: Op, alias: str) -> bool:
    # An alias that is defined but unreadable has its own error.
    if review.section.dump or alias in review.section.aliases.texts:
        return False
    return op.name == ALIAS or not (review.in_fragment(op) and review.is_pasted)


def check_opaque(review: Review, op: Op) -> None:
    template = op.template
    name = op.name
    if template.broken or name == ELIDED:
        review.has_gaps = True
        return
    if name in UNMODELLED or name in OLD_SPELLINGS or review.section.registry.lookup(name):
        return
    if template.undotted:
        # Inside an op that we don't know, a bare name belongs to that op's dialect.
        is_foreign = any(parent.has(Trait.UNMODELLED) for parent in op.ancestors())
        if is_foreign or (name == "yield" and review.in_fragment(op)):
            return
    elif "." not in name or not _is_surely_no_op(review, op):
        return
    review.has_gaps = True
    start, end = name_span(review.ctx.text, op)
    inside_quotes = Span(start + template.generic, end - template.generic)
    known = ["return", "call", "module", *review.section.registry.op_names()]
    review.misspelt(op, f"there is no op `{name}`", name, known, [inside_quotes], "unknown-op")


def _uses_other_releases(review: Review, op: Op) -> list[bool]:
    """For each toolchain of the target, whether its LLVM is not the one that was imported."""
    release = review.section.registry.release_of(op.name.partition(".")[0])
    targets = review.ctx.settings.target.covered
    return [release not in (0, target.toolchain.syntax_version) for target in targets]


def _is_of_another_release(review: Review, op: Op) -> bool:
    """Whether its dialect was imported from an LLVM that the target is known not to use."""
    return _uses_other_releases(review, op) == [True]


def _has_new_clause(review: Review, op: Op) -> bool:
    """A keyword after a complete statement is how another release would extend the op."""
    ends_in_keyword = all(_EXTRA_KEYWORD.match(each.message) for each in op.template.problems)
    return ends_in_keyword and any(_uses_other_releases(review, op))


def _is_surely_no_op(review: Review, op: Op) -> bool:
    registry, dialect = review.section.registry, op.name.partition(".")[0]
    if dialect in CORE_DIALECTS or not registry.has_imported(dialect):
        return dialect in CORE_DIALECTS
    # Other files can add to a dialect, and C++ can let it accept any op in generic form. With one
    # of these doubts, only what looks like a slip of the finger is reported.
    is_complete = registry.is_complete(dialect) and not _is_of_another_release(review, op)
    if is_complete != op.template.generic:
        return not op.template.generic
    return any(_is_one_slip_from(op.name, known) for known in registry.op_names(dialect))


def _is_one_slip_from(written: str, known: str) -> bool:
    """Whether one letter was added, dropped, changed or swapped with the next."""
    pairs = enumerate(zip_longest(written, known))
    shared = next((index for index, (a, b) in pairs if a != b), 0)
    a, b = written[shared:], known[shared:]
    is_slip = a[1:] in (b, b[1:]) or a == b[1:] or a[1::-1] + a[2:] == b
    return is_slip and not any(map(str.isdigit, a[:1] + b[:1]))


def check_unique_names(review: Review, table: Op) -> None:
    aliases: dict[str, Op] = {}
    distinct: dict[str, str] = {}
    for op in (op for block in table.regions[0].blocks for op in block.ops):
        if op.name == ALIAS:
            name = op.template.text[: op.template.name_end]
            first = aliases.setdefault(name, op)
            if table is not review.section.root:
                message = "an alias can be defined only at the top level"
                review.ctx.report(op, message, code="syntax-error")
            found = _DISTINCT.match(str(op.attrs.get("value")))
            if found and distinct.setdefault(found[0], found.string) != found.string:
                message = f"{found[0]} already stands for another attribute"
                review.ctx.report(op, message, code="redefined-value")
        elif op.kind and (symbol := symbol_name(op)):
            name, first = f"@{symbol}", review.section.symbols_in(table)[symbol]
        else:
            continue
        if first is not op and first.name == op.name:
            related = [(first, "first defined here")]
            review.ctx.report(op, f"`{name}` is already defined", related, code="redefined-value")


def check_references(review: Review, op: Op, definition: Declaration) -> None:
    for attribute, check in definition.references.items():
        reference = op.attrs.get(attribute)
        if not isinstance(reference, SymbolRefAttr):
            continue
        review.ctx.symbols.depend_on(reference.path[0])
        target = review.section.resolve(reference, op)
        if target is None:
            _undefined_symbol(review, op, reference)
        elif target.kind:
            check(op, target)


def _undefined_symbol(review: Review, op: Op, reference: SymbolRefAttr) -> None:
    review.has_gaps = True
    review.ctx.symbols.depend_on(ANY_SYMBOL)
    section = review.section
    table = op.enclosing(Trait.SYMBOL_TABLE) or section.root
    if (section.dump and table is section.root) or review.in_fragment(op):
        return
    if section.may_hide_symbols(table):
        return
    if review.is_first(reference):
        span = review.word_at(op, max(0, op.template.text.find(reference.text)))
        known = (f"@{name}" for name in islice(section.symbols_in(table), _MAX_OFFERED_SYMBOLS))
        review.misspelt(op, f"`{reference}` is not defined", reference.text, known, [span])
