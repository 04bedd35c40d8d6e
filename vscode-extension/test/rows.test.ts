import assert from "node:assert/strict";
import { test } from "node:test";
import { adjacentStep, nextBlamed, rowsOf, verdictOf } from "../src/pipeline/rows";
import type { Finding, Memory, Step } from "../src/protocol";

const NOTHING: Memory = { allocations: 0, copies: 0, stackBytes: 0 };
const range = { start: { line: 1, character: 0 }, end: { line: 1, character: 4 } };
const WARNING: Finding = {
  range,
  code: "stack-limit",
  severity: "warning",
  message: "too much\nstack",
};

function rows(input: Memory | null, ...steps: Partial<Step>[]) {
  const blank = {
    ...NOTHING,
    name: "cse",
    changed: true,
    failed: false,
    culprit: null,
    range: null,
    stops: [],
    findings: [],
  };
  const kind = input ? "pipeline" : "log";
  return rowsOf({
    kind,
    target: "any",
    function: null,
    input,
    steps: steps.map((step) => ({ ...blank, ...step })),
  });
}

test("each pass shows what it changed", () => {
  const shown = rows(
    { ...NOTHING, allocations: 2 },
    { allocations: 2, changed: false },
    { allocations: 1 },
    { allocations: 1, copies: 2, stackBytes: 4096 },
    { allocations: 1, copies: 2, stackBytes: null },
  );
  assert.deepEqual(
    shown.map((row) => row.description),
    [
      "2 allocations, 0 copies",
      "no change",
      "−1 allocation",
      "+2 copies, 4,096 B of stack",
      "unbounded stack",
    ],
  );
});

test("in a log, the dump that brings a finding is to blame, unless it is the first", () => {
  const shown = rows(
    null,
    { findings: [WARNING] },
    {},
    { name: "After Peel", culprit: "Peel", findings: [WARNING] },
    { failed: true },
  );
  assert.deepEqual(
    shown.map((row) => [row.isBlamed, row.mark]),
    [
      [false, "warning"],
      [false, "changed"],
      [true, "warning"],
      [true, "error"],
    ],
  );
  assert.deepEqual(
    shown[2]?.children.map((row) => [row.label, row.description]),
    [["too much", "stack-limit"]],
  );
});

test("a dump from before a pass blames the pass that ran earlier", () => {
  const shown = rows(null, {}, { name: "Before CSE", culprit: "Peel", findings: [WARNING] });
  assert.equal(shown[1]?.description, "blame Peel, 0 allocations, 0 copies");
});

test("an op that stopped a pass is listed, and blames nothing", () => {
  const [, step] = rows(NOTHING, { changed: false, stops: [{ range, message: "a dynamic step" }] });
  assert.deepEqual([step?.isBlamed, step?.children[0]?.note?.range], [false, range]);
});

test("stepping skips the input, and stops at both ends", () => {
  const shown = rows(NOTHING, {}, {});
  const from = (direction: 1 | -1) =>
    [undefined, 0, 1].map((at) => adjacentStep(shown, at, direction)?.step);
  assert.deepEqual(from(1), [0, 1, undefined]);
  assert.deepEqual(from(-1), [1, undefined, 0]);
});

test("going to the blame goes round", () => {
  const shown = rows(NOTHING, { findings: [WARNING] }, {}, { findings: [WARNING] });
  assert.deepEqual(
    [undefined, 0, 2].map((at) => nextBlamed(shown, at)?.step),
    [0, 2, 0],
  );
});

test("real passes that change nothing fold away, and stepping passes over them", () => {
  const idle = { changed: false };
  const shown = rows(null, {}, idle, idle, idle, {}, idle, { ...idle, failed: true });
  assert.deepEqual(
    shown.map((row) => row.step ?? row.label),
    [0, "3 passes", 4, 5, 6],
  );
  assert.deepEqual([adjacentStep(shown, 0, 1)?.step, adjacentStep(shown, 2, -1)?.step], [4, 0]);
});

test("a compile's verdict names the pass to blame, and the one that refused", () => {
  const step = { ...NOTHING, changed: true, range: null, stops: [], findings: [] };
  const verdict = verdictOf({
    kind: "compile",
    target: "iree-3",
    function: null,
    input: null,
    compiled: { succeeded: false, verdict: "iree-compile failed", notes: ["no cure is known"] },
    steps: [
      { ...step, name: "Tile", failed: false, culprit: "Tile" },
      { ...step, name: "CheckStack", failed: true, culprit: null },
    ],
  });
  assert.equal(
    verdict,
    "iree-compile failed. To blame: Tile. Failed in Check\u200bStack. No cure is known.",
  );
});

test("the dumps of a log that is too large to analyse claim nothing, and don't fold", () => {
  const unknown = { changed: null, allocations: null, copies: null, stackBytes: null };
  assert.deepEqual(
    rows(null, unknown, unknown).map((row) => [row.step, row.description, row.tooltip]),
    [
      [0, "", "cse"],
      [1, "", "cse"],
    ],
  );
});
