"""The server sends only what the client announced, and heeds what the client refuses."""

import pytest

from mlir_analysis.ide.markdown import as_plain_text, code, code_block, prose
from tests.lsp.programs import HEADLINE_CODES, HEADLINES, KERNEL, SQUARE
from tests.lsp.stepping import DOCUMENT, URI, commanding, hovering, sent, typing

LITERALS = {"codeAction": {"codeActionLiteralSupport": {"codeActionKind": {"valueSet": []}}}}
APPLIES = {"workspace": {"applyEdit": True}}
ALLOCA = {"line": 13, "character": 66}


def actions(stepped):
    params = {"range": {"start": ALLOCA, "end": ALLOCA}, "context": {"diagnostics": []}}
    return stepped.ask("textDocument/codeAction", DOCUMENT | params)["result"]


def reply_to(stepped, id_):
    return next(m for m in stepped.until(lambda m: m.get("id") == id_) if m.get("id") == id_)


@pytest.mark.parametrize("formats", [None, ["plaintext"], ["markdown", "plaintext"]])
def test_a_hover_is_markdown_only_for_a_client_that_shows_it(start, formats):
    stepped = start(HEADLINES, capabilities={"textDocument": {"hover": {"contentFormat": formats}}})
    contents = stepped.ask("textDocument/hover", hovering(1, 12, 6)["params"])["result"]["contents"]
    is_markdown = formats is not None and "markdown" in formats
    assert contents["kind"] == ("markdown" if is_markdown else "plaintext")
    assert "%left: index" in contents["value"]
    assert ("```" in contents["value"]) == ("**" in contents["value"]) == is_markdown


def test_plain_text_keeps_what_the_user_wrote():
    text = 'a = "**\\n```"'
    markdown = f"{code_block(text)}\n\n**Size:** {code('`**`')} {prose('<b> * `x_y`')}"
    assert as_plain_text(markdown) == f"{text}\n\nSize: ``**`` <b> * `x_y`"


@pytest.mark.parametrize("announced", [False, True])
def test_related_information_is_sent_only_if_announced(start, announced):
    capabilities = {"textDocument": {"publishDiagnostics": {"relatedInformation": announced}}}
    said = start(HEADLINES, capabilities=capabilities).finish()
    found = sent(said, "textDocument/publishDiagnostics")[-1]["diagnostics"]
    assert ["relatedInformation" in each for each in found] == [announced] * 2


@pytest.mark.parametrize("versioned", [False, True])
def test_every_edit_has_a_version_if_the_client_takes_one(start, versioned):
    workspace = {"workspaceEdit": {"documentChanges": versioned}}
    stepped = start(HEADLINES, capabilities={"textDocument": LITERALS, "workspace": workspace})
    stepped.queue(typing(7, 0, " "))
    renaming = hovering(1, 12, 6)["params"] | {"newName": "rest"}
    edits = [action["edit"] for action in actions(stepped) if "edit" in action]
    edits.append(stepped.ask("textDocument/rename", renaming)["result"])
    assert len(edits) == 4  # The fix, suppression, fix all and the rename.
    for edit in edits:
        assert list(edit) == ["documentChanges" if versioned else "changes"]
        if versioned:
            assert edit["documentChanges"][0]["textDocument"] == {"uri": URI, "version": 7}


def test_a_client_without_action_literals_gets_commands_that_edit(start):
    stepped = start(HEADLINES, capabilities=APPLIES)
    fix = actions(stepped)[0]
    assert set(fix) == {"title", "command", "arguments"}
    stepped.queue({"id": "fix", "method": "workspace/executeCommand", "params": fix})
    asked = stepped.answer("workspace/applyEdit", result={"applied": True})
    assert asked["label"] == fix["title"] and asked["edit"]["changes"][URI]
    assert reply_to(stepped, "fix")["result"] is None
    stepped.queue(typing(1, 0, "\n"))
    assert "has changed" in stepped.ask("workspace/executeCommand", fix)["error"]["message"]


def test_a_client_that_applies_no_edits_is_sent_none(start):
    stepped = start(HEADLINES)
    assert actions(stepped) == []
    stepped.queue(commanding("fixAll"))
    said = stepped.finish()
    assert sent(said, "workspace/applyEdit") == []
    assert "takes no edits" in said[-1]["error"]["message"]


@pytest.mark.parametrize(
    "refusal",
    [
        {"result": {"applied": False, "failureReason": "it is read-only"}},
        {"error": {"code": -32603, "message": "it is read-only"}},
    ],
)
def test_a_refused_edit_is_not_reported_as_fixed(start, refusal):
    stepped = start(HEADLINES, capabilities=APPLIES)
    stepped.queue(commanding("fixAll"))
    stepped.answer("workspace/applyEdit", **refusal)
    assert "it is read-only" in reply_to(stepped, "fixAll")["error"]["message"]


@pytest.mark.slow
def test_a_refused_progress_token_is_not_used(start):
    stepped = start(SQUARE, capabilities={"window": {"workDoneProgress": True}})
    stepped.queue(commanding("run"))
    stepped.answer("window/workDoneProgress/create", error={"code": -32603, "message": "no"})
    said = stepped.until(lambda message: message.get("id") == "run")
    assert sent(said, "$/progress") == []
    assert said[-1]["result"]["failure"] is None


def test_completion_uses_the_first_kinds_unless_more_are_announced(start):
    stepped = start(KERNEL)
    items = stepped.ask("textDocument/completion", hovering(1, 13, 21)["params"])["result"]["items"]
    assert [(item["label"], item["kind"]) for item in items] == [("#tail", 12)]


def test_a_capability_that_we_cannot_read_costs_only_itself(start):
    text_document = {
        "documentSymbol": {"symbolKind": {"valueSet": [1, 999]}},
        "publishDiagnostics": {"relatedInformation": True},
    }
    said = start(HEADLINES, capabilities={"textDocument": text_document}).finish()
    found = sent(said, "textDocument/publishDiagnostics")[-1]["diagnostics"]
    assert [each["code"] for each in found if each["relatedInformation"]] == HEADLINE_CODES


def test_token_deltas_add_up_to_the_full_tokens(start):
    stepped = start(KERNEL)
    known = stepped.ask("textDocument/semanticTokens/full", DOCUMENT)["result"]
    data, result_id = known["data"], known["resultId"]
    for version, (line, text) in enumerate([(8, "\n"), (0, "#a = 1\n"), (9, "// "), (30, "")], 1):
        stepped.queue(typing(version, line, text))
        params = DOCUMENT | {"previousResultId": result_id}
        delta = stepped.ask("textDocument/semanticTokens/full/delta", params)["result"]
        for edit in delta["edits"]:
            assert len(edit["data"]) < len(data) / 4
            data[edit["start"] : edit["start"] + edit["deleteCount"]] = edit["data"]
        result_id = delta["resultId"]
    stale = DOCUMENT | {"previousResultId": known["resultId"]}
    assert stepped.ask("textDocument/semanticTokens/full/delta", stale)["result"]["data"] == data
