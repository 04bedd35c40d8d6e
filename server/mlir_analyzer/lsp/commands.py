"""The commands that show the pipeline and its IR, and the one that applies every fix."""

from __future__ import annotations

from collections.abc import Callable, Iterator

from lsprotocol import types
from pygls.exceptions import JsonRpcInvalidParams

from mlir_analysis.engine.fixing import fix_document
from mlir_analysis.engine.memory import Totals
from mlir_analysis.engine.unit import Unit
from mlir_analysis.errors import UserError
from mlir_analysis.ide import stages
from mlir_analysis.ide.fixes import edits_between
from mlir_analysis.ide.functions import show_totals
from mlir_analysis.ir.interfaces import symbol_name
from mlir_analysis.wording import counted
from mlir_analyzer.lsp import command_names
from mlir_analyzer.lsp.arguments import Arguments
from mlir_analyzer.lsp.connection import Json
from mlir_analyzer.lsp.display import show_text
from mlir_analyzer.lsp.documents import OpenDocument
from mlir_analyzer.lsp.registry import Pace, request
from mlir_analyzer.lsp.running import run
from mlir_analyzer.lsp.session import Session, dig


def show_pipeline(session: Session, arguments: Arguments) -> Json:
    document, analysis = arguments.document, arguments.document.analysis
    start, unit = None, None
    if stages.dumps_of(analysis):
        found = stages.log_stages(analysis)
    else:
        unit = arguments.function()
        start, found = stages.pipeline_stages(analysis, unit)
    name = symbol_name(unit.function) if unit else None
    if not session.client_shows_results:
        text = "".join(f"{line}\n" for line in _describe(document, unit, start, found))
        show_text(session, f"{name or 'document'}.pipeline.mlir", text)
    return {
        "kind": "pipeline" if start else "log",
        "version": document.version,
        "target": analysis.settings.target,
        "function": name,
        "input": start and _figures(start),
        "steps": [_step(document, stage) for stage in found],
    }


def _figures(totals: Totals) -> Json:
    return {
        "allocations": totals.allocations,
        "copies": totals.copies,
        "stackBytes": totals.stack_bytes,
    }


def _step(document: OpenDocument, stage: stages.Stage) -> Json:
    range_of = document.positions.range
    return {
        "name": stage.name,
        "changed": stage.changed,
        "failed": stage.failed,
        "culprit": stage.culprit,
        **_figures(stage.totals),
        "range": stage.header and range_of(stage.header),
        "stops": [{"range": range_of(span), "message": message} for span, message in stage.stops],
        "findings": [
            {
                "range": range_of(f.span),
                "code": f.code,
                "severity": f.severity,
                "message": f.message,
            }
            for f in stage.findings
        ],
    }


def _describe(
    document: OpenDocument, unit: Unit | None, start: Totals | None, found: list[stages.Stage]
) -> Iterator[str]:
    """A summary in comments. For a pipeline, the IR follows after each pass that changed it."""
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
    for passes, stage in enumerate(found if start else (), 1):
        if stage.changed:
            yield f"\n// -----// IR Dump After {stage.name} //----- //"
            yield stages.ir_after(document.analysis, unit, passes).rstrip()


def show_ir(session: Session, arguments: Arguments) -> Json:
    analysis, side = arguments.document.analysis, arguments.get("side", "after", str)
    if side not in ("before", "after"):
        raise JsonRpcInvalidParams(f"'side' is 'before' or 'after', not {side!r}")
    index = stages.find_step(analysis, arguments.get("step", -1, int, str))
    unit = None if stages.dumps_of(analysis) else arguments.function()
    sides = stages.sides_of(analysis, unit, index)._asdict()
    if not session.client_shows_results:
        subject = symbol_name(unit.function) if unit else "document"
        show_text(session, f"{subject}.{side}-{sides['name']}.mlir", sides[side])
    return {"version": arguments.document.version, **sides}


def fix_all(session: Session, arguments: Arguments) -> Json:
    document = arguments.document
    fixed = fix_document(document.analysis, arguments.get("unsafe", False, bool))
    if fixed.refusal:
        raise UserError(fixed.refusal)
    edits = edits_between(document.text, fixed.text)
    if edits:
        edit = document.workspace_edit(edits)
        if session.supports("workspace.workspaceEdit.documentChanges"):
            # With the version, the client refuses it if the user has typed on.
            target = {"uri": document.uri, "version": document.version}
            edit = {
                "documentChanges": [{"textDocument": target, "edits": document.text_edits(edits)}]
            }
        label = f"Apply {counted(fixed.applied.total(), 'fix', 'fixes')}"
        session.ask(types.WORKSPACE_APPLY_EDIT, {"label": label, "edit": edit})
    elif not session.client_shows_results:
        session.tell("There is nothing to fix.")
    return {"fixed": dict(fixed.applied)}


_COMMANDS: dict[str, Callable[[Session, Arguments], object]] = {
    command_names.RUN: run,
    command_names.SHOW_PIPELINE: show_pipeline,
    command_names.SHOW_IR: show_ir,
    command_names.FIX_ALL: fix_all,
}


@request(
    types.WORKSPACE_EXECUTE_COMMAND,
    Pace.PERSISTENT,
    plain=True,
    executeCommandProvider={"commands": list(_COMMANDS), "workDoneProgress": True},
)
def execute_command(session: Session, params: object) -> object:
    name = dig(params, "command")
    if not isinstance(name, str) or name not in _COMMANDS:
        raise JsonRpcInvalidParams(
            f"unknown command {name!r}; the commands are {', '.join(_COMMANDS)}"
        )
    return _COMMANDS[name](session, Arguments(session, params))
