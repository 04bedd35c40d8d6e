"""The entry point. Only the chosen command is imported, so that each starts quickly."""

from __future__ import annotations

import argparse
import atexit
import gc
import importlib
import io
import os
import sys
from collections.abc import Collection, Sequence

from mlir_analysis.errors import UserError, describe_fault
from mlir_analyzer import __version__
from mlir_analyzer.cli.terminal import complain, escape_brackets_as, guarded_output

COMMANDS = {
    "lint": "check files, and fix what can be fixed",
    "explain": "print a rule's page",
    "memory": "list every buffer and its proven size",
    "opt": "print the IR after a pipeline",
    "blame": "run a compiler, or read its log, and find the cause of each error",
    "run": "compile a function and run it on the CPU",
    "reduce": "shrink a file while a command fails on it in the same way",
    "format": "re-indent files, keeping names and comments",
    "dialects": "import dialects from their .td files",
    "serve": "start the language server",
    "completion": "print a shell's completion script",
}
_RUN_COMPILERS = ("blame", "memory", "reduce")  # These get the words after `--` as `args.compiler`.
_EXAMPLES = """examples:
  mlir-analyzer lint kernels/ --target iree-3
  mlir-analyzer lint kernel.mlir --fix
  mlir-analyzer opt kernel.mlir --pipeline 'tile{sizes=4,4},peel'
  mlir-analyzer run kernel.mlir --input 4x4xf32=1 --stats

Exit status: 0 if clean; 1 for findings or a failed program; 2 if the job couldn't be done."""


def build_parser(configured: Collection[str]) -> argparse.ArgumentParser:
    """A command's module gives its flags, and its docstring gives the help's examples."""
    layout = argparse.RawDescriptionHelpFormatter
    parser = argparse.ArgumentParser(
        prog="mlir-analyzer",
        description="Find and fix the faults that make MLIR passes give up silently.",
        epilog=_EXAMPLES,
        formatter_class=layout,
    )
    parser.add_argument("--version", action="version", version=f"mlir-analyzer {__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, summary in COMMANDS.items():
        command = commands.add_parser(name, help=summary, formatter_class=layout)
        if name in configured:
            module = importlib.import_module(f"mlir_analyzer.cli.{name}")
            command.description, _, command.epilog = (module.__doc__ or "").partition("\n\n")
            command.set_defaults(execute=module.execute, refuse=command.error)
            module.configure(command)
    return parser


def _parse(words: list[str]) -> argparse.Namespace:
    """Left to itself, argparse takes no path after a flag that follows one, and for a wrong flag
    shows a usage without the command's own flags."""
    parser = build_parser(words[:1])
    own = words[: words.index("--")] if "--" in words and words[0] in _RUN_COMPILERS else words
    args, rest = parser.parse_known_args(own)
    args.compiler = words[len(own) + 1 :]
    if rest and "paths" in args and not any(word.startswith("-") for word in rest):
        args.paths = [*args.paths, *rest]
    elif rest:
        getattr(args, "refuse", parser.error)(f"unrecognized arguments: {' '.join(rest)}")
    return args


def main(argv: Sequence[str] | None = None) -> int:
    words = sys.argv[1:] if argv is None else list(argv)
    # Python gives None for a stream that the shell has closed.
    for name, mode in ("stdin", "r"), ("stdout", "w"), ("stderr", "w"):
        if getattr(sys, name) is None:
            setattr(sys, name, open(os.devnull, mode))  # noqa: SIM115
    for stream in sys.stdout, sys.stderr:
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="surrogateescape")
    # Start-up makes no garbage, and at exit there is no point in looking for any.
    gc.disable()
    atexit.register(gc.freeze)
    with guarded_output():
        return _execute(words)


def _execute(words: list[str]) -> int:
    try:
        args = _parse(words)
        if getattr(args, "format", None) in ("json", "sarif"):
            escape_brackets_as("\\u005b")
        gc.freeze()
        gc.enable()
        status: int = args.execute(args)
        sys.stdout.flush()
        return status
    except UserError as error:
        complain(str(error))
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:
        # Python flushes standard output again as it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except MemoryError:
        complain("out of memory")
    except OSError as error:
        complain(f"{error.filename or 'output'}: {error.strerror}")
    except Exception as fault:
        if os.environ.get("MLIR_ANALYZER_TRACEBACK"):
            raise
        complain(describe_fault(fault))
    return 2
