"""The root of all attributes and types."""


class Attribute:
    """An immutable compile-time value. Two are equal when they print the same."""

    __slots__ = ("text",)
    text: str

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Attribute) and self.text == other.text

    def __hash__(self) -> int:
        return hash(self.text)

    def __repr__(self) -> str:
        return self.text


class DialectAttr(Attribute):
    """`#dialect.name<body>`, whose body only its dialect can read."""

    __slots__ = ("body", "name")

    def __init__(self, name: str, body: str | None = None, suffix: str = "") -> None:
        self.name = name  # With its `#`.
        self.body = body
        self.text = (name if body is None else f"{name}<{body}>") + suffix

    def __eq__(self, other: object) -> bool:
        return isinstance(other, DialectAttr) and self._tokens() == other._tokens()

    def __hash__(self) -> int:
        return hash(self._tokens())

    def _tokens(self) -> str:
        return self.text if '"' in self.text else "".join(self.text.split())
