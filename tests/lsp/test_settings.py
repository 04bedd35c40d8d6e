import pytest
from lsprotocol import types

from tests.lsp.editing import until
from tests.lsp.programs import COPYING, HEADLINE_CODES, HEADLINES

pytestmark = pytest.mark.asyncio(loop_scope="session")
UNMARKED = HEADLINES.partition("\n")[2]
LATE, HIDDEN = HEADLINE_CODES


@pytest.fixture
def configure(client):
    def push(**settings):
        params = types.DidChangeConfigurationParams({"mlir-analyzer": settings})
        client.workspace_did_change_configuration(params)

    yield push
    client.set_configuration({})
    push()


async def test_settings_apply_to_open_documents_at_once(open_either, configure):
    buffer = open_either(UNMARKED)
    await buffer.diagnostics(HEADLINE_CODES + buffer.errors)
    configure(ignore=[LATE], severity={HIDDEN: "hint"})
    assert (await buffer.diagnostics([HIDDEN, *buffer.errors]))[
        0
    ].severity == types.DiagnosticSeverity.Hint
    configure(target="mlir-19")
    await buffer.diagnostics([LATE, *buffer.errors])
    configure(select=["stack-limit"], stackLimit=8)
    buffer = open_either(COPYING)
    await buffer.diagnostics(["stack-limit"])


async def test_the_server_asks_for_settings_that_are_not_sent(client, open_text, configure):
    buffer = open_text(UNMARKED)
    client.set_configuration({"select": [HIDDEN]}, section="mlir-analyzer")
    client.workspace_did_change_configuration(types.DidChangeConfigurationParams(None))
    await buffer.diagnostics([HIDDEN])


async def test_unset_settings_leave_the_settings_file_in_charge(
    client, open_text, configure, tmp_path
):
    file = tmp_path / "mlir-analyzer.toml"
    file.write_text(f'select = ["{LATE}"]')
    configure(target=None, pipeline="", select=[], severity={})
    buffer = open_text(UNMARKED, (tmp_path / "é 1.mlir").as_uri())
    await buffer.diagnostics([LATE])
    file.write_text(f'select = ["{HIDDEN}"]')
    event = types.FileEvent(file.as_uri(), types.FileChangeType.Changed)
    client.workspace_did_change_watched_files(types.DidChangeWatchedFilesParams([event]))
    await buffer.diagnostics([HIDDEN])
    configure(select=[LATE])
    await buffer.diagnostics([LATE])


async def test_bad_settings_are_named_and_the_rest_apply(client, open_text, configure, tmp_path):
    (tmp_path / "mlir-analyzer.toml").write_text("colour = 1")
    client.messages.clear()
    configure(pipeline="unroll", select=[HIDDEN])
    await open_text(UNMARKED, (tmp_path / "a.mlir").as_uri()).diagnostics([HIDDEN])
    await until(lambda: len(client.messages) == 2)
    assert "unknown pass 'unroll'" in client.messages[0].message
    assert "unknown setting 'colour'" in client.messages[1].message


async def test_hints_and_lenses_can_be_turned_off(open_either, configure):
    buffer = open_either(COPYING)
    configure(inlayHints={"buffers": False}, codeLens=False)
    assert [hint.label for hint in await buffer.ask("inlayHint", range=buffer.everything())] == [
        "copy: 32 B"
    ]
    assert await buffer.ask("codeLens") == []
    configure(inlayHints=False)
    assert await buffer.ask("inlayHint", range=buffer.everything()) == []
