// Does in code-server's page what a user would do.
import { createRequire } from "node:module";

const require = createRequire(new URL("../../vscode-extension/", import.meta.url));
const { chromium } = require("playwright-core");

const PATIENCE_MILLISECONDS = 120_000;
const FLAGS = [
  "--disable-gpu",
  "--disable-quic",
  "--no-first-run",
  "--disable-background-networking",
  "--disable-component-update",
  "--disable-sync",
  "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
];

export function launch(executablePath) {
  return chromium.launch({ executablePath, args: FLAGS });
}

export class Workbench {
  static async open(browser, address, folder, file, viewport = { width: 1500, height: 860 }) {
    const page = await browser.newPage({ viewport });
    page.setDefaultTimeout(PATIENCE_MILLISECONDS);
    const payload = JSON.stringify([["openFile", `vscode-remote://${address}${folder}/${file}`]]);
    await page.goto(`http://${address}/?${new URLSearchParams({ folder, payload })}`);
    return new Workbench(page);
  }

  constructor(page) {
    this.page = page;
    this.source = page.locator('.editor-instance .monaco-editor[data-uri^="vscode-remote"]');
    this.after = page.locator(
      ".monaco-diff-editor .editor.modified .lines-content > .view-lines:not(.line-delete)",
    );
    this.rows = page.locator(".sidebar .customview-tree .monaco-list-row");
    this.squiggles = this.source.locator(".squiggly-warning").first();
    this.errors = this.source.locator(".squiggly-error").first();
    this.actions = page.locator(".action-widget .monaco-list-row.action");
    this.cursorLine = this.source.locator(".active-line-number");
    this.plot = page.frameLocator("iframe.webview").frameLocator("#active-frame");
    this.unsaved = page.locator(".tab.dirty").first();
    this.output = page.locator(".output-view .view-lines");
    this.heading = page.locator(".sidebar .pane-body .message");
    this.input = page.locator(".quick-input-box input");
    this.inputMessage = page.locator(".quick-input-message");
    this.suggestions = page.locator(".suggest-widget .monaco-list-row .label-name");
    this.target = page.locator('[id="mlir-analyzer.mlir-analyzer.target"]');
  }

  /** Waits until an element holds some text, and gives all of its text. */
  async read(locator, expected = /\S/) {
    const found = locator.filter({ hasText: expected }).first();
    await found.waitFor({ state: "attached" });
    return (await found.innerText()).replaceAll("\u00a0", " ");
  }

  /** Waits until one of several elements holds some text, and gives the text of each. */
  async readAll(locator, expected) {
    await this.read(locator, expected);
    return locator.allInnerTexts();
  }

  /** Waits for a row of the pipeline view, and gives each row's label and description. */
  async readRows(expected) {
    await this.read(this.rows, expected);
    return this.rows.evaluateAll((rows) =>
      rows.map((row) =>
        [".label-name", ".label-description"].map(
          (part) => row.querySelector(part)?.textContent ?? "",
        ),
      ),
    );
  }

  async pick(label, timeout) {
    // One command's title may be the start of another's.
    const names = this.page.locator(".quick-input-list .monaco-list-row .label-name");
    const ending = new RegExp(`${label.replaceAll(".", "\\.")}(\\.\\.\\.)?$`);
    await names.filter({ hasText: ending }).first().click({ timeout });
  }

  /** Tries again if need be, since the palette closes when an editor that is opening takes the focus. */
  async search(text, label = text) {
    await retry(async (timeout) => {
      await this.page.keyboard.press("F1");
      await this.input.fill(text, { timeout });
      await this.pick(label, timeout);
    });
  }

  async command(title) {
    await this.search(`>${title}`, title);
  }

  async answer(title, text) {
    await this.read(this.page.locator(".quick-input-title"), title);
    await this.input.fill(text);
    await this.page.keyboard.press("Enter");
  }

  /** Clicks the lens with that title which is that far down the editor. */
  async lens(title, index = 0) {
    const lenses = this.source.first().locator(".codelens-decoration a", { hasText: title });
    await retry(async (timeout) => {
      await lenses.nth(index).waitFor({ timeout });
      const tops = await lenses.evaluateAll((all) => all.map((a) => a.getBoundingClientRect().y));
      await lenses.nth(tops.indexOf(tops.toSorted((a, b) => a - b)[index])).click({ timeout });
    });
  }

  async typeAt(line, text, options) {
    await this.focusSource();
    await this.page.keyboard.press("Control+Home");
    for (let at = 1; at < line; at++) await this.page.keyboard.press("ArrowDown");
    if (line > 1) for (const key of ["End", "Enter"]) await this.page.keyboard.press(key);
    await this.page.keyboard.type(text, options);
  }

  /** Replaces the first `length` characters of some text, which must occur once. */
  async replaceText(old, text, length = old.length) {
    await this.focusSource();
    await this.page.keyboard.press("Control+f");
    await this.source.first().locator(".find-widget .find-part textarea").fill(old);
    await this.read(this.source.first().locator(".matchesCount"), /of\s1/);
    for (const key of ["Enter", "Escape", "ArrowLeft"]) await this.page.keyboard.press(key);
    for (let count = 0; count < length; count++) await this.page.keyboard.press("Delete");
    await this.page.keyboard.insertText(text);
  }

  async reload() {
    const loaded = this.page.waitForEvent("load");
    await this.command("Developer: Reload Window");
    await loaded;
    await this.read(this.target, "(");
  }

  async focusSource() {
    await this.page.locator(".editor-group-container").first().locator(".tab.active").click();
  }

  /** Puts the cursor on the first finding, and gives its message. */
  async goToFinding() {
    await this.squiggles.waitFor({ state: "attached" });
    await this.focusSource();
    await this.page.keyboard.press("F8");
    return this.read(this.page.locator(".marker-widget .message"));
  }

  /** Tries again if need be, since the menu closes when the editor's contents move under it. */
  async applyFirstFix() {
    const fix = this.actions.first();
    return retry(async (timeout) => {
      await this.page.keyboard.press("Control+.");
      const title = await fix.innerText({ timeout });
      await this.page.keyboard.press("Enter");
      await this.unsaved.waitFor({ timeout });
      return title;
    });
  }

  async save() {
    await this.unsaved.waitFor();
    await this.command("File: Save All Files");
    await this.unsaved.waitFor({ state: "detached" });
  }

  async openFile(name) {
    await this.focusSource();
    await this.search(name);
  }
}

async function retry(attempt, tries = 12) {
  for (let left = tries - 1; ; left--) {
    try {
      return await attempt(PATIENCE_MILLISECONDS / tries);
    } catch (error) {
      if (left === 0) throw error;
    }
  }
}
