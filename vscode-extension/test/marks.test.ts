import assert from "node:assert/strict";
import { test } from "node:test";
import { type Located, findMarked, markOf, moved } from "../src/functions/marks";

const SPLIT = "func @f {}\n// -----\nfunc @f {}\n";

function functionsIn(text: string): Located[] {
  return [...text.matchAll(/func @(\w+)/g)].map((found) => ({
    name: found[1] ?? "",
    offset: found.index,
  }));
}

/** Marks one function of SPLIT, replaces some text, and gives the index of the one then found. */
function follow(index: number, rangeOffset: number, rangeLength: number, text: string): number {
  const before = functionsIn(SPLIT);
  const mark = markOf(before[index] ?? assert.fail(), before);
  mark.offset = moved(mark.offset, { rangeOffset, rangeLength, text });
  const after = functionsIn(
    SPLIT.slice(0, rangeOffset) + text + SPLIT.slice(rangeOffset + rangeLength),
  );
  const found = findMarked(mark, after);
  return found ? after.indexOf(found) : -1;
}

test("lines above a function don't hand it over to its namesake", () => {
  assert.equal(follow(1, 9, 0, "\n".repeat(50)), 1);
  assert.equal(follow(0, 0, 0, "\n".repeat(50)), 0);
  assert.equal(follow(0, 0, 0, "func @f {}\n// -----\n"), 1);
});

test("a function is followed through a rename", () => {
  assert.equal(follow(0, 6, 1, "renamed"), 0);
});

test("when all the text is replaced, the name and its count decide", () => {
  assert.equal(follow(1, 0, SPLIT.length, `func @g {}\n${SPLIT}`), 2);
});

test("a deleted function is not taken for its namesake", () => {
  assert.equal(follow(0, 0, 11, ""), -1);
});
