"""Turns the C++ of ODS's predicates into expressions. What isn't understood becomes unknown.

Once names and a few operators are respelt, a C++ expression of this kind is a Python one, so
Python's parser reads it. Nothing is executed.
"""

from __future__ import annotations

import ast
import re
from collections.abc import Callable, Mapping
from functools import lru_cache
from typing import NamedTuple

from mlir_analysis.ir.types import DYNAMIC
from mlir_analysis.ods.expressions import FUNCTIONS
from mlir_analysis.ods.schema import Expression

UNKNOWN_CODE = "(unknown)"
_TOKEN = re.compile(
    r"""(?P<skipped>/\*.*?\*/|//[^\n]*|\btemplate\b|\s+)
      | (?P<string>"(?:[^"\\]|\\.)*")
      | \[[&=]?\]\s*\((?:[^(),]*[\s&])?(?P<parameter>\w+)\s*\)\s*(?:->\s*[\w:]+\s*)?\{\s*return\b
      | (?P<lambda_end>;\s*\})
      | (?P<number>\d+)[uUlL]*
      | (?P<name>(?:\$|::)?\w+(?:::\w+)*)(?:\s*<(?P<classes>[\w:\s,*<>]*)>(?=\s*[({]))?
      | (?P<mark>&&|\|\||->|!=|.)""",
    re.VERBOSE | re.DOTALL,
)
# `~` binds as tightly as C++'s `!` does.
_MARKS = {"&&": " and ", "||": " or ", "->": ".", "!": "~", "{": "[", "}": "]", "~": "?", ";": ""}
_OPERATORS = {ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Lt: "<", ast.LtE: "<=", ast.Eq: "=="}
_MIRRORED = {ast.Gt: "<", ast.GtE: "<="}
_CONSTANTS = {"true": True, "false": False, "ShapedType::kDynamic": DYNAMIC}
_TRANSPARENT = ("cast", "static_cast", "ArrayRef")
_CONTEXT = ["$", "_ctxt"]
_OF_THE_OP = {"Operand": "_operands", "Result": "_results"}
_LIBRARY = re.compile(r"^(?:::)?(?:(?:mlir|llvm|std)::)?")


class Name(NamedTuple):
    text: str
    classes: tuple[str, ...] = ()  # Its template arguments.


class Scope(NamedTuple):
    """What the names in a piece of C++ may mean."""

    # The test for `isa<Class>` of a value, and the expression for a class's only instance.
    isa: Callable[[Expression, str], Expression]
    instance: Callable[[str], Expression]
    getters: Mapping[str, str] = {}  # The operand or result that each getter returns.


@lru_cache(maxsize=4096)
def _parse(code: str) -> tuple[ast.expr, tuple[Name, ...]] | None:
    """Each name becomes `n` and its index in the tuple."""
    names: list[Name] = []

    def identifier(text: str, classes: str | None = None) -> str:
        names.append(Name(text, tuple("".join((classes or "").split()).split(","))))
        return f" n{len(names) - 1} "

    def respell(match: re.Match[str]) -> str:
        if match["name"]:
            return identifier(match["name"], match["classes"])
        if match["parameter"]:
            return f"(lambda {identifier(match['parameter'])}: ("
        if match["lambda_end"]:
            return "))"
        if match["mark"]:
            return _MARKS.get(match[0], match[0])
        return match["number"] or " unknown " * bool(match["string"]) or " "

    # A keyword or a second statement leaves two names side by side, which doesn't parse.
    try:
        return ast.parse(f"({_TOKEN.sub(respell, code)})", mode="eval").body, tuple(names)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None


def is_expression(code: str) -> bool:
    return _parse(code) is not None


def translate(code: str, scope: Scope) -> Expression:
    parsed = _parse(code)
    return parsed and _Translator(parsed[1], scope).expression(parsed[0], {})


def call(function: str, *arguments: Expression) -> Expression:
    """Builds a call, and leaves out what can't affect its value."""
    if function not in ("and", "or"):
        is_known = function in FUNCTIONS or function in ("isa", "==")
        return [function, *arguments] if is_known and None not in arguments else None
    neutral = function == "and"
    kept: list[Expression] = []
    for argument in arguments:
        is_nested = isinstance(argument, list) and argument[0] == function
        for part in argument[1:] if is_nested else [argument]:
            if part is (not neutral):
                return part
            if part is not neutral and part not in kept:
                kept.append(part)
    return [function, *kept] if len(kept) > 1 else kept[0] if kept else neutral


class _Translator:
    def __init__(self, names: tuple[Name, ...], scope: Scope) -> None:
        self._names, self._scope = names, scope

    def _name(self, identifier: str) -> Name:
        return Name("") if identifier == "unknown" else self._names[int(identifier[1:])]

    def expression(self, node: ast.expr, bound: Mapping[str, Expression]) -> Expression:
        def each(*nodes: ast.expr) -> list[Expression]:
            return [self.expression(one, bound) for one in nodes]

        match node:
            case ast.Constant(int(number)):
                return number
            case ast.Name(identifier):
                text = self._name(identifier).text
                if text[:1] == "$":
                    return ["$", text[1:]]
                return bound.get(text, _CONSTANTS.get(_LIBRARY.sub("", text)))
            case ast.BoolOp(operator, operands):
                return call("and" if isinstance(operator, ast.And) else "or", *each(*operands))
            case ast.UnaryOp(ast.Invert(), operand):
                return call("not", *each(operand))
            case ast.UnaryOp(ast.USub(), operand):
                return call("-", 0, *each(operand))
            case ast.Compare(left, _, _) if self._is_value(*each(left)):
                return None  # We know a value only by its type.
            case ast.Compare(left, [ast.NotEq()], [right]):
                return call("not", call("==", *each(left, right)))
            case ast.Compare(left, [comparison], [right]) if type(comparison) in _MIRRORED:
                return call(_MIRRORED[type(comparison)], *each(right, left))
            case ast.Compare(left, [sign], [right]) | ast.BinOp(left, sign, right):
                return call(_OPERATORS.get(type(sign), ""), *each(left, right))
            case ast.List(items):
                return call("list", *each(*items))
            case ast.Subscript(items_, index):
                return call("at", *each(items_, index))
            case ast.Call():
                return self._call(node, bound)
        return None

    def _call(self, node: ast.Call, bound: Mapping[str, Expression]) -> Expression:
        arguments = [self.expression(argument, bound) for argument in node.args]
        match node.func, node.args:
            case ast.Lambda() as function, [_]:
                return self.expression(function.body, {**bound, self._of(function): arguments[0]})
            case ast.Name(name), [_, ast.Lambda() as test] if self._is(name, "all_of"):
                item = self._of(test)
                body = self.expression(test.body, {**bound, item: ["$", item]})
                return (
                    None if None in (body, arguments[0]) else ["all_of", arguments[0], item, body]
                )
            case ast.Call(ast.Name(name)), [_, _] if self._is(name, "equal_to"):
                return call("==", *arguments)
            case ast.Attribute(receiver, name), _:
                return self._method(self.expression(receiver, bound), self._name(name), arguments)
            case ast.Name(name), _:
                return self._function(self._name(name), arguments)
        return None

    def _is_value(self, expression: Expression) -> bool:
        match expression:
            case ["$", name] | ["at", ["$", name], _]:
                return name in (*self._scope.getters.values(), *_OF_THE_OP.values())
        return False

    def _of(self, function: ast.Lambda) -> str:
        """The name of a lambda's parameter."""
        return self._name(function.args.args[0].arg).text

    def _is(self, identifier: str, function: str) -> bool:
        return _LIBRARY.sub("", self._name(identifier).text) == function

    def _method(self, receiver: Expression, name: Name, arguments: list[Expression]) -> Expression:
        if name.text == "getContext":
            return _CONTEXT
        if receiver == ["$", "_builder"]:
            if name.text == "getType":
                return self._function(Name(f"{name.classes[0]}::get"), [_CONTEXT, *arguments])
            return call(name.text, *arguments)
        if receiver == ["$", "_op"]:
            for noun, variable in _OF_THE_OP.items():
                if name.text == f"get{noun}":
                    return call("at", ["$", variable], *arguments)
                if name.text == f"getNum{noun}s":
                    return call("size", ["$", variable])
            return None
        if name.text == "hasTrait" and name.classes[0].endswith("::ValueSemantics"):
            return call("isa", receiver, "ValueSemantics")
        if name.text in ("isa", "cast"):
            return self._function(name, [receiver])
        if name.text in ("getType", "getTypes") and self._is_value(receiver):
            return call("typeOf", receiver)
        return call(name.text, receiver, *arguments)

    def _function(self, name: Name, arguments: list[Expression]) -> Expression:
        function = _LIBRARY.sub("", name.text)
        if function == "isa" and len(arguments) == 1:
            return call("or", *(self._scope.isa(arguments[0], kind) for kind in name.classes))
        if function in _TRANSPARENT and len(arguments) == 1:
            return arguments[0]
        if function == "equal" and len(arguments) == 2:
            return call("==", *arguments)
        if function in self._scope.getters and not arguments:
            return ["$", self._scope.getters[function]]
        if function == "IntegerType::get" and len(arguments) == 2:
            return call("getIntegerType", arguments[1])
        if function.endswith("::get") and arguments == [_CONTEXT]:
            return self._scope.instance(name.text.removesuffix("::get"))
        is_free = function in ("bool", "getElementTypeOrSelf", "getI1SameShape", "VectorType::get")
        return call(function, *arguments) if is_free else None
