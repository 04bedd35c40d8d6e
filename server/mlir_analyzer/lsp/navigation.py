"""Definition, references, highlights and rename."""

from __future__ import annotations

from lsprotocol import types

from mlir_analysis.errors import UserError
from mlir_analysis.ide.names import Name, name_at
from mlir_analyzer.lsp.documents import OpenDocument
from mlir_analyzer.lsp.features import Features
from mlir_analyzer.lsp.server import AtPosition, Server

features = Features()


def _name(server: Server, params: AtPosition) -> tuple[OpenDocument, Name | None]:
    document, offset = server.at(params)
    return document, name_at(document.analysis, offset)


@features.request(types.TEXT_DOCUMENT_DEFINITION)
def definition(server: Server, params: types.DefinitionParams) -> list[types.Location] | None:
    document, name = _name(server, params)
    span = name.definition() if name else None
    return [types.Location(document.uri, document.positions.range(span))] if span else None


@features.request(types.TEXT_DOCUMENT_REFERENCES)
def references(server: Server, params: types.ReferenceParams) -> list[types.Location]:
    document, name = _name(server, params)
    found = name.occurrences() if name else []
    spans = [span for span, defines in found if params.context.include_declaration or not defines]
    return [types.Location(document.uri, each) for each in document.positions.ranges(spans)]


@features.request(types.TEXT_DOCUMENT_DOCUMENT_HIGHLIGHT)
def highlights(
    server: Server, params: types.DocumentHighlightParams
) -> list[types.DocumentHighlight]:
    document, name = _name(server, params)
    found, kinds = name.occurrences() if name else [], types.DocumentHighlightKind
    ranges = document.positions.ranges(each.span for each in found)
    return [
        types.DocumentHighlight(range_, kinds.Write if each.is_definition else kinds.Read)
        for each, range_ in zip(found, ranges, strict=True)
    ]


@features.request(types.TEXT_DOCUMENT_PREPARE_RENAME)
def prepare_rename(
    server: Server, params: types.PrepareRenameParams
) -> types.PrepareRenamePlaceholder | None:
    document, name = _name(server, params)
    if name is None:
        return None
    span = name.editable
    return types.PrepareRenamePlaceholder(
        document.positions.range(span), document.text[slice(*span)]
    )


@features.request(types.TEXT_DOCUMENT_RENAME)
def rename(server: Server, params: types.RenameParams) -> types.WorkspaceEdit:
    document, name = _name(server, params)
    if name is None:
        raise UserError("only a value, a block, a symbol or an alias can be renamed")
    return document.workspace_edit(name.rename(params.new_name.strip()))
