"""Errors whose message is written for the user."""


class UserError(Exception):
    """The job can't be done as asked. The message names the cause."""


class ParseError(Exception):
    """Text that can't be read, at an offset into the text being parsed."""

    def __init__(self, message: str, offset: int = 0, code: str = "syntax-error") -> None:
        super().__init__(message)
        self.message = message
        self.offset = offset
        self.code = code


class Invalid(Exception):
    """An op that reads well but breaks a constraint."""

    def __init__(self, message: str, code: str = "invalid-op") -> None:
        super().__init__(message)
        self.message = message
        self.code = code
