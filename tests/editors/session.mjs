// Usage: node session.mjs CHROMIUM ADDRESS FOLDER SCREENSHOTS [STEP...]
// One user's session in VS Code. Prints what it saw at each step, as JSON.
import { join } from "node:path";
import * as explaining from "./explaining.mjs";
import * as following from "./following.mjs";
import { Workbench, launch } from "./workbench.mjs";

const [chromium, address, folder, screenshots, ...only] = process.argv.slice(2);
const seen = {};

async function finding(editor) {
  seen.message = await editor.goToFinding();
  seen.target = await editor.read(editor.target, "mlir-19");
}

async function pipeline(editor) {
  await editor.page.keyboard.press("Escape");
  await editor.lens("Show pipeline");
  seen.passes = await editor.readRows(/^bufferize/);
  await editor.rows.filter({ hasText: /^bufferize/ }).click();
  seen.diff = await editor.read(editor.after, "memref");
}

async function fix(editor) {
  await editor.goToFinding();
  seen.fix = await editor.applyFirstFix();
  await editor.squiggles.waitFor({ state: "detached" });
  await editor.page.keyboard.press("Escape");
  await editor.save();
  seen.passesAfterFix = await editor.readRows("−1 allocation");
  seen.diffAfterFix = await editor.read(
    editor.after.filter({ hasNotText: "memref.alloc" }),
    "memref",
  );
}

async function run(editor) {
  await editor.command("Run Function with Inputs");
  await editor.answer("Inputs", "64xf32=0 16xf32=3 3");
  seen.output = await editor.read(editor.output, "copies");
}

async function target(editor) {
  await editor.target.click();
  await editor.pick("iree-3");
  await editor.read(editor.target, "iree-3");
  await editor.save();
}

async function log(editor) {
  await editor.openFile("passes.log");
  await editor.read(editor.source, /IR\sDump/);
  await editor.command("MLIR Analyzer: Show Pipeline");
  seen.dumps = await editor.readRows("After Peel");
  await editor.command("Go to the Next Pass to Blame");
  seen.blamedDiff = await editor.read(editor.after, /%left\s=\saffine/);
  await editor.command("MLIR Analyzer: Next Pass");
  seen.nextDiff = await editor.read(editor.after, "%renamed");
}

const browser = await launch(chromium);
try {
  const editor = await Workbench.open(browser, address, folder, "row_tiles.mlir");
  const steps = [finding, pipeline, fix, run, target, log, ...following.STEPS, ...explaining.STEPS];
  for (const step of steps.filter(({ name }) => !only.length || only.includes(name))) {
    try {
      await step(editor, seen);
    } finally {
      await editor.page.screenshot({ path: join(screenshots, `${step.name}.png`) });
    }
  }
} finally {
  console.log(JSON.stringify(seen));
  await browser.close();
}
