"""Finds the ways in which a statement fits its op's format.

An unknown `custom<...>` directive may stand for any balanced run of tokens, so a format is a
pattern and reading is a search. A statement that fits in no way is one that the real parser
rejects too, whatever the directive does.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from mlir_analysis.assembly.parser import Parser
from mlir_analysis.errors import ParseError, Unmodelled
from mlir_analysis.ir.attributes import UNIT
from mlir_analysis.ir.template import RegionShape
from mlir_analysis.ods import spellings
from mlir_analysis.ods.directives import known_directive
from mlir_analysis.ods.format import Element
from mlir_analysis.ods.model import OpModel, Reading, Variable
from mlir_analysis.syntax.masking import REGION

_MAX_BRANCHES = 5000
_DEPTH = {"(": 1, "[": 1, "{": 1, ")": -1, "]": -1, "}": -1}
# The elements that are still to be read: the next one and the rest, or None.
Agenda = tuple[Element, "Agenda"] | None


class _Branch(NamedTuple):
    agenda: Agenda
    position: int
    reading: Reading
    missing_aliases: dict[str, int]


class _Forked(Exception):
    """The branch goes on only as those that it has queued."""


def _before(elements: Iterable[Element], agenda: Agenda) -> Agenda:
    for element in reversed(tuple(elements)):
        agenda = element, agenda
    return agenda


class Matcher:
    """With `lenient`, no directive is known, and any may hold values that aren't its operands."""

    def __init__(self, model: OpModel, parser: Parser, lenient: bool = False) -> None:
        self.error: ParseError | None = None  # The one that got furthest.
        self.relied_on_directives = False
        self._model, self._parser, self._lenient = model, parser, lenient
        self._pending: list[_Branch] = []
        self._reading = Reading()

    def readings(self, format_: Element, first: int) -> Iterator[Reading]:
        """Each leaves the parser at its end. Raises `Unmodelled` where there is no telling."""
        parser = self._parser
        self._pending = [_Branch((format_, None), first, Reading(), {})]
        for _ in range(_MAX_BRANCHES):
            if not self._pending:
                return
            agenda, parser.position, self._reading, parser.missing_aliases = self._pending.pop()
            try:
                while agenda:
                    agenda = self._step(*agenda)
            except ParseError as error:
                self.reject(error)
            except _Forked:
                continue
            else:
                yield self._reading
        raise Unmodelled

    def reject(self, error: ParseError) -> None:
        if self.error is None or error.offset > self.error.offset:
            self.error = error

    def _fork(self, agenda: Agenda, position: int) -> Reading:
        """Queue another way to go on. The branch that was queued last is tried first."""
        reading = self._reading.copy()
        self._pending.append(_Branch(agenda, position, reading, dict(self._parser.missing_aliases)))
        return reading

    def _step(self, element: Element, rest: Agenda) -> Agenda:
        p, reading = self._parser, self._reading
        match element.kind:
            case "sequence":
                return _before(element.children, rest)
            case "literal":
                self._literal(element.name)
            case "optional":
                return self._optional(element, rest)
            case "oilist":
                return self._oilist(element, rest)
            case "variable":
                self._variable(element, rest)
            case "flag":
                reading.attrs[element.name] = UNIT
            case "type":
                self._types(element, rest)
            case "functional-type":
                found = p.function_type()
                inputs, results = (child.name for child in element.children)
                reading.types.update({inputs: list(found.inputs), results: list(found.results)})
            case "custom":
                self.relied_on_directives = True
                known = None if self._lenient else known_directive(self._model, element)
                known(p, reading) if known else self._skip(element.children, rest)
            case _:
                self._dictionary(element.kind)
        return rest

    def _literal(self, text: str) -> None:
        word = self._parser.word
        # The scanner knows no formats, and may have taken more than the literal for one token.
        if (text == "{" and word == REGION) or word.partition("<")[0].strip() == text != word:
            raise Unmodelled
        self._parser.expect(*text if (text, word) == ("::", ":") else [text])

    def _optional(self, element: Element, rest: Agenda) -> Agenda:
        present, absent = (_before(self._flagged(each.children), rest) for each in element.children)
        first, p = element.children[0].children[0], self._parser
        role = self._model.variables[first.name].role if first.kind == "variable" else first.kind
        if role == "literal":
            is_there = first.name in (p.word, p.word.partition("<")[0], "{" * (p.word == REGION))
        elif role == "region":
            is_there = p.word in ("{", REGION) and self._may_be_absent(absent, p.word == "{")
        elif role == "operand" and self._model.variables[first.name].arity != "**":
            is_there = p.word == "%"
        else:
            is_there = self._may_be_absent(absent, True)
        return present if is_there else absent

    def _may_be_absent(self, absent: Agenda, is_unsure: bool) -> bool:
        if is_unsure:
            self._fork(absent, self._parser.position)
        return True

    def _flagged(self, elements: tuple[Element, ...]) -> Iterator[Element]:
        """A unit attribute that anchors its group is set by the group's presence alone."""
        for index, each in enumerate(elements):
            is_flag = index and each.is_anchor and self._is_unit(each)
            yield Element("flag", each.name) if is_flag else each

    def _is_unit(self, element: Element) -> bool:
        variable = self._model.variables[element.name] if element.kind == "variable" else None
        return variable is not None and variable.constraint.get("syntax") == "unit"

    def _oilist(self, element: Element, rest: Agenda) -> Agenda:
        """Its clauses come in any order, each at most once."""
        for clause in element.children:
            keyword, *parts = clause.children
            if self._parser.word.partition("<")[0] == keyword.name:
                if len(parts) == 1 and self._is_unit(parts[0]):
                    parts = [Element("flag", parts[0].name)]
                others = tuple(each for each in element.children if each is not clause)
                return _before([keyword, *parts, element._replace(children=others)], rest)
        return rest

    def _variable(self, element: Element, rest: Agenda) -> None:
        p, reading = self._parser, self._reading
        variable = self._model.variables[element.name]
        role, name, arity, _ = variable
        if arity == "**":
            self._skip([element], rest)
        elif role == "operand":
            is_there = not arity or p.word == "%"
            slots = p.operand_list() if arity == "*" else [p.operand()] if is_there else []
            reading.operands[name] = slots
        elif role == "attribute":
            self._attribute(element, variable, rest)
        elif role == "region":
            is_there = not arity or p.word in ("{", REGION)
            found = p.separated(self._region) if arity and is_there else []
            reading.regions[name] = found if arity else [self._region()]
        elif not arity or p.word[:1] == "^":
            p.successors = []
            p.separated(p.successor) if arity else p.successor()
            reading.successors += tuple(p.successors)

    def _region(self) -> RegionShape:
        p = self._parser
        if p.word == "{" and p.peek() != "}" and not ("." in p.peek() and p.peek(2) == "}"):
            raise Unmodelled  # The scanner saw no op that it recognises in there.
        p.region()
        return p.regions.pop()

    def _attribute(self, element: Element, variable: Variable, rest: Agenda) -> None:
        p = self._parser
        if variable.arity:
            self._fork(rest, p.position)
        first = p.position
        found = spellings.read_attribute(p, variable.constraint, element.is_qualified)
        if found is None:
            self._skip([element], rest)
        else:
            self._reading.attrs[variable.name] = found
        if p.position > first + 1 and p.words[first + 1] == ":" and p.words[first][0] in '#"':
            # An attribute's own parser may leave the colon for the format.
            self._fork(rest, first + 1).attrs[variable.name] = p.read(p.words[first], first)

    def _types(self, element: Element, rest: Agenda) -> None:
        p, (_, name, arity, constraint) = self._parser, self._model.variables[element.name]
        if arity == "**":
            self._skip([element], rest)
        elif arity:
            is_there = p.at_type() or self._reading.operands.get(name)
            found = (p.type_list() if arity == "*" else [p.type()]) if is_there else []
            self._reading.types[name] = found
        elif (
            constraint.get("syntax") == "own"
            and p.word == "<"
            and "name" in constraint
            and not self._lenient
        ):
            self.relied_on_directives = True  # Its C++ parser most likely ends at the `>`.
            self._reading.types[name] = [spellings.read_angled_type(p, constraint["name"])]
        elif one := spellings.read_type(p, constraint, element.is_qualified):
            self._reading.types[name] = [one]
        else:
            self._skip([element], rest)

    def _dictionary(self, kind: str) -> None:
        p, reading = self._parser, self._reading
        # Releases move properties in and out of `<...>`, so they are accepted before either.
        if p.word == "<" and (
            kind == "prop-dict" or p.peek() == "{" or self._is_attribute(p.peek())
        ):
            p.skip_brackets()
            reading.unread |= {each.name for each in self._model.attributes}
            reading.exact = False
        has_keyword = kind == "attr-dict-with-keyword"
        if kind != "prop-dict" and (p.accept("attributes") if has_keyword else p.word == "{"):
            if p.word == "{" and p.peek() == "}" and not has_keyword and self._model.regions:
                return None if p.peek(2) not in ("{", REGION) else p.expect("{", "}")
            reading.attrs.update(p.dictionary())

    def _is_attribute(self, word: str) -> bool:
        return any(each.name == word for each in self._model.attributes)

    def _skip(self, arguments: Iterable[Element], rest: Agenda) -> None:
        """Queue each extent that text we can't read may have, the shortest to be tried first."""
        p, reading, model = self._parser, self._reading, self._model
        names = model.expand(*(each.name for each in arguments if each.kind == "variable"))
        if any(each.kind.endswith(("-dict", "-keyword")) for each in arguments):
            names += [each.name for each in model.attributes]
        variables = [model.variables[name] for name in names]
        reading.unread |= set(names)
        reading.unread_types |= set(model.expand(*(e.name for e in arguments if e.kind == "type")))
        reading.skipped = self.relied_on_directives = True
        reading.exact = False
        operands = [each for each in variables if each.role == "operand"]
        barred = set[str]() if self._lenient else {"%", REGION}
        if any(each.role == "region" for each in variables):
            barred.clear()
        elif operands:
            barred.discard("%")
        first = p.position
        for stop, count in reversed(list(self._extents(barred))):
            # A directive may use one value for several operands.
            if count or all(each.arity for each in operands):
                branch = self._fork(rest, stop)
                if count == len(operands) == 1 and not operands[0].arity:
                    p.position = p.words.index("%", first)
                    branch.operands[operands[0].name] = [p.operand()]
                    branch.unread -= {operands[0].name}
            else:
                self.reject(ParseError("expected a value", p.starts[stop]))
        raise _Forked

    def _extents(self, barred: set[str]) -> Iterator[tuple[int, int]]:
        """Each place where a balanced run of tokens from the cursor can end, and its values."""
        words, depth, count = self._parser.words, 0, 0
        # One directive may open a bracket that the next one closes.
        is_free = self._model.has_lone_brackets or (
            self._lenient and self._model.directive_count > 1
        )
        for position in range(self._parser.position, len(words)):
            if not depth or is_free:
                yield position, count
            word = words[position]
            depth += _DEPTH.get(word, 0)
            count += word.count("%")
            if word in barred or (depth < 0 and not is_free):
                return
