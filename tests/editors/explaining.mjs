// Steps with the user's own compiler, and with the memory plot.

async function compile(editor, seen) {
  await editor.command("View: Close All Editor Groups");
  await editor.search("oversized.mlir");
  await editor.lens("Compile and explain");
  seen.verdict = await editor.read(editor.heading, "failed");
  seen.realPasses = await editor.readRows("to blame");
  await editor.rows.filter({ hasText: "to blame" }).click();
  seen.tilingDiff = await editor.read(editor.after, /scf|affine/);
}

async function cures(editor, seen) {
  await editor.page
    .locator(".notifications-toasts", { hasText: "Compiling" })
    .waitFor({ state: "hidden" });
  await editor.errors.waitFor({ state: "attached" });
  await editor.focusSource();
  await editor.page.keyboard.press("Control+Home");
  await editor.page.keyboard.press("F8");
  seen.compileError = await editor.read(editor.page.locator(".marker-widget .message"));
  await editor.page.keyboard.press("Escape");
  await editor.page.keyboard.press("Control+.");
  seen.cures = await editor.readAll(editor.actions, "it then compiles");
}

async function cure(editor) {
  await editor.page.keyboard.press("Escape");
  await editor.applyFirstFix();
  await editor.errors.waitFor({ state: "detached" });
  await editor.page.keyboard.press("Escape");
}

async function onSave(editor, seen) {
  await editor.save();
  seen.verdictOnSave = await editor.read(editor.heading, "succeeded");
}

async function plot(editor, seen) {
  await editor.command("View: Close All Editor Groups");
  await editor.search("buffers.mlir");
  await editor.lens("allocations");
  seen.plot = await editor.read(editor.plot.locator("body"), "Peak");
  await editor.plot.locator("g.buffer", { hasText: "%large" }).click();
  seen.cursor = await editor.read(editor.cursorLine, /^4$/);
}

export const STEPS = [compile, cures, cure, onSave, plot];
