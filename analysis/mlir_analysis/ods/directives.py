"""The `custom<...>` directives that many ops use, and whose C++ is therefore worth following.

A project may give one of these names another meaning. So each applies only to arguments of the
usual kinds, and text that it can't read is no error: it is read as an unknown directive's.
"""

from __future__ import annotations

import re
from collections.abc import Callable

from mlir_analysis.assembly.parser import Parser
from mlir_analysis.dialects.functions import VISIBILITIES, parse_signature
from mlir_analysis.errors import Invalid
from mlir_analysis.ir.attributes import DenseArrayAttr, StringAttr, type_of
from mlir_analysis.ir.template import Slot
from mlir_analysis.ir.types import DYNAMIC, UNKNOWN, DialectType, FunctionType, Type
from mlir_analysis.ods.format import Element
from mlir_analysis.ods.model import OpModel, Reading
from mlir_analysis.syntax.masking import REGION

# It is given the names of the directive's arguments.
Directive = Callable[..., None]
FUNCTION = "*function"  # The syntax that ops with `FunctionOpInterface` usually have.
CONSTANT = "*constant"  # `4 : i32` or `dense<...> : type`, whose type is the result's too.
TYPED_CALL = "*typed_call"  # `%a, %b {...} : (A, B) -> R`
_KNOWN: dict[str, list[tuple[str, Directive]]] = {}
_LETTERS = {"operand": "v", "attribute": "a", "region": "r", "successor": "b"}


def directive(names: str, arguments: str) -> Callable[[Directive], Directive]:
    """`arguments` is a pattern over one letter for each argument: v a value, a an attribute, r a
    region, t a type, s a string, and & anything in a `ref`. Capitals mark optional or variadic."""

    def add(function: Directive) -> Directive:
        for name in names.split():
            _KNOWN.setdefault(name, []).append((arguments, function))
        return function

    return add


def known_directive(model: OpModel, element: Element) -> Callable[[Parser, Reading], None] | None:
    letters = "".join(_letter(model, argument) for argument in element.children)
    names = [(each.children[0] if each.kind == "ref" else each).name for each in element.children]
    for pattern, function in _KNOWN.get(element.name, ()):
        if re.fullmatch(pattern, letters):
            return lambda parser, reading: function(parser, reading, *names)
    return None


def _letter(model: OpModel, argument: Element) -> str:
    if argument.kind not in ("variable", "type"):
        return {"ref": "&", "string": "s"}.get(argument.kind, "?")
    variable = model.variables[argument.name]
    letter = "t" if argument.kind == "type" else _LETTERS.get(variable.role, "?")
    if variable.arity == "**":
        return "?"
    return letter.upper() if variable.arity and letter != "a" else letter


@directive(FUNCTION, "ra*")
def _function(p: Parser, reading: Reading, body: str, *attributes: str) -> None:
    """Keywords may stand before its name, and anything but values after its results."""
    p.attrs, p.regions = {}, []
    while p.word.isidentifier() and not (p.word in VISIBILITIES and p.peek()[:1] == "@"):
        p.advance()
    args = parse_signature(p)
    if p.word == ",":
        p.fail("the results may go on")
    while p.word not in ("", "%", "loc", REGION):
        if p.accept("attributes"):
            p.attrs.update(p.dictionary())
        elif p.word == "{":
            p.fail("this may be a body")
        else:
            p.advance()
    if p.word == REGION:
        p.region(args or None)
    reading.attrs.update(p.attrs)
    reading.regions[body] = p.regions
    reading.unread |= set(attributes) - p.attrs.keys()
    reading.exact = False


@directive("SymbolVisibility", "a")
def _visibility(p: Parser, reading: Reading, name: str) -> None:
    if p.word in VISIBILITIES:
        reading.attrs[name] = StringAttr(p.advance())


@directive("ImplicitSSAName", "a")
def _implicit_name(p: Parser, reading: Reading, name: str) -> None:
    reading.attrs[name] = StringAttr(p.string() if p.accept("name") else "")
    reading.exact = False


@directive("DynamicIndexList", "Vaa?s?")
def _index_list(p: Parser, reading: Reading, group: str, static: str, *more: str) -> None:
    """`[%i, 4, [8]]`, where inner brackets mark a scalable size."""
    slots: list[Slot] = []

    def item() -> int:
        is_scalable = p.accept("[")
        if p.word == "%":
            slots.append(p.operand())
            number = DYNAMIC
        else:
            number = p.integer()
        if is_scalable:
            p.expect("]")
        return number

    opener = "(" if more and more[-1].endswith("Paren") else "["
    reading.attrs[static] = DenseArrayAttr(p.enclosed(opener, item))
    reading.operands[group] = slots
    reading.unread |= {name for name in more if name.isidentifier()}
    reading.exact &= not any(map(str.isidentifier, more))


@directive("AsyncDependencies", "TV")
def _async_dependencies(p: Parser, reading: Reading, token: str, group: str) -> None:
    reading.types[token] = [DialectType("!gpu.async.token")] if p.accept("async") else []
    reading.operands[group] = p.enclosed("[", p.operand) if p.word == "[" else []


def _assign(p: Parser, reading: Reading, names: tuple[str, ...], types: tuple[Type, ...]) -> None:
    if len(types) != len(names):
        raise Invalid(f"needs {len(names)} operand and result types, not {len(types)}")
    reading.types.update({name: [type_] for name, type_ in zip(names, types, strict=True)})


def _one_or_function_type(p: Parser, count: int) -> tuple[Type, ...]:
    found = p.type()
    return found.inputs + found.results if isinstance(found, FunctionType) else (found,) * count


@directive("SameOperandsAndResultType", "t+")
def _same_types(p: Parser, reading: Reading, *groups: str) -> None:
    _assign(p, reading, groups, _one_or_function_type(p, len(groups)))


@directive("VariadicSameOperandsAndResultType", "&Tt")
def _same_variadic_types(p: Parser, reading: Reading, values: str, group: str, result: str) -> None:
    types = _one_or_function_type(p, len(reading.operands.get(values, ())) + 1)
    reading.types.update({group: list(types[:-1]), result: list(types[-1:])})


@directive("SelectOpType", "tttt")
def _select_types(p: Parser, reading: Reading, *groups: str) -> None:
    if p.word == "(":
        _same_types(p, reading, *groups)
    else:
        condition = p.type()
        p.expect(",")
        _assign(p, reading, groups, (condition, *[p.type()] * 3))


@directive("VariadicOperandWithAttribute", "V")
def _operands_before_attribute(p: Parser, reading: Reading, group: str) -> None:
    reading.operands[group] = p.operand_list()
    if reading.operands[group]:
        p.expect(",")


@directive("PairwiseOpType", "TT")
def _pairwise_types(p: Parser, reading: Reading, operands: str, results: str) -> None:
    reading.types[operands] = reading.types[results] = p.type_list()


@directive("SemiFunctionType", "t[tT]s?")
def _semi_function_type(p: Parser, reading: Reading, operand: str, results: str, *_: str) -> None:
    found = p.function_type() if p.word == "(" else FunctionType([p.type()], [])
    reading.types.update({operand: list(found.inputs), results: list(found.results)})


def _sized_type(p: Parser, sizes: list[Slot]) -> Type:
    """IREE's `type{%size, ...}`, whose braces are left out for a static shape."""
    found = p.type()
    if p.word == "{" and p.peek() == "%":
        sizes += p.enclosed("{", p.operand)
    return found


@directive("SizeAwareType", "tv")
def _size_aware_type(p: Parser, reading: Reading, group: str, size: str) -> None:
    sizes = reading.operands[size] = []
    reading.types[group] = [_sized_type(p, sizes)]


@directive("ShapedTypeList", "TV")
def _shaped_types(p: Parser, reading: Reading, group: str, dims: str) -> None:
    sizes = reading.operands[dims] = []
    reading.types[group] = p.separated(lambda: _sized_type(p, sizes))


def _tied_result(p: Parser, reading: Reading, sizes: list[Slot]) -> Type:
    """A result may name the operand whose storage it takes: `%a as type`, or `%a` alone."""
    reading.exact = False
    if p.word != "%":
        return _sized_type(p, sizes)
    p.operand()
    if p.accept("as"):
        return _sized_type(p, sizes)
    if p.word == "{" and p.peek() == "%":
        sizes += p.enclosed("{", p.operand)
    return UNKNOWN


@directive("ShapedTiedResult", "t[vV]a?")
def _shaped_tied_result(p: Parser, reading: Reading, result: str, dims: str, *tied: str) -> None:
    sizes = reading.operands[dims] = []
    reading.types[result] = [_tied_result(p, reading, sizes)]
    reading.unread |= set(tied)


@directive("ShapedFunctionType", "&TVTVa")
def _shaped_function_type(p: Parser, reading: Reading, _: str, *names: str) -> None:
    operands, operand_dims, results, result_dims, tied = names
    inputs = reading.operands[operand_dims] = []
    outputs = reading.operands[result_dims] = []
    reading.types[operands] = p.enclosed("(", lambda: _sized_type(p, inputs))
    p.expect("->")

    def result() -> Type:
        return _tied_result(p, reading, outputs)

    reading.types[results] = p.enclosed("(", result) if p.word == "(" else [result()]
    reading.unread |= {tied}


@directive(CONSTANT, "ta*")
def _constant(p: Parser, reading: Reading, result: str, *attributes: str) -> None:
    p.attr_dict()
    first = p.position
    type_ = type_of(p.attribute())
    if type_ is None or ":" not in p.words[first : p.position]:
        p.fail("the literal has no written type")
    p.attr_dict()
    reading.types[result] = [type_]
    reading.unread |= set(attributes)
    reading.exact = False


@directive(TYPED_CALL, "VTTa*")
def _typed_call(p: Parser, reading: Reading, operands: str, inputs: str, *more: str) -> None:
    reading.operands[operands] = p.operand_list()
    if p.word == "{":  # Its values may be bare keywords.
        p.skip_brackets()
    p.expect(":")
    found = p.function_type()
    reading.types.update({inputs: list(found.inputs), more[0]: list(found.results)})
    reading.unread |= set(more[1:])
    reading.exact = False
