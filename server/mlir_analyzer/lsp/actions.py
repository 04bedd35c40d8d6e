"""Code actions: fixes, suppression, fix all and refactorings."""

from __future__ import annotations

from lsprotocol import types
from lsprotocol.types import CodeActionKind as Kind
from pygls.exceptions import JsonRpcContentModified

from mlir_analysis.engine.fixing import applicable_fix, fix_document
from mlir_analysis.findings import Finding, Span
from mlir_analysis.ide.fixes import edits_between, findings_at, statement_near, suppression
from mlir_analysis.ide.refactorings import edits_of, refactorings_at
from mlir_analysis.ir.definition import Trait
from mlir_analysis.ir.interfaces import symbol_name
from mlir_analyzer.lsp.command_names import FIX_ALL, command, function_commands
from mlir_analyzer.lsp.connection import Json
from mlir_analyzer.lsp.documents import OpenDocument
from mlir_analyzer.lsp.registry import Pace, request
from mlir_analyzer.lsp.session import Session, dig

_KINDS = (Kind.QuickFix, Kind.RefactorRewrite, Kind.SourceFixAll, Kind.Source)
_FIX_ALL_TITLE = "Apply all safe fixes"
_NEVER_SUPPRESSED = ("syntax-error", "internal-error")


@request(
    types.TEXT_DOCUMENT_CODE_ACTION,
    Pace.SLOW,
    codeActionProvider={"codeActionKinds": _KINDS, "resolveProvider": True},
)
def code_actions(session: Session, params: types.CodeActionParams) -> list[Json]:
    document = session.document(params.text_document.uri)
    span, only = document.positions.span_of(params.range), params.context.only

    def wants(kind: Kind) -> bool:
        prefixes = (getattr(each, "value", each) for each in only or ())
        return not only or any(f"{kind.value}.".startswith(f"{prefix}.") for prefix in prefixes)

    actions = []
    if wants(Kind.QuickFix):
        actions += _quick_fixes(document, findings_at(document.analysis, span))
    if wants(Kind.RefactorRewrite):
        actions += _refactorings(session, document, span.start)
    if wants(Kind.SourceFixAll):
        actions += _fix_all(document, is_asked_for=bool(only))
    if wants(Kind.Source) and not session.client_shows_results:
        actions += _function_commands(session, document, span)
    return actions


@request(types.CODE_ACTION_RESOLVE, Pace.SLOW, plain=True)
def resolve_code_action(session: Session, action: Json) -> Json:
    offset = dig(action, "data.offset")
    if not isinstance(offset, int):
        return action
    document = session.document(dig(action, "data.uri"))
    if document.version == dig(action, "data.version") and offset >= 0:
        for refactoring in refactorings_at(document.analysis, offset):
            if refactoring.title == action.get("title"):
                edits = edits_of(document.analysis, refactoring)
                return {**action, "edit": document.workspace_edit(edits)}
    raise JsonRpcContentModified("the document has changed since this action was offered")


def _quick_fixes(document: OpenDocument, findings: list[Finding]) -> list[Json]:
    fixes, suppressions = [], []
    for finding in findings:
        diagnostic = document.diagnostics.diagnostic(finding, document.positions)
        common = {"kind": Kind.QuickFix, "diagnostics": [diagnostic]}
        preferred = applicable_fix(finding, unsafe=False)
        fixes += [
            {
                "title": fix.title if fix.safe else f"{fix.title} (unsafe)",
                "edit": document.workspace_edit(fix.edits),
                "isPreferred": fix is preferred,
                **common,
            }
            for fix in finding.fixes
            if fix.edits
        ]
        if finding.code not in _NEVER_SUPPRESSED:
            title, edits, _ = suppression(document.analysis, finding)
            suppressions.append({"title": title, "edit": document.workspace_edit(edits), **common})
    return fixes + suppressions


def _refactorings(session: Session, document: OpenDocument, offset: int) -> list[Json]:
    """In a large document the edit is made only when the user has chosen."""
    resolvable = session.supports("textDocument.codeAction.resolveSupport.properties")
    is_lazy = isinstance(resolvable, list) and "edit" in resolvable and not document.is_small
    actions = []
    for refactoring in refactorings_at(document.analysis, offset):
        action: Json = {"title": refactoring.title, "kind": Kind.RefactorRewrite}
        if is_lazy:
            action["data"] = {"uri": document.uri, "version": document.version, "offset": offset}
        else:
            action["edit"] = document.workspace_edit(edits_of(document.analysis, refactoring))
        actions.append(action)
    return actions


def _fix_all(document: OpenDocument, is_asked_for: bool) -> list[Json]:
    """Asked for by kind, as on saving, it carries its edit. In a menu it is a command."""
    action = {"title": _FIX_ALL_TITLE, "kind": Kind.SourceFixAll}
    if is_asked_for:
        edits = edits_between(document.text, fix_document(document.analysis).text)
        return [{**action, "edit": document.workspace_edit(edits)}] if edits else []
    fixable = sum(applicable_fix(f, unsafe=False) is not None for f in document.findings(False))
    run = command(_FIX_ALL_TITLE, FIX_ALL, uri=document.uri)
    return [{**action, "command": run}] if fixable > 1 else []


def _function_commands(session: Session, document: OpenDocument, span: Span) -> list[Json]:
    """What the code lenses offer, for editors that have none."""
    op, lines = statement_near(document.analysis, span.start), document.analysis.lines
    line = lines.line_of(op.start)
    if not op.has(Trait.FUNCTION) or line != lines.line_of(span.start):
        return []
    unit = document.analysis.unit_of(op)
    return [
        {"title": f"{each['title']}: @{symbol_name(op)}", "kind": Kind.Source, "command": each}
        for each in (function_commands(session, document, unit, line) if unit.has_code() else ())
    ]
