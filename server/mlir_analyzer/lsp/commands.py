"""The commands that show the pipeline and its IR, and the dispatch of every command."""

from __future__ import annotations

from collections.abc import Iterator

from lsprotocol import types
from pygls.exceptions import JsonRpcInvalidParams

from mlir_analysis.engine.memory import Totals
from mlir_analysis.engine.unit import Unit
from mlir_analysis.errors import UserError
from mlir_analysis.ide import stages
from mlir_analysis.ide.functions import functions_with_bodies, show_totals
from mlir_analysis.ir.interfaces import symbol_name
from mlir_analysis.passes.framework import parse_pipeline
from mlir_analysis.reader.spans import op_span
from mlir_analyzer.lsp import command_names, results
from mlir_analyzer.lsp.arguments import Arguments
from mlir_analyzer.lsp.compiling import passes
from mlir_analyzer.lsp.display import show_text
from mlir_analyzer.lsp.documents import OpenDocument
from mlir_analyzer.lsp.features import Features
from mlir_analyzer.lsp.large_logs import Listing, listing
from mlir_analyzer.lsp.server import Server

features = Features()


@features.request(types.WORKSPACE_EXECUTE_COMMAND)
async def execute_command(server: Server, params: types.ExecuteCommandParams) -> object:
    if params.command not in server.commands:
        raise JsonRpcInvalidParams(
            f"unknown command {params.command!r}; the commands are {', '.join(server.commands)}"
        )
    return await server.commands[params.command](params)


@features.command(command_names.LIST_FUNCTIONS)
def list_functions(server: Server, params: types.ExecuteCommandParams) -> results.Functions:
    document = Arguments(server, params).document
    is_log = document.is_large_log or stages.dumps_of(document.analysis)
    units = [] if is_log else functions_with_bodies(document.analysis)
    ops = [unit.function for unit in units]
    found = [
        results.Function(symbol_name(op) or "", str(op.attrs.get("function_type", "")), range_)
        for op, range_ in zip(ops, document.positions.ranges(map(op_span, ops)), strict=True)
    ]
    return results.Functions(document.version, found)


@features.command(command_names.CHECK_PIPELINE)
def check_pipeline(server: Server, params: types.ExecuteCommandParams) -> dict[str, str | None]:
    try:
        parse_pipeline(Arguments(server, params).get("pipeline", "", str))
    except UserError as error:
        return {"problem": str(error)}
    return {"problem": None}


@features.command(command_names.SHOW_PIPELINE)
def show_pipeline(server: Server, params: types.ExecuteCommandParams) -> results.Pipeline | Listing:
    arguments = Arguments(server, params)
    if arguments.get("compiled", False, bool):
        pipeline = passes.compiled_pipeline(arguments.document)
        if not server.client_shows_results:
            show_text(server, "compile.passes.txt", passes.describe(pipeline))
        return pipeline
    document = arguments.document
    if view := document.large_log:
        if not server.client_shows_results:
            rows = (f"// {step.dump.title} (line {step.dump.line + 1})\n" for step in view.steps)
            show_text(server, "document.pipeline.mlir", "".join(rows))
        return listing(view, document.positions, document.version, arguments.get("step", None, int))
    analysis = document.analysis
    start, unit = None, None
    if stages.dumps_of(analysis):
        found = stages.log_stages(analysis)
    else:
        unit = arguments.function()
        start, found = stages.pipeline_stages(analysis, unit)
    name = symbol_name(unit.function) if unit else None
    if not server.client_shows_results:
        text = "".join(f"{line}\n" for line in _describe(document, unit, start, found))
        show_text(server, f"{name or 'document'}.pipeline.mlir", text)
    return results.Pipeline(
        kind="pipeline" if start else "log",
        version=document.version,
        target=analysis.settings.target,
        function=name,
        input=results.Figures(*results.figures_of(start)) if start else None,
        steps=[_step(document, stage) for stage in found],
    )


def _step(document: OpenDocument, stage: stages.Stage) -> results.Step:
    range_of = document.positions.range
    return results.Step(
        *results.figures_of(stage.totals),
        name=stage.name,
        changed=stage.changed,
        failed=stage.failed,
        culprit=stage.culprit,
        range=range_of(stage.header) if stage.header else None,
        stops=[results.Stop(range_of(span), message) for span, message in stage.stops],
        findings=[
            results.StepFinding(range_of(f.span), f.code, f.severity, f.message)
            for f in stage.findings
        ],
    )


def _describe(
    document: OpenDocument, unit: Unit | None, start: Totals | None, found: list[stages.Stage]
) -> Iterator[str]:
    """Yield a summary as comment lines and, for a pipeline, the IR after each change."""
    lines = document.analysis.lines
    if start:
        yield f"// input: {show_totals(start)}"
    for stage in found:
        place = f" (line {lines.line_of(stage.header.start) + 1})" if stage.header else ""
        effect = "failed" if stage.failed else "changed" if stage.changed else "no change"
        yield f"// {stage.name}{place}: {effect}; {show_totals(stage.totals)}"
        notes = [(span, f"stopped: {message}") for span, message in stage.stops]
        for span, note in notes + [(f.span, f"{f.code}: {f.message}") for f in stage.findings]:
            yield f"//   line {lines.line_of(span.start) + 1}: {' '.join(note.split())}"
    for count, stage in enumerate(found if start else (), 1):
        if stage.changed:
            yield f"\n// -----// IR Dump After {stage.name} //----- //"
            yield stages.ir_after(document.analysis, unit, count).rstrip()


@features.command(command_names.SHOW_IR)
def show_ir(server: Server, params: types.ExecuteCommandParams) -> results.Sides:
    arguments = Arguments(server, params)
    side = arguments.get("side", "after", str)
    if side not in ("before", "after"):
        raise JsonRpcInvalidParams(f"'side' is 'before' or 'after', not {side!r}")
    step, occurrence = arguments.get("step", -1, int, str), arguments.get("occurrence", 0, int)
    if arguments.get("compiled", False, bool):
        unit, sides = None, passes.compiled_sides(arguments.document, step, occurrence)
    elif view := arguments.document.large_log:
        names = [each.dump.title for each in view.steps]
        unit, sides = None, stages.sides_in(view, stages.find_step(names, step, occurrence))
    else:
        analysis = arguments.document.analysis
        index = stages.find_step(stages.step_names(analysis), step, occurrence)
        unit = None if stages.dumps_of(analysis) else arguments.function()
        sides = stages.sides_of(analysis, unit, index)
    if not server.client_shows_results:
        subject = symbol_name(unit.function) if unit else "document"
        show_text(server, f"{subject}.{side}-{sides.name}.mlir", getattr(sides, side))
    return results.Sides(arguments.document.version, sides.name, sides.before, sides.after)
