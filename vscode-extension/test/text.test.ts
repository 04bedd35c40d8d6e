import assert from "node:assert/strict";
import { test } from "node:test";
import { type DirectiveKey, asDirectiveValue, findDirective } from "../src/directives";
import { asComment, splitInputs, withoutLinks } from "../src/text";

function directive(text: string, key: DirectiveKey): string | undefined {
  const found = findDirective(text, key);
  return found && text.slice(found.start, found.end);
}

test("a name that looks like a link stays text", () => {
  assert.equal(withoutLinks('@"[a](command:b)" [c](d)'), '@"[a] (command:b)" [c] (d)');
});

test("a message of several lines stays inside its comment", () => {
  assert.equal(asComment("first\r\n  second"), "// first second\n");
});

test("inputs are split at spaces outside quotes and brackets", () => {
  assert.deepEqual(splitInputs(` 4xf32=1  "3xi32=1 2 3" 2x2xi8=[[1, 2], [3, 4]] '@a [b.npy' 7`), [
    "4xf32=1",
    "3xi32=1 2 3",
    "2x2xi8=[[1, 2], [3, 4]]",
    "@a [b.npy",
    "7",
  ]);
  assert.deepEqual(splitInputs(" "), []);
});

test("each directive of a comment is found", () => {
  const text =
    "é😀 // mlir-analyzer: pipeline=tile{sizes=4 interchange=0}, peel target=iree-3\r\n%a = b.c\n";
  assert.equal(directive(text, "pipeline"), "tile{sizes=4 interchange=0}, peel");
  assert.equal(directive(text, "target"), "iree-3");
});

test("the last directive is the one in force", () => {
  assert.equal(
    directive("// mlir-analyzer: target=any\n//mlir-analyzer:target = mlir-19", "target"),
    "mlir-19",
  );
});

test("strings, suppressions and later lines hold no directive", () => {
  assert.equal(directive('a.b "// mlir-analyzer: target=any"', "target"), undefined);
  assert.equal(directive("// mlir-analyzer: ignore[x] target=any", "target"), undefined);
  assert.equal(directive("// mlir-analyzer: pipeline=cse\ntarget = 1", "target"), undefined);
});

test("a pipeline loses only the spaces that would end it", () => {
  assert.equal(
    asDirectiveValue("cse , tile {sizes=4 interchange=0}"),
    "cse,tile{sizes=4 interchange=0}",
  );
});
