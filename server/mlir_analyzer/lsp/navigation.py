"""Definition, references, highlights and rename."""

from __future__ import annotations

from lsprotocol import types

from mlir_analysis.errors import UserError
from mlir_analysis.ide.names import Name, name_at
from mlir_analyzer.lsp.connection import Json
from mlir_analyzer.lsp.documents import OpenDocument
from mlir_analyzer.lsp.registry import request
from mlir_analyzer.lsp.session import Session


def _name(session: Session, params: object) -> tuple[OpenDocument, Name | None]:
    document, offset = session.at(params)
    return document, name_at(document.analysis, offset)


@request(types.TEXT_DOCUMENT_DEFINITION, definitionProvider=True)
def definition(session: Session, params: types.DefinitionParams) -> list[Json] | None:
    document, name = _name(session, params)
    span = name.definition() if name else None
    return [{"uri": document.uri, "range": document.positions.range(span)}] if span else None


@request(types.TEXT_DOCUMENT_REFERENCES, referencesProvider=True)
def references(session: Session, params: types.ReferenceParams) -> list[Json]:
    document, name = _name(session, params)
    found = name.occurrences() if name else []
    spans = [span for span, defines in found if params.context.include_declaration or not defines]
    return [{"uri": document.uri, "range": each} for each in document.positions.ranges(spans)]


@request(types.TEXT_DOCUMENT_DOCUMENT_HIGHLIGHT, documentHighlightProvider=True)
def highlights(session: Session, params: types.DocumentHighlightParams) -> list[Json]:
    document, name = _name(session, params)
    found, kinds = name.occurrences() if name else [], types.DocumentHighlightKind
    ranges = document.positions.ranges(each.span for each in found)
    return [
        {"range": range_, "kind": kinds.Write if each.is_definition else kinds.Read}
        for each, range_ in zip(found, ranges, strict=True)
    ]


@request(types.TEXT_DOCUMENT_PREPARE_RENAME)
def prepare_rename(session: Session, params: types.PrepareRenameParams) -> Json | None:
    document, name = _name(session, params)
    if name is None:
        return None
    span = name.editable
    return {"range": document.positions.range(span), "placeholder": document.text[slice(*span)]}


@request(types.TEXT_DOCUMENT_RENAME, renameProvider={"prepareProvider": True})
def rename(session: Session, params: types.RenameParams) -> Json:
    document, name = _name(session, params)
    if name is None:
        raise UserError("only a value, a block, a symbol or an alias can be renamed")
    return document.workspace_edit(name.rename(params.new_name.strip()))
