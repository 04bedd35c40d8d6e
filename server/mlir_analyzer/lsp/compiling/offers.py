"""Where a document offers Compile and explain, and the cures of its last compile."""

from __future__ import annotations

from lsprotocol import types

from mlir_analysis.errors import UserError
from mlir_analysis.findings import Span
from mlir_analyzer.compiler.run_lines import compiling_lines
from mlir_analyzer.lsp.command_names import COMPILE, SHOW_PIPELINE, command
from mlir_analyzer.lsp.documents import OpenDocument
from mlir_analyzer.lsp.server import Server
from mlir_analyzer.lsp.uris import path_of

_TITLE = "Compile and explain"


def run_line_at(document: OpenDocument, line: int | None) -> int | None:
    """The RUN line that holds `line`; else None, for the `compiler` setting; else the first one."""
    found = compiling_lines(document.text)
    for each in found:
        if line is not None and each.line <= line <= each.last_line:
            return each.line
    if document.setup.compiler is not None:
        return None
    if not found:
        raise UserError("no RUN line starts a compiler, and the setting `compiler` names none")
    return found[0].line


def compile_commands(server: Server, document: OpenDocument) -> list[tuple[int, types.Command]]:
    """Each command with its line: one for each way to compile, and one for the last verdict."""
    if not server.allow_run or path_of(document.uri) is None:
        return []
    found = [
        (each.line, command(_TITLE, COMPILE, uri=document.uri, line=each.line))
        for each in compiling_lines(document.text)
    ]
    if document.setup.compiler is not None:
        title = f"{_TITLE} with {document.setup.compiler.program}"
        found.append((0, command(title, COMPILE, uri=document.uri)))
    if last := document.compilation:
        verdict = command(last.report.verdict, SHOW_PIPELINE, uri=document.uri, compiled=True)
        found.append((document.positions.lines.line_of(last.origin), verdict))
    return found


def cure_actions(document: OpenDocument, span: Span) -> list[types.CodeAction]:
    """The cures of the findings on these lines, each once, the least intrusive first."""
    line_of, actions = document.positions.lines.line_of, dict[str, types.CodeAction]()
    for finding in document.compilation.findings.values() if document.compilation else ():
        if line_of(span.start) <= line_of(finding.span.start) <= line_of(span.end):
            diagnostic = document.diagnostics.diagnostic(finding, document.positions)
            for fix in finding.fixes:
                title = f"{fix.title[:1].upper()}{fix.title[1:]} (it then compiles)"
                edit = document.workspace_edit(fix.edits)
                action = types.CodeAction(title, types.CodeActionKind.QuickFix, edit=edit)
                action = actions.setdefault(title, action)
                action.diagnostics = [*(action.diagnostics or ()), diagnostic]
    return list(actions.values())
