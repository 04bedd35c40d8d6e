"""The syntax and checks that all function-like ops share, with their calls and returns."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

from mlir_analysis.assembly import kinds
from mlir_analysis.assembly.declaration import Fields, require
from mlir_analysis.assembly.parser import Parser
from mlir_analysis.assembly.printer import Printer
from mlir_analysis.dialects.flow_checks import has_known_arguments, match_types, types_of
from mlir_analysis.errors import Invalid
from mlir_analysis.ir.attributes import (
    ArrayAttr,
    DictAttr,
    StringAttr,
    SymbolRefAttr,
    show_name,
)
from mlir_analysis.ir.base import Attribute
from mlir_analysis.ir.core import Op
from mlir_analysis.ir.definition import Trait
from mlir_analysis.ir.template import Argument
from mlir_analysis.ir.types import FunctionType, Type
from mlir_analysis.wording import counted

Entries = Mapping[str, Attribute]
CALL_FORMAT = "$callee ~( $operands ) @attrs : @signature($operands,$results)"
VISIBILITIES = ("public", "private", "nested")


VISIBILITY = kinds.Kind(
    '"public", "private" or "nested"',
    lambda a: isinstance(a, StringAttr) and a.value in VISIBILITIES,
    required=False,
)
FLAT_SYMBOL = replace(
    kinds.SYMBOL,
    description="a symbol with no '::'",
    holds=lambda a: isinstance(a, SymbolRefAttr) and len(a.path) == 1,
)
_DICTIONARIES = kinds.Kind(
    "an array of dictionaries",
    lambda a: isinstance(a, ArrayAttr) and all(isinstance(i, DictAttr) for i in a.items),
    required=False,
)
SIGNATURE_ATTRS = {"arg_attrs": _DICTIONARIES, "res_attrs": _DICTIONARIES}
_FUNCTION_ATTRS = {
    "sym_name": kinds.SYMBOL_NAME,
    "function_type": kinds.of_class("a function type", FunctionType),
    "sym_visibility": VISIBILITY,
    **SIGNATURE_ATTRS,
}


def function_like(
    parse: Callable[[Parser], None] | None = None, **more_attrs: kinds.Kind
) -> Fields:
    """The fields that declare a function."""
    return {
        "attrs": _FUNCTION_ATTRS | more_attrs,
        "regions": ("body",),
        "parse": parse or parse_function,
        "print": _print_function,
        "verify": _verify_function,
        "verify_context": _verify_body,
        "traits": Trait.FUNCTION | Trait.ISOLATED,
    }


def parse_function(p: Parser, lists_bare_results: bool = False) -> None:
    """With `lists_bare_results`, several results need no parentheses."""
    args = parse_signature(p, lists_bare_results)
    if p.accept("attributes"):
        for name, value in p.dictionary().items():
            is_implied = name in ("sym_name", "sym_visibility", "function_type")
            require(not is_implied, f"'{name}' comes from the signature, not from `attributes`")
            p.attrs[name] = value
    if p.at_region():
        require(p.word != "{", "the body is empty; a declaration has no braces")
        p.region(args or None)


def parse_signature(p: Parser, lists_bare_results: bool = False) -> list[Argument]:
    """From the visibility through the results. Returns the parameters, if they are named."""
    if p.word in VISIBILITIES:
        p.attrs["sym_visibility"] = StringAttr(p.advance())
    p.attrs["sym_name"] = StringAttr(p.symbol())
    args: list[Argument] = []
    inputs = _parse_entries(p, "arg_attrs", args if p.peek() == "%" else None)
    results: list[Type] = []
    if p.accept("->"):
        if p.word == "(":
            results = _parse_entries(p, "res_attrs")
        else:
            results = p.type_list() if lists_bare_results else [p.type()]
    p.attrs["function_type"] = FunctionType(inputs, results)
    return args


def _parse_entries(p: Parser, attribute: str, named: list[Argument] | None = None) -> list[Type]:
    """`(%name: type {attributes}, ...)`. The names go in `named`, if there are to be any."""
    types: list[Type] = []
    annotations: dict[int, Entries] = {}
    words = p.words
    p.expect("(")
    goes_on = words[p.position] != ")"
    while goes_on:
        if named is None:
            types.append(p.type())
        else:
            slot = p.operand()
            p.expect(":")
            types.append(p.type())
            named.append(Argument(slot, types[-1]))
        if words[p.position] == "{" and (entries := p.dictionary()):
            annotations[len(types) - 1] = entries
        if words[p.position] == "loc" and attribute == "arg_attrs":
            p.location()
        if goes_on := words[p.position] == ",":
            p.position += 1
    p.expect(")")
    if annotations:
        p.attrs[attribute] = ArrayAttr(DictAttr(annotations.get(i, {})) for i in range(len(types)))
    return types


def _dictionaries(op: Op, name: str) -> list[Entries]:
    found = op.attrs.get(name)
    items = found.items if isinstance(found, ArrayAttr) else ()
    return [item.entries for item in items if isinstance(item, DictAttr)]


def _annotated(out: Printer, types: Sequence[Type], dictionaries: Sequence[Entries]) -> list[str]:
    texts = [out.text_of(type_) for type_ in types]
    for index, entries in enumerate(dictionaries[: len(texts)]):
        if entries:
            texts[index] += f" {out.dictionary(entries)}"
    return texts


def _print_function(out: Printer, op: Op) -> None:
    signature = op.attr("function_type", FunctionType)
    has_body = bool(op.regions and op.regions[0].blocks)
    inputs = _annotated(out, signature.inputs, _dictionaries(op, "arg_attrs"))
    if has_body:
        inputs = [f"{out.name(a)}: {text}" for a, text in zip(op.body.args, inputs, strict=False)]
    out.word(op.str_attr("sym_visibility") or "")
    out.word(f"@{show_name(op.str_attr('sym_name') or '')}({', '.join(inputs)})")
    if any(dictionaries := _dictionaries(op, "res_attrs")):
        out.word(f"-> ({', '.join(_annotated(out, signature.results, dictionaries))})")
    else:
        out.arrow_types(signature.results)
    out.attr_dict(op, _FUNCTION_ATTRS, keyword=True)
    if has_body:
        out.region(op.regions[0], len(inputs))


def _verify_function(op: Op) -> None:
    if op.attrs.keys().isdisjoint(SIGNATURE_ATTRS):
        return
    signature = op.attr("function_type", FunctionType)
    for name, noun, types in (
        ("arg_attrs", "argument", signature.inputs),
        ("res_attrs", "result", signature.results),
    ):
        if name not in op.attrs:
            continue
        dictionaries = _dictionaries(op, name)
        if len(dictionaries) != len(types):
            wanted = counted(len(types), noun)
            raise Invalid(f"'{name}' has length {len(dictionaries)}, but there are {wanted}")
        for key in (key for entries in dictionaries for key in entries):
            require("." in key, f"the {noun} attribute '{key}' needs a dialect's prefix")


def verify_symbol_place(op: Op) -> None:
    parent = op.parent
    # A parent with a problem may have swallowed it for want of a closing brace.
    if not parent or parent.has(Trait.SYMBOL_TABLE | Trait.OPAQUE) or parent.template.problems:
        return
    message = f"has a name, and so belongs in a module, not in a `{parent.name}`"
    require("sym_name" not in op.attrs, message)


def _verify_body(op: Op) -> None:
    verify_symbol_place(op)
    if not op.regions[0].blocks:
        is_public = op.str_attr("sym_visibility") in (None, "public")
        require(not is_public, "a function with no body can't be public: declare it `private`")
    elif has_known_arguments(op.body):
        inputs = op.attr("function_type", FunctionType).inputs
        match_types(types_of(op.body.args), "the entry block takes", inputs, "the signature has")


def verify_return(op: Op) -> None:
    parent = op.parent
    signature = parent and parent.attrs.get("function_type")
    if parent and parent.kind and isinstance(signature, FunctionType):
        given = types_of(op.operands)
        if tuple(given) != signature.results:
            taker = f"@{parent.str_attr('sym_name')} is declared to return"
            match_types(given, "returns", signature.results, taker)


def signature_of(symbol: Op, kind: str) -> FunctionType | None:
    """The type of a symbol that must be a `kind` of function; None if it is opaque."""
    if not symbol.kind:
        return None
    name = symbol.str_attr("sym_name")
    require(symbol.kind == kind, f"@{name} is a `{symbol.name}`, not a `{kind}`")
    return symbol.attr("function_type", FunctionType)


def verify_call(op: Op, callee: Op, kind: str) -> None:
    if signature := signature_of(callee, kind):
        name = op.attrs["callee"]
        match_types(types_of(op.group("operands")), "passes", signature.inputs, f"{name} takes")
        match_types(types_of(op.results), "expects", signature.results, f"{name} returns")
