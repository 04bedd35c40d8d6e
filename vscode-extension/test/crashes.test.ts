import assert from "node:assert/strict";
import { test } from "node:test";
import { Crashes } from "../src/server/crashes";

function restarts(seconds: number[]): boolean[] {
  const crashes = new Crashes();
  return seconds.map((time) => crashes.allowRestart(time * 1000));
}

test("a server that keeps crashing stays stopped", () => {
  assert.deepEqual(restarts([0, 1, 2, 3, 4]), [true, true, true, true, false]);
});

test("crashes that lie far apart are forgotten", () => {
  assert.ok(restarts([0, 100, 200, 300, 400, 500, 600]).every(Boolean));
});
