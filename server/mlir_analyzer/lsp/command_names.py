"""The server's commands, as lenses and actions refer to them."""

from mlir_analysis.engine.unit import Unit
from mlir_analysis.ir.interfaces import symbol_name
from mlir_analyzer.lsp.connection import Json
from mlir_analyzer.lsp.documents import OpenDocument
from mlir_analyzer.lsp.options import SECTION
from mlir_analyzer.lsp.session import Session

RUN = f"{SECTION}.run"
SHOW_PIPELINE = f"{SECTION}.showPipeline"
SHOW_IR = f"{SECTION}.showIR"
FIX_ALL = f"{SECTION}.fixAll"


def command(title: str, name: str, **argument: object) -> Json:
    return {"title": title, "command": name, "arguments": [argument]}


def function_commands(
    session: Session, document: OpenDocument, unit: Unit, line: int
) -> list[Json]:
    place = {"uri": document.uri, "function": symbol_name(unit.function), "line": line}
    can_run = session.allow_run and unit.function.kind == "func.func"
    return [command("Run", RUN, **place)] * can_run + [
        command("Show pipeline", SHOW_PIPELINE, **place)
    ]
