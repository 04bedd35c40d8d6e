"""Code actions: fixes, suppression, fix all and refactorings; and the commands that edit."""

from __future__ import annotations

from collections import Counter

import attrs
from cattrs import BaseValidationError
from lsprotocol import types
from lsprotocol.types import CodeActionKind as Kind
from pygls.exceptions import JsonRpcContentModified, JsonRpcException, JsonRpcInvalidParams

from mlir_analysis.engine.fixing import applicable_fix, fix_document
from mlir_analysis.errors import UserError
from mlir_analysis.findings import Finding, Span
from mlir_analysis.ide.fixes import edits_between, findings_at, statement_near, suppression
from mlir_analysis.ide.refactorings import edits_of, refactorings_at
from mlir_analysis.ir.definition import Trait
from mlir_analysis.ir.interfaces import symbol_name
from mlir_analysis.wording import counted
from mlir_analyzer.lsp.arguments import Arguments, Fields
from mlir_analyzer.lsp.command_names import APPLY_EDIT, FIX_ALL, command, function_commands
from mlir_analyzer.lsp.compiling.offers import compile_commands, cure_actions
from mlir_analyzer.lsp.documents import OpenDocument
from mlir_analyzer.lsp.features import Features
from mlir_analyzer.lsp.protocol import converter
from mlir_analyzer.lsp.scheduler import Pace
from mlir_analyzer.lsp.server import Server

features = Features()
_KINDS = [Kind.QuickFix, Kind.RefactorRewrite, Kind.SourceFixAll, Kind.Source]
_FIX_ALL_TITLE = "Apply all safe fixes"
_NEVER_SUPPRESSED = ("syntax-error", "internal-error")
_STALE = "the document has changed since this action was offered"


@features.request(
    types.TEXT_DOCUMENT_CODE_ACTION,
    Pace.SLOW,
    types.CodeActionOptions(code_action_kinds=_KINDS, resolve_provider=True),
)
def code_actions(
    server: Server, params: types.CodeActionParams
) -> list[types.CodeAction] | list[types.Command]:
    document = server.document(params.text_document.uri)
    span, only = document.positions.span_of(params.range), params.context.only

    def wants(kind: Kind) -> bool:
        prefixes = (getattr(each, "value", each) for each in only or ())
        return not only or any(f"{kind.value}.".startswith(f"{prefix}.") for prefix in prefixes)

    actions = []
    if wants(Kind.QuickFix):
        actions += cure_actions(document, span)
        actions += _quick_fixes(document, findings_at(document.analysis, span))
    if wants(Kind.RefactorRewrite):
        actions += _refactorings(server, document, span.start)
    if wants(Kind.SourceFixAll):
        actions += _fix_all(server, document, is_asked_for=bool(only))
    if wants(Kind.Source) and not server.client_shows_results:
        actions += _function_commands(server, document, span)
        actions += [
            types.CodeAction(each.title, Kind.Source, command=each)
            for line, each in compile_commands(server, document)
            if line == params.range.start.line
        ]
    if _takes_literals(server):
        return actions
    return [found for action in actions if (found := _as_command(server, document, action))]


def _takes_literals(server: Server) -> bool:
    return server.supports("text_document.code_action.code_action_literal_support") is not None


def _as_command(
    server: Server, document: OpenDocument, action: types.CodeAction
) -> types.Command | None:
    """An action for a client that takes only commands. None if its edit could not be applied."""
    if action.command:
        return attrs.evolve(action.command, title=action.title)
    if not server.supports("workspace.apply_edit"):
        return None
    place = {"uri": document.uri, "version": document.version}
    return command(action.title, APPLY_EDIT, **place, label=action.title, edit=action.edit)


@features.request(types.CODE_ACTION_RESOLVE, Pace.SLOW)
def resolve_code_action(server: Server, action: types.CodeAction) -> types.CodeAction:
    data = Fields(action.data)
    offset = data.get("offset", None, int)
    if offset is None:
        return action
    document = server.document(data.get("uri", None, str))
    if document.version == data.get("version", None, int) and offset >= 0:
        for refactoring in refactorings_at(document.analysis, offset):
            if refactoring.title == action.title:
                edits = edits_of(document.analysis, refactoring)
                return attrs.evolve(action, edit=document.workspace_edit(edits))
    raise JsonRpcContentModified(_STALE)


def _quick_fixes(document: OpenDocument, findings: list[Finding]) -> list[types.CodeAction]:
    fixes, suppressions = [], []
    for finding in findings:
        diagnostics = [document.diagnostics.diagnostic(finding, document.positions)]
        preferred = applicable_fix(finding, unsafe=False)
        fixes += [
            types.CodeAction(
                fix.title if fix.safe else f"{fix.title} (unsafe)",
                Kind.QuickFix,
                diagnostics,
                is_preferred=fix is preferred,
                edit=document.workspace_edit(fix.edits),
            )
            for fix in finding.fixes
            if fix.edits
        ]
        if finding.code not in _NEVER_SUPPRESSED:
            title, edits, _ = suppression(document.analysis, finding)
            edit = document.workspace_edit(edits)
            suppressions.append(types.CodeAction(title, Kind.QuickFix, diagnostics, edit=edit))
    return fixes + suppressions


def _refactorings(server: Server, document: OpenDocument, offset: int) -> list[types.CodeAction]:
    """In a large document the edit is made only when the user has chosen."""
    resolvable = server.supports("text_document.code_action.resolve_support.properties") or ()
    is_lazy = "edit" in resolvable and _takes_literals(server) and not document.is_small
    actions = []
    for refactoring in refactorings_at(document.analysis, offset):
        action = types.CodeAction(refactoring.title, Kind.RefactorRewrite)
        if is_lazy:
            action.data = {"uri": document.uri, "version": document.version, "offset": offset}
        else:
            action.edit = document.workspace_edit(edits_of(document.analysis, refactoring))
        actions.append(action)
    return actions


def _fix_all(server: Server, document: OpenDocument, is_asked_for: bool) -> list[types.CodeAction]:
    """Asked for by kind, as on saving, the action carries its edit. In a menu it is a command."""
    action = types.CodeAction(_FIX_ALL_TITLE, Kind.SourceFixAll)
    if not is_asked_for:
        found = (each.finding() for each in document.findings(settled=False))
        if sum(applicable_fix(finding, unsafe=False) is not None for finding in found) < 2:
            return []
        if server.supports("workspace.apply_edit"):
            action.command = command(_FIX_ALL_TITLE, FIX_ALL, uri=document.uri)
            return [action]
        if not document.is_small:  # Fixing it all would hold up every menu.
            return []
    edits = edits_between(document.text, fix_document(document.analysis).text)
    action.edit = document.workspace_edit(edits)
    return [action] if edits else []


def _function_commands(
    server: Server, document: OpenDocument, span: Span
) -> list[types.CodeAction]:
    """What the code lenses offer, for editors that have none."""
    op, lines = statement_near(document.analysis, span.start), document.analysis.lines
    line = lines.line_of(op.start)
    if not op.has(Trait.FUNCTION) or line != lines.line_of(span.start):
        return []
    unit = document.analysis.unit_of(op)
    return [
        types.CodeAction(f"{each.title}: @{symbol_name(op)}", Kind.Source, command=each)
        for each in (function_commands(server, document, unit, line) if unit.has_code() else ())
    ]


@features.command(FIX_ALL)
async def fix_all(server: Server, params: types.ExecuteCommandParams) -> dict[str, object]:
    def fix() -> tuple[Counter[str], types.WorkspaceEdit | None]:
        arguments = Arguments(server, params)
        document = arguments.document
        fixed = fix_document(document.analysis, arguments.get("unsafe", False, bool))
        if fixed.refusal:
            raise UserError(fixed.refusal)
        edits = edits_between(document.text, fixed.text)
        return fixed.applied, document.workspace_edit(edits) if edits else None

    applied, edit = await server.analyse(fix)
    if edit:
        await _apply(server, f"Apply {counted(applied.total(), 'fix', 'fixes')}", edit)
    elif not server.client_shows_results:
        server.tell("There is nothing to fix.")
    return {"fixed": dict(applied)}


@features.command(APPLY_EDIT)
async def apply_edit(server: Server, params: types.ExecuteCommandParams) -> None:
    def read() -> tuple[str, types.WorkspaceEdit]:
        arguments = Arguments(server, params)
        if arguments.get("version", None, int) != arguments.document.version:
            raise UserError(_STALE)
        try:
            edit = converter().structure(arguments.get("edit", {}, dict), types.WorkspaceEdit)
        except BaseValidationError:
            raise JsonRpcInvalidParams("'edit' is not a workspace edit") from None
        return arguments.get("label", "", str), edit

    await _apply(server, *await server.analyse(read, Pace.PROMPT))


async def _apply(server: Server, label: str, edit: types.WorkspaceEdit) -> None:
    """Have the client apply an edit, and fail with its reason if it won't."""
    if not server.supports("workspace.apply_edit"):
        raise UserError("this editor takes no edits from a command; use a code action instead")
    try:
        answer = await server.workspace_apply_edit_async(
            types.ApplyWorkspaceEditParams(edit, label)
        )
    except JsonRpcException as error:
        answer = types.ApplyWorkspaceEditResult(applied=False, failure_reason=error.message)
    if answer is not None and not answer.applied:
        reason = answer.failure_reason or "perhaps the document has changed"
        raise UserError(f"the editor did not apply the edit: {reason}")
