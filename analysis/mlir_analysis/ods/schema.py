"""The contents of a dialect file. A field that would be empty is left out."""

from typing import Any, TypedDict

FORMAT = "mlir-analyzer-dialects"
VERSION = 1

# A constant, None for what can't be evaluated, or `[function, argument...]`; see `expressions`.
Expression = Any


class Constraint(TypedDict, total=False):
    """What an operand, result or attribute may be, and how a format spells it."""

    summary: str
    check: Expression  # Of `_self`.
    type: Expression  # The type that the text may omit: a value's own, or an attribute's.
    # How it is written where a format leaves out its dialect's prefix:
    #   unit, symbol     nothing; `@name` for a string
    #   keyword          one of `cases`, or several with `flags`
    #   angle            `<...>`, which holds keywords if there are `cases`
    #   list             `[1, 2]` for a dense array of `element`
    #   own              in a way that only its C++ knows
    syntax: str
    name: str  # Of a dialect's type or attribute, with its `!` or `#`.
    cases: dict[str, int]
    flags: bool
    element: str


class OpEntry(TypedDict, total=False):
    summary: str
    description: str
    source: tuple[str, int]  # A path from one of the file's roots, and a line.
    # Each is a name, a constraint's key and an arity: "", "?", "*", or "**" for lists of lists.
    operands: list[tuple[str, str, str]]
    results: list[tuple[str, str, str]]
    attributes: list[tuple[str, str, str]]
    regions: list[tuple[str, str]]  # A name and an arity.
    most_blocks: dict[str, int]  # By region.
    successors: list[tuple[str, str]]
    format: str  # ODS's `assemblyFormat`. Without one, the op has a parser in C++ or none.
    traits: list[str]
    parents: list[str]
    terminator: str
    default_dialect: str
    same_types: list[list[str]]
    derived_types: list[tuple[str, str, Expression]]  # A target, a source, and a function of it.
    checks: list[tuple[str, Expression]]  # A summary, and a predicate of the op's variables.
    effects: dict[str, list[str]]  # The groups that it reads, writes, frees or allocates.
    destinations: str


class DialectEntry(TypedDict):
    complete: bool  # No op of the dialect is defined anywhere else, as far as the import saw.
    release: (
        int  # Of the installed LLVM that it came from, or 0 if it came from a project's sources.
    )
    types: dict[str, list[str]]  # The interfaces of each type.
    ops: dict[str, OpEntry]


class Contents(TypedDict):
    format: str
    version: int
    roots: list[list[str]]  # Folders, each as its steps from the dialect file's own.
    dialects: dict[str, DialectEntry]
    constraints: dict[str, Constraint]
