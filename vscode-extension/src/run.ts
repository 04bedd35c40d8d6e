/** Runs a function, and shows what came of it in the output panel. */
import * as vscode from "vscode";
import { fileName, reveal } from "./documents";
import { tell } from "./messages";
import { type Place, type RunOptions, type RunResult, SECTION } from "./protocol";
import type { Server } from "./server/server";
import { messageOf, splitInputs, withoutLinks } from "./text";

export class Runner {
  private readonly panel = vscode.window.createOutputChannel("MLIR Run");
  private readonly lastInputs = new Map<string, string>();

  constructor(
    context: vscode.ExtensionContext,
    private readonly server: Server,
  ) {
    context.subscriptions.push(this.panel);
  }

  async runWithInputs(place: Place): Promise<void> {
    if (!mayRun()) return;
    const inputs = await vscode.window.showInputBox({
      title: "Inputs",
      prompt: "One for each argument, with spaces between. Those left out are random.",
      placeHolder: '4x4xf32=1 "3xi32=1 2 3" 7',
      value: this.lastInputs.get(place.uri),
    });
    if (inputs === undefined) return;
    this.lastInputs.set(place.uri, inputs);
    await this.run(place, { inputs: splitInputs(inputs) });
  }

  async run(place: Place, options: RunOptions = {}): Promise<void> {
    if (!mayRun()) return;
    const timeout = vscode.workspace.getConfiguration(SECTION).get<number>("run.timeout");
    const title = withoutLinks(
      `Running ${place.function ? `@${place.function}` : fileName(place.uri)}`,
    );
    const location = vscode.ProgressLocation.Notification;
    await vscode.window.withProgress({ location, title, cancellable: true }, async (_, token) => {
      try {
        this.show(
          place,
          await this.server.execute("run", { ...place, timeout, ...options }, token),
        );
      } catch (error) {
        const cause = token.isCancellationRequested ? "cancelled" : messageOf(error);
        this.write(`${fileName(place.uri)}: ${cause}`);
      }
    });
  }

  private show(place: Place, { function: name, text, failure }: RunResult): void {
    this.write(`${name ? `@${name} in ` : ""}${fileName(place.uri)}\n${text}`);
    if (typeof failure?.line === "number") {
      const line = new vscode.Range(failure.line, 0, failure.line + 1, 0);
      tell("error", failure.message, {
        [`Go to Line ${failure.line + 1}`]: () => reveal(place.uri, line),
      });
    }
  }

  private write(text: string): void {
    this.panel.replace(`${text.trimEnd()}\n`);
    this.panel.show(true);
  }
}

function mayRun(): boolean {
  if (!vscode.workspace.isTrusted) {
    tell("warning", "Running a function executes native code, so it needs a trusted workspace.", {
      "Manage Trust": () => vscode.commands.executeCommand("workbench.trust.manage"),
    });
  }
  return vscode.workspace.isTrusted;
}
