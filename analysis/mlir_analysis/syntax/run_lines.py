"""Reads the `RUN:` lines of a lit test into commands and their words. It runs nothing.

Continuations, `DEFINE:` and `REDEFINE:` are applied as lit applies them. The substitutions that
depend on the machine (`%s`, `%t`, `%%` and a suite's own) stay in the words. Lines count from 0.
"""

from __future__ import annotations

import re
from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import accumulate
from typing import NamedTuple

MAX_COMMAND_LENGTH = 100_000  # Definitions that use each other can double at each step.

EXPECTED_ERROR = "expected-error"  # The comment that `--verify-diagnostics` checks.
_DIRECTIVE = re.compile(r"(RUN:|DEFINE:|END\.)([^\n]*+)")
_DEFINITION = re.compile(r"\s*(%\{[\w:-]+\})\s*=(.*)")
_LINE_NUMBER = re.compile(r"%\(line *(?:([-+]) *(\d{1,9}))?\)")
# The innermost `%if`. A `%{name}` in a branch is a substitution, not a nested branch.
_BRANCH = r"%\{((?:(?!%if |%\}).)*+)%\}"
_CONDITIONAL = re.compile(rf"%if ((?:(?!%\{{).)*+){_BRANCH}(?:\s*+%else\s*+{_BRANCH})?")
_GAP = "\0"  # Stands where text was taken out, so that offsets still give lines.
_QUOTED = r""" "(?:[^"\\]|\\.)*+" | '[^']*+' """
_TOKEN = re.compile(
    rf"""(?P<separator>\|\||&&|;|&(?!>)|\|&?) | (?P<redirect>\d?(?:>>|>&|<&|[<>])|&>)
       | (?P<group>\() | (?P<word>(?:[^\s|&;<>"'\\]++|\\.|{_QUOTED})++)
       | (?P<unclosed>["'])""",
    re.VERBOSE,
)
_QUOTING = re.compile(r""""((?:[^"\\]|\\.)*)"|'([^']*)'|\\(.)""")
_ESCAPE_IN_QUOTES = re.compile(r'\\(["\\$])')
_VARIABLE = re.compile(r"[A-Za-z_]\w*=")


class Redirect(NamedTuple):
    operator: str  # Such as `<`, `>` or `2>&`.
    target: str


@dataclass(frozen=True)
class Command:
    words: tuple[str, ...]  # Unquoted, from the program on: without `not`, `env` and redirects.
    lines: tuple[int, ...]  # The line on which each word starts.
    redirects: tuple[Redirect, ...] = ()
    environment: tuple[str, ...] = ()  # Each `NAME=value` before the program.
    must_fail: bool = False  # It stands after `not`.

    @property
    def program(self) -> str:
        """The program's name, without its folder."""
        return self.words[0].rpartition("/")[2]

    @property
    def files(self) -> tuple[str, ...]:
        """The arguments that are no flags, and what is redirected into the command."""
        piped_in = (target for operator, target in self.redirects if operator == "<")
        return (*(word for word in self.words[1:] if not word.startswith("-")), *piped_in)

    def flag(self, name: str) -> str | None:
        """The value of `-name=value` or `--name=value`; empty if it has none, None if absent."""
        for word in reversed(self.words[1:]):
            key, _, value = word.partition("=")
            if key in (f"-{name}", f"--{name}"):
                return value
        return None


Pipeline = tuple[Command, ...]  # Commands joined by `|`.


@dataclass(frozen=True)
class RunLine:
    """One `RUN:` directive, with its continuations."""

    line: int
    last_line: int
    pipelines: tuple[Pipeline, ...]  # Those between `&&`, `||` and `;`, in order.
    conditions: tuple[str, ...] = ()  # Of each `%if`. Its first branch is the one that is read.
    problem: str | None = None  # Why it can't be read; it then has no pipelines.

    @property
    def commands(self) -> list[Command]:
        return [command for pipeline in self.pipelines for command in pipeline]


def mentions_directive(text: str) -> bool:
    return "RUN:" in text or "DEFINE:" in text or "END." in text


def read_run_lines(text: str) -> list[RunLine]:
    if "RUN:" not in text:
        return []
    found, definitions = [], dict[str, str]()
    for keyword, pieces in _directives(text):
        if keyword == "RUN:":
            found.append(_run_line(pieces, definitions))
        elif definition := _DEFINITION.match(" ".join(piece.strip() for _, piece in pieces)):
            definitions[definition[1]] = definition[2].strip()
    return found


def _directives(text: str) -> Iterator[tuple[str, list[tuple[int, str]]]]:
    """Each keyword, with the number and text of every line that a `\\` joins to it."""
    line = position = 0
    keyword, pieces = "", list[tuple[int, str]]()
    for match in _DIRECTIVE.finditer(text):
        line, position = line + text.count("\n", position, match.start()), match.start()
        body = match[2].rstrip()
        if match[1] == "END.":
            if not body:
                break
            continue
        if pieces and match[1] != keyword:
            yield keyword, pieces
            pieces = []
        keyword = match[1]
        pieces.append((line, _with_line_numbers(body.removesuffix("\\"), line + 1)))
        if not body.endswith("\\"):
            yield keyword, pieces
            pieces = []
    if pieces:
        yield keyword, pieces


def _with_line_numbers(text: str, number: int) -> str:
    return _LINE_NUMBER.sub(lambda m: str(number + (int(m[1] + m[2]) if m[1] else 0)), text)


def _run_line(pieces: list[tuple[int, str]], definitions: dict[str, str]) -> RunLine:
    first, last = pieces[0][0], pieces[-1][0]
    try:
        texts = [_substituted(text, definitions) for _, text in pieces]
        joined, conditions = _first_branches("".join(texts))
        ends = list(accumulate(map(len, texts)))
        tokens = [
            _Token(match.lastgroup or "", match[0], pieces[bisect_right(ends, match.start())][0])
            for match in _TOKEN.finditer(joined)
            if match[0].strip(_GAP)
        ]
        return RunLine(first, last, tuple(_pipelines(tokens)), conditions)
    except ValueError as error:
        return RunLine(first, last, (), problem=str(error))


def _substituted(text: str, definitions: dict[str, str]) -> str:
    """The latest definition is applied first, so it may use the earlier ones."""
    for name, value in reversed(definitions.items()) if "%{" in text else ():
        if len(text) + text.count(name) * len(value) > MAX_COMMAND_LENGTH:
            raise ValueError(f"its substitutions give more than {MAX_COMMAND_LENGTH:,} characters")
        text = text.replace(name, value)
    return text


def _first_branches(text: str) -> tuple[str, tuple[str, ...]]:
    """Keep the first branch of each `%if`, at its offsets; return the conditions too."""
    conditions: list[str] = []

    def first_branch(match: re.Match[str]) -> str:
        conditions.append(match[1].strip())
        return (_GAP * (match.start(2) - match.start()) + match[2]).ljust(len(match[0]), _GAP)

    replaced = "%if " in text
    while replaced:
        text, count = _CONDITIONAL.subn(first_branch, text)
        replaced = count > 0
    return text, tuple(conditions)


class _Token(NamedTuple):
    kind: str
    text: str
    line: int


def _pipelines(tokens: list[_Token]) -> Iterator[Pipeline]:
    """A group in parentheses is read as if they were not there."""
    commands: list[Command] = []
    current: list[_Token] = []
    groups = 0
    for token in [*tokens, _Token("separator", ";", 0)]:
        groups += token.kind == "group"
        while groups and token.text.endswith(")") and token.text.count(")") > token.text.count("("):
            token, groups = token._replace(text=token.text[:-1]), groups - 1
        if token.kind == "unclosed":
            raise ValueError(f"a {token.text} is never closed")
        if token.kind in ("word", "redirect") and token.text:
            current.append(token)
        elif token.kind == "separator":
            commands += filter(None, [_command(current)])
            current = []
            if commands and token.text not in ("|", "|&"):
                yield tuple(commands)
                commands = []


def _command(tokens: list[_Token]) -> Command | None:
    words: list[str] = []
    lines: list[int] = []
    redirects, environment, must_fail = [], [], False
    remaining = iter(tokens)
    for kind, text, line in remaining:
        if kind == "redirect":
            target = next(remaining, None)
            if target is None or target.kind != "word":
                raise ValueError(f"'{text}' has no file after it")
            redirects.append(Redirect(text, _unquoted(target.text)))
        elif not words and text in ("not", "!", "--crash", "env"):
            must_fail ^= text in ("not", "!")
        elif not words and _VARIABLE.match(text):
            environment.append(_unquoted(text))
        else:
            words.append(_unquoted(text))
            lines.append(line)
    if not words:
        return None
    return Command(tuple(words), tuple(lines), tuple(redirects), tuple(environment), must_fail)


def _unquoted(word: str) -> str:
    def content(match: re.Match[str]) -> str:
        return _ESCAPE_IN_QUOTES.sub(r"\1", match[1]) if match[1] else match[2] or match[3] or ""

    return _QUOTING.sub(content, word.replace(_GAP, ""))
