import assert from "node:assert/strict";
import { test } from "node:test";
import { adjacentStep, nextBlamed, rowsOf } from "../src/pipeline/rows";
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
