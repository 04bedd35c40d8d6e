"""Errors whose message is written for the user."""

import logging

SWALLOWED_FAULTS = "mlir_analysis.swallowed"  # The name of a logger.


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


def describe_fault(fault: BaseException) -> str:
    """A fault of ours in one line, with enough to find it from a bug report."""
    frame = fault.__traceback__
    while frame is not None and frame.tb_next is not None:
        frame = frame.tb_next
    place = f" in {frame.tb_frame.f_globals['__name__']}:{frame.tb_lineno}" if frame else ""
    return f"mlir-analyzer failed here ({type(fault).__name__}{place}: {str(fault)[:200]})"


def log_swallowed(fault: BaseException) -> None:
    """Record a fault that the user doesn't see, because the IR was incomplete. Tests fail on it."""
    logging.getLogger(SWALLOWED_FAULTS).debug("%s", describe_fault(fault), exc_info=fault)


class Unmodelled(Exception):
    """A spelling of a known op that may be valid, but that we don't model. The op is opaque."""
