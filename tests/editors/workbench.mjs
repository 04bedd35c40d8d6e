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
    this.unsaved = page.locator(".tab.dirty").first();
    this.output = page.locator(".output-view .view-lines");
    this.target = page.locator('[id="mlir-analyzer.mlir-analyzer.target"]');
  }

  /** Waits until an element holds some text, and gives all of its text. */
  async read(locator, expected = /\S/) {
    const found = locator.filter({ hasText: expected }).first();
    await found.waitFor({ state: "attached" });
    return (await found.innerText()).replaceAll("\u00a0", " ");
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
      await this.page.locator(".quick-input-box input").fill(text, { timeout });
      await this.pick(label, timeout);
    });
  }

  async command(title) {
    await this.search(`>${title}`, title);
  }

  async answer(title, text) {
    await this.read(this.page.locator(".quick-input-title"), title);
    await this.page.locator(".quick-input-box input").fill(text);
    await this.page.keyboard.press("Enter");
  }

  async lens(title) {
    await this.source.locator(".codelens-decoration a", { hasText: title }).first().click();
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
    const fix = this.page.locator(".action-widget .monaco-list-row.action").first();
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
