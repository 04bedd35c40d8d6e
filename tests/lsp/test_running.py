"""What an editor needs of a run, beyond its numbers."""

import threading
from pathlib import Path

import numpy as np
import pytest

from mlir_analyzer.runner import launch
from tests.lsp.programs import HEADLINES, SQUARE
from tests.lsp.stepping import commanding

pytestmark = pytest.mark.slow
RICH = {"initializationOptions": {"clientShowsResults": True}}
PRINTS_THEN_SPINS = """\
func.func @main() {
  %seven = arith.constant 7 : i32
  vector.print %seven : i32
  cf.br ^spin
^spin:
  cf.br ^spin
}
"""


def test_a_file_input_is_found_beside_the_document_and_no_fix_is_said(start, tmp_path):
    np.save(tmp_path / "a.npy", np.full(10, 3, np.float32))
    np.zeros(10, np.float32).tofile(tmp_path / "b.bin")
    stepped = start(SQUARE, uri=(tmp_path / "k.mlir").as_uri(), **RICH)
    result = stepped.command("run", inputs=["@a.npy", "10xf32=@b.bin"], checkFixes=True)["result"]
    assert "[9. 9. 9." in result["text"]
    assert result["text"].endswith("no safe fix applies, so there is nothing to compare\n")


def test_a_comparison_says_that_the_results_matched(start):
    result = start(HEADLINES, **RICH).command("run", function="store_row", checkFixes=True)[
        "result"
    ]
    assert result["text"].endswith("the results are identical before and after the fixes\n")


def test_advice_names_no_flag(start):
    message = start(HEADLINES, **RICH).command("run")["result"]["failure"]["message"]
    assert message == "there is no @main, so put the cursor in one of these: @store_row, @tail"


def test_functions_are_listed_with_their_types_and_places(start):
    found = start(f"{SQUARE}// -----\n{SQUARE}").command("listFunctions")["result"]["functions"]
    assert [(each["name"], each["range"]["start"]["line"]) for each in found] == [
        ("square", 0),
        ("square", 6),
    ]
    assert found[0]["type"] == "(tensor<10xf32>, tensor<10xf32>) -> tensor<10xf32>"


def test_a_pipeline_can_be_checked_before_it_is_saved(start):
    stepped = start(SQUARE)
    assert stepped.command("checkPipeline", pipeline="cse, peel")["result"] == {"problem": None}
    assert (
        "unknown pass 'pel'"
        in stepped.command("checkPipeline", pipeline="pel")["result"]["problem"]
    )


def test_a_long_result_is_kept_and_can_be_seen_whole(start):
    stepped = start(SQUARE.replace("10x", "2x600x"), **RICH)
    values = " ".join(map(str, range(1200)))
    result = stepped.command("run", inputs=[f"2x600xf32={values}"])["result"]
    (kept,) = result["kept"]
    assert "..." in result["text"] and kept["isAbridged"]
    assert (np.load(kept["path"]).ravel() == np.arange(1200) ** 2).all()
    text = Path(stepped.command("showResult", path=kept["path"])["result"]["path"]).read_text()
    rows = [row.partition("] ")[2].split() for row in text.splitlines()]
    assert [float(word) for row in rows for word in row] == [n * n for n in range(1200)]
    assert "no longer kept" in stepped.command("showResult", path=__file__)["error"]["message"]


def test_a_cancelled_run_keeps_what_it_printed(start, monkeypatch):
    printed, add = threading.Event(), launch._KeptOutput.add
    monkeypatch.setattr(launch._KeptOutput, "add", lambda *text: (add(*text), printed.set()))
    stepped, request = start(PRINTS_THEN_SPINS, **RICH), commanding("run")
    request["params"]["workDoneToken"] = "bar"
    stepped.queue(request)
    stepped.until(lambda message: message.get("method") == "$/progress")
    assert printed.wait(120)
    stepped.queue({"method": "window/workDoneProgress/cancel", "params": {"token": "bar"}})
    result = stepped.until(lambda message: message.get("id") == "run")[-1]["result"]
    assert result["text"].endswith("the run was cancelled\n") and result["output"].startswith("7")
