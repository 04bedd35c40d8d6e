"""The command that draws the lifetimes of a function's buffers."""

from __future__ import annotations

from lsprotocol import types

from mlir_analysis.engine.peak import timeline, timelines
from mlir_analysis.errors import UserError
from mlir_analysis.ide import stages
from mlir_analysis.ir.interfaces import symbol_name
from mlir_analyzer.lsp import command_names, results
from mlir_analyzer.lsp.arguments import Arguments
from mlir_analyzer.lsp.display import show_file
from mlir_analyzer.lsp.features import Features
from mlir_analyzer.lsp.server import Server
from mlir_analyzer.report.plot import WIDTH, plot

features = Features()
_LEAST_WIDTH, _MOST_WIDTH = 540, 2000  # Pixels.


@features.command(command_names.SHOW_MEMORY)
def show_memory(server: Server, params: types.ExecuteCommandParams) -> results.Plot:
    arguments = Arguments(server, params)
    document, unit = arguments.document, arguments.function()
    if unit is not None and unit.pipeline() is None:
        raise UserError("a function with errors can't be plotted")
    if unit is None and stages.dumps_of(document.analysis):
        raise UserError("a log is plotted one function at a time; put the cursor in one")
    found = [timeline(unit)] if unit else timelines(document.analysis)
    width = min(max(arguments.get("width", WIDTH, int), _LEAST_WIDTH), _MOST_WIDTH)
    svg = plot(found, server.client_shows_results, width)
    if not server.client_shows_results:
        name = symbol_name(unit.function) if unit else "document"
        path = server.scratch.write(f"{name}.memory.svg", svg)
        peaks = "".join(f"The peak of {each.title} is {each.peak.size}. " for each in found[:3])
        show_file(server, path, f"{peaks}The plot is in {path}", external=True)
    return results.Plot(document.version, svg)
