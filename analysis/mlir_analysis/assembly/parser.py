"""A cursor over one masked statement, and what has been read from it.

Value names are masked, so an operand is a *slot*: the number of `%` signs before it. What is read
therefore holds for every statement of the same shape.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from typing import NoReturn, TypeVar

from mlir_analysis.assembly import literals
from mlir_analysis.assembly.attribute_reader import PLAIN_TYPES, Aliases, may_name_alias, remember
from mlir_analysis.assembly.lexer import squeeze
from mlir_analysis.assembly.semantics import as_type, combine, int64, symbol_text
from mlir_analysis.errors import ParseError
from mlir_analysis.ir.affine import AffineMap, Const, Dim, Expr, Sym
from mlir_analysis.ir.attributes import UNIT, SymbolRefAttr, VerbatimAttr
from mlir_analysis.ir.base import Attribute
from mlir_analysis.ir.registry import BUILT_IN, Registry
from mlir_analysis.ir.template import Argument, RegionShape, Rewrite, Slot
from mlir_analysis.ir.types import DYNAMIC, FunctionType, Type
from mlir_analysis.syntax.masking import REGION
from mlir_analysis.syntax.tokens import NAME, token_starts, tokenize

T = TypeVar("T")
_TYPED_LITERAL = re.compile(r"dense\s*<\s*((?:tensor|vector|memref|!).*)>", re.DOTALL)
_NAME = re.compile(NAME)
_TYPE_STEMS = ("i", "si", "ui", "index", "none", "bf", "tf", "token")
_CLOSERS = {"(": ")", "[": "]", "{": "}", "<": ">"}


class Parser:
    def __init__(self, text: str, aliases: Aliases, registry: Registry = BUILT_IN) -> None:
        self.text = text
        self.aliases = aliases
        self.registry = registry
        self.words = tokenize(text, tolerant=True)
        self._starts: list[int] | None = None
        self._last_slot = 0, 0
        self.restart(0)

    def restart(self, position: int) -> None:
        self.position = position
        self.operands: dict[str, list[Slot]] = {}  # By group.
        self.types: dict[str, list[Type]] = {}  # By operand or result group.
        self.attrs: dict[str, Attribute] = {}
        self.regions: list[RegionShape] = []
        self.successors: list[str] = []
        self.rewrites: list[Rewrite] | None = []  # The upgrade; None if there is no safe one.
        self.missing_aliases: dict[str, int] = {}

    # Tokens

    @property
    def word(self) -> str:
        """The next token; empty at the end."""
        return self.words[self.position]

    @property
    def starts(self) -> list[int]:
        """The offset of each token. Most statements are read without any."""
        if self._starts is None:
            self._starts = token_starts(self.text, self.words)
        return self._starts

    @property
    def offset(self) -> int:
        return self.starts[self.position]

    def peek(self, ahead: int = 1) -> str:
        return self.words[min(self.position + ahead, len(self.words) - 1)]

    def advance(self) -> str:
        word = self.words[self.position]
        self.position += bool(word)
        return word

    def accept(self, word: str, *following: str) -> bool:
        """Take these tokens, in order, if they all come next."""
        if self.words[self.position] != word:
            return False
        after = self.position + 1
        if following and tuple(self.words[after : after + len(following)]) != following:
            return False
        self.position = after + len(following)
        return True

    def expect(self, *words: str) -> None:
        for word in words:
            if self.words[self.position] != word:
                self.expected(f"'{word}'")
            self.position += 1

    def expected(self, wanted: str) -> NoReturn:
        found = {"%": "a value", REGION: "a region"}.get(self.word, f"'{self.word[:40]}'")
        self.fail(f"expected {wanted}" + (f", found {found}" if self.word else ""))

    def fail(self, message: str) -> NoReturn:
        raise ParseError(message, self.offset)

    def keyword(self, *choices: str) -> str:
        if self.word not in choices if choices else not _NAME.fullmatch(self.word):
            self.expected(" or ".join(f"'{c}'" for c in choices) or "a keyword")
        return self.advance()

    def separated(self, item: Callable[[], T]) -> list[T]:
        """One or more, with commas between."""
        items = [item()]
        while self.words[self.position] == ",":
            self.position += 1
            items.append(item())
        return items

    def enclosed(self, opener: str, item: Callable[[], T]) -> list[T]:
        """Any number, with commas between, in brackets."""
        words, closer = self.words, _CLOSERS[opener]
        if words[self.position] != opener:
            self.expected(f"'{opener}'")
        self.position += 1
        items = [] if words[self.position] == closer else self.separated(item)
        if words[self.position] != closer:
            self.expected(f"'{closer}'")
        self.position += 1
        return items

    def skip_brackets(self) -> None:
        """Pass the bracket that comes next, with all that is inside it."""
        opener, depth = self.word, 0
        closer = _CLOSERS[opener]
        while (word := self.words[self.position]) not in ("", REGION):
            self.position += 1
            depth += (word == opener) - (word == closer)
            if not depth:
                return
        self.expected(f"'{closer}'")

    def stretch(self, first: int, stop: int | None = None) -> tuple[int, int]:
        """The masked text from token `first` up to token `stop`, by default the cursor."""
        last = (self.position if stop is None else stop) - 1
        if last < first:
            return self.starts[first], self.starts[first]
        return self.starts[first], self.starts[last] + len(self.words[last])

    def rewrite(self, stretch: tuple[int, int], *parts: str | tuple[int, int]) -> None:
        """Add to the fix that upgrades an old spelling. Stretches must not overlap."""
        if self.rewrites is not None:
            self.rewrites.append(Rewrite(*stretch, parts))

    # Values

    def operand(self) -> Slot:
        position = self.position
        if self.words[position] != "%":
            self.expected("a value")
        # Counting on from the last value keeps a long list linear.
        counted, slot = self._last_slot
        if counted > position:
            counted = slot = 0
        slot += "".join(self.words[counted:position]).count("%")
        self._last_slot, self.position = (position, slot), position + 1
        return slot

    def operand_list(self) -> list[Slot]:
        """Any number, with commas between. A comma before anything else is left."""
        words = self.words
        slots = [self.operand()] if words[self.position] == "%" else []
        while slots and words[self.position] == "," and words[self.position + 1] == "%":
            self.position += 2
            slots.append(slots[-1] + 1)
        return slots

    def typed_operands(self) -> tuple[list[Slot], list[Type]]:
        """`%a, %b : i32, f32`, or nothing."""
        slots = self.operand_list()
        if slots:
            self.expect(":")
        return slots, self.type_list() if slots else []

    def argument(self) -> Argument:
        """`%a : type`, with an optional location."""
        slot = self.operand()
        self.expect(":")
        argument = Argument(slot, self.type())
        self.location()
        return argument

    def assignments(self) -> tuple[list[Slot], list[Slot]]:
        """`(%a = %x, %b = %y)`: the names defined, and the values used."""

        def pair() -> tuple[Slot, Slot]:
            defined = self.operand()
            self.location()
            self.expect("=")
            return defined, self.operand()

        pairs = self.enclosed("(", pair)
        return [defined for defined, _ in pairs], [used for _, used in pairs]

    def mixed_list(self, opener: str = "[") -> tuple[list[int], list[Slot]]:
        """`[%i, 4]`: the numbers, with `DYNAMIC` for each value, and the values."""
        numbers: list[int] = []
        slots: list[Slot] = []
        words, closer = self.words, _CLOSERS[opener]
        self.expect(opener)
        goes_on = words[self.position] != closer
        while goes_on:
            if words[self.position] == "%":
                numbers.append(DYNAMIC)
                slots.append(self.operand())
            else:
                numbers.append(self.integer())
            if goes_on := words[self.position] == ",":
                self.position += 1
        self.expect(closer)
        return numbers, slots

    def affine_of_values(self, opener: str = "[") -> tuple[AffineMap, list[Slot]]:
        """`[%i + 1, symbol(%n)]`: the map, and its dims followed by its symbols."""
        dims: list[Slot] = []
        symbols: list[Slot] = []
        results = self.enclosed(opener, lambda: self.affine_expression(dims, symbols))
        return AffineMap(len(dims), len(symbols), results), dims + symbols

    def affine_expression(self, dims: list[Slot], symbols: list[Slot]) -> Expr:
        """An expression over values, which are appended to the two lists."""

        def factor() -> Expr:
            if self.accept("-"):
                return -factor()
            if self.accept("("):
                inner = total()
                self.expect(")")
                return inner
            if self.accept("symbol", "("):
                symbols.append(self.operand())
                self.expect(")")
                return Sym(len(symbols) - 1)
            if self.word[:1].isdigit():
                return Const(self.integer())
            dims.append(self.operand())
            return Dim(len(dims) - 1)

        def product() -> Expr:
            left = factor()
            while self.word in ("*", "mod", "floordiv", "ceildiv"):
                start, kind, right = self.position, self.advance(), factor()
                left = self._located(start, combine, kind, left, right)
            return left

        def total() -> Expr:
            left = product()
            while self.word in ("+", "-"):
                left = left + product() if self.advance() == "+" else left - product()
            return left

        return total()

    # Types and attributes

    def _located(self, token: int, read: Callable[..., T], *args: object) -> T:
        try:
            return read(*args)
        except ParseError as error:
            raise ParseError(error.message, self.starts[token] + error.offset, error.code) from None

    def read(self, text: str, token: int, implied: str = "") -> Attribute:
        """Read a type or attribute from text that stands for what starts at this token.

        `implied` is a start that the op's syntax leaves out.
        """
        try:
            found, missing = self.aliases.read(implied + text)
        except ParseError as error:
            offset = self.starts[token] + error.offset - len(implied)
            raise ParseError(error.message, offset, error.code) from None
        for name in missing:
            self.missing_aliases.setdefault(name, self.starts[token] + max(0, text.find(name)))
        return found

    def at_type(self) -> bool:
        word = self.words[self.position]
        if word in PLAIN_TYPES or word.startswith(
            ("!", "tensor<", "memref<", "vector<", "complex<", "tuple<", "(")
        ):
            return True
        return word.rstrip("0123456789") in _TYPE_STEMS or (
            word[:1] == "f" and word[1:2].isdigit()
        ) or (word[-1:] == ">" and word.startswith(("tensor", "memref", "vector")))  # fmt: skip

    def type(self) -> Type:
        word = self.words[self.position]
        if known := PLAIN_TYPES.get(word):
            self.position += 1
            return known
        if word == "(":
            return self.function_type()
        if not (word[:1].isalpha() or word[:1] == "!"):
            self.expected("a type")
        if word[-1] == "<":
            raise ParseError("this '<' has no closing '>'", self.offset + len(word) - 1)
        found = self.read(word, self.position)
        self.position += 1
        if not isinstance(found, Type):
            return self._located(self.position - 1, as_type, found)
        if not may_name_alias(word):
            remember(PLAIN_TYPES, word, found)
        return found

    def type_list(self) -> list[Type]:
        """One or more, with commas between. A comma before a value is left."""
        types = [self.type()]
        while self.words[self.position] == "," and self.peek()[:1] not in ("%", "^"):
            self.position += 1
            types.append(self.type())
        return types

    def result_types(self) -> list[Type]:
        """What follows an arrow: one type, or any number in parentheses."""
        return self.enclosed("(", self.type) if self.word == "(" else [self.type()]

    def arrow_types(self) -> list[Type]:
        """`-> types`, or nothing."""
        return self.result_types() if self.accept("->") else []

    def function_type(self) -> FunctionType:
        is_alias = self.word[:1] == "!" and may_name_alias(self.word)
        if is_alias and isinstance(named := self.aliases.value(self.word), FunctionType):
            self.position += 1
            return named
        inputs = self.enclosed("(", self.type)
        self.expect("->")
        return FunctionType(inputs, self.result_types())

    def number(self) -> str:
        sign = "-" if self.accept("-") else ""
        if not "0" <= self.word[:1] <= "9":
            self.expected("a number")
        return sign + self.advance()

    def integer(self) -> int:
        word = self.words[self.position]
        if len(word) <= 18 and word.isdecimal() and word.isascii():
            self.position += 1
            return int(word)
        return self._located(self.position, int64, self.number())

    def integers(self) -> list[int]:
        """`[1, 2]`"""
        return self.enclosed("[", self.integer)

    def string(self) -> str:
        if len(self.word) < 2 or self.word[0] != '"':
            self.expected("a closed string")
        return self._located(self.position, literals.read_string, self.advance())

    def symbol(self) -> str:
        word = self.words[self.position]
        if len(word) < 2 or word[0] != "@":
            self.expected("a symbol, such as @name")
        if word[1].isalpha():
            self.position += 1
            return word[1:]
        return self._located(self.position, symbol_text, self.advance())

    def attribute(self, type_: Type | None = None) -> Attribute:
        """With `type_`, a number or literal has that type and is written without one."""
        first, word = self.position, self.word
        if word == "-" or word[:1].isdigit():
            spelling = self.number()
            type_ = type_ or (self.type() if self.accept(":") else None)
            return self._located(first, literals.number_attribute, spelling, type_)
        if word[:1] == "@":
            path = [self.symbol()]
            while self.accept("::"):
                path.append(self.symbol())
            return SymbolRefAttr(*path)
        if word == "(":
            return self.function_type()
        if word in ("", "%", REGION):
            self.expected("an attribute")
        self.position += word not in ("[", "{")
        if word in ("[", "{") or (word in ("loc", "distinct") and self.word in ("(", "[")):
            self.skip_brackets()
        if word == "distinct" and self.word == "<":
            self.skip_brackets()
        is_literal = word.startswith(("dense", "sparse"))
        if typed := _TYPED_LITERAL.fullmatch(word):
            return self._typed_literal(typed[1], first)
        if is_literal and type_:
            return self.read(f"{word} : {type_}", first)
        is_dialects = word[0] == "#" and ("." in word or "<" in word)
        if not type_ and (is_literal or is_dialects or word[0] == '"') and self.accept(":"):
            self.type()
        is_one_token = self.position == first + 1
        return self.read(word if is_one_token else self.text[slice(*self.stretch(first))], first)

    def _typed_literal(self, body: str, token: int) -> Attribute:
        """`dense<tensor<1xi8> : [1 : i8]>`, from after MLIR 22. Its elements stay text."""
        first = tokenize(body, tolerant=True)[0]
        type_ = self._located(token, literals.elements_type, as_type(self.read(first, token)))
        return VerbatimAttr(f"dense<{type_} {squeeze(body[len(first) :])}>", type_)

    def dictionary(self, opener: str = "{") -> dict[str, Attribute]:
        entries: dict[str, Attribute] = {}

        def entry() -> None:
            first = self.position
            key = self.string() if self.word[:1] == '"' else self.keyword()
            if not key:
                raise ParseError("an attribute's name can't be empty", self.starts[first])
            if key in entries:
                raise ParseError(f"the attribute '{key}' is given twice", self.starts[first])
            entries[key] = self.attribute() if self.accept("=") else UNIT

        self.enclosed(opener, entry)
        return entries

    def attr_dict(self, keyword: bool = False) -> None:
        """An optional dictionary of the op's attributes, after `attributes` if asked."""
        if self.accept("attributes") if keyword else self.words[self.position] == "{":
            self.attrs.update(self.dictionary())

    def location(self) -> Attribute | None:
        return self.attribute() if self.words[self.position] == "loc" else None

    # Control flow

    def at_region(self) -> bool:
        return self.word == REGION or (self.word == "{" and self.peek() == "}")

    def region(self, args: Sequence[Argument] | None = None) -> None:
        """The op's next region. Give `args` if the op's own text names them."""
        named = None if args is None else tuple(args)
        if self.words[self.position] == REGION:
            is_only = self.text.find(REGION) == self.text.rfind(REGION)
            earlier = 0 if is_only else self.text.count(REGION, 0, self.offset)
            self.regions.append(RegionShape(earlier, named))
            self.position += 1
        elif self.accept("{", "}"):
            self.regions.append(RegionShape(None, named))
        else:
            self.expected("a region")

    def absent_region(self) -> None:
        """The op's next region is left out of the text, and has no blocks."""
        self.regions.append(RegionShape(None, None, present=False))

    def successor(self) -> None:
        if len(self.word) < 2 or self.word[0] != "^":
            self.expected("a block, such as ^bb1")
        self.successors.append(self.advance())
