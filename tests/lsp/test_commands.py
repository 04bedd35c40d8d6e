import asyncio
from pathlib import Path
from xml.etree import ElementTree

import pytest
from lsprotocol import types
from pygls.exceptions import JsonRpcException, JsonRpcRequestCancelled
from pygls.uris import to_fs_path

from tests.lsp.editing import Buffer, until
from tests.lsp.programs import COPYING, HEADLINES, LOG, SQUARE
from tests.support import document

pytestmark = pytest.mark.asyncio(loop_scope="session")

SCRATCH = """\
// mlir-analyzer: pipeline=cse,peel
func.func @scratch(%size: index, %x: f32) {
  %c0 = arith.constant 0 : index
  %c4 = arith.constant 4 : index
  scf.for %i = %c0 to %size step %c4 {
    %n = affine.min affine_map<(d0)[s0] -> (s0 - d0, 4)>(%i)[%size]
    %buffer = memref.alloca(%n) : memref<?xf32>
    linalg.fill ins(%x : f32) outs(%buffer : memref<?xf32>)
  }
  return
}
"""
ENDLESS = """\
func.func @main() {
  %one = arith.constant 1 : i32
  cf.br ^spin
^spin:
  cf.br ^spin
}
"""


def last_shown(client):
    return Path(to_fs_path(client.shown_documents[-1].uri)).read_text()


async def test_the_pipeline_lists_each_pass_with_its_effect(client, open_either):
    result = await open_either(COPYING).command("showPipeline", function="both")
    assert (result["kind"], result["function"]) == ("pipeline", "both")
    assert result["input"] == {"allocations": 1, "copies": 0, "stackBytes": 16}
    figures = [(s["name"], s["changed"], s["allocations"], s["copies"]) for s in result["steps"]]
    assert figures == [("eliminate-empty-tensors", False, 1, 0), ("bufferize", True, 2, 1)]
    assert "// bufferize: changed; 2 allocations, 1 copy, stack 16 B" in last_shown(client)
    assert "memref.copy" in last_shown(client)


async def test_elimination_is_seen_to_save_an_allocation(open_either):
    buffer = open_either(HEADLINES.replace("target=any", "target=mlir-22"))
    result = await buffer.command("showPipeline", function="store_row")
    assert [step["allocations"] for step in (result["input"], *result["steps"])] == [1, 0, 0]


async def test_a_pass_is_blamed_for_the_findings_that_it_brings(open_either):
    result = await open_either(SCRATCH).command("showPipeline", line=5)
    blamed = [(s["name"], f["code"]) for s in result["steps"] for f in s["findings"]]
    assert blamed == [("peel", "hidden-alloca-bound")]


async def test_of_two_equal_passes_the_one_that_did_it_is_blamed(open_text):
    text = SCRATCH.replace("cse,peel", "peel,canonicalize,peel")
    # With the step hidden in this sum, `peel` and `peel,canonicalize` bring no finding.
    buffer = open_text(
        text.replace(
            "%c4 = arith.constant 4 : index",
            "%c2 = arith.constant 2 : index %c4 = arith.addi %c2, %c2 : index",
        )
    )
    steps = (await buffer.command("showPipeline"))["steps"]
    assert [len(step["findings"]) for step in steps[:3]] == [0, 0, 1]
    sides = [await buffer.command("showIR", step="peel", occurrence=n) for n in (0, 1)]
    assert [each["after"].count("scf.for") for each in sides] == [2, 4]


async def test_a_function_with_errors_has_no_diff(open_either):
    buffer = open_either(COPYING.replace("  return", "  %half = \n  return"))
    with pytest.raises(JsonRpcException, match="it has errors"):
        await buffer.command("showIR", function="both")


async def test_the_op_that_stops_a_pass_is_named(open_either):
    buffer = open_either(
        COPYING.replace("  return", '  "other.use"(%new) : (tensor<8xf32>) -> ()\n  return')
    )
    (stop,) = (await buffer.command("showPipeline", function="both"))["steps"][-1]["stops"]
    assert "other.use" in stop["message"]
    assert stop["range"]["start"]["line"] == 4


async def test_the_ir_on_both_sides_of_a_pass(client, open_either):
    buffer = open_either(SCRATCH)
    result = await buffer.command("showIR", function="scratch", step="peel", side="before")
    assert [result[side].count("scf.for") for side in ("before", "after")] == [1, 2]
    assert last_shown(client) == result["before"]
    assert document(result["after"]).errors() == []
    with pytest.raises(JsonRpcException, match="the 4 steps are cse, peel"):
        await buffer.command("showIR", step=4)
    with pytest.raises(JsonRpcException, match="no function @absent"):
        await buffer.command("showIR", function="absent")


async def test_the_figures_lens_plots_its_function(client, open_either):
    buffer = open_either(COPYING)
    lens = next(each for each in await buffer.ask("codeLens") if "allocation" in each.command.title)
    params = types.ExecuteCommandParams(lens.command.command, lens.command.arguments)
    svg = (await client.workspace_execute_command_async(params))["svg"]
    buffers = ElementTree.fromstring(svg).findall(".//*[@class='buffer']")
    assert "2" in [each.get("data-line") for each in buffers]
    assert last_shown(client) == svg


async def test_a_log_lists_its_dumps_and_the_one_to_blame(open_text):
    buffer = open_text(LOG)
    result = await buffer.command("showPipeline")
    steps = [
        (s["name"], s["changed"], s["stackBytes"], [f["code"] for f in s["findings"]])
        for s in result["steps"]
    ]
    assert result["kind"] == "log"
    assert steps == [
        ("After Canonicalizer", False, 16, []),
        ("After CSE", False, 16, []),
        ("After Loosen", True, None, ["unbounded-alloca"]),
    ]
    sides = await buffer.command("showIR", step=2)
    assert "affine.min" in sides["before"] and "arith.addi" in sides["after"]


async def test_a_modules_dump_is_compared_with_its_functions_latest_dumps(open_text):
    function = "func.func @f() {{\n  other.{}\n  return\n}}\n"
    module = "module {{\n  func.func @f() {{\n    other.{}\n    return\n  }}\n}}\n"
    dumps = module.format("a"), function.format("b"), module.format("b")
    buffer = open_text(
        "".join(f"// -----// IR Dump After Pass //----- //\n{dump}" for dump in dumps)
    )
    assert [s["changed"] for s in (await buffer.command("showPipeline"))["steps"]] == [
        False,
        True,
        False,
    ]
    assert (await buffer.command("showIR", step=1))["before"] == function.format("a")


async def test_an_editor_without_lenses_gets_the_commands_as_actions(open_either):
    actions = await open_either(SQUARE).actions("|@square")
    assert [a.title for a in actions] == ["Run: @square", "Show pipeline: @square"]


async def test_run_reports_progress_and_shows_the_result(client, open_text):
    client.progress_reports.clear()
    buffer = open_text(f"func.func private @other()\n// -----\n{SQUARE}")
    result = await buffer.command("run", function="square", inputs=["10xf32=3"])
    assert result["failure"] is None
    assert "9." in result["results"][0] and result["stats"]["copies"] == 0
    assert "9." in client.messages[-1].message
    assert [r.kind for reports in client.progress_reports.values() for r in reports] == [
        "begin",
        "end",
    ]


async def test_run_reports_a_syntax_error(open_text):
    result = await open_text(SQUARE.replace("outs(", "outs")).command("run")
    assert result["failure"]["kind"] == "refused"


async def test_a_run_can_be_cancelled_and_the_server_goes_on(client, open_text):
    buffer = open_text(ENDLESS)
    client.progress_reports.clear()
    running = asyncio.ensure_future(buffer.command("run"))
    token = await until(
        lambda: next((t for t, said in client.progress_reports.items() if said), None)
    )
    assert "%one: i32" in await buffer.hover("|%one")
    client.window_work_done_progress_cancel(types.WorkDoneProgressCancelParams(token))
    assert (await running)["failure"]["kind"] == "cancelled"

    params = types.ExecuteCommandParams("mlir-analyzer.run", [{"uri": buffer.uri}])
    running = asyncio.wrap_future(
        client.protocol.send_request(types.WORKSPACE_EXECUTE_COMMAND, params, msg_id="endless")
    )
    await until(lambda: len(client.progress_reports) == 2)
    client.cancel_request(types.CancelParams("endless"))
    with pytest.raises(JsonRpcRequestCancelled):
        await running


async def test_a_client_may_take_the_results_itself_and_forbid_running(rich_client):
    buffer = Buffer(rich_client, SQUARE)
    assert rich_client.server.execute_command_provider is None
    result = await buffer.command("showPipeline")
    assert [s["name"] for s in result["steps"][:2]] == ["tile{sizes=4}", "peel"]
    assert rich_client.shown_documents == rich_client.messages == []
    assert (rich_client.statuses[-1].uri, rich_client.statuses[-1].target) == (buffer.uri, "any")
    assert "Run" not in [lens.command.title for lens in await buffer.ask("codeLens")]
    with pytest.raises(JsonRpcException, match="turned off"):
        await buffer.command("run")
    buffer.close()
