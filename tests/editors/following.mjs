// Steps in which the view, the diffs and the runs must keep up with the user.
const BUTTONS = ".notifications-toasts .monaco-button";

async function secondOfTwo(editor, seen) {
  await editor.openFile("split.mlir");
  await editor.read(editor.source, "second");
  await editor.lens("Show pipeline", 1);
  await editor.readRows(/^bufferize/);
  await editor.rows.filter({ hasText: /^bufferize/ }).click();
  await editor.read(editor.after, "22");
  // These lines put the first @f where the second one was.
  await editor.typeAt(1, "\n".repeat(6));
  await editor.replaceText("22", "23");
  seen.diffAfterLines = await editor.read(editor.after, /11|23/);
}

async function renamed(editor, seen) {
  await editor.replaceText("f(%second", "g", 1);
  seen.headingAfterRename = await editor.read(editor.heading, "@g");
  await editor.save();
  await editor.openFile("spin.mlir");
  await editor.read(editor.heading, "spin.mlir");
  await editor.openFile("split.mlir");
  seen.headingOnReturn = await editor.read(editor.heading, "split.mlir");
}

async function invalidPipeline(editor, seen) {
  await editor.command("Set Pipeline");
  await editor.answer("Pipeline", "cse,pel");
  seen.pipelineProblem = await editor.read(editor.inputMessage, "unknown pass");
  seen.pipelineText = await editor.input.inputValue();
}

async function validPipeline(editor, seen) {
  await editor.answer("Pipeline", "cse");
  await editor.readRows(/^cse/);
  seen.origin = await editor.read(editor.target, "default");
}

async function completion(editor, seen) {
  await editor.typeAt(8, "%sum = arith.ad", { delay: 150 });
  seen.suggestions = await editor.readAll(editor.suggestions, "arith.addf");
}

async function longResult(editor, seen) {
  await editor.page.keyboard.press("Escape");
  await editor.command("File: Revert File");
  await editor.openFile("spin.mlir");
  await editor.read(editor.source, "@long");
  await editor.lens("Run", 1);
  await editor.read(editor.output, "...");
  await editor.page.locator(BUTTONS, { hasText: "Show Whole" }).click();
  seen.whole = await editor.read(editor.source, /\[2,\s:\]/);
}

async function cancel(editor, seen) {
  await editor.command("View: Close Editor");
  await editor.lens("Run", 0);
  // The run can't say when it has printed, so each try gives it longer.
  for (let seconds = 3; !/^1234$/m.test(seen.cancelled ?? "") && seconds < 60; seconds *= 2) {
    if (seen.cancelled) await editor.lens("Run", 0);
    await editor.page.waitForTimeout(seconds * 1000);
    await editor.page.locator(BUTTONS, { hasText: "Cancel" }).click();
    await editor.page.locator(BUTTONS, { hasText: "Cancel" }).waitFor({ state: "detached" });
    seen.cancelled = await editor.read(editor.output, "cancelled");
  }
}

async function reload(editor, seen) {
  await editor.reload();
  await editor.openFile("split.mlir");
  await editor.command("Focus on Pipeline View");
  seen.headingAfterReload = await editor.read(editor.heading, "split.mlir");
}

export const STEPS = [
  secondOfTwo,
  renamed,
  invalidPipeline,
  validPipeline,
  completion,
  longResult,
  cancel,
  reload,
];
