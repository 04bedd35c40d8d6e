"""Definition, references, highlights and rename."""

from __future__ import annotations

from lsprotocol import types

from mlir_analysis.errors import UserError
from mlir_analysis.ide.hover import op_named_at
from mlir_analysis.ide.names import Name, name_at
from mlir_analyzer.dialects.sources import source_of
from mlir_analyzer.lsp.documents import OpenDocument
from mlir_analyzer.lsp.features import Features
from mlir_analyzer.lsp.server import AtPosition, Server
from mlir_analyzer.lsp.uris import path_of

features = Features()


def _name(server: Server, params: AtPosition) -> tuple[OpenDocument, Name | None]:
    document, offset = server.at(params)
    return document, name_at(document.analysis, offset)


@features.request(types.TEXT_DOCUMENT_DEFINITION)
def definition(server: Server, params: types.DefinitionParams) -> list[types.Location] | None:
    document, name = _name(server, params)
    if name is None and (op := op_named_at(document.analysis, server.at(params)[1])):
        registry = document.analysis.source.registry
        if source := source_of(op.name, registry, path_of(document.uri)):
            start = types.Position(source[1] - 1, 0)
            return [types.Location(source[0].as_uri(), types.Range(start, start))]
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
