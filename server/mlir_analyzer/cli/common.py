"""The flags and first steps that commands share."""

from __future__ import annotations

import argparse
import gc
import math
from typing import Any

from mlir_analysis.engine.document import Document
from mlir_analysis.errors import UserError
from mlir_analysis.findings import Span
from mlir_analysis.settings import Settings, Target
from mlir_analyzer.configuration import Configurations
from mlir_analyzer.files import TextFile, read_file

_MAX_LISTED_ERRORS = 10


def positive(word: str) -> int:
    if not word.isdecimal() or int(word) < 1:
        raise argparse.ArgumentTypeError(f"expected a positive number, not '{word}'")
    return int(word)


def seconds(text: str) -> float:
    if not 0 < float(text) < math.inf:
        raise ValueError(text)
    return float(text)


def add_analysis_flags(parser: argparse.ArgumentParser) -> None:
    targets = [target.value for target in Target]
    parser.add_argument("--target", choices=targets, help="the toolchain to judge for (any)")
    parser.add_argument("--pipeline", metavar="PASSES", help="such as 'tile{sizes=4,4},peel'")
    add_dialects_flag(parser)


def add_dialects_flag(parser: argparse.ArgumentParser) -> None:
    help_ = "a file that `mlir-analyzer dialects` wrote; may be repeated"
    parser.add_argument("--dialects", action="append", metavar="FILE", help=help_)


def add_rule_flags(parser: argparse.ArgumentParser) -> None:
    def names(text: str) -> list[str]:
        return text.split(",")

    for flag, help_ in (
        ("--select", "report only these rules"),
        ("--ignore", "leave these rules out"),
    ):
        parser.add_argument(flag, type=names, action="extend", metavar="A,B", help=help_)
    parser.add_argument("--stack-limit", type=int, metavar="BYTES", help="instead of the target's")


def configurations(args: argparse.Namespace) -> Configurations:
    keys = ("target", "pipeline", "select", "ignore", "stack-limit", "dialects")
    given: dict[str, Any] = {key: getattr(args, key.replace("-", "_"), None) for key in keys}
    if given["select"] is not None and not "".join(given["select"]).strip():
        raise UserError("--select names no rule, so nothing would be checked")
    return Configurations({key: value for key, value in given.items() if value is not None})


def analyse(file: TextFile, settings: Settings) -> Document:
    # The IR is large and lives to the end, so searching it for cycles only costs time.
    gc.disable()
    document = Document(file.text, settings)
    for section in document.source.sections:
        if section.refusal is not None:
            offset = section.root.offset + section.refusal.offset
            raise UserError(f"{place(file, document, Span(offset, offset))}: {section.refusal}")
    return document


def open_document(args: argparse.Namespace) -> tuple[TextFile, Document]:
    """The file that `args.file` names, with the settings that apply to it."""
    settings = configurations(args)
    file = read_file(args.file)
    document = analyse(file, settings.for_file(file.path))
    for fault in document.comments.faults:  # It may be the pipeline that was asked for.
        raise UserError(f"{place(file, document, fault.span)}: {fault.message}")
    return file, document


def place(file: TextFile, document: Document, span: Span) -> str:
    line, column = document.lines.position(span.start)
    return f"{file.name}:{line + 1}:{column + 1}"


def require_valid(file: TextFile, document: Document) -> None:
    errors = document.errors()
    if errors:
        listed = [f"{place(file, document, f.span)}: {f.message}" for f in errors]
        more = len(listed) - _MAX_LISTED_ERRORS
        listed[_MAX_LISTED_ERRORS:] = [f"and {more:,} more"] * (more > 0)
        raise UserError("\n  ".join(["the IR is not valid", *listed]))
