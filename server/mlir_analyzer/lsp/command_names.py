"""The server's commands, as lenses and actions refer to them."""

from lsprotocol import types

from mlir_analysis.engine.unit import Unit
from mlir_analysis.ir.interfaces import symbol_name
from mlir_analyzer.lsp.documents import OpenDocument
from mlir_analyzer.lsp.options import SECTION
from mlir_analyzer.lsp.server import Server

RUN = f"{SECTION}.run"
SHOW_PIPELINE = f"{SECTION}.showPipeline"
SHOW_IR = f"{SECTION}.showIR"
SHOW_MEMORY = f"{SECTION}.showMemory"
FIX_ALL = f"{SECTION}.fixAll"
COMPILE = f"{SECTION}.compile"
SHOW_RESULT = f"{SECTION}.showResult"
LIST_FUNCTIONS = f"{SECTION}.listFunctions"
CHECK_PIPELINE = f"{SECTION}.checkPipeline"
APPLY_EDIT = f"{SECTION}.applyEdit"


def command(title: str, name: str, /, **argument: object) -> types.Command:
    return types.Command(title, name, arguments=[argument])


def function_commands(
    server: Server, document: OpenDocument, unit: Unit, line: int
) -> list[types.Command]:
    place = {"uri": document.uri, "function": symbol_name(unit.function), "line": line}
    found = [command("Show pipeline", SHOW_PIPELINE, **place)]
    if server.allow_run and unit.function.kind == "func.func":
        found.insert(0, command("Run", RUN, **place))
    return found
