"""The real passes of a document's last compile, as `showPipeline` and `showIR` give them."""

from __future__ import annotations

from lsprotocol import types

from mlir_analysis.engine.memory import Totals
from mlir_analysis.errors import UserError
from mlir_analysis.ide.stages import Sides, find_step
from mlir_analyzer.lsp import results
from mlir_analyzer.lsp.compiling.compilation import Compilation
from mlir_analyzer.lsp.compiling.job import Pass
from mlir_analyzer.lsp.documents import OpenDocument


def _last(document: OpenDocument) -> Compilation:
    if document.compilation is None:
        raise UserError("this file has not been compiled yet; use Compile and explain")
    return document.compilation


def compiled_pipeline(document: OpenDocument) -> results.Pipeline:
    last = _last(document)
    report = last.report

    def finding(index: int) -> results.StepFinding:
        found, placed = report.findings[index], last.findings.get(index)
        span = placed.span if placed else (last.origin, last.origin)
        range_: types.Range = document.positions.range(span)
        return results.StepFinding(range_, found.code, found.severity, found.message)

    def step(ran: Pass) -> results.Step:
        before, after = ran.totals
        causes = (report.findings[index].cause for index in ran.findings)
        return results.Step(
            *results.figures_of(after or before or Totals(0, 0, 0, 0, 0)),
            name=ran.name,
            changed=ran.changed,
            failed=ran.failed,
            culprit=next(filter(None, causes), None),
            range=None,
            stops=[],
            findings=[finding(index) for index in ran.findings],
            op=ran.op,
            before=results.Figures(*results.figures_of(before)) if before else None,
        )

    return results.Pipeline(
        kind="compile",
        version=document.version,
        target=document.status().target,
        function=None,
        input=None,
        steps=[step(ran) for ran in report.passes],
        compiled=results.Compiled(report.succeeded, report.verdict, report.notes),
    )


def compiled_sides(document: OpenDocument, step: int | str, occurrence: int) -> Sides:
    report = _last(document).report
    ran = report.passes[find_step([each.name for each in report.passes], step, occurrence)]
    return Sides(ran.name, *map(report.text, ran.texts))


def describe(pipeline: results.Pipeline) -> str:
    """The passes that changed something, for a client that has no view for them."""
    assert pipeline.compiled is not None
    lines = [pipeline.compiled.verdict, *pipeline.compiled.notes]
    for index, step in enumerate(pipeline.steps):
        if step.changed or step.failed or step.findings:
            lines.append(f"{index}: {step.name} on {step.op}{': failed' if step.failed else ''}")
            lines += [f"    {each.code}: {each.message}" for each in step.findings]
    return "".join(f"{line}\n" for line in lines)
