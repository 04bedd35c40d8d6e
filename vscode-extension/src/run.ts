/** Runs a function, and shows what came of it in the output panel. */
import * as vscode from "vscode";
import { fileName, reveal } from "./documents";
import { type Bookmarks, type Listed, functionAt } from "./functions/bookmarks";
import { requireTrust, tell } from "./messages";
import { type KeptResult, type Place, type RunOptions, type RunResult, SECTION } from "./protocol";
import type { Server } from "./server/server";
import { messageOf, splitInputs, withoutIcons, withoutLinks } from "./text";

const NEEDS_TRUST = "Running a function executes native code";

/** What to run. Without `entry`, the server chooses or says why it can't. */
interface Target {
  place: Place;
  entry?: Listed;
}

export class Runner {
  private readonly panel = vscode.window.createOutputChannel("MLIR Run");
  /** By document, function and type. */
  private readonly lastInputs = new Map<string, string>();
  /** Stops the newest run, which alone may write to the panel. */
  private newest?: vscode.CancellationTokenSource;
  private last?: { uri: string; name: string; kept: KeptResult[] };

  constructor(
    context: vscode.ExtensionContext,
    private readonly server: Server,
    private readonly bookmarks: Bookmarks,
  ) {
    context.subscriptions.push(this.panel);
  }

  async run(place: Place, options: RunOptions = {}): Promise<void> {
    const target = requireTrust(NEEDS_TRUST) && (await this.choose(place));
    if (target) await this.start(target.place, options);
  }

  async runWithInputs(place: Place): Promise<void> {
    const target = requireTrust(NEEDS_TRUST) && (await this.choose(place));
    if (!target) return;
    const signature = target.entry && `@${target.entry.name}${target.entry.type}`;
    const key = `${place.uri} ${signature ?? place.line ?? ""}`;
    const inputs = await vscode.window.showInputBox({
      title: signature ? `Inputs of ${signature}` : "Inputs",
      prompt:
        "One for each argument, with spaces between. Those left out are random. " +
        "A file is found beside this one.",
      placeHolder: '4x4xf32=1 "3xi32=1 2 3" 7 @a.npy',
      value: this.lastInputs.get(key),
      ignoreFocusOut: true,
    });
    if (inputs === undefined) return;
    this.lastInputs.set(key, inputs);
    await this.start(target.place, { inputs: splitInputs(inputs) });
  }

  async showWholeResult(): Promise<void> {
    const { last } = this;
    const kept = await this.chooseResult();
    if (!last || !kept) return;
    const { path } = await this.server.execute("showResult", { uri: last.uri, path: kept.path });
    await vscode.window.showTextDocument(vscode.Uri.file(path), {
      viewColumn: vscode.ViewColumn.Beside,
    });
  }

  async saveResult(): Promise<void> {
    const { last } = this;
    const kept = await this.chooseResult();
    if (!last || !kept) return;
    const source = vscode.Uri.parse(last.uri);
    const name = `${last.name}-${kept.name}.npy`.replace(/[^\w.-]+/g, "-");
    const destination = await vscode.window.showSaveDialog({
      defaultUri: source.scheme === "file" ? vscode.Uri.joinPath(source, "..", name) : undefined,
      filters: { NumPy: ["npy"] },
    });
    if (destination)
      await vscode.workspace.fs.copy(vscode.Uri.file(kept.path), destination, { overwrite: true });
  }

  private async chooseResult(): Promise<KeptResult | undefined> {
    const kept = this.last?.kept ?? [];
    if (!kept.length) throw new Error("Run a function that has a result first.");
    const items = kept.map((result) => ({ label: result.name, result }));
    return kept.length === 1 ? kept[0] : (await vscode.window.showQuickPick(items))?.result;
  }

  /** The function at the cursor, the only one, `main`, or else the one that the user picks. */
  private async choose(place: Place): Promise<Target | undefined> {
    const all = await this.bookmarks.list(place.uri);
    if (!all.length) return { place };
    const obvious = all.length === 1 ? all : all.filter(({ name }) => name === "main");
    const items = all.map((entry) => ({
      label: withoutIcons(`@${entry.name}`),
      description: withoutIcons(`line ${entry.range.start.line + 1}: ${entry.type}`),
      entry,
    }));
    const entry =
      functionAt(place, all) ??
      (obvious.length === 1
        ? obvious[0]
        : (await vscode.window.showQuickPick(items, { title: "Function to run" }))?.entry);
    if (!entry) return undefined;
    return { place: { uri: place.uri, function: entry.name, line: entry.range.start.line }, entry };
  }

  private async start(place: Place, options: RunOptions): Promise<void> {
    this.newest?.cancel();
    const stop = (this.newest = new vscode.CancellationTokenSource());
    const settings = vscode.workspace.getConfiguration(SECTION, vscode.Uri.parse(place.uri));
    const argument = { ...place, timeout: settings.get<number>("run.timeout"), ...options };
    const title = withoutLinks(
      `Running ${place.function ? `@${place.function}` : fileName(place.uri)}`,
    );
    try {
      const result = await this.server.executeWithProgress("run", argument, title, stop);
      if (this.newest === stop) this.show(place, result);
    } catch (error) {
      if (this.newest === stop) this.write(`${fileName(place.uri)}: ${messageOf(error)}`);
    }
  }

  private show(place: Place, { function: name, text, failure, kept }: RunResult): void {
    this.last = { uri: place.uri, name: name ?? "run", kept };
    this.write(`${name ? `@${name} in ` : ""}${fileName(place.uri)}\n${text}`);
    if (typeof failure?.line === "number") {
      const line = new vscode.Range(failure.line, 0, failure.line + 1, 0);
      tell("error", failure.message, {
        [`Go to Line ${failure.line + 1}`]: () => reveal(place.uri, line),
      });
    } else if (kept.some(({ isAbridged }) => isAbridged)) {
      tell("info", "The panel shows only the corners of a long result.", {
        "Show Whole": () => vscode.commands.executeCommand(`${SECTION}.showWholeResult`),
        "Save...": () => vscode.commands.executeCommand(`${SECTION}.saveResult`),
      });
    }
  }

  private write(text: string): void {
    this.panel.replace(`${text.trimEnd()}\n`);
    this.panel.show(true);
  }
}
