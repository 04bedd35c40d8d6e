import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import * as oniguruma from "vscode-oniguruma";
import * as textmate from "vscode-textmate";

const FILE = "syntaxes/mlir.tmLanguage.json";
const registry = new textmate.Registry({
  onigLib: oniguruma
    .loadWASM(readFileSync("node_modules/vscode-oniguruma/release/onig.wasm"))
    .then(() => oniguruma),
  loadGrammar: () => Promise.resolve(textmate.parseRawGrammar(readFileSync(FILE, "utf8"), FILE)),
});

/** The tokens whose innermost scope starts with `scope`. */
async function tokens(text: string, scope: string): Promise<string[]> {
  const grammar = await registry.loadGrammar("source.mlir");
  assert.ok(grammar);
  let state = textmate.INITIAL;
  return text.split("\n").flatMap((line) => {
    const result = grammar.tokenizeLine(line, state);
    state = result.ruleStack;
    return result.tokens
      .filter((token) => token.scopes.at(-1)?.startsWith(scope))
      .map((token) => line.slice(token.startIndex, token.endIndex));
  });
}

const CASES: [name: string, text: string, scope: string, expected: string[]][] = [
  [
    "values",
    "%r:2 = foo.bar %a.b, %0#1, %c-1_i32",
    "variable.other.value",
    ["%r", "%a.b", "%0#1", "%c-1_i32"],
  ],
  [
    "ops of any dialect",
    "%0 = tt.get_program_id x : i32",
    "keyword.control.op",
    ["tt.get_program_id"],
  ],
  [
    "ops in generic form",
    '"arith.addi"(%a, %b) {note = "a.b"}',
    "keyword.control.op",
    ['"arith.addi"'],
  ],
  [
    "attribute names with dots",
    "module attributes {ttg.target = 1}",
    "entity.other.attribute-name",
    ["ttg.target"],
  ],
  [
    "ops with no prefix",
    "module { call returns return }",
    "keyword.control.op",
    ["module", "call", "return"],
  ],
  ["blocks", "cf.br ^bb1(%x : i1)", "entity.name.label", ["^bb1"]],
  ["symbols", 'call @m::@"é // f"()', "entity.name.function", ["@m", '@"é // f"']],
  [
    "dimensions",
    "tensor<4x?x0xf32> memref<*xi8>",
    "constant.numeric.dimension",
    ["4", "?", "0", "*"],
  ],
  ["scalable dimensions", "vector<2x[4]xbf16>", "constant.numeric.dimension", ["2", "4"]],
  [
    "element types",
    "tensor<0xf32>, vector<[4]xf8E4M3FN>, memref<?xindex>",
    "support.type.scalar",
    ["f32", "f8E4M3FN", "index"],
  ],
  ["nested shaped types", "memref<2xvector<4xf32>>", "support.type.shaped", ["memref", "vector"]],
  ["dialect types", "tensor<8x!tt.ptr<f16>, #blocked>", "entity.name.type", ["!tt.ptr"]],
  ["aliases", "#map = affine_map<(d0) -> (d0)>", "variable.other.constant", ["#map"]],
  ["numbers", "dense<0xFF> 1.5e-3 7 d0 i32", "constant.numeric", ["0xFF", "1.5e-3", "7"]],
  ["no types inside words", "index.add index_cast maxi32 %i32", "support.type", []],
  ["comments", '"http://x" %a // %b', "comment", ["// %b"]],
  [
    "directives",
    "// mlir-analyzer: target=any\n// CHECK-NEXT: x",
    "keyword.other.directive",
    ["mlir-analyzer:", "CHECK-NEXT:"],
  ],
  [
    "dump headers",
    "// -----// IR Dump After CSE (cse) //----- //",
    "markup.heading",
    ["IR Dump After CSE (cse)"],
  ],
  [
    "escapes",
    String.raw`"a\"b\0A" %x`,
    "constant.character.escape",
    [String.raw`\"`, String.raw`\0A`],
  ],
  ["the line after an unclosed string", '"open %a\n%b', "variable", ["%b"]],
];

for (const [name, text, scope, expected] of CASES) {
  test(`the grammar scopes ${name}`, async () => {
    assert.deepEqual(await tokens(text, scope), expected);
  });
}
