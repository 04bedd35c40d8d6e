"""Start the language server on standard input and output. An editor runs this.

examples:
  mlir-analyzer serve
  mlir-analyzer serve --stdio
"""

import argparse
import gc
import os
import sys


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--stdio", action="store_true", help="the only transport, and the default")
    parser.add_argument("--clientProcessId", type=int, help=argparse.SUPPRESS)


def execute(args: argparse.Namespace) -> int:
    # Whatever else is printed, even by a library's C code, goes to standard error.
    incoming, outgoing = os.dup(0), os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    # An editor starts us without activating our environment, where pip may have put compilers.
    os.environ["PATH"] = os.pathsep.join([*os.get_exec_path(), os.path.dirname(sys.executable)])
    gc.disable()
    from mlir_analyzer.lsp.main import serve  # Too slow to import for `--help`.

    status = serve(incoming, outgoing, args.clientProcessId)
    sys.stderr.flush()
    # A thread is still blocked on the input, and freeing large documents takes seconds.
    os._exit(status)
